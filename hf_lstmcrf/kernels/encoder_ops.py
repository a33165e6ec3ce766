"""The encoder's kernels as torch operations. Each is documented at its portable counterpart in `models.encoder`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ..models.batch import Packing
from ..models.encoder import project_characters
from ..models.ops import full_precision, to_array
from ..models.word_ids import PIECE_WIDTH, VECTOR_RMS
from . import input_kernels, lstm_kernels
from .compiler import HAS_INT16
from .matrix_kernels import matmul, multiply_in_parallel, pack_right
from .threads import count_threads, parallel_map

# Rows that make a thread worth its start.
_MIN_ROWS_PER_THREAD = 16


def _torch_matmul(left: Array, right: Array, quantized: bool, out: Array | None = None) -> Array:
    target = None if out is None else torch.from_numpy(out)
    return torch.mm(torch.from_numpy(left), torch.from_numpy(right), out=target).numpy()


# Our product is tuned for AVX2 and AVX-512. On other processors torch's is faster.
_matmul = matmul if HAS_INT16 else _torch_matmul


def _run_phases(packing: Packing, *phases: Callable[[int, int, int], Any]) -> list:
    """Call `phase(direction, shard, shards)` in parallel for both directions and all shards, one phase after another.

    Returns the last phase's results, beginning with those of shard 0 in each direction.
    """
    threads = count_threads(len(packing.rows), _MIN_ROWS_PER_THREAD)
    shards = max(1, min(threads // 2, len(packing.longest_first)))
    if shards == 1:  # then no phase has to wait for another thread
        return parallel_map(lambda direction: [phase(direction, 0, 1) for phase in phases][-1], 2, threads > 1)

    def run_task(phase: Callable[[int, int, int], Any], task: int) -> Any:
        return phase(task % 2, task // 2, shards)

    return [parallel_map(partial(run_task, phase), 2 * shards) for phase in phases][-1]


def _check_lstm(inputs: Array, index: Array, packing: Packing, weights: list[Array], head: Array | None) -> None:
    """Refuse arguments with which the kernels would index out of bounds."""
    size = weights[1].shape[-1]
    expected = [(4 * size, inputs.shape[-1]), (4 * size, size), (4 * size,), (4 * size,)] * 2
    if inputs.ndim != 2 or index.ndim != 1 or [weight.shape for weight in weights] != expected:
        raise ValueError(
            f"inputs of shape {inputs.shape} need a one-layer bidirectional LSTM with weights of shapes {expected}, "
            f"not {[weight.shape for weight in weights]}"
        )
    if head is not None and (head.shape[1:] != (2 * size,) or len(head) == 0):
        raise ValueError(f"the head's weights must have shape (outputs, {2 * size}), not {head.shape}")
    lstm_kernels.check_rows(index, len(inputs), packing.offsets)


def _lstm_forward(
    inputs: Array, index: Array, packing: Packing, weights: list[Array], quantized: bool, save: bool, head: Array | None
) -> tuple[Array, list[Array]]:
    """Return both directions' outputs side by side, and the activations for the gradient: empty unless `save`.

    `weights` are `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh` of one direction and then of the other.
    """
    _check_lstm(inputs, index, packing, weights, head)
    size = weights[1].shape[1]
    out = np.empty((len(index), 2 * (size if head is None else len(head))), np.float32)
    projected = [np.empty((len(inputs), 4 * size), np.float32) for _ in range(2)]
    saved = [np.empty((2, len(index) if save else 0, columns), np.float32) for columns in (4 * size, size, size)]
    heads = (np.empty((0, 2 * size), np.float32) if head is None else head).reshape(-1, 2, size)

    def project_inputs(direction: int, shard: int, shards: int) -> None:
        rows = slice(len(inputs) * shard // shards, len(inputs) * (shard + 1) // shards)
        _matmul(inputs[rows], weights[4 * direction].T, quantized, projected[direction][rows])

    def run_recurrence(direction: int, shard: int, shards: int) -> None:
        _, weight_hh, bias_ih, bias_hh = weights[4 * direction : 4 * direction + 4]
        packed = pack_right(weight_hh.T, quantized), bias_ih + bias_hh, pack_right(heads[:, direction].T, quantized)
        order, activations = packing.longest_first[shard::shards].copy(), (array[direction] for array in saved)
        lstm_kernels.forward(projected[direction], index, *packed, packing.offsets, order, direction, out, *activations)

    _run_phases(packing, project_inputs, run_recurrence)
    return out, saved


class _BiLstm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rest: tuple, inputs: Tensor, *weights: Tensor) -> Tensor:
        index, ctx.packing, ctx.frozen_columns, ctx.quantized = rest
        arrays = to_array(inputs), to_array(index), ctx.packing, list(map(to_array, weights))
        out, activations = _lstm_forward(*arrays, ctx.quantized, save=True, head=None)
        ctx.save_for_backward(index, inputs, *map(torch.from_numpy, activations), *weights)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple:
        index, inputs, gates, cells, previous_hidden, *weights = map(to_array, ctx.saved_tensors)
        grad_states, grad_gates = to_array(grad_output), np.empty_like(gates)
        packing, quantized = ctx.packing, ctx.quantized

        def run_recurrence(direction: int, shard: int, shards: int) -> None:
            order = packing.longest_first[shard::shards].copy()
            weight_hh = pack_right(weights[4 * direction + 1], quantized)
            arrays = gates[direction], cells[direction], grad_gates[direction]
            lstm_kernels.backward(grad_states, weight_hh, packing.offsets, order, direction, *arrays)

        def compute_gradients(direction: int, shard: int, _: int) -> list[Array]:
            """Return the gradients of the trainable input columns, and of the direction's four weights."""
            if shard:
                return []
            grad_projected, grad_bias = lstm_kernels.sum_by_input(grad_gates[direction], index, len(inputs))
            return [
                _matmul(grad_projected, weights[4 * direction][:, ctx.frozen_columns :], quantized),
                _matmul(grad_projected.T, inputs, quantized),
                _matmul(grad_gates[direction].T, previous_hidden[direction], quantized),
                grad_bias,
                grad_bias.copy(),
            ]

        rightward, leftward = _run_phases(packing, run_recurrence, compute_gradients)[:2]
        grad_inputs = np.zeros_like(inputs)
        np.add(rightward[0], leftward[0], out=grad_inputs[:, ctx.frozen_columns :])
        return None, *map(torch.from_numpy, (grad_inputs, *rightward[1:], *leftward[1:]))


