"""Checking the spans of annotated texts, whichever tool they come from, and finding what their offsets count."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import regex

from ...messages import InputError
from ...models.splitter import Splitter
from ..span_splitting import split_records, strip_offsets
from ..tagged import MAX_LINE_CHARACTERS, CharSpan, Notes, SpanRecord, TaggedText

SKIPPED_EMPTY = "records without words, skipped"

# Where two of these meet, a position is inside a word. Korean and scripts without spaces have no such clue.
_INSIDE_WORD = regex.compile(
    r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]{2}", regex.V1
)
# Label Studio quotes a line end as a backslash and an n.
_SPACE = re.compile(r"\s|\\[nr]")
# Fewer spans than this may miss their words by chance, whatever their share.
_MIN_MISALIGNED_SPANS = 5
# How far from its offsets a span's quoted text is looked for.
_MAX_DRIFT = 1_000

_CHARACTERS, _UTF16 = "", "texts whose offsets count an emoji as two characters, read that way"
# What offsets may count, by its note: the characters that count differently, and the length that each then has.
_UNITS: dict[str, tuple[str, Callable[[str], int]]] = {
    _CHARACTERS: ("(?!)", len),
    _UTF16: ("[\U00010000-\U0010ffff]", lambda _: 2),
    "texts whose offsets count \\r\\n as one character, read that way": ("\r\n", lambda _: 1),
    "texts whose offsets count an emoji as two characters and \\r\\n as one, read that way": (
        "[\U00010000-\U0010ffff]|\r\n",
        lambda match: 3 - len(match),
    ),
}
# Conventions that only a whole file can show, each with what turns a record's spans into character offsets.
_CONVENTIONS: dict[str, Callable[[SpanRecord], list[CharSpan]]] = {
    "include a span's last character": lambda record: _moved(record.spans, 0, 1),
    "count from 1": lambda record: _moved(record.spans, -1, -1),
    "count from 1 and include a span's last character": lambda record: _moved(record.spans, -1, 0),
    "count bytes": lambda record: _in_characters(record, "[^\0-\x7f]", lambda match: len(match.encode())),
}


def read_spans(
    records: Sequence[SpanRecord], notes: Notes, format: str, *, counts_utf16: bool = False, **columns: Any
) -> TaggedText:
    """Return annotated texts as tagged sentences, and log the `notes`.

    Args:
        records: The texts, with their spans as the tool wrote them.
        notes: What the reader has noted so far.
        format: The format, for `inspect`.
        counts_utf16: Whether the tool is known to count UTF-16 code units.
        **columns: `token_column`, `tag_column` and `other_tag_columns`, if the format has such.

    Raises:
        InputError: If a text is too long, a span lies past its text, or the offsets count words.
    """
    for record in records:
        notes.line = record.line
        if len(record.text) > MAX_LINE_CHARACTERS:
            raise notes.error(f"a text of more than {MAX_LINE_CHARACTERS:,} characters")
        try:
            "".join([record.text, *(span.label or "" for span in record.spans)]).encode()
        except UnicodeEncodeError as error:  # JSON can hold a lone surrogate, which Arrow cannot
            raise notes.error(error) from error
    checked = []
    for record in _apply_convention(_count_characters(records, notes, counts_utf16), notes):
        notes.line = record.line
        spans = _without_overlaps(list(_checked_spans(record, notes)), len(record.text), notes)
        if record.text.strip():
            # spaCy and Prodigy make tokens of extra white space, which raw text never gives.
            words = record.words and [(start, end) for start, end in record.words if record.text[start:end].strip()]
            checked.append(replace(record, spans=spans, words=words))
        else:
            notes(SKIPPED_EMPTY)
    notes.warn()
    columns = {"token_column": "text", "tag_column": "spans"} | columns
    return TaggedText(notes.name, format, has_lines=notes.has_lines, **columns, **split_records(checked, Splitter()))


def _cuts_word(text: str, position: int) -> bool:
    return position > 0 and _INSIDE_WORD.match(text, position - 1, position + 1) is not None


def _count_bad_edges(text: str, spans: Sequence[CharSpan]) -> int:
    """Return how many starts and ends lie inside a word, or on the wrong side of a space."""
    return sum(
        _cuts_word(text, position) or not text[inner : inner + 1].strip()
        for start, end, *_ in spans
        for position, inner in ((start, start), (end, end - 1))
    )


def _fits(text: str, span: CharSpan) -> bool:
    """Return whether a span lies within its text, and covers what it quotes."""
    quoted = span.quote is None or _SPACE.sub("", span.quote) == _SPACE.sub("", text[span.start : span.end])
    return quoted and span.end <= len(text)


def _in_characters(record: SpanRecord, pattern: str, length: Callable[[str], int]) -> list[CharSpan]:
    """Return a record's spans in characters, if its offsets give each match of `pattern` another length."""
    positions, surplus = [], [0]
    for match in re.finditer(pattern, record.text):
        positions.append(match.start() + surplus[-1])
        surplus.append(surplus[-1] + length(match[0]) - len(match[0]))
    return [
        CharSpan(*(max(0, at - surplus[bisect_left(positions, at)]) for at in span[:2]), *span[2:])  # type: ignore[arg-type, call-arg]
        for span in record.spans
    ]


