"""The CRF's three operations on emissions `(..., tags)`, each sent to a kernel or to portable torch.

A `Layout` counts rows as if the emissions were flat.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .backend import run_parts, to_array, use_kernels
from .crf_torch import NO_PATH, Chain
from .crf_torch import likelihood as portable_likelihood
from .crf_torch import posterior as portable_posterior
from .crf_torch import viterbi as portable_viterbi
from .layout import Layout
from .transitions import UNKNOWN

# Cells (rows times tags) that make a thread worth its start.
_GRAIN = 40_000
_NO_LEADS = np.empty(0, np.float32)


class _Declined(Exception):
    """A kernel gave up: the scores are too far apart for its scaled probabilities, or the labels are wrong."""


def _arrays(emissions: Tensor, chain: Chain, layout: Layout) -> tuple[np.ndarray, ...]:
    flat = to_array(emissions).reshape(-1, len(chain.legal) - 1)
    return flat, to_array(chain.start), to_array(chain.transitions), to_array(chain.end), chain.legal, layout.rows


def check_label_ids(labels: np.ndarray, count: int) -> None:
    """Refuse an id that is neither one of `count` labels nor -100."""
    wrong = (labels >= count) | ((labels < 0) & (labels != UNKNOWN))
    if wrong.any():
        raise ValueError(f"label {labels[wrong][0]} is neither between 0 and {count - 1} nor {UNKNOWN} (unknown)")


class _Likelihood(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor, rest: tuple) -> Tensor:
        from .crf_kernels import likelihood

        legal, layout, labels, owners = rest
        arrays = _arrays(emissions, Chain(start, transitions, end, legal), layout)
        done, losses, *gradients = likelihood(*arrays, layout.offsets, labels, owners)
        if not done:
            raise _Declined
        ctx.kept = emissions.shape, (layout.rows, layout.offsets, *gradients)
        return torch.from_numpy(losses)

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple:
        from .crf_kernels import weigh

        if torch.is_grad_enabled():  # once_differentiable would say the same, and cost a tenth of a small call
            raise RuntimeError("the CRF's kernels have no second derivative; float64 inputs take a path that has")
        shape, kept = ctx.kept
        by_emission, *by_score = weigh(to_array(weights), *kept)
        return torch.from_numpy(by_emission.reshape(shape)), *map(torch.from_numpy, by_score), None


def negative_log_likelihood(
    emissions: Tensor, chain: Chain, layout: Layout, labels: np.ndarray, owners: np.ndarray
) -> Tensor:
    """Give, for each sequence, minus the log-probability of the paths that agree with `labels[row]`.

    A tag agrees with the label `owners[tag]`, and with -100.
    """
    if len(layout.rows) == 0:
        # Still a function of every score, as distributed training needs.
        return sum(each[:0].sum() for each in (emissions, *chain[:3])) + emissions.new_zeros(len(layout.lengths))
    dtype = emissions.dtype
    if use_kernels(emissions):
        try:
            return _Likelihood.apply(emissions, *chain[:3], (chain.legal, layout, labels, owners))
        except _Declined:
            emissions = emissions.double()
    check_label_ids(labels[layout.rows], owners.max() + 1)
    losses = portable_likelihood(emissions.flatten(0, -2), chain, layout, labels, owners).to(dtype)
    if (impossible := to_array(losses) == np.inf).any():
        raise ValueError(
            f"the labels of sequence {impossible.argmax()} need a transition or an emission that is barred"
        )
    return losses


def best_path(emissions: Tensor, chain: Chain, layout: Layout, leads: np.ndarray = _NO_LEADS) -> Tensor:
    """Give each row's tag on its sequence's best path, and -100 for a row of no sequence.

    The kernel also fills any `leads`: a sequence's least is by how much its best path beats the second best.
    """
    if len(layout.rows) and not use_kernels(emissions):
        return portable_viterbi(emissions.flatten(0, -2), chain, layout).view(emissions.shape[:-1])
    path = np.empty(emissions.shape[:-1], np.int64)
    path.fill(UNKNOWN)
    if len(layout.rows):
        from .crf_kernels import viterbi

        arrays, pieces = _arrays(emissions, chain, layout), layout.split(_GRAIN // len(chain.legal) + 1)
        if not all(run_parts(lambda part: viterbi(*arrays, pieces[part], path.ravel(), leads), len(pieces))):
            raise ValueError(NO_PATH)
    return torch.from_numpy(path).to(emissions.device)


def _posterior(emissions: Tensor, chain: Chain, layout: Layout, path: Tensor | None) -> tuple[Tensor, Tensor]:
    from .crf_kernels import posterior

    arrays = _arrays(emissions, chain, layout)
    pieces = layout.split(_GRAIN // emissions.shape[1] + 1)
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
        marginals, follows = _posterior(emissions, Chain(start, transitions, end, ctx.legal), ctx.layout, path)
        ctx.mark_non_differentiable(follows)
        return marginals, follows

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple:
        # Few losses go through the marginals, so those that do pay for the portable path.
        inputs = [each.detach().requires_grad_() for each in ctx.saved_tensors]
        with torch.enable_grad():
            marginals, _ = portable_posterior(inputs[0], Chain._make([*inputs[1:], ctx.legal]), ctx.layout, None)
        return *torch.autograd.grad(marginals, inputs, gradient, materialize_grads=True), None


def probabilities(
    emissions: Tensor, chain: Chain, layout: Layout, path: Tensor | None = None, temperature: float = 1.0
) -> tuple[Tensor, Tensor]:
    """Give flat emissions' marginals and, along `path`, each tag's probability given the tag before it.

    The marginal of a run's first tag, times the second result for its other tags, is the probability of the run.
    Every score is first divided by `temperature`.
    """
    if temperature != 1:
        emissions, chain = emissions / temperature, Chain._make([*(s / temperature for s in chain[:3]), chain.legal])
    if len(layout.rows) == 0:
        return torch.zeros_like(emissions), emissions.new_zeros(len(emissions))
    if not use_kernels(emissions):
        return portable_posterior(emissions, chain, layout, path)
    try:
        if not torch.is_grad_enabled():
            return _posterior(emissions, chain, layout, path)
        return _Posterior.apply(emissions, *chain[:3], (chain.legal, layout, path))
    except _Declined:
        marginals, follows = portable_posterior(emissions.double(), chain, layout, path)
        return marginals.float(), follows.float()
