"""Infer which column of a file holds the words, and which the tags."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from ...messages import InputError
from ...models.schemes import OUTSIDE
from ..tagged import GOLD_COLUMN, POS_COLUMNS, PREDICTED_COLUMN, TAG_COLUMNS, UNKNOWN_TAG, WORD_COLUMNS, ReadOptions
from ..tags import are_span_tags, parse_tag

# This many distinct values show whether a column holds span tags.
_SAMPLE_VALUES = 500
_INTEGER = re.compile(r"-?\d+(\.0)?")
# Values of auxiliary columns, the most certain first: placeholders; counts, offsets and confidences; ids such as s1_4.
_AUXILIARY_VALUES = [re.compile(rf"\s*[-_]?\s*{alternative}") for alternative in ("", r"|[\d.,:e+-]*\d", r"|\D*\d.*")]
_TAG_TITLE = re.compile(r"(.+_)?(tags?|labels?|ner?|bio|iob2?)(_.+)?")


class _TagEvidence(IntEnum):
    """How strongly a column's values suggest that they are the tags to learn."""

    NONE = 0
    CHUNKS = 1
    NAMED_NUMBERS = 2
    MOSTLY_OUTSIDE = 3
    ENTITIES = 4


class ColumnRoles(NamedTuple):
    """The indices, from 0, of the word column, the tag column, and the other columns that could hold the tags."""

    words: int
    tags: int
    other_tags: list[int]


def normalize_title(cell: str) -> str:
    """Return a header cell in lower case, unquoted, and with underscores for spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').lower())


def is_tag_title(title: str) -> bool:
    """Return whether a normalised title is a usual name for a column of tags."""
    patterns = (_TAG_TITLE, GOLD_COLUMN, PREDICTED_COLUMN)
    return title in TAG_COLUMNS or (not parse_tag(title) and any(pattern.fullmatch(title) for pattern in patterns))


def infer_roles(name: str, columns: Sequence[Counter[str]], header: Sequence[str], options: ReadOptions) -> ColumnRoles:
    """Choose the word and tag columns that the options leave open.

    Args:
        name: The file's name, for messages.
        columns: The counts of each column's values.
        header: The normalised titles, if the file has any.
        options: The user's choices.

    Raises:
        InputError: If a chosen column does not exist, or several are equally likely to hold the tags.
    """
    words = column_index(name, options.token_column, len(columns), header)
    tags = column_index(name, options.tag_column, len(columns), header)
    if words is None:
        words = next((header.index(title) for title in WORD_COLUMNS if title in header), None)
    if words is not None and words == tags:
        raise InputError(f"{name}: column {words + 1} cannot hold both the words and the tags")

    candidates = {index: counts for index, counts in enumerate(columns) if index not in (words, tags)}
    titles = [*header, *[""] * (len(columns) - len(header))]
    evidence = {index: _tag_evidence(counts, titles[index], options) for index, counts in candidates.items()}
    num_needed = [words, tags].count(None)
    # Drop auxiliary columns, as long as enough others remain.
    for pattern in _AUXILIARY_VALUES:
        for index in [index for index, counts in candidates.items() if all(map(pattern.fullmatch, counts))]:
            # Words, too, may all hold a digit.
            must_be_words = (
                pattern is _AUXILIARY_VALUES[-1]
                and words is None
                and sum(not evidence[other] for other in candidates) == 1
            )
            if len(candidates) > num_needed and not must_be_words and (tags is not None or not evidence[index]):
                del candidates[index]
    # In a tiny file the words, too, can look like tags: "I", "B-52".
    if words is None and all(evidence[index] for index in candidates):
        words = min(candidates)
    if words is None:
        words = _choose_word_column({index: counts for index, counts in candidates.items() if not evidence[index]})
    if tags is not None:
        return ColumnRoles(words, tags, [])
    candidates.pop(words, None)
    tags, *other_tags = _rank_tag_columns(name, candidates, evidence, titles)
    return ColumnRoles(words, tags, other_tags)


def column_index(name: str, column: str | int | None, width: int, header: Sequence[str]) -> int | None:
    """Return the index of a column that the user gave by title or by number from 1, or None if none was given."""
    if column is None:
        return None
    title = str(column)
    if normalize_title(title) in header:
        return header.index(normalize_title(title))
    if title.removeprefix("-").isdecimal() and 1 <= abs(number := int(title)) <= width:
        return number - 1 if number > 0 else width + number
    raise InputError(f"{name}: has no column {column}; its columns are numbered 1 to {width}")


def _tag_evidence(counts: Counter[str], title: str, options: ReadOptions) -> _TagEvidence:
    values = dict(islice(counts.items(), _SAMPLE_VALUES))
    if values and are_span_tags(values):
        has_phrases = any(parts[1] in ("NP", "VP") for parts in _parse_known_tags(values) if parts)
        return _TagEvidence.CHUNKS if has_phrases else _TagEvidence.ENTITIES
    if 2 * counts[OUTSIDE] > counts.total():
        return _TagEvidence.MOSTLY_OUTSIDE
    if not (values and all(_INTEGER.fullmatch(value) for value in values if value != UNKNOWN_TAG)):
        return _TagEvidence.NONE
    mostly_zero = len(counts) > 1 and 2 * (counts["0"] + counts["0.0"]) > counts.total()
    if (is_tag_title(title) and title not in POS_COLUMNS) or (mostly_zero and (options.label_names or not title)):
        return _TagEvidence.MOSTLY_OUTSIDE
    return _TagEvidence.NAMED_NUMBERS if len(counts) <= len(options.label_names or ()) else _TagEvidence.NONE


def _parse_known_tags(tags: Iterable[str]) -> list[tuple[str, str] | None]:
    return [parse_tag(tag) for tag in tags if tag != UNKNOWN_TAG]


def _rank_tag_columns(
    name: str, candidates: Mapping[int, Counter[str]], evidence: Mapping[int, _TagEvidence], titles: Sequence[str]
) -> list[int]:
    """Return the columns that may hold the tags, the likeliest first. An outer layer precedes a sparser inner one."""

    def score(index: int) -> tuple[int, ...]:
        counts, title = candidates[index], titles[index]
        title_score = -TAG_COLUMNS.index(title) if title in TAG_COLUMNS else -len(TAG_COLUMNS)
        is_predicted, is_gold = (bool(pattern.fullmatch(title)) for pattern in (PREDICTED_COLUMN, GOLD_COLUMN))
        all_parse = bool(evidence[index]) and all(_parse_known_tags(counts))
        num_inside = counts.total() - counts[OUTSIDE]
        return not is_predicted, evidence[index], is_gold, title_score, all_parse, num_inside, index

    likely = sorted((index for index in candidates if evidence[index] or is_tag_title(titles[index])), key=score)[::-1]
    if likely and evidence[likely[0]]:
        return likely
    if not likely and len(candidates) > 1:
        examples = ", ".join(
            f"{titles[index] or index + 1} ({next(iter(counts), '')!r}, ...)" for index, counts in candidates.items()
        )
        raise InputError(f"{name}: several columns could hold the tags: {examples}; choose one with --tag-column")
    return likely + [index for index in candidates if index not in likely]


def _choose_word_column(candidates: Mapping[int, Counter[str]]) -> int:
    """Return the first column whose values are not far less varied than another's, as tags and file names are."""
    most_values = max(map(len, candidates.values()))
    return next(index for index, counts in candidates.items() if 2 * len(counts) >= most_values)
