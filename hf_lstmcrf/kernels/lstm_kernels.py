"""One direction of an LSTM over many sequences, for the CPU.

Sequence `s` has the rows `offsets[s]` to `offsets[s + 1] - 1`. `order` lists the sequences to run, longest first, so
that those still active at a step are always the first few. `direction` is 0 for left to right and 1 for right to left.
Gates are in torch's order: input, forget, cell, output. Callers check the shapes and the indices.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .compiler import LANES, inline, kernel
from .matrix_kernels import aligned_zeros, allocate_left_operand, gemm, load_lanes, quantize_rows_int16
from .simd import maximum, minimum, prefetch, store_masked

# Sequences that step together: enough to reuse each weight, few enough to stay in the cache.
_BATCH_SIZE = 48


@inline
def tanh(x: Any) -> Any:
    """A rational minimax fit, as exact as float32 arithmetic allows."""
    x = maximum(-9.0, minimum(9.0, x))
    s = x * x
    numerator = 0.999999906 + s * (0.133731948 + s * (3.48657845e-3 + s * (2.04717753e-5 + s * 1.31841496e-8)))
    denominator = 1.0 + s * (0.467064916 + s * (0.025841966 + s * (3.27137982e-4 + s * 7.70263262e-7)))
    return x * numerator / denominator


@inline
def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * tanh(0.5 * x)


@inline
def _preactivation(terms: tuple, column: int, count: int, recurrent_count: int) -> Any:
    """Return one register of input projection + bias + recurrent projection, from `column` on."""
    projected, projected_at, bias, recurrent, recurrent_at = terms
    from_input = load_lanes(projected, projected_at + column, count) + load_lanes(bias, column, count)
    return from_input + load_lanes(recurrent, recurrent_at + column, recurrent_count)


@inline
def _length(offsets: Array, sequence: int) -> int:
    return offsets[sequence + 1] - offsets[sequence]


@inline
def _row(offsets: Array, sequence: int, step: int, direction: int) -> int:
    return offsets[sequence + 1] - 1 - step if direction else offsets[sequence] + step


@kernel
def forward(
    projected: Array,
    index: Array,
    weight_hh: tuple,
    bias: Array,
    head: tuple,
    offsets: Array,
    order: Array,
    direction: int,
    out: Array,
    gates: Array,
    cells: Array,
    previous_hidden: Array,
) -> None:
    """Run the recurrence, and write this direction's half of each row of `out`.

    Args:
        projected: The input projections `(inputs, 4 * hidden)`, or those of both directions side by side.
        index: `(rows,)`, the row of `projected` that each row reads.
        weight_hh: The recurrent weights `(hidden, 4 * hidden)`, from `pack_right`.
        bias: `(4 * hidden,)`.
        head: Weights `(hidden, outputs)`, from `pack_right`. With 0 outputs the hidden states themselves are written.
        out: `(rows, 2 * outputs)`, or `(rows, 2 * hidden)`.
        gates: `(rows, 4 * hidden)`, filled for `backward` unless it has no rows.
        cells: `(rows, hidden)`, likewise.
        previous_hidden: `(rows, hidden)`, likewise: the hidden state before each step.
    """
    size, outputs, save, batch_size = len(bias) // 4, len(head[1]), len(gates) > 0, min(_BATCH_SIZE, len(order))
    hidden, pairs, left, quantized = allocate_left_operand(batch_size, size, weight_hh)
    cell, recurrent = aligned_zeros(batch_size, size), aligned_zeros(batch_size, 4 * size)
    results, width = aligned_zeros(batch_size, outputs) if outputs else hidden, out.shape[1] // 2
    stride = projected.shape[1]
    for first in range(0, len(order), _BATCH_SIZE):
        batch = order[first : first + _BATCH_SIZE]
        active = len(batch)
        for step in range(_length(offsets, batch[0])):
            while _length(offsets, batch[active - 1]) <= step:
                active -= 1
            if step:
                gemm(left, active, weight_hh, recurrent, step % 2 == 1)
            for b in range(active):
                row = _row(offsets, batch[b], step, direction)
                terms = projected, index[row] * stride + direction * (stride - 4 * size), bias, recurrent, b * 4 * size
                # Input projections lie far apart in memory, so the next sequence's are fetched meanwhile.
                next_row = _row(offsets, batch[b + 1], step, direction) if b + 1 < active else row + 1 - 2 * direction
                upcoming = index[min(max(next_row, 0), len(index) - 1)] * stride + direction * (stride - 4 * size)
                for j in range(0, size, LANES):
                    for line in range(0, 4 * LANES, 16):
                        prefetch(projected, upcoming + 4 * j + line)
                    # Reading no lanes returns zeros, which is the state before the first step.
                    at, count, state_count = b * size + j, size - j, size - j if step else 0
                    i = _sigmoid(_preactivation(terms, j, count, state_count))
                    f = _sigmoid(_preactivation(terms, size + j, count, state_count))
                    g = tanh(_preactivation(terms, 2 * size + j, count, state_count))
                    o = _sigmoid(_preactivation(terms, 3 * size + j, count, state_count))
                    c = f * load_lanes(cell, at, state_count) + i * g
                    if save:
                        to = row * 4 * size + j
                        store_masked(gates, to, i, count)
                        store_masked(gates, to + size, f, count)
                        store_masked(gates, to + 2 * size, g, count)
                        store_masked(gates, to + 3 * size, o, count)
                        store_masked(cells, row * size + j, c, count)
                        store_masked(previous_hidden, row * size + j, load_lanes(hidden, at, state_count), count)
                    store_masked(cell, at, c, count)
                    store_masked(hidden, at, o, count)
                # h = o * tanh(c) has its own loop, since one long dependency chain would stall the processor.
                for j in range(0, size, LANES):
                    at, count = b * size + j, size - j
                    store_masked(hidden, at, load_lanes(hidden, at, count) * tanh(load_lanes(cell, at, count)), count)
            if quantized:
                quantize_rows_int16(hidden, active, pairs, left[3])
            if outputs:
                gemm(left, active, head, results, np.bool_(False))
            for b in range(active):
                to = (2 * _row(offsets, batch[b], step, direction) + direction) * width
                for j in range(0, width, LANES):
                    store_masked(out, to + j, load_lanes(results, b * width + j, width - j), width - j)


@kernel
def infer(projected: Array, index: Array, layer: tuple, offsets: Array, first: int, stop: int, out: Array) -> None:
    """Run the directions `first` to `stop - 1` over all sequences, and save nothing for a gradient.

    `layer` has each direction's `(weight_hh, bias, head)`. See `forward` for those and for the other arguments.
    """
    longest, sequences = 0, len(offsets) - 1
    for sequence in range(sequences):
        longest = max(longest, _length(offsets, sequence))
    # A counting sort, longest first. The empty sequences end up last, and are left out.
    starts, order = np.zeros(longest + 2, np.int64), np.empty(sequences, np.int64)
    for sequence in range(sequences):
        starts[longest - _length(offsets, sequence) + 1] += 1
    for rank in range(longest + 1):
        starts[rank + 1] += starts[rank]
    order_size = starts[longest]
    for sequence in range(sequences):
        rank = longest - _length(offsets, sequence)
        order[starts[rank]] = sequence
        starts[rank] += 1
    none = np.empty((0, 0), np.float32)
    for direction in range(first, stop):
        weight_hh, bias, head = layer[direction]
        forward(projected, index, weight_hh, bias, head, offsets, order[:order_size], direction, out, none, none, none)


@kernel
def add_directions(out: Array, bias: Array) -> Array:
    """Return the sum of the two halves of `out` `(rows, 2 * outputs)` and of `bias` `(outputs,)`."""
    sums = np.empty((len(out), len(bias)), np.float32)
    for row in range(len(out)):
        for j in range(len(bias)):
            sums[row, j] = out[row, j] + out[row, np.uint64(len(bias) + j)] + bias[j]
    return sums


@kernel
def backward(
    grad_output: Array,
    weight_hh: tuple,
    offsets: Array,
    order: Array,
    direction: int,
    gates: Array,
    cells: Array,
    grad_gates: Array,
) -> None:
    """Backpropagate through time.

    Args:
        grad_output: The gradient of both directions' hidden states, `(rows, 2 * hidden)`.
        weight_hh: The recurrent weights `(4 * hidden, hidden)`, from `pack_right`.
        gates: `(rows, 4 * hidden)`, from `forward`.
        cells: `(rows, hidden)`, from `forward`.
        grad_gates: `(rows, 4 * hidden)`, filled with the gradient of the gates' pre-activations.
    """
    size, batch_size = cells.shape[1], min(_BATCH_SIZE, len(order))
    grad_step, pairs, left, quantized = allocate_left_operand(batch_size, 4 * size, weight_hh)
    grad_hidden, grad_cell = aligned_zeros(batch_size, size), aligned_zeros(batch_size, size)
    for first in range(0, len(order), _BATCH_SIZE):
        batch, active = order[first : first + _BATCH_SIZE], 0
        for step in range(_length(offsets, batch[0]) - 1, -1, -1):
            with_next_step = active
            while active < len(batch) and _length(offsets, batch[active]) > step:
                active += 1
            for b in range(active):
                row = _row(offsets, batch[b], step, direction)
                for j in range(0, size, LANES):
                    count, gates_at, at = size - j, row * 4 * size + j, b * size + j
                    i, f = load_lanes(gates, gates_at, count), load_lanes(gates, gates_at + size, count)
                    g, o = load_lanes(gates, gates_at + 2 * size, count), load_lanes(gates, gates_at + 3 * size, count)
                    tanh_c = tanh(load_lanes(cells, row * size + j, count))
                    # There is no cell before the first step, and no gradient from after the last.
                    previous_c = load_lanes(cells, (row - 1 + 2 * direction) * size + j, count if step else 0)
                    next_count = count if b < with_next_step else 0
                    grad_h = load_lanes(grad_output, (2 * row + direction) * size + j, count)
                    grad_h += load_lanes(grad_hidden, at, next_count)
                    grad_c = load_lanes(grad_cell, at, next_count) + grad_h * o * (1.0 - tanh_c * tanh_c)
                    store_masked(grad_cell, at, grad_c * f, count)
                    to = b * 4 * size + j
                    store_masked(grad_step, to, grad_c * g * i * (1.0 - i), count)
                    store_masked(grad_step, to + size, grad_c * previous_c * f * (1.0 - f), count)
                    store_masked(grad_step, to + 2 * size, grad_c * i * (1.0 - g * g), count)
                    store_masked(grad_step, to + 3 * size, grad_h * tanh_c * o * (1.0 - o), count)
                for j in range(0, 4 * size, LANES):
                    count = 4 * size - j
                    store_masked(grad_gates, row * 4 * size + j, load_lanes(grad_step, b * 4 * size + j, count), count)
            if step:
                if quantized:
                    quantize_rows_int16(grad_step, active, pairs, left[3])
                gemm(left, active, weight_hh, grad_hidden, step % 2 == 1)


@kernel
def sum_by_input(grad_gates: Array, index: Array, inputs: int) -> tuple[Array, Array]:
    """Return the gradients of `projected` `(inputs, 4 * hidden)` and of `bias`, from `backward`'s `grad_gates`."""
    width = grad_gates.shape[1]
    grad_projected, grad_bias = np.zeros((inputs, width), np.float32), np.zeros(width, np.float32)
    for row in range(len(index)):
        for j in range(0, width, LANES):
            count, to = width - j, index[row] * width + j
            gradient = load_lanes(grad_gates, row * width + j, count)
            store_masked(grad_projected, to, load_lanes(grad_projected, to, count) + gradient, count)
            store_masked(grad_bias, j, load_lanes(grad_bias, j, count) + gradient, count)
    return grad_projected, grad_bias


@kernel
def check_rows(index: Array, inputs: int, offsets: Array) -> None:
    """Refuse an `index` `(rows,)` beyond `inputs`, and `offsets` `(sequences + 1,)` that do not cover its rows."""
    invalid = len(offsets) == 0 or offsets[0] != 0 or offsets[-1] != len(index)
    for sequence in range(len(offsets) - 1):
        invalid |= _length(offsets, sequence) < 0
    if invalid:
        raise ValueError("the sequences' offsets must rise from 0 to the number of rows")
    for row in range(len(index)):
        if not 0 <= index[row] < inputs:
            raise IndexError("the index of an LSTM input is out of range")
