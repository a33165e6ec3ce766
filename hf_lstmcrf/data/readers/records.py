"""Records from JSON, a table or a data set: each holds lists of words and tags, or a text and its spans."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from ...messages import InputError
from ...models.schemes import OUTSIDE
from ..tagged import (
    DOCUMENT_COLUMNS,
    POS_COLUMNS,
    SPACE_COLUMN,
    WORD_COLUMNS,
    Notes,
    ReadOptions,
    TaggedText,
    UntaggedError,
    number_documents,
)
from .column_roles import infer_roles, is_tag_title, normalize_title
from .conllu import drop_non_words
from .span_exports import SPAN_FORMS, flatten_record, label_studio_rows_to_skip, to_span_record
from .spans import SKIPPED_EMPTY, read_spans

_SPAN_COLUMNS: Sequence[str] = ("spans", "entities", "label", "labels", "annotations", "ents")
_NOT_SPAN_COLUMNS = ("tokens", "relations", "Comments")
# This many records show which column holds the tags.
_SAMPLE_RECORDS = 300


class _RecordLayout(NamedTuple):
    """The key of the words or the text, that of the tags or spans, and the other keys that could hold those."""

    token_column: str
    tag_column: str
    other_tag_columns: list[str]
    has_spans: bool


def read_records(
    name: str,
    format: str,
    records: Sequence[Any],
    lines: Sequence[int] | None,
    options: ReadOptions,
    class_names: Mapping[str, Sequence[str]] | None = None,
) -> TaggedText:
    """Read a sentence from each record of tags, and a document from each with spans.

    What is changed or skipped gets one warning for each reason.

    Args:
        name: The source's name, for messages.
        format: The source's format, for `inspect`.
        records: The parsed records.
        lines: The line on which each record starts. Without it, messages count rows from 0.
        options: The user's choices.
        class_names: For each column of numbered tags, their names.

    Raises:
        InputError: If a record is malformed. It is an `UntaggedError` if no record has tags.
    """
    class_names = class_names or {}
    line_numbers = lines or range(len(records))
    notes = Notes(name, has_lines=bool(lines))
    accepted: dict[int, dict[str, Any]] = {}
    try:
        for row, value in enumerate(records):
            notes.line = line_numbers[row]
            if (record := flatten_record(value, notes)) is not None:
                accepted[row] = drop_non_words(record, class_names.get("upos", ()))
                if accepted[row] is not record:
                    notes("sentences with multiword tokens or empty nodes, which are not words and are left out")
    except InputError as error:
        raise notes.error(error) from error
    if not accepted:
        raise InputError("; ".join([f"{name}: holds no tagged words", *notes.lines_by_reason]))

    token_column, tag_column, others, has_spans = _infer_layout(name, list(accepted.values()), options, class_names)
    if options.tag_column:
        others = []
    elif has_spans:
        others = _merge_span_columns(accepted.values(), tag_column, others)
    columns: dict[str, Any] = {"token_column": token_column, "tag_column": tag_column, "other_tag_columns": others}
    if has_spans:
        for row, reason in label_studio_rows_to_skip(accepted, token_column, tag_column):
            notes.line = line_numbers[row]
            notes(reason)
            del accepted[row]
        span_records, ids = [], _document_ids(list(accepted.values()))
        for index, (row, record) in enumerate(accepted.items()):
            notes.line = line_numbers[row]
            if record.get(token_column, "") is None and not record.get(tag_column):
                record[token_column] = ""
            try:
                parsed = to_span_record(record, (token_column, tag_column), notes.line, options.label_names, notes)
            except InputError as error:
                raise notes.error(error) from error
            span_records.append(replace(parsed, document=ids and ids[index]))
        keys = set(chain.from_iterable(accepted.values()))
        is_doccano = bool(keys & {"relations", "Comments"}) or (tag_column == "label" and "id" in keys)
        return read_spans(span_records, notes, f"{format} with spans", counts_utf16=is_doccano, **columns)

    if _all_tags_withheld(accepted.values(), tag_column):
        raise UntaggedError(f"{name}: every tag in {tag_column!r} is -1, so it is unlabelled")
    tag_names = {str(number): label for number, label in enumerate(class_names.get(tag_column, ()))}
    if tag_names and options.unknown_tag:
        tag_names[options.unknown_tag] = options.unknown_tag
    sentences: dict[int, tuple[list[str], list[Any]]] = {}
    try:
        for row, record in accepted.items():
            notes.line = line_numbers[row]
            words, tags = _read_strings(record, token_column), _read_tags(record, tag_column, tag_names)
            "".join(filter(None, words + tags)).encode()  # JSON can hold a lone surrogate, which Arrow cannot
            if words or tags:
                sentences[row] = words, tags
            else:
                notes(SKIPPED_EMPTY)
    except (InputError, UnicodeEncodeError) as error:
        raise notes.error(error) from error
    notes.warn()
    kept = [accepted[row] for row in sentences]
    ids = _document_ids(kept)
    return TaggedText(
        name=name,
        format=format,
        words=[words for words, _ in sentences.values()],
        tags=[tags for _, tags in sentences.values()],
        line_numbers=[line_numbers[row] for row in sentences],
        # A record with no id is a document of its own.
        documents=ids and number_documents(row if given is None else given for row, given in enumerate(ids)),
        has_lines=bool(lines),
        spaces=_read_spaces(kept, token_column),
        **columns,
    )


def _infer_layout(
    name: str, records: list[dict[str, Any]], options: ReadOptions, class_names: Mapping[str, Sequence[str]]
) -> _RecordLayout:
    value_types: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for key, value in record.items():
            if isinstance(value, list):
                value_types[key].add(
                    "empty" if not value else "nested" if isinstance(value[0], list | dict) else "list"
                )
            elif isinstance(value, str):
                value_types[key].add("spaced" if " " in value or "," in value else "text")
    texts = [key for key, types in value_types.items() if types <= {"text", "spaced"}]
    lists = [key for key, types in value_types.items() if "list" in types and key != SPACE_COLUMN]
    spans = [key for key, types in value_types.items() if "nested" in types and key not in _NOT_SPAN_COLUMNS]
    spans += [key for key in _SPAN_COLUMNS if value_types.get(key) == {"empty"}]

    has_tags = options.tag_column in lists or (len(lists) > 1 and any(map(is_tag_title, map(normalize_title, lists))))
    has_spans = bool(texts and spans) and (options.tag_column in spans or not has_tags)
    if has_spans:
        token_keys, tag_keys = texts, spans
    elif len(lists) > 1:
        token_keys, tag_keys = lists, lists
    else:  # a sentence, or its tags, as one string with spaces between
        token_keys, tag_keys = [*lists, *texts], [*lists, *(key for key in texts if "spaced" in value_types[key])]
        if len(tag_keys) < 2:
            forms = f"needs columns with lists of words and of tags, or with a text and its spans as {SPAN_FORMS}"
            raise UntaggedError(f"{name}: {forms}; the first record is {records[0]!r:.200}")
    token_key = _choose_key(name, token_keys, options.token_column, (*WORD_COLUMNS, "content"), "--token-column")
    tag_keys = [key for key in tag_keys if key != token_key]
    if has_spans or options.tag_column or len(tag_keys) < 2:
        tag_key = _choose_key(name, tag_keys, options.tag_column, _SPAN_COLUMNS, "--tag-column")
        return _RecordLayout(token_key, tag_key, [key for key in tag_keys if key != tag_key], has_spans)

    # Rank the lists as the columns of a file, after a placeholder column for the words.
    sample = records[:: len(records) // _SAMPLE_RECORDS + 1]
    counts = [Counter(), *(_count_values(sample, key, class_names.get(key, ())) for key in tag_keys)]
    keys = ["", *tag_keys]
    choice = ReadOptions(token_column=1, label_names=options.label_names)
    roles = infer_roles(name, counts, list(map(normalize_title, keys)), choice)
    return _RecordLayout(token_key, keys[roles.tags], [keys[index] for index in roles.other_tags], False)


def _count_values(records: list[dict[str, Any]], key: str, class_names: Sequence[str]) -> Counter[str]:
    names = {str(number): label for number, label in enumerate(class_names)}
    cells = (record.get(key) for record in records)
    lists = (cell if isinstance(cell, list) else str(cell or "").replace(",", " ").split() for cell in cells)
    values = (str(value) for value in chain.from_iterable(lists) if value is not None)
    counts = Counter(names.get(value, value) for value in values)
    title = normalize_title(key)
    # A column of withheld labels is still the tag column, or the split would be read from another than the rest.
    is_withheld = counts.keys() <= {"-1"} and is_tag_title(title) and title not in POS_COLUMNS
    return Counter([OUTSIDE]) if is_withheld else counts


def _choose_key(name: str, keys: list[str], chosen: str | int | None, usual_names: Sequence[str], option: str) -> str:
    """Return the key that the user chose, or else the first with a usual name, or else the only one."""
    if chosen in keys:
        return str(chosen)
    by_title = {key.lower(): key for key in keys}
    titles = usual_names if chosen is None else [str(chosen).lower()]
    matches = [by_title[title] for title in titles if title in by_title]
    if matches or (chosen is None and len(keys) == 1):
        return (matches or keys)[0]
    raise InputError(f"{name}: {option} must name one of these columns: {', '.join(map(repr, keys[:20]))}")


def _merge_span_columns(records: Collection[dict[str, Any]], span_key: str, other_keys: list[str]) -> list[str]:
    """Move spans that concatenated exports hold under other keys to `span_key`. Return the keys of separate layers."""
    layers = []
    for key in other_keys:
        if key not in _SPAN_COLUMNS or any(record.get(span_key) and record.get(key) for record in records):
            layers.append(key)
            continue
        for record in records:
            record[span_key] = record.get(span_key) or record.get(key)
    return layers


def _all_tags_withheld(records: Collection[dict[str, Any]], key: str) -> bool:
    """Return whether every tag is -1, as in the test splits of shared tasks on the Hub."""
    lists = [record.get(key) for record in records]
    return any(lists) and all(isinstance(tags, list) and tags.count(-1) == len(tags) for tags in lists)


def _document_ids(records: list[dict[str, Any]]) -> Any:
    """Return each record's document id, which may be None; or None if the records have no such column."""
    key = next((key for key in DOCUMENT_COLUMNS if records and key in records[0]), None)
    return key and [None if record.get(key) is None else str(record[key]) for record in records]


