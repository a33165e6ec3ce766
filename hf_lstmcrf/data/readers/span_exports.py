"""How annotation tools write a text and its spans as JSON: Prodigy, doccano, Label Studio, GLiNER and others.

The functions raise `InputError` for a malformed record, and call `note` for whatever they change or leave out. Neither
names the file and the line, which the caller adds.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...messages import InputError
from ..splitter_fitting import join_words, spaces_of
from ..tagged import CharSpan, SpanRecord
from .spans import SKIPPED_EMPTY

Note = Callable[[str], None]

SPAN_FORMS = '[0, 3, "PER"], {"start": 0, "end": 3, "label": "PER"} and the like'

_SKIPPED_UNFINISHED = "tasks without a finished annotation, skipped"
# Types of Label Studio results that add an attribute to a region, and repeat its offsets.
_ATTRIBUTE_TYPES = ("choices", "number", "rating", "textarea")
_LABEL_KEYS = ("label", "labels", "type", "entity_group", "tag_name", "tag", "entity", "entity_type", "category")


def flatten_record(record: Any, note: Note) -> dict[str, Any] | None:
    """Return a record with its text and spans as top-level keys, or None if it has no accepted annotation."""
    match record:
        case {"answer": "reject" | "ignore"}:
            note("records that the annotator rejected or ignored, skipped")
        case {"_view_id": "ner"}:
            note("yes-or-no answers, which do not mark all of a text's entities, skipped")
        case {"data": dict(data), "annotations": list(annotations)} | {
            "data": dict(data),
            "completions": list(annotations),  # before Label Studio 1.0
        }:
            finished = [
                item
                for item in annotations
                if not (isinstance(item, dict) and (item.get("was_cancelled") or item.get("skipped")))
            ]
            if finished:
                return {**data, "spans": _label_studio_regions(finished, note)}
            note(_SKIPPED_UNFINISHED)
        case {"data": dict()} if record.keys() & {"predictions", "drafts"} or record.keys() <= {"id", "data", "meta"}:
            note(_SKIPPED_UNFINISHED)
        case {"tokenized_text": list(words), "ner": list(spans)} if all(isinstance(word, str) for word in words):
            return _from_word_spans(words, spans)
        case {"text": str(text), "label": dict(spans_by_type)}:
            return {"text": text, "spans": list(_clue_spans(spans_by_type))}
        case {"text": str(), "annotations": {"entities": list(spans)}}:  # spaCy's pairs as a table
            return {**record, "annotations": spans}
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


def _from_word_spans(words: list[str], spans: list[Any]) -> dict[str, Any]:
    """Return a GLiNER record, whose spans are the numbers of a first and a last word, as a text with spans."""
    text, starts = join_words(words, spaces_of([words])[0])
    char_spans = []
    for span in spans:
        match span:
            case [int(first), int(last), label] if 0 <= first <= last < len(words):
                char_spans.append([starts[first], starts[last] + len(words[last]), label])
            case _:
                raise InputError(f"a span needs its first and last of {len(words)} words and a label, not {span!r:.80}")
    tokens = [{"start": at, "end": at + len(word)} for at, word in zip(starts, words, strict=False) if word]
    return {"text": text, "tokens": tokens, "spans": char_spans}


def _clue_spans(spans_by_type: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the spans of CLUENER's `{type: {text: [[first, last], ...]}}`."""
    for label, mentions in spans_by_type.items():
        for quote, places in mentions.items() if isinstance(mentions, dict) else [("", None)]:
            for place in places if isinstance(places, list) else [None]:
                match place:
                    case [int(first), int(last)]:
                        yield {"start": first, "end": last + 1, "label": label, "text": quote}
                    case _:
                        raise InputError(f"expected spans such as {SPAN_FORMS}, not {spans_by_type!r:.80}")


def to_span_record(
    record: dict[str, Any], columns: tuple[str, str], line: int, label_names: Sequence[str] | None, note: Note
) -> SpanRecord:
    """Return a record's text and spans, which stand in the two `columns`. `label_names` name numbered labels."""
    text, spans = record.get(columns[0]), record.get(columns[1]) or []
    if not isinstance(text, str) or not isinstance(spans, list):
        raise InputError(f"expected a text in {columns[0]!r} and a list of spans in {columns[1]!r}")
    parsed = [char_span for span in spans for char_span in _parse_span(span, label_names or (), note)]
    return SpanRecord(text, parsed, line, _word_offsets(text, record.get("tokens")))


def _word_offsets(text: str, tokens: Any) -> list[tuple[int, int]] | None:
    """Return the offsets of Prodigy's tokens, which the annotator saw, if there are any."""
    if not (isinstance(tokens, list) and tokens and isinstance(tokens[0], dict)):
        return None
    offsets = [(0, 0)]
    for token in tokens:
        match token:
            case {"text": str(word)} if (
                word and not text.isascii() and (at := _next_word(text, word, offsets[-1][1])) >= 0
            ):
                offsets.append((at, at + len(word)))  # its own offsets may count an emoji as two characters
            case {"start": int(start), "end": int(end)} if offsets[-1][1] <= start < end <= len(text):
                offsets.append((start, end))
            case _:
                raise InputError(f"the token {token!r:.80} has no place in the text after the one before it")
    return offsets[1:]


def _next_word(text: str, word: str, position: int) -> int:
    """Return the offset of `word` if it stands at `position` or one space later, and else -1."""
    return text.find(word, position, position + len(word) + text.startswith(" ", position))


def _parse_span(span: Any, label_names: Sequence[str], note: Note) -> Iterator[CharSpan]:
    """Yield one `CharSpan` for each label of a span in any tool's notation."""
    if isinstance(span, dict):  # a table may have turned the offsets into strings or floats
        whole = {key: re.fullmatch(r"([0-9]{1,9})(\.0)?", str(span.get(key))) for key in ("start", "end")}
        span = span | {key: int(match[1]) for key, match in whole.items() if match}
    match span:
        case [int(start), int(end), labels] if 0 <= start <= end:
            quote = None
        case (
            {"start": int(start), "end": int(end)}
            | {"start_offset": int(start), "end_offset": int(end)}
            | {"span": [int(start), int(end)]}
        ) if 0 <= start <= end:
            keys = [key for key in _LABEL_KEYS if key in span] or [key for key in span if str(key).endswith("labels")]
            if not keys and not span.keys() <= {"start", "end", "text", "id"}:
                raise InputError(f"the span {span!r:.80} has no label; spans are read as {SPAN_FORMS}")
            labels, quote = span[keys[0]] if keys else None, span.get("text")
        case _:
            raise InputError(f"a span needs a start, an end after it and a label, as in {SPAN_FORMS}; not {span!r:.80}")
    for label in labels if isinstance(labels, list) and labels else [labels]:
        if type(label) is int:
            if label_names and not 0 <= label < len(label_names):
                raise InputError(f"the label {label} has no name; the names cover 0 to {len(label_names) - 1}")
            if not label_names:
                note("spans whose label is a number, kept as their type; --label-names names them from 0")
            label = label_names[label] if label_names else str(label)
        if label and not isinstance(label, str):
            raise InputError(f"the label of the span {span!r:.80} is not a name")
        if not (label := " ".join((label or "").split())):
            note("spans without a label, read as unknown")
        yield CharSpan(start, end, label or None, quote if isinstance(quote, str) else None)
