"""A linear-chain conditional random field (Lafferty et al., 2001): its algorithms in portable torch, and a layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .batch import Packing
from .ops import at_least_float32, operation, to_array
from .schemes import IGNORE_INDEX, legal_transitions, marks_spans, split_tag

# Stands for -inf, whose gradients are NaN. No sum of real scores comes near it.
IMPOSSIBLE = -1e30
NO_PATH = "a sequence has no possible path: its scores are NaN, or -inf on every legal path"


class ChainScores(NamedTuple):
    """A linear chain's scores. `transitions[i, j]` is for tag `j` after tag `i`; `legal` is `legal_transitions`."""

    start: Tensor
    transitions: Tensor
    end: Tensor
    legal: np.ndarray


class _Steps:
    """A batch in the order of a `PackedSequence`: step `t` holds the first `sizes[t]` sequences, longest first."""

    def __init__(self, emissions: Tensor, chain: ChainScores, layout: Packing) -> None:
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


@operation
def crf_loss(emissions: Tensor, chain: ChainScores, layout: Packing, labels: np.ndarray, owners: np.ndarray) -> Tensor:
    """Give each sequence's loss, as `crf_ops.negative_log_likelihood` describes it, or infinity."""
    check_label_ids(labels[layout.rows], owners.max() + 1)
    emissions = emissions.flatten(0, -2)
    steps = _Steps(emissions, chain, layout)
    known = labels[layout.by_time[0], None]
    barred = torch.as_tensor((known != IGNORE_INDEX) & (known != owners), device=emissions.device)
    scores, shifts = steps.forward(torch.stack([steps.emissions, steps.emissions.masked_fill(barred, IMPOSSIBLE)], 1))
    sums = shifts + steps.is_last[:, None] * scores.logsumexp(-1)
    # The difference is taken step by step, since the two totals can be large and nearly equal.
    losses = emissions.new_zeros(len(layout.lengths)).index_add(0, steps.sequences, sums[:, 0] - sums[:, 1])
    losses = losses - losses.detach().clamp_max(0)
    if (impossible := to_array(losses) > -IMPOSSIBLE / 2).any():
        raise ValueError(
            f"the labels of sequence {impossible.argmax()} need a transition or an emission that is barred"
        )
    return losses


@operation
@torch.no_grad()
def viterbi(emissions: Tensor, chain: ChainScores, layout: Packing, leads: np.ndarray | None) -> Tensor:
    """Give each row's tag on its sequence's best path."""
    steps = _Steps(emissions, chain, layout)
    tags = [steps.rows[:0]]
    for scores in reversed(steps.possible(best=True).split(steps.sizes)):
        scores[: len(tags[-1])] += steps.transitions.T[tags[-1]]
        tags.append(scores.argmax(-1))
    return steps.rows.new_full((len(emissions),), IGNORE_INDEX).index_copy(0, steps.rows, torch.cat(tags[::-1]))


@operation
def marginals(emissions: Tensor, chain: ChainScores, layout: Packing, path: Tensor | None) -> tuple[Tensor, Tensor]:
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
def best_paths(emissions: Tensor, chain: ChainScores, layout: Packing, count: int) -> tuple[Tensor, Tensor]:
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


def check_label_ids(labels: np.ndarray, count: int) -> None:
    """Refuse an id that is neither one of `count` labels nor -100."""
    wrong = (labels >= count) | ((labels < 0) & (labels != IGNORE_INDEX))
    if wrong.any():
        raise ValueError(f"label {labels[wrong][0]} is neither between 0 and {count - 1} nor {IGNORE_INDEX} (unknown)")


def negative_log_likelihood(
    emissions: Tensor, chain: ChainScores, layout: Packing, labels: np.ndarray, owners: np.ndarray
) -> Tensor:
    """Give, for each sequence, minus the log-probability of the paths that agree with `labels[row]`.

    A tag agrees with the label `owners[tag]`, and with -100.
    """
    if len(layout.rows) == 0:
        # Still a function of every score, as distributed training needs.
        return sum(each[:0].sum() for each in (emissions, *chain[:3])) + emissions.new_zeros(len(layout.lengths))
    return crf_loss(emissions, chain, layout, labels, owners)


def best_path(emissions: Tensor, chain: ChainScores, layout: Packing, leads: np.ndarray | None = None) -> Tensor:
    """Give each row's tag on its sequence's best path, and -100 for a row of no sequence.

    The kernel also fills any `leads`: a sequence's least is by how much its best path beats the second best.
    """
    if len(layout.rows) == 0:
        return torch.full(emissions.shape[:-1], IGNORE_INDEX, device=emissions.device)
    return viterbi(emissions.flatten(0, -2), chain, layout, leads).view(emissions.shape[:-1])


def probabilities(
    emissions: Tensor, chain: ChainScores, layout: Packing, path: Tensor | None = None, temperature: float = 1.0
) -> tuple[Tensor, Tensor]:
    """Give flat emissions' marginals and, along `path`, each tag's probability given the tag before it.

    The marginal of a run's first tag, times the second result for its other tags, is the probability of the run.
    Every score is first divided by `temperature`.
    """
    if temperature != 1:
        emissions, chain = (
            emissions / temperature,
            ChainScores._make([*(s / temperature for s in chain[:3]), chain.legal]),
        )
    if len(layout.rows) == 0:
        return torch.zeros_like(emissions), emissions.new_zeros(len(emissions))
    return marginals(emissions, chain, layout, path)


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

    def _prepare(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, ChainScores, Packing]:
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
        return wide, ChainScores._make([*alike, self._legal]), Packing.from_mask(mask, shape[0], shape[1])
