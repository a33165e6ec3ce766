"""Split CSV and TSV lines into cells, and parse the lists that cells may hold."""

import ast
import csv
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...messages import InputError

Row = tuple[str, ...]

_MAX_CELL_CHARACTERS = 1 << 30
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')

# NumPy prints no commas between items, so `ast.literal_eval` would join a whole list into one string.
_LITERAL = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++|None"""
_LIST_ITEM = re.compile(rf"(?:np\.\w+\()?({_LITERAL})")
_FLAT_LIST = re.compile(rf"\[\s*+(?:(?:np\.\w+\()?(?:{_LITERAL})[\s,)]*+)*+\]")


def read_rows(
    name: str,
    lines: Iterable[str],
    delimiter: str,
    *,
    first_line: int = 1,
    quoted: bool = True,
    padded: bool = False,
    multiline: bool = False,
) -> Iterator[tuple[int, Row]]:
    """Stream the rows of a table. A row whose quotation marks are words, not CSV quoting, is split as it stands.

    Args:
        name: The file's name, for error messages.
        lines: The lines, with or without their line ends. An open text file will do.
        delimiter: The character between cells.
        first_line: The number of the first line.
        quoted: Whether quotation marks can enclose a cell.
        padded: Whether to skip spaces after a delimiter.
        multiline: Whether cells often span lines, so that one that does is no sign of a stray quotation mark.

    Yields:
        The number of the line on which a row starts, and its cells. An empty line has no cells.

    Raises:
        InputError: If a quoted cell is never closed.
    """
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    source = iter(lines)
    retry: deque[str] = deque()
    row_lines: list[str] = []

    def feed() -> Iterator[str]:
        while (line := retry.popleft() if retry else next(source, None)) is not None:
            row_lines.append(line)
            yield line if line.endswith("\n") else line + "\n"

    number = first_line
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    while True:
        try:
            for row in csv.reader(feed(), delimiter=delimiter, quoting=quoting, skipinitialspace=padded, strict=True):
                # A quotation mark that is a word opens a cell, which swallows the rows up to the next mark.
                spans_lines = not multiline and len(row_lines) > 1
                if spans_lines and any(cell[:1] in (delimiter, "\n") and delimiter in cell for cell in row):
                    raise csv.Error
                yield number, tuple(row)
                number += len(row_lines)
                row_lines.clear()
            return
        except csv.Error as error:
            line = row_lines[0].rstrip("\r\n")
            row = line.split(delimiter)
            if '"' not in map(str.strip, row):
                if re.search(rf'" +([{delimiter}]|$)', line):  # only a space after the closing mark
                    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                elif len(row_lines) > 1:
                    raise InputError(f"{name}:{number}: a quoted cell is not closed: {error}") from error
            yield number, tuple(row)
            number += 1
            retry.extendleft(reversed(row_lines[1:]))
            row_lines.clear()


def uses_csv_quoting(rows_with_quotes: Sequence[Sequence[str]], num_rows: int) -> bool:
    """Return whether a tab-separated file is quoted as a spreadsheet quotes it. One unbalanced mark rules that out."""
    cells = [cell for row in rows_with_quotes for cell in row if '"' in cell]
    needs_quoting = len(rows_with_quotes) == num_rows or any('"' in cell[1:-1] or "," in cell for cell in cells)
    return needs_quoting and all(map(_QUOTED_CELL.fullmatch, cells))


def unquote(cell: str) -> str:
    """Return the value of a cell in CSV quotes, and any other cell unchanged."""
    return next(csv.reader([cell]))[0] if _QUOTED_CELL.fullmatch(cell) else cell


def is_list(cell: str) -> bool:
    """Return whether a cell is in square brackets."""
    return cell.startswith("[") and cell.endswith("]")


def parse_list(cell: str) -> Any:
    """Return the list that JSON, Python or NumPy printed as `cell`. An empty cell is an empty list.

    Raises:
        InputError: If the cell holds no such list. The caller adds the file and the line.
    """
    with suppress(ValueError, RecursionError):
        return json.loads(cell or "[]")
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if _FLAT_LIST.fullmatch(cell):
            return list(map(_parse_literal, _LIST_ITEM.findall(cell)))
        if cell.startswith(("[(", "[[", "[{")):
            return [list(item) if isinstance(item, tuple) else item for item in ast.literal_eval(cell)]
    if re.search(r"""['"\d]\s+\.\.\.\s+['"\d]""", cell):
        raise InputError("a long list was cut short with ... when it was written; save the data as JSON Lines")
    raise InputError(f"not a list of quoted words, tags or spans: {cell!r:.60}")


def _parse_literal(literal: str) -> str | None:
    if "\\" in literal:
        return ast.literal_eval(literal)
    if literal[0] in "'\"":
        return literal[1:-1]
    return None if literal == "None" else literal
