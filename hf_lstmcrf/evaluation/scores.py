"""Entity-level and token-level scores of predicted tags against gold tags."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import IOB1, Entities

from ..data.tags import (
    BARE,
    PLAIN,
    PREFIXED,
    classify_tags,
    find_ill_formed,
    has_prefixes_of,
    infer_scheme,
    parse_scheme,
    prefix_bare_type,
    proper_spellings,
    to_iob2,
    touches_unknown,
)
from ..messages import InputError
from ..models.schemes import OUTSIDE, Span, split_tag, word_spans

# One list of tag names per sentence. A gold tag may be None, for unknown.
TagLists = Sequence[Sequence[Any]]

_CALIBRATION_BINS = 10
# The confusion matrix is dense, so its memory grows with the square of this.
_MAX_DISTINCT_TAGS = 5_000


class SpanProbabilities:
    """A model's probability for some spans of each sentence. Entity types match regardless of case."""

    def __init__(self, sentences: Iterable[Iterable[tuple[Span, float]]]) -> None:
        self._sentences = [{self._key(span): probability for span, probability in spans} for spans in sentences]

    def get(self, sentence: int, span: Span) -> float:
        """Return the probability of a span in the sentence with this index, or 0 if it was not scored."""
        return self._sentences[sentence].get(self._key(span), 0.0)

    @staticmethod
    def _key(span: Span) -> tuple[int, int, str]:
        return span[0], span[1], span[2].casefold()


