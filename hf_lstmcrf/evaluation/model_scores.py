"""Scoring a model on tagged data."""

from collections.abc import Hashable, Sequence
from typing import Any

from ..models.schemes import marks_spans
from ..tagging.tagger import Tagger
from .scores import score_tags


def score_model(
    tagger: Tagger,
    sentences: Sequence[Sequence[str]],
    gold: Sequence[Sequence[str | None]],
    documents: Sequence[Hashable] | None = None,
) -> dict[str, Any]:
    """Return what `score_tags` does, and `context`: "document" if `documents` can change a tag, else "sentence"."""
    scheme = None if marks_spans(tagger.model.config.label_names) else "plain"
    scores = score_tags(gold, tagger.tag_words(sentences, documents=documents), scheme=scheme)
    return scores | {"context": "document" if tagger.uses_context(documents) else "sentence"}
