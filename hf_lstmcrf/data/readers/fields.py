"""Cutting the lines of a column file into fields."""

import re
from collections.abc import Collection, Sequence

from ..tagged import UNKNOWN_TAG
from ..tags import parse_tag

Row = tuple[str, ...]

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_R_QUOTED = re.compile(r'".+"')
# In fewer lines than this, every word may hold a space by chance.
_ENOUGH_LINES = 5


def split_lines(certain: Collection[str], doubtful: Collection[str]) -> tuple[dict[str, Row], bool]:
    """Give each line's fields, and whether tabs separate them. Only the `certain` lines decide how to cut.

    In a tab file a word may hold spaces. In neither kind of file does a Unicode space separate anything.
    """
    lines = [*certain, *doubtful]
    has_tabs = 2 * sum("\t" in line.strip("\t ") or line.startswith(" \t") for line in certain) >= len(certain)
    always_spaces = len(certain) >= _ENOUGH_LINES and all(" " in line.split("\t")[0].strip() for line in certain)
    if not has_tabs or (always_spaces and len({len(_split_on_spaces(line)) for line in certain}) == 1):
        return _without_r_quotes({line: _split_on_spaces(line) for line in lines}, certain), False
    rows = {line: tuple([field.strip(" ") or field for field in line.split("\t")]) for line in lines}
    if len({len(rows[line]) for line in certain}) > 1:
        rows = {line: _even_out(row) for line, row in rows.items()}
    if is_quoted([rows[line] for line in certain if '"' in line], len(certain)):
        return {line: tuple(map(_unquote, row)) for line, row in rows.items()}, True
    return _without_r_quotes(rows, certain), True


def _without_r_quotes(rows: dict[str, Row], certain: Collection[str]) -> dict[str, Row]:
    """R's `write.table` quotes every word and tag, and puts a backslash before a mark inside."""
    if not (certain and all(sum(map(bool, map(_R_QUOTED.fullmatch, rows[line]))) > 1 for line in certain)):
        return rows
    return {
        line: tuple(re.sub(r'["\\]"', '"', field[1:-1]) if _R_QUOTED.fullmatch(field) else field for field in row)
        for line, row in rows.items()
    }


def _split_on_spaces(line: str) -> Row:
    # The only white space that is printable is the ASCII space.
    return tuple(line.split() if line.isprintable() else filter(None, line.replace("\t", " ").split(" ")))


def _even_out(row: Row) -> Row:
    """Undo what typing does to a tab file: tabs that only align or trail, and a space before a span tag."""
    row = row[:1] + tuple(field for field in row[1:] if field.strip(" "))
    spaced = _split_on_spaces(row[0])
    return spaced if len(row) == 1 and spaced and (parse_tag(spaced[-1]) or spaced[-1] == UNKNOWN_TAG) else row


def is_quoted(rows_with_quotes: Sequence[Sequence[str]], total: int) -> bool:
    """Recognise a spreadsheet's quoting. One bare quotation mark shows that the marks belong to the words."""
    fields = [field for row in rows_with_quotes for field in row if '"' in field]
    has_reason = len(rows_with_quotes) == total or any('"' in field[1:-1] or "," in field for field in fields)
    return has_reason and all(map(_QUOTED.fullmatch, fields))


def _unquote(field: str) -> str:
    return field[1:-1].replace('""', '"') if _QUOTED.fullmatch(field) else field
