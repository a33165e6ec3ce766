"""Training progress on standard error. Trainer's own reporting prints to standard output."""

from typing import Any

from tqdm import tqdm
from transformers import TrainerCallback

from ..messages import get_logger
from ..models.schemes import marks_spans

logger = get_logger(__name__)


def criterion(model: Any) -> str:
    """Name the score that chooses the best epoch. For plain tags, `f1` holds the accuracy."""
    return "F1" if marks_spans(model.config.label_names) else "accuracy"


class Progress(TrainerCallback):
    """A bar of steps in a terminal, and everywhere a line an epoch."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        hidden = None if state.is_world_process_zero else True
        self.bar = tqdm(total=state.max_steps, initial=state.global_step, unit="step", leave=False, disable=hidden)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update()

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], model: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        loss = next(entry["loss"] for entry in reversed(state.log_history) if "loss" in entry)
        f1 = f"F1 {metrics['eval_f1']:.2%}, " if criterion(model) == "F1" else ""
        self.bar.clear()
        logger.info(
            f"Epoch {round(state.epoch)}/{state.num_train_epochs}: loss {loss:.4f}, "
            f"validation {f1}accuracy {metrics['eval_accuracy']:.2%}"
        )

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.close()
