"""One direction of an LSTM over many sequences, for the CPU: arrays in, arrays out.

Sequence `s` has the rows `offsets[s]` to `offsets[s + 1] - 1`, and `order` lists the sequences to run, longest first,
so that those still running at a step are always the first few. Gates are in torch's order: input, forget, cell, output.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .simd import (
    LANES,
    add_products,
    inline,
    kernel,
    load,
    load_upto,
    maximum,
    minimum,
    splat,
    store,
    store_upto,
    to_floats,
)

# Six rows of sums this wide, and one row of weights, fill the vector registers.
_PANEL = 64 if LANES == 16 else 16
# Sequences that step together: enough to reuse each weight, few enough to stay in the cache.
_BLOCK = 48
# The integer that stands for a state of 1, and for the length of the longest input.
_ONE = 32000


@kernel
def _zeros(rows: int, columns: int) -> Array:
    """Give a matrix that starts on a cache line."""
    flat = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.int64(flat.ctypes.data) % 64) % 64 // 4
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def _pack(matrix: Array) -> Array:
    """Cut a matrix into panels of `_PANEL` columns, one below the other."""
    depth, columns = matrix.shape
    panels = (columns + _PANEL - 1) // _PANEL
    packed = _zeros(panels * depth, _PANEL)
    for panel in range(panels):
        for k in range(depth):
            for j in range(min(_PANEL, columns - panel * _PANEL)):
                packed[panel * depth + k, j] = matrix[k, panel * _PANEL + j]
    return packed


@kernel
def _pack_pairs(weights: Array, longest: float) -> tuple[Array, float]:
    """Round `weights.T` to int16 and pack it. Give it and the value of 1 in a sum.

    No product with a row of length up to `longest` times `_ONE` overflows, by Cauchy and Schwarz.
    """
    reach = np.sqrt((weights * weights).sum(axis=1).max()) * longest * _ONE
    unit = max(np.abs(weights).max() / _ONE, reach / 2e9, 1e-30)
    rounded = np.zeros((len(weights), (weights.shape[1] + 1) // 2 * 2), np.int16)
    for i in range(len(weights)):
        for j in range(weights.shape[1]):
            rounded[i, j] = np.rint(weights[i, j] / unit)
    return _pack(rounded.view(np.float32).T).view(np.int32), unit / _ONE


@inline
def _multiply(left: Array, rows: int, packed: Array, out: Array, scale: float) -> None:
    """Set `out[:rows] = left[:rows] @ matrix * scale`. One more row of each may be used."""
    depth, width = left.shape[1], out.shape[1]
    for panel in range(len(packed) // depth):
        first, r = panel * depth * _PANEL, 0
        while r < rows:
            a = b = c = d = e = f = splat(left.dtype.type(0), _PANEL)
            at = r * width + panel * _PANEL
            if rows - r > 4:
                for k in range(depth):
                    weights = load(packed, first + k * _PANEL, _PANEL)
                    row = np.uint64(r)  # unsigned, which spares numba's test for a negative index
                    a = add_products(a, weights, left[row, k])
                    b = add_products(b, weights, left[row + np.uint64(1), k])
                    c = add_products(c, weights, left[row + np.uint64(2), k])
                    d = add_products(d, weights, left[row + np.uint64(3), k])
                    e = add_products(e, weights, left[row + np.uint64(4), k])
                    f = add_products(f, weights, left[row + np.uint64(5), k])
                store(out, at + 2 * width, to_floats(c) * scale)
                store(out, at + 3 * width, to_floats(d) * scale)
                store(out, at + 4 * width, to_floats(e) * scale)
                store(out, at + 5 * width, to_floats(f) * scale)
                r += 6
            else:
                for k in range(depth):
                    weights = load(packed, first + k * _PANEL, _PANEL)
                    a = add_products(a, weights, left[r, k])
                    b = add_products(b, weights, left[r + 1, k])
                r += 2
            store(out, at, to_floats(a) * scale)
            store(out, at + width, to_floats(b) * scale)


@inline
def _round_rows(values: Array, rows: int, factor: float, rounded: Array) -> None:
    for r in range(rows):
        for j in range(values.shape[1]):
            rounded[r, j] = np.int32(np.rint(values[r, j] * np.float32(factor)))


@kernel
def project(inputs: Array, longest: float, weights: Array, out: Array) -> None:
    """Write `inputs @ weights.T` by 16-bit integers, for rows of length up to `longest`.

    `out` has one more row, and columns up to a multiple of 64.
    """
    paired, scale = _pack_pairs(weights, 1.0)
    rounded = np.zeros((2 * _BLOCK + 1, (inputs.shape[1] + 1) // 2 * 2), np.int16)
    for first in range(0, len(inputs), 2 * _BLOCK):
        rows = min(2 * _BLOCK, len(inputs) - first)
        _round_rows(inputs[first:], rows, _ONE / longest, rounded)
        _multiply(rounded.view(np.int32), rows, paired, out[first:], scale * longest)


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
def _read(array: Array, at: int, left: int) -> Any:
    return load_upto(array, at, LANES, left)


@inline
def _gate(projected: Array, source: int, sums: Array, own: int, bias: Array, at: int, left: int) -> Any:
    return _read(projected, source + at, left) + _read(sums, own + at, left) + _read(bias, at, left)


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
    weights: Array,
    bias: Array,
    offsets: Array,
    order: Array,
    direction: int,
    out: Array,
    gates: Array,
    cells: Array,
    previous: Array,
    in_integers: bool,
) -> None:
    """Write this direction's half of `out[row]`, from the input projection `projected[index[row]] + bias`.

    Unless they are empty, `gates`, `cells` and `previous` (the state before each step) are filled for `backward`.
    `in_integers` rounds the recurrent product's factors to 16 bits, which halves its time and errs by about 1e-4.
    """
    size, keep = weights.shape[1], len(gates) > 0
    if in_integers:
        packed, (paired, scale) = _zeros(0, 0), _pack_pairs(weights, np.sqrt(size))
    else:
        packed, paired, scale = _pack(weights.T), np.empty((0, 0), np.int32), 1.0
    width = (4 * size + _PANEL - 1) // _PANEL * _PANEL
    most = min(_BLOCK, len(order)) + 1
    rounded = np.zeros((most, (size + 1) // 2 * 2), np.int16)
    pairs = rounded.view(np.int32)
    sums = _zeros(most, width)
    for first in range(0, len(order), _BLOCK):
        block = order[first : first + _BLOCK]
        state, cell, running = _zeros(most, size), _zeros(most, size), len(block)
        for step in range(_length(offsets, block[0])):
            while _length(offsets, block[running - 1]) <= step:
                running -= 1
            if step and in_integers:
                _round_rows(state, running, _ONE, rounded)
                _multiply(pairs, running, paired, sums, scale)
            elif step:
                _multiply(state, running, packed, sums, 1.0)
            else:
                sums[:] = 0
            for r in range(running):
                row = _row(offsets, block[r], step, direction)
                source = index[row] * projected.shape[1]
                for j in range(0, size, LANES):
                    n, own = size - j, r * size + j
                    i = _sigmoid(_gate(projected, source, sums, r * width, bias, j, n))
                    f = _sigmoid(_gate(projected, source, sums, r * width, bias, size + j, n))
                    g = _tanh(_gate(projected, source, sums, r * width, bias, 2 * size + j, n))
                    o = _sigmoid(_gate(projected, source, sums, r * width, bias, 3 * size + j, n))
                    c = f * _read(cell, own, n) + i * g
                    h = o * _tanh(c)
                    if keep:
                        at = row * 4 * size + j
                        store_upto(gates, at, i, n)
                        store_upto(gates, at + size, f, n)
                        store_upto(gates, at + 2 * size, g, n)
                        store_upto(gates, at + 3 * size, o, n)
                        store_upto(cells, row * size + j, c, n)
                        store_upto(previous, row * size + j, _read(state, own, n), n)
                    store_upto(cell, own, c, n)
                    store_upto(state, own, h, n)
                    store_upto(out, (2 * row + direction) * size + j, h, n)


@kernel
def backward(
    by_out: Array,
    weights: Array,
    offsets: Array,
    order: Array,
    direction: int,
    gates: Array,
    cells: Array,
    by_gates: Array,
) -> None:
    """Write `by_gates[row]`, the gradient by the gates' inputs, from `by_out`, the gradient by `forward`'s `out`."""
    size = weights.shape[1]
    packed = _pack(weights)
    width = len(packed) // (4 * size) * _PANEL
    most = min(_BLOCK, len(order)) + 1
    current = _zeros(most, 4 * size)
    for first in range(0, len(order), _BLOCK):
        block = order[first : first + _BLOCK]
        by_state, by_cell, running = _zeros(most, width), _zeros(most, size), 0
        for step in range(_length(offsets, block[0]) - 1, -1, -1):
            carried = running
            while running < len(block) and _length(offsets, block[running]) > step:
                running += 1
            for r in range(running):
                row = _row(offsets, block[r], step, direction)
                for j in range(0, size, LANES):
                    n, at, own = size - j, row * 4 * size + j, r * size + j
                    i, f = _read(gates, at, n), _read(gates, at + size, n)
                    g, o = _read(gates, at + 2 * size, n), _read(gates, at + 3 * size, n)
                    squashed = _tanh(_read(cells, row * size + j, n))
                    # Reading no lanes gives zeros: there is no cell before the first step, and no step after the last.
                    before = _read(cells, (row - 1 + 2 * direction) * size + j, n if step else 0)
                    h = _read(by_out, (2 * row + direction) * size + j, n)
                    h += _read(by_state, r * width + j, n if r < carried else 0)
                    c = _read(by_cell, own, n) + h * o * (1.0 - squashed * squashed)
                    store_upto(by_cell, own, c * f, n)
                    to = r * 4 * size + j
                    store_upto(current, to, c * g * i * (1.0 - i), n)
                    store_upto(current, to + size, c * before * f * (1.0 - f), n)
                    store_upto(current, to + 2 * size, c * i * (1.0 - g * g), n)
                    store_upto(current, to + 3 * size, h * squashed * o * (1.0 - o), n)
                for j in range(0, 4 * size, LANES):
                    n = 4 * size - j
                    store_upto(by_gates, row * 4 * size + j, _read(current, r * 4 * size + j, n), n)
            if step:
                _multiply(current, running, packed, by_state, 1.0)


@kernel
def gather(by_gates: Array, index: Array, count: int) -> tuple[Array, Array]:
    """Give the gradient by each of the `count` rows of `projected`, and by `bias`."""
    width = by_gates.shape[1]
    by_projected, by_bias = np.zeros((count, width), np.float32), np.zeros(width, np.float32)
    for row in range(len(index)):
        for j in range(0, width, LANES):
            n, to = width - j, index[row] * width + j
            part = _read(by_gates, row * width + j, n)
            store_upto(by_projected, to, _read(by_projected, to, n) + part, n)
            store_upto(by_bias, j, _read(by_bias, j, n) + part, n)
    return by_projected, by_bias
