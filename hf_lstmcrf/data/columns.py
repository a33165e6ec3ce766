"""Column files: one word a line, and a blank line between sentences."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

from ..errors import InputError
from .layout import infer_layout
from .spelling import are_span_tags, parse_tag
from .tagged import MAX_SENTENCE_WORDS, TAG_COLUMNS, WORD_COLUMNS, ReadOptions, TaggedText
from .text import open_text

MAX_LINE_CHARACTERS = 1_000_000

_DOCSTART = re.compile(r'[ \t"]*-DOCSTART-"?(\s|$)', re.IGNORECASE)
_NEWDOC = re.compile(r"#\s*(newdoc|begin document)\b")
_METADATA = re.compile(r"#+ ?\w[\w .]* = ")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')

Row = tuple[str, ...]


def read_columns(path: Path, options: ReadOptions) -> TaggedText:
    """Read a file with tabs or spaces between its columns."""
    name = str(path)
    lines = list(_read_lines(path, options.encoding))
    # By line number, the lines that may be words. Whether one that starts with `#` is depends on the rest.
    filled = {number: line for number, line in enumerate(lines, 1) if line and not line.isspace()}
    new_documents = [n for n, line in filled.items() if "-" in line[:3] and _DOCSTART.match(line)]
    for number in new_documents:
        del filled[number]
    if not filled:
        raise InputError(f"{name}: holds no tagged words")
    hashed = {number for number, line in filled.items() if line[0] == "#"}
    if len(hashed) == len(filled):
        hashed = {number for number in hashed if filled[number][1:2] == " "} if len(hashed) > 1 else set()
        hashed = hashed if len(hashed) < len(filled) else set()

    rows, tabbed = _split_lines(filled, hashed)
    width = _check_width(name, rows, hashed, tabbed)
    header = _take_header(name, rows, hashed)
    certain = [row for number, row in rows.items() if number not in hashed]
    if not certain:
        raise InputError(f"{name}: holds no tagged words")
    columns = [Counter(map(itemgetter(column), certain)) for column in range(width)]
    if width == 10 and all(re.fullmatch(r"\d+([-.]\d+)?", value) for value in columns[0]):
        raise InputError(f"{name}: CoNLL-U is not supported; cut it down to a word and a tag column")
    layout = infer_layout(name, columns, header, options)

    comments = _find_comments(name, rows, filled, hashed, width, columns[layout.tags], layout.tags)
    new_documents += [number for number in comments if _NEWDOC.match(filled[number])]
    for number in comments:
        del rows[number]

    numbers = list(rows)
    words = list(map(itemgetter(layout.words), rows.values()))
    tags = list(map(itemgetter(layout.tags), rows.values()))
    for values, what in ((words, "word"), (tags, "tag")):
        if "" in values:
            raise InputError(f"{name}:{numbers[values.index('')]}: the {what} is missing")
    starts, documents = _find_sentences(numbers, comments, set(new_documents))
    cuts = [slice(start, end) for start, end in pairwise([*starts, len(numbers)])]
    return TaggedText(
        name=name,
        format=f"{'tab' if tabbed else 'space'}-separated columns",
        token_column=str(layout.words + 1),
        tag_column=str(layout.tags + 1),
        other_tag_columns=[str(column + 1) for column in layout.other_tags],
        words=[words[cut] for cut in cuts],
        tags=[tags[cut] for cut in cuts],
        places=[numbers[cut] for cut in cuts],
        documents=documents if new_documents else None,
    )


def _read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    with open_text(path, encoding) as file:
        last_blank = 0
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS + 2), ""), 1):
            if "\0" in line:
                raise InputError(f"{path}:{number}: binary data, not text; if it is UTF-16, say so with --encoding")
            # Files that were joined keep their byte-order marks.
            line = line.removesuffix("\n") if line[1:2] in "\t " else line.removesuffix("\n").removeprefix("\ufeff")
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"{path}:{number}: a line of more than {MAX_LINE_CHARACTERS:,} characters")
            if not line or line.isspace():
                last_blank = number
            elif number - last_blank > MAX_SENTENCE_WORDS:
                raise InputError(
                    f"{path}:{last_blank + 1}: a sentence of more than {MAX_SENTENCE_WORDS:,} words; "
                    "put a blank line between sentences"
                )
            yield sys.intern(line)


def _split_lines(lines: dict[int, str], hashed: set[int]) -> tuple[dict[int, Row], bool]:
    """Split on tabs if most lines have one, else on ASCII spaces. Most lines recur, and are split only once."""
    certain = {line for number, line in lines.items() if number not in hashed}
    tabbed = 2 * sum("\t" in line.strip("\t") for line in certain) >= len(certain)
    distinct = set(lines.values())
    if not tabbed:
        split = {line: _split_on_spaces(line) for line in distinct}
    else:
        split = {line: tuple(field.strip(" ") or field for field in line.split("\t")) for line in distinct}
        if len({len(split[line]) for line in certain}) > 1:
            split = {line: _even_out(line, row) for line, row in split.items()}
        split = _unquote(split, certain)
    return {number: split[line] for number, line in lines.items()}, tabbed


def _split_on_spaces(line: str) -> Row:
    return tuple(filter(None, line.replace("\t", " ").split(" ")))


def _even_out(line: str, row: Row) -> Row:
    """Undo what typing does to a tab file: tabs that only align or trail, and a space before a span tag."""
    if len(row) == 1 and parse_tag(_split_on_spaces(line)[-1]):
        return _split_on_spaces(line)
    return row[:1] + tuple(field for field in row[1:] if field.strip(" "))


def _unquote(split: dict[str, Row], certain: set[str]) -> dict[str, Row]:
    """Remove a spreadsheet's quoting. One bare quotation mark shows that the file has none, and they are words."""
    quoted = [field for line in certain if '"' in line for field in split[line] if '"' in field]
    is_needed = any('"' in field[1:-1] or "," in field for field in quoted) or len(quoted) >= len(certain)
    if not (is_needed and all(map(_QUOTED.fullmatch, quoted))):
        return split
    return {
        line: tuple(field[1:-1].replace('""', '"') if _QUOTED.fullmatch(field) else field for field in row)
        for line, row in split.items()
    }


