"""Which column of a file holds the words, and which the tags."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..errors import InputError
from ..models.schemes import OUTSIDE
from .spelling import are_span_tags, parse_tag
from .tagged import TAG_COLUMNS, UNKNOWN_TAG, WORD_COLUMNS, ReadOptions

_PLACEHOLDERS = {"", "-", "_"}
# So many different values show whether a column holds span tags.
_ENOUGH_VALUES = 500


class Layout(NamedTuple):
    """Columns, counted from 0."""

    words: int
    tags: int
    other_tags: list[int]


def infer_layout(name: str, columns: Sequence[Counter[str]], header: Sequence[str], options: ReadOptions) -> Layout:
    """Choose the columns that the options leave open, from the values that each holds."""
    words = _chosen(name, options.token_column, len(columns), header)
    tags = _chosen(name, options.tag_column, len(columns), header)
    if words is None:
        words = next((header.index(title) for title in WORD_COLUMNS if title in header), None)
    if words is not None and words == tags:
        raise InputError(f"{name}: column {words + 1} cannot hold both the words and the tags")

    free = {number: counts for number, counts in enumerate(columns) if number not in (words, tags)}
    needed = [words, tags].count(None)
    # Placeholders and running numbers are left aside, for as long as other columns remain.
    for is_idle in (_is_placeholder, _is_numeric):
        for number in [number for number in free if is_idle(free[number])]:
            if len(free) > needed:
                del free[number]

    others: list[int] = []
    if tags is None:
        tags, *others = _span_columns(free, words) or [_plain_column(name, free, words, header)]
        del free[tags]
    if words is None:
        words = _word_column({number: counts for number, counts in free.items() if number not in others} or free)
    return Layout(words, tags, [number for number in others if number != words])


def _chosen(name: str, column: str | int | None, width: int, header: Sequence[str]) -> int | None:
    if column is None:
        return None
    title = str(column).lower()
    if title in header:
        return header.index(title)
    if title.removeprefix("-").isdecimal() and 1 <= abs(number := int(title)) <= width:
        return number - 1 if number > 0 else width + number
    raise InputError(f"{name}: has no column {column}; its columns are numbered 1 to {width}")


def _is_placeholder(counts: Counter[str]) -> bool:
    return all(value.strip() in _PLACEHOLDERS for value in counts)


def _is_numeric(counts: Counter[str]) -> bool:
    return all(value.isdecimal() for value in counts)


def _span_columns(free: Mapping[int, Counter[str]], words: int | None) -> list[int]:
    """Rank the columns of span tags: entities before phrase chunks, and an outer layer before a sparser inner one."""

    def rank(number: int) -> tuple[bool, bool, int, int]:
        counts = free[number]
        parsed = [parse_tag(tag) for tag in counts if tag != UNKNOWN_TAG]
        is_chunks = any(parts and parts[1] in ("NP", "VP") for parts in parsed)
        return not is_chunks, all(parsed), counts.total() - counts[OUTSIDE], number

    found = [number for number, counts in free.items() if are_span_tags(dict(islice(counts.items(), _ENOUGH_VALUES)))]
    # In a tiny file the words, too, can look like tags: "I", "B-52".
    if words is None and len(found) == len(free):
        found = found[1:]
    return sorted(found, key=rank, reverse=True)


def _plain_column(name: str, free: Mapping[int, Counter[str]], words: int | None, header: Sequence[str]) -> int:
    named = [header.index(title) for title in TAG_COLUMNS if title in header and header.index(title) in free]
    word_column = _word_column(free) if words is None else words
    candidates = named[:1] or [number for number in free if number != word_column]
    if len(candidates) > 1:
        examples = ", ".join(f"{number + 1} ({free[number].most_common(1)[0][0]!r}, ...)" for number in candidates)
        raise InputError(f"{name}: several columns could hold the tags: {examples}; choose one with --tag-column")
    return candidates[0]


def _word_column(free: Mapping[int, Counter[str]]) -> int:
    """Take the first column, unless its values are far less varied than another's, as tags and file names are."""
    most = max(map(len, free.values()))
    return next(number for number, counts in free.items() if 2 * len(counts) >= most)
