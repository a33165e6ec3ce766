"""CSV and TSV files, with a word or a whole sentence in each row."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, islice, pairwise, zip_longest
from operator import itemgetter
from typing import Any

from ...messages import InputError, get_logger
from ..tagged import DOCUMENT_COLUMNS, WORD_COLUMNS, ReadOptions, TaggedText, number_documents
from ..tags import parse_tag
from .column_roles import infer_roles, is_tag_title, normalize_title
from .csv_rows import Row, is_list, parse_list, read_rows, uses_csv_quoting
from .records import read_records

logger = get_logger(__name__)

# The non-empty rows of a table, by the line on which each starts.
_Rows = dict[int, Row]

_FORMAT_NAMES = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_SAMPLE_ROWS = 30
# A row may omit this many empty cells at its end.
_MAX_OMITTED_CELLS = 100
_SENTENCE_ID = re.compile(r"sent(ence)?_?(#|id|idx|index|n[or]?\.?|num|number)?|s_?id")
_FILE_ID = re.compile(r"(file|doc|document|source|path|article|text)_?(name|id|no)?")


def read_table(name: str, lines: list[str], options: ReadOptions) -> TaggedText | None:
    """Read the lines as a table, or return None if they are a column file's."""
    sample = dict(islice(((index, line) for index, line in enumerate(lines) if line.strip()), _SAMPLE_ROWS))
    delimiter, header_index = _find_header(sample, options) or (_find_delimiter(list(sample.values()), lines), None)
    if not delimiter:
        return None
    start = header_index or 0
    has_preamble = any(line.strip(f" {delimiter}") and line[0] != "#" for line in lines[:start])
    if has_preamble:
        logger.warning("%s: the header is line %d, and the lines above it are not read", name, start + 1)
    rows = _split_rows(name, lines, start, delimiter)
    first_rows = list(islice(rows.values(), _SAMPLE_ROWS))
    has_header = header_index is not None or _has_custom_header(first_rows)
    header = [cell.strip() for cell in rows.pop(min(rows))] if has_header else []
    if not rows:
        raise InputError(f"{name}: holds no tagged words")
    titles = list(map(normalize_title, header))
    # Label Studio's export may open with many tasks that have no spans.
    list_sample = list(rows.values()) if "annotation_id" in titles else first_rows[1:]
    list_columns = _find_list_columns(list_sample) if header else []
    row_is_sentence = bool(list_columns) or _has_tag_strings(first_rows[1:], titles)
    has_sentence_ids = any(map(_SENTENCE_ID.fullmatch, titles))
    if delimiter == "\t" and header_index is not None and not (row_is_sentence or has_sentence_ids or has_preamble):
        # This may be a column file with a header. A table has a third column, and ids in place of blank lines.
        has_no_blanks = max(rows) - min(rows) < len(rows)
        has_ids = any(above[0] == row[0] and row[0].isdecimal() for above, row in pairwise(first_rows))
        if len(titles) <= 2 or not (has_no_blanks or (has_ids and titles[0] not in WORD_COLUMNS)):
            return None
    _pad_rows(name, rows, len(header) or Counter(map(len, rows.values())).most_common(1)[0][0])
    if row_is_sentence:
        records = [_to_record(f"{name}:{line}", header, row, list_columns) for line, row in rows.items()]
        return read_records(name, _FORMAT_NAMES[delimiter], records, list(rows), options)
    return _read_word_rows(name, _FORMAT_NAMES[delimiter], rows, titles, lines, options)


