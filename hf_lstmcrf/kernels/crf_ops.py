"""The CRF's kernels as torch operations. Each is documented at its portable counterpart in `models.crf`."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..models import crf
from ..models.batch import Packing
from ..models.crf import ChainScores
from ..models.ops import to_array
from ..models.schemes import NO_PATH
from . import crf_kernels, decoding_kernels

_NO_FLOATS, _NO_STATES = np.empty(0, np.float32), np.empty(0, np.int64)


class _KernelFailed(Exception):
    """The scores are too far apart for scaled probabilities, or the input is invalid. The portable path takes over."""


def _kernel_inputs(
    emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor, legal: Array, packing: Packing
) -> tuple:
    """Return `emissions`, `chain`, `structure` and `rows`, the first arguments of every CRF kernel."""
    scores = to_array(emissions)
    chain = to_array(start), to_array(transitions), to_array(end), legal
    return scores.reshape(-1, scores.shape[-1]), chain, crf_kernels.find_structure(legal), packing.rows


class _CrfLoss(torch.autograd.Function):
    """The forward pass also computes the gradient of the summed losses, so nothing is kept for each sequence."""

    @staticmethod
    def forward(ctx: Any, emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor, rest: tuple) -> Tensor:
        legal, packing, labels, state_to_label = rest
        inputs = _kernel_inputs(emissions, start, transitions, end, legal, packing)
        ok, losses, gradients = crf_kernels.loss_and_gradients(
            *inputs, packing.offsets, labels, state_to_label, _NO_FLOATS
        )
        if not ok:
            raise _KernelFailed
        ctx.unweighted = emissions.shape, gradients
        if len(losses) > 1:  # then the losses may get different weights
            ctx.save_for_backward(emissions, start, transitions, end)
            ctx.rest = legal, packing, labels.copy(), state_to_label
        return torch.from_numpy(losses)

    @staticmethod
    def backward(ctx: Any, grad_losses: Tensor) -> tuple:
        if torch.is_grad_enabled():  # once_differentiable would say the same, and cost a tenth of a small call
            raise RuntimeError("the CRF's kernels have no second derivative; float64 inputs take a path that has")
        (shape, gradients), weights = ctx.unweighted, grad_losses.tolist()
        if len(set(weights)) == 1:  # a sum or a mean of the losses
            gradients = [gradient * weights[0] for gradient in gradients]
        else:
            (emissions, start, transitions, end), (legal, packing, *targets) = ctx.saved_tensors, ctx.rest
            inputs = _kernel_inputs(emissions, start, transitions, end, legal, packing)
            gradients = crf_kernels.loss_and_gradients(*inputs, packing.offsets, *targets, to_array(grad_losses))[2]
        return torch.from_numpy(gradients[0].reshape(shape)), *map(torch.from_numpy, gradients[1:]), None


def _posteriors(emissions: Tensor, chain: ChainScores, packing: Packing, path: Tensor | None) -> tuple[Tensor, Tensor]:
    results = np.zeros(emissions.shape, np.float32), np.zeros(len(emissions), np.float32)
    states = _NO_STATES if path is None else to_array(path)
    inputs = _kernel_inputs(emissions, *chain, packing)
    if not crf_kernels.run_in_parallel(crf_kernels.posteriors, inputs, packing.offsets, states, *results):
        raise _KernelFailed
    return torch.from_numpy(results[0]), torch.from_numpy(results[1])


class _Marginals(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor, rest: tuple) -> tuple:
        ctx.legal, ctx.packing, path = rest
        ctx.save_for_backward(emissions, start, transitions, end)
        results = _posteriors(emissions, ChainScores(start, transitions, end, ctx.legal), ctx.packing, path)
        ctx.mark_non_differentiable(results[1])
        return results

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_marginals: Tensor, _: Tensor) -> tuple:
        # Few losses go through the marginals, so their gradient has no kernel.
        inputs = [tensor.detach().requires_grad_() for tensor in ctx.saved_tensors]
        with torch.enable_grad():
            chain = ChainScores._make([*inputs[1:], ctx.legal])
            outputs = crf.marginals.__wrapped__(inputs[0], chain, ctx.packing, None)[0]
        return *torch.autograd.grad(outputs, inputs, grad_marginals, materialize_grads=True), None


def crf_loss(emissions: Tensor, chain: ChainScores, packing: Packing, labels: Array, state_to_label: Array) -> Tensor:
    """Return the negative log-likelihoods `(sequences,)`."""
    try:
        return _CrfLoss.apply(emissions, *chain[:3], (chain.legal, packing, labels, state_to_label))
    except _KernelFailed:
        return crf.crf_loss(emissions.double(), chain, packing, labels, state_to_label).float()


def viterbi(emissions: Tensor, chain: ChainScores, packing: Packing) -> Tensor:
    """Return the best paths `(...)` for `emissions` `(..., states)`."""
    path = np.empty(emissions.shape[:-1], np.int64)
    path.fill(crf_kernels.UNKNOWN_LABEL)
    inputs = _kernel_inputs(emissions, *chain, packing)
    if not crf_kernels.run_in_parallel(decoding_kernels.viterbi, inputs, packing.offsets, path.ravel()):
        raise ValueError(NO_PATH)
    return torch.from_numpy(path)


def marginals(emissions: Tensor, chain: ChainScores, packing: Packing, path: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the marginals `(positions, states)` and the conditional probabilities along `path` `(positions,)`."""
    try:
        if not torch.is_grad_enabled():
            return _posteriors(emissions, chain, packing, path)
        return _Marginals.apply(emissions, *chain[:3], (chain.legal, packing, path))
    except _KernelFailed:
        probabilities, conditionals = crf.marginals(emissions.double(), chain, packing, path)
        return probabilities.float(), conditionals.float()
