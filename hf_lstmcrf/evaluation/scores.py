"""Entity and tag scores."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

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
from ..models.schemes import OUTSIDE, Span, split_tag

# Each tag is a name or, among gold tags, None.
Sentences = Sequence[Sequence[Any]]


@dataclass
class Comparison:
    """Gold and predicted tags as IOB2 or plain, and each sentence's entities. A plain tag is a span of one word."""

    gold: Sentences
    predicted: Sentences
    true: list[set[Span]]
    found: list[set[Span]]
    mode: str
    schemes: dict[str, str]
    # How many gold and predicted entities are not in `true` and `found`, since they touch an unknown tag.
    left_out: dict[str, int]

    def scores(self) -> dict[str, Any]:
        """Give what `score_tags` does."""
        has_spans = self.mode != PLAIN
        sides = (map(set.intersection, self.true, self.found), self.true, self.found)
        counts = [Counter(span.type for spans in side for span in spans) for side in sides]
        kinds = sorted(counts[1] | counts[2]) if has_spans else []
        overall = score_counts(*(count.total() for count in counts))

        pairs = Counter(zip(chain.from_iterable(self.gold), chain.from_iterable(self.predicted), strict=True))
        right, in_gold, in_predicted, unknown = Counter[str](), Counter[str](), Counter[str](), 0
        for (gold_tag, predicted_tag), count in pairs.items():
            if gold_tag is None:
                unknown += count
                continue
            in_gold[gold_tag] += count
            in_predicted[predicted_tag] += count
            right[gold_tag] += count * (gold_tag == predicted_tag)
        tags = sorted(in_gold | in_predicted, key=lambda tag: (tag != OUTSIDE, tag[2:], tag) if has_spans else tag)
        return {
            **{name: overall[name] for name in ("precision", "recall", "f1")},
            "accuracy": right.total() / max(1, in_gold.total()),
            "entities": {kind: score_counts(*(count[kind] for count in counts)) for kind in kinds},
            "tags": {tag: score_counts(right[tag], in_gold[tag], in_predicted[tag]) for tag in tags},
            "confusion": {row: {column: pairs[row, column] for column in tags} for row in tags},
            "mode": self.mode,
            **({"schemes": self.schemes} if self.schemes else {}),
            **({"left_out": {"words": unknown, **self.left_out}} if unknown else {}),
        }


def score_tags(gold: Sentences, predicted: Sentences, **options: Any) -> dict[str, Any]:
    """Score predicted tags against gold ones, each given as one list of tags a sentence, in any scheme.

    `precision`, `recall` and `f1` are over entities; for plain tags they are over words, and so equal `accuracy`.
    `entities` and `tags` give the same three and `support` for each name, `confusion[gold tag][predicted tag]` counts
    words, and `mode` is "conlleval", "strict" or "plain". Span tags are compared as IOB2. A gold tag of None is
    unknown: `left_out` counts such words, and the entities that touch them. The `options` are those of `compare`.
    """
    return compare(gold, predicted, **options).scores()


def compare(
    gold: Sentences,
    predicted: Sentences,
    *,
    strict: bool = False,
    scheme: str | None = None,
    predicted_scheme: str | None = None,
) -> Comparison:
    """Find the entities of both sides.

    If `strict`, a span that breaks its scheme's rules is no entity, and `schemes` names the scheme of each side. They
    are inferred unless given. `scheme` holds for the predictions too, if it has their prefixes.
    """
    gold, predicted = list(map(_as_list, gold)), list(map(_as_list, predicted))
    _check_rows(gold, predicted)
    scheme, predicted_scheme = parse_scheme(scheme), parse_scheme(predicted_scheme)
    spelled = None if PLAIN in (scheme, predicted_scheme) else _spell_spans(gold, predicted, scheme, predicted_scheme)
    if not spelled:
        true, found = (
            [{Span(n, n + 1, tag) for n, tag in enumerate(tags) if known[n] is not None} for known, tags in rows]
            for rows in (zip(gold, side, strict=True) for side in (gold, predicted))
        )
        return Comparison(gold, predicted, true, found, PLAIN, {}, {})

    (gold, predicted, predicted_scheme), schemes = spelled, {}
    if strict:
        if scheme and has_prefixes_of(chain.from_iterable(predicted), scheme):
            predicted_scheme = predicted_scheme or scheme
        scheme = scheme or infer_scheme(gold)
        schemes = {"gold": scheme, "predicted": predicted_scheme or infer_scheme(predicted, scheme)}
    elif any(None in tags for tags in gold):
        scheme = scheme or infer_scheme(gold)
    gold_iob2, entities, left_out = [to_iob2(tags, scheme) for tags in gold], [], {}
    for name, side in (("gold", gold), ("predicted", predicted)):
        every = _entities(side, schemes.get(name))
        kept = [{span for span in own if not touches_unknown(span, gold[n])} for n, own in enumerate(every)]
        entities.append(kept)
        left_out[name] = sum(map(len, every)) - sum(map(len, kept))
    mode = "strict" if strict else "conlleval"
    return Comparison(gold_iob2, list(map(to_iob2, predicted)), entities[0], entities[1], mode, schemes, left_out)


