"""Document context: a word's scores change with what a first pass found in the rest of its document.

The first pass's probabilities are pooled over the words that are alike in some way: the same name, the same phrase,
the same neighbour. A small network reads those pools beside the word's own probabilities.
"""

import numpy as np
import torch
from torch import Tensor, nn

from .batch import DocumentWords
from .ops import full_precision
from .schemes import States
from .word_ids import CASES, MIXERS, caseless_keys

# A word takes part if, somewhere in its document, it is at least this likely to be in an entity.
_LIKELY = 0.03
_POOLS = 7
_FLOOR = 1e-3


class DocumentContext(nn.Module):
    """It is fitted after the rest of the model, so its weights are buffers, which no optimiser walks."""

    hidden_weight: Tensor
    hidden_bias: Tensor
    out_weight: Tensor
    out_bias: Tensor

    def __init__(self, labels: int, size: int) -> None:
        super().__init__()
        width = (2 + 1 + 2 + _POOLS) * labels + len(CASES)
        self.register_buffer("hidden_weight", torch.zeros(size, width))
        self.register_buffer("hidden_bias", torch.zeros(size))
        self.register_buffer("out_weight", torch.zeros(2 * labels, size))
        self.register_buffer("out_bias", torch.zeros(2 * labels))

    def forward(self, emissions: Tensor, marginals: Tensor, states: States, words: DocumentWords) -> Tensor:
        """Give the emissions in context, from the marginals `(words, states)` that they lead to without it."""
        rows, features = _features(marginals, states, len(self.out_bias), words)
        weights = [each.to(emissions.dtype) for each in self.buffers()]
        with full_precision(emissions):
            changes = nn.functional.linear(nn.functional.linear(features, *weights[:2]).relu(), *weights[2:])
        return emissions.index_put((rows,), changes[:, : emissions.shape[1]], accumulate=True)


@torch.no_grad()
def _features(marginals: Tensor, states: States, room: int, words: DocumentWords) -> tuple[Tensor, Tensor]:
    """Give the rows that take part, and what the network reads for each."""
    lengths, device = words.layout.lengths, marginals.device
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    word, shape = caseless_keys(words.char_ids)[words.places], words.char_ids[words.places, 0]
    document = words.documents[sentence] * MIXERS[0]
    inside = marginals[:, torch.as_tensor(states.is_inside, device=device)].sum(1)
    _, same = np.unique(document + word, return_inverse=True)
    is_likely = np.bincount(same, (inside > _LIKELY).numpy(force=True)) > 0
    rows = np.flatnonzero(is_likely[same] & words.in_company()[sentence])

    def beside(values: np.ndarray, step: int) -> np.ndarray:
        other = (rows + step).clip(0, len(values) - 1)
        return values[other] * ((sentence[other] == sentence[rows]) & (other != rows))

    before, after, own = beside(word, -1) * MIXERS[1], beside(word, 1) * MIXERS[2], word[rows]
    frame = beside(shape, -1) * MIXERS[3] + beside(shape, 1) * MIXERS[4]
    keys = [own + before, own + after, own + frame, before, after, frame + shape[rows], 0]

    chosen = torch.as_tensor(rows, device=device)
    by_state = nn.functional.pad(marginals[chosen], (0, room - marginals.shape[1]))
    owners = torch.as_tensor(states.labels, device=device)
    by_label = by_state.new_zeros(len(rows), room // 2).index_add_(1, owners, by_state[:, : len(owners)])
    case = torch.as_tensor(shape[rows, None] == CASES, device=device).to(by_state)
    pools = [_others(by_state, same[rows]), *(_others(by_label, document[rows] + key) for key in keys)]
    return chosen, torch.cat([by_state, (by_label + _FLOOR).log() / 4, case, *pools], 1)


def _others(values: Tensor, keys: np.ndarray) -> Tensor:
    """Give for each row the root of the mean of the others with its key, drawn towards 0 where they are few."""
    order = np.argsort(keys)
    is_first = np.diff(keys[order], prepend=keys[order[:1]] - 1) != 0
    groups = np.empty_like(order)
    groups[order] = np.cumsum(is_first) - 1
    given = (order, np.flatnonzero(is_first), groups, np.bincount(groups)[groups, None])
    members, starts, own, counts = (torch.as_tensor(each, device=values.device) for each in given)
    sums = nn.functional.embedding_bag(members, values, starts, mode="sum").index_select(0, own)
    return sums.sub_(values).clamp_min_(0).div_(counts).add_(_FLOOR).sqrt_().sub_(_FLOOR**0.5)
