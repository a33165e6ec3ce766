"""The mean of a run's later weights, which often scores better than any one of them (Izmailov et al., 2018)."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import TrainerCallback

_FILE = "average.safetensors"
_SKIPPED = 0.4  # of the run
_EVERY = 10  # steps


class Average(TrainerCallback):
    """Keeps the running mean of `model`'s parameters. `checkpoint` is the one that the run resumes from."""

    def __init__(self, model: nn.Module, checkpoint: Path | None) -> None:
        self.model = model
        self.means = load_file(checkpoint / _FILE) if checkpoint else {}
        self.count = int(self.means.pop("count", 0))

    @torch.no_grad()
    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step % _EVERY == 0 and state.global_step > _SKIPPED * state.max_steps:
            self.count += 1
            for name, weight in self.model.named_parameters():
                self.means[name] = self.means.get(name, weight).to(weight).lerp(weight, 1 / self.count)

    def save(self, checkpoint: Path) -> None:
        """Write the mean so far into a checkpoint."""
        save_file({**self.means, "count": torch.tensor(self.count)}, checkpoint / _FILE)

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the model's weights with the mean."""
        for name, mean in self.means.items():
            weight = self.model.get_parameter(name)
            self.means[name] = weight.clone()
            weight.copy_(mean)
