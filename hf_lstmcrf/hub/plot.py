"""A training run's loss and validation score by epoch, as SVG."""

from math import ceil, floor, isfinite, log10
from typing import Any

from jinja2 import Environment, PackageLoader

PLOT_NAME = "training.svg"

_TEMPLATES = Environment(loader=PackageLoader("hf_lstmcrf", "hub"), autoescape=True, trim_blocks=True)


def plot_training(state: Any, criterion: str) -> str:
    """Plot a `TrainerState`, whose history covers the epochs before a resumption too."""

    def series(key: str, scale: float) -> dict[int, float]:
        logged = (entry for entry in state.log_history if key in entry and isfinite(entry[key]))
        return {round(entry["epoch"]): scale * entry[key] for entry in logged}

    loss, scores = series("loss", 1), series("eval_f1", 100)
    panels = [
        {"title": "Training loss", "points": loss, "ticks": _ticks(0, max(loss.values(), default=1))},
        {
            "title": f"Validation {criterion}, %",
            "points": scores,
            "ticks": _ticks(min(*scores.values(), 99), max(*scores.values(), 1)),
        },
    ]
    last, best = max(scores), round(state.best_global_step * state.epoch / state.global_step)
    epochs = sorted({1, *(int(tick) for tick in _ticks(0, last) if 1 <= tick <= last)})
    return _TEMPLATES.get_template("plot.svg.jinja").render(panels=panels, epochs=epochs, last=last, best=best)


def _ticks(low: float, high: float) -> list[float]:
    """Give a few round numbers, at least two, that reach from `low` to `high`."""
    least = (high - low or 1) / 5
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** floor(log10(least))) >= least)
    first = floor(low / step)
    return [number * step for number in range(first, max(ceil(high / step), first + 1) + 1)]
