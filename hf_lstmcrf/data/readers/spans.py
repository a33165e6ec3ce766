"""Texts with character spans, as Prodigy, doccano and Label Studio export it.

The functions raise `InputError` for a malformed record, and call `note` for whatever they change or leave out. Neither
names the file and the line, which the caller adds.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from ...messages import InputError
from ...models.schemes import Span, write_iob2
from ...models.splitter import WORD_PATTERN
from ..tagged import MAX_LINE_CHARACTERS

Note = Callable[[str], None]

SKIPPED_EMPTY = "records without words, skipped"
SPAN_HAS_NO_WORD = "spans that hold no word, left out"
SPAN_STARTS_IN_WORD = "spans that start inside a word, widened to whole words"
_SKIPPED_UNFINISHED = "tasks without a finished annotation, skipped"

_SPLITTER = Split(Regex(WORD_PATTERN), "removed", invert=True)
# Types of Label Studio results that add an attribute to a region, and repeat its offsets.
_ATTRIBUTE_TYPES = ("choices", "number", "rating", "textarea")
# Label Studio quotes a line end as a backslash and an n.
_SPACE = re.compile(r"\s|\\[nr]")


class _CharSpan(NamedTuple):
    """A labelled range of characters. `quote` is the text that the tool recorded for it, if any."""

    start: int
    end: int
    label: str
    quote: str | None


def flatten_record(record: Any, note: Note) -> dict[str, Any] | None:
    """Return a record with its text and spans as top-level keys, or None if it has no accepted annotation."""
    match record:
        case {"answer": "reject" | "ignore"}:
            note("records that the annotator rejected or ignored, skipped")
        case {"_view_id": "ner"}:
            note("yes-or-no answers, which do not mark all of a text's entities, skipped")
        case {"data": dict(data), "annotations": list(annotations)}:
            finished = [item for item in annotations if not (isinstance(item, dict) and item.get("was_cancelled"))]
            if finished:
                return {**data, "spans": _label_studio_regions(finished, note)}
            note(_SKIPPED_UNFINISHED)
        case None:
            note(SKIPPED_EMPTY)
        case dict():
            return record
        case _:
            raise InputError(f"expected an object with words and tags, or a text and its spans, not {record!r:.60}")
    return None


def label_studio_rows_to_skip(
    records: Mapping[int, dict[str, Any]], text_column: str, span_column: str
) -> list[tuple[int, str]]:
    """Return the rows of Label Studio's JSON-MIN or CSV export that must not be read, each with the reason.

    These exports have one record for each annotation, and one with no annotator for a task that nobody annotated. Of
    a task's annotations, the ground truth or else the last is read. Records of any other origin are all read.
    """

    def is_exported(record: dict[str, Any]) -> bool:
        keys = {key.lower() for key in record}
        match record.get(span_column):
            case [{"labels": list()}, *_] if {"annotator", "id"} <= keys:  # older versions
                return True
        return "annotation_id" in keys

    if not any(map(is_exported, records.values())):
        return []
    records = {row: {key.lower(): value for key, value in record.items()} for row, record in records.items()}
    text_column, span_column = text_column.lower(), span_column.lower()
    skipped, rows_by_task = [], defaultdict(list)
    for row, record in records.items():
        has_annotation = any(record.get(key) not in (None, "") for key in ("annotation_id", "annotator"))
        if str(record.get("was_cancelled")).lower() == "true" or not (has_annotation or record.get(span_column)):
            skipped.append((row, _SKIPPED_UNFINISHED))
        elif has_annotation and "id" in record:
            # Ids repeat where the exports of several projects were concatenated.
            rows_by_task[str(record["id"]), str(record.get(text_column))].append(row)
    for rows in rows_by_task.values():
        kept = max(rows, key=lambda row: (str(records[row].get("ground_truth")).lower() == "true", row))
        reason = "further annotations of a task, skipped; the ground truth or else the last is read"
        skipped += [(row, reason) for row in rows if row != kept]
    return sorted(skipped)


def _label_studio_regions(annotations: list[Any], note: Note) -> list[Any]:
    """Return the labelled regions of a Label Studio task: those of the ground truth, or else of the last annotation."""
    if len(annotations) > 1:
        note("tasks with several annotations, of which the ground truth or else the last is read")
    ground_truths = [item for item in annotations if isinstance(item, dict) and item.get("ground_truth")]
    match (ground_truths or annotations)[-1]:
        case {"result": list(results)} if all(isinstance(result, dict) for result in results):
            values = [result.get("value") for result in results if result.get("type") not in _ATTRIBUTE_TYPES]
            return [value for value in values if isinstance(value, dict) and "start" in value]
    raise InputError("an annotation has no list of results")


def spans_to_tags(
    record: dict[str, Any], text_column: str, span_column: str, note: Note
) -> tuple[list[str], list[str]]:
    """Return the words of a record's text, and the IOB2 tags that its spans give them."""
    text, spans = record.get(text_column), record.get(span_column) or []
    if not isinstance(text, str) or not isinstance(spans, list):
        raise InputError(f"expected a text in {text_column!r} and a list of spans in {span_column!r}")
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputError(f"a text of more than {MAX_LINE_CHARACTERS:,} characters")
    text.encode()  # raises for a lone surrogate, which the splitter cannot take
    offsets = _word_offsets(text, record.get("tokens"))
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    char_spans = list(dict.fromkeys(char_span for span in spans for char_span in _parse_span(span)))
    char_spans = _to_character_offsets(
        char_spans, text, {*starts, *ends}, span_column == "label" or "relations" in record, note
    )

    word_spans = []
    for start, end, label, _ in char_spans:
        first, last = bisect_right(ends, start), bisect_left(starts, end)
        if first >= last or start == end:
            note(SPAN_HAS_NO_WORD)
            continue
        if starts[first] < start:
            note(SPAN_STARTS_IN_WORD)
        elif ends[last - 1] > end:
            note("spans that cut a word, widened to whole words")
        word_spans.append(Span(first, last, label))
    kept, taken = [], bytearray(len(offsets))
    for span in sorted(word_spans, key=lambda span: (span.start - span.end, span.start)):
        if taken[span.start] or taken[span.end - 1]:  # earlier spans are at least as long, so none lies inside it
            note("spans that overlap a longer or earlier one, left out")
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return [text[start:end] for start, end in offsets], write_iob2(kept, len(offsets))


