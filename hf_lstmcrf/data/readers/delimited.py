"""CSV and TSV files, with a word or a whole sentence in each row."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, islice, pairwise
from operator import itemgetter
from typing import Any

from ...messages import InputError, get_logger
from ..tagged import DOCUMENT_COLUMNS, MAX_LINE_CHARACTERS, WORD_COLUMNS, ReadOptions, TaggedText, number_documents
from ..tags import parse_tag
from .column_roles import infer_roles, names_tags, spell_title
from .fields import Row, is_quoted
from .records import read_records

logger = get_logger(__name__)

# The filled rows of a table, by the line on which each starts.
_Rows = dict[int, Row]

_FORMATS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_SAMPLE = 30
# A row may leave out so many empty cells at its end.
_MOST_OMITTED = 100
_SENTENCE_ID = re.compile(r"sent(ence)?_?(#|id|idx|index|n[or]?\.?|num|number)?|s_?id")
_FILE_ID = re.compile(r"(file|doc|document|source|path|article|text)_?(name|id|no)?")


def read_table(name: str, lines: list[str], options: ReadOptions) -> TaggedText | None:
    """Read the lines as a table, or give None if they are a column file's."""
    sample = dict(islice(((number, line) for number, line in enumerate(lines) if line.strip()), _SAMPLE))
    delimiter, top = _find_header(sample, options) or (_find_delimiter(list(sample.values()), lines), None)
    if not delimiter:
        return None
    has_title = any(line.strip(f" {delimiter}") and line[0] != "#" for line in lines[: top or 0])
    if has_title:
        logger.info("%s: the header is line %d, and the lines above it are not read", name, (top or 0) + 1)
    rows = _split_rows(name, lines, top or 0, delimiter)
    first = list(islice(rows.values(), _SAMPLE))
    header = [cell.strip() for cell in rows.pop(min(rows))] if top is not None or _has_header(first) else []
    if not rows:
        raise InputError(f"{name}: holds no tagged words")
    titles = list(map(spell_title, header))
    listed = _list_columns(first[1:]) if header else []
    by_sentence = bool(listed) or _has_spaced_tags(first[1:], titles)
    if delimiter == "\t" and top is not None and not by_sentence and not any(map(_SENTENCE_ID.fullmatch, titles)):
        is_unbroken = max(rows) - min(rows) < len(rows)
        has_ids = any(above[0] == row[0] and row[0].isdecimal() for above, row in pairwise(first))
        if not (has_title or (len(titles) > 2 and (is_unbroken or (has_ids and titles[0] not in WORD_COLUMNS)))):
            return None
    _even_out(name, rows, len(header) or Counter(map(len, rows.values())).most_common(1)[0][0])
    if by_sentence:
        records = [_record(f"{name}:{line}", header, row, listed) for line, row in rows.items()]
        return read_records(name, _FORMATS[delimiter], records, list(rows), options)
    return _read_words(name, _FORMATS[delimiter], rows, titles, lines, options)


def read_objects(
    name: str,
    format: str,
    records: Sequence[Any],
    lines: Sequence[int] | None,
    options: ReadOptions,
    class_names: Mapping[str, Sequence[str]] | None = None,
) -> TaggedText:
    """Do `read_records`, unless each object holds one word, its tag and a sentence id, as a table's row does."""
    keys = list(records[0]) if records and isinstance(records[0], dict) else []
    titles = list(map(spell_title, keys))
    has_words = not {"word", "token", "form", "words", "tokens", options.token_column}.isdisjoint(titles)
    if has_words and len(keys) > 2 and any(map(_SENTENCE_ID.fullmatch, titles)) and all(map(_is_flat, records)):
        names = {key: dict(enumerate((class_names or {}).get(key, ()))) for key in keys}
        cells = ([names[key].get(value := record.get(key), value) for key in keys] for record in records)
        rows = [tuple("" if cell is None else str(cell) for cell in row) for row in cells]
        if not _has_spaced_tags(rows[:_SAMPLE], titles):
            by_place = dict(zip(lines or range(len(rows)), rows, strict=True))
            return replace(_read_words(name, format, by_place, titles, [], options), has_lines=bool(lines))
    return read_records(name, format, records, lines, options, class_names)


