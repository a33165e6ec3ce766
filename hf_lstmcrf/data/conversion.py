"""From the tags that a reader found to IOB2, whatever their scheme."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ..errors import InputError
from ..models.schemes import OUTSIDE, Span, find_spans, write_iob2
from .spelling import are_span_tags, proper_spellings
from .tagged import TaggedText

logger = logging.getLogger(__name__)

PLAIN = "plain"

_Run = tuple[str, ...]

# The prefixes that may open and close a span, in the schemes that have a rule for it.
_EDGES = {"IOB2": ("B", "BI"), "BIOES": ("BS", "ES"), "BMES": ("BS", "ES"), "BILOU": ("BU", "LU")}


@dataclass
class Converted:
    """A text with its tags in IOB2 or plain, the scheme they were in, and the places of spans that broke its rules."""

    text: TaggedText
    scheme: str
    ill_formed: list[str]


def convert_tags(texts: Sequence[TaggedText], label_names: Sequence[str] | None = None) -> list[Converted]:
    """Convert the texts of one source together, so that a tag means the same in all of its splits."""
    texts = [_name_numbers(text, label_names) for text in texts]
    counts = _count_tags(texts)
    if not are_span_tags(counts):
        return [Converted(text, PLAIN, []) for text in texts]
    spellings = proper_spellings(counts)
    for tag in counts:
        if tag not in spellings:
            place = next(filter(None, (text.find_tag(tag) for text in texts)))
            raise InputError(f"{place}: the tag {tag!r} is neither O nor prefixed like B-PER, as the other tags are")
    if changes := [f"{tag} as {proper}" for tag, proper in spellings.items() if tag != proper]:
        logger.info("Reading %s%s", ", ".join(changes[:5]), " and so on" if changes[5:] else "")
        texts = [_rename(text, spellings) for text in texts]
    return [_to_iob2(text) for text in texts]


def _count_tags(texts: Iterable[TaggedText]) -> Counter[str]:
    return Counter(chain.from_iterable(tags for text in texts for tags in text.tags))


def _rename(text: TaggedText, names: dict[str, str]) -> TaggedText:
    return replace(text, tags=[[names[tag] for tag in tags] for tags in text.tags])


def _name_numbers(text: TaggedText, label_names: Sequence[str] | None) -> TaggedText:
    if not all(tag.removeprefix("-").isdecimal() for tags in text.tags for tag in tags):
        return text
    if not label_names:
        raise InputError(f"{text.name}: the tags are bare numbers; name them in order with --label-names O,B-PER,...")
    names = {str(number): name for number, name in enumerate(label_names)}
    for tag in _count_tags([text]):
        if tag not in names:
            raise InputError(f"{text.find_tag(tag)}: the tag {tag} has no name; the names cover 0 to {len(names) - 1}")
    return _rename(text, names)


def _to_iob2(text: TaggedText) -> Converted:
    # Many sentences have the same run of tags, which is converted once.
    runs = Counter(map(tuple, text.tags))
    spans = {run: find_spans(run) for run in runs}
    scheme = _name_scheme(runs, spans)
    if scheme != "IOB2":
        logger.info("%s: the tags are in %s, and are read as IOB2", text.name, scheme)
    ill_formed = []
    if scheme in _EDGES:
        opening, closing = _EDGES[scheme]
        ill_formed = [
            text.where(sentence, start)
            for sentence, tags in enumerate(text.tags)
            for start, end, _ in spans[tuple(tags)]
            if tags[start][0] not in opening or tags[end - 1][0] not in closing
        ]
    if ill_formed:
        message = "%s: a span breaks the rules of %s (%d in all), and is read as conlleval reads it"
        logger.warning(message, ill_formed[0], scheme, len(ill_formed))
    iob2 = {run: write_iob2(found, len(run)) for run, found in spans.items()}
    return Converted(replace(text, tags=[iob2[tuple(tags)] for tags in text.tags]), scheme, ill_formed)


def _name_scheme(runs: Counter[_Run], spans: dict[_Run, list[Span]]) -> str:
    prefixes = {tag[0] for tag in set(chain.from_iterable(runs))}
    if prefixes & {"L", "U"}:
        return "BILOU"
    if "M" in prefixes:
        return "BMES"
    if prefixes & {"E", "S"}:
        return "BIOES" if prefixes & {"B", "S"} else "IOE"
    if "B" not in prefixes:
        return "IO" if "I" in prefixes else "IOB2"
    # IOB1 and IOB2 differ only in how they open a span that does not touch another of its type.
    openings: Counter[str] = Counter()
    for run, count in runs.items():
        for start, _, kind in spans[run]:
            if start == 0 or run[start - 1] == OUTSIDE or run[start - 1][2:] != kind:
                openings[run[start][0]] += count
    return "IOB1" if openings["I"] > openings["B"] else "IOB2"
