"""Document context: a word's emissions are adjusted by what a first decoding found in the rest of its document.

The first decoding's marginals are pooled over words that are alike in some way: the same name, the same phrase, the
same neighbour. A small network reads those pools and the word's own marginals, and adds to the emissions.
"""

import numpy as np
import torch
from torch import Tensor, nn

from .batch import PackedBatch
from .ops import full_precision
from .schemes import States
from .word_ids import CASE_SHAPES, HASH_MULTIPLIERS, caseless_hashes

# A word is adjusted if, somewhere in its document, its probability of being in an entity is above this.
_MIN_ENTITY_PROBABILITY = 0.03
# The number of pools of label marginals. One more pool, for the word itself, holds state marginals.
_LABEL_POOLS = 7
# Keeps the logarithm and the square root of a probability away from 0.
_EPSILON = 1e-3


class DocumentContext(nn.Module):
    """A network with one hidden layer that adjusts emissions by their document.

    It is fitted after the rest of the model, so its weights are buffers, which the model's optimiser does not see.

    Args:
        num_labels: The tagger's number of labels.
        hidden_size: The number of hidden units.
    """

    hidden_weight: Tensor
    hidden_bias: Tensor
    out_weight: Tensor
    out_bias: Tensor

    def __init__(self, num_labels: int, hidden_size: int) -> None:
        super().__init__()
        max_states = 2 * num_labels
        num_features = 2 * max_states + (1 + _LABEL_POOLS) * num_labels + len(CASE_SHAPES)
        self.register_buffer("hidden_weight", torch.zeros(hidden_size, num_features))
        self.register_buffer("hidden_bias", torch.zeros(hidden_size))
        self.register_buffer("out_weight", torch.zeros(max_states, hidden_size))
        self.register_buffer("out_bias", torch.zeros(max_states))

    def forward(self, emissions: Tensor, marginals: Tensor, states: States, batch: PackedBatch) -> Tensor:
        """Return the adjusted emissions `(words, states)`, given the marginals `(words, states)` without context."""
        rows, features = _features(marginals, states, len(self.out_bias), batch)
        hidden_weight, hidden_bias, out_weight, out_bias = (weight.to(emissions.dtype) for weight in self.buffers())
        with full_precision(emissions):
            hidden = nn.functional.linear(features, hidden_weight, hidden_bias).relu()
            adjustments = nn.functional.linear(hidden, out_weight, out_bias)
        return emissions.index_put((rows,), adjustments[:, : emissions.shape[1]], accumulate=True)


@torch.no_grad()
def _features(marginals: Tensor, states: States, max_states: int, batch: PackedBatch) -> tuple[Tensor, Tensor]:
    """Return the indices of the words to adjust `(rows,)`, and the network's input for them `(rows, features)`."""
    assert batch.documents is not None
    lengths, device = batch.layout.lengths, marginals.device
    # One entry a word.
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    word, shape = caseless_hashes(batch.char_ids)[batch.index], batch.char_ids[batch.index, 0]
    document = batch.documents[sentence] * HASH_MULTIPLIERS[0]
    _, word_in_document = np.unique(document + word, return_inverse=True)

    entity_probability = marginals[:, torch.as_tensor(states.is_inside, device=device)].sum(1)
    is_candidate = np.bincount(word_in_document, (entity_probability > _MIN_ENTITY_PROBABILITY).numpy(force=True)) > 0
    rows = np.flatnonzero(is_candidate[word_in_document] & batch.has_context[sentence])

    def neighbour(values: np.ndarray, step: int) -> np.ndarray:
        """Return `values` at `step` words from each row, or 0 beyond the sentence."""
        other = (rows + step).clip(0, len(values) - 1)
        return values[other] * ((sentence[other] == sentence[rows]) & (other != rows))

    centre = word[rows]
    left, right = neighbour(word, -1) * HASH_MULTIPLIERS[1], neighbour(word, 1) * HASH_MULTIPLIERS[2]
    outer_shapes = neighbour(shape, -1) * HASH_MULTIPLIERS[3] + neighbour(shape, 1) * HASH_MULTIPLIERS[4]
    pool_keys = [centre + left, centre + right, centre + outer_shapes, left, right, outer_shapes + shape[rows], 0]

    row_indices = torch.as_tensor(rows, device=device)
    state_marginals = nn.functional.pad(marginals[row_indices], (0, max_states - marginals.shape[1]))
    state_to_label = torch.as_tensor(states.state_to_label, device=device)
    label_marginals = state_marginals.new_zeros(len(rows), max_states // 2)
    label_marginals.index_add_(1, state_to_label, state_marginals[:, : len(state_to_label)])
    case = torch.as_tensor(shape[rows, None] == CASE_SHAPES, device=device).to(state_marginals)
    pools = [
        _leave_one_out_pool(state_marginals, word_in_document[rows]),
        *(_leave_one_out_pool(label_marginals, document[rows] + keys) for keys in pool_keys),
    ]
    return row_indices, torch.cat([state_marginals, (label_marginals + _EPSILON).log() / 4, case, *pools], 1)


def _leave_one_out_pool(values: Tensor, keys: np.ndarray) -> Tensor:
    """Return, for each row of `values`, the square root of a smoothed mean over the other rows with the same key.

    The sum of `n` other rows is divided by `n + 1`, which shrinks the mean of a small group towards 0.
    """
    order = np.argsort(keys)
    starts_group = np.diff(keys[order], prepend=keys[order[:1]] - 1) != 0
    groups = np.empty_like(order)
    groups[order] = np.cumsum(starts_group) - 1
    arrays = order, np.flatnonzero(starts_group), groups, np.bincount(groups)[groups, None]
    members, offsets, row_groups, group_sizes = (torch.as_tensor(array, device=values.device) for array in arrays)
    sums = nn.functional.embedding_bag(members, values, offsets, mode="sum").index_select(0, row_groups)
    return sums.sub_(values).clamp_min_(0).div_(group_sizes).add_(_EPSILON).sqrt_().sub_(_EPSILON**0.5)
