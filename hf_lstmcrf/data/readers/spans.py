"""Text with spans of characters, as Prodigy, doccano and Label Studio export it.

A fault raises `ValueError`, and whatever is changed or left out goes to `note`; the caller knows the place.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from ...models.schemes import Span, write_iob2
from ...models.splitter import WORD_PATTERN
from ..tagged import MAX_LINE_CHARACTERS

Note = Callable[[str], None]

NO_WORD = "spans that hold no word, left out"
STARTS_INSIDE = "spans that start inside a word, widened to whole words"

_SPLITTER = Split(Regex(WORD_PATTERN), "removed", invert=True)
# Label Studio's results that say something more about a region, and have its offsets too.
_REMARKS = ("choices", "number", "rating", "textarea")
# Label Studio quotes a line end as a backslash and an n.
_SPACE = re.compile(r"\s|\\[nr]")


class _Mark(NamedTuple):
    start: int
    end: int
    label: str
    quote: str | None


def accepted_record(record: Any, note: Note) -> dict[str, Any] | None:
    """Give a record with its fields side by side, or None if its annotator did not accept it."""
    match record:
        case {"answer": "reject" | "ignore"}:
            note("records that the annotator rejected or ignored, skipped")
        case {"_view_id": "ner"}:
            note("yes-or-no answers, which do not mark all of a text's entities, skipped")
        case {"data": dict(data), "annotations": list(annotations)}:
            done = [one for one in annotations if not (isinstance(one, dict) and one.get("was_cancelled"))]
            if done:
                return {**data, "spans": _regions(done, note)}
            note("tasks without a finished annotation, skipped")
        case None:
            note("records without words, skipped")
        case dict():
            return record
        case _:
            raise ValueError(f"expected an object with words and tags, or a text and its spans, not {record!r:.60}")
    return None


def _regions(annotations: list[Any], note: Note) -> list[Any]:
    if len(annotations) > 1:
        note("tasks with several annotations, of which the ground truth or else the last is read")
    truths = [one for one in annotations if isinstance(one, dict) and one.get("ground_truth")]
    match (truths or annotations)[-1]:
        case {"result": list(results)} if all(isinstance(result, dict) for result in results):
            values = [result.get("value") for result in results if result.get("type") not in _REMARKS]
            return [value for value in values if isinstance(value, dict) and "start" in value]
    raise ValueError("an annotation has no list of results")


def tag_text(record: dict[str, Any], text_column: str, span_column: str, note: Note) -> tuple[list[str], list[str]]:
    """Give the words of a record's text, and their tags in IOB2."""
    text, spans = record.get(text_column), record.get(span_column) or []
    if not isinstance(text, str) or not isinstance(spans, list):
        raise ValueError(f"expected a text in {text_column!r} and a list of spans in {span_column!r}")
    if len(text) > MAX_LINE_CHARACTERS:
        raise ValueError(f"a text of more than {MAX_LINE_CHARACTERS:,} characters")
    text.encode()
    offsets = _word_offsets(text, record.get("tokens"))
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    marks = list(dict.fromkeys(mark for span in spans for mark in _marks(span)))
    marks = _in_characters(marks, text, {*starts, *ends}, span_column == "label" or "relations" in record, note)

    found = []
    for start, end, label, _ in marks:
        first, last = bisect_right(ends, start), bisect_left(starts, end)
        if first >= last or start == end:
            note(NO_WORD)
            continue
        if starts[first] < start:
            note(STARTS_INSIDE)
        elif ends[last - 1] > end:
            note("spans that cut a word, widened to whole words")
        found.append(Span(first, last, label))
    kept, taken = [], bytearray(len(offsets))
    for span in sorted(found, key=lambda span: (span.start - span.end, span.start)):
        if taken[span.start] or taken[span.end - 1]:  # the spans before it are too long to lie inside it
            note("spans that overlap a longer or earlier one, left out")
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return [text[start:end] for start, end in offsets], write_iob2(kept, len(offsets))


def _word_offsets(text: str, tokens: Any) -> list[tuple[int, int]]:
    """Take Prodigy's tokens, which the annotator saw. Split any other text as the tagger will."""
    if not (isinstance(tokens, list) and tokens and isinstance(tokens[0], dict)):
        return [offsets for _, offsets in _SPLITTER.pre_tokenize_str(text)]
    offsets = [(0, 0)]
    for token in tokens:
        match token:
            case {"start": int(start), "end": int(end)} if offsets[-1][1] <= start < end <= len(text):
                offsets.append((start, end))
            case _:
                raise ValueError(f"the token {token!r:.80} has no place in the text after the one before it")
    return offsets[1:]


def _marks(span: Any) -> Iterator[_Mark]:
    quote = span.get("text") if isinstance(span, dict) else None
    match span:
        case (
            [int(start), int(end), named]
            | {"start": int(start), "end": int(end), "label": named}
            | {"start": int(start), "end": int(end), "labels": named}
            | {"start": int(start), "end": int(end), "type": named}
            | {"start": int(start), "end": int(end), "entity_group": named}
            | {"start_offset": int(start), "end_offset": int(end), "label": named}
        ) if 0 <= start <= end:
            for label in named if isinstance(named, list) and named else [named]:
                if not (isinstance(label, str) and label.strip()):
                    raise ValueError(f"the label of the span {span!r:.80} is not a name")
                yield _Mark(start, end, " ".join(label.split()), quote if isinstance(quote, str) else None)
        case _:
            raise ValueError(f"a span needs a start, an end after it and a label, not {span!r:.80}")


def _in_characters(marks: list[_Mark], text: str, edges: set[int], is_doccano: bool, note: Note) -> list[_Mark]:
    """Check the offsets. Tools in a browser may count an emoji as two characters; the count that fits best wins."""

    def fault(mark: _Mark) -> str | None:
        if mark.end > len(text):
            return f"a span of {mark.label} ends at {mark.end}, past the {len(text)} characters of its text"
        if mark.quote is not None and _SPACE.sub("", mark.quote) != _SPACE.sub("", text[mark.start : mark.end]):
            return f"the span {mark.quote!r:.60} has the offsets of {text[mark.start : mark.end]!r:.60}"
        return None

    def misfit(reading: Sequence[_Mark]) -> tuple[int, int]:
        return sum(bool(fault(mark)) for mark in reading), sum(at not in edges for mark in reading for at in mark[:2])

    if marks and not text.isascii() and (wide := [at for at, character in enumerate(text) if character > "\uffff"]):
        units = [at + count for count, at in enumerate(wide)]
        shifted = [
            _Mark(start - bisect_left(units, start), end - bisect_left(units, end), label, quote)
            for start, end, label, quote in marks
        ]
        if min([shifted, marks] if is_doccano else [marks, shifted], key=misfit) != marks:
            note("texts whose offsets count an emoji as two characters, read that way")
            marks = shifted
    if first := next(filter(None, map(fault, marks)), None):
        raise ValueError(first)
    return marks
