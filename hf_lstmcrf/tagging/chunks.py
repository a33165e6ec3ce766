"""Cutting a stream into pieces that bound the memory of one run of the network."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

Item = TypeVar("Item")

# More words share more of the work on distinct words, and take more memory (about 1 kB each).
WORDS_PER_CHUNK = 120_000
CHARACTERS_PER_CHUNK = 550_000


def in_chunks(
    items: Iterable[Item],
    size: int = WORDS_PER_CHUNK,
    length: Callable[[Any], int] = len,
    key: Callable[[Any], Any] | None = None,
) -> Iterator[list[Item]]:
    """Gather whole items into lists whose lengths add up to about `size`. Neighbours of one `key` stay together."""
    group: list[Item] = []
    count = 0
    for item in items:
        if count >= size and (key is None or key(item) != key(group[-1])):
            yield group
            group, count = [], 0
        group.append(item)
        count += length(item) + 1
    if group:
        yield group


def document_ids(given: Any) -> list[Hashable]:
    """Give ids that compare by value, as a tensor's items do not. A sentence whose id is missing stands alone."""
    ids = (each.item() if hasattr(each, "item") else each for each in given)
    # NaN is not equal to itself, and pandas' NA does not say.
    return [each if each is not None and (each == each) is True else object() for each in ids]


def whole_documents(
    sentences: Sequence[Item], ids: Sequence[Hashable], size: int
) -> Iterator[tuple[Sequence[Item], Sequence[Hashable]]]:
    """Give passes of sentences with their documents' ids. None parts a document, wherever its sentences stand."""
    last = {document: number for number, document in enumerate(ids)}
    reach = [-1, *accumulate(map(last.__getitem__, ids), max)]
    stretch = list(accumulate(reach[number] < number for number in range(len(ids))))
    for numbers in in_chunks(range(len(ids)), size, lambda number: len(sentences[number]), stretch.__getitem__):  # type: ignore[arg-type]
        yield sentences[numbers[0] : numbers[-1] + 1], ids[numbers[0] : numbers[-1] + 1]