def read_objects(
    name: str,
    format: str,
    records: Sequence[Any],
    lines: Sequence[int] | None,
    options: ReadOptions,
    class_names: Mapping[str, Sequence[str]] | None = None,
) -> TaggedText:
    """Read records as a table if each holds one word, its tag and a sentence id, and otherwise by `read_records`."""
    keys = list(records[0]) if records and isinstance(records[0], dict) else []
    titles = list(map(normalize_title, keys))
    has_words = not {"word", "token", "form", "words", "tokens", options.token_column}.isdisjoint(titles)
    if has_words and len(keys) > 2 and any(map(_SENTENCE_ID.fullmatch, titles)) and all(map(_is_flat, records)):
        names = {key: dict(enumerate((class_names or {}).get(key, ()))) for key in keys}
        values = ([names[key].get(value := record.get(key), value) for key in keys] for record in records)
        rows = [tuple("" if value is None else str(value) for value in row) for row in values]
        if not _has_tag_strings(rows[:_SAMPLE_ROWS], titles):
            numbered_rows = dict(zip(lines or range(len(rows)), rows, strict=True))
            return replace(_read_word_rows(name, format, numbered_rows, titles, [], options), has_lines=bool(lines))
    return read_records(name, format, records, lines, options, class_names)


def _is_flat(record: Any) -> bool:
    return isinstance(record, dict) and not any(isinstance(value, list | dict) for value in record.values())


def _find_header(sample: dict[int, str], options: ReadOptions) -> tuple[str, int] | None:
    """Return the delimiter and the index of a line that names words and tags, with only shorter rows above it."""
    word_titles = {*WORD_COLUMNS, normalize_title(str(options.token_column))} - {"none"}
    tag_titles = {"spans", "entities", normalize_title(str(options.tag_column))} - {"none"}
    for delimiter in _FORMAT_NAMES:
        widest = 0
        for index, line in sample.items():
            if line.startswith("# "):
                continue
            titles = [title for cell in line.split(delimiter) if (title := normalize_title(cell))]
            names = {title for title in titles if not title.lstrip("_").isdecimal()}
            has_tags = names & tag_titles or any(map(is_tag_title, names))
            if len(titles) > max(widest, 1) and names & word_titles and has_tags:
                return delimiter, index
            widest = max(widest, len(titles))
    return None


def _find_delimiter(sample: list[str], lines: list[str]) -> str | None:
    """Recognise a table without the usual header: by ids in place of blank lines, or by its commas or semicolons."""
    if len(sample) > 2 and all(re.fullmatch(r"[^\t#]*(\t[^\t]+){2,4}", line) for line in sample):
        has_no_blanks = sum(is_filled for is_filled, _ in groupby(bool(line.strip()) for line in lines)) == 1
        return "\t" if has_no_blanks and any(re.match(r"[^\t]*\d\t", line) for line in sample[:2]) else None
    for delimiter in ";,":
        num_delimited = sum(delimiter in line[1:] and "\t" not in line for line in sample)
        num_spaced = sum(" " in re.sub(rf'"[^"]*"|(?<=\S){delimiter} +', "", line).strip() for line in sample)
        spaces_separate = 2 * num_spaced >= len(sample) if len(sample) <= 4 else num_spaced == len(sample)
        if num_delimited > 0.8 * len(sample) and not spaces_separate:
            return delimiter
    return None


def _has_custom_header(rows: list[Row]) -> bool:
    """Recognise a header with unusual titles by the column of ids or of lists below it."""
    if len(rows) < 2 or any(parse_tag(cell) or is_list(cell) or re.search(r"\d", cell) for cell in rows[0]):
        return False
    has_ids = len(rows[0]) > 2 and all(re.search(r"\d|^$", row[0]) for row in rows[1:])
    return has_ids or bool(_find_list_columns(rows[1:]))


def _find_list_columns(rows: list[Row]) -> list[int]:
    """Return the indices of the columns in which most non-empty cells are printed lists."""
    columns = [[cell.strip() for cell in column if cell.strip()] for column in zip_longest(*rows, fillvalue="")]
    return [index for index, cells in enumerate(columns) if cells and 2 * sum(map(is_list, cells)) > len(cells)]