def bilstm(
    inputs: Tensor,
    lstm: nn.LSTM,
    index: Tensor,
    packing: Packing,
    frozen_columns: int,
    quantized: bool,
    head: Tensor | None,
) -> Tensor:
    """Return the states `(rows, 2 * hidden)` for the rows `inputs[index]`, or their product with `head.T`."""
    inputs, weights = inputs.float(), [weight.float() for direction in lstm.all_weights for weight in direction]
    if not torch.is_grad_enabled():
        arrays = to_array(inputs), to_array(index), packing, list(map(to_array, weights))
        out = _lstm_forward(*arrays, quantized, save=False, head=None if head is None else to_array(head.float()))[0]
        return torch.from_numpy(out if head is None else out[:, : len(head)] + out[:, len(head) :])
    states = _BiLstm.apply((index, packing, frozen_columns, quantized), inputs, *weights)
    with full_precision(states):
        return states if head is None else states @ head.T


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, char_ids: Array) -> Tensor:
        pooled = torch.from_numpy(input_kernels.max_pool(to_array(table), char_ids))
        ctx.char_ids = char_ids
        ctx.save_for_backward(table, pooled)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_pooled: Tensor) -> tuple:
        table, pooled = map(to_array, ctx.saved_tensors)
        grad_table = input_kernels.max_pool_backward(table, ctx.char_ids, pooled, to_array(grad_pooled))
        return torch.from_numpy(grad_table), None


def character_cnn(embeddings: Tensor, windows: Tensor, char_ids: Tensor) -> Tensor:
    """Return the pooled filters `(words, filters)`. Only the characters that occur are projected."""
    used, compacted = input_kernels.compact_alphabet(to_array(char_ids), len(embeddings))
    table = project_characters(nn.functional.embedding(torch.from_numpy(used), embeddings), windows).float()
    if table.requires_grad:
        return _MaxPool.apply(table, compacted)
    return torch.from_numpy(input_kernels.max_pool(to_array(table), compacted))


def dequantize_rows(scale: Tensor, weight: Tensor, ids: Tensor) -> Tensor:
    """Return the vectors `(*ids.shape, size)`."""
    out = np.empty((ids.numel(), weight.shape[1]), np.float32)
    input_kernels.dequantize_rows(to_array(weight), to_array(scale.float()), to_array(ids.long()).ravel(), out, 0)
    return torch.from_numpy(out.reshape(*ids.shape, weight.shape[1])).to(scale.dtype)


def compose_words(scale: Tensor, weight: Tensor, piece_ids: Tensor) -> Tensor:
    """Return the words' subword vectors `(words, sources * size)`."""
    ids = to_array(piece_ids).reshape(len(piece_ids), piece_ids.shape[1] // PIECE_WIDTH, PIECE_WIDTH)
    out = np.empty((len(ids), ids.shape[1] * weight.shape[1]), np.float32)
    input_kernels.compose_words(to_array(weight), to_array(scale.float()), ids, VECTOR_RMS, out, 0)
    return torch.from_numpy(out).to(scale.dtype)


def _apply_dropout(values: Tensor, seed: int, probability: float) -> Tensor:
    return torch.from_numpy(input_kernels.dropout(to_array(values).ravel(), seed, probability).reshape(values.shape))


class _Dropout(torch.autograd.Function):
    """Keeps the seed in place of the mask."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, probability: float) -> Tensor:
        ctx.seed, ctx.probability = int(torch.randint(2**32, ())), probability
        return _apply_dropout(values, ctx.seed, probability)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple:
        return _apply_dropout(grad_output, ctx.seed, ctx.probability), None


def dropout(values: Tensor, probability: float) -> Tensor:
    """Return `values` after dropout, with a seed from torch's generator."""
    if values.dtype != torch.float32:
        return nn.functional.dropout(values, probability)
    return _Dropout.apply(values, probability)


class _QuantizedLinear(nn.Module):
    """A linear layer for inference that multiplies in int16, with its weights packed once."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed, self.bias = pack_right(to_array(linear.weight).T, True), linear.bias
        self.weight = linear.weight  # some models read it directly

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = multiply_in_parallel(to_array(inputs).reshape(-1, inputs.shape[-1]), self.packed)
        result = torch.from_numpy(outputs).view(*inputs.shape[:-1], -1)
        return result if self.bias is None else result.add_(self.bias)


def quantize_linear_layers(model: nn.Module) -> None:
    """Make a float32 transformer's linear layers multiply in int16, for inference, where this CPU gains by it."""
    for parent in list(model.modules()) if HAS_INT16 else ():
        for name, module in parent.named_children():
            if type(module) is nn.Linear:
                setattr(parent, name, _QuantizedLinear(module))
