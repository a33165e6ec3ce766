"""Matrix products on one thread, by the kernels. On AMD's processors they take half the time of torch's."""

import numpy as np
import torch
from numpy import ndarray as Array

from .matrix_kernels import multiply, pack, round_columns, round_rows
from .simd import HAS_PAIRS

# With so few rows it is quicker to pack those than the right factor.
_FEW_ROWS = 32
# Rows that are rounded at a time, so that the copy stays in the cache.
_MANY_ROWS = 960


def _vectors(matrix: Array, rough: bool) -> tuple[Array, int, int, Array]:
    """Give a matrix's rows as the `left` of `multiply`."""
    (count, depth), units = matrix.shape, np.ones(len(matrix), np.float32)
    if not matrix.flags.f_contiguous or matrix.flags.c_contiguous:
        matrix = np.ascontiguousarray(matrix)
        if not rough:
            return matrix.ravel(), 1, depth, units
        pairs = np.empty((count, (depth + 1) // 2), np.int32)
        round_rows(matrix, count, pairs, units)
        return pairs.ravel(), 1, pairs.shape[1], units
    if not rough:
        return matrix.T.ravel(), count, 1, units
    # Rows that lie a power of two apart would share their places in the cache.
    pairs = np.empty(((depth + 1) // 2, count + 16), np.int32)
    round_columns(matrix.T, pairs, units)
    return pairs.ravel(), count + 16, 1, units


def packed(matrix: Array, rough: bool) -> tuple[Array, Array]:
    """Give a matrix as the `right` of `multiply`: in int32 pairs if `rough` and the processor gains by them."""
    rough = rough and HAS_PAIRS
    flat, along, across, units = _vectors(matrix.T, rough)
    depth = (len(matrix) + 1) // 2 if rough else len(matrix)
    return pack(flat.view(np.float32), along, across, depth, len(units)).view(flat.dtype), units


def product(left: Array, right: Array, rough: bool, out: Array | None = None) -> Array:
    """Give `left @ right`. `rough` rounds the factors to 16 bits, which halves the time and errs by about 1e-4."""
    if left.shape[1] != len(right):  # the kernels check no index
        raise ValueError(f"matrices of shapes {left.shape} and {right.shape} cannot be multiplied")
    out = np.empty((len(left), right.shape[1]), np.float32) if out is None else out
    if HAS_PAIRS and len(left) <= _FEW_ROWS < right.shape[1]:
        out[:] = product(right.T, left.T, rough).T
    elif HAS_PAIRS:
        factor = packed(right, rough)
        for first in range(0, len(left), _MANY_ROWS):
            rows = left[first : first + _MANY_ROWS]
            multiply(_vectors(rows, rough), len(rows), factor, out[first:])
    else:  # other processors have better libraries than the kernels
        torch.mm(torch.from_numpy(left), torch.from_numpy(right), out=torch.from_numpy(out))
    return out
