"""Running kernels on several threads."""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch


def count_parts(work: int, grain: int) -> int:
    """Give the number of threads that `work` is worth, if each should get `grain` of it."""
    return max(1, min(torch.get_num_threads(), work // grain))


_Job = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _openmp() -> Any:
    start = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if start is not None:
        start.argtypes, start.restype = [_Job, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return start


def run_parts(function: Callable[[int], Any], parts: int, parallel: bool = True) -> list[Any]:
    """Give `[function(0), function(1), ...]`, computed side by side. `function` should release the GIL.

    Torch's OpenMP threads spin for milliseconds after each operation, and would take the cores from any other pool.
    So the work goes to those very threads, wherever torch's runtime lets us in.
    """
    threads = torch.get_num_threads()
    if parts == 1 or threads == 1 or not parallel:
        return [function(part) for part in range(parts)]
    if _openmp() is None:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, range(parts)))

    waiting, results, errors = iter(range(parts)), [None] * parts, []

    def work(_: Any) -> None:
        try:
            for part in waiting:
                results[part] = function(part)
        except BaseException as error:  # ctypes would print and drop it, Ctrl-C included
            errors.append(error)

    _openmp()(_Job(work), None, threads, 0)
    if errors:
        raise errors[0]
    return results


if hasattr(os, "register_at_fork"):
    # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
