"""What CoNLL-U adds to a column file: fixed columns, rows that are not words, and tags among the MISC keys."""

import re
from collections import Counter
from collections.abc import Sequence

from ..errors import InputError
from ..models.schemes import OUTSIDE
from .fields import Row
from .layout import Layout, infer_layout
from .spelling import are_span_tags
from .tagged import ReadOptions

_TITLES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_ID = re.compile(r"\d+([-.]\d+)?")


def is_conllu(columns: Sequence[Counter[str]]) -> bool:
    return (
        len(columns) == len(_TITLES)
        and all(map(_ID.fullmatch, columns[0]))
        and all(head == "_" or head.isdecimal() for head in columns[_TITLES.index("head")])
    )


def conllu_layout(name: str, rows: dict[str, Row], options: ReadOptions) -> tuple[Layout, list[str]]:
    """Choose the columns of the words' rows, and name them. A MISC key that is chosen is added to the rows."""
    notes = {misc: dict(pair.partition("=")[::2] for pair in misc.split("|")) for *_, misc in rows.values()}
    values: dict[str, Counter[str]] = {}
    for pairs in notes.values():
        for key, value in pairs.items():
            values.setdefault(key, Counter())[value] += 1
    span_keys = [key for key, counts in values.items() if any("-" in tag for tag in counts) and are_span_tags(counts)]
    others = ["xpos", *span_keys]

    chosen = options.tag_column or "upos"
    key = next((key for key in values if key.lower() == str(chosen).lower() and key.lower() not in _TITLES), "")
    titles = _TITLES
    if key:
        absent = OUTSIDE if are_span_tags(values[key]) else "_"
        rows.update({line: (*row, notes[row[-1]].get(key, absent)) for line, row in rows.items()})
        titles = [*_TITLES, key.lower()]
    elif str(chosen).lower() not in _TITLES and not str(chosen).lstrip("-").isdecimal():
        raise InputError(f"{name}: has no column or MISC key {chosen}; --tag-column can be upos, {', '.join(others)}")
    named = ReadOptions(token_column=options.token_column or "form", tag_column=chosen)
    layout = infer_layout(name, [Counter()] * len(titles), titles, named)
    if all(row[layout.tags] == "_" for row in rows.values()):
        raise InputError(f"{name}: {titles[layout.tags]} is empty; --tag-column can be {', '.join(others)} or another")
    if options.tag_column:
        return layout, titles
    return layout._replace(other_tags=list(range(len(titles), len(titles) + len(others)))), [*titles, *others]