def _is_flat(record: Any) -> bool:
    return isinstance(record, dict) and not any(isinstance(value, list | dict) for value in record.values())


def _find_header(sample: dict[int, str], options: ReadOptions) -> tuple[str, int] | None:
    """Give the delimiter and the place of a line that names words and tags, with only shorter rows above it."""
    words = {*WORD_COLUMNS, spell_title(str(options.token_column))} - {"none"}
    tags = {"spans", "entities", spell_title(str(options.tag_column))} - {"none"}
    for delimiter in _FORMATS:
        widest = 0
        for number, line in sample.items():
            if line.startswith("# "):
                continue
            titles = [title for cell in line.split(delimiter) if (title := spell_title(cell))]
            named = {title for title in titles if not title.lstrip("_").isdecimal()}
            if len(titles) > max(widest, 1) and named & words and (named & tags or any(map(names_tags, named))):
                return delimiter, number
            widest = max(widest, len(titles))
    return None


def _find_delimiter(sample: list[str], lines: list[str]) -> str | None:
    """Recognise a table without the usual header: by ids in place of blank lines, or by its commas or semicolons."""
    if len(sample) > 2 and all(re.fullmatch(r"[^\t#]*(\t[^\t]+){2,4}", line) for line in sample):
        is_unbroken = sum(filled for filled, _ in groupby(bool(line.strip()) for line in lines)) == 1
        return "\t" if is_unbroken and any(re.match(r"[^\t]*\d\t", line) for line in sample[:2]) else None
    for delimiter in ";,":
        parted = sum(delimiter in line[1:] and "\t" not in line for line in sample)
        spaced = sum(" " in re.sub(rf'"[^"]*"|(?<=\S){delimiter} +', "", line).strip() for line in sample)
        if parted > 0.8 * len(sample) and (2 * spaced < len(sample) or (len(sample) > 4 and spaced < len(sample))):
            return delimiter
    return None


def _has_header(first: list[Row]) -> bool:
    """Recognise titles of the user's own by the column of ids or lists below them."""
    if len(first) < 2 or any(parse_tag(cell) or is_list(cell) or re.search(r"\d", cell) for cell in first[0]):
        return False
    has_ids = len(first[0]) > 2 and all(re.search(r"\d|^$", row[0]) for row in first[1:])
    return has_ids or bool(_list_columns(first[1:]))


def _list_columns(rows: list[Row]) -> list[int]:
    columns = [[cell.strip() for cell in column if cell.strip()] for column in zip(*rows, strict=False)]
    return [number for number, cells in enumerate(columns) if cells and 2 * sum(map(is_list, cells)) > len(cells)]


def _has_spaced_tags(rows: list[Row], titles: list[str]) -> bool:
    """Say whether a row holds a sentence and its tags, each as one string."""
    columns = [column for title, column in zip(titles, zip(*rows, strict=False), strict=False) if names_tags(title)]
    return any(2 * sum(bool(re.search(r"[\w?][ ,][\w?]", cell)) for cell in column) > len(column) for column in columns)


