"""A linear-chain conditional random field (Lafferty et al., 2001) as a layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .backend import at_least_float32, to_array
from .crf_ops import best_path, negative_log_likelihood, probabilities
from .crf_torch import Chain
from .layout import Layout
from .schemes import marks_spans, split_tag
from .transitions import legal_transitions


class CRF(nn.Module):
    """Scores whole tag sequences: `transitions[i, j]` is the score of tag `j` directly after tag `i`.

    Emissions are `(batch, length, num_tags)`. A mask `(batch, length)` says which positions are in the chain; the
    others are skipped, wherever they stand. All sums are taken in float32 or wider.

    Args:
        num_tags: The number of tags.
        labels: The tags' names. If they mark spans (IOB2, BIOES and so on), ill-formed sequences are impossible.
    """

    def __init__(self, num_tags: int, labels: Sequence[str] | None = None) -> None:
        super().__init__()
        if num_tags < 1 or (labels is not None and len(labels) != num_tags):
            raise ValueError(f"num_tags must be positive and the number of labels, but is {num_tags}")
        if labels is not None and not marks_spans(labels) and any(label[:2] in ("B-", "B_") for label in labels):
            odd = next(label for label in labels if split_tag(label) is None)
            raise ValueError(f"some labels mark spans, but {odd!r} is neither O nor of the form B-TYPE")
        self.num_tags = num_tags
        self.start_transitions = nn.Parameter(torch.zeros(num_tags))
        self.transitions = nn.Parameter(torch.zeros(num_tags, num_tags))
        self.end_transitions = nn.Parameter(torch.zeros(num_tags))
        # An array, as a buffer would not survive a parent model's from_pretrained.
        self._legal = np.ones((num_tags + 1, num_tags + 1), bool) if labels is None else legal_transitions(labels)

    def forward(self, emissions: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """Give the negative log-likelihood of `labels` `(batch, length)`, one value a sequence.

        A label of -100 means "unknown": the position stays in the chain, and every tag is summed over.
        """
        wide, chain, layout = self._prepare(emissions, mask)
        if labels.shape != emissions.shape[:2] or labels.is_floating_point():
            raise ValueError(f"labels must be integers of shape {tuple(emissions.shape[:2])}, not {labels.shape}")
        ids = to_array(labels).astype(np.int64, copy=False).ravel()
        return negative_log_likelihood(wide, chain, layout, ids, np.arange(self.num_tags))

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Give the best tag ids `(batch, length)`, with -100 at masked positions."""
        return best_path(*self._prepare(emissions, mask))

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Give each tag's probability at each position `(batch, length, num_tags)`, with 0 at masked positions."""
        wide, chain, layout = self._prepare(emissions, mask)
        return probabilities(wide.flatten(0, 1), chain, layout)[0].view(emissions.shape)

    def reset_parameters(self) -> None:
        """Set every score to 0."""
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def _prepare(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, Chain, Layout]:
        shape = emissions.shape
        if len(shape) != 3 or shape[2] != self.num_tags:
            raise ValueError(f"emissions must have shape (batch, length, {self.num_tags}), not {tuple(shape)}")
        if mask is not None and mask.shape != shape[:2]:
            raise ValueError(f"the mask must have shape {tuple(shape[:2])}, not {tuple(mask.shape)}")
        wide = at_least_float32(emissions)
        start, transitions, end = scores = self.start_transitions, self.transitions, self.end_transitions
        if (start.shape, transitions.shape, end.shape) != (shape[2:], shape[2:] * 2, shape[2:]):
            raise ValueError(f"the start, transition and end scores must be for {self.num_tags} tags")
        alike = scores if transitions.dtype == wide.dtype else [each.to(wide.dtype) for each in scores]
        return wide, Chain._make([*alike, self._legal]), Layout.from_mask(mask, shape[0], shape[1])
