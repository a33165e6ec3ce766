"""Entity and tag scores."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from seqeval.metrics.sequence_labeling import get_entities

from ..data.spelling import are_span_tags, proper_spellings
from ..errors import InputError
from ..models.schemes import OUTSIDE, find_spans, split_tag, write_iob2

Sentences = Sequence[Sequence[str]]


def score_tags(gold: Sentences, predicted: Sentences) -> dict[str, Any]:
    """Score predicted tags against gold ones, each given as one list of tags a sentence, in any scheme.

    `precision`, `recall` and `f1` are over entities, as conlleval counts them; for plain tags they are over words, and
    so equal `accuracy`. `entities` and `tags` give the same three and `support` for each name, `confusion[gold tag]
    [predicted tag]` counts words, and `mode` is "conlleval" or "plain". Span tags are compared as IOB2.
    """
    gold, predicted = list(gold), list(predicted)
    _check_lengths(gold, predicted)
    counts = Counter(chain.from_iterable([*gold, *predicted]))
    has_spans = are_span_tags(counts)
    if has_spans:
        spellings = proper_spellings(counts)
        if plain := sorted(counts.keys() - spellings.keys()):
            raise InputError(f"the tag {plain[0]!r} is neither O nor prefixed like B-PER, as the other tags are")
        gold, predicted = ([[spellings[tag] for tag in tags] for tags in side] for side in (gold, predicted))
        overall, entities = _score_entities(gold, predicted, spellings.values())
        gold, predicted = ([write_iob2(find_spans(t), len(t)) for t in side] for side in (gold, predicted))

    pairs = Counter(zip(chain.from_iterable(gold), chain.from_iterable(predicted), strict=True))
    right, in_gold, in_predicted = Counter[str](), Counter[str](), Counter[str]()
    for (gold_tag, predicted_tag), count in pairs.items():
        in_gold[gold_tag] += count
        in_predicted[predicted_tag] += count
        right[gold_tag] += count * (gold_tag == predicted_tag)
    tags = sorted(in_gold | in_predicted, key=lambda tag: (tag != OUTSIDE, tag[2:], tag) if has_spans else tag)
    by_word = _scores(right.total(), pairs.total(), pairs.total())
    if not has_spans:
        overall, entities = by_word, {}
    return {
        **{name: overall[name] for name in ("precision", "recall", "f1")},
        "accuracy": by_word["recall"],
        "entities": entities,
        "tags": {tag: _scores(right[tag], in_gold[tag], in_predicted[tag]) for tag in tags},
        "confusion": {row: {column: pairs[row, column] for column in tags} for row in tags},
        "mode": "conlleval" if has_spans else "plain",
    }


def _check_lengths(gold: Sentences, predicted: Sentences) -> None:
    if len(gold) != len(predicted):
        raise InputError(f"{len(gold)} gold sentences but {len(predicted)} predicted ones")
    for number, (gold_tags, predicted_tags) in enumerate(zip(gold, predicted, strict=True), 1):
        if isinstance(gold_tags, str) or isinstance(predicted_tags, str):
            raise InputError("expected one list of tags for each sentence, not one flat list of tags")
        if len(gold_tags) != len(predicted_tags):
            raise InputError(f"sentence {number} has {len(gold_tags)} gold tags but {len(predicted_tags)} predicted")


def _score_entities(gold: Sentences, predicted: Sentences, tags: Iterable[str]) -> tuple[dict, dict[str, dict]]:
    # seqeval knows only BIOES prefixes and misreads some type names, so it sees each type as a number.
    parsed = {tag: parts for tag in tags if tag != OUTSIDE and (parts := split_tag(tag))}
    kinds = sorted({kind for _, kind in parsed.values()})
    safe = {OUTSIDE: OUTSIDE} | {tag: f"{role}-{kinds.index(kind)}" for tag, (role, kind) in parsed.items()}
    true, found = (set(get_entities([[safe[tag] for tag in tags] for tags in side])) for side in (gold, predicted))
    counts = [Counter(kinds[int(kind)] for kind, _, _ in entities) for entities in (true & found, true, found)]
    by_type = {kind: _scores(*(count[kind] for count in counts)) for kind in kinds}
    return _scores(*(count.total() for count in counts)), by_type


def _scores(right: int, gold: int, predicted: int) -> dict[str, float]:
    return {
        "precision": right / predicted if right else 0.0,
        "recall": right / gold if right else 0.0,
        "f1": 2 * right / (gold + predicted) if right else 0.0,
        "support": gold,
    }
