"""Lists in the cells of a table, as JSON, Python and NumPy print them."""

import ast
import json
import re
from typing import Any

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
