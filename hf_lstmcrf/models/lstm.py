"""One bidirectional LSTM layer over sequences that lie end to end."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import PackedSequence

from .backend import at_least_float32, count_parts, run_parts, to_array, use_kernels
from .layout import Layout

# Rows that make a thread worth its start.
_GRAIN = 16


def _empty(*shape: int) -> Tensor:
    # numpy asks the system for huge pages, which halves the cost of first writing a large array.
    return torch.from_numpy(np.empty(shape, np.float32))


def _run(kernel: Any, layout: Layout) -> None:
    """Call `kernel(direction, sequences)` for both directions and all sequences, on the threads that are worth it."""
    threads = count_parts(len(layout.rows), _GRAIN)
    shares = max(1, min(threads // 2, len(layout.longest_first)))
    orders = [layout.longest_first[share::shares].copy() for share in range(shares)]
    run_parts(lambda part: kernel(part % 2, orders[part // 2]), 2 * shares, parallel=threads > 1)


def _by_direction(weights: tuple[Tensor, ...]) -> Iterator[tuple[int, tuple[Tensor, ...]]]:
    return enumerate((weights[:4], weights[4:]))


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rest: tuple, inputs: Tensor, *weights: Tensor) -> Tensor:
        from .lstm_kernels import forward

        index, layout, ctx.fixed, keep = rest
        rows, size = len(index), weights[1].shape[1]
        projected, out = _empty(2, len(inputs), 4 * size), _empty(rows, 2 * size)
        for direction, (from_input, _, bias, other_bias) in _by_direction(weights):
            torch.addmm(bias + other_bias, inputs, from_input.T, out=projected[direction])
        kept = [_empty(2, rows if keep else 0, columns) for columns in (4 * size, size, size)]
        sources, recurrent = projected.numpy(), [to_array(weights[1]), to_array(weights[5])]
        which, results, stores = to_array(index), out.numpy(), [each.numpy() for each in kept]

        def run(direction: int, order: np.ndarray) -> None:
            own = (each[direction] for each in stores)
            forward(sources[direction], which, recurrent[direction], layout.offsets, order, direction, results, *own)

        _run(run, layout)
        ctx.layout = layout
        ctx.save_for_backward(index, inputs, *kept, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple:
        from .lstm_kernels import backward

        index, inputs, gates, cells, previous, *weights = ctx.saved_tensors
        by_gates = torch.empty_like(gates)
        given, recurrent = to_array(by_out), [to_array(weights[1]), to_array(weights[5])]
        stores = [each.numpy() for each in (gates, cells, by_gates)]

        def run(direction: int, order: np.ndarray) -> None:
            own = (each[direction] for each in stores)
            backward(given, recurrent[direction], ctx.layout.offsets, order, direction, *own)

        _run(run, ctx.layout)
        by_inputs, by_weights = torch.zeros_like(inputs), []
        for direction, (from_input, *_) in _by_direction(tuple(weights)):
            by_projected = inputs.new_zeros(len(inputs), gates.shape[2]).index_add_(0, index, by_gates[direction])
            by_inputs[:, ctx.fixed :].addmm_(by_projected, from_input[:, ctx.fixed :])
            by_bias = by_projected.sum(0)
            by_weights += [
                by_projected.T @ inputs,
                by_gates[direction].T @ previous[direction],
                by_bias,
                by_bias.clone(),
            ]
        return None, by_inputs, *by_weights


def run_lstm(lstm: nn.LSTM, inputs: Tensor, index: Tensor, layout: Layout, fixed: int = 0) -> Tensor:
    """Run a one-layer BiLSTM over the rows `inputs[index]`, and give `(rows, 2 * hidden_size)`.

    The kernels project each row of `inputs` once, however often `index` names it, and spend nothing on the gradient
    of its first `fixed` columns.
    """
    if len(index) != layout.offsets[-1]:  # the kernels check no index
        raise ValueError(f"the sequences have {layout.offsets[-1]} rows, but there are {len(index)} inputs")
    if len(index) == 0:
        return inputs.new_zeros(0, 2 * lstm.hidden_size)
    if not inputs.is_cpu:
        return _run_portable(lstm, inputs.to(next(lstm.parameters()).dtype), index, layout)
    with torch.autocast("cpu", enabled=False):  # nn.LSTM fails under it, and the kernels are float32
        if use_kernels(wide := at_least_float32(inputs)):
            weights = [at_least_float32(each) for direction in lstm.all_weights for each in direction]
            return _Kernels.apply((index, layout, fixed, torch.is_grad_enabled()), wide, *weights)
        return _run_portable(lstm, inputs.to(next(lstm.parameters()).dtype), index, layout)


def _run_portable(lstm: nn.LSTM, inputs: Tensor, index: Tensor, layout: Layout) -> Tensor:
    rows, _, sizes = layout.by_time
    order = torch.as_tensor(rows, device=inputs.device)
    out = lstm(PackedSequence(inputs[index[order]], torch.tensor(sizes)))[0].data
    return torch.empty_like(out).index_copy(0, order, out)
