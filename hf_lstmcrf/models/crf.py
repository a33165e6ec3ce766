"""A linear-chain conditional random field (Lafferty et al., 2001): its algorithms in portable torch, and a layer.

The functions take flat `emissions` `(positions, states)`, and a `Packing` that says which rows form each sequence.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .batch import Packing
from .ops import at_least_float32, operation, to_array
from .schemes import IGNORE_INDEX, NO_PATH, legal_transitions, marks_spans, split_tag

# Stands for -inf, whose gradients are NaN. No sum of real scores comes near it.
IMPOSSIBLE = -1e30

# The most (sequence, state, state) scores that are computed at once, and that autograd may keep for a batch.
_MAX_CHUNK_SCORES, _MAX_SAVED_SCORES = 2**23, 2**25


class ChainScores(NamedTuple):
    """The scores of a linear chain.

    Attributes:
        start: `(states,)`, the score of each state at the first position.
        transitions: `(states, states)`, where `transitions[i, j]` is for state `j` directly after state `i`.
        end: `(states,)`, the score of each state at the last position.
        legal: `(states + 1, states + 1)`, from `legal_transitions`.
    """

    start: Tensor
    transitions: Tensor
    end: Tensor
    legal: np.ndarray


class _TimeMajorBatch:
    """A batch in the order of a `PackedSequence`: step `t` holds the first `sizes[t]` sequences, longest first."""

    def __init__(self, emissions: Tensor, chain: ChainScores, packing: Packing) -> None:
        rows, sequences, self.sizes = packing.by_time
        self.rows, self.sequences = (torch.as_tensor(ids, device=emissions.device) for ids in (rows, sequences))
        legal = torch.as_tensor(chain.legal, device=emissions.device)
        self.start, self.transitions, end = (
            scores.to(emissions.dtype).clamp_min(IMPOSSIBLE).masked_fill(~allowed, IMPOSSIBLE)
            for scores, allowed in zip(chain[:3], (legal[-1, :-1], legal[:-1, :-1], legal[:-1, -1]), strict=True)
        )
        is_last = np.isin(rows, packing.rows[packing.offsets[1:][packing.longest_first] - 1])
        self.is_last = torch.as_tensor(is_last, device=emissions.device)
        # With the end scores as part of the last emission, every step is alike.
        self.emissions = emissions[self.rows].clamp_min(IMPOSSIBLE) + self.is_last[:, None] * end
        self._recompute = torch.is_grad_enabled() and len(rows) * self.transitions.numel() > _MAX_SAVED_SCORES

    def _step(self, scores: Tensor, transitions: Tensor, reduce: Callable[..., Tensor]) -> Tensor:
        """Return `reduce` over `i` of `scores[..., i] + transitions[i, j]`, in bounded memory."""

        def advance(chunk: Tensor, transitions: Tensor) -> Tensor:
            return reduce(chunk[..., None] + transitions, -2)

        size = max(1, _MAX_CHUNK_SCORES // (scores.shape[1:].numel() * len(transitions)))
        if self._recompute:
            return torch.cat([checkpoint(advance, x, transitions, use_reentrant=False) for x in scores.split(size)])
        if len(scores) > size:
            return torch.cat([advance(chunk, transitions) for chunk in scores.split(size)])
        return advance(scores, transitions)

    def forward(self, emissions: Tensor, reduce: Callable[..., Tensor] = torch.logsumexp) -> tuple[Tensor, Tensor]:
        """Return the forward scores `(rows, ..., states)` less each row's maximum, and those maxima `(rows, ...)`."""
        alphas: list[Tensor] = []
        shifts = []
        for step in emissions.split(self.sizes):
            alpha = step + (self._step(alphas[-1][: len(step)], self.transitions, reduce) if alphas else self.start)
            shifts.append(alpha.detach().amax(-1, keepdim=True))
            alphas.append(alpha - shifts[-1])
        return torch.cat(alphas), torch.cat(shifts).squeeze(-1)

    def checked_forward(self, reduce: Callable[..., Tensor] = torch.logsumexp) -> Tensor:
        """Return the batch's own forward scores `(rows, states)`, or raise `ValueError` if a sequence has no path."""
        alphas, shifts = self.forward(self.emissions, reduce)
        if not (shifts.abs() < -IMPOSSIBLE / 2).all():
            raise ValueError(NO_PATH)
        return alphas

    def backward(self) -> Tensor:
        """Return the backward scores `(rows, states)`, up to a constant for each row."""
        betas = []
        following = self.emissions[:0]
        for step in reversed(self.emissions.split(self.sizes)):
            beta = self._step(following, self.transitions.T, torch.logsumexp)
            betas.append(torch.cat([beta, torch.zeros_like(step[len(beta) :])]))
            following = betas[-1] + step
            following = following - following.detach().amax(-1, keepdim=True)
        return torch.cat(betas[::-1])


