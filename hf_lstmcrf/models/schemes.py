"""Tag schemes: what a tag's name means, the spans that tags mark, and the CRF's states and legal transitions."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

OUTSIDE = "O"
# The label id of a word whose tag is unknown.
IGNORE_INDEX = -100
NO_PATH = "a sequence has no possible path: a score is NaN or inf, or every legal path scores -inf"

# The prefixes of all schemes (IOB, BIOES, BILOU, BMES), each with its BIOES equivalent.
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Span(NamedTuple):
    """An entity of `type` that covers the words `start` to `end - 1`."""

    start: int
    end: int
    type: str


@lru_cache(maxsize=8192)
def split_tag(tag: str) -> tuple[str, str] | None:
    """Return a tag's role (B, I, O, E or S) and its entity type, or None for a plain tag such as `NOUN`."""
    if tag == OUTSIDE:
        return OUTSIDE, ""
    prefix, _, entity_type = tag.partition("-")
    return (_ROLES[prefix], entity_type) if prefix in _ROLES else None


def join_tag(role: str, entity_type: str) -> str:
    """Return the tag with this role and entity type."""
    return f"{role}-{entity_type}" if entity_type else role


def marks_spans(labels: Iterable[str]) -> bool:
    """Return whether a set of labels marks spans, rather than classifying each word on its own."""
    labels = set(labels)
    # Bare letters such as U and L (upper and lower case) are plain classes. They mark spans only beside B or I, or
    # beside O if none of them (M, L) would need a B before it.
    are_plain_letters = bool(labels) and labels <= set("MELSUO" if labels & {"M", "L"} else "MELSU")
    return not are_plain_letters and all(split_tag(label) is not None for label in labels)


def types_of(labels: Sequence[str]) -> set[str]:
    """Return the entity types of span labels, or plain labels as they are."""
    if not marks_spans(labels):
        return set(labels)
    return {entity_type for role, entity_type in _split_tags(labels) if role != OUTSIDE}


def _split_tags(labels: Sequence[str]) -> list[tuple[str, str]]:
    return [parts for parts in map(split_tag, labels) if parts is not None]


def find_spans(tags: Sequence[str]) -> list[Span]:
    """Return the spans that tags of any scheme mark. As in conlleval, a tag that cannot continue a span opens one.

    Raises:
        ValueError: If a tag is not a span tag.
    """
    spans: list[Span] = []
    is_open = False
    for position, tag in enumerate(tags):
        if tag == OUTSIDE:
            is_open = False
            continue
        parts = split_tag(tag)
        if parts is None:
            raise ValueError(f"{tag!r} does not mark a span")
        role, entity_type = parts
        if is_open and role in "IE" and entity_type == spans[-1].type:
            spans[-1] = Span(spans[-1].start, position + 1, entity_type)
        else:
            spans.append(Span(position, position + 1, entity_type))
        is_open = role in "BI"
    return spans


def word_spans(tags: Sequence[str | None]) -> list[Span]:
    """Return each plain tag that is known as a span of one word."""
    return [Span(index, index + 1, tag) for index, tag in enumerate(tags) if tag]


def write_iob2(spans: Iterable[Span], length: int) -> list[str]:
    """Return the IOB2 tags of a sentence of `length` words with these spans."""
    tags = [OUTSIDE] * length
    for start, end, entity_type in spans:
        tags[start:end] = [join_tag("B", entity_type)] + [join_tag("I", entity_type)] * (end - start - 1)
    return tags


def legal_transitions(labels: Sequence[str]) -> np.ndarray:
    """Return `legal` `(labels + 1, labels + 1)`, where `legal[i, j]` is true if label `j` may follow label `i`.

    The last row stands for the start of a sentence, and the last column for its end.
    """
    if not marks_spans(labels):
        return np.ones((len(labels) + 1, len(labels) + 1), bool)
    # The start and the end of a sentence behave like O.
    roles, types = _roles_and_types([*labels, OUTSIDE])
    leaves_open, continues = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
    must_continue = leaves_open & ({"E", "S"} <= set(roles))  # the scheme marks each span's end
    may_open = ~continues | ~np.isin(types, types[roles == "B"])  # without B-X, as in IO, I-X opens a span
    return _continues(roles, types) | (~must_continue[:, None] & may_open)


