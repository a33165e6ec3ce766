"""Scoring a model on tagged sentences. Training, model cards and `evaluate` all go through this module."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol

from ..data.tags import PLAIN
from ..messages import InputError
from ..models.schemes import marks_spans, write_iob2
from ..tagging.lattice import RecallBias
from ..tagging.tagger import Tagger
from .scores import Comparison, SpanProbabilities, TagLists, compare

# The spans whose probabilities are computed: none, the predicted ones, or the gold ones too.
Probabilities = Literal["none", "predicted", "all"]


class TokenClassifier(Protocol):
    """Any model that tags words, such as a wrapper around a transformer."""

    def tag_words(self, sentences: Sequence[Sequence[str]], /) -> TagLists:
        """Return one tag name per word for each sentence, in any scheme."""


def score_model(
    tagger: TokenClassifier,
    sentences: Sequence[Sequence[str]],
    gold: TagLists,
    documents: Sequence[Hashable] | None = None,
    *,
    rare_types: Iterable[str] = (),
    **options: Any,
) -> dict[str, Any]:
    """Tag sentences and score the result, on the entity types that the gold tags have.

    Args:
        tagger: A `Tagger`, or any other object with `tag_words`.
        sentences: One list of words per sentence.
        gold: Their gold tags. None is an unknown tag.
        documents: Each sentence's document id, for a `Tagger` with document context.
        rare_types: Types to score even if `gold` has none, as it may lack them by chance.
        options: The keyword arguments of `compare_model`.

    Returns:
        The scores of `score_tags`, and `context`: "document" if `documents` could change a tag, else "sentence".
        Unless `probabilities` is "none", also `calibration_error`. If the model predicted entity types that `gold`
        lacks, `types` lists those that were scored.

    Raises:
        InputError: If the gold tags do not fit the sentences or the model's kind of tags.
    """
    return compare_model(tagger, sentences, gold, documents, **options).only_labelled(rare_types).scores()


def compare_model(
    tagger: TokenClassifier,
    sentences: Sequence[Sequence[str]],
    gold: TagLists,
    documents: Sequence[Hashable] | None = None,
    *,
    strict: bool = False,
    scheme: str | None = None,
    recall_bias: RecallBias = 0.0,
    probabilities: Probabilities = "none",
) -> Comparison:
    """Tag sentences, and return a `Comparison` of the gold and the predicted spans.

    Args:
        tagger: A `Tagger`, or any other object with `tag_words`. Only a `Tagger` has context and probabilities.
        sentences: One list of words per sentence.
        gold: Their gold tags. None is an unknown tag.
        documents: Each sentence's document id.
        strict: Whether to discard spans that are ill-formed in their scheme.
        scheme: The gold tags' scheme, by default inferred.
        recall_bias: As for `Tagger.tag_words`.
        probabilities: Which spans get probabilities: "none", "predicted" (one more forward-backward pass), or
            "all" (the gold spans too, for which the model runs twice).

    Returns:
        The gold and predicted tags and spans, with the context that was used and the probabilities that were asked for.

    Raises:
        InputError: If the gold tags do not fit, or `recall_bias` is given for a model that is not a `Tagger`.
    """
    if not isinstance(tagger, Tagger):
        if recall_bias:
            raise InputError("a recall bias needs a BiLSTM-CRF tagger")
        return replace(compare(gold, tagger.tag_words(sentences), strict=strict, scheme=scheme), context="sentence")

    has_spans = marks_spans(tagger.labels)
    span_probabilities = None
    if probabilities == "none":
        predicted = tagger.tag_words(sentences, documents=documents, recall_bias=recall_bias)
    else:
        scored_spans = tagger.find_spans(sentences, documents=documents, recall_bias=recall_bias)
        predicted = [
            write_iob2(dict(spans), len(words)) if has_spans else [span.type for span, _ in spans]
            for words, spans in zip(sentences, scored_spans, strict=True)
        ]
        if probabilities == "all" and has_spans:
            gold_spans = tagger.score_spans(sentences, gold, documents=documents)
            scored_spans = [first + second for first, second in zip(gold_spans, scored_spans, strict=True)]
        span_probabilities = SpanProbabilities(scored_spans)
    comparison = compare(gold, predicted, strict=strict, scheme=scheme, predicted_scheme="IOB2" if has_spans else PLAIN)
    context = "document" if tagger.uses_context(documents) else "sentence"
    return replace(comparison, context=context, probabilities=span_probabilities)