@operation
def crf_loss(
    emissions: Tensor, chain: ChainScores, packing: Packing, labels: np.ndarray, state_to_label: np.ndarray
) -> Tensor:
    """The operation behind `negative_log_likelihood`, for a batch that is not empty."""
    check_label_ids(labels[packing.rows], state_to_label.max() + 1)
    emissions = emissions.flatten(0, -2)
    batch = _TimeMajorBatch(emissions, chain, packing)
    gold = labels[packing.by_time[0], None]
    disagrees = torch.as_tensor((gold != IGNORE_INDEX) & (gold != state_to_label), device=emissions.device)
    # One pass sums over all paths, and over those that agree with the labels.
    both = torch.stack([batch.emissions, batch.emissions.masked_fill(disagrees, IMPOSSIBLE)], 1)
    alphas, shifts = batch.forward(both)
    log_sums = shifts + batch.is_last[:, None] * alphas.logsumexp(-1)
    # The difference is taken step by step, since the two totals can be large and nearly equal.
    losses = emissions.new_zeros(len(packing.lengths)).index_add(0, batch.sequences, log_sums[:, 0] - log_sums[:, 1])
    losses = losses - losses.detach().clamp_max(0)
    if (impossible := to_array(losses) > -IMPOSSIBLE / 2).any():
        raise ValueError(
            f"the labels of sequence {impossible.argmax()} need a transition or an emission that is forbidden"
        )
    return losses


@operation
@torch.no_grad()
def viterbi(emissions: Tensor, chain: ChainScores, packing: Packing) -> Tensor:
    """The operation behind `best_path`, for a batch that is not empty. `emissions` are `(..., states)`."""
    batch = _TimeMajorBatch(emissions.flatten(0, -2), chain, packing)
    states = [batch.rows[:0]]
    for scores in reversed(batch.checked_forward(torch.amax).split(batch.sizes)):
        scores[: len(states[-1])] += batch.transitions.T[states[-1]]
        states.append(scores.argmax(-1))
    path = batch.rows.new_full(emissions.shape[:-1], IGNORE_INDEX)
    path.view(-1)[batch.rows] = torch.cat(states[::-1])
    return path


@operation
def marginals(emissions: Tensor, chain: ChainScores, packing: Packing, path: Tensor | None) -> tuple[Tensor, Tensor]:
    """The operation behind `probabilities`, for a batch that is not empty."""
    batch = _TimeMajorBatch(emissions, chain, packing)
    betas = batch.backward()
    posteriors = (batch.checked_forward() + betas).softmax(-1)
    conditionals = emissions.new_zeros(len(emissions))
    if path is not None:
        states = path[batch.rows]
        incoming = torch.cat([batch.start.expand(batch.sizes[0], -1), batch.transitions[states[~batch.is_last]]])
        given_previous = (incoming + batch.emissions + betas).detach().softmax(-1)
        conditionals[batch.rows] = given_previous.gather(1, states[:, None])[:, 0]
    return torch.zeros_like(emissions).index_copy(0, batch.rows, posteriors), conditionals


