"""One direction of an LSTM over many sequences, for the CPU: arrays in, arrays out.

Sequence `s` has the rows `offsets[s]` to `offsets[s + 1] - 1`, and `order` lists the sequences to run, longest first,
so that those still running at a step are always the first few. Gates are in torch's order: input, forget, cell, output.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .matrix_kernels import multiply, read, round_rows, zeros
from .simd import LANES, inline, kernel, maximum, minimum, store_upto

# Sequences that step together: enough to reuse each weight, few enough to stay in the cache.
_BLOCK = 48


@kernel
def _factor(rows: int, depth: int, right: tuple) -> tuple:
    """Give a matrix of zeros, the place for its rounded rows if `right` has integers, and its `left` for `multiply`."""
    values, units, packed = zeros(rows, depth), np.ones(rows, np.float32), right[0]
    is_rough = packed.dtype.type(0.5) == 0
    pairs = zeros(rows, packed.shape[1]) if is_rough else values
    return (
        values,
        pairs.view(np.int32),
        (pairs.ravel().view(packed.dtype), np.int64(1), packed.shape[1], units),
        is_rough,
    )


@inline
def _tanh(x: Any) -> Any:
    """A rational minimax fit, as exact as float32 arithmetic allows."""
    x = maximum(-9.0, minimum(9.0, x))
    s = x * x
    above = 0.999999906 + s * (0.133731948 + s * (3.48657845e-3 + s * (2.04717753e-5 + s * 1.31841496e-8)))
    below = 1.0 + s * (0.467064916 + s * (0.025841966 + s * (3.27137982e-4 + s * 7.70263262e-7)))
    return x * above / below


@inline
def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * _tanh(0.5 * x)


@inline
def _gate(projected: Array, source: int, bias: Array, at: int, left: int) -> Any:
    return read(projected, source + at, left) + read(bias, at, left)


@inline
def _length(offsets: Array, sequence: int) -> int:
    return offsets[sequence + 1] - offsets[sequence]


@inline
def _row(offsets: Array, sequence: int, step: int, direction: int) -> int:
    return offsets[sequence + 1] - 1 - step if direction else offsets[sequence] + step


@kernel
def forward(
    projected: Array,
    index: Array,
    weights: tuple,
    bias: Array,
    head: tuple,
    offsets: Array,
    order: Array,
    direction: int,
    out: Array,
    gates: Array,
    cells: Array,
    previous: Array,
) -> None:
    """Write this direction's half of `out[row]`, from the input projection `projected[index[row]] + bias`.

    `weights` and `head` are packed. If `head` has columns, its product with the state is written in place of the state.
    Unless they are empty, `gates`, `cells` and `previous` (the state before each step) are filled for `backward`.
    """
    size, keep, scores, most = len(bias) // 4, len(gates) > 0, len(head[1]), min(_BLOCK, len(order))
    state, pairs, left, is_rough = _factor(most, size, weights)
    cell, sums = zeros(most, size), zeros(most, 4 * size)
    results, width = zeros(most, scores) if scores else state, out.shape[1] // 2
    for first in range(0, len(order), _BLOCK):
        block = order[first : first + _BLOCK]
        running = len(block)
        for step in range(_length(offsets, block[0])):
            while _length(offsets, block[running - 1]) <= step:
                running -= 1
            if step:
                multiply(left, running, weights, sums)
            for r in range(running):
                row = _row(offsets, block[r], step, direction)
                source, summed = index[row] * 4 * size, r * 4 * size
                for j in range(0, size, LANES):
                    # Reading no lanes gives zeros: there is no state before the first step.
                    n, own, m = size - j, r * size + j, size - j if step else 0
                    i = _sigmoid(_gate(projected, source, bias, j, n) + read(sums, summed + j, m))
                    f = _sigmoid(_gate(projected, source, bias, size + j, n) + read(sums, summed + size + j, m))
                    g = _tanh(_gate(projected, source, bias, 2 * size + j, n) + read(sums, summed + 2 * size + j, m))
                    o = _sigmoid(_gate(projected, source, bias, 3 * size + j, n) + read(sums, summed + 3 * size + j, m))
                    c = f * read(cell, own, m) + i * g
                    if keep:
                        at = row * 4 * size + j
                        store_upto(gates, at, i, n)
                        store_upto(gates, at + size, f, n)
                        store_upto(gates, at + 2 * size, g, n)
                        store_upto(gates, at + 3 * size, o, n)
                        store_upto(cells, row * size + j, c, n)
                        store_upto(previous, row * size + j, read(state, own, m), n)
                    store_upto(cell, own, c, n)
                    store_upto(state, own, o, n)
                # Apart from the gates, since one long chain of steps would keep the processor waiting.
                for j in range(0, size, LANES):
                    n, own = size - j, r * size + j
                    store_upto(state, own, read(state, own, n) * _tanh(read(cell, own, n)), n)
            if is_rough:
                round_rows(state, running, pairs, left[3])
            if scores:
                multiply(left, running, head, results)
            for r in range(running):
                to = (2 * _row(offsets, block[r], step, direction) + direction) * width
                for j in range(0, width, LANES):
                    store_upto(out, to + j, read(results, r * width + j, width - j), width - j)


@kernel
def backward(
    by_out: Array,
    weights: tuple,
    offsets: Array,
    order: Array,
    direction: int,
    gates: Array,
    cells: Array,
    by_gates: Array,
) -> None:
    """Write `by_gates[row]`, the gradient by the gates' inputs, from `by_out`, the gradient by `forward`'s `out`."""
    size, most = cells.shape[1], min(_BLOCK, len(order))
    current, pairs, left, is_rough = _factor(most, 4 * size, weights)
    by_state, by_cell = zeros(most, size), zeros(most, size)
    for first in range(0, len(order), _BLOCK):
        block, running = order[first : first + _BLOCK], 0
        for step in range(_length(offsets, block[0]) - 1, -1, -1):
            carried = running
            while running < len(block) and _length(offsets, block[running]) > step:
                running += 1
            for r in range(running):
                row = _row(offsets, block[r], step, direction)
                for j in range(0, size, LANES):
                    n, at, own = size - j, row * 4 * size + j, r * size + j
                    i, f = read(gates, at, n), read(gates, at + size, n)
                    g, o = read(gates, at + 2 * size, n), read(gates, at + 3 * size, n)
                    squashed = _tanh(read(cells, row * size + j, n))
                    # There is no cell before the first step, and no step after the last.
                    before = read(cells, (row - 1 + 2 * direction) * size + j, n if step else 0)
                    m = n if r < carried else 0
                    h = read(by_out, (2 * row + direction) * size + j, n) + read(by_state, own, m)
                    c = read(by_cell, own, m) + h * o * (1.0 - squashed * squashed)
                    store_upto(by_cell, own, c * f, n)
                    to = r * 4 * size + j
                    store_upto(current, to, c * g * i * (1.0 - i), n)
                    store_upto(current, to + size, c * before * f * (1.0 - f), n)
                    store_upto(current, to + 2 * size, c * i * (1.0 - g * g), n)
                    store_upto(current, to + 3 * size, h * squashed * o * (1.0 - o), n)
                for j in range(0, 4 * size, LANES):
                    n = 4 * size - j
                    store_upto(by_gates, row * 4 * size + j, read(current, r * 4 * size + j, n), n)
            if step:
                if is_rough:
                    round_rows(current, running, pairs, left[3])
                multiply(left, running, weights, by_state)


@kernel
def gather(by_gates: Array, index: Array, count: int) -> tuple[Array, Array]:
    """Give the gradient by each of the `count` rows of `projected`, and by `bias`."""
    width = by_gates.shape[1]
    by_projected, by_bias = np.zeros((count, width), np.float32), np.zeros(width, np.float32)
    for row in range(len(index)):
        for j in range(0, width, LANES):
            n, to = width - j, index[row] * width + j
            part = read(by_gates, row * width + j, n)
            store_upto(by_projected, to, read(by_projected, to, n) + part, n)
            store_upto(by_bias, j, read(by_bias, j, n) + part, n)
    return by_projected, by_bias
