"""Time and memory of one run. It imports only the standard library, so the peers' environment can use it."""

import gc
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Timing(NamedTuple):
    """The result of one timed run. With `words` 0 it is reported in seconds, otherwise in words a second."""

    seconds: float
    words: int
    threads: int = 1
    megabytes: float = 0.0

    @property
    def speed(self) -> float:
        return self.words / self.seconds


def time_call(function: Callable[..., Any], *args: Any, **options: Any) -> float:
    """Return the seconds that one call takes. Earlier garbage is collected first, so that it is not charged."""
    gc.collect()
    start_time = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start_time


def peak_megabytes(process: int | str = "self") -> float:
    """Return a process's peak resident memory, or 0 if it has ended. Needs Linux."""
    match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(match[1]) * 1024 / 1e6 if match else 0.0


def with_peak_memory(function: Callable[[], Timing]) -> Timing:
    """Return the timing of `function`, with the amount by which it raised this process's peak memory."""
    before = peak_megabytes()
    return function()._replace(megabytes=peak_megabytes() - before)
