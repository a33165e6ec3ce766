"""How each scheme writes a span: which scheme some tags are in, and which of their spans break its rules."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

from ..errors import InputError
from ..models.schemes import OUTSIDE, Span, find_spans, write_iob2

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


def scheme_named(name: str | None) -> str | None:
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
