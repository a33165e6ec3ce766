"""Dropout for the CPU, where torch's own draws a double for each number and takes a fifth of a training step."""

import numpy as np
from numpy import ndarray as Array

from .simd import kernel


@kernel
def drop(values: Array, seed: int, share: float) -> Array:
    """Zero `share` of a flat array and scale up the rest. The same seed drops the same places."""
    out, least, scale = np.empty_like(values), np.uint32(share * 2**32), np.float32(1 / (1 - share))
    for index in range(len(values)):
        # MurmurHash3's mixing of a counter: unlike a generator, it vectorises.
        x = np.uint32(index + seed)
        x = np.uint32(np.uint32(x ^ (x >> 16)) * np.uint32(0x85EBCA6B))
        x = np.uint32(np.uint32(x ^ (x >> 13)) * np.uint32(0xC2B2AE35))
        out[index] = values[index] * scale if x >= least else 0
    return out
