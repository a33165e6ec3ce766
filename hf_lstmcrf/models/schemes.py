"""Tag schemes: what a tag's name means, and the spans that a run of tags stands for."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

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