def _roles_and_types(labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each span label's role, and a number for its type."""
    roles, type_names = map(np.array, zip(*_split_tags(labels), strict=True))
    return roles, np.unique(type_names, return_inverse=True)[1]


def _continues(roles: np.ndarray, types: np.ndarray) -> np.ndarray:
    """Return `(labels, labels)`, true where the second label goes on with the span of the first."""
    return np.isin(roles, ["B", "I"])[:, None] & np.isin(roles, ["I", "E"]) & (types[:, None] == types)


class States:
    """The states of a tagger's CRF, and the label that each stands for.

    IOB2 labels are expanded to BIOES, which scores better and makes an entity exactly one sequence of states. The
    labels come first, followed by a closing state for each but O: S-X for B-X, and E-X for I-X. Other labels are
    their own states.

    Attributes:
        names: The states' names.
        state_to_label: `(states,)`, each state's label id.
        legal: The `legal_transitions` of the states.
        legal_labels: The `legal_transitions` of the labels.
        is_inside: `(states,)`, true for every state but O.
        types: Each state's entity type or plain tag, and None for the O of span labels.
        continues: `(states, states)`, true where the second state goes on with the span of the first.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self.names = list(labels)
        state_to_label, opening_labels = list(range(len(labels))), list(range(len(labels)))
        tags = _split_tags(labels) if marks_spans(labels) else []
        begin_labels = {entity_type: label for label, (role, entity_type) in enumerate(tags) if role == "B"}
        if all(role in "OB" or (role == "I" and entity_type in begin_labels) for role, entity_type in tags):
            for label, (role, entity_type) in enumerate(tags):
                if role != OUTSIDE:
                    self.names.append(join_tag("S" if role == "B" else "E", entity_type))
                    state_to_label.append(label)
                    opening_labels[label] = begin_labels[entity_type]
        self.state_to_label, self._opening_labels = np.array(state_to_label), np.array(opening_labels)
        self.legal, self.legal_labels = legal_transitions(self.names), legal_transitions(labels)
        self.is_inside = np.array(self.names) != OUTSIDE
        self.types: list[str | None] = list(self.names)
        self.continues = np.zeros((len(self.names),) * 2, bool)
        if tags:
            self.types = [None if role == OUTSIDE else entity_type for role, entity_type in _split_tags(self.names)]
            self.continues = _continues(*_roles_and_types(self.names))

    def by_label(self, labels: Sequence[str]) -> dict[tuple[str, bool], int]:
        """Return each state's index, keyed by its label's name in `labels` and by whether it is the closing state."""
        return {(labels[label], state >= len(labels)): state for state, label in enumerate(self.state_to_label)}

    def repair(self, label_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return `label_ids` `(words,)` with B-X for each I-X that opens an entity, as conlleval reads it.

        `offsets` `(sentences + 1,)` are the bounds of the sentences.
        """
        previous = np.concatenate([[0], label_ids])
        previous[offsets] = len(self._opening_labels)  # the row of the sentence start
        previous = previous[:-1]
        known = np.flatnonzero((label_ids != IGNORE_INDEX) & (previous != IGNORE_INDEX))
        illegal = known[~self.legal_labels[previous[known], label_ids[known]]]
        repaired = label_ids.copy()
        repaired[illegal] = self._opening_labels[label_ids[illegal]]
        return repaired


@lru_cache(maxsize=32)
def states_of(labels: tuple[str, ...]) -> States:
    """Return the states for `labels`, from a cache."""
    return States(labels)
