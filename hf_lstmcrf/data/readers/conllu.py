"""What CoNLL-U adds to a column file: fixed columns, rows that are not words, and tags among the MISC keys."""

import re
from collections import Counter
from collections.abc import Sequence

from ...messages import InputError
from ...models.schemes import OUTSIDE
from ..tagged import ReadOptions
from ..tags import are_span_tags
from .column_roles import ColumnRoles, infer_roles, spell_title
from .fields import Row

_TITLES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_ID = re.compile(r"\d+([-.]\d+)?")


def is_conllu(columns: Sequence[Counter[str]]) -> bool:
    return (
        len(columns) == len(_TITLES)
        and all(map(_ID.fullmatch, columns[0]))
        and all(head == "_" or head.isdecimal() for head in columns[_TITLES.index("head")])
    )


def is_conllu_plus(columns: Sequence[Counter[str]]) -> bool:
    """Recognise further columns after the ten. A root or a multiword token tells them from CoNLL-2009's."""
    ten = columns[: len(_TITLES)]
    return is_conllu(ten) and ("0" in ten[_TITLES.index("head")] or not all(map(str.isdecimal, ten[0])))


def conllu_layout(name: str, rows: dict[str, Row], options: ReadOptions) -> tuple[ColumnRoles, list[str]]:
    """Choose the columns of the words' rows, and name them. A MISC key that is chosen is added to the rows."""
    misc, width = _TITLES.index("misc"), max(map(len, rows.values()), default=len(_TITLES))
    titles = [*_TITLES, *map(str, range(len(_TITLES) + 1, width + 1))]
    last = {titles[at]: Counter(row[at] for row in rows.values()) for at in range(misc, width)}
    notes = {cell: dict(pair.partition("=")[::2] for pair in cell.split("|")) for cell in last["misc"]}
    values: dict[str, Counter[str]] = {}
    for pairs in notes.values():
        for key, value in pairs.items():
            values.setdefault(key, Counter())[value] += 1
    chosen, *others = [title for title, counts in last.items() if _has_spans(counts)] + ["upos", "xpos"]
    others += [key for key, counts in values.items() if _has_spans(counts)]
    choices, chosen = ", ".join([chosen, *others]), str(options.tag_column or chosen)
    key = next((key for key in values if key.lower() == chosen.lower() and key.lower() not in _TITLES), "")
    if key:
        absent = OUTSIDE if are_span_tags(values[key]) else "_"
        rows.update({line: (*row, notes[row[misc]].get(key, absent)) for line, row in rows.items()})
        titles = [*titles, spell_title(key)]
    elif chosen.lower() not in _TITLES and not chosen.lstrip("-").isdecimal():
        raise InputError(f"{name}: has no column or MISC key {chosen}; --tag-column can be {choices}")
    named = ReadOptions(token_column=options.token_column or "form", tag_column=chosen)
    layout = infer_roles(name, [Counter()] * len(titles), titles, named)
    if all(row[layout.tags] == "_" for row in rows.values()):
        raise InputError(f"{name}: {titles[layout.tags]} is empty; --tag-column can be {', '.join(others)} or another")
    if options.tag_column:
        return layout, titles
    return layout._replace(other_tags=list(range(len(titles), len(titles) + len(others)))), [*titles, *others]


def _has_spans(counts: Counter[str]) -> bool:
    return any("-" in tag and "=" not in tag for tag in counts) and are_span_tags(counts)
