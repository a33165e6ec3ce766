"""The CRF's kernels as torch operations. Each has the signature of its portable counterpart in `models.crf`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..models import crf
from ..models.batch import Packing
from ..models.crf import NO_PATH, ChainScores
from ..models.ops import to_array
from ..models.schemes import IGNORE_INDEX
from .crf_kernels import likelihood, posterior, weigh
from .crf_kernels import viterbi as viterbi_kernel
from .threads import count_parts, run_parts

# Cells (rows times tags) that make a thread worth its start.
_GRAIN = 40_000
_NO_LEADS = np.empty(0, np.float32)


class _Declined(Exception):
    """A kernel gave up: the scores are too far apart for its scaled probabilities, or the labels are wrong."""


def _arrays(emissions: Tensor, chain: ChainScores, layout: Packing) -> tuple[np.ndarray, ...]:
    flat = to_array(emissions).reshape(-1, len(chain.legal) - 1)
    return flat, to_array(chain.start), to_array(chain.transitions), to_array(chain.end), chain.legal, layout.rows


class _Likelihood(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor, rest: tuple) -> Tensor:
        legal, layout, labels, owners = rest
        arrays = _arrays(emissions, ChainScores(start, transitions, end, legal), layout)
        done, losses, *gradients = likelihood(*arrays, layout.offsets, labels, owners)
        if not done:
            raise _Declined
        ctx.kept = emissions.shape, (layout.rows, layout.offsets, *gradients)
        return torch.from_numpy(losses)

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple:
        if torch.is_grad_enabled():  # once_differentiable would say the same, and cost a tenth of a small call
            raise RuntimeError("the CRF's kernels have no second derivative; float64 inputs take a path that has")
        shape, kept = ctx.kept
        by_emission, *by_score = weigh(to_array(weights), *kept)
        return torch.from_numpy(by_emission.reshape(shape)), *map(torch.from_numpy, by_score), None


def _posterior(emissions: Tensor, chain: ChainScores, layout: Packing, path: Tensor | None) -> tuple[Tensor, Tensor]:
    arrays = _arrays(emissions, chain, layout)
    pieces = _split(layout, _GRAIN // emissions.shape[1] + 1)
    tags = np.empty(0, np.int64) if path is None else to_array(path)
    marginals, follows = np.zeros(emissions.shape, np.float32), np.zeros(len(emissions), np.float32)
    if not all(run_parts(lambda part: posterior(*arrays, pieces[part], tags, marginals, follows), len(pieces))):
        raise _Declined
    return torch.from_numpy(marginals), torch.from_numpy(follows)


class _Posterior(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor, rest: tuple) -> tuple:
        ctx.legal, ctx.layout, path = rest
        ctx.save_for_backward(emissions, start, transitions, end)
        marginals, follows = _posterior(emissions, ChainScores(start, transitions, end, ctx.legal), ctx.layout, path)
        ctx.mark_non_differentiable(follows)
        return marginals, follows

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple:
        # Few losses go through the marginals, so those that do pay for the portable path.
        inputs = [each.detach().requires_grad_() for each in ctx.saved_tensors]
        with torch.enable_grad():
            marginals, _ = crf.marginals.__wrapped__(
                inputs[0], ChainScores._make([*inputs[1:], ctx.legal]), ctx.layout, None
            )
        return *torch.autograd.grad(marginals, inputs, gradient, materialize_grads=True), None


def _split(layout: Packing, grain: int) -> list[np.ndarray]:
    """Give `offsets` in one piece a thread, each of at least about `grain` rows."""
    parts = count_parts(len(layout.rows), grain)
    if parts == 1:
        return [layout.offsets]
    cuts = layout.offsets.searchsorted(np.linspace(0, len(layout.rows), parts + 1))
    return [layout.offsets[cuts[part] : cuts[part + 1] + 1] for part in range(parts)]


def crf_loss(emissions: Tensor, chain: ChainScores, layout: Packing, labels: np.ndarray, owners: np.ndarray) -> Tensor:
    try:
        return _Likelihood.apply(emissions, *chain[:3], (chain.legal, layout, labels, owners))
    except _Declined:
        return crf.crf_loss(emissions.double(), chain, layout, labels, owners).float()


def viterbi(emissions: Tensor, chain: ChainScores, layout: Packing, leads: np.ndarray | None) -> Tensor:
    path, leads = np.full(len(emissions), IGNORE_INDEX), _NO_LEADS if leads is None else leads
    arrays, pieces = _arrays(emissions, chain, layout), _split(layout, _GRAIN // len(chain.legal) + 1)
    if not all(run_parts(lambda part: viterbi_kernel(*arrays, pieces[part], path, leads), len(pieces))):
        raise ValueError(NO_PATH)
    return torch.from_numpy(path)


def marginals(emissions: Tensor, chain: ChainScores, layout: Packing, path: Tensor | None) -> tuple[Tensor, Tensor]:
    try:
        if not torch.is_grad_enabled():
            return _posterior(emissions, chain, layout, path)
        return _Posterior.apply(emissions, *chain[:3], (chain.legal, layout, path))
    except _Declined:
        found, follows = crf.marginals(emissions.double(), chain, layout, path)
        return found.float(), follows.float()
