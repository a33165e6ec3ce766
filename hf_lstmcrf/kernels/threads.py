"""Running kernels on several threads: as many as torch is set to use or, where it is not imported, would use."""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from wrapt import register_post_import_hook

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

_is_forked = False
# Set once torch is fully imported. While another thread imports it, `sys.modules` has it half made.
_torch: Any = None
register_post_import_hook(lambda module: globals().update(_torch=module), "torch")


def max_threads() -> int:
    """Return torch's number of threads. Without torch, it is OMP_NUM_THREADS or else the number of usable cores."""
    if _torch:
        return _torch.get_num_threads()
    return 1 if _is_forked else _default_threads()


@cache
def _default_threads() -> int:
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (setting.isdecimal() and int(setting)) or cores or 1


def count_threads(work: int, min_work_per_thread: int) -> int:
    """Return the number of threads that `work` is worth, from 1 to `max_threads`."""
    return 1 if work < 2 * min_work_per_thread else min(max_threads(), work // min_work_per_thread)


@cache
def _find_openmp() -> Any:
    """Return the function that starts a parallel region in torch's OpenMP runtime, or None if it is out of reach."""
    if sys.platform != "linux":
        return None
    start_region = getattr(ctypes.CDLL(sys.modules["torch._C"].__file__), "GOMP_parallel", None)
    if start_region is not None:
        start_region.argtypes = [_Callback, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        start_region.restype = None
    return start_region


@lru_cache(maxsize=1)
def _thread_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="hf-lstmcrf")


def parallel_map(function: Callable[[int], Any], tasks: int, parallel: bool = True) -> list[Any]:
    """Return `[function(0), ..., function(tasks - 1)]`, computed in parallel. `function` should release the GIL.

    Torch's OpenMP threads spin for milliseconds after each operation, and would take the cores from any other pool.
    So the tasks run on those same threads where possible, and on a thread pool elsewhere.
    """
    threads = max_threads()
    if tasks == 1 or threads == 1 or not parallel:
        return [function(task) for task in range(tasks)]
    start_region = _find_openmp() if _torch else None
    if start_region is None:
        return list(_thread_pool(threads).map(function, range(tasks)))

    pending, results, errors = iter(range(tasks)), [None] * tasks, []

    def worker(_: Any) -> None:
        try:
            for task in pending:
                results[task] = function(task)
        except BaseException as error:  # ctypes would print and drop it, Ctrl-C included
            errors.append(error)

    start_region(_Callback(worker), None, threads, 0)
    if errors:
        raise errors[0]
    return results


def split_sequences(offsets: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the `offsets` of `count` shards of whole sequences, which have about equally many rows."""
    cuts = offsets.searchsorted(np.linspace(0, offsets[-1], count + 1))
    return [offsets[first : last + 1] for first, last in pairwise(cuts)]


def _reset_after_fork() -> None:
    """Threads do not survive a fork, and a child that waited for them would hang."""
    global _is_forked
    _is_forked = True
    if _torch:
        _torch.set_num_threads(1)
    _thread_pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
