"""Parse tags as people write them, infer their scheme, and find the spans that break its rules."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

from ..messages import InputError
from ..models.schemes import OUTSIDE, Span, find_spans, join_tag, marks_spans, write_iob2

# The styles of a tag set: `NOUN VERB`, `O PERSON` and `O B-PER`.
PLAIN, BARE, PREFIXED = "plain", "bare", "prefixed"

# The prefixes of a span's first, inner and last word, and of a one-word span. In a tie the earlier scheme is inferred.
_PREFIXES = {
    "IOB2": "BIIB",
    "IOB1": "IIII",
    "IO": "IIII",
    "IOE2": "IIEE",
    "IOE1": "IIII",
    "BIOES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}
# The prefix that a scheme uses only between adjacent spans of one type.
_SEPARATORS = {"IOB1": "B", "IOE1": "E"}
_SCHEME_NAMES = {name.upper(): name for name in (*_PREFIXES, PLAIN)} | {
    "BIO": "IOB2",
    "IOBES": "BIOES",
    "BILUO": "BILOU",
}
# Another scheme overrides the expected one only if it has this many times fewer ill-formed spans.
_OVERRIDE_RATIO = 10

_JOINER = r"[-_.:/\u2010-\u2015\u2212]"
_PREFIXED_TAG = re.compile(rf"(?P<prefix>[BIMELSU])(?: *{_JOINER} *(?P<type>\S.*))?", re.IGNORECASE)
_SUFFIXED_TAG = re.compile(rf"(?P<type>.+){_JOINER}(?P<prefix>[BIES])", re.IGNORECASE)
_ENTITY_TYPES = {"PER", "PERS", "PERSON", "LOC", "LOCATION", "GPE", "ORG", "ORGANIZATION", "ORGANISATION", "MISC"}

# A span's prefixes, and whether a span of the same type directly precedes it and directly follows it.
_Shape = tuple[str, bool, bool]


def parse_scheme(name: str | None) -> str | None:
    """Return the standard name of a scheme (`IOB2` for `bio`), or None for None. Raise `InputError` if unknown."""
    if name is not None and name.upper() not in _SCHEME_NAMES:
        raise InputError(f"unknown scheme {name!r}; the schemes are {', '.join(_PREFIXES)} and {PLAIN}")
    return name and _SCHEME_NAMES[name.upper()]


def touches_unknown(span: Span, tags: Sequence[str | None]) -> bool:
    """Return whether a tag in or next to a span is unknown, so that the span's boundaries are uncertain."""
    return None in tags[max(0, span.start - 1) : span.end + 1]


def known_spans(tags: Sequence[str | None]) -> list[Span]:
    """Return the spans that touch no unknown tag."""
    return [span for span in find_spans([tag or OUTSIDE for tag in tags]) if not touches_unknown(span, tags)]


def to_iob2(tags: Sequence[Any], scheme: str | None = None) -> list[Any]:
    """Return the span tags of one sentence as IOB2. None, an unknown tag, stays None.

    An I- tag after an unknown tag continues an entity. In a scheme where it could also open one, it becomes unknown.
    """
    converted: list[Any] = write_iob2(find_spans([tag or OUTSIDE for tag in tags]), len(tags))
    if None in tags:
        for position, (before, tag) in enumerate(pairwise([OUTSIDE, *tags])):
            if tag is None:
                converted[position] = None
            elif before is None and tag[0] in "IMEL":
                converted[position] = "I" + tag[1:] if _PREFIXES[scheme or "IOB2"][0] == "B" else None
    return converted


def infer_scheme(sentences: Iterable[Sequence[str | None]], expected: str | None = None) -> str:
    """Return the scheme with the fewest ill-formed spans, or the `expected` one unless the tags clearly differ."""
    sequences = Counter(map(tuple, sentences))
    shapes: Counter[_Shape] = Counter()
    for sequence, count in sequences.items():
        for _, shape in _span_shapes(sequence):
            shapes[shape] += count
    errors = {name: sum(n for shape, n in shapes.items() if not _is_well_formed(shape, name)) for name in _PREFIXES}
    tags = set(chain.from_iterable(sequences))
    best = min(errors, key=lambda name: (errors[name], not has_prefixes_of(tags, name)))
    if expected and has_prefixes_of(tags, expected) and errors[expected] < _OVERRIDE_RATIO * (errors[best] + 1):
        return expected
    return best


def has_prefixes_of(tags: Iterable[str | None], scheme: str) -> bool:
    """Return whether every tag has a prefix that the scheme uses."""
    return {tag[0] for tag in tags if tag} <= {OUTSIDE, *_PREFIXES[scheme], *_SEPARATORS.get(scheme, "")}