def check_label_ids(labels: np.ndarray, count: int) -> None:
    """Raise `ValueError` for an id that is neither one of `count` labels nor -100."""
    wrong = (labels >= count) | ((labels < 0) & (labels != IGNORE_INDEX))
    if wrong.any():
        raise ValueError(f"label {labels[wrong][0]} is neither between 0 and {count - 1} nor {IGNORE_INDEX} (unknown)")


def _check_states(emissions: Tensor, chain: ChainScores) -> None:
    if (width := emissions.shape[-1]) != len(chain.legal) - 1:
        raise ValueError(
            f"the emissions have {width} scores a position, but the CRF has {len(chain.legal) - 1} states: "
            "to give a tagger other labels, call set_labels and do not replace its classifier"
        )


def negative_log_likelihood(
    emissions: Tensor, chain: ChainScores, packing: Packing, labels: np.ndarray, state_to_label: np.ndarray
) -> Tensor:
    """Return minus the log-probability `(sequences,)` of the paths that agree with `labels` `(positions,)`.

    A state agrees with the label `state_to_label[state]`, and with -100.

    Raises:
        ValueError: If a label is out of range, or no path agrees with a sequence's labels.
    """
    _check_states(emissions, chain)
    if len(packing.rows) == 0:
        # Still a function of every score, as distributed training needs.
        zero = sum(scores[:0].sum() for scores in (emissions, *chain[:3]))
        return zero + emissions.new_zeros(len(packing.lengths))
    return crf_loss(emissions, chain, packing, labels, state_to_label)


def best_path(emissions: Tensor, chain: ChainScores, packing: Packing) -> Tensor:
    """Return each position's state on its sequence's Viterbi path, and -100 for a position in no sequence.

    Raises:
        ValueError: If a score is NaN, or a sequence has no possible path.
    """
    _check_states(emissions, chain)
    if len(packing.rows) == 0:
        return torch.full(emissions.shape[:-1], IGNORE_INDEX, device=emissions.device)
    return viterbi(emissions, chain, packing)


def probabilities(
    emissions: Tensor, chain: ChainScores, packing: Packing, path: Tensor | None = None, temperature: float = 1.0
) -> tuple[Tensor, Tensor]:
    """Return the marginals `(positions, states)`, and the conditional probabilities `(positions,)` along `path`.

    A conditional is the probability of the path's state given its previous state. So a span's probability is the
    marginal of its first state times the conditionals of its others. Every score is first divided by `temperature`.

    Raises:
        ValueError: If a score is NaN, or a sequence has no possible path.
    """
    _check_states(emissions, chain)
    if temperature != 1:
        emissions = emissions / temperature
        chain = ChainScores._make([*(scores / temperature for scores in chain[:3]), chain.legal])
    if len(packing.rows) == 0:
        return torch.zeros_like(emissions), emissions.new_zeros(len(emissions))
    return marginals(emissions, chain, packing, path)


