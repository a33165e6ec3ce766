"""Matrix products for the CPU, in float32 or in 16-bit integers: arrays in, arrays out.

For integers, each vector of a product is scaled to one length and rounded. By Cauchy and Schwarz no sum can then
overflow, and no vector's result depends on another's. An int32 holds a number from each half of its vector.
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
    splat,
    store_upto,
    to_floats,
    to_pairs,
    total,
    transpose,
)

# Six rows of sums this wide, and one row of the right factor, fill the vector registers.
_PANEL = 64 if LANES == 16 else 16
# Rows of the left factor that stay in the cache while the right one passes.
_BLOCK = 96
_LENGTH = 32000


@kernel
def zeros(rows: int, columns: int) -> Array:
    """Give a matrix that starts on a cache line."""
    flat = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.int64(flat.ctypes.data) % 64) % 64 // 4
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@inline
def read(array: Array, at: int, left: int) -> Any:
    """Give a register of the elements from `at` on, of which `left` exist."""
    return load_upto(array, at, LANES, left)


@inline
def _unit(squares: float) -> np.float32:
    return np.float32(np.sqrt(squares) / _LENGTH + 1e-25)


@kernel
def round_rows(values: Array, rows: int, pairs: Array, units: Array) -> None:
    """Write the first `rows` rows as `pairs`, and what 1 stands for in each."""
    depth, half = values.shape[1], pairs.shape[1]
    for row in range(rows):
        at, squares = row * depth, splat(np.float32(0), LANES)
        for k in range(0, depth, LANES):
            part = read(values, at + k, depth - k)
            squares += part * part
        units[row] = _unit(total(squares))
        factor = np.float32(1) / units[row]
        for k in range(0, half, LANES):
            low, high = read(values, at + k, half - k), read(values, at + half + k, depth - half - k)
            store_upto(pairs, row * half + k, to_pairs(low * factor, high * factor), half - k)


@kernel
def round_columns(values: Array, pairs: Array, units: Array) -> None:
    """Do as `round_rows` does, down each column. `pairs` may have spare columns."""
    (depth, columns), (half, width) = values.shape, pairs.shape
    factors = np.zeros(columns, np.float32)
    for k in range(depth):
        for j in range(0, columns, LANES):
            part = read(values, k * columns + j, columns - j)
            store_upto(factors, j, read(factors, j, columns - j) + part * part, columns - j)
    for j in range(columns):
        units[j] = _unit(factors[j])
        factors[j] = 1 / units[j]
    for k in range(half):
        for j in range(0, columns, LANES):
            n = columns - j
            low = read(values, k * columns + j, n)
            high = read(values, (half + k) * columns + j, n if half + k < depth else 0)
            factor = read(factors, j, n)
            store_upto(pairs, k * width + j, to_pairs(low * factor, high * factor), n)


@inline
def _panel(column: int, columns: int) -> int:
    """Give the width of the panel that starts at `column`: the last ones are narrow, so that little is wasted."""
    return _PANEL if columns - column > _PANEL - LANES else LANES


@kernel
def pack(flat: Array, along: int, across: int, depth: int, columns: int) -> Array:
    """Cut a right factor into panels, each contiguous.

    Its element `(k, j)` is `flat[k * along + j * across]`, and one of the two steps is 1.
    """
    packed = zeros((columns + LANES - 1) // LANES * LANES, depth)
    target, column = packed.ravel(), 0
    while column < columns:
        width = _panel(column, columns)
        used = min(width, columns - column)
        if across == 1:
            for k in range(depth):
                part = load_upto(flat, k * along + column, _PANEL, used)
                store_upto(packed, column * depth + k * width, part, used)
        else:
            for j in range(0, used, LANES):
                whole = depth // LANES * LANES if j + LANES <= used else 0
                at, to = (column + j) * across, column * depth + j
                for k in range(0, whole, LANES):
                    transpose(flat, at + k, across, packed, to + k * width, width)
                for lane in range(min(LANES, used - j)):
                    for k in range(whole, depth):
                        # Unsigned, which spares numba's test for a negative index.
                        target[np.uint64(to + lane + k * width)] = flat[np.uint64(at + lane * across + k)]
        column += width
    return packed


def _tiles(lanes: int) -> Any:
    @inline
    def put(out: Array, row: int, column: int, sums: Any, unit: float, units: Any, count: int) -> None:
        store_upto(out, row * out.shape[1] + column, to_floats(sums) * units * unit, count)

    @inline
    def run(left: tuple, r: int, after: int, right: tuple, column: int, out: Array) -> None:
        """Multiply the rows from `r` to `after` by one panel."""
        (flat, along, across, own), (packed, theirs) = left, right
        depth, count = packed.shape[1], len(theirs) - column
        units, first = load_upto(theirs, column, lanes, count), column * depth
        while r < after:
            # The last row may be done twice.
            r1, r5 = min(r + 1, after - 1), min(r + 5, after - 1)
            a = b = c = d = e = f = splat(flat.dtype.type(0), lanes)
            if after - r > 4:
                for k in range(depth):
                    weights, at = load(packed, first + k * lanes, lanes), k * along
                    a = add_products(a, weights, flat[np.uint64(at + r * across)])
                    b = add_products(b, weights, flat[np.uint64(at + r1 * across)])
                    c = add_products(c, weights, flat[np.uint64(at + (r + 2) * across)])
                    d = add_products(d, weights, flat[np.uint64(at + (r + 3) * across)])
                    e = add_products(e, weights, flat[np.uint64(at + (r + 4) * across)])
                    f = add_products(f, weights, flat[np.uint64(at + r5 * across)])
                put(out, r + 2, column, c, own[r + 2], units, count)
                put(out, r + 3, column, d, own[r + 3], units, count)
                put(out, r + 4, column, e, own[r + 4], units, count)
                put(out, r5, column, f, own[r5], units, count)
            else:
                for k in range(depth):
                    weights, at = load(packed, first + k * lanes, lanes), k * along
                    a = add_products(a, weights, flat[np.uint64(at + r * across)])
                    b = add_products(b, weights, flat[np.uint64(at + r1 * across)])
            put(out, r, column, a, own[r], units, count)
            put(out, r1, column, b, own[r1], units, count)
            r += 6 if after - r > 4 else 2

    return run


_wide, _narrow = _tiles(_PANEL), _tiles(LANES)


@kernel
def multiply(left: tuple, rows: int, right: tuple, out: Array) -> None:
    """Write the first `rows` rows of a product into `out`.

    `left` is `(flat, along, across, units)`, with `flat[k * along + row * across]` for its element `(row, k)`.
    `right` is `(packed, units)`. A unit is what 1 stands for in a row of the one, or in a column of the other.
    """
    columns = len(right[1])
    for first in range(0, rows, _BLOCK):
        after, column = min(first + _BLOCK, rows), 0
        while column < columns:
            width = _panel(column, columns)
            if width == _PANEL:
                _wide(left, first, after, right, column, out)
            else:
                _narrow(left, first, after, right, column, out)
            column += width
