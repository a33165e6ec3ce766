"""Which tag may follow which, derived from the label names alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .schemes import OUTSIDE, join_tag, marks_spans, split_tag

UNKNOWN = -100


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
        known = np.flatnonzero((labels != UNKNOWN) & (before != UNKNOWN))
        wrong = known[~self._legal_labels[before[known], labels[known]]]
        mended = labels.copy()
        mended[wrong] = self._openers[labels[wrong]]
        return mended


@lru_cache(maxsize=32)
def states_of(labels: tuple[str, ...]) -> States:
    """Give the states for `labels`, built once."""
    return States(labels)
