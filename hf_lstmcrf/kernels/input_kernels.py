"""The kernels that make the LSTM's input on the CPU: rows of tables, the character convolution, and dropout.

The convolution has width 3. `table` `(characters, 3, filters)` is what each character adds to the filters from each
position of a window, so a window costs three look-ups. `char_ids` `(words, width)` is padded with 0.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .compiler import LANES, inline, kernel
from .lstm_kernels import tanh
from .matrix_kernels import multiply_packed
from .simd import load_masked, maximum, reduce_sum, splat, store_masked


@kernel
def dequantize_rows(table: Array, scales: Array, ids: Array, out: Array, column: int) -> None:
    """Write `table[ids] * scales[ids]` into `out` `(words, width)`, from `column` on."""
    for word in range(len(ids)):
        if not 0 <= ids[word] < min(len(table), len(scales)):
            raise IndexError("a word's id is out of range")
        row, scale, target = table[ids[word]], scales[ids[word]], out[word, column:]
        for j in range(len(row)):
            target[j] = row[j] * scale


@kernel
def compose_words(table: Array, scales: Array, piece_ids: Array, rms: float, out: Array, column: int) -> None:
    """Write the sum of each word's pieces `(words, sources, pieces)`, scaled to `rms`, into `out` from `column` on."""
    size = table.shape[1]
    for word in range(len(piece_ids)):
        for source in range(piece_ids.shape[1]):
            target = out[word, column + source * size :]
            for j in range(size):
                target[j] = 0
            for piece in piece_ids[word, source]:
                if not 0 <= piece < min(len(table), len(scales)):
                    raise IndexError("a piece's id is out of range")
                row, scale = table[piece], scales[piece]
                for j in range(size if piece else 0):
                    target[j] += row[j] * scale
            squares = splat(np.float32(0), LANES)
            for j in range(0, size, LANES):
                part = load_masked(target, j, LANES, size - j)
                squares += part * part
            factor = np.float32(rms * np.sqrt(size) / max(np.sqrt(reduce_sum(squares)), 1e-12))
            for j in range(size):
                target[j] *= factor


@kernel
def project_words(tables: tuple, vector_ids: Array, char_ids: Array, piece_ids: Array, out: Array) -> None:
    """Embed words as the model's `Encoder` does in evaluation, and write their input projections into `out`.

    `tables` is `(vectors, pieces, rms, learned, characters, shapes, weight_ih, unknown_id)`. `characters` is the
    convolution's table, `weight_ih` is from `pack_right`, and each other table comes with its rows' scales.
    """
    vectors, pieces, rms, learned, characters, shapes, weight_ih, unknown_id = tables
    filters, pieces_at = characters.shape[2], vectors[0].shape[1]
    learned_at = pieces_at + piece_ids.shape[1] * pieces[0].shape[1]
    filters_at = learned_at + learned[0].shape[1]
    embeddings = np.empty((len(vector_ids), filters_at + filters + shapes[0].shape[1]), np.float32)
    learned_ids, shape_ids = np.empty_like(vector_ids), np.empty_like(vector_ids)
    pooled = max_pool(characters, char_ids)
    for word in range(len(vector_ids)):
        learned_ids[word] = vector_ids[word] if vector_ids[word] < len(learned[0]) else unknown_id
        shape_ids[word] = char_ids[word, 0]
        for j in range(0, filters, LANES):
            activations = tanh(load_masked(pooled, word * filters + j, LANES, filters - j))
            store_masked(embeddings, word * embeddings.shape[1] + filters_at + j, activations, filters - j)
    dequantize_rows(*vectors, vector_ids, embeddings, np.int64(0))
    compose_words(*pieces, piece_ids, rms, embeddings, pieces_at)
    dequantize_rows(*learned, learned_ids, embeddings, learned_at)
    dequantize_rows(*shapes, shape_ids, embeddings, filters_at + filters)
    multiply_packed(embeddings, weight_ih, out)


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
    """Return each filter's maximum over each word's windows, `(words, filters)`."""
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
