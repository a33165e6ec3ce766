"""Column files: one word a line, and a blank line between sentences.

`ColumnParser` decides what each line is. `read_columns` applies it to a whole file, and the `tag` command to a stream.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from itertools import count, filterfalse, pairwise, zip_longest
from operator import itemgetter
from sys import intern

import numpy as np

from ...messages import InputError
from ...models.schemes import OUTSIDE
from ..tagged import UNKNOWN_TAG, WORD_COLUMNS, ReadOptions, TaggedText
from ..tags import are_span_tags, parse_tag
from . import conllu
from .column_roles import ColumnRoles, column_index, infer_roles, is_tag_title, normalize_title
from .csv_rows import Row, unquote, uses_csv_quoting

BOUNDARY = re.compile(r'(?P<blank>\s*$|""(\t"")+$)|[ \t"]*-DOCSTART-"?(\s|$)', re.IGNORECASE)
_NEWDOC = re.compile(r"#( newdoc| ?begin document)\b")
_METADATA = re.compile(r"#+ ?\w[\w .]* = ")
_COMMENT_START = re.compile(r"#+(\s|$)")
_R_QUOTED = re.compile(r'".+"')
# In fewer lines than this, every word may hold a space by chance.
_MIN_LINES_FOR_SPACES = 5


class NotColumnsError(InputError):
    """Most lines of a file are not a word and its tag, so it may be of a format that is not read."""

    def __init__(self, message: str, has_one_column: bool = False) -> None:
        super().__init__(message)
        self.has_one_column = has_one_column


class LineType(IntEnum):
    """What a line of a column file is. The types from `BLANK` on end a sentence."""

    WORD = 0
    COMMENT = 1
    NON_WORD = 2  # a multiword token or an empty node of CoNLL-U
    BLANK = 3
    HEADER = 4
    DOCSTART = 5
    NEWDOC = 6


class LineSplitter:
    """Splits lines into cells, with the separator and the quoting that some sample lines show.

    In a tab-separated file a word may hold spaces. A Unicode space never separates cells.

    Attributes:
        has_tabs: Whether tabs separate the cells. Otherwise spaces do.
        rows: The cells of each sample line.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        num_tabbed = sum("\t" in line.strip("\t ") or line.startswith(" \t") for line in lines)
        self.has_tabs = 2 * num_tabbed >= len(lines) and not _spaces_separate_too(lines)
        self._is_ragged = False
        self._unquote: Callable[[str], str] | None = None
        self.rows = self._split_all(lines)
        if self.has_tabs and len(set(map(len, self.rows.values()))) > 1:
            self._is_ragged = True
            self.rows = self._split_all(lines)
        if self.has_tabs and uses_csv_quoting([self.rows[line] for line in lines if '"' in line], len(lines)):
            self._unquote = unquote
        elif lines and all(sum(map(bool, map(_R_QUOTED.fullmatch, row))) > 1 for row in self.rows.values()):
            self._unquote = _unquote_r
        if self._unquote:
            self.rows = self._split_all(lines)

    def split(self, line: str) -> Row:
        """Return the cells of any line."""
        if not self.has_tabs:
            row = _split_on_spaces(line)
        else:
            row = tuple([cell.strip(" ") or cell for cell in line.split("\t")])
            row = _repair_tabs(row) if self._is_ragged else row
        return tuple(map(self._unquote, row)) if self._unquote else row

    def _split_all(self, lines: Sequence[str]) -> dict[str, Row]:
        return dict(
            zip(lines, map(self.split if self.has_tabs or self._unquote else _split_on_spaces, lines), strict=True)
        )


def _spaces_separate_too(lines: Sequence[str]) -> bool:
    """Return whether every line has spaces before its first tab, and the same number of cells if spaces separate."""
    return (
        len(lines) >= _MIN_LINES_FOR_SPACES
        and all(" " in line.split("\t")[0].strip() for line in lines)
        and len({len(_split_on_spaces(line)) for line in lines}) == 1
    )


def _split_on_spaces(line: str) -> Row:
    if " -X- _ " in line:  # Label Studio's export, in which a label may hold spaces
        word, _, tag = line.strip(" ").partition(" -X- _ ")
        if not any(cell == OUTSIDE or cell[:2] in ("B-", "I-") for cell in tag.split()[1:]):
            return word, "-X-", "_", " ".join(tag.split())
    # The only white space that is printable is the ASCII space.
    return tuple(line.split() if line.isprintable() else filter(None, line.replace("\t", " ").split(" ")))


