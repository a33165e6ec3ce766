"""What every kind of work shares: its inputs, its rows, and the way to time it."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import torch
from datasets import DatasetDict
from tqdm import tqdm


@dataclass(frozen=True)
class Setup:
    """The user's choices. `epoch_words` is about the size of a timed epoch, or None for the whole training split."""

    model: str
    data: DatasetDict
    cache: Path
    repeats: int
    epoch_words: int | None


@dataclass(frozen=True)
class Row:
    """A line of the table. Speeds are words a second, and `threads` is ours, then the peer's."""

    work: str
    against: str
    ours: float
    peer: float
    target: float | None = None
    note: str = ""
    threads: tuple[int, int] = field(default_factory=lambda: (torch.get_num_threads(),) * 2)


def take_turns(title: str, sides: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Give the median of the seconds that each side reports. They take turns, so a slow spell hits all alike."""
    taken: dict[str, list[float]] = {name: [] for name in sides}
    for name in tqdm(list(sides) * repeats, title, leave=False, disable=None):
        taken[name].append(sides[name]())
    return {name: median(times) for name, times in taken.items()}


def seconds(function: Callable[..., Any], *args: Any) -> float:
    """Time one call, which does not pay for the garbage of the one before."""
    gc.collect()
    began = time.perf_counter()
    function(*args)
    return time.perf_counter() - began


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
