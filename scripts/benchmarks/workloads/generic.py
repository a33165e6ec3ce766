"""The kernels compiled for a processor without AVX, as on ARM, against the model's portable torch code."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from random import Random

from hf_lstmcrf import Tagger
from hf_lstmcrf.models import ops
from hf_lstmcrf.tagging.runtime import TorchRuntime

from ..harness import Row, Setup, interleaved_medians
from ..timing import Timing, with_peak_memory
from .tagging import time_tagging
from .training import time_ours

TRAINING_SENTENCES = 3000
NOTE = "Generic CPU: one thread. Ours and narrow torch use SSE, which is as wide as ARM's NEON."
NARROW_TORCH = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}


def portable_tagger(model: str) -> Tagger:
    tagger = Tagger.from_pretrained(model)
    tagger._runtime = TorchRuntime(tagger.model, tagger.tokenizer)
    return tagger


def time_work(setup: Setup, work: str, portable: bool) -> Timing:
    if portable:
        ops.KERNELS.clear()
    if work == "tagging":
        return time_tagging(partial(portable_tagger if portable else Tagger.from_pretrained, setup.model), setup)
    sentences = len(setup.train["tokens"])
    rows = Random(0).sample(range(sentences), min(sentences, 200 if setup.quick else TRAINING_SENTENCES))
    return time_ours(setup, {name: [setup.train[name][row] for row in rows] for name in ("tokens", "tags")}, "default")


def in_environment(setup: Setup, work: str, portable: bool, variables: dict[str, str]) -> Callable[[], Timing]:
    """Return a runner that starts a whole Python process, as the libraries read their variables on import."""

    def run() -> Timing:
        given = json.dumps([asdict(setup), work, portable], default=str)
        # The setup's paths may be relative, so the working folder stays.
        paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        environment = os.environ | variables | {"OMP_NUM_THREADS": "1", "PYTHONPATH": paths}
        command = [sys.executable, "-m", __name__]
        result = subprocess.run(command, input=given, env=environment, stdout=subprocess.PIPE, text=True, check=True)
        return Timing(*json.loads(result.stdout.splitlines()[-1]))

    return run


def rows(setup: Setup) -> Iterator[Row]:
    for work in ("tagging", "training"):
        runners = {
            "ours": in_environment(setup, work, False, NARROW_TORCH | {"NUMBA_CPU_NAME": "generic"}),
            "portable path, narrow torch": in_environment(setup, work, True, NARROW_TORCH),
            "portable path": in_environment(setup, work, True, {}),
        }
        timings = interleaved_medians(f"Generic CPU, {work}", runners, setup.repeats)
        ours = timings.pop("ours")
        yield from (Row(f"Generic CPU, {work}", peer, ours, timing, 2, NOTE) for peer, timing in timings.items())


if __name__ == "__main__":
    fields, *arguments = json.load(sys.stdin)
    print(json.dumps(with_peak_memory(partial(time_work, Setup(**fields), *arguments))))