def _repair_tabs(row: Row) -> Row:
    """Undo hand-editing of a tab-separated line: tabs that only align or trail, and a space before a span tag."""
    row = row[:1] + tuple(cell for cell in row[1:] if cell.strip(" "))
    spaced = _split_on_spaces(row[0])
    return spaced if len(row) == 1 and spaced and (parse_tag(spaced[-1]) or spaced[-1] == UNKNOWN_TAG) else row


def _unquote_r(cell: str) -> str:
    """Undo R's `write.table`, which quotes every word and tag, and puts a backslash before a mark inside."""
    return re.sub(r'["\\]"', '"', cell[1:-1]) if _R_QUOTED.fullmatch(cell) else cell


def _is_hash_word(line: str, conllu_titles: list[str]) -> bool:
    """Return whether a line that starts with `#` is a word, as it can be if CoNLL-U Plus puts FORM first."""
    return conllu_titles[:1] == ["form"] and line.count("\t") == len(conllu_titles) - 1 > 0


def has_span_tags(counts: Counter[str]) -> bool:
    """Return whether a column's values are span tags, `O` among them."""
    return OUTSIDE in counts and are_span_tags(counts)


def opens_document(line: str) -> bool:
    """Return whether a line is `-DOCSTART-` or `# newdoc`."""
    boundary = BOUNDARY.match(line)
    return boundary["blank"] is None if boundary else _NEWDOC.match(line) is not None


