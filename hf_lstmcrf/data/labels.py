"""The labels that a model needs for some data."""

from collections.abc import Iterable
from typing import Any

from datasets import Dataset

from ..messages import InputError, get_logger
from ..models.schemes import OUTSIDE, join_tag, marks_spans, split_tag

logger = get_logger(__name__)


def label_names(dataset: Dataset) -> list[str]:
    """Give O, then B-X and I-X for each type in order; or, for plain tags, the tags in order."""
    tags = distinct_tags(dataset) - {None}
    if not marks_spans(tags):
        return sorted(tags)
    kinds = {parts[1] for tag in tags - {OUTSIDE} if (parts := split_tag(tag))}
    return [OUTSIDE, *(join_tag(role, kind) for kind in sorted(kinds) for role in "BI")]


def check_labels(dataset: Dataset, labels: Iterable[str], name: str) -> None:
    """Do `check_tags` for the tags of a split."""
    check_tags(distinct_tags(dataset) - {None}, labels, name)


def check_tags(tags: set[str], labels: Iterable[str], name: str) -> None:
    """Warn of tags that a model with these labels cannot give, and refuse data with another kind of tag altogether."""
    known = set(labels)
    # As in the scores, the case of an entity's type does not matter.
    fold = str.casefold if marks_spans(known) and marks_spans(tags) else str
    folded = set(map(fold, known))
    unknown = sorted(tag for tag in tags if fold(tag) not in folded)
    if not unknown:
        return
    if marks_spans(known) != marks_spans(tags):
        raise InputError(
            f"{name}: has tags such as {unknown[0]!r}, but the model gives tags such as {min(known)!r}; "
            "--tag-column chooses another column, and --scheme another reading"
        )
    logger.warning("%s: the model lacks these tags, which count as missed: %s", name, ", ".join(unknown))


def distinct_tags(dataset: Dataset) -> set[Any]:
    """Give the tags of a split, with None if any is unknown."""
    return set(dataset.with_format("arrow")[:]["tags"].combine_chunks().flatten().unique().to_pylist())
