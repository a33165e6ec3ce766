"""How well the entities' scores match the share of them that is right."""

from collections.abc import Sequence

import numpy as np

from ..data.span_rules import known_spans, touches_unknown
from ..models.schemes import marks_spans
from .lattice import Lattice

# Never below 1: a small validation set that is tagged without a fault does not show that doubt is uncalled for.
_TEMPERATURES = np.geomspace(1, 4, 25).round(2).tolist()


def judge(lattice: Lattice, gold: Sequence[Sequence[str | None]]) -> np.ndarray:
    """Give a row for each entity that is found and that the known tags can judge: its score, and 1 if it is right."""
    has_spans, rows = marks_spans(lattice.labels), []
    for found, tags in zip(lattice.spans(lattice.best()), gold, strict=True):
        if has_spans:
            right = set(known_spans(tags))
            rows += [(score, span in right) for span, score in found if not touches_unknown(span, tags)]
        else:
            rows += [(score, span.type == tag) for (span, score), tag in zip(found, tags, strict=True) if tag]
    return np.array(rows).reshape(-1, 2)


def fit_temperature(parts: Sequence[tuple[Lattice, Sequence[Sequence[str | None]]]]) -> float:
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