class ColumnParser:
    """Infers the layout of a column file from its lines, and then classifies and splits any line of it.

    Args:
        name: The file's name, for messages.
        lines: The distinct lines of the file or of its beginning, in order, each with its first line number.
        options: The user's choice of columns.
        require_tags: Whether the file must have a tag column. Without it, a ragged line is refused only when parsed.

    Attributes:
        width: The number of columns.
        separator: A tab or a space.
        titles: The normalised title or the number of each column, and of any other candidate for the tags.
        roles: The columns of the words and the tags. Where there are no tags, `roles.tags` is the last column.
        is_conllu: Whether the file is CoNLL-U or CoNLL-U Plus.
        word_rows: The cells of each of `lines` that is certain to be a word, whatever its context.

    Raises:
        InputError: If the lines are not columns of words and, if required, of tags.
    """

    def __init__(self, name: str, lines: Mapping[str, int], options: ReadOptions, *, require_tags: bool = True) -> None:
        self.name, self._lines = name, lines
        filled = list(filterfalse(BOUNDARY.match, lines))
        declared = conllu.declared_titles(line for line in filled if line[0] == "#")
        # A line that starts with `#` may be a comment, so the other lines show the layout, if there are any.
        sample = [line for line in filled if line[0] != "#" or _is_hash_word(line, declared)] or [
            line for line in filled if not (line.startswith("# ") or _METADATA.match(line))
        ]
        self._splitter = LineSplitter(sample)
        rows = self._splitter.rows
        self._header_line: str | None = None
        header = declared or self._pop_header(rows)
        if require_tags:
            self.width = self._check_width(rows, len(declared))
        else:
            widths = Counter(map(len, rows.values())).most_common(1)
            self.width = len(declared) or (widths[0][0] if widths else len(header) or 1)
            rows = {line: row for line, row in rows.items() if len(row) == self.width}
        self.separator = "\t" if self._splitter.has_tabs or self.width == 1 else " "
        header = header[: self.width]
        columns = [Counter(map(itemgetter(index), rows.values())) for index in range(self.width)]

        conllu_titles = declared or conllu.infer_titles(columns)
        self.is_conllu = bool(conllu_titles)
        self.titles = conllu_titles or [
            title or str(index + 1) for index, title in zip_longest(range(self.width), header)
        ]
        self._id_column = conllu_titles.index("id") if "id" in conllu_titles else None
        if self._id_column is not None:
            rows = {line: row for line, row in rows.items() if conllu.is_word_id(row[self._id_column])}
        if not require_tags:
            self.roles = self._infer_word_column(columns, conllu_titles or header, options)
        elif self.is_conllu:
            self.roles, self.titles = conllu.choose_columns(name, rows, conllu_titles, options)
        else:
            self.roles = infer_roles(name, columns, header, options)
        self.word_rows = rows
        self._tag_counts = Counter() if self.is_conllu else columns[self.roles.tags]
        self._has_span_tags = are_span_tags(self._tag_counts)

    def parse(self, line: str, number: int, after_word: bool) -> tuple[LineType, Row]:
        """Return the type of a line and, for a word, its cells.

        Args:
            line: Any line of the file.
            number: Its number, for messages.
            after_word: Whether the line before it is a word.

        Raises:
            InputError: If the line is a word with too many or too few cells.
        """
        if row := self.word_rows.get(line):
            return LineType.WORD, row
        if boundary := BOUNDARY.match(line):
            return LineType.DOCSTART if boundary["blank"] is None else LineType.BLANK, ()
        if line == self._header_line:
            return LineType.HEADER, ()
        if line[0] == "#" and _NEWDOC.match(line):
            return LineType.NEWDOC, ()
        row = self._splitter.split(line)
        if line[0] == "#":
            if self._is_comment(line, row, after_word):
                return LineType.COMMENT, ()
        elif self.width == 1 and "\t" not in line:
            row = (line.strip(" "),)
        elif len(row) != self.width and self._splitter.has_tabs:
            row = _repair_tabs(row)
        if len(row) != self.width:
            raise InputError(f"{self.name}:{number}: {self._describe_ragged(line, row, self.width)}")
        if self._id_column is not None and not conllu.is_word_id(row[self._id_column]):
            return LineType.NON_WORD, ()
        return LineType.WORD, row

    def _is_comment(self, line: str, row: Row, after_word: bool) -> bool:
        """Tell comments from words such as `#` and `#Oslo`, whose lines have the columns and tags of the others."""
        if _METADATA.match(line) or conllu.GLOBAL_COLUMNS.match(line):
            return True
        if self.is_conllu:
            return not _is_hash_word(line, self.titles[: self.width])
        starts_like_comment = _COMMENT_START.match(line) is not None
        if starts_like_comment and 0 not in (self.roles.words, self.roles.tags):
            return True
        if len(row) != self.width:
            return line.rstrip().startswith("# ") if after_word else starts_like_comment or " " in line.rstrip()
        tag = row[self.roles.tags]
        if self._has_span_tags:  # a lone letter may as well end a comment: "# part B"
            looks_like_tag = (tag == OUTSIDE or len(tag) > 2) and parse_tag(tag) is not None
        else:
            looks_like_tag = "\t" in line or tag == tag.upper()
        return starts_like_comment and not (tag in self._tag_counts or looks_like_tag or after_word)

    def _pop_header(self, rows: dict[str, Row]) -> list[str]:
        """Remove a first row that names the word and tag columns, and return its titles."""
        line = next(iter(rows), "")
        titles = list(map(normalize_title, rows.get(line, ())))
        if set(titles).isdisjoint(WORD_COLUMNS) or not any(map(is_tag_title, titles)):
            return []
        if len(titles) > 2 and any(title.startswith("sent") for title in titles):
            raise self._error(line, "a table with sentence ids needs tabs, commas or semicolons between cells")
        self._header_line = line
        del rows[line]
        return titles

    def _check_width(self, rows: dict[str, Row], declared_width: int) -> int:
        """Return the number of columns, which must be the same in all rows and leave room for a tag."""
        if not rows:
            raise InputError(f"{self.name}: holds no tagged words")
        widths = Counter(map(len, rows.values()))
        width = next((width for width, _ in widths.most_common() if width > 1), 0)
        if widths[1] > 2 * widths[width]:
            line = next(line for line, row in rows.items() if len(row) == 1)
            error = self._error(line, f"expected a word and a tag with a tab or a space between, not {line[:60]!r}")
            raise NotColumnsError(error.args[0], has_one_column=not width)
        if len(widths) > 5 and 2 * widths[width] < len(rows) and not self._splitter.has_tabs:
            error = self._error(next(iter(rows)), "looks like plain text, but each line needs one word and its tag")
            raise NotColumnsError(*error.args)
        if len(widths) > 1:
            line = next(line for line, row in rows.items() if len(row) != width)
            error = self._error(line, self._describe_ragged(line, rows[line], width))
            has_tags = any(parse_tag(row[-1]) for row in rows.values())
            raise error if has_tags or widths[width] > 0.8 * len(rows) else NotColumnsError(*error.args)
        if declared_width not in (0, width):
            raise self._error(next(iter(rows)), f"{width} columns, but # global.columns names {declared_width}")
        return width

    def _infer_word_column(self, columns: list[Counter[str]], titles: list[str], options: ReadOptions) -> ColumnRoles:
        """Return the roles in a file that may have no tags."""
        chosen = options.token_column or ("form" if self.is_conllu else None)
        if chosen is None and self.width > 1 and any(map(has_span_tags, columns)):
            return infer_roles(self.name, columns, titles, options)
        words = column_index(self.name, chosen, self.width, titles)
        if words is None:  # an empty column stands in for the tags
            words = infer_roles(self.name, [*columns, Counter()], titles, ReadOptions(tag_column=-1)).words
        return ColumnRoles(words, self.width - 1, [])

    def _describe_ragged(self, line: str, row: Row, width: int) -> str:
        cells = f"{len(row)} columns" if len(row) > 1 else "1 column"
        has_spaced_word = len(row) > width and not self._splitter.has_tabs
        advice = "; only in a tab file can a word hold spaces" if has_spaced_word else ""
        return f"{cells} where other lines have {width}: {line[:60]!r}{advice}"

    def _error(self, line: str, cause: str) -> InputError:
        return InputError(f"{self.name}:{self._lines[line]}: {cause}")


