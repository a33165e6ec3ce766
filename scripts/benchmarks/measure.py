"""What every kind of work shares: its inputs, its rows, and the ways to run a pass."""

import json
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm
from transformers import logging

from .clock import Pass, peak_megabytes, with_memory

WARM_UP_SENTENCES = 100

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["hf_lstmcrf.training.job", "transformers.pipelines", "numba"])


@dataclass(frozen=True)
class Setup:
    """The command's options, and the columns of the two splits."""

    model: str
    data: str
    text: str | None
    peers: str | None
    spacy: str
    bert: str
    device: str
    quick: bool
    cache: Path
    train: dict[str, list]
    test: dict[str, list]

    @property
    def repeats(self) -> int:
        return 1 if self.quick else 3


@dataclass(frozen=True)
class Row:
    """A line of the table."""

    work: str
    against: str
    ours: Pass
    peer: Pass
    target: float | None = None
    note: str = ""


def count_words(sentences: Sequence[Sequence[str]]) -> int:
    return sum(map(len, sentences))


def take_turns(title: str, sides: Mapping[Any, Callable[[], Pass]], repeats: int) -> dict[Any, Pass]:
    """Give each side's median pass. They take turns, so a slow spell hits all alike."""
    passes: dict[Any, list[Pass]] = {name: [] for name in sides}
    for name in tqdm(list(sides) * repeats, title, leave=False, disable=None):
        passes[name].append(sides[name]())
    return {name: sorted(own)[len(own) // 2] for name, own in passes.items()}


def apart(function: Callable[..., Pass], *args: Any, threads: int = 0, **options: Any) -> Callable[[], Pass]:
    """Give a side that calls `function` in a new process, with torch set to `threads` or to this process's number."""

    def run() -> Pass:
        with ProcessPoolExecutor(1, _PROCESSES) as pool:
            return pool.submit(_run, partial(function, *args, **options), threads or torch.get_num_threads()).result()

    return run


def _run(function: Callable[[], Pass], threads: int) -> Pass:
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    torch.set_num_threads(threads)
    return with_memory(function)._replace(threads=threads)


def outside(setup: Setup, name: str, **given: Any) -> Callable[[], Pass]:
    """Give a side that runs the module `name` in the peers' environment."""

    def run() -> Pass:
        command, folder = [Path(str(setup.peers)).absolute(), "-m", f"benchmarks.{name}"], Path(__file__).parents[1]
        done = subprocess.run(command, input=json.dumps(given).encode(), stdout=subprocess.PIPE, cwd=folder, check=True)
        return Pass(*json.loads(done.stdout.splitlines()[-1]))

    return run


def command(*arguments: Any, words: int = 0) -> Callable[[], Pass]:
    """Give a side that times a whole Python process."""

    def run() -> Pass:
        began, peak = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return Pass(time.perf_counter() - began, words, torch.get_num_threads(), peak)

    return run


def tag_command(setup: Setup, file: Any, words: int = 0) -> Callable[[], Pass]:
    return command(Path(sys.executable).with_name("hf-lstmcrf"), "tag", setup.model, file, words=words)