def _split_rows(name: str, lines: list[str], top: int, delimiter: str) -> _Rows:
    """Split by the rules of CSV, unless a bare quotation mark shows that the file was not written by them."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    body = lines[top:]
    filled = sum(bool(line.strip()) for line in body)
    has_lists = any(re.search(rf'(^|[{delimiter}]) ?"\[.', line) for line in body[:_SAMPLE])
    marked = [line.split("\t") for line in body if '"' in line]
    if delimiter == "\t" and not has_lists and not is_quoted(marked, filled):
        rows = {number: tuple(line.split("\t")) for number, line in enumerate(body, top + 1)}
    else:
        rows, number = {}, top + 1
        is_padded = any(f'{delimiter} "' in line for line in body)
        while number <= len(lines):
            rest = (lines[at] + "\n" for at in range(number - 1, len(lines)))
            reader, first = csv.reader(rest, delimiter=delimiter, skipinitialspace=is_padded, strict=True), number
            try:
                for row in reader:
                    # A mark that is a word opens a cell, which swallows the rows up to the next mark.
                    is_long = not has_lists and first + reader.line_num > number + 1
                    if is_long and any(cell[:1] in (delimiter, "\n") and delimiter in cell for cell in row):
                        raise csv.Error
                    rows[number], number = tuple(row), first + reader.line_num
            except csv.Error as error:
                line = lines[number - 1]
                rows[number] = tuple(line.split(delimiter))
                is_bare = '"' in map(str.strip, rows[number])
                if not is_bare and re.search(rf'" +([{delimiter}]|$)', line):  # only a stray space
                    rows[number] = tuple(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
                elif not is_bare and first + reader.line_num > number + 1:
                    raise InputError(f"{name}:{number}: a quoted cell is not closed: {error}") from error
                number += 1
    return {number: row for number, row in rows.items() if "".join(row).strip()}


def _even_out(name: str, rows: _Rows, width: int) -> None:
    for line, row in rows.items():
        if len(row) != width:
            if any(map(str.strip, row[width:])) or width - len(row) > _MOST_OMITTED:
                raise InputError(f"{name}:{line}: {len(row)} cells in a table of {width} columns; is one not quoted?")
            rows[line] = (row + ("",) * width)[:width]


def _record(where: str, header: list[str], row: Row, listed: list[int]) -> dict[str, Any]:
    try:
        cells = [parse_list(cell.strip()) if number in listed else cell for number, cell in enumerate(row)]
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error
    return dict(zip(header, cells, strict=True))


def _read_words(
    name: str, format: str, rows: _Rows, titles: list[str], lines: list[str], options: ReadOptions
) -> TaggedText:
    markers = {line for line, row in rows.items() if "-DOCSTART-" in row}
    places = [line for line in rows if line not in markers]
    kept = list(map(rows.__getitem__, places))
    columns = [list(map(str.strip, map(itemgetter(at), kept))) for at in range(len(kept[0]) if kept else 0)]
    if len(columns) < 2:
        raise InputError(f"{name}: holds no tagged words")
    # A column named `sentence` holds the words only if no other does.
    ids = [number for number, title in enumerate(titles) if _SENTENCE_ID.fullmatch(title) and len(titles) > 2]
    document = next((titles.index(title) for title in DOCUMENT_COLUMNS if title in titles), None)
    # Where a column is named as the sentence id, an empty row means nothing.
    after_blank = [not ids and not lines[line - 2].strip(' \t,;|"') for line in places[1:]]
    named, ids = ids, ids[:1]
    if ids and any(cell not in ("", columns[ids[0]][0]) for cell in columns[ids[0]]):
        # The ids may start anew in each file.
        files = [number for number, title in enumerate(titles) if _FILE_ID.fullmatch(title) and title != "text"]
        ids += [number for number in files if _are_ids(columns[number])]
    else:
        ids += _unnamed_ids(columns, titles, any(after_blank))
    aside = {*named, *ids, document}
    counts = [Counter([""] if number in aside else cells) for number, cells in enumerate(columns)]
    layout = infer_roles(name, counts, ["" if at in aside else title for at, title in enumerate(titles)], options)
    words = [word or row[layout.words] for word, row in zip(columns[layout.words], kept, strict=True)]
    for values, what in ((words, "word"), (columns[layout.tags], "tag")):
        if not all(values):
            raise InputError(f"{name}:{places[values.index('')]}: the {what} is missing")

    if not ids and not any(after_blank) and 2 * sum(" " in word for word in words) > len(words) > 1:
        raise InputError(f"{name}: has a text and one label in each row, but a tagger needs a tag for each word")

    marked = dict(zip(rows, accumulate(line in markers for line in rows), strict=True))
    documents = [marked[line] for line in places] if document is None else _fill_down(columns[document])
    sentences = [_fill_down(columns[number]) for number in ids]
    keys = zip(documents, *sentences, accumulate(after_blank, initial=0), strict=True)
    runs = [(key, len(list(run))) for key, run in groupby(keys)]
    if repeated := len(runs) - len({key for key, _ in runs}):
        logger.warning("%s: sentence ids come back after others (%d times); each run is a sentence", name, repeated)
    bounds = list(pairwise(accumulate((length for _, length in runs), initial=0)))
    names = [title or str(number + 1) for number, title in enumerate(titles or [""] * len(columns))]
    return TaggedText(
        name=name,
        format=format,
        token_column=names[layout.words],
        tag_column=names[layout.tags],
        other_tag_columns=[names[column] for column in layout.other_tags],
        words=[words[start:end] for start, end in bounds],
        tags=[columns[layout.tags][start:end] for start, end in bounds],
        places=[places[start:end] for start, end in bounds],
        documents=number_documents(key[0] for key, _ in runs) if markers or document is not None else None,
    )


def _unnamed_ids(columns: list[list[str]], titles: list[str], has_blanks: bool) -> list[int]:
    """Find the columns that together tell sentences apart. A word's number in its sentence is turned into an id."""
    found, restarting = [], []
    words = next((title for title in WORD_COLUMNS if title in titles), None)
    for number, cells in enumerate(columns if titles and len(columns) > 2 else columns[:-2]):
        if (titles and (titles[number] == words or names_tags(titles[number]))) or not cells[0]:
            continue
        runs = [value for value, _ in groupby(_fill_down(cells))]
        if cells[0] in ("0", "1") and len(runs) > len(set(runs)) and all(map(str.isdecimal, runs)):
            if all(value in (runs[0], f"{float(before) + 1:.0f}") for before, value in pairwise(runs)):
                if 2 * len(runs) > len(cells):
                    columns[number] = list(map(str, accumulate(int(cell == cells[0]) for cell in cells)))
                    return [number]
                restarting.append(number)
            continue
        is_numbered = re.search(r"\d", cells[0]) and len(set(runs)) == len(runs) < len(cells)
        if is_numbered or (not has_blanks and not parse_tag(cells[0]) and _are_ids(cells)):
            found.append((len(runs), number))
    # Without a column of files beside it, one of only 0 and 1 is rather a flag.
    restarting = [number for number in restarting if not has_blanks and (found or len(set(columns[number])) > 2)]
    return [number for _, number in sorted(found)[-1:]] + restarting


