"""Adding entity types to a tagger without forgetting its own: the old model labels the new data, and plain text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import product
from typing import Any

from datasets import Dataset

from ..data.labels import label_names
from ..data.plain_text import TextSource
from ..data.tags import known_spans
from ..hub.cards import record_kept_types
from ..messages import InputError, get_logger
from ..models.schemes import OUTSIDE, find_spans, marks_spans, types_of
from ..tagging.tagger import Tagger
from .collator import TaggedRow
from .unlabelled import UnlabelledText, held_out_sentences

logger = get_logger(__name__)

_REHEARSAL_WORDS = 300_000
# The data counts as labelled for one of the model's types if it has this share of the entities that the model finds.
_MIN_LABELLED_SHARE = 0.5


class Rehearsal:
    """Supplies the base model's entity types to data that is labelled only for others.

    Args:
        base: The tagger to extend.
        splits: The labelled data. The types that it is labelled for are not taken from `base`.
        corpus: Plain text for `base` to label. Validation and test sentences in it are left out.

    Raises:
        InputError: If the model or the data has no entities, their types differ only in case, or the corpus
            has no text.
    """

    def __init__(self, base: Tagger, splits: Mapping[str, Dataset], corpus: Sequence[TextSource]) -> None:
        labels = label_names(splits["train"])
        if not all(marks_spans(names) and OUTSIDE in names for names in (base.labels, labels)):
            raise InputError("--keep-labels adds entity types, so both the model and the data must have entities")
        self._base, self._corpus, self._kept_types = base, corpus, _types_to_keep(base, splits["train"][:])
        self._sentences: list = []
        if corpus:
            with closing(UnlabelledText(corpus, base.splitter, held_out_sentences(splits))) as text:
                skip = map(tuple, splits["train"][:]["tokens"])
                self._sentences = text.best_sentences(_REHEARSAL_WORDS, prefer_names=True, skip=skip)
            if not self._sentences:
                raise InputError("the corpus has no sentence to rehearse, beside those of the tagged data")

    def add_kept_types(self, rows: Sequence[TaggedRow]) -> list[dict[str, Any]]:
        """Return the rows with each entity of a kept type that the base finds among words tagged O."""
        documents = [row.get("document_id") for row in rows]
        predictions, merged = self._base.tag_words([row["tokens"] for row in rows], documents=documents), []
        for row, predicted in zip(rows, predictions, strict=True):
            tags = list(row["tags"])
            for start, end, entity_type in find_spans(predicted):
                if entity_type in self._kept_types and set(tags[start:end]) == {OUTSIDE}:
                    tags[start:end] = predicted[start:end]
            merged.append({**row, "tags": tags})
        return merged

    def label(self, model: Any) -> list[dict[str, Any]]:
        """Return the corpus's sentences with the base's tags, and record the kept types in `model`'s lineage.

        The base cannot see the new types, so the rows say that their O may be one of those.
        """
        words = sum(map(len, self._sentences))
        logger.info(f"Keeping the model's types, with {words:,} words of text to rehearse them on")
        record_kept_types(model, sorted(self._kept_types), self._corpus, words)
        return [
            {"tokens": list(sentence), "tags": tags, "num_known_labels": len(self._base.labels)}
            for sentence, tags in zip(self._sentences, self._base.tag_words(self._sentences), strict=True)
        ]


def _types_to_keep(base: Tagger, train: Mapping[str, list]) -> set[str]:
    """Return the types of `base` that the training data is not labelled for. A few stray labels do not count."""
    labelled = Counter(span.type for tags in train["tags"] for span in known_spans(tags))
    old_types = types_of(base.labels)
    for old_type, new_type in product(old_types, labelled.keys() - old_types):
        if old_type.casefold() == new_type.casefold():
            raise InputError(f"the data's type {new_type} differs from the model's {old_type} only in case: rename it")
    kept_types = old_types - labelled.keys()
    if shared_types := sorted(old_types & labelled.keys()):
        found = Counter(span.type for tags in base.tag_words(train["tokens"]) for span in find_spans(tags))
        for name in shared_types:
            counts = f"The data has {labelled[name]:,} {name}, and the model finds {found[name]:,} there"
            if labelled[name] < _MIN_LABELLED_SHARE * found[name]:
                kept_types.add(name)
                logger.warning(f"{counts}, so the model supplies the others")
            else:
                logger.warning(f"{counts}; the data alone decides on that type")
    return kept_types
