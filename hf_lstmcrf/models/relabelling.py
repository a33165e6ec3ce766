"""Carrying a trained head over to another set of labels."""

from collections.abc import Sequence

import torch
from torch import nn

from .crf import CRF
from .transitions import States, states_of


def _keys(states: States, labels: Sequence[str]) -> list[tuple[str, bool]]:
    """Know each state by its label's present name, and by whether it is that label's closing twin."""
    return [(labels[label], state >= len(labels)) for state, label in enumerate(states.labels)]


@torch.no_grad()
def relabel(
    classifier: nn.Linear, crf: CRF, states: States, old: Sequence[str], new: Sequence[str]
) -> tuple[nn.Linear, CRF]:
    """Give a head for the labels `new`, in which the scores of and between labels that `old` has too are kept."""
    before, after = _keys(states, old), _keys(states_of(tuple(new)), new)
    kept = [name for name in after if name in before]
    source, target = (torch.tensor([names.index(name) for name in kept], dtype=torch.long) for names in (before, after))

    new_classifier = nn.Linear(classifier.in_features, 2 * len(new)).to(classifier.weight)
    new_crf = CRF(2 * len(new)).to(crf.transitions)
    for fresh, trained in (
        (new_classifier.weight, classifier.weight),
        (new_classifier.bias, classifier.bias),
        (new_crf.start_transitions, crf.start_transitions),
        (new_crf.end_transitions, crf.end_transitions),
    ):
        fresh[target] = trained[source]
    new_crf.transitions[target[:, None], target] = crf.transitions[source[:, None], source]
    return new_classifier, new_crf
