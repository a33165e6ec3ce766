"""What CoNLL-U and CoNLL-U Plus add to a column file: named columns, rows that are not words, and tags in MISC."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from ...messages import InputError
from ...models.schemes import OUTSIDE
from ..tagged import ReadOptions, UntaggedError
from ..tags import are_span_tags
from .column_roles import ColumnRoles, infer_roles, normalize_title
from .csv_rows import Row

STANDARD_TITLES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
GLOBAL_COLUMNS = re.compile(r"# *global\.columns *=(.*)")

# A word is numbered 1, a multiword token 1-2, and an empty node 1.1.
_ROW_ID = re.compile(r"\d+([-.]\d+)?")
_NO_HEAD = (None, "None", "_", "")


def declared_titles(comments: Iterable[str]) -> list[str]:
    """Return the normalised titles of the first `# global.columns` line, or none if there is no such line."""
    match = next(filter(None, map(GLOBAL_COLUMNS.match, comments)), None)
    return list(map(normalize_title, match[1].split())) if match else []


def infer_titles(columns: Sequence[Counter[str]]) -> list[str]:
    """Return the titles of columns whose first ten are CoNLL-U's, or none if they are not. Any others are numbered."""
    if len(columns) < len(STANDARD_TITLES):
        return []
    ids, heads = columns[0], columns[STANDARD_TITLES.index("head")]
    if not (all(map(_ROW_ID.fullmatch, ids)) and all(head == "_" or head.isdecimal() for head in heads)):
        return []
    extra_titles = list(map(str, range(len(STANDARD_TITLES) + 1, len(columns) + 1)))
    # Only a root or a multiword token tells further columns from those of CoNLL-2009.
    if extra_titles and "0" not in heads and all(map(str.isdecimal, ids)):
        return []
    return [*STANDARD_TITLES, *extra_titles]


def is_word_id(row_id: str) -> bool:
    """Return False for the ID of a multiword token (`1-2`) or an empty node (`1.1`)."""
    return row_id.isdecimal() or not _ROW_ID.fullmatch(row_id)


def choose_columns(
    name: str, rows: dict[str, Row], titles: list[str], options: ReadOptions
) -> tuple[ColumnRoles, list[str]]:
    """Choose the word and tag columns of a CoNLL-U file.

    Args:
        name: The file's name, for messages.
        rows: The cells of each word's line. If the tags are a key of MISC, its value is appended to each row in place.
        titles: The titles of the file's columns.
        options: The user's choices.

    Returns:
        The roles, and the titles that they index: those of the file, then any keys of MISC and other candidates.

    Raises:
        InputError: If the chosen tags are absent.
    """
    misc = titles.index("misc") if "misc" in titles else None
    free_columns = {
        title: Counter(row[index] for row in rows.values())
        for index, title in enumerate(titles)
        if title not in STANDARD_TITLES[:-1]
    }
    attributes = {
        cell: dict(pair.partition("=")[::2] for pair in cell.split("|")) for cell in free_columns.get("misc", ())
    }
    values_by_key: dict[str, Counter[str]] = {}
    for pairs in attributes.values():
        for key, value in pairs.items():
            values_by_key.setdefault(key, Counter())[value] += 1

    candidates = [title for title, counts in free_columns.items() if _has_span_tags(counts)]
    candidates += [title for title in ("upos", "xpos") if title in titles]
    candidates += [key for key, counts in values_by_key.items() if _has_span_tags(counts)]
    candidates = candidates or [title for title in titles if title not in ("id", "form")][::-1]
    if not candidates:
        raise UntaggedError(f"{name}: its columns are {', '.join(titles)}, so it has no tags")
    chosen, others = str(options.tag_column or candidates[0]), candidates[1:]
    misc_key = next((key for key in values_by_key if key.lower() == chosen.lower() and key.lower() not in titles), "")
    if misc_key and misc is not None:
        default = OUTSIDE if are_span_tags(values_by_key[misc_key]) else "_"
        rows.update({line: (*row, attributes[row[misc]].get(misc_key, default)) for line, row in rows.items()})
        titles = [*titles, normalize_title(misc_key)]
    elif normalize_title(chosen) not in titles and not chosen.lstrip("-").isdecimal():
        raise InputError(f"{name}: has no column or MISC key {chosen}; --tag-column can be {', '.join(candidates)}")

    choice = ReadOptions(token_column=options.token_column or "form", tag_column=chosen)
    roles = infer_roles(name, [Counter()] * len(titles), titles, choice)
    if all(row[roles.tags] == "_" for row in rows.values()):
        advice = f"--tag-column can be {', '.join(others)} or another" if others else "see --tag-column"
        raise UntaggedError(f"{name}: {titles[roles.tags]} is empty; {advice}")
    if options.tag_column:
        return roles, titles
    return roles._replace(other_tags=list(range(len(titles), len(titles) + len(others)))), [*titles, *others]


def drop_non_words(record: dict[str, Any], upos_names: Sequence[str]) -> dict[str, Any]:
    """Return a treebank's record without its multiword tokens and empty nodes, or any other record as it is.

    Treebanks on the Hub keep every row of CoNLL-U, with a list for each column. `upos_names` are the names of a
    `ClassLabel` column `upos`.
    """
    upos = record.get("upos")
    if not isinstance(upos, list):
        return record
    columns = {key: values for key, values in record.items() if isinstance(values, list) and len(values) == len(upos)}
    ids, heads = columns.get("id") or columns.get("ids"), columns.get("head") or columns.get("heads")
    if ids:
        is_word = [is_word_id(str(row_id)) for row_id in ids]
    elif heads and any(head not in _NO_HEAD for head in heads):
        is_word = [head not in _NO_HEAD for head in heads]
    else:  # a multiword token has no part of speech, and its two or more words follow it
        blank = ("_", upos_names.index("_")) if "_" in upos_names else ("_",)
        has_upos = [*(tag not in blank for tag in upos), False, False]
        is_word = [has_upos[index] or not all(has_upos[index + 1 : index + 3]) for index in range(len(upos))]
    if all(is_word):
        return record
    return record | {key: list(compress(values, is_word)) for key, values in columns.items()}


def _has_span_tags(counts: Counter[str]) -> bool:
    return any("-" in tag and "=" not in tag for tag in counts) and are_span_tags(counts)
