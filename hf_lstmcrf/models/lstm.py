"""One bidirectional LSTM layer over sequences that lie end to end."""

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


def _narrowed(matrix: Tensor, narrow: torch.dtype) -> Tensor:
    """Convert a matrix, and round its rows up with zeros: torch compiles a bfloat16 product anew for each shape."""
    if narrow == torch.float32:
        return matrix
    padded = matrix.new_empty(len(matrix) + -len(matrix) % 32, matrix.shape[1], dtype=narrow)
    padded[: len(matrix)], padded[len(matrix) :] = matrix, 0
    return padded


def _project(inputs: Tensor, matrices: list[Tensor], rough: bool) -> Tensor:
    """Give `inputs @ matrix.T` for each direction. It may have spare rows and columns."""
    columns = len(matrices[0])
    if rough:
        from .lstm_kernels import project

        projected = _empty(2, len(inputs) + 1, columns + -columns % 64)
        given, arrays = (to_array(inputs), max(inputs.norm(dim=1).max().item(), 1e-30)), list(map(to_array, matrices))
        results = projected.numpy()
        run_parts(lambda direction: project(*given, arrays[direction], results[direction]), 2)
        return projected
    projected = _empty(2, len(inputs), columns)
    for matrix, target in zip(matrices, projected, strict=True):
        if inputs.dtype == torch.float32:
            torch.mm(inputs, matrix.T, out=target)
        else:
            target.copy_(inputs @ matrix.T)
    return projected


class _Kernels(torch.autograd.Function):
    """The large products are torch's, in the type `narrow`, and the recurrence is float32. `rough` uses int16."""

    @staticmethod
    def forward(ctx: Any, rest: tuple, inputs: Tensor, *weights: Tensor) -> Tensor:
        from .lstm_kernels import forward
        from .simd import HAS_PAIRS

        index, layout, ctx.fixed, keep, narrow, rough = rest
        ctx.shape, rows, size, inputs = inputs.shape, len(index), weights[1].shape[1], _narrowed(inputs, narrow)
        from_input = [weights[0].to(narrow), weights[4].to(narrow)]
        rough = rough and HAS_PAIRS
        projected, out = _project(inputs, from_input, rough), _empty(rows, 2 * size)
        kept = [_empty(2, rows if keep else 0, columns) for columns in (4 * size, size, size)]
        own = [(to_array(weights[at + 1]), to_array(weights[at + 2] + weights[at + 3])) for at in (0, 4)]
        sources, which, results, stores = projected.numpy(), to_array(index), out.numpy(), [k.numpy() for k in kept]

        def run(direction: int, order: np.ndarray) -> None:
            store = (each[direction] for each in stores)
            forward(
                sources[direction],
                which,
                *own[direction],
                layout.offsets,
                order,
                direction,
                results,
                *store,
                rough,
            )

        _run(run, layout)
        ctx.layout = layout
        ctx.save_for_backward(index, inputs, *kept, *from_input, weights[1], weights[5])
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple:
        from .lstm_kernels import backward, gather

        index, inputs, gates, cells, previous, *weights = ctx.saved_tensors
        by_gates, narrow = torch.empty_like(gates), inputs.dtype
        given, recurrent = to_array(by_out), list(map(to_array, weights[2:]))
        stores = [each.numpy() for each in (gates, cells, by_gates)]

        def run(direction: int, order: np.ndarray) -> None:
            own = (each[direction] for each in stores)
            backward(given, recurrent[direction], ctx.layout.offsets, order, direction, *own)

        _run(run, ctx.layout)
        which = to_array(index)
        sums = run_parts(lambda direction: gather(stores[2][direction], which, len(inputs)), 2)
        by_inputs, by_weights = by_out.new_zeros(inputs.shape), []
        with torch.autocast("cpu", enabled=False):
            for direction, arrays in enumerate(sums):
                by_projected, by_bias = map(torch.from_numpy, arrays)
                by_projected = by_projected.to(narrow)
                by_inputs[:, ctx.fixed :] += by_projected @ weights[direction][:, ctx.fixed :]
                by_recurrent = _narrowed(by_gates[direction], narrow).T @ _narrowed(previous[direction], narrow)
                by_weights += [(by_projected.T @ inputs).float(), by_recurrent.float(), by_bias, by_bias.clone()]
        return None, by_inputs[: ctx.shape[0]], *by_weights


def run_lstm(
    lstm: nn.LSTM, inputs: Tensor, index: Tensor, layout: Layout, fixed: int = 0, rough: bool = False
) -> Tensor:
    """Run a one-layer BiLSTM over the rows `inputs[index]`, and give `(rows, 2 * hidden_size)`.

    The kernels project each row of `inputs` once, however often `index` names it, and spend nothing on the gradient
    of its first `fixed` columns. `rough` lets them err by about 1e-3 for speed.
    """
    if len(index) != layout.offsets[-1]:  # the kernels check no index
        raise ValueError(f"the sequences have {layout.offsets[-1]} rows, but there are {len(index)} inputs")
    if len(index) == 0:
        return inputs.new_zeros(0, 2 * lstm.hidden_size)
    if not inputs.is_cpu:
        return _run_portable(lstm, inputs, index, layout)
    # Mixed precision speeds up training. Without gradients it is ignored, so autocast changes no tag.
    keep = torch.is_grad_enabled()
    narrow = torch.bfloat16 if keep and torch.is_autocast_enabled("cpu") else torch.float32
    with torch.autocast("cpu", enabled=False):  # nn.LSTM fails under it
        if use_kernels(wide := at_least_float32(inputs)):
            weights = [at_least_float32(each) for direction in lstm.all_weights for each in direction]
            return _Kernels.apply((index, layout, fixed, keep, narrow, rough), wide, *weights)
        return _run_portable(lstm, inputs, index, layout)


def _run_portable(lstm: nn.LSTM, inputs: Tensor, index: Tensor, layout: Layout) -> Tensor:
    inputs = inputs.to(next(lstm.parameters()).dtype)
    rows, _, sizes = layout.by_time
    order = torch.as_tensor(rows, device=inputs.device)
    out = lstm(PackedSequence(inputs[index[order]], torch.tensor(sizes)))[0].data
    return torch.empty_like(out).index_copy(0, order, out)