def _has_tag_strings(rows: list[Row], titles: list[str]) -> bool:
    """Return whether a tag column holds all the tags of a sentence as one string."""
    columns = [column for title, column in zip(titles, zip(*rows, strict=False), strict=False) if is_tag_title(title)]
    return any(2 * sum(bool(re.search(r"[\w?][ ,][\w?]", cell)) for cell in column) > len(column) for column in columns)


def _split_rows(name: str, lines: list[str], start: int, delimiter: str) -> _Rows:
    """Return the non-empty rows from the index `start` on. A TSV file is unquoted only if it is quoted throughout."""
    body = lines[start:]
    has_lists = any(re.search(rf'(^|[{delimiter}]) ?"\[.', line) for line in body[:_SAMPLE_ROWS])
    quoted = True
    if delimiter == "\t" and not has_lists:
        num_filled = sum(bool(line.strip()) for line in body)
        quoted = uses_csv_quoting([line.split("\t") for line in body if '"' in line], num_filled)
    padded = quoted and any(f'{delimiter} "' in line for line in body)
    rows = read_rows(name, body, delimiter, first_line=start + 1, quoted=quoted, padded=padded, multiline=has_lists)
    return {number: row for number, row in rows if "".join(row).strip()}


def _pad_rows(name: str, rows: _Rows, width: int) -> None:
    """Pad or trim the rows to `width` in place. Only empty cells may be trimmed."""
    for line, row in rows.items():
        if len(row) != width:
            if any(map(str.strip, row[width:])) or width - len(row) > _MAX_OMITTED_CELLS:
                raise InputError(f"{name}:{line}: {len(row)} cells in a table of {width} columns; is one not quoted?")
            rows[line] = (row + ("",) * width)[:width]


def _to_record(location: str, header: list[str], row: Row, list_columns: list[int]) -> dict[str, Any]:
    try:
        cells = [parse_list(cell.strip()) if index in list_columns else cell for index, cell in enumerate(row)]
    except InputError as error:
        raise InputError(f"{location}: {error}") from error
    return dict(zip(header, cells, strict=True))


def _read_word_rows(
    name: str, format: str, rows: _Rows, titles: list[str], lines: list[str], options: ReadOptions
) -> TaggedText:
    """Read a table with one word a row. `lines` shows the blank lines, which end sentences if no column has ids."""
    docstart_lines = {line for line, row in rows.items() if "-DOCSTART-" in row}
    line_numbers = [line for line in rows if line not in docstart_lines]
    word_rows = list(map(rows.__getitem__, line_numbers))
    width = len(word_rows[0]) if word_rows else 0
    if width < 2:
        raise InputError(f"{name}: holds no tagged words")
    columns = [list(map(str.strip, map(itemgetter(index), word_rows))) for index in range(width)]
    # A column named `sentence` holds the words only if no other does.
    titled_ids = [index for index, title in enumerate(titles) if _SENTENCE_ID.fullmatch(title) and len(titles) > 2]
    document_column = next((titles.index(title) for title in DOCUMENT_COLUMNS if title in titles), None)
    # Where a column is titled as the sentence id, an empty row means nothing.
    after_blank = [not titled_ids and not lines[line - 2].strip(' \t,;|"') for line in line_numbers[1:]]
    id_columns = titled_ids[:1]
    if id_columns and any(cell not in ("", columns[id_columns[0]][0]) for cell in columns[id_columns[0]]):
        # The ids may restart in each file.
        file_columns = [index for index, title in enumerate(titles) if _FILE_ID.fullmatch(title) and title != "text"]
        id_columns += [index for index in file_columns if _look_like_ids(columns[index])]
    else:
        id_columns += _infer_id_columns(columns, titles, any(after_blank))

    excluded = {*titled_ids, *id_columns, document_column}
    counts = [Counter([""] if index in excluded else cells) for index, cells in enumerate(columns)]
    roles = infer_roles(
        name, counts, ["" if index in excluded else title for index, title in enumerate(titles)], options
    )
    # A word may be a space, which stripping has emptied.
    words = [word or row[roles.words] for word, row in zip(columns[roles.words], word_rows, strict=True)]
    for values, what in ((words, "word"), (columns[roles.tags], "tag")):
        if not all(values):
            raise InputError(f"{name}:{line_numbers[values.index('')]}: the {what} is missing")
    if not id_columns and not any(after_blank) and 2 * sum(" " in word for word in words) > len(words) > 1:
        raise InputError(f"{name}: has a text and one label in each row, but a tagger needs a tag for each word")

    docstarts_before = dict(zip(rows, accumulate(line in docstart_lines for line in rows), strict=True))
    has_documents = bool(docstart_lines) or document_column is not None
    document_ids = (
        [docstarts_before[line] for line in line_numbers]
        if document_column is None
        else _forward_fill(columns[document_column])
    )
    sentence_ids = [_forward_fill(columns[index]) for index in id_columns]
    keys = zip(document_ids, *sentence_ids, accumulate(after_blank, initial=0), strict=True)
    runs = [(key, len(list(run))) for key, run in groupby(keys)]
    if num_repeated := len(runs) - len({key for key, _ in runs}):
        logger.warning("%s: sentence ids come back after others (%d times); each run is a sentence", name, num_repeated)
    bounds = list(pairwise(accumulate((length for _, length in runs), initial=0)))
    column_names = [title or str(index + 1) for index, title in enumerate(titles or [""] * width)]
    return TaggedText(
        name=name,
        format=format,
        token_column=column_names[roles.words],
        tag_column=column_names[roles.tags],
        other_tag_columns=[column_names[index] for index in roles.other_tags],
        words=[words[start:end] for start, end in bounds],
        tags=[columns[roles.tags][start:end] for start, end in bounds],
        line_numbers=[line_numbers[start:end] for start, end in bounds],
        documents=number_documents(key[0] for key, _ in runs) if has_documents else None,
    )