def read_columns(name: str, lines: list[str], options: ReadOptions) -> TaggedText:
    """Read a whole column file. Most lines recur, so each distinct line is parsed once, and the rest is array work."""
    line_ids: dict[str, int] = defaultdict(count().__next__)
    order = np.fromiter(map(line_ids.__getitem__, lines), np.intp, len(lines))  # [lines], indices into `line_ids`
    # Ids are given in order of first appearance, so the running maximum rises at each line's first occurrence.
    first_numbers = np.flatnonzero(np.diff(np.maximum.accumulate(order), prepend=-1)) + 1
    parser = ColumnParser(name, dict(zip(line_ids, first_numbers.tolist(), strict=True)), options)
    rows = list(map(parser.word_rows.get, line_ids))
    types = np.full(len(lines), LineType.WORD)
    parsed: dict[tuple[str, bool], LineType] = {}
    last_non_word = -1
    for index in np.flatnonzero(np.array([row is None for row in rows])[order]).tolist():
        key = line, after_word = lines[index], index > last_non_word + 1
        if key not in parsed:
            parsed[key], row = parser.parse(line, index + 1, after_word)
            rows[line_ids[line]] = row or rows[line_ids[line]]
        if line_type := parsed[key]:  # anything but a word
            types[index], last_non_word = line_type, index

    positions = np.flatnonzero(types == LineType.WORD)
    word_column, tag_column, other_tag_columns = parser.roles
    words = np.array([row and row[word_column] for row in rows], object)[order[positions]].tolist()
    tags = np.array([row and intern(row[tag_column].strip()) for row in rows], object)[order[positions]].tolist()
    line_numbers = positions + 1
    for values, what in ((words, "word"), (tags, "tag")):
        if not all(values):
            raise InputError(f"{name}:{line_numbers[values.index('')]}: the {what} is missing")

    starts = np.flatnonzero(np.diff(np.cumsum(types >= LineType.BLANK)[positions], prepend=-1))
    opens_document = types >= LineType.DOCSTART
    documents = np.unique(np.cumsum(opens_document)[positions[starts]], return_inverse=True)[1]
    bounds = list(pairwise([*starts.tolist(), len(words)]))
    separator = "tab" if parser.separator == "\t" else "space"
    return TaggedText(
        name=name,
        format="CoNLL-U" if parser.is_conllu else f"{separator}-separated columns",
        token_column=parser.titles[word_column],
        tag_column=parser.titles[tag_column],
        other_tag_columns=[parser.titles[column] for column in other_tag_columns],
        words=[words[start:end] for start, end in bounds],
        tags=[tags[start:end] for start, end in bounds],
        line_numbers=[line_numbers[start:end] for start, end in bounds],
        documents=documents.tolist() if opens_document.any() else None,
    )
