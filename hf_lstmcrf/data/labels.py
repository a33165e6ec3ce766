"""Derive a model's labels from tagged data, and check data against a model's labels."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..messages import InputError, get_logger
from ..models.saved_format import MAX_LABELS
from ..models.schemes import OUTSIDE, join_tag, marks_spans, types_of
from .tagged import list_names

if TYPE_CHECKING:
    from datasets import Dataset

logger = get_logger(__name__)

_MAX_LISTED_TAGS = 20


def label_names(dataset: "Dataset") -> list[str]:
    """Return the labels that a model needs for a split.

    Args:
        dataset: A split from `load_tagged`.

    Returns:
        For span tags, `O` and then `B-X` and `I-X` for each type, sorted. For plain tags, the sorted tags.

    Raises:
        InputError: If there would be more than `MAX_LABELS`, which suggests that the wrong column was read.
    """
    labels = labels_for(distinct_tags(dataset) - {None})
    if len(labels) > MAX_LABELS:
        examples = ", ".join(f"{label!r:.40}" for label in labels[:: len(labels) // 3][:3])
        raise InputError(
            f"the data needs {len(labels):,} labels, such as {examples}, but a model can have {MAX_LABELS:,}; "
            "if these are not the tags, choose another column with --tag-column"
        )
    return labels


def labels_for(tags: Iterable[str]) -> list[str]:
    """Return the labels that `label_names` describes, for tags of any scheme."""
    tags = set(tags)
    if not marks_spans(tags):
        return sorted(tags)
    return [
        OUTSIDE,
        *(join_tag(prefix, entity_type) for entity_type in sorted(types_of(list(tags))) for prefix in "BI"),
    ]


def check_labels(dataset: "Dataset", labels: Iterable[str], name: str) -> None:
    """Run `check_tags` on the tags of a split."""
    check_tags(distinct_tags(dataset) - {None}, labels, name)


def check_tags(tags: set[str], labels: Iterable[str], name: str) -> None:
    """Warn of tags that a model cannot predict.

    Args:
        tags: The distinct tags of some data.
        labels: The model's labels.
        name: The data's name, for messages.

    Raises:
        InputError: If one side has span tags and the other plain tags.
    """
    known = set(labels)
    # As in the scores, the case of an entity's type does not matter.
    normalize = str.casefold if marks_spans(known) and marks_spans(tags) else str
    normalized = set(map(normalize, known))
    missing = sorted(tag for tag in tags if normalize(tag) not in normalized)
    if not missing:
        return
    if marks_spans(known) != marks_spans(tags):
        raise InputError(
            f"{name}: has tags such as {missing[0]!r}, but the model gives tags such as {min(known)!r}; "
            "--tag-column chooses another column, and --scheme another reading"
        )
    listed = list_names(missing, _MAX_LISTED_TAGS)
    logger.warning("%s: the model lacks these tags, which count as missed: %s", name, listed)


def distinct_tags(dataset: "Dataset") -> set[Any]:
    """Return the distinct tags of a split, including None if any tag is unknown."""
    return set(dataset.with_format("arrow")[:]["tags"].combine_chunks().flatten().unique().to_pylist())