def _infer_id_columns(columns: list[list[str]], titles: list[str], has_blanks: bool) -> list[int]:
    """Return the columns whose values together identify a sentence.

    A column that numbers the words of each sentence is replaced, in `columns`, by sentence ids.
    """
    candidates, restarting = [], []
    word_title = next((title for title in WORD_COLUMNS if title in titles), None)
    for index, cells in enumerate(columns if titles and len(columns) > 2 else columns[:-2]):
        if (titles and (titles[index] == word_title or is_tag_title(titles[index]))) or not cells[0]:
            continue
        runs = [value for value, _ in groupby(_forward_fill(cells))]
        if cells[0] in ("0", "1") and len(runs) > len(set(runs)) and all(map(str.isdecimal, runs)):
            is_counter = all(value in (runs[0], f"{float(before) + 1:.0f}") for before, value in pairwise(runs))
            if is_counter and 2 * len(runs) > len(cells):
                columns[index] = list(map(str, accumulate(int(cell == cells[0]) for cell in cells)))
                return [index]
            if is_counter:
                restarting.append(index)
            continue
        is_numbered = re.search(r"\d", cells[0]) and len(set(runs)) == len(runs) < len(cells)
        if is_numbered or (not has_blanks and not parse_tag(cells[0]) and _look_like_ids(cells)):
            candidates.append((len(runs), index))
    # Without a column of files beside it, a column of only 0 and 1 is probably a flag.
    restarting = [index for index in restarting if not has_blanks and (candidates or len(set(columns[index])) > 2)]
    return [index for _, index in sorted(candidates)[-1:]] + restarting


def _look_like_ids(cells: list[str]) -> bool:
    """Return whether values come in runs and seldom recur, as the names of files or whole sentences do."""
    runs = [value for value, _ in groupby(_forward_fill(cells))]
    return 2 <= len(runs) <= len(cells) / 2 and len(set(runs)) > 0.7 * len(runs)


def _forward_fill(cells: Sequence[str]) -> list[str]:
    """Return the cells with each empty one replaced by the value above it."""
    above = ""
    return [above := cell or above for cell in cells]
