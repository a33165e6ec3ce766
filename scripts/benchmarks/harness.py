"""What the speed workloads share: their inputs, the rows of the table, and ways to time a run in isolation."""

import json
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm
from transformers import logging

from hf_lstmcrf.cli.main import main

from .timing import Timing, peak_megabytes, with_peak_memory

WARM_UP_SENTENCES = 100

_PROCESSES = multiprocessing.get_context("forkserver")
# Imported once, so that a run is charged for neither their time nor their memory.
_PROCESSES.set_forkserver_preload(
    ["hf_lstmcrf.training.api", "hf_lstmcrf.training.trainer", "transformers.pipelines", "numba"]
)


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
    """A row of the table. `target` is the least speed ratio."""

    work: str
    against: str
    ours: Timing
    peer: Timing
    target: float | None = None
    note: str = ""


def count_words(sentences: Sequence[Sequence[str]]) -> int:
    return sum(map(len, sentences))


def export_onnx(setup: Setup, folder: str) -> None:
    """Export the model with `hf-lstmcrf export`."""
    with redirect_stdout(sys.stderr):
        if status := main(["export", setup.model, "--output", folder]):
            sys.exit(status)


def interleaved_medians(title: str, runners: Mapping[Any, Callable[[], Timing]], repeats: int) -> dict[Any, Timing]:
    """Return each runner's median timing. The runs are interleaved, so that a slow period affects all alike."""
    timings: dict[Any, list[Timing]] = {name: [] for name in runners}
    for name in tqdm(list(runners) * repeats, title, leave=False, disable=None):
        timings[name].append(runners[name]())
    return {name: sorted(runs)[len(runs) // 2] for name, runs in timings.items()}


def in_new_process(
    function: Callable[..., Timing], *args: Any, threads: int = 0, **options: Any
) -> Callable[[], Timing]:
    """Return a runner that calls `function` in a new process, on `threads` threads or as many as this one has."""

    def run() -> Timing:
        with ProcessPoolExecutor(1, _PROCESSES) as pool:
            return pool.submit(_run, partial(function, *args, **options), threads or torch.get_num_threads()).result()

    return run


def _run(function: Callable[[], Timing], threads: int) -> Timing:
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    torch.set_num_threads(threads)
    return with_peak_memory(function)._replace(threads=threads)


def in_peer_environment(setup: Setup, name: str, **inputs: Any) -> Callable[[], Timing]:
    """Return a runner that sends `inputs` as JSON to the module `name`, run by the peers' Python."""

    def run() -> Timing:
        command, folder = [Path(str(setup.peers)).absolute(), "-m", f"benchmarks.{name}"], Path(__file__).parents[1]
        result = subprocess.run(
            command, input=json.dumps(inputs).encode(), stdout=subprocess.PIPE, cwd=folder, check=True
        )
        return Timing(*json.loads(result.stdout.splitlines()[-1]))

    return run


def python_process(*arguments: Any, words: int = 0) -> Callable[[], Timing]:
    """Return a runner that times a whole Python process."""

    def run() -> Timing:
        start_time, peak = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.005)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return Timing(time.perf_counter() - start_time, words, torch.get_num_threads(), peak)

    return run


def tag_command(setup: Setup, file: Any, words: int = 0) -> Callable[[], Timing]:
    """Return a runner that times `hf-lstmcrf tag` on a file, start-up included."""
    return python_process(Path(sys.executable).with_name("hf-lstmcrf"), "tag", setup.model, file, words=words)
