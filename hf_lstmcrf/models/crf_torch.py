"""The CRF's loops in portable torch: for any device, any size of score, and processes without numba."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .layout import Layout
from .transitions import UNKNOWN

# Stands for -inf, whose gradients are NaN. No sum of real scores comes near it.
IMPOSSIBLE = -1e30
NO_PATH = "a sequence has no possible path: its scores are NaN, or -inf on every legal path"


class Chain(NamedTuple):
    """A linear chain's scores. `transitions[i, j]` is for tag `j` after tag `i`; `legal` is `legal_transitions`."""

    start: Tensor
    transitions: Tensor
    end: Tensor
    legal: np.ndarray


class _Steps:
    """A batch in the order of a `PackedSequence`: step `t` holds the first `sizes[t]` sequences, longest first."""

    def __init__(self, emissions: Tensor, chain: Chain, layout: Layout) -> None:
        rows, sequences, self.sizes = layout.by_time
        self.rows, self.sequences = (torch.as_tensor(each, device=emissions.device) for each in (rows, sequences))
        self.emissions = emissions[self.rows].clamp_min(IMPOSSIBLE)
        legal = torch.as_tensor(chain.legal, device=emissions.device)
        self.start, self.transitions, self.end = (
            scores.to(emissions.dtype).clamp_min(IMPOSSIBLE).masked_fill(~allowed, IMPOSSIBLE)
            for scores, allowed in zip(chain[:3], (legal[-1, :-1], legal[:-1, :-1], legal[:-1, -1]), strict=True)
        )
        last = np.isin(rows, layout.rows[layout.offsets[1:][layout.longest_first] - 1])
        self.is_last = torch.as_tensor(last, device=emissions.device)
        # With the end scores as part of the last emission, every step is alike.
        self.emissions = self.emissions + self.is_last[:, None] * self.end

    def forward(self, emissions: Tensor, best: bool = False) -> tuple[Tensor, Tensor]:
        """Give each row's forward scores less their maximum, and that maximum. `best` takes max in place of sum."""
        scores: list[Tensor] = []
        shifts = []
        for step in emissions.split(self.sizes):
            reached = self.start
            if scores:
                moves = scores[-1][: len(step), ..., None] + self.transitions
                reached = moves.amax(-2) if best else moves.logsumexp(-2)
            reached = reached + step
            shifts.append(reached.detach().amax(-1, keepdim=True))
            scores.append(reached - shifts[-1])
        return torch.cat(scores), torch.cat(shifts).squeeze(-1)

    def possible(self, best: bool = False) -> Tensor:
        """Give `forward`'s scores of the batch itself, which must have a path through each sequence."""
        scores, shifts = self.forward(self.emissions, best)
        if not (shifts > IMPOSSIBLE / 2).all():
            raise ValueError(NO_PATH)
        return scores

    def backward(self) -> Tensor:
        """Give, up to a constant a row, the log-sum over all that follows each tag."""
        scores = []
        after = self.emissions[:0]
        for step in reversed(self.emissions.split(self.sizes)):
            rest = (self.transitions + after[:, None]).logsumexp(-1)
            scores.append(torch.cat([rest, torch.zeros_like(step[len(rest) :])]))
            after = scores[-1] + step
            after = after - after.detach().amax(-1, keepdim=True)
        return torch.cat(scores[::-1])


def likelihood(emissions: Tensor, chain: Chain, layout: Layout, labels: np.ndarray, owners: np.ndarray) -> Tensor:
    """Give each sequence's loss, as `crf_ops.negative_log_likelihood` describes it, or infinity."""
    steps = _Steps(emissions, chain, layout)
    known = labels[layout.by_time[0], None]
    barred = torch.as_tensor((known != UNKNOWN) & (known != owners), device=emissions.device)
    scores, shifts = steps.forward(torch.stack([steps.emissions, steps.emissions.masked_fill(barred, IMPOSSIBLE)], 1))
    sums = shifts + steps.is_last[:, None] * scores.logsumexp(-1)
    # The difference is taken step by step, since the two totals can be large and nearly equal.
    losses = emissions.new_zeros(len(layout.lengths)).index_add(0, steps.sequences, sums[:, 0] - sums[:, 1])
    losses = losses - losses.detach().clamp_max(0)
    return losses.masked_fill(losses > -IMPOSSIBLE / 2, torch.inf)


@torch.no_grad()
def viterbi(emissions: Tensor, chain: Chain, layout: Layout) -> Tensor:
    """Give each row's tag on its sequence's best path."""
    steps = _Steps(emissions, chain, layout)
    tags = [steps.rows[:0]]
    for scores in reversed(steps.possible(best=True).split(steps.sizes)):
        scores[: len(tags[-1])] += steps.transitions.T[tags[-1]]
        tags.append(scores.argmax(-1))
    return steps.rows.new_full((len(emissions),), UNKNOWN).index_copy(0, steps.rows, torch.cat(tags[::-1]))


def posterior(emissions: Tensor, chain: Chain, layout: Layout, path: Tensor | None) -> tuple[Tensor, Tensor]:
    """Give the marginals and, along `path`, each tag's probability given the tag before it."""
    steps = _Steps(emissions, chain, layout)
    rest = steps.backward()
    found = (steps.possible() + rest).softmax(-1)
    follows = emissions.new_zeros(len(emissions))
    if path is not None:
        tags = path[steps.rows]
        moves = torch.cat([steps.start.expand(steps.sizes[0], -1), steps.transitions[tags[~steps.is_last]]])
        follows[steps.rows] = (moves + steps.emissions + rest).detach().softmax(-1).gather(1, tags[:, None])[:, 0]
    return torch.zeros_like(emissions).index_copy(0, steps.rows, found), follows


@torch.no_grad()
def best_paths(emissions: Tensor, chain: Chain, layout: Layout, count: int) -> tuple[Tensor, Tensor]:
    """Give the best paths `(count, rows)`, the best first, and which of them exist `(count, sequences)`.

    This is Viterbi with `count` scores a tag. A cell is a tag and a rank, numbered `tag * count + rank`.
    """
    steps = _Steps(emissions, chain, layout)
    steps.possible(best=True)
    scores: list[Tensor] = []
    sources: list[Tensor] = []
    for step in steps.emissions.split(steps.sizes):
        if scores:
            moves = scores[-1][: len(step), None] + steps.transitions.T[:, :, None]
            reached, cells = moves.flatten(2).topk(count)
            sources.append(cells.flatten(1))
        else:
            reached = step.new_full((*step.shape, count), IMPOSSIBLE)
            reached[..., 0] = steps.start
        reached = reached + step[..., None]
        scores.append(reached - reached.amax((1, 2), keepdim=True))

    cells = steps.rows.new_zeros(0, count)
    tags, exists = [], []
    for time in reversed(range(len(scores))):
        totals, ending = scores[time][len(cells) :].flatten(1).topk(count)
        cells = torch.cat([cells, ending])
        tags.append(cells // count)
        exists.append(totals > IMPOSSIBLE / 2)
        cells = sources[time - 1].gather(1, cells) if time else cells
    paths = steps.rows.new_zeros(len(emissions), count).index_copy(0, steps.rows, torch.cat(tags[::-1]))
    found = steps.is_last.new_zeros(len(layout.lengths), count)
    found[steps.sequences[: steps.sizes[0]]] = torch.cat(exists)
    return paths.T, found.T
