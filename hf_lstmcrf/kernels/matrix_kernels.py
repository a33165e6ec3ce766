"""Matrix products for the CPU, in float32 or quantized to int16.

To quantize, each row of the left operand and each column of the right one is scaled to a fixed norm and rounded. By
the Cauchy-Schwarz inequality no int32 sum can then overflow, and no row's result depends on another row. Each int32
packs the elements `k` and `k + ceil(depth / 2)` of a row or column as two int16 values. `depth` is the inner dimension.

`gemm` takes its operands in these forms:

- `left` is `(flat, depth_stride, row_stride, scales)`. Element `(row, k)` is `flat[row * row_stride + k *
  depth_stride]`, and `scales` `(rows,)` are the quantization scales, or ones.
- `right` is `(panels, scales)` from `pack_right`, with `scales` `(columns,)`.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .compiler import HAS_INT16, LANES, REGISTER_FILE, inline, kernel
from .simd import (
    load,
    load_masked,
    multiply_add,
    reduce_sum,
    splat,
    store_masked,
    to_float32,
    to_int16_pairs,
    transpose,
)
from .threads import count_threads, parallel_map

# Six accumulator rows of this width, plus one row of the right operand, fill the SIMD registers.
_PANEL_WIDTH = REGISTER_FILE // 8
# Rows of the left operand that stay in the cache while every panel of the right one is read.
_BLOCK_ROWS = 96
# Rows that are quantized at a time, so that the copy stays in the cache.
_CHUNK_ROWS = 960
# With so few rows it is quicker to pack the left operand than the right one.
_FEW_ROWS = 32
# The L2 norm of a quantized row. It is below 2**15, so values fit int16 and dot products fit int32.
_QUANTIZED_NORM = 32000


def matmul(left: Array, right: Array, quantized: bool, out: Array | None = None) -> Array:
    """Return the float32 product of `left` `(rows, depth)` and `right` `(depth, columns)`, in `out` if it is given.

    With `quantized`, the operands are rounded to int16 if the CPU has AVX2 or AVX-512BW.
    """
    shape = len(left), right.shape[1]
    out = np.empty(shape, np.float32) if out is None else out
    if left.shape[1] != len(right) or out.shape != shape or not out.flags.c_contiguous:
        raise ValueError(f"cannot multiply shapes {left.shape} and {right.shape} into a contiguous {out.shape}")
    if len(left) <= _FEW_ROWS < right.shape[1]:
        out[:] = matmul(right.T, left.T, quantized).T
        return out
    packed = pack_right(right, quantized)
    for first in range(0, len(left), _CHUNK_ROWS):
        chunk = left[first : first + _CHUNK_ROWS]
        gemm(_as_left(chunk, quantized), len(chunk), packed, out[first:], False)
    return out


def multiply_in_parallel(values: Array, right: tuple) -> Array:
    """Return `values` `(rows, depth)` times `right` from `pack_right`, with many rows split across threads."""
    out, threads = np.empty((len(values), len(right[1])), np.float32), count_threads(len(values), 200)
    bounds = [len(values) * thread // threads for thread in range(threads + 1)]
    shards = [slice(start, end) for start, end in pairwise(bounds)]
    parallel_map(lambda thread: multiply_packed(values[shards[thread]], right, out[shards[thread]]), threads)
    return out


def pack_right(matrix: Array, quantized: bool) -> tuple[Array, Array]:
    """Return `matrix` `(depth, columns)` as the `right` of `gemm`."""
    flat, depth_stride, column_stride, scales = _as_left(matrix.T, quantized)
    depth = (len(matrix) + 1) // 2 if flat.dtype == np.int32 else len(matrix)
    panels = _pack_panels(flat.view(np.float32), depth_stride, column_stride, depth, len(scales))
    return panels.view(flat.dtype), scales


def _as_left(matrix: Array, quantized: bool) -> tuple[Array, int, int, Array]:
    """Return `matrix` `(rows, depth)` as the `left` of `gemm`, without transposing it in memory."""
    if matrix.dtype != np.float32:
        raise TypeError(f"expected a float32 matrix, not {matrix.dtype}")
    (rows, depth), scales = matrix.shape, np.ones(len(matrix), np.float32)
    quantized = quantized and HAS_INT16
    if not matrix.flags.f_contiguous or matrix.flags.c_contiguous:
        matrix = np.ascontiguousarray(matrix)
        if not quantized:
            return matrix.ravel(), 1, depth, scales
        pairs = np.empty((rows, (depth + 1) // 2), np.int32)
        quantize_rows_int16(matrix, rows, pairs, scales)
        return pairs.ravel(), 1, pairs.shape[1], scales
    if not quantized:
        return matrix.T.ravel(), rows, 1, scales
    # The padding keeps the stride from being a power of two, which would map every row to the same cache sets.
    pairs = np.empty(((depth + 1) // 2, rows + 16), np.int32)
    _quantize_columns(matrix.T, pairs, scales)
    return pairs.ravel(), rows + 16, 1, scales


@kernel
def aligned_zeros(rows: int, columns: int) -> Array:
    """Return float32 zeros `(rows, columns)` that start on a cache line."""
    flat = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.int64(flat.ctypes.data) % 64) % 64 // 4
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@inline
def load_lanes(array: Array, index: int, count: int) -> Any:
    """Load `LANES` elements from the flat `index` on, with all but the first `count` set to zero."""
    return load_masked(array, index, LANES, count)


@inline
def _quantization_scale(squared_norm: float) -> np.float32:
    return np.float32(np.sqrt(squared_norm) / _QUANTIZED_NORM + 1e-25)


@kernel
def quantize_rows_int16(values: Array, rows: int, pairs: Array, scales: Array) -> None:
    """Quantize `values[:rows]` `(rows, depth)` into int32 `pairs` `(rows, ceil(depth / 2))` and `scales` `(rows,)`."""
    depth, half = values.shape[1], pairs.shape[1]
    for row in range(rows):
        offset, squares = row * depth, splat(np.float32(0), LANES)
        for k in range(0, depth, LANES):
            part = load_lanes(values, offset + k, depth - k)
            squares += part * part
        scales[row] = _quantization_scale(reduce_sum(squares))
        inverse = np.float32(1) / scales[row]
        for k in range(0, half, LANES):
            low = load_lanes(values, offset + k, half - k)
            high = load_lanes(values, offset + half + k, depth - half - k)
            store_masked(pairs, row * half + k, to_int16_pairs(low * inverse, high * inverse), half - k)


@kernel
def _quantize_columns(values: Array, pairs: Array, scales: Array) -> None:
    """Quantize `values` `(depth, columns)` into `pairs` `(ceil(depth / 2), columns or more)` and `scales`."""
    (depth, columns), (half, stride) = values.shape, pairs.shape
    squares, inverses = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    for k in range(depth):
        for j in range(0, columns, LANES):
            part = load_lanes(values, k * columns + j, columns - j)
            store_masked(squares, j, load_lanes(squares, j, columns - j) + part * part, columns - j)
    for j in range(columns):
        scales[j] = _quantization_scale(squares[j])
        inverses[j] = 1 / scales[j]
    for k in range(half):
        for j in range(0, columns, LANES):
            count = columns - j
            low = load_lanes(values, k * columns + j, count)
            high = load_lanes(values, (half + k) * columns + j, count if half + k < depth else 0)
            inverse = load_lanes(inverses, j, count)
            store_masked(pairs, k * stride + j, to_int16_pairs(low * inverse, high * inverse), count)


@inline
def _panel_width(column: int, columns: int) -> int:
    """Return the width of the panel that starts at `column`. The last panels are narrow, to need little padding."""
    return _PANEL_WIDTH if columns - column > _PANEL_WIDTH - LANES else LANES


@kernel
def _pack_panels(flat: Array, depth_stride: int, column_stride: int, depth: int, columns: int) -> Array:
    """Return a `(depth, columns)` matrix as contiguous `(depth, width)` panels, in a `(padded columns, depth)` array.

    Element `(k, j)` is `flat[k * depth_stride + j * column_stride]`, and one of the two strides is 1.
    """
    panels = aligned_zeros((columns + LANES - 1) // LANES * LANES, depth)
    target, column = panels.ravel(), 0
    while column < columns:
        width = _panel_width(column, columns)
        used = min(width, columns - column)
        if column_stride == 1:
            for k in range(depth):
                part = load_masked(flat, k * depth_stride + column, _PANEL_WIDTH, used)
                store_masked(panels, column * depth + k * width, part, used)
        else:
            for j in range(0, used, LANES):
                tiled_depth = depth // LANES * LANES if j + LANES <= used else 0
                offset, target_offset = (column + j) * column_stride, column * depth + j
                for k in range(0, tiled_depth, LANES):
                    transpose(flat, offset + k, column_stride, panels, target_offset + k * width, width)
                for lane in range(min(LANES, used - j)):
                    for k in range(tiled_depth, depth):
                        # Unsigned indices spare numba's test for negative ones.
                        value = flat[np.uint64(offset + lane * column_stride + k)]
                        target[np.uint64(target_offset + lane + k * width)] = value
        column += width
    return panels


def _make_microkernel(width: int) -> Any:
    """Return a function that multiplies some rows by one panel of `width` columns, with the sums in registers."""

    @inline
    def write_row(out: Array, row: int, column: int, sums: Any, row_scales: Array, scales: Any, count: int) -> None:
        store_masked(out, row * out.shape[1] + column, to_float32(sums) * scales * row_scales[row], count)

    @inline
    def microkernel(left: tuple, row: int, end: int, right: tuple, column: int, out: Array) -> None:
        """Write `out[row:end, column:column + width]`."""
        (flat, depth_stride, row_stride, row_scales), (panels, column_scales) = left, right
        depth, count = panels.shape[1], len(column_scales) - column
        scales, panel = load_masked(column_scales, column, width, count), column * depth
        while row < end:
            # Take 6 rows at a time, then 2, then 1. With 5 left, the 6-row loop computes the last row twice.
            second, sixth = min(row + 1, end - 1), min(row + 5, end - 1)
            a = b = c = d = e = f = splat(flat.dtype.type(0), width)
            if end - row > 4:
                for k in range(depth):
                    weights, offset = load(panels, panel + k * width, width), k * depth_stride
                    a = multiply_add(a, weights, flat[np.uint64(offset + row * row_stride)])
                    b = multiply_add(b, weights, flat[np.uint64(offset + second * row_stride)])
                    c = multiply_add(c, weights, flat[np.uint64(offset + (row + 2) * row_stride)])
                    d = multiply_add(d, weights, flat[np.uint64(offset + (row + 3) * row_stride)])
                    e = multiply_add(e, weights, flat[np.uint64(offset + (row + 4) * row_stride)])
                    f = multiply_add(f, weights, flat[np.uint64(offset + sixth * row_stride)])
                write_row(out, row + 2, column, c, row_scales, scales, count)
                write_row(out, row + 3, column, d, row_scales, scales, count)
                write_row(out, row + 4, column, e, row_scales, scales, count)
                write_row(out, sixth, column, f, row_scales, scales, count)
            elif end - row == 1:
                for k in range(depth):
                    weights = load(panels, panel + k * width, width)
                    a = b = multiply_add(a, weights, flat[np.uint64(k * depth_stride + row * row_stride)])
            else:
                for k in range(depth):
                    weights, offset = load(panels, panel + k * width, width), k * depth_stride
                    a = multiply_add(a, weights, flat[np.uint64(offset + row * row_stride)])
                    b = multiply_add(b, weights, flat[np.uint64(offset + second * row_stride)])
            write_row(out, row, column, a, row_scales, scales, count)
            write_row(out, second, column, b, row_scales, scales, count)
            row += 6 if end - row > 4 else 2

    return microkernel


_multiply_wide_panel, _multiply_narrow_panel = _make_microkernel(_PANEL_WIDTH), _make_microkernel(LANES)


@kernel
def gemm(left: tuple, rows: int, right: tuple, out: Array, backwards: bool) -> None:
    """Write the first `rows` rows of `left @ right` into `out` `(rows or more, columns)`. Callers check the shapes.

    `backwards` changes only the order of the panels. If repeated products alternate it, each starts with the panels
    that the last one left in the L1 cache.
    """
    columns = len(right[1])
    wide_panels = (columns + LANES - 1) // _PANEL_WIDTH
    for first in range(0, rows, _BLOCK_ROWS):
        end = min(first + _BLOCK_ROWS, rows)
        for index in range(wide_panels):
            panel = wide_panels - 1 - index if backwards else index
            _multiply_wide_panel(left, first, end, right, panel * _PANEL_WIDTH, out)
        for column in range(wide_panels * _PANEL_WIDTH, columns, LANES):
            _multiply_narrow_panel(left, first, end, right, column, out)


@kernel
def allocate_left_operand(rows: int, depth: int, right: tuple) -> tuple:
    """Allocate the buffers for the left operand of a product with the packed matrix `right`.

    Returns:
        values: The float32 input buffer `(rows, depth)`, zeroed.
        pairs: The int32 buffer `(rows, ceil(depth / 2))` for `quantize_rows_int16`.
        left: The operand for `gemm`: a view of `pairs` if `right` is quantized, and else of `values`.
        quantized: Whether it is.
    """
    values, scales, panels = aligned_zeros(rows, depth), np.ones(rows, np.float32), right[0]
    quantized = panels.dtype.type(0.5) == 0  # an integer type truncates
    pairs = aligned_zeros(rows, panels.shape[1]) if quantized else values
    left = pairs.ravel().view(panels.dtype), np.int64(1), panels.shape[1], scales
    return values, pairs.view(np.int32), left, quantized


@kernel
def multiply_packed(values: Array, right: tuple, out: Array) -> None:
    """Write `values @ right` into `out` `(rows, columns)`, for `right` from `pack_right`. Callers check the shapes."""
    block, pairs, left, quantized = allocate_left_operand(min(len(values), _BLOCK_ROWS), values.shape[1], right)
    for first in range(0, len(values), _BLOCK_ROWS):
        rows = min(_BLOCK_ROWS, len(values) - first)
        if quantized:
            quantize_rows_int16(values[first:], rows, pairs, left[3])
        else:
            for row in range(rows):
                for k in range(values.shape[1]):
                    block[row, k] = values[first + row, k]
        gemm(left, rows, right, out[first:], np.bool_(False))