def _check_width(name: str, rows: dict[int, Row], hashed: set[int], tabbed: bool) -> int:
    widths = Counter(len(row) for number, row in rows.items() if number not in hashed)
    width = next((width for width, _ in widths.most_common() if width > 1), None)
    if width is None or widths[1] > 2 * widths[width]:
        number = next(number for number, row in rows.items() if number not in hashed and len(row) == 1)
        raise InputError(f"{name}:{number}: expected a word and its tag, with a tab or a space between them")
    if len(widths) > 1:
        number = next(number for number, row in rows.items() if number not in hashed and len(row) != width)
        raise _ragged(name, number, rows[number], width, "" if tabbed else "; words with spaces need a tab file")
    return width


def _ragged(name: str, number: int, row: Row, width: int, advice: str = "") -> InputError:
    found = f"{len(row)} columns" if len(row) > 1 else "1 column"
    text = " ".join(row)[:60]
    return InputError(f"{name}:{number}: {found} where other lines have {width}: {text!r}{advice * (len(row) > width)}")


def _take_header(name: str, rows: dict[int, Row], hashed: set[int]) -> list[str]:
    """Remove a first row that names the columns, and give the names."""
    number = next(number for number in rows if number not in hashed)
    titles = [title.lower() for title in rows[number]]
    if not (set(titles) & set(WORD_COLUMNS) and set(titles) & set(TAG_COLUMNS)):
        return []
    if len(titles) > 2 and any(title.startswith("sent") for title in titles):
        raise InputError(f"{name}:{number}: sentence ids are not supported; put a blank line between sentences instead")
    del rows[number]
    return titles


def _find_comments(
    name: str,
    rows: dict[int, Row],
    lines: dict[int, str],
    hashed: set[int],
    width: int,
    tags: Counter[str],
    column: int,
) -> set[int]:
    """Tell comments from words such as `#` and `#Oslo`: a word's line has the columns and the tag of the others."""
    spans = are_span_tags(tags)
    comments: set[int] = set()
    in_sentence = False
    for number in sorted(hashed):
        row, line = rows[number], lines[number]
        in_sentence = in_sentence if number - 1 in comments else number - 1 in rows
        is_remark = row[0].strip("#") == "" or line[1:2] in "# "
        if len(row) == width and not _METADATA.match(line):
            fits = parse_tag(row[column]) if spans else row[column] in tags or in_sentence or "\t" in line
            if fits or not is_remark:
                continue
        elif not (is_remark and (line != "#" or not in_sentence)) and (in_sentence or " " not in line.strip()):
            raise _ragged(name, number, row, width)
        comments.add(number)
    return comments


def _find_sentences(numbers: Sequence[int], comments: set[int], new_documents: set[int]) -> tuple[list[int], list[int]]:
    """Give each sentence's first row and its document, from the lines that lie between the rows."""
    starts, documents = [0], [0]
    for row, (previous, number) in enumerate(pairwise(numbers), 1):
        if number == previous + 1:
            continue
        between = range(previous + 1, number)
        is_new_document = not new_documents.isdisjoint(between)
        if is_new_document or not comments.issuperset(between):
            starts.append(row)
            documents.append(documents[-1] + is_new_document)
    return starts, documents
