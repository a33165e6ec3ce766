"""The encoder's kernels as torch operations. Each has the signature of its counterpart in `models.encoder`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ..models.batch import Packing
from ..models.encoder import project_characters
from ..models.ops import at_least_float32, full_precision, to_array
from . import character_kernels
from .dropout_kernels import drop
from .lstm_kernels import backward, forward, gather
from .matmul import packed, product
from .threads import count_parts, run_parts

# Rows that make a thread worth its start.
_GRAIN = 16


def _run(layout: Packing, *phases: Callable[[int, int, int], Any]) -> list:
    """Call each `phase(direction, share, shares)` for both directions, in as many shares as threads are worth it."""
    threads = count_parts(len(layout.rows), _GRAIN)
    shares = max(1, min(threads // 2, len(layout.longest_first)))
    if shares == 1:  # then no phase has to wait for another thread's
        return run_parts(lambda direction: [phase(direction, 0, 1) for phase in phases][-1], 2, parallel=threads > 1)
    return [run_parts(lambda part, phase=phase: phase(part % 2, part // 2, shares), 2 * shares) for phase in phases][-1]  # type: ignore[misc]


def _forward(
    inputs: Array, index: Array, layout: Packing, weights: list[Array], rough: bool, keep: bool, head: Array | None
) -> tuple[Array, list[Array]]:
    """Give both directions' results side by side and, if `keep`, what the gradient needs."""
    size = weights[1].shape[1]
    out = np.empty((len(index), 2 * (size if head is None else len(head))), np.float32)
    projected = [np.empty((len(inputs), 4 * size), np.float32) for _ in range(2)]
    kept = [np.empty((2, len(index) if keep else 0, columns), np.float32) for columns in (4 * size, size, size)]
    heads = (np.empty((0, 2 * size), np.float32) if head is None else head).reshape(-1, 2, size)

    def project(direction: int, share: int, shares: int) -> None:
        rows = slice(len(inputs) * share // shares, len(inputs) * (share + 1) // shares)
        product(inputs[rows], weights[4 * direction].T, rough, projected[direction][rows])

    def recur(direction: int, share: int, shares: int) -> None:
        _, recurrent, bias, other_bias = weights[4 * direction : 4 * direction + 4]
        own = packed(recurrent.T, rough), bias + other_bias, packed(heads[:, direction].T, rough)
        order, stores = layout.longest_first[share::shares].copy(), (each[direction] for each in kept)
        forward(projected[direction], index, *own, layout.offsets, order, direction, out, *stores)

    _run(layout, project, recur)
    return out, kept


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rest: tuple, inputs: Tensor, *weights: Tensor) -> Tensor:
        index, ctx.layout, ctx.fixed, ctx.rough = rest
        arrays = to_array(inputs), to_array(index), ctx.layout, list(map(to_array, weights))
        out, kept = _forward(*arrays, ctx.rough, keep=True, head=None)
        ctx.save_for_backward(index, inputs, *map(torch.from_numpy, kept), *weights)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple:
        index, inputs, gates, cells, previous, *weights = map(to_array, ctx.saved_tensors)
        given, by_gates, layout, rough = to_array(by_out), np.empty_like(gates), ctx.layout, ctx.rough

        def recur(direction: int, share: int, shares: int) -> None:
            order, own = (
                layout.longest_first[share::shares].copy(),
                (each[direction] for each in (gates, cells, by_gates)),
            )
            backward(given, packed(weights[4 * direction + 1], rough), layout.offsets, order, direction, *own)

        def multiply(direction: int, share: int, _: int) -> list[Array]:
            if share:
                return []
            by_projected, by_bias = gather(by_gates[direction], index, len(inputs))
            return [
                product(by_projected, weights[4 * direction][:, ctx.fixed :], rough),
                product(by_projected.T, inputs, rough),
                product(by_gates[direction].T, previous[direction], rough),
                by_bias,
                by_bias.copy(),
            ]

        (by_first, *first), (by_second, *second) = _run(layout, recur, multiply)[:2]
        by_inputs = np.zeros_like(inputs)
        np.add(by_first, by_second, out=by_inputs[:, ctx.fixed :])
        return None, *map(torch.from_numpy, (by_inputs, *first, *second))


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, ids: np.ndarray) -> Tensor:
        out = torch.from_numpy(character_kernels.forward(to_array(table), ids))
        ctx.ids = ids
        ctx.save_for_backward(table, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple:
        table, out = map(to_array, ctx.saved_tensors)
        return torch.from_numpy(character_kernels.backward(table, ctx.ids, out, to_array(by_out))), None


def _dropped(values: Tensor, seed: int, share: float) -> Tensor:
    return torch.from_numpy(drop(to_array(values).ravel(), seed, share).reshape(values.shape))


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, share: float) -> Tensor:
        ctx.draw = int(torch.randint(2**32, ())), share
        return _dropped(values, *ctx.draw)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        return _dropped(gradient, *ctx.draw), None


def bilstm(
    inputs: Tensor, lstm: nn.LSTM, index: Tensor, layout: Packing, fixed: int, rough: bool, head: Tensor | None
) -> Tensor:
    wide, weights = inputs.float(), [at_least_float32(each) for direction in lstm.all_weights for each in direction]
    if not torch.is_grad_enabled():
        arrays = to_array(wide), to_array(index), layout, list(map(to_array, weights))
        out = _forward(*arrays, rough, keep=False, head=None if head is None else to_array(head.float()))[0]
        return torch.from_numpy(out if head is None else out[:, : len(head)] + out[:, len(head) :])
    states = _Lstm.apply((index, layout, fixed, rough), wide, *weights)
    with full_precision(states):
        return states if head is None else states @ head.T


def character_cnn(embeddings: Tensor, windows: Tensor, char_ids: Tensor) -> Tensor:
    # Only the characters in use are projected.
    used, ids = character_kernels.renumber(to_array(char_ids), len(embeddings))
    table = project_characters(nn.functional.embedding(torch.from_numpy(used), embeddings), windows).float()
    if table.requires_grad:
        return _Pool.apply(table, ids)
    return torch.from_numpy(character_kernels.forward(to_array(table), ids))


def dropout(values: Tensor, share: float) -> Tensor:
    return _Dropout.apply(values, share) if values.dtype == torch.float32 else nn.functional.dropout(values, share)
