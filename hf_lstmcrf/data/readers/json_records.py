"""JSON and JSON Lines, with a record for each sentence or document."""

import json
import re
from typing import Any

from ...messages import InputError
from ..tagged import WORD_COLUMNS, ReadOptions, TaggedText
from .delimited import read_objects

_NON_SPACE = re.compile(r"\S")
_WRAPPER_KEYS = ("data", "annotations", "examples", "records", "sentences")


def read_json(name: str, content: str, options: ReadOptions) -> TaggedText:
    """Read a sequence of JSON records, or one JSON value that holds them all."""
    values, lines = _parse_values(name, content)
    if len(values) == 1 and (records := _unwrap_records(values[0])) is not None:
        return read_objects(name, "JSON", as_records(records), None, options)
    return read_objects(name, "JSON Lines", as_records(values), lines, options)


def _parse_values(name: str, content: str) -> tuple[list[Any], list[int]]:
    """Return the top-level JSON values, and the line on which each starts."""
    decode = json.JSONDecoder().raw_decode
    values, lines = [], []
    line, start, end = 1, 0, 0
    while match := _NON_SPACE.search(content, end):
        line += content.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decode(content, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}:{line}: not valid JSON: {error}") from error
        values.append(value)
        lines.append(line)
    return values, lines


def _unwrap_records(value: Any) -> list[Any] | None:
    """Return the records of an array, a wrapped array or an object of columns; or None if `value` is one record."""
    if not isinstance(value, dict):
        is_one_pair = isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)
        return value if isinstance(value, list) and not is_one_pair else None
    if len(value) == 1:
        return next((inner for inner in value.values() if isinstance(inner, list)), None)
    # Beside a text, or Label Studio's `data`, such a list belongs to one record.
    inner = [value[key] for key in _WRAPPER_KEYS if key in value]
    if len(inner) == 1 and isinstance(inner[0], list) and value.keys().isdisjoint(WORD_COLUMNS):
        return inner[0]
    columns = [list(column.values()) if isinstance(column, dict) else column for column in value.values()]
    is_table = all(isinstance(column, list) and column and len(column) == len(columns[0]) for column in columns)
    if is_table and sum(isinstance(column[0], list) for column in columns) > 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def as_records(values: list[Any]) -> list[Any]:
    """Return the records that are written as arrays as objects, and any other values unchanged."""
    # Two lists of two may be words and tags, or two (word, tag) pairs. Longer records show which.
    pairs = (value for value in values if isinstance(value, list) and len(value) == 2)
    has_tag_lists = any(isinstance(words, list) and len(words) != 2 for words, _ in pairs)
    return [_as_record(value, has_tag_lists) for value in values]


def _as_record(value: Any, has_tag_lists: bool) -> Any:
    match value:
        case [str(text), dict(annotations)]:  # as in spaCy's examples
            return {**annotations, "text": text}
        case [str(text), list(spans)] if not any(isinstance(span, str) for span in spans):  # as in spaCy 3's
            return {"text": text, "entities": spans}
        case [list(words), list(tags)] if len(words) == len(tags) and (len(words) != 2 or has_tag_lists):
            return {"tokens": words, "tags": tags}
        case [_, *_] if all(isinstance(pair, list) and len(pair) == 2 for pair in value):  # as NLTK's tagged sentences
            return {"tokens": [word for word, _ in value], "tags": [tag for _, tag in value]}
    return value
