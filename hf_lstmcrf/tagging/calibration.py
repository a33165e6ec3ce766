"""How well the entities' scores match the share of them that is right."""

from collections.abc import Sequence

import numpy as np

from ..models.schemes import find_spans, marks_spans
from .lattice import Lattice, word_spans

# Never below 1: a small validation set that is tagged without a fault does not show that doubt is uncalled for.
_TEMPERATURES = np.geomspace(1, 4, 25).round(2).tolist()


def judge(lattice: Lattice, gold: Sequence[Sequence[str]]) -> np.ndarray:
    """Give a row for each entity that is found: its score, and 1 if it is right."""
    read = find_spans if marks_spans(lattice.labels) else word_spans
    pairs = zip(lattice.spans(lattice.best()), (set(read(tags)) for tags in gold), strict=True)
    return np.array([(score, span in right) for found, right in pairs for span, score in found]).reshape(-1, 2)


def fit_temperature(parts: Sequence[tuple[Lattice, Sequence[Sequence[str]]]]) -> float:
    """Give the temperature at which the scores have the least log loss, for lattices and their gold tags."""
    best = np.inf, 1.0
    for temperature in _TEMPERATURES:
        loss = 0.0
        for lattice, gold in parts:
            lattice.temperature = temperature
            scores, right = judge(lattice, gold).T
            loss -= np.log(np.where(right, scores, 1 - scores).clip(1e-7)).sum()
        if loss >= best[0]:
            break
        best = loss, temperature
    return best[1]
