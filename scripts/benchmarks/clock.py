"""Timing one pass. It imports nothing but the standard library, so the peers' environment can use it."""

import gc
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Pass(NamedTuple):
    """A timed piece of work. Without `words`, its figure is its time."""

    seconds: float
    words: int
    threads: int = 1
    megabytes: float = 0.0

    @property
    def speed(self) -> float:
        return self.words / self.seconds


def seconds(function: Callable[..., Any], *args: Any, **options: Any) -> float:
    """Time one call, which does not pay for the garbage of the one before."""
    gc.collect()
    began = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - began


def peak_megabytes(process: int | str = "self") -> float:
    """Give 0 for a process that has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def with_memory(function: Callable[[], Pass]) -> Pass:
    """Run a pass, and note how far it raises this process's peak memory."""
    before = peak_megabytes()
    return function()._replace(megabytes=peak_megabytes() - before)