def find_ill_formed(tags: Sequence[str | None], scheme: str) -> list[Span]:
    """Return the spans, as conlleval reads them, that the scheme would have written differently."""
    return [span for span, shape in _span_shapes(tags) if not _is_well_formed(shape, scheme)]


def _span_shapes(tags: Sequence[Any]) -> Iterator[tuple[Span, _Shape]]:
    for span in known_spans(tags):
        start, end, entity_type = span
        before = start > 0 and tags[start - 1] != OUTSIDE and tags[start - 1][2:] == entity_type
        after = end < len(tags) and tags[end] != OUTSIDE and tags[end][2:] == entity_type
        yield span, ("".join([tag[0] for tag in tags[start:end]]), before, after)


@lru_cache(maxsize=1024)
def _is_well_formed(shape: _Shape, scheme: str) -> bool:
    prefixes, before, after = shape
    first, inner, last, single = tuple(_PREFIXES[scheme])
    expected = single if len(prefixes) == 1 else first + inner * (len(prefixes) - 2) + last
    if scheme == "IOB1" and before:
        expected = "B" + expected[1:]
    if scheme == "IOE1" and after:
        expected = expected[:-1] + "E"
    return prefixes == expected


def parse_tag(tag: str) -> tuple[str, str] | None:
    """Return the prefix and the type of `B-PER`, `b-per`, `B.PER` or `PER-B`, or None for a plain tag."""
    if tag.upper() == OUTSIDE:
        return OUTSIDE, ""
    match = _PREFIXED_TAG.fullmatch(tag) or _SUFFIXED_TAG.fullmatch(tag)
    return (match["prefix"].upper(), match["type"] or "") if match else None


def are_span_tags(counts: Mapping[str, int]) -> bool:
    """Return whether tags with these counts are meant as span tags. A few typos do not change the answer."""
    parsed = {tag: parts for tag in counts if (parts := parse_tag(tag))}
    if len(parsed) == len(counts):
        return marks_spans(join_tag(*parts) for parts in parsed.values())
    # Pairs such as BPER and IPER count as span tags, so that conversion refuses them and does not take them as plain.
    upper = {tag.upper() for tag in counts}
    is_paired = any(f"B{tag[1:]}" in upper for tag in upper if tag[1:] and tag[0] == "I")
    if is_paired and OUTSIDE in upper and all(tag[:1] in "BIMELSUO" for tag in upper):
        return True
    prefixes = {
        prefix for prefix, entity_type in parsed.values() if entity_type or {"B", "I", OUTSIDE} <= parsed.keys()
    }
    most_tags = 2 * len(parsed) >= len(counts)
    most_words = 2 * sum(counts[tag] for tag in parsed) >= sum(counts.values())
    return bool(prefixes & {"B", "I"}) and (most_tags or most_words)


def classify_tags(counts: Mapping[str, int], scheme: str | None = None) -> str:
    """Return whether tags are `PREFIXED` span tags, `BARE` types (IO without its prefix) or `PLAIN`.

    Among parts of speech O may be a class like any other (pronouns, in ARK's Twitter tags), but never the commonest.
    """
    if scheme == PLAIN:
        return PLAIN
    if scheme not in (None, "IO") or are_span_tags(counts):
        return PREFIXED
    outside = counts.get(OUTSIDE, 0) + counts.get(OUTSIDE.lower(), 0)
    others = {tag.upper(): count for tag, count in counts.items() if tag.upper() != OUTSIDE}
    is_commonest = outside > max(others.values(), default=0)
    return BARE if scheme or is_commonest or (outside > 0 and not _ENTITY_TYPES.isdisjoint(others)) else PLAIN


def prefix_bare_type(tag: str) -> str:
    """Return `I-PERSON` for `PERSON`. A zero is probably a mistyped O, and is kept for conversion to refuse."""
    return tag if tag in (OUTSIDE, OUTSIDE.lower(), "0") else join_tag("I", tag)


def proper_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each span tag to `PREFIX-type`. Types that differ only in case take their most frequent spelling."""
    parsed = {tag: parts for tag in counts if (parts := parse_tag(tag))}
    type_counts: Counter[str] = Counter()
    for tag, (_, entity_type) in parsed.items():
        type_counts[entity_type] += counts[tag]
    commonest = {entity_type.casefold(): entity_type for entity_type, _ in reversed(type_counts.most_common())}
    return {tag: join_tag(prefix, commonest[entity_type.casefold()]) for tag, (prefix, entity_type) in parsed.items()}