def _as_list(tags: Sequence[Any]) -> list[Any]:
    if isinstance(tags, str):
        raise InputError("expected one list of tags for each sentence, not one flat list of tags")
    return list(tags)


def _check_rows(gold: Sentences, predicted: Sentences) -> None:
    if len(gold) != len(predicted):
        raise InputError(f"{len(gold)} gold sentences but {len(predicted)} predicted ones")
    for number, (gold_tags, predicted_tags) in enumerate(zip(gold, predicted, strict=True), 1):
        if None in predicted_tags:
            raise InputError(f"sentence {number} has a predicted tag that is unknown")
        if len(gold_tags) != len(predicted_tags):
            raise InputError(f"sentence {number} has {len(gold_tags)} gold tags but {len(predicted_tags)} predicted")


def _spell_spans(
    gold: Sentences, predicted: Sentences, scheme: str | None, predicted_scheme: str | None
) -> tuple[Sentences, Sentences, str | None] | None:
    """Give both sides' tags as `PREFIX-type` or O, and the predictions' scheme if known; None for plain tags."""
    in_gold, in_predicted = (Counter(filter(None, chain.from_iterable(side))) for side in (gold, predicted))
    # The gold tags decide, so that better or worse predictions do not change what is measured.
    if (kind := classify_tags(in_gold, scheme)) == BARE:
        gold = _respell(gold, prefix_bare_type)
    elif kind == PLAIN and classify_tags(in_gold + in_predicted) != PREFIXED:
        return None
    if classify_tags(in_predicted, "IO" if kind == BARE or scheme == "IO" else predicted_scheme) == BARE:
        predicted, predicted_scheme = _respell(predicted, prefix_bare_type), "IO"
    counts = Counter(tag for tags in (*gold, *predicted) for tag in tags if tag is not None)
    spellings = proper_spellings(counts)
    if plain := sorted(counts.keys() - spellings.keys()):
        raise InputError(f"the tag {plain[0]!r} is neither O nor prefixed like B-PER, as span tags must be")
    return _respell(gold, spellings.__getitem__), _respell(predicted, spellings.__getitem__), predicted_scheme


def _respell(sentences: Sentences, spell: Callable[[str], str]) -> Sentences:
    return [[tag and spell(tag) for tag in tags] for tags in sentences]


def _entities(sentences: Sentences, strict_scheme: str | None) -> list[list[Span]]:
    """Give each sentence's entities. They are found all at once, with an O after each sentence."""
    starts = [0, *accumulate(len(sentence) + 1 for sentence in sentences)]
    spans: list[list[Span]] = [[] for _ in sentences]
    tags = [tag or OUTSIDE for sentence in sentences for tag in (*sentence, OUTSIDE)]
    for kind, start, end in _find_entities(tags, strict_scheme):
        number = bisect_right(starts, start) - 1
        spans[number].append(Span(start - starts[number], end - starts[number], kind))
    return spans


def _find_entities(tags: Sequence[str], strict_scheme: str | None) -> set[tuple[str, int, int]]:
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


def score_counts(right: int, gold: int, predicted: int) -> dict[str, float]:
    """Give precision, recall and F1, each 0 if there is nothing to divide by."""
    return {
        "precision": right / predicted if right else 0.0,
        "recall": right / gold if right else 0.0,
        "f1": 2 * right / (gold + predicted) if right else 0.0,
        "support": gold,
    }
