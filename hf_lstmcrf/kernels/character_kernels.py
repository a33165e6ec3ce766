"""The character convolution for the CPU: arrays in, arrays out.

`table[id, k]` is what a character adds to the filters from place `k` of a window, so a window costs three look-ups.
"""

import numpy as np
from numpy import ndarray as Array

from .simd import LANES, inline, kernel, load_upto, maximum, splat, store_upto


@kernel
def renumber(ids: Array, alphabet: int) -> tuple[Array, Array]:
    """Give the ids that are in use, and `ids` as places among those. Padding stays 0."""
    places, used, count = np.zeros(alphabet, np.int64), np.zeros(alphabet, np.int64), 1
    numbers = np.zeros(ids.shape, np.int64)
    for word in range(len(ids)):
        for at in range(ids.shape[1]):
            old = ids[word, at]
            if not 0 <= old < alphabet:
                raise IndexError("a character's id is out of range")
            if old and not places[old]:
                places[old], used[count] = count, old
                count += 1
            numbers[word, at] = places[old]
    return used[:count], numbers


@inline
def _windows(ids: Array, word: int) -> int:
    count = 1
    while count + 2 < ids.shape[1] and ids[word, count + 2] != 0:
        count += 1
    return count


@inline
def _window(table: Array, ids: Array, word: int, at: int, j: int) -> object:
    filters = table.shape[2]
    return (
        load_upto(table, 3 * ids[word, at] * filters + j, LANES, filters - j)
        + load_upto(table, (3 * ids[word, at + 1] + 1) * filters + j, LANES, filters - j)
        + load_upto(table, (3 * ids[word, at + 2] + 2) * filters + j, LANES, filters - j)
    )


@kernel
def forward(table: Array, ids: Array) -> Array:
    """Give each word's highest value of each filter."""
    filters = table.shape[2]
    out = np.empty((len(ids), filters), np.float32)
    for word in range(len(ids)):
        windows = _windows(ids, word)
        for j in range(0, filters, LANES):
            top = splat(np.float32(-np.inf), LANES)
            for at in range(windows):
                top = maximum(top, _window(table, ids, word, at, j))
            store_upto(out, word * filters + j, top, filters - j)
    return out


@kernel
def backward(table: Array, ids: Array, out: Array, by_out: Array) -> Array:
    """Give the gradient by `table`: each filter's goes to the first window that reached its highest value."""
    filters = table.shape[2]
    by_table = np.zeros(table.shape, np.float32)
    values, chosen = np.empty(filters, np.float32), np.zeros(filters, np.int32)
    for word in range(len(ids)):
        chosen[:] = 0
        for at in range(_windows(ids, word) - 1, -1, -1):
            for j in range(0, filters, LANES):
                store_upto(values, j, _window(table, ids, word, at, j), filters - j)
            for j in range(filters):
                chosen[j] = at if values[j] == out[word, j] else chosen[j]
        for j in range(filters):
            for k in range(3):
                by_table[ids[word, chosen[j] + k], k, j] += by_out[word, j]
    return by_table
