"""Cutting a stream into chunks, which bound the memory of one run of the network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

Item = TypeVar("Item")

# A larger chunk shares more of the work on distinct words, and takes more memory.
WORDS_PER_CHUNK = 60_000
CHARACTERS_PER_CHUNK = 270_000
# Emissions, marginals and context features grow with words times states.
_SCORES_PER_CHUNK = 4_000_000


def words_per_chunk(num_states: int) -> int:
    """Return the number of words in a chunk for a CRF with `num_states` states."""
    return min(WORDS_PER_CHUNK, _SCORES_PER_CHUNK // num_states)


def in_chunks(
    items: Iterable[Item],
    size: int = WORDS_PER_CHUNK,
    length: Callable[[Any], int] = len,
    key: Callable[[Any], Any] | None = None,
) -> Iterator[list[Item]]:
    """Yield lists of items whose lengths add up to about `size`. Consecutive items with one `key` stay together."""
    chunk: list[Item] = []
    total = 0
    for item in items:
        if total >= size and chunk and (key is None or key(item) != key(chunk[-1])):
            yield chunk
            chunk, total = [], 0
        chunk.append(item)
        total += length(item) + 1
    if chunk:
        yield chunk


def document_chunks(lengths: Sequence[int], documents: Sequence[int], size: int) -> Iterator[slice]:
    """Yield slices of sentences whose `lengths` add up to about `size`.

    No slice splits a document, even if its sentences are not consecutive.
    """
    last_sentence = {document: index for index, document in enumerate(documents)}
    # `open_until[i]` is the last sentence of any document that starts before sentence `i`.
    open_until = [-1, *accumulate(map(last_sentence.__getitem__, documents), max)]
    blocks = list(accumulate(open_until[index] < index for index in range(len(documents))))
    for indices in in_chunks(range(len(documents)), size, lengths.__getitem__, blocks.__getitem__):
        yield slice(indices[0], indices[-1] + 1)
