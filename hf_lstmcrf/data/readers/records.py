"""Data with a record for each sentence, from JSON, a table or a data set: lists of words and tags, or spans."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from ...messages import InputError, get_logger
from ..tagged import DOCUMENT_COLUMNS, WORD_COLUMNS, ReadOptions, TaggedText, UntaggedError, number_documents
from .column_roles import infer_roles, names_tags, spell_title
from .spans import NO_WORD, STARTS_INSIDE, accepted_record, tag_text

logger = get_logger(__name__)

_SPAN_COLUMNS: Sequence[str] = ("spans", "entities", "label", "labels", "annotations", "ents")
_NOT_SPANS = ("tokens", "relations", "Comments")
# So many records show which column holds the tags.
_SAMPLE = 300
# So many spans that miss their words are no accident.
_MANY_SPANS = 5


def read_records(
    name: str,
    format: str,
    records: Sequence[Any],
    lines: Sequence[int] | None,
    options: ReadOptions,
    class_names: Mapping[str, Sequence[str]] | None = None,
) -> TaggedText:
    """Read records that stand on `lines`, or else are counted as rows. `class_names` names columns' numbered tags."""

    def where(place: int) -> str:
        return f"{name}:{place}" if lines else f"{name}, row {place}"

    class_names = class_names or {}
    notes: dict[str, list[int]] = defaultdict(list)
    kept: dict[int, dict[str, Any]] = {}
    places = lines or range(len(records))
    words, tags, rows = [], [], []
    row = 0

    def note(what: str) -> None:
        notes[what].append(row)

    try:
        for row, found in enumerate(records):
            if (record := accepted_record(found, note)) is not None:
                kept[row] = record
        if not kept:
            raise InputError("; ".join([f"{name}: holds no tagged words", *notes]))
        token_column, tag_column, others, has_spans = _choose_columns(name, list(kept.values()), options, class_names)
        if has_spans and not options.tag_column:
            others = _join_span_columns(kept.values(), tag_column, others)
        names = {str(number): label for number, label in enumerate(class_names.get(tag_column, ()))}
        if names and options.unknown_tag:
            names[options.unknown_tag] = options.unknown_tag
        for row, record in kept.items():
            if has_spans:
                own_words, own_tags = tag_text(record, token_column, tag_column, note)
            else:
                own_words, own_tags = _strings(record, token_column), _tags(record, tag_column, names)
            "".join(
                filter(None, own_words + own_tags)
            ).encode()  # JSON can spell half a character, which Arrow cannot hold
            if own_words or own_tags:
                words.append(own_words)
                tags.append(own_tags)
                rows.append(row)
            else:
                note("records without words, skipped")
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{where(places[row])}: {error}") from error
    # Ends do not count here, since in Korean and the like most names end inside a word.
    if (astray := len(notes.get(NO_WORD, [])) + len(notes.get(STARTS_INSIDE, []))) >= _MANY_SPANS:
        total = sum(len(record.get(tag_column) or ()) for record in kept.values())
        if 3 * astray > total:
            cause = f"{astray} of {total} spans do not start where a word does"
            raise InputError(f"{name}: {cause}; offsets must count characters from 0, not words or bytes")
    for what, noted in notes.items():
        logger.warning("%s: %s (%d in all)", where(places[noted[0]]), what, len(noted))

    document_column = next((column for column in DOCUMENT_COLUMNS if rows and column in kept[rows[0]]), None)
    # A record with no id is a document of its own.
    ids = (row if (own := kept[row].get(document_column or "")) is None else str(own) for row in rows)
    return TaggedText(
        name=name,
        format=f"{format} with spans" if has_spans else format,
        token_column=token_column,
        tag_column=tag_column,
        other_tag_columns=[] if options.tag_column else others,
        words=words,
        tags=tags,
        places=[places[row] for row in rows],
        documents=number_documents(ids) if document_column else None,
        has_lines=bool(lines),
    )


