"""The kernels that make the LSTM's input on the CPU: the character convolution, and dropout.

The convolution has width 3. `table` `(characters, 3, filters)` is what each character adds to the filters from each
position of a window, so a window costs three look-ups. `char_ids` `(words, width)` is padded with 0.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .compiler import LANES, inline, kernel
from .simd import load_masked, maximum, splat, store_masked


@kernel
def compact_alphabet(char_ids: Array, alphabet_size: int) -> tuple[Array, Array]:
    """Return the ids that occur `(characters,)`, and `char_ids` as indices into them. Padding stays 0."""
    if char_ids.shape[1] < 3 or alphabet_size < 1:
        raise ValueError("the character convolution needs an alphabet and at least 3 ids a word")
    new_ids, used, count = np.zeros(alphabet_size, np.int64), np.zeros(alphabet_size, np.int64), 1
    compacted = np.zeros(char_ids.shape, np.int64)
    for word in range(len(char_ids)):
        for position in range(char_ids.shape[1]):
            old = char_ids[word, position]
            if not 0 <= old < alphabet_size:
                raise IndexError("a character's id is out of range")
            if old and not new_ids[old]:
                new_ids[old], used[count] = count, old
                count += 1
            compacted[word, position] = new_ids[old]
    return used[:count], compacted


@inline
def _count_windows(char_ids: Array, word: int) -> int:
    """Return the number of windows that end before the word's padding, and at least 1."""
    count = 1
    while count + 2 < char_ids.shape[1] and char_ids[word, count + 2] != 0:
        count += 1
    return count


@inline
def _convolve(table: Array, char_ids: Array, word: int, window: int, j: int) -> Any:
    """Return one register of a window's filter values, from filter `j` on."""
    filters = table.shape[2]
    return (
        load_masked(table, 3 * char_ids[word, window] * filters + j, LANES, filters - j)
        + load_masked(table, (3 * char_ids[word, window + 1] + 1) * filters + j, LANES, filters - j)
        + load_masked(table, (3 * char_ids[word, window + 2] + 2) * filters + j, LANES, filters - j)
    )


@kernel
def max_pool(table: Array, char_ids: Array) -> Array:
    """Return each filter's maximum over each word's windows, `(words, filters)`. The ids are `compact_alphabet`'s."""
    filters = table.shape[2]
    pooled = np.empty((len(char_ids), filters), np.float32)
    for word in range(len(char_ids)):
        windows = _count_windows(char_ids, word)
        for j in range(0, filters, LANES):
            highest = splat(np.float32(-np.inf), LANES)
            for window in range(windows):
                highest = maximum(highest, _convolve(table, char_ids, word, window, j))
            store_masked(pooled, word * filters + j, highest, filters - j)
    return pooled


@kernel
def max_pool_backward(table: Array, char_ids: Array, pooled: Array, grad_pooled: Array) -> Array:
    """Return the gradient of `table`. `grad_pooled` `(words, filters)` goes to the first window with the maximum."""
    filters = table.shape[2]
    grad_table = np.zeros(table.shape, np.float32)
    values, argmax = np.empty(filters, np.float32), np.zeros(filters, np.int32)
    for word in range(len(char_ids)):
        argmax[:] = 0
        for window in range(_count_windows(char_ids, word) - 1, -1, -1):
            for j in range(0, filters, LANES):
                store_masked(values, j, _convolve(table, char_ids, word, window, j), filters - j)
            for j in range(filters):
                argmax[j] = window if values[j] == pooled[word, j] else argmax[j]
        for j in range(filters):
            for k in range(3):
                grad_table[char_ids[word, argmax[j] + k], k, j] += grad_pooled[word, j]
    return grad_table


@kernel
def dropout(values: Array, seed: int, probability: float) -> Array:
    """Return `values` `(size,)` with each zeroed at `probability` and the rest scaled up. The seed fixes the mask.

    Torch's own dropout draws a float64 for each value, which slows a training step by a sixth.
    """
    out = np.empty_like(values)
    threshold, scale = np.uint32(probability * 2**32), np.float32(1 / (1 - probability))
    for index in range(len(values)):
        # MurmurHash3's mixing of a counter: unlike a random generator, it vectorises.
        x = np.uint32(index + seed)
        x = np.uint32(np.uint32(x ^ (x >> 16)) * np.uint32(0x85EBCA6B))
        x = np.uint32(np.uint32(x ^ (x >> 13)) * np.uint32(0xC2B2AE35))
        out[index] = values[index] * scale if x >= threshold else 0
    return out
