"""Trainer callbacks: weight averaging, sparse updates of the word vectors, and progress."""

import sys
import time
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim.adamw import adamw
from tqdm.auto import tqdm
from transformers import TrainerCallback
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from ..hub.cards import has_only_pseudo_labels
from ..messages import get_logger
from ..models.schemes import marks_spans

logger = get_logger(__name__)

AVERAGE_NAME = "average.safetensors"
# Averaging starts after this share of the steps, and then samples the weights at this interval of steps.
_AVERAGE_START, _AVERAGE_INTERVAL = 0.4, 10


def metric_name(model: Any) -> str:
    """Return the display name of `f1`: "agreement" without gold labels, "F1" for span labels, else "accuracy"."""
    if has_only_pseudo_labels(model):
        return "agreement"
    return "F1" if marks_spans(model.config.label_names) else "accuracy"


class WeightAveraging(TrainerCallback):
    """Stochastic weight averaging (Izmailov et al., 2018) over the last 60% of a run's steps."""

    def __init__(self, model: nn.Module) -> None:
        self.model, self.means, self.count = model, dict[str, torch.Tensor](), 0

    def load(self, checkpoint: Path) -> None:
        """Restore the averaged weights and their sample count from a checkpoint."""
        self.means = {name: mean.clone() for name, mean in load_file(checkpoint / AVERAGE_NAME).items()}
        self.count = int(self.means.pop("count"))

    @torch.no_grad()
    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Update the running average every `_AVERAGE_INTERVAL` steps, once averaging has started."""
        if state.global_step % _AVERAGE_INTERVAL == 0 and state.global_step > _AVERAGE_START * state.max_steps:
            self.count += 1
            for name, weight in self.model.named_parameters():
                self.means[name] = self.means.get(name, weight).to(weight).lerp(weight, 1 / self.count)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Save the averaged weights in the checkpoint, atomically."""
        if args.should_save:
            file = Path(args.output_dir, f"{PREFIX_CHECKPOINT_DIR}-{state.global_step}", AVERAGE_NAME)
            save_file({**self.means, "count": torch.tensor(self.count)}, file.with_suffix(".part"))
            file.with_suffix(".part").replace(file)

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the model's weights with the mean."""
        for name, mean in self.means.items():
            weight = self.model.get_parameter(name)
            self.means[name] = weight.clone()
            weight.copy_(mean)


class SparseEmbeddingUpdates(TrainerCallback):
    """Runs AdamW on only those rows of a trainable embedding that a step has used.

    It takes the embedding's gradients away from the optimizer, but keeps the moments in the optimizer's state, so
    that checkpoints hold them. It does nothing unless the optimizer is AdamW without AMSGrad.
    """

    def __init__(self, embedding: nn.Embedding) -> None:
        self.embedding, self.gradients, self.hook = embedding, list[torch.Tensor](), None

    def on_train_begin(self, args: Any, state: Any, control: Any, optimizer: Any, **_: Any) -> None:
        """Make the embedding's gradients sparse, and start collecting them."""
        unwrapped, weight = getattr(optimizer, "optimizer", optimizer), self.embedding.weight
        groups = [group for group in unwrapped.param_groups if any(param is weight for param in group["params"])]
        if type(unwrapped) is torch.optim.AdamW and groups and not groups[0]["amsgrad"]:
            self.group, self.state = groups[0], unwrapped.state[weight]
            self.embedding.sparse, self.hook = True, weight.register_post_accumulate_grad_hook(self._collect)

    def close(self) -> None:
        """Make the embedding's gradients dense again."""
        if self.hook is not None:
            self.hook.remove()
            self.embedding.sparse = False

    def _collect(self, weight: Any) -> None:
        self.gradients.append(weight.grad)
        weight.grad = None

    @torch.no_grad()
    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        """Update the rows that have a gradient."""
        if not self.gradients:
            return
        gradient, self.gradients = sum(self.gradients[1:], self.gradients[0]).coalesce(), []
        weight, state, group = self.embedding.weight, self.state, self.group
        if not state:
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
        rows, tables = gradient.indices()[0], (weight, state["exp_avg"], state["exp_avg_sq"])
        vectors, exp_avg, exp_avg_sq = selected = [table.index_select(0, rows) for table in tables]
        settings = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        settings["beta1"], settings["beta2"] = group["betas"]
        adamw([vectors], [gradient.values()], [exp_avg], [exp_avg_sq], [], [state["step"]], fused=True, **settings)
        for table, values in zip(tables, selected, strict=True):
            table.index_copy_(0, rows, values)


class TimeEstimate:
    """Logs a long stage's progress and remaining time once a minute, where no progress bar can be seen."""

    def __init__(self, stage: str, total: int, done: int = 0) -> None:
        self.stage, self.total, self.done, self.done_before = stage, total, done, done
        self.start = self.last_logged = time.monotonic()

    def update(self, count: int) -> None:
        """Count `count` more units of work as done."""
        self.done, now = self.done + count, time.monotonic()
        if now - self.last_logged >= 60 and self.done < self.total and not sys.stderr.isatty():
            remaining = (now - self.start) * (self.total - self.done) / (self.done - self.done_before)
            logger.info(
                f"{self.stage}: {self.done / self.total:.0%} done, about {tqdm.format_interval(remaining)} to go"
            )
            self.last_logged = now


class ProgressOnStderr(TrainerCallback):
    """Shows a progress bar on stderr, and logs one line an evaluation. Trainer's own reporting prints to stdout."""

    def __init__(self, stage: str = "Training") -> None:
        self.stage = stage

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Open the bar."""
        disable = None if state.is_world_process_zero else True
        self.estimate = TimeEstimate(self.stage, state.max_steps, state.global_step)
        self.bar = tqdm(
            desc=self.stage, total=state.max_steps, initial=state.global_step, unit="step", leave=False, disable=disable
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Advance the bar."""
        self.bar.update()
        if state.is_world_process_zero:
            self.estimate.update(1)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], model: Any, **_: Any) -> None:
        """Log the latest loss and the validation scores."""
        if not state.is_world_process_zero or "eval_f1" not in metrics:
            return
        losses = [f"loss {entry['loss']:.4f}, " for entry in state.log_history if "loss" in entry]
        name = metric_name(model)
        accuracy = f", accuracy {metrics['eval_accuracy']:.2%}" if name == "F1" else ""
        self.bar.clear()
        logger.info(
            f"Epoch {round(state.epoch, 2):g}/{state.num_train_epochs}: {''.join(losses[-1:])}"
            f"validation {name} {metrics['eval_f1']:.2%}{accuracy}"
        )

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Close the bar."""
        self.bar.close()
