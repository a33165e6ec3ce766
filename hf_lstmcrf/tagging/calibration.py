"""How well the entities' scores match the share of them that is right."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ..data.tags import known_spans, touches_unknown
from ..models.schemes import marks_spans
from .lattice import Lattice

_HIGHER = np.geomspace(1, 4, 25)[1:].round(2).tolist()
_LOWER = np.geomspace(1, 0.5, 13)[1:].round(2).tolist()
# With fewer, the temperature stays at 1 or above: a few good answers do not show that doubt is uncalled for.
_ENOUGH_ERRORS = 100


def judge(lattice: Lattice, path: Tensor, gold: Sequence[Sequence[str | None]]) -> np.ndarray:
    """Give a row for each entity on `path` that the known tags can judge: its score, and 1 if it is right."""
    has_spans, rows = marks_spans(lattice.labels), []
    for found, tags in zip(lattice.spans(path), gold, strict=True):
        if has_spans:
            right = set(known_spans(tags))
            rows += [(score, span in right) for span, score in found if not touches_unknown(span, tags)]
        else:
            rows += [(score, span.type == tag) for (span, score), tag in zip(found, tags, strict=True) if tag]
    return np.array(rows).reshape(-1, 2)


def fit_temperature(parts: Sequence[tuple[Lattice, Sequence[Sequence[str | None]]]]) -> float:
    """Give the temperature at which the scores have the least log loss, for lattices and their gold tags."""
    found_paths = [(lattice, lattice.best(), gold) for lattice, gold in parts]  # no temperature changes them

    def judged(temperature: float) -> np.ndarray:
        for lattice, _ in parts:
            lattice.temperature = temperature
        return np.concatenate([np.empty((0, 2)), *(judge(*each) for each in found_paths)]).T

    def loss(scores: np.ndarray, right: np.ndarray) -> float:
        return -np.log(np.where(right, scores, 1 - scores).clip(1e-7)).sum()

    scores, right = judged(1.0)
    best = loss(scores, right), 1.0
    for steps in (_HIGHER, _LOWER if (1 - right).sum() >= _ENOUGH_ERRORS else []):
        for temperature in steps:
            if (found := loss(*judged(temperature))) >= best[0]:
                break
            best = found, temperature
    return best[1]