@dataclass
class Comparison:
    """Gold and predicted tags, aligned and decoded into spans.

    Attributes:
        gold_tags: The gold tags as IOB2, or plain.
        predicted_tags: The predicted tags, likewise.
        gold_spans: Each sentence's gold entities. A plain tag is a span of one word.
        predicted_spans: Each sentence's predicted entities.
        mode: "conlleval", "strict" or "plain".
        schemes: In strict mode, the scheme of the "gold" and of the "predicted" tags.
        left_out: How many "gold" and "predicted" entities are not among the spans, because they touch an unknown tag.
        context: For a model, whether it tagged by "document" or by "sentence".
        probabilities: For a model, its probabilities for the predicted spans, and perhaps for the gold ones.
        types: The entity types that `only` has kept, or None for all.
    """

    gold_tags: TagLists
    predicted_tags: TagLists
    gold_spans: list[set[Span]]
    predicted_spans: list[set[Span]]
    mode: str
    schemes: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    context: str | None = None
    probabilities: SpanProbabilities | None = None
    types: list[str] | None = None

    @property
    def gold_types(self) -> set[str]:
        """The types of the gold entities."""
        return {span.type for spans in self.gold_spans for span in spans}

    @property
    def unlabelled_types(self) -> set[str]:
        """The entity types that are predicted but occur nowhere in the gold tags, if those have entities."""
        gold_types = set() if self.mode == PLAIN else self.gold_types
        return {span.type for spans in self.predicted_spans for span in spans} - gold_types if gold_types else set()

    def only(self, types: Iterable[str]) -> Self:
        """Return the comparison of some entity types, in any case. The words of other types count as O."""
        wanted = {name.casefold(): name for name in types}
        tags = {tag for tags in (*self.gold_tags, *self.predicted_tags) for tag in tags if tag}
        kept = {tag: tag if (split_tag(tag) or ("", ""))[1].casefold() in wanted else OUTSIDE for tag in tags}
        gold_spans, predicted_spans = (
            [{span for span in spans if span.type.casefold() in wanted} for spans in side]
            for side in (self.gold_spans, self.predicted_spans)
        )
        return replace(
            self,
            gold_tags=_map_tags(self.gold_tags, kept.__getitem__),
            predicted_tags=_map_tags(self.predicted_tags, kept.__getitem__),
            gold_spans=gold_spans,
            predicted_spans=predicted_spans,
            types=sorted(wanted.values()),
        )

    def only_labelled(self, rare_types: Iterable[str] = ()) -> Self:
        """Leave out the `unlabelled_types`, whose entities may be right, unless they are known to be just rare."""
        labelled = {*self.gold_types, *rare_types}
        return self.only(labelled) if self.unlabelled_types - labelled else self

    @property
    def correct_spans(self) -> list[set[Span]]:
        """Each sentence's true positives."""
        return [gold & predicted for gold, predicted in zip(self.gold_spans, self.predicted_spans, strict=True)]

    def scores(self) -> dict[str, Any]:
        """Return the scores that `score_tags` describes, with `calibration_error` and `context` where known."""
        correct, gold, predicted = (
            Counter(span.type for spans in side for span in spans)
            for side in (self.correct_spans, self.gold_spans, self.predicted_spans)
        )
        overall = score_counts(correct.total(), gold.total(), predicted.total())
        types = [] if self.mode == PLAIN else sorted(gold | predicted)
        accuracy, tag_scores, confusion, unknown_words = self._token_scores()
        scores = {
            **{name: overall[name] for name in ("precision", "recall", "f1")},
            "accuracy": accuracy,
            "entities": {name: score_counts(correct[name], gold[name], predicted[name]) for name in types},
            "tags": tag_scores,
            "confusion": confusion,
            "mode": self.mode,
        }
        if self.types is not None:
            scores["types"] = self.types
        if self.schemes:
            scores["schemes"] = self.schemes
        if unknown_words:
            scores["left_out"] = {"words": unknown_words, **self.left_out}
        if calibration := self.calibration():
            scores["calibration_error"] = calibration[0]
        if self.context:
            scores["context"] = self.context
        return scores

    def calibration(self) -> tuple[float, list[dict[str, float]]] | None:
        """Return the predicted spans' expected calibration error and its non-empty bins; None without probabilities."""
        if self.probabilities is None:
            return None
        outcomes = [
            (self.probabilities.get(sentence, span), span in self.gold_spans[sentence])
            for sentence, spans in enumerate(self.predicted_spans)
            for span in sorted(spans)
        ]
        confidences, is_correct = np.array(outcomes).reshape(-1, 2).T
        bin_ids = np.minimum(confidences * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        bins = [
            {
                "low": index / _CALIBRATION_BINS,
                "high": (index + 1) / _CALIBRATION_BINS,
                "count": int((bin_ids == index).sum()),
                "confidence": float(confidences[bin_ids == index].mean()),
                "accuracy": float(is_correct[bin_ids == index].mean()),
            }
            for index in np.unique(bin_ids).tolist()
        ]
        weighted_gaps = sum(row["count"] * abs(row["confidence"] - row["accuracy"]) for row in bins)
        return weighted_gaps / max(1, len(outcomes)), bins

    def _token_scores(self) -> tuple[float, dict[str, Any], dict[str, dict[str, int]], int]:
        """Return the token accuracy, each tag's scores, the confusion matrix, and the number of unknown gold tags."""
        pairs = Counter(zip(chain.from_iterable(self.gold_tags), chain.from_iterable(self.predicted_tags), strict=True))
        unknown_words = sum(pairs.pop(pair) for pair in list(pairs) if pair[0] is None)
        gold, predicted = Counter[str](), Counter[str]()
        for (gold_tag, predicted_tag), count in pairs.items():
            gold[gold_tag] += count
            predicted[predicted_tag] += count
        # Span tags are ordered O, B-X, I-X, B-Y and so on.
        tags = sorted(gold | predicted, key=lambda tag: tag if self.mode == PLAIN else (tag != OUTSIDE, tag[2:], tag))
        if len(tags) > _MAX_DISTINCT_TAGS:
            raise InputError(
                f"{len(tags):,} distinct tags, but at most {_MAX_DISTINCT_TAGS:,} are scored; wrong column?"
            )
        zeros = dict.fromkeys(tags, 0)
        confusion = {tag: zeros.copy() for tag in tags}
        for (gold_tag, predicted_tag), count in pairs.items():
            confusion[gold_tag][predicted_tag] = count
        accuracy = sum(pairs[tag, tag] for tag in tags) / max(1, gold.total())
        tag_scores = {tag: score_counts(pairs[tag, tag], gold[tag], predicted[tag]) for tag in tags}
        return accuracy, tag_scores, confusion, unknown_words


def score_tags(gold: TagLists, predicted: TagLists, **options: Any) -> dict[str, Any]:
    """Score predicted tags against gold tags.

    Args:
        gold: One list of tags per sentence, in any scheme. None is an unknown tag.
        predicted: The predicted tags of the same words.
        options: `strict`, `scheme` and `predicted_scheme`, as for `compare`.

    Returns:
        `precision`, `recall` and `f1` over entities, and `accuracy` over words; for plain tags all four are equal.
        `entities` and `tags` hold the first three and `support` for each name, `confusion[gold tag][predicted tag]`
        counts words, and `mode` is "conlleval", "strict" or "plain". Span tags are compared as IOB2. If some gold tags
        are unknown, `left_out` counts those words and the entities that touch them.

    Raises:
        InputError: If the two sides differ in shape, or mix span tags with plain ones.
    """
    return compare(gold, predicted, **options).scores()


def compare(
    gold: TagLists,
    predicted: TagLists,
    *,
    strict: bool = False,
    scheme: str | None = None,
    predicted_scheme: str | None = None,
) -> Comparison:
    """Decode the entities of both sides.

    Args:
        gold: One list of tags per sentence. None is an unknown tag.
        predicted: The predicted tags of the same words.
        strict: Whether to discard spans that are ill-formed in their scheme.
        scheme: The gold tags' scheme, by default inferred. It also applies to predictions that use only its prefixes.
        predicted_scheme: The predictions' scheme, by default inferred.

    Returns:
        Both sides' tags and spans.

    Raises:
        InputError: If the two sides differ in shape, or mix span tags with plain ones.
    """
    gold, predicted = list(map(_as_list, gold)), list(map(_as_list, predicted))
    _check_alignment(gold, predicted)
    scheme, predicted_scheme = parse_scheme(scheme), parse_scheme(predicted_scheme)
    is_plain = PLAIN in (scheme, predicted_scheme)
    normalized = None if is_plain else _normalize_span_tags(gold, predicted, scheme, predicted_scheme)
    if normalized is None:
        return Comparison(gold, predicted, _known_word_spans(gold, gold), _known_word_spans(predicted, gold), PLAIN)

    gold, predicted, predicted_scheme = normalized
    schemes = {}
    if strict:
        if scheme and has_prefixes_of(chain.from_iterable(predicted), scheme):
            predicted_scheme = predicted_scheme or scheme
        scheme = scheme or infer_scheme(gold)
        schemes = {"gold": scheme, "predicted": predicted_scheme or infer_scheme(predicted, scheme)}
    elif any(None in tags for tags in gold):
        scheme = scheme or infer_scheme(gold)  # it decides whether an I- tag after an unknown one may open an entity

    spans, left_out = {}, {}
    for side, tag_lists in (("gold", gold), ("predicted", predicted)):
        decoded = _decode_sentences(tag_lists, schemes.get(side))
        spans[side] = [
            {span for span in sentence_spans if not touches_unknown(span, gold_tags)}
            for sentence_spans, gold_tags in zip(decoded, gold, strict=True)
        ]
        left_out[side] = sum(map(len, decoded)) - sum(map(len, spans[side]))
    return Comparison(
        gold_tags=[to_iob2(tags, scheme) for tags in gold],
        predicted_tags=[to_iob2(tags) for tags in predicted],
        gold_spans=spans["gold"],
        predicted_spans=spans["predicted"],
        mode="strict" if strict else "conlleval",
        schemes=schemes,
        left_out=left_out,
    )


def score_counts(correct: int, gold: int, predicted: int) -> dict[str, float]:
    """Return precision, recall, F1 and support from counts. A score whose denominator is 0 is 0."""
    return {
        "precision": correct / predicted if correct else 0.0,
        "recall": correct / gold if correct else 0.0,
        "f1": 2 * correct / (gold + predicted) if correct else 0.0,
        "support": gold,
    }


def _as_list(tags: Sequence[Any]) -> list[Any]:
    if isinstance(tags, str):
        raise InputError("expected one list of tags for each sentence, not one flat list of tags")
    return list(tags)


def _check_alignment(gold: TagLists, predicted: TagLists) -> None:
    if len(gold) != len(predicted):
        raise InputError(f"{len(gold)} gold sentences but {len(predicted)} predicted ones")
    for number, (gold_tags, predicted_tags) in enumerate(zip(gold, predicted, strict=True), 1):
        if None in predicted_tags:
            raise InputError(f"sentence {number} has a predicted tag that is unknown")
        if len(gold_tags) != len(predicted_tags):
            raise InputError(f"sentence {number} has {len(gold_tags)} gold tags but {len(predicted_tags)} predicted")


def _known_word_spans(tag_lists: TagLists, gold: TagLists) -> list[set[Span]]:
    """Return each plain tag as a span of one word, except where the gold tag is unknown."""
    return [
        {span for span in word_spans(tags) if gold_tags[span.start] is not None}
        for tags, gold_tags in zip(tag_lists, gold, strict=True)
    ]


def _normalize_span_tags(
    gold: TagLists, predicted: TagLists, scheme: str | None, predicted_scheme: str | None
) -> tuple[TagLists, TagLists, str | None] | None:
    """Return both sides' tags spelled `PREFIX-type` or O, and the predictions' scheme if known; None for plain tags."""
    gold_counts, predicted_counts = (Counter(filter(None, chain.from_iterable(side))) for side in (gold, predicted))
    # The gold tags decide, so that better or worse predictions do not change what is measured.
    gold_kind = classify_tags(gold_counts, scheme)
    if gold_kind == BARE:
        gold = _map_tags(gold, prefix_bare_type)
    elif gold_kind == PLAIN and classify_tags(gold_counts + predicted_counts) != PREFIXED:
        return None
    if classify_tags(predicted_counts, "IO" if gold_kind == BARE or scheme == "IO" else predicted_scheme) == BARE:
        predicted, predicted_scheme = _map_tags(predicted, prefix_bare_type), "IO"
    counts = Counter(tag for tags in (*gold, *predicted) for tag in tags if tag is not None)
    spellings: Mapping[str, str] = proper_spellings(counts)
    if plain_tags := sorted(counts.keys() - spellings.keys()):
        raise InputError(f"the tag {plain_tags[0]!r} is neither O nor prefixed like B-PER, as span tags must be")
    return _map_tags(gold, spellings.__getitem__), _map_tags(predicted, spellings.__getitem__), predicted_scheme


def _map_tags(tag_lists: TagLists, rename: Callable[[str], str]) -> TagLists:
    return [[tag and rename(tag) for tag in tags] for tags in tag_lists]


def _decode_sentences(tag_lists: TagLists, strict_scheme: str | None) -> list[list[Span]]:
    """Return each sentence's entities. For speed, all are decoded as one sequence, with an O after each sentence."""
    offsets = [0, *accumulate(len(tags) + 1 for tags in tag_lists)]
    joined = [tag or OUTSIDE for tags in tag_lists for tag in (*tags, OUTSIDE)]
    spans: list[list[Span]] = [[] for _ in tag_lists]
    for entity_type, start, end in _decode_with_seqeval(joined, strict_scheme):
        sentence = bisect_right(offsets, start) - 1
        spans[sentence].append(Span(start - offsets[sentence], end - offsets[sentence], entity_type))
    return spans


def _decode_with_seqeval(tags: Sequence[str], strict_scheme: str | None) -> set[tuple[str, int, int]]:
    """Return the entities as `(type, start, end)`. With `strict_scheme`, only those that are well-formed in it."""
    # seqeval knows only the BIOES prefixes and misreads some type names, so it is given each type as a number.
    parsed = {tag: parts for tag in set(tags) - {OUTSIDE} if (parts := split_tag(tag))}
    types = [entity_type for _, entity_type in parsed.values()]
    aliases = {tag: f"{prefix}-{types.index(entity_type)}" for tag, (prefix, entity_type) in parsed.items()}
    numbered = [aliases.get(tag, OUTSIDE) for tag in tags]
    if strict_scheme == "IOB1" and has_prefixes_of(parsed, "IOB1"):
        # In this scheme alone, seqeval keeps a part of some ill-formed spans.
        return {(types[int(span.tag)], span.start, span.end) for span in Entities([numbered], IOB1).entities[0]}
    entities = {(types[int(type_id)], first, last + 1) for type_id, first, last in get_entities(numbered)}
    ill_formed = find_ill_formed(tags, strict_scheme) if strict_scheme else []
    return entities - {(entity_type, start, end) for start, end, entity_type in ill_formed}
