"""Which column of a file holds the words, and which the tags."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ...messages import InputError
from ...models.schemes import OUTSIDE
from ..tagged import GOLD_COLUMN, POS_COLUMNS, PREDICTED_COLUMN, TAG_COLUMNS, UNKNOWN_TAG, WORD_COLUMNS, ReadOptions
from ..tags import are_span_tags, parse_tag

# So many different values show whether a column holds span tags.
_ENOUGH_VALUES = 500
_INTEGER = re.compile(r"-?\d+(\.0)?")
# What stands beside words and tags, the surest first: placeholders; counts, offsets and confidences; ids such as s1_4.
_IDLE = [re.compile(rf"\s*[-_]?\s*{more}") for more in ("", r"|[\d.,:e+-]*\d", r"|\D*\d.*")]
_TAG_TITLE = re.compile(r"(.+_)?(tags?|labels?|ner?|bio|iob2?)(_.+)?")
# How surely a column's values are the tags to learn.
_PLAIN, _CHUNKS, _NAMED_NUMBERS, _MOSTLY_OUTSIDE, _ENTITIES = range(5)


class ColumnRoles(NamedTuple):
    """Columns, counted from 0."""

    words: int
    tags: int
    other_tags: list[int]


def spell_title(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').lower())


def names_tags(title: str) -> bool:
    """Say whether a cell, as `spell_title` gives it, is the title of a column of tags."""
    patterns = (_TAG_TITLE, GOLD_COLUMN, PREDICTED_COLUMN)
    return title in TAG_COLUMNS or (not parse_tag(title) and any(pattern.fullmatch(title) for pattern in patterns))


def infer_roles(name: str, columns: Sequence[Counter[str]], header: Sequence[str], options: ReadOptions) -> ColumnRoles:
    """Choose the columns that the options leave open, from their titles and the values that each holds."""
    words = chosen_column(name, options.token_column, len(columns), header)
    tags = chosen_column(name, options.tag_column, len(columns), header)
    if words is None:
        words = next((header.index(title) for title in WORD_COLUMNS if title in header), None)
    if words is not None and words == tags:
        raise InputError(f"{name}: column {words + 1} cannot hold both the words and the tags")

    free = {number: counts for number, counts in enumerate(columns) if number not in (words, tags)}
    titles = [*header, *[""] * (len(columns) - len(header))]
    kinds = {number: _kind(counts, titles[number], options) for number, counts in free.items()}
    needed = [words, tags].count(None)
    # Idle columns are left aside, for as long as others remain.
    for idle in _IDLE:
        for number in [number for number in free if all(map(idle.fullmatch, free[number]))]:
            # Words, too, may all hold a digit.
            is_last = idle is _IDLE[-1] and words is None and sum(not kinds[other] for other in free) == 1
            if len(free) > needed and not is_last and (tags is not None or not kinds[number]):
                del free[number]
    # In a tiny file the words, too, can look like tags: "I", "B-52".
    if words is None and all(map(kinds.__getitem__, free)):
        words = min(free)
    if words is None:
        words = _word_column({number: counts for number, counts in free.items() if not kinds[number]})
    if tags is not None:
        return ColumnRoles(words, tags, [])
    free.pop(words, None)
    tags, *others = _rank(name, free, kinds, titles)
    return ColumnRoles(words, tags, others)


def chosen_column(name: str, column: str | int | None, width: int, header: Sequence[str]) -> int | None:
    if column is None:
        return None
    title = str(column)
    if spell_title(title) in header:
        return header.index(spell_title(title))
    if title.removeprefix("-").isdecimal() and 1 <= abs(number := int(title)) <= width:
        return number - 1 if number > 0 else width + number
    raise InputError(f"{name}: has no column {column}; its columns are numbered 1 to {width}")


def _kind(counts: Counter[str], title: str, options: ReadOptions) -> int:
    values = dict(islice(counts.items(), _ENOUGH_VALUES))
    if values and are_span_tags(values):
        return _CHUNKS if any(parts[1] in ("NP", "VP") for parts in _parse(values) if parts) else _ENTITIES
    if 2 * counts[OUTSIDE] > counts.total():
        return _MOSTLY_OUTSIDE
    if not (values and all(_INTEGER.fullmatch(value) for value in values if value != UNKNOWN_TAG)):
        return _PLAIN
    mostly_zero = len(counts) > 1 and 2 * (counts["0"] + counts["0.0"]) > counts.total()
    if (names_tags(title) and title not in POS_COLUMNS) or (mostly_zero and (options.label_names or not title)):
        return _MOSTLY_OUTSIDE
    return _NAMED_NUMBERS if len(counts) <= len(options.label_names or ()) else _PLAIN


def _parse(tags: Iterable[str]) -> list[tuple[str, str] | None]:
    return [parse_tag(tag) for tag in tags if tag != UNKNOWN_TAG]


def _rank(name: str, free: Mapping[int, Counter[str]], kinds: Mapping[int, int], titles: Sequence[str]) -> list[int]:
    """Give the columns that may hold the tags, the likeliest first. An outer layer goes before a sparser inner one."""

    def rank(number: int) -> tuple[int, ...]:
        counts, title = free[number], titles[number]
        usual = -TAG_COLUMNS.index(title) if title in TAG_COLUMNS else -len(TAG_COLUMNS)
        is_predicted, is_gold = (bool(pattern.fullmatch(title)) for pattern in (PREDICTED_COLUMN, GOLD_COLUMN))
        is_clean = kinds[number] != _PLAIN and all(_parse(counts))
        return not is_predicted, kinds[number], is_gold, usual, is_clean, counts.total() - counts[OUTSIDE], number

    likely = sorted((number for number in free if kinds[number] or names_tags(titles[number])), key=rank, reverse=True)
    if likely and kinds[likely[0]]:
        return likely
    if not likely and len(free) > 1:
        examples = ", ".join(f"{titles[at] or at + 1} ({next(iter(free[at]), '')!r}, ...)" for at in free)
        raise InputError(f"{name}: several columns could hold the tags: {examples}; choose one with --tag-column")
    return likely + [number for number in free if number not in likely]


def _word_column(free: Mapping[int, Counter[str]]) -> int:
    """Take the first column, unless its values are far less varied than another's, as tags and file names are."""
    most = max(map(len, free.values()))
    return next(number for number, counts in free.items() if 2 * len(counts) >= most)
