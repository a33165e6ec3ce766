"""Entity and tag scores."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import IOB1, Entities

from ..data.span_rules import PLAIN, find_ill_formed, has_prefixes_of, infer_scheme, scheme_named
from ..data.spelling import are_bare_types, are_span_tags, prefix_bare_type, proper_spellings
from ..errors import InputError
from ..models.schemes import OUTSIDE, find_spans, split_tag, write_iob2

Sentences = Sequence[Sequence[str]]


def score_tags(
    gold: Sentences,
    predicted: Sentences,
    *,
    strict: bool = False,
    scheme: str | None = None,
    predicted_scheme: str | None = None,
) -> dict[str, Any]:
    """Score predicted tags against gold ones, each given as one list of tags a sentence, in any scheme.

    `precision`, `recall` and `f1` are over entities; for plain tags they are over words, and so equal `accuracy`.
    `entities` and `tags` give the same three and `support` for each name, `confusion[gold tag][predicted tag]` counts
    words, and `mode` is "conlleval", "strict" or "plain". Span tags are compared as IOB2.

    If `strict`, a span that breaks its scheme's rules is no entity, and `schemes` names the scheme of each side. They
    are inferred unless given. `scheme` holds for the predictions too, if it has their prefixes.
    """
    gold, predicted = list(gold), list(predicted)
    _check_lengths(gold, predicted)
    scheme, predicted_scheme = scheme_named(scheme), scheme_named(predicted_scheme)
    spelled = None if PLAIN in (scheme, predicted_scheme) else _spell_spans(gold, predicted, scheme, predicted_scheme)
    has_spans, schemes = spelled is not None, {}
    if spelled:
        gold, predicted, predicted_scheme = spelled
        if strict:
            if scheme and has_prefixes_of(chain.from_iterable(predicted), scheme):
                predicted_scheme = predicted_scheme or scheme
            scheme = scheme or infer_scheme(gold)
            schemes = {"gold": scheme, "predicted": predicted_scheme or infer_scheme(predicted, scheme)}
        true, found = _entities(gold, schemes.get("gold")), _entities(predicted, schemes.get("predicted"))
        counts = [Counter(kind for kind, *_ in side) for side in (true & found, true, found)]
        entities = {kind: _scores(*(count[kind] for count in counts)) for kind in sorted(counts[1] | counts[2])}
        overall = _scores(*(count.total() for count in counts))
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
        "mode": ("strict" if strict else "conlleval") if has_spans else PLAIN,
        **({"schemes": schemes} if schemes else {}),
    }


def _check_lengths(gold: Sentences, predicted: Sentences) -> None:
    if len(gold) != len(predicted):
        raise InputError(f"{len(gold)} gold sentences but {len(predicted)} predicted ones")
    for number, (gold_tags, predicted_tags) in enumerate(zip(gold, predicted, strict=True), 1):
        if isinstance(gold_tags, str) or isinstance(predicted_tags, str):
            raise InputError("expected one list of tags for each sentence, not one flat list of tags")
        if len(gold_tags) != len(predicted_tags):
            raise InputError(f"sentence {number} has {len(gold_tags)} gold tags but {len(predicted_tags)} predicted")


def _spell_spans(
    gold: Sentences, predicted: Sentences, scheme: str | None, predicted_scheme: str | None
) -> tuple[Sentences, Sentences, str | None] | None:
    """Give both sides' tags as `PREFIX-type` or O, and the predictions' scheme if known; None for plain tags."""
    in_gold, in_predicted = (Counter(chain.from_iterable(side)) for side in (gold, predicted))
    # The gold tags decide, so that better or worse predictions do not change what is measured.
    if is_bare := are_bare_types(in_gold, scheme):
        gold = _respell(gold, prefix_bare_type)
    elif not (scheme or are_span_tags(in_gold) or are_span_tags(in_gold + in_predicted)):
        return None
    if are_bare_types(in_predicted, "IO" if is_bare or scheme == "IO" else predicted_scheme):
        predicted, predicted_scheme = _respell(predicted, prefix_bare_type), "IO"
    counts = Counter(chain.from_iterable([*gold, *predicted]))
    spellings = proper_spellings(counts)
    if plain := sorted(counts.keys() - spellings.keys()):
        raise InputError(f"the tag {plain[0]!r} is neither O nor prefixed like B-PER, as span tags must be")
    return _respell(gold, spellings.__getitem__), _respell(predicted, spellings.__getitem__), predicted_scheme


def _respell(sentences: Sentences, spell: Callable[[str], str]) -> list[list[str]]:
    return [list(map(spell, tags)) for tags in sentences]


def _entities(sentences: Sentences, strict_scheme: str | None) -> set[tuple[str, int, int]]:
    """Give the type, start and end of each entity, with the sentences joined and an O after each."""
    tags = [tag for sentence in sentences for tag in (*sentence, OUTSIDE)]
    # seqeval knows only BIOES prefixes and misreads some type names, so it sees each type as a number.
    parsed = {tag: parts for tag in set(tags) - {OUTSIDE} if (parts := split_tag(tag))}
    kinds = [kind for _, kind in parsed.values()]
    names = {tag: f"{role}-{kinds.index(kind)}" for tag, (role, kind) in parsed.items()}
    safe = [names.get(tag, OUTSIDE) for tag in tags]
    if strict_scheme == "IOB1" and has_prefixes_of(parsed, "IOB1"):
        # In this scheme alone, seqeval keeps a part of some ill-formed spans.
        return {(kinds[int(each.tag)], each.start, each.end) for each in Entities([safe], IOB1).entities[0]}
    ill_formed = find_ill_formed(tags, strict_scheme) if strict_scheme else []
    found = {(kinds[int(kind)], first, last + 1) for kind, first, last in get_entities(safe)}
    return found - {(kind, start, end) for start, end, kind in ill_formed}


def _scores(right: int, gold: int, predicted: int) -> dict[str, float]:
    return {
        "precision": right / predicted if right else 0.0,
        "recall": right / gold if right else 0.0,
        "f1": 2 * right / (gold + predicted) if right else 0.0,
        "support": gold,
    }
