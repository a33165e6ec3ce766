"""A training run's loss and validation score by epoch, as SVG."""

from math import ceil, floor, isfinite, log10
from typing import Any

from jinja2 import Environment, PackageLoader

from .model_files import PLOT_NAME

__all__ = ["PLOT_NAME", "plot_training"]


def plot_training(state: Any, criterion: str) -> str:
    """Return an SVG plot of the training loss and, if any was logged, the validation score.

    Args:
        state: A `TrainerState`. Its history also covers the epochs before a resumption.
        criterion: The name of the score that was logged as `eval_f1`.
    """

    def series(key: str, scale: float) -> dict[int, float]:
        entries = (entry for entry in state.log_history if key in entry and isfinite(entry[key]))
        return {_epoch_number(entry.get("epoch") or 0): scale * entry[key] for entry in entries}

    loss, scores = series("loss", 1), series("eval_f1", 100)
    panels = [{"title": "Training loss", "points": loss, "ticks": _ticks(0, max([0, *loss.values()]))}]
    if scores:
        ticks = _ticks(min(*scores.values(), 99), max(*scores.values(), 1))
        panels.append({"title": f"Validation {criterion}, %", "points": scores, "ticks": ticks})
    last = max([1, *loss, *scores])
    best = state.best_global_step and _epoch_number(state.best_global_step * state.epoch / state.global_step)
    epochs = sorted({1, *(int(tick) for tick in _ticks(0, last) if 1 <= tick <= last)})
    templates = Environment(loader=PackageLoader("hf_lstmcrf", "hub"), autoescape=True, trim_blocks=True)
    return templates.get_template("plot.svg.jinja").render(panels=panels, epochs=epochs, last=last, best=best)


def _epoch_number(progress: float) -> int:
    """Return the epoch, counted from 1, in which a run is after `progress` epochs."""
    return max(1, ceil(round(progress, 6)))


def _ticks(low: float, high: float) -> list[float]:
    """Return two or more round axis ticks that cover the range from `low` to `high`."""
    min_step = (high - low or 1) / 5
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** floor(log10(min_step))) >= min_step)
    first = floor(low / step)
    return [index * step for index in range(first, max(ceil(high / step), first + 1) + 1)]