def _word_offsets(text: str, tokens: Any) -> list[tuple[int, int]]:
    """Return the offsets of Prodigy's tokens, which the annotator saw, or else of the words as the tagger splits."""
    if not (isinstance(tokens, list) and tokens and isinstance(tokens[0], dict)):
        return [offsets for _, offsets in _SPLITTER.pre_tokenize_str(text)]
    offsets = [(0, 0)]
    for token in tokens:
        match token:
            case {"start": int(start), "end": int(end)} if offsets[-1][1] <= start < end <= len(text):
                offsets.append((start, end))
            case _:
                raise InputError(f"the token {token!r:.80} has no place in the text after the one before it")
    return offsets[1:]


def _parse_span(span: Any) -> Iterator[_CharSpan]:
    """Yield one `_CharSpan` for each label of a span in any tool's notation."""
    quote = span.get("text") if isinstance(span, dict) else None
    match span:
        case (
            [int(start), int(end), labels]
            | {"start": int(start), "end": int(end), "label": labels}
            | {"start": int(start), "end": int(end), "labels": labels}
            | {"start": int(start), "end": int(end), "type": labels}
            | {"start": int(start), "end": int(end), "entity_group": labels}
            | {"start_offset": int(start), "end_offset": int(end), "label": labels}
        ) if 0 <= start <= end:
            for label in labels if isinstance(labels, list) and labels else [labels]:
                if not (isinstance(label, str) and label.strip()):
                    raise InputError(f"the label of the span {span!r:.80} is not a name")
                yield _CharSpan(start, end, " ".join(label.split()), quote if isinstance(quote, str) else None)
        case _:
            raise InputError(f"a span needs a start, an end after it and a label, not {span!r:.80}")


def _to_character_offsets(
    char_spans: list[_CharSpan], text: str, edges: set[int], is_doccano: bool, note: Note
) -> list[_CharSpan]:
    """Return the spans with checked offsets that count characters.

    Tools in a browser may count UTF-16 code units, in which an emoji is two. The reading that fits the `edges` of the
    words best is taken; in a tie, UTF-16 for doccano and characters for the others.
    """

    def find_error(span: _CharSpan) -> str | None:
        if span.end > len(text):
            return f"a span of {span.label} ends at {span.end}, past the {len(text)} characters of its text"
        if span.quote is not None and _SPACE.sub("", span.quote) != _SPACE.sub("", text[span.start : span.end]):
            return f"the span {span.quote!r:.60} has the offsets of {text[span.start : span.end]!r:.60}"
        return None

    def count_mismatches(reading: Sequence[_CharSpan]) -> tuple[int, int]:
        return sum(bool(find_error(span)) for span in reading), sum(
            offset not in edges for span in reading for offset in span[:2]
        )

    if (
        char_spans
        and not text.isascii()
        and (astral := [index for index, character in enumerate(text) if character > "\uffff"])
    ):
        utf16_positions = [index + count for count, index in enumerate(astral)]
        shifted = [
            _CharSpan(
                start - bisect_left(utf16_positions, start), end - bisect_left(utf16_positions, end), label, quote
            )
            for start, end, label, quote in char_spans
        ]
        if min([shifted, char_spans] if is_doccano else [char_spans, shifted], key=count_mismatches) != char_spans:
            note("texts whose offsets count an emoji as two characters, read that way")
            char_spans = shifted
    if first := next(filter(None, map(find_error, char_spans)), None):
        raise InputError(first)
    return char_spans
