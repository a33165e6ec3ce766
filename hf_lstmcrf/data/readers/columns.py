"""Column files: one word a line, and a blank line between sentences.

Most lines recur, so each distinct line is judged once, and the file's order matters only at the end.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count, pairwise
from operator import itemgetter
from sys import intern

import numpy as np

from ...messages import InputError
from ..tagged import WORD_COLUMNS, ReadOptions, TaggedText, UntaggedError
from ..tags import are_span_tags, parse_tag
from .column_roles import ColumnRoles, infer_roles, names_tags, spell_title
from .conllu import conllu_layout, is_conllu, is_conllu_plus
from .fields import Row, split_lines

_WORD, _COMMENT, _BLANK, _DOCUMENT = range(4)
BOUNDARY = re.compile(r'(?P<blank>\s*$|""(\t"")+$)|[ \t"]*-DOCSTART-"?(\s|$)', re.IGNORECASE)
NEWDOC = re.compile(r"#( newdoc| ?begin document)\b")
METADATA = re.compile(r"#+ ?\w[\w .]* = ")
REMARK = re.compile(r"#+(\s|$)")


def read_columns(name: str, lines: list[str], options: ReadOptions) -> TaggedText:
    """Read lines with tabs or spaces between their columns."""
    return _ColumnFile(name, lines).read(options)


class _ColumnFile:
    def __init__(self, name: str, lines: list[str]) -> None:
        self.name = name
        self.lines = lines
        distinct: dict[str, int] = defaultdict(count().__next__)
        # For each line, its place among the keys of `kinds`.
        self.order = np.fromiter(map(distinct.__getitem__, lines), np.intp, len(lines))
        self.kinds = dict.fromkeys(distinct, _WORD)
        for boundary in filter(None, map(BOUNDARY.match, self.kinds)):
            self.kinds[boundary.string] = _DOCUMENT if boundary["blank"] is None else _BLANK

    def read(self, options: ReadOptions) -> TaggedText:
        filled = [line for line, kind in self.kinds.items() if kind == _WORD]
        # Lines that start with `#` may be comments, so the others say what a word's line looks like.
        certain = [line for line in filled if line[0] != "#"] or [line for line in filled if not line.startswith("# ")]
        doubtful = {line for line in filled if line[0] == "#"}.difference(certain)
        rows, tabbed = split_lines(certain, doubtful)
        header = self._take_header(certain, rows)
        if not certain:
            raise InputError(f"{self.name}: holds no tagged words")
        width = self._check_width(certain, rows, tabbed)
        columns = [Counter(map(itemgetter(column), map(rows.__getitem__, certain))) for column in range(width)]
        if is_conllu(columns) or is_conllu_plus(columns):
            # Multiword tokens (1-2) and empty nodes (1.1) are not words of the sentence.
            rows = {line: rows[line] for line in certain if rows[line][0].isdecimal()}
            self.kinds |= {line: _DOCUMENT if NEWDOC.match(line) else _COMMENT for line in filled if line not in rows}
            return self._gather(rows, *conllu_layout(self.name, rows, options), "CoNLL-U")
        layout = infer_roles(self.name, columns, header, options)
        self._mark_comments(doubtful, rows, columns, layout)
        titles = [title or str(number) for number, title in enumerate(header + [""] * (width - len(header)), 1)]
        return self._gather(rows, layout, titles, f"{'tab' if tabbed else 'space'}-separated columns")

    def _take_header(self, certain: list[str], rows: dict[str, Row]) -> list[str]:
        """Remove a first line that names the columns, and give the names."""
        titles = list(map(spell_title, rows[certain[0]])) if certain else []
        if set(titles).isdisjoint(WORD_COLUMNS) or not any(map(names_tags, titles)):
            return []
        if len(titles) > 2 and any(title.startswith("sent") for title in titles):
            raise self._error(certain[0], "a table with sentence ids needs tabs, commas or semicolons between cells")
        self.kinds[certain.pop(0)] = _BLANK
        return titles[: len(rows[certain[0]])] if certain else []

    def _check_width(self, certain: list[str], rows: dict[str, Row], tabbed: bool) -> int:
        widths = Counter(map(len, map(rows.__getitem__, certain)))
        width = next((width for width, _ in widths.most_common() if width > 1), 0)
        if widths[1] > 2 * widths[width]:
            line = next(line for line in certain if len(rows[line]) == 1)
            error = self._error(line, f"expected a word and a tag with a tab or a space between, not {line[:60]!r}")
            raise error if width else UntaggedError(*error.args)
        if len(widths) > 5 and 2 * widths[width] < len(certain) and not tabbed:
            raise self._error(certain[0], "looks like plain text, but each line needs one word and its tag")
        if len(widths) > 1:
            line = next(line for line in certain if len(rows[line]) != width)
            advice = "; only in a tab file can a word hold spaces" if len(rows[line]) > width and not tabbed else ""
            raise self._ragged(line, rows[line], width, advice)
        return width

    def _mark_comments(
        self, doubtful: Collection[str], rows: dict[str, Row], columns: list[Counter[str]], layout: ColumnRoles
    ) -> None:
        """Tell comments from words such as `#` and `#Oslo`, whose lines have the columns and the tags of the others."""
        if not doubtful:
            return
        known_tags = columns[layout.tags]
        has_spans = are_span_tags(known_tags)
        kinds = self.kinds.items()
        is_certain = np.array([kind == _WORD and line not in doubtful for line, kind in kinds])[self.order]
        in_sentence = {self.lines[before + 1] for before in np.flatnonzero(is_certain[:-1] & ~is_certain[1:]).tolist()}
        for line in filter(doubtful.__contains__, self.kinds):
            row, is_inside = rows[line], line in in_sentence
            is_remark = REMARK.match(line) is not None
            if METADATA.match(line) or NEWDOC.match(line) or (is_remark and 0 not in (layout.words, layout.tags)):
                is_comment = True
            elif len(row) == len(columns):
                tag = row[layout.tags]
                if has_spans:  # a lone letter may as well end a remark: "# part B"
                    is_new_tag = (tag == "O" or len(tag) > 2) and parse_tag(tag) is not None
                else:
                    is_new_tag = "\t" in line or tag == tag.upper()
                is_comment = is_remark and not (tag in known_tags or is_new_tag or is_inside)
            elif line.rstrip().startswith("# ") if is_inside else is_remark or " " in line.rstrip():
                is_comment = True
            else:
                raise self._ragged(line, row, len(columns))
            if is_comment:
                self.kinds[line] = _DOCUMENT if NEWDOC.match(line) else _COMMENT

    def _gather(self, rows: dict[str, Row], layout: ColumnRoles, titles: list[str], format: str) -> TaggedText:
        kinds = np.array(list(self.kinds.values()))[self.order]
        positions = np.flatnonzero(kinds == _WORD)
        no_row = ("",) * len(titles)
        distinct = [rows[line] if kind == _WORD else no_row for line, kind in self.kinds.items()]
        words = np.array([row[layout.words] for row in distinct], object)[self.order[positions]].tolist()
        tags = np.array([intern(row[layout.tags].strip()) for row in distinct], object)[self.order[positions]].tolist()
        numbers = positions + 1
        for values, what in ((words, "word"), (tags, "tag")):
            if not all(values):
                raise InputError(f"{self.name}:{numbers[values.index('')]}: the {what} is missing")

        starts = np.flatnonzero(np.diff(np.cumsum(kinds >= _BLANK)[positions], prepend=-1))
        documents = np.unique(np.cumsum(kinds == _DOCUMENT)[positions[starts]], return_inverse=True)[1]
        bounds = [*starts.tolist(), len(words)]
        return TaggedText(
            name=self.name,
            format=format,
            token_column=titles[layout.words],
            tag_column=titles[layout.tags],
            other_tag_columns=[titles[column] for column in layout.other_tags],
            words=[words[start:end] for start, end in pairwise(bounds)],
            tags=[tags[start:end] for start, end in pairwise(bounds)],
            places=[numbers[start:end] for start, end in pairwise(bounds)],
            documents=documents.tolist() if _DOCUMENT in kinds else None,
        )

    def _ragged(self, line: str, row: Row, width: int, advice: str = "") -> InputError:
        found = f"{len(row)} columns" if len(row) > 1 else "1 column"
        return self._error(line, f"{found} where other lines have {width}: {line[:60]!r}{advice}")

    def _error(self, line: str, cause: str) -> InputError:
        return InputError(f"{self.name}:{self.lines.index(line) + 1}: {cause}")