class CRF(nn.Module):
    """Scores whole tag sequences: `transitions[i, j]` is the score of tag `j` directly after tag `i`.

    Emissions are `(batch, length, num_tags)`. A mask `(batch, length)` says which positions are in the chain; the
    others are skipped, wherever they stand. All sums are taken in float32 or wider.

    Args:
        num_tags: The number of tags.
        labels: The tags' names. If they mark spans (IOB2, BIOES and so on), ill-formed sequences are impossible.

    Raises:
        ValueError: If `labels` are not `num_tags` names, or mix span tags with others.
    """

    def __init__(self, num_tags: int, labels: Sequence[str] | None = None) -> None:
        super().__init__()
        if num_tags < 1 or (labels is not None and len(labels) != num_tags):
            raise ValueError(f"num_tags must be positive and the number of labels, but is {num_tags}")
        if labels is not None and not marks_spans(labels) and any(label[:2] in ("B-", "B_") for label in labels):
            malformed = next(label for label in labels if split_tag(label) is None)
            raise ValueError(f"some labels mark spans, but {malformed!r} is neither O nor of the form B-TYPE")
        self.num_tags = num_tags
        self.start_transitions = nn.Parameter(torch.zeros(num_tags))
        self.transitions = nn.Parameter(torch.zeros(num_tags, num_tags))
        self.end_transitions = nn.Parameter(torch.zeros(num_tags))
        # An array, as a buffer would not survive a parent model's from_pretrained.
        self._legal = np.ones((num_tags + 1, num_tags + 1), bool) if labels is None else legal_transitions(labels)

    def forward(self, emissions: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute the negative log-likelihood of `labels`.

        Args:
            emissions: Scores `(batch, length, num_tags)`.
            labels: Tag ids `(batch, length)`. -100 means "unknown": the position stays in the chain, and every tag is
                summed over.
            mask: `(batch, length)`, false or 0 at positions to skip.

        Returns:
            One loss for each sequence, `(batch,)`.

        Raises:
            ValueError: If a shape is wrong, or the labels are not tag ids or need a forbidden transition.
        """
        emissions, chain, packing = self._prepare(emissions, mask)
        if labels.shape != emissions.shape[:2] or labels.is_floating_point():
            given = f"{labels.dtype} of shape {tuple(labels.shape)}"
            raise ValueError(f"labels must be integers of shape {tuple(emissions.shape[:2])}, not {given}")
        ids = to_array(labels).astype(np.int64, copy=False).ravel()
        return negative_log_likelihood(emissions, chain, packing, ids, np.arange(self.num_tags))

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Find the best tag sequences by the Viterbi algorithm.

        Args:
            emissions: Scores `(batch, length, num_tags)`. -inf forbids a tag at its position.
            mask: `(batch, length)`, false or 0 at positions to skip.

        Returns:
            Tag ids `(batch, length)`, with -100 at masked positions.

        Raises:
            ValueError: If a shape is wrong, a score is NaN, or a sequence has no possible path.
        """
        return best_path(*self._prepare(emissions, mask))

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute each tag's probability at each position by the forward-backward algorithm.

        Args:
            emissions: Scores `(batch, length, num_tags)`. -inf forbids a tag at its position.
            mask: `(batch, length)`, false or 0 at positions to skip.

        Returns:
            Probabilities `(batch, length, num_tags)`, with 0 at masked positions.

        Raises:
            ValueError: If a shape is wrong, a score is NaN, or a sequence has no possible path.
        """
        emissions, chain, packing = self._prepare(emissions, mask)
        return probabilities(emissions.flatten(0, 1), chain, packing)[0].view(emissions.shape)

    def reset_parameters(self) -> None:
        """Set every score to 0."""
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def extra_repr(self) -> str:
        """Return the sizes that `print(module)` shows."""
        return f"num_tags={self.num_tags}"

    def _prepare(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, ChainScores, Packing]:
        """Check the shapes, and return the emissions and the chain in one dtype, with the mask as a packing."""
        shape = emissions.shape
        if len(shape) != 3 or shape[2] != self.num_tags:
            raise ValueError(f"emissions must have shape (batch, length, {self.num_tags}), not {tuple(shape)}")
        if mask is not None and mask.shape != shape[:2]:
            raise ValueError(f"the mask must have shape {tuple(shape[:2])}, not {tuple(mask.shape)}")
        emissions = at_least_float32(emissions)
        start, transitions, end = self.start_transitions, self.transitions, self.end_transitions
        if (start.shape, transitions.shape, end.shape) != (shape[2:], shape[2:] * 2, shape[2:]):
            raise ValueError(f"the start, transition and end scores must be for {self.num_tags} tags")
        chain = ChainScores(start, transitions, end, self._legal)
        if transitions.dtype != emissions.dtype:
            chain = ChainScores._make([*(scores.to(emissions.dtype) for scores in chain[:3]), self._legal])
        return emissions, chain, Packing.from_mask(mask, shape[0], shape[1])
