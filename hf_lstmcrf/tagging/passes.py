"""Cutting a stream into pieces that bound the memory of one run of the network."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")

# More words share more of the work on distinct words, and take more memory (about 2 kB each).
WORDS_A_PASS = 50_000


def in_passes(
    items: Iterable[Item], size: int = WORDS_A_PASS, length: Callable[[Any], int] = len
) -> Iterator[list[Item]]:
    """Gather whole items into lists whose lengths add up to about `size`."""
    group: list[Item] = []
    count = 0
    for item in items:
        group.append(item)
        count += length(item) + 1
        if count >= size:
            yield group
            group, count = [], 0
    if group:
        yield group