def _count_characters(records: Sequence[SpanRecord], notes: Notes, counts_utf16: bool) -> list[SpanRecord]:
    """Return the records with offsets in characters.

    A record's own spans decide on the unit where it clearly fits best. Otherwise the other records do.
    """
    readings, votes = {}, Counter[str]()
    for index, record in enumerate(records):
        if record.spans and not (record.text.isascii() and "\r\n" not in record.text):
            spans = {unit: _in_characters(record, *rule) for unit, rule in _UNITS.items()}
            misfits = {unit: sum(not _fits(record.text, span) for span in spans[unit]) for unit in spans}
            spans = {unit: spans[unit] for unit in spans if misfits[unit] == min(misfits.values())}
            bad_edges = {unit: _count_bad_edges(record.text, spans[unit]) for unit in spans}
            if min(bad_edges.values()) == 0:
                spans = {unit: spans[unit] for unit in spans if bad_edges[unit] <= (unit == _CHARACTERS)}
            readings[index] = spans, counts_utf16 and bad_edges.get(_UTF16) == 0
            if len(set(map(tuple, spans.values()))) == 1:
                votes.update(spans.keys())
    converted = list(records)
    for index, (spans, prefers_utf16) in readings.items():
        record = records[index]
        unit = max(spans, key=lambda unit: (votes[unit], prefers_utf16 and unit == _UTF16))
        if spans[unit] != record.spans:
            notes.line, converted[index] = record.line, replace(record, spans=spans[unit])
            notes(next(name for name in spans if spans[name] == spans[unit]))
    return converted


def _moved(spans: Sequence[CharSpan], start: int, end: int) -> list[CharSpan]:
    return [span._replace(start=max(0, span.start + start), end=max(0, span.end + end)) for span in spans]


def _apply_convention(records: list[SpanRecord], notes: Notes) -> list[SpanRecord]:
    """Return the records converted by one of `_CONVENTIONS`, if that makes many spans fit their words."""
    pairs = [(record.text, span) for record in records for span in record.spans]
    misaligned = [(text, span) for text, span in pairs if _count_bad_edges(text, [span])]
    misaligned = [(text, span) for text, span in misaligned if not (span.quote and _fits(text, span))]
    if len(misaligned) < _MIN_MISALIGNED_SPANS or 3 * len(misaligned) <= len(pairs):
        return records

    for meaning, convert in _CONVENTIONS.items():
        converted = [replace(record, spans=convert(record)) for record in records]
        remaining = sum(bool(_count_bad_edges(record.text, [span])) for record in converted for span in record.spans)
        if remaining <= 0.05 * len(misaligned):
            notes.line = records[0].line
            notes(f"the offsets {meaning}, and are read that way")
            return converted
    annotated = [record for record in records if record.spans]
    sizes = [len(re.findall(r"\w+|\S", record.text)) for record in annotated]
    fit_words = all(span.end <= size for record, size in zip(annotated, sizes, strict=True) for span in record.spans)
    # Spans that leave out a case ending still start where their words do.
    has_bad_starts = any(
        _cuts_word(text, span.start) or text[span.start : span.start + 1].isspace() for text, span in misaligned
    )
    if fit_words and has_bad_starts and sum(len(record.text) for record in annotated) > 3 * sum(sizes):
        cause = f"{len(misaligned)} of {len(pairs)} spans miss the edges of words"
        raise InputError(f"{notes.name}: {cause}; offsets must count characters, not words")
    return records


def _checked_spans(record: SpanRecord, notes: Notes) -> Iterator[CharSpan]:
    """Yield a record's distinct spans without the white space at their edges."""
    text = record.text
    for span in dict.fromkeys(record.spans):
        if not _fits(text, span):
            span = _reconcile(text, span, notes)
        if span.end > len(text):
            kind = f" of {span.label}" if span.label else ""
            raise notes.error(f"a span{kind} ends at {span.end}, past the {len(text)} characters of its text")
        start, end = strip_offsets(text, span.start, span.end)
        if start == end:
            notes("spans that hold no word, left out")
            continue
        if any(_cuts_word(text, position) for position in (start, end)):
            notes("spans that start or end inside a word, which is cut there")
        yield CharSpan(start, end, span.label)


def _reconcile(text: str, span: CharSpan, notes: Notes) -> CharSpan:
    """Return a span whose quoted text and offsets disagree, by whichever of the two fits the words."""
    if not span.quote or not span.quote.strip():
        return span
    search = re.compile(re.escape(quote := span.quote.strip())).finditer
    matches = search(text, max(0, span.start - _MAX_DRIFT), min(span.start, len(text)) + len(quote) + _MAX_DRIFT)
    moved = [span._replace(start=match.start(), end=match.end()) for match in matches]
    if moved := [candidate for candidate in moved if not _count_bad_edges(text, [candidate])]:
        notes("spans whose offsets miss their quoted text, moved to it")
        return min(moved, key=lambda candidate: abs(candidate.start - span.start))
    if not _count_bad_edges(text, [span]):
        notes("spans whose quoted text is outdated, read by their offsets")
        return span
    notes("spans that fit neither their quoted text nor any words, read as unknown")
    return span._replace(label=None)


def _without_overlaps(spans: list[CharSpan], length: int, notes: Notes) -> list[CharSpan]:
    """Return the spans in order. Of overlapping ones, a labelled one is kept, then the longest, then the first."""
    kept, taken = [], bytearray(length)
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span.label is None, span.start - span.end, span.start)):
        if taken.find(1, span.start, span.end) >= 0:
            notes("spans that overlap a longer or earlier one, left out")
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)