def _read_spaces(records: list[dict[str, Any]], token_column: str) -> list[list[bool]] | None:
    """Return the column of spaces that `load_tagged` itself writes, if every record has one flag a word."""
    spaces: list[Any] = [record.get(SPACE_COLUMN) for record in records]
    pairs = zip(spaces, (record[token_column] for record in records), strict=True)
    is_valid = all(isinstance(flags, list) and len(flags) == len(words) for flags, words in pairs)
    return [list(map(bool, flags)) for flags in spaces] if is_valid else None


def _read_strings(record: dict[str, Any], key: str) -> list[str]:
    values = record.get(key)
    if isinstance(values, str):
        return values.split()
    if not isinstance(values, list) or None in values:
        raise InputError(f"a value of {key!r} is missing")
    types = set(map(type, values))
    if not types <= {str, int, float}:
        raise InputError(f"{key!r} holds something other than text and numbers")
    return values if types == {str} else list(map(str, values))


def _read_tags(record: dict[str, Any], key: str, tag_names: Mapping[str, str]) -> list[Any]:
    """Return a record's tags, with numbers replaced by their `tag_names`, and None for a null."""
    value = record.get(key)
    if isinstance(value, list) and None in value:
        known = iter(_read_tags({key: [tag for tag in value if tag is not None]}, key, tag_names))
        return [None if tag is None else next(known) for tag in value]
    is_comma_separated = isinstance(value, str) and " " not in value
    tags = str(value).replace(",", " ").split() if is_comma_separated else _read_strings(record, key)
    if tag_names:
        if unnamed := set(tags) - tag_names.keys():
            raise InputError(f"the tag {min(unnamed)} has no name; if it marks an unlabelled word, give --unknown-tag")
        tags = list(map(tag_names.__getitem__, tags))
    if not all(tags := list(map(str.strip, tags))):
        raise InputError("a tag is empty")
    return tags
