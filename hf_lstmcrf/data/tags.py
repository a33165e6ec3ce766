"""How each scheme writes a span: which scheme some tags are in, and which of their spans break its rules."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

from ..messages import InputError
from ..models.schemes import OUTSIDE, Span, find_spans, join_tag, marks_spans, write_iob2

PLAIN = "plain"

# The prefixes of a span's first, inner and last word, and of a span of one word. Of equally good fits the first wins.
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
_SEPARATORS = {"IOB1": "B", "IOE1": "E"}
_NAMES = {name.upper(): name for name in (*_PREFIXES, PLAIN)} | {"BIO": "IOB2", "IOBES": "BIOES", "BILUO": "BILOU"}
# Tags that could be in the expected scheme are taken for another only if that explains this many times more spans.
_OVERWHELMING = 10

# A span's prefixes, and whether it touches another of its type before it and after it.
_Shape = tuple[str, bool, bool]


def parse_scheme(name: str | None) -> str | None:
    """Spell the name of a scheme as reports do."""
    if name is not None and name.upper() not in _NAMES:
        raise InputError(f"unknown scheme {name!r}; the schemes are {', '.join(_PREFIXES)} and {PLAIN}")
    return name and _NAMES[name.upper()]


def touches_unknown(span: Span, tags: Sequence[str | None]) -> bool:
    """Say whether a tag in a span or next to it is unknown, so that nobody can tell if the span is an entity."""
    return None in tags[max(0, span.start - 1) : span.end + 1]


def known_spans(tags: Sequence[str | None]) -> list[Span]:
    """Give the spans that touch no unknown tag."""
    return [span for span in find_spans([tag or OUTSIDE for tag in tags]) if not touches_unknown(span, tags)]


def to_iob2(tags: Sequence[Any], scheme: str | None = None) -> list[Any]:
    """Convert span tags, of which some may be unknown.

    After an unknown word, an I- tag goes on with an entity. In a scheme in which it may open one too, it is unknown.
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
    """Name the scheme in which fewest spans are ill-formed, or the `expected` one while the tags may be in it."""
    runs = Counter(map(tuple, sentences))
    shapes: Counter[_Shape] = Counter()
    for run, count in runs.items():
        for _, shape in _shapes(run):
            shapes[shape] += count
    faults = {name: sum(n for shape, n in shapes.items() if not _is_proper(shape, name)) for name in _PREFIXES}
    tags = set(chain.from_iterable(runs))
    best = min(faults, key=lambda name: (faults[name], not has_prefixes_of(tags, name)))
    if expected and has_prefixes_of(tags, expected) and faults[expected] < _OVERWHELMING * (faults[best] + 1):
        return expected
    return best


def has_prefixes_of(tags: Iterable[str | None], scheme: str) -> bool:
    """Say whether the scheme has the prefix of every tag."""
    return {tag[0] for tag in tags if tag} <= {OUTSIDE, *_PREFIXES[scheme], *_SEPARATORS.get(scheme, "")}


def find_ill_formed(tags: Sequence[str | None], scheme: str) -> list[Span]:
    """Give those of conlleval's spans that the scheme would have written otherwise."""
    return [span for span, shape in _shapes(tags) if not _is_proper(shape, scheme)]


def _shapes(tags: Sequence[Any]) -> Iterator[tuple[Span, _Shape]]:
    for span in known_spans(tags):
        start, end, kind = span
        before = start > 0 and tags[start - 1] != OUTSIDE and tags[start - 1][2:] == kind
        after = end < len(tags) and tags[end] != OUTSIDE and tags[end][2:] == kind
        yield span, ("".join([tag[0] for tag in tags[start:end]]), before, after)


@lru_cache(maxsize=1024)
def _is_proper(shape: _Shape, scheme: str) -> bool:
    prefixes, before, after = shape
    first, inner, last, single = tuple(_PREFIXES[scheme])
    proper = single if len(prefixes) == 1 else first + inner * (len(prefixes) - 2) + last
    if scheme == "IOB1" and before:
        proper = "B" + proper[1:]
    if scheme == "IOE1" and after:
        proper = proper[:-1] + "E"
    return prefixes == proper


# Tags as people type them: which sets of tags mark spans, and how each is properly spelled.

# Beside `PLAIN`, what a set of tags can be: `O PERSON`, or `O B-PER`.
BARE, PREFIXED = "bare", "prefixed"

_JOINT = r"[-_.:/\u2010-\u2015\u2212]"
_PREFIXED = re.compile(rf"(?P<prefix>[BIMELSU])(?: *{_JOINT} *(?P<type>\S.*))?", re.IGNORECASE)
_SUFFIXED = re.compile(rf"(?P<type>.+){_JOINT}(?P<prefix>[BIES])", re.IGNORECASE)
_ENTITY_TYPES = {"PER", "PERS", "PERSON", "LOC", "LOCATION", "GPE", "ORG", "ORGANIZATION", "ORGANISATION", "MISC"}


def parse_tag(tag: str) -> tuple[str, str] | None:
    """Give the prefix and the type of `B-PER`, `b-per`, `B.PER` or `PER-B`, or None for a plain tag."""
    if tag.upper() == OUTSIDE:
        return OUTSIDE, ""
    match = _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag)
    return (match["prefix"].upper(), match["type"] or "") if match else None


def are_span_tags(counts: Mapping[str, int]) -> bool:
    """Say whether tags with these counts are meant to mark spans. A few typing errors do not change the answer."""
    parsed = {tag: parts for tag in counts if (parts := parse_tag(tag))}
    if len(parsed) == len(counts):
        return marks_spans(join_tag(*parts) for parts in parsed.values())
    # Prefixes with another joint or none, as in BPER and IPER, are told by their pairs, and left to be refused.
    upper = {tag.upper() for tag in counts}
    is_paired = any(f"B{tag[1:]}" in upper for tag in upper if tag[1:] and tag[0] == "I")
    if is_paired and OUTSIDE in upper and all(tag[:1] in "BIMELSUO" for tag in upper):
        return True
    prefixes = {prefix for prefix, kind in parsed.values() if kind or {"B", "I", OUTSIDE} <= parsed.keys()}
    most_tags = 2 * len(parsed) >= len(counts)
    most_words = 2 * sum(counts[tag] for tag in parsed) >= sum(counts.values())
    return bool(prefixes & {"B", "I"}) and (most_tags or most_words)


def classify_tags(counts: Mapping[str, int], scheme: str | None = None) -> str:
    """Say whether tags are `PREFIXED` span tags, `BARE` types (IO without its prefix) or `PLAIN`.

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
    """Spell `PERSON` as `I-PERSON`. A zero is rather a mistyped O than a type, and is left to be refused."""
    return tag if tag in (OUTSIDE, OUTSIDE.lower(), "0") else join_tag("I", tag)


def proper_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Spell each span tag as `PREFIX-type`. Types that differ only in case take their most frequent spelling."""
    parsed = {tag: parts for tag in counts if (parts := parse_tag(tag))}
    kinds: Counter[str] = Counter()
    for tag, (_, kind) in parsed.items():
        kinds[kind] += counts[tag]
    usual = {kind.casefold(): kind for kind, _ in reversed(kinds.most_common())}
    return {tag: join_tag(prefix, usual[kind.casefold()]) for tag, (prefix, kind) in parsed.items()}
