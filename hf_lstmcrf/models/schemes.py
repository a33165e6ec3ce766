"""Tag schemes: what a tag's name means, and the spans that a run of tags stands for."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

OUTSIDE = "O"

# Every scheme's prefix, as its role in BIOES.
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Span(NamedTuple):
    """The words `start` to `end - 1` form one entity of `type`."""

    start: int
    end: int
    type: str


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str] | None:
    """Give a tag's role (one of B, I, O, E and S) and its type, or None for a plain tag such as `NOUN`."""
    if tag == OUTSIDE:
        return OUTSIDE, ""
    prefix, _, kind = tag.partition("-")
    return (_ROLES[prefix], kind) if prefix in _ROLES else None


def marks_spans(labels: Iterable[str]) -> bool:
    """Say whether a set of labels marks spans, as opposed to giving each word a class of its own."""
    labels = set(labels)
    # Bare letters such as U and L (upper and lower case) are classes, unless B or I stands among them, or O with no
    # letter that needs a B before it.
    only_letters = bool(labels) and labels <= set("MELSUO" if labels & {"M", "L"} else "MELSU")
    return not only_letters and all(split_tag(label) is not None for label in labels)


def types_of(labels: Sequence[str]) -> set[str]:
    """Give the types of span labels, or plain labels themselves."""
    if not marks_spans(labels):
        return set(labels)
    return {parts[1] for label in labels if label != OUTSIDE and (parts := split_tag(label))}


def join_tag(role: str, kind: str) -> str:
    """Undo `split_tag`."""
    return f"{role}-{kind}" if kind else role


def find_spans(tags: Sequence[str]) -> list[Span]:
    """Read span tags of any scheme as conlleval does: a tag that cannot continue a span opens a new one."""
    spans: list[Span] = []
    is_open = False
    for position, tag in enumerate(tags):
        if tag == OUTSIDE:
            is_open = False
            continue
        parts = split_tag(tag)
        if parts is None:
            raise ValueError(f"{tag!r} does not mark a span")
        role, kind = parts
        if is_open and role in "IE" and kind == spans[-1].type:
            spans[-1] = Span(spans[-1].start, position + 1, kind)
        else:
            spans.append(Span(position, position + 1, kind))
        is_open = role in "BI"
    return spans


def write_iob2(spans: Iterable[Span], length: int) -> list[str]:
    """Give the IOB2 tags of a sentence of `length` words."""
    tags = [OUTSIDE] * length
    for start, end, kind in spans:
        tags[start:end] = [join_tag("B", kind)] + [join_tag("I", kind)] * (end - start - 1)
    return tags


# Which tag may follow which, derived from the label names alone.


IGNORE_INDEX = -100


def _split(labels: Sequence[str]) -> list[tuple[str, str]]:
    return [parts for parts in map(split_tag, labels) if parts is not None]


def legal_transitions(labels: Sequence[str]) -> np.ndarray:
    """Give `legal[i, j]`, true if tag `j` may follow tag `i`. The last row is the start, the last column the end."""
    if not marks_spans(labels):
        return np.ones((len(labels) + 1, len(labels) + 1), bool)
    tags = _split(labels)
    has_begin = {kind for role, kind in tags if role == "B"}
    marks_ends = {"E", "S"} <= {role for role, _ in tags}

    def is_legal(role: str, kind: str, next_role: str, next_kind: str) -> bool:
        if role in "BI" and next_role in "IE" and kind == next_kind:
            return True
        if role in "BI" and marks_ends:
            return False
        return next_role not in "IE" or next_kind not in has_begin

    tags.append((OUTSIDE, ""))
    return np.array([[is_legal(*first, *second) for second in tags] for first in tags])


class States:
    """The states of a tagger's chain, and the label that each stands for.

    IOB2 labels run as BIOES, in which the last word of an entity is marked: that scores better, and makes an entity
    one run of states. The labels come first, then a closing twin for each but O. Other labels are their own states.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self.names = list(labels)
        owners, openers = list(range(len(labels))), list(range(len(labels)))
        tags = _split(labels) if marks_spans(labels) else []
        if all(role in "OB" or (role == "I" and ("B", kind) in tags) for role, kind in tags):
            for label, (role, kind) in enumerate(tags):
                if role != OUTSIDE:
                    self.names.append(join_tag("S" if role == "B" else "E", kind))
                    owners.append(label)
                    openers[label] = tags.index(("B", kind))
        self.labels = np.array(owners)
        self.legal = legal_transitions(self.names)
        self.is_inside = np.array(self.names) != OUTSIDE
        self._openers, self._legal_labels = np.array(openers), legal_transitions(labels)

    def mend(self, labels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Read an `I-` label that opens an entity as `B-`, as conlleval does. `offsets` bounds the sentences."""
        before = np.concatenate([[0], labels])
        before[offsets] = len(self._openers)
        before = before[:-1]
        known = np.flatnonzero((labels != IGNORE_INDEX) & (before != IGNORE_INDEX))
        wrong = known[~self._legal_labels[before[known], labels[known]]]
        mended = labels.copy()
        mended[wrong] = self._openers[labels[wrong]]
        return mended


@lru_cache(maxsize=32)
def states_of(labels: tuple[str, ...]) -> States:
    """Give the states for `labels`, built once."""
    return States(labels)