def _are_ids(cells: list[str]) -> bool:
    """Say whether values stand in runs and seldom come back, as the names of files or whole sentences do."""
    runs = [value for value, _ in groupby(_fill_down(cells))]
    return 2 <= len(runs) <= len(cells) / 2 and len(set(runs)) > 0.7 * len(runs)


def _fill_down(cells: Sequence[str]) -> list[str]:
    above = ""
    return [above := cell or above for cell in cells]


# Lists in the cells of a table, as JSON, Python and NumPy print them.

# NumPy puts no commas between the items, so Python itself would join them into one string.
_VALUE = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++|None"""
_ITEM = re.compile(rf"(?:np\.\w+\()?({_VALUE})")
_FLAT = re.compile(rf"\[\s*+(?:(?:np\.\w+\()?(?:{_VALUE})[\s,)]*+)*+\]")


def is_list(cell: str) -> bool:
    return cell.startswith("[") and cell.endswith("]")


def parse_list(cell: str) -> Any:
    """Give the list that a cell spells, or raise `ValueError`."""
    try:
        try:
            return json.loads(cell or "[]")
        except ValueError:
            if _FLAT.fullmatch(cell):
                return [ast.literal_eval(item) if "\\" in item else _unquote(item) for item in _ITEM.findall(cell)]
            if cell.startswith(("[(", "[[", "[{")):
                return [list(item) if isinstance(item, tuple) else item for item in ast.literal_eval(cell)]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    if re.search(r"""['"\d]\s+\.\.\.\s+['"\d]""", cell):
        raise ValueError("a long list was cut short with ... when it was written; save the data as JSON Lines")
    raise ValueError(f"not a list of quoted words, tags or spans: {cell!r:.60}")


def _unquote(item: str) -> str | None:
    return item[1:-1] if item[0] in "'\"" else None if item == "None" else item