def _choose_columns(
    name: str, records: list[dict[str, Any]], options: ReadOptions, class_names: Mapping[str, Sequence[str]]
) -> tuple[str, str, list[str], bool]:
    """Give the column of the words or the text, that of the tags or spans, the other candidates, and which it is."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for column, value in record.items():
            if isinstance(value, list):
                kinds[column].add("empty" if not value else "nested" if isinstance(value[0], list | dict) else "list")
            elif isinstance(value, str):
                kinds[column].add("spaced" if " " in value or "," in value else "text")
    texts = [column for column, found in kinds.items() if found <= {"text", "spaced"}]
    lists = [column for column, found in kinds.items() if "list" in found]
    spans = [column for column, found in kinds.items() if "nested" in found and column not in _NOT_SPANS]
    spans += [column for column in _SPAN_COLUMNS if kinds.get(column) == {"empty"}]

    has_tags = options.tag_column in lists or (len(lists) > 1 and any(map(names_tags, map(spell_title, lists))))
    has_spans = bool(texts and spans) and (options.tag_column in spans or not has_tags)
    if has_spans:
        sources, targets = texts, spans
    elif len(lists) > 1:
        sources, targets = lists, lists
    else:  # a sentence, or its tags, as one string with spaces between
        spaced = [column for column in texts if "spaced" in kinds[column]]
        sources, targets = [*lists, *texts], [*lists, *spaced]
        if len(targets) < 2:
            raise UntaggedError(f"{name}: needs columns with lists of words and of tags, or with a text and its spans")
    token_column = _choose(name, sources, options.token_column, WORD_COLUMNS, "--token-column")
    targets = [column for column in targets if column != token_column]
    if has_spans or options.tag_column or len(targets) < 2:
        tag_column = _choose(name, targets, options.tag_column, _SPAN_COLUMNS, "--tag-column")
        return token_column, tag_column, [column for column in targets if column != tag_column], has_spans
    sample = records[:: len(records) // _SAMPLE + 1]
    counts = [Counter(_values(sample, column, class_names.get(column, ()))) for column in targets]
    titles, words_first = ["", *map(spell_title, targets)], ReadOptions(token_column=1, label_names=options.label_names)
    layout = infer_roles(name, [Counter(), *counts], titles, words_first)
    return token_column, targets[layout.tags - 1], [targets[number - 1] for number in layout.other_tags], False


def _values(records: list[dict[str, Any]], column: str, class_names: Sequence[str]) -> list[str]:
    names = {str(number): label for number, label in enumerate(class_names)}
    cells = (record.get(column) for record in records)
    lists = (cell if isinstance(cell, list) else str(cell or "").replace(",", " ").split() for cell in cells)
    return [names.get(str(value), str(value)) for value in chain.from_iterable(lists) if value is not None]


def _join_span_columns(records: Collection[dict[str, Any]], column: str, others: list[str]) -> list[str]:
    """Joined exports may differ in their name for the spans. Give the columns that are rather a layer of their own."""
    layers = []
    for other in others:
        if other not in _SPAN_COLUMNS or any(record.get(column) and record.get(other) for record in records):
            layers.append(other)
            continue
        for record in records:
            record[column] = record.get(column) or record.get(other)
    return layers


def _choose(name: str, columns: list[str], chosen: str | int | None, usual: Sequence[str], option: str) -> str:
    if chosen in columns:
        return str(chosen)
    by_title = {column.lower(): column for column in columns}
    found = [by_title[title] for title in (usual if chosen is None else [str(chosen).lower()]) if title in by_title]
    if found or (chosen is None and len(columns) == 1):
        return (found or columns)[0]
    raise InputError(f"{name}: {option} must name one of these columns: {', '.join(map(repr, columns[:20]))}")


def _strings(record: dict[str, Any], column: str) -> list[str]:
    values = record.get(column)
    if isinstance(values, str):
        return values.split()
    if not isinstance(values, list) or None in values:
        raise ValueError(f"a value of {column!r} is missing")
    types = set(map(type, values))
    if not types <= {str, int, float}:
        raise ValueError(f"{column!r} holds something other than text and numbers")
    return values if types == {str} else list(map(str, values))


def _tags(record: dict[str, Any], column: str, names: Mapping[str, str]) -> list[Any]:
    value = record.get(column)
    if isinstance(value, list) and None in value:
        known = iter(_tags({column: [tag for tag in value if tag is not None]}, column, names))
        return [None if tag is None else next(known) for tag in value]
    tags = value.replace(",", " ").split() if isinstance(value, str) and " " not in value else _strings(record, column)
    if names:
        if unnamed := set(tags) - names.keys():
            raise ValueError(f"the tag {min(unnamed)} has no name; is this split unlabelled?")
        tags = list(map(names.__getitem__, tags))
    if not all(tags := list(map(str.strip, tags))):
        raise ValueError("a tag is empty")
    return tags
