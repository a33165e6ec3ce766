"""Forward-backward for a linear-chain CRF on the CPU: the loss, its gradients and the marginals.

These kernels and the `decoding_kernels` share these arguments:

- `emissions`: float32 `(positions, states)`.
- `chain`: `(start, transitions, end, legal)`. The float32 scores are `(states,)`, `(states, states)` and `(states,)`,
  and `transitions[i, j]` is for state `j` after state `i`. `legal` is bool `(states + 1, states + 1)`, with the start
  as its last row and the end as its last column.
- `structure`: the result of `find_structure(legal)`.
- `rows`, `offsets`: int64. Sequence `s` has the rows `rows[offsets[s]:offsets[s + 1]]` of `emissions`.

Forward-backward multiplies scaled probabilities in float64 (Rabiner, 1989), which is many times faster than
log-sum-exp. It reports failure if scores are so far apart that a term could underflow.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .compiler import LANES, inline, kernel
from .simd import load, reduce_sum, splat, store
from .threads import count_threads, parallel_map, split_sequences

UNKNOWN_LABEL = -100
# Emission scores that make a thread worth its start.
_MIN_SCORES_PER_THREAD = 40_000

_DOUBLE_LANES = LANES // 2
# A product of three factors within these bounds cannot underflow, so a zero always means "impossible".
_MAX_SCORE_RANGE, _MIN_PROBABILITY = 200.0, 1e-90
# Up to this many states, skipping transitions costs more than computing them.
_MAX_DENSE_STATES = 32
# Steps whose beta vectors stay in the cache while the transitions' gradient is accumulated.
_STEPS_PER_TILE = 32


def find_structure(legal: Array) -> tuple:
    """Split the legal transitions into one dense block and a list of sparse edges.

    In a span scheme any state that closes a span (a source) may be followed by any that opens one (a target). Only a
    few transitions a type lie outside that block. The kernels sort the states so that both groups are contiguous.

    Returns:
        `(order, edges, first_source, sources, targets)`. `order` `(states,)` is the state at each sorted index. The
        block leads from the `sources` sorted indices that start at `first_source` to the first `targets` ones. `edges`
        `(count, 2)` has the sorted indices of every other legal transition.
    """
    states = len(legal) - 1
    return _find_structure(states, np.packbits(legal).tobytes() if states > _MAX_DENSE_STATES else None)


@lru_cache(maxsize=32)
def _find_structure(states: int, legal_bits: bytes | None) -> tuple:
    if legal_bits is None:
        return np.arange(states), np.empty((0, 2), np.int64), 0, states, states
    legal = np.unpackbits(np.frombuffer(legal_bits, np.uint8), count=(states + 1) ** 2).reshape(states + 1, -1) > 0
    is_target, is_source = legal[-1, :-1], legal[:-1, -1]
    order = np.argsort(np.where(is_target, is_source, 3 - is_source), kind="stable")
    outside_block = legal[:-1, :-1] & ~np.outer(is_source, is_target)
    edges = np.ascontiguousarray(np.argwhere(outside_block[np.ix_(order, order)]))
    return order, edges, int((is_target & ~is_source).sum()), int(is_source.sum()), int(is_target.sum())


@inline
def round_up(count: int, lanes: int) -> int:
    """Return the least multiple of `lanes` from `count` on."""
    return (count + lanes - 1) // lanes * lanes


@kernel
def check_inputs(emissions: Array, chain: tuple, structure: tuple, rows: Array, offsets: Array) -> int:
    """Refuse arguments that would index out of bounds, and return the length of the longest sequence."""
    start, transitions, end, legal = chain
    states = emissions.shape[1]
    if not (len(start) == len(end) == len(structure[0]) == len(transitions) == transitions.shape[1] == states):
        raise ValueError("the emissions and the CRF's scores have different numbers of states")
    if not len(legal) == legal.shape[1] == states + 1:
        raise ValueError("the legal transitions must have shape (states + 1, states + 1)")
    longest = 0
    for sequence in range(len(offsets) - 1):
        if not 0 <= offsets[sequence] <= offsets[sequence + 1] <= len(rows):
            raise ValueError("the sequences' offsets are out of order or out of range")
        longest = max(longest, offsets[sequence + 1] - offsets[sequence])
        for index in range(offsets[sequence], offsets[sequence + 1]):
            if not 0 <= rows[index] < len(emissions):
                raise ValueError("a sequence has a row that the emissions lack")
    return longest


@inline
def transition_score(chain: tuple, source: int, target: int) -> np.float32:
    """Return a transition's score, or -inf if it is forbidden. The index `states` stands for the start or the end."""
    start, transitions, end, legal = chain
    i, j, boundary = np.uint64(source), np.uint64(target), np.uint64(len(start))
    score = start[j] if i == boundary else end[i] if j == boundary else transitions[i, j]
    return score if legal[i, j] else np.float32(-np.inf)


@kernel
def gather_scores(chain: tuple, structure: tuple, width: int, block_width: int) -> tuple:
    """Return the scores in sorted order, padded with -inf, and the highest, which is inf if any is NaN.

    The arrays are the start and end scores `(2, width)`, the block `(sources, block_width)` and the edges `(count,)`.
    """
    order, edges, first_source, sources, targets = structure
    states = len(order)
    boundary = np.empty((2, width), np.float32)
    block = np.empty((sources, block_width), np.float32)
    edge_scores = np.empty(len(edges), np.float32)
    highest, has_nan = np.float32(-np.inf), False
    for j in range(width):
        for side in range(2):
            score = np.float32(-np.inf)
            if j < states:
                score = transition_score(chain, order[j], states) if side else transition_score(chain, states, order[j])
            boundary[side, j], highest, has_nan = score, max(highest, score), has_nan | (score != score)
    for i in range(sources):
        source = order[first_source + i]
        for j in range(block_width):
            score = transition_score(chain, source, order[j]) if j < targets else np.float32(-np.inf)
            block[i, j], highest, has_nan = score, max(highest, score), has_nan | (score != score)
    for edge in range(len(edges)):
        score = transition_score(chain, order[edges[edge, 0]], order[edges[edge, 1]])
        edge_scores[edge], highest, has_nan = score, max(highest, score), has_nan | (score != score)
    return boundary, block, edge_scores, np.inf if has_nan else np.float64(highest)


@inline
def _exponentiate(values: Array, count: int) -> bool:
    """Replace `values[:count]`, all at most 0, by their exponentials. Return whether each was -inf or in range."""
    out_of_range = 0
    for index in range(count):
        value = values[index]
        out_of_range += (value != -np.inf) & (not value >= -_MAX_SCORE_RANGE)
        # exp(x) = exp(x / 512) ** 512, by a series: unlike a call to libm, this vectorises.
        x, result = value / 512, 1.0
        for term in range(10, 0, -1):
            result = 1.0 + result * (x * (1.0 / term))
        for _ in range(9):
            result *= result
        values[index] = result if value >= -_MAX_SCORE_RANGE else 0.0
    return out_of_range == 0


@kernel
def _shifted_exp(scores: Array, shift: float) -> tuple[bool, Array]:
    """Return whether the flat `scores` are in range, and `exp(scores - shift)` in float64."""
    values = np.empty(len(scores))
    for index in range(len(scores)):
        values[index] = scores[index] - shift
    return _exponentiate(values, len(values)), values


@kernel
def _prepare(chain: tuple, structure: tuple, longest: int) -> tuple:
    """Return whether the chain's scores are in range, and the `potentials` and `buffers` of `_forward_backward`.

    `potentials` is `(boundary, block, transposed, edges, shift)`: `exp(score - shift)` for the start and the end
    `(2, width)`, the block `(sources, padded targets)`, its transpose `(targets, padded sources)` and the edges.
    `buffers` is `(alpha, beta, marginals, scales)`: three flat `(longest, width)` arrays and one `(longest,)`.
    """
    order, _, first_source, sources, targets = structure
    block_width, transposed_width = round_up(targets, _DOUBLE_LANES), round_up(sources, _DOUBLE_LANES)
    width = round_up(max(len(order), first_source + transposed_width), _DOUBLE_LANES)
    boundary_scores, block_scores, edge_scores, shift = gather_scores(chain, structure, width, block_width)
    boundary_ok, boundary = _shifted_exp(boundary_scores.ravel(), shift)
    block_ok, block = _shifted_exp(block_scores.ravel(), shift)
    edges_ok, edges = _shifted_exp(edge_scores, shift)
    transposed = np.zeros((targets, transposed_width))
    for j in range(targets):
        for i in range(sources):
            transposed[j, i] = block[i * block_width + j]
    potentials = boundary.reshape(2, width), block.reshape(sources, block_width), transposed, edges, shift
    buffers = np.empty(longest * width), np.empty(longest * width), np.empty(longest * width), np.empty(longest)
    return boundary_ok and block_ok and edges_ok, potentials, buffers


@inline
def _add_product(vector: tuple, matrix: tuple, count: int, columns: int, out: Array, to: int) -> None:
    """Add a vector `(count,)` times a matrix `(count, columns)` to `out[to:]`, skipping runs of zeros in the vector.

    Both factors are `(array, first index, stride)`. `columns` is a whole number of registers.
    """
    (values, at, step), (weights, first, stride) = vector, matrix
    for k in range(0, count - 3, 4):
        a, b = values[np.uint64(at + k * step)], values[np.uint64(at + (k + 1) * step)]
        c, d = values[np.uint64(at + (k + 2) * step)], values[np.uint64(at + (k + 3) * step)]
        if (a + b) + (c + d) != 0:  # none is negative
            for j in range(0, columns, _DOUBLE_LANES):
                index = first + k * stride + j
                sums = load(weights, index, _DOUBLE_LANES) * a + load(weights, index + stride, _DOUBLE_LANES) * b
                sums += load(weights, index + 2 * stride, _DOUBLE_LANES) * c
                sums += load(weights, index + 3 * stride, _DOUBLE_LANES) * d
                store(out, to + j, load(out, to + j, _DOUBLE_LANES) + sums)
    for k in range(count // 4 * 4, count):
        a = values[np.uint64(at + k * step)]
        for j in range(0, columns, _DOUBLE_LANES):
            sums = load(out, to + j, _DOUBLE_LANES) + load(weights, first + k * stride + j, _DOUBLE_LANES) * a
            store(out, to + j, sums)


@kernel
def _forward_backward(
    emissions: Array, rows: Array, labels: Array, state_to_label: Array, structure: tuple, prepared: tuple
) -> tuple[bool, float]:
    """Sum over one sequence's paths: all of them if `labels` is empty, else those that agree with it.

    Returns whether it succeeded, and the log of the sum. It leaves in the buffers, by step and sorted state: `alpha`,
    which times `scales[t]` is the distribution given the steps so far; `beta`, which includes the step's own emission;
    and `marginals`.
    """
    order, edges, first_source, sources, targets = structure
    _, (boundary, block, transposed, edge_potentials, shift), (alpha, beta, marginals, scales) = prepared
    states, width, length = len(order), boundary.shape[1], len(rows)
    log_sum, zero = shift * (length + 1), splat(0.0, _DOUBLE_LANES)

    # Until the backward pass, `beta` holds exp(emissions).
    for t in range(length):
        row, at, highest = rows[t], t * width, -np.inf
        label = labels[row] if len(labels) else UNKNOWN_LABEL
        for j in range(states):
            state = np.uint64(order[j])
            score = emissions[row, state] if label == UNKNOWN_LABEL or state_to_label[state] == label else -np.inf
            beta[np.uint64(at + j)] = score
            highest = max(highest, score)
        for j in range(states, width):
            beta[np.uint64(at + j)] = -np.inf
        if highest == -np.inf:
            return False, 0.0
        for j in range(0, width, _DOUBLE_LANES):
            store(beta, at + j, load(beta, at + j, _DOUBLE_LANES) - highest)
            store(alpha, at + j, zero if t else load(boundary, j, _DOUBLE_LANES))
            store(marginals, at + j, zero if t < length - 1 else load(boundary, width + j, _DOUBLE_LANES))
        log_sum += highest
    if not _exponentiate(beta, length * width):
        return False, 0.0

    scale, product, ending = 1.0, 1.0, zero
    for t in range(length):
        at, before, sums = t * width, (t - 1) * width, zero
        if t:
            columns = block.shape[1]
            _add_product((alpha, before + first_source, 1), (block, 0, columns), sources, columns, alpha, at)
            for edge in range(len(edges)):
                source, target = np.uint64(before + edges[edge, 0]), np.uint64(at + edges[edge, 1])
                alpha[target] += alpha[source] * edge_potentials[edge]
        for j in range(0, width, _DOUBLE_LANES):
            weight = load(alpha, at + j, _DOUBLE_LANES) * (load(beta, at + j, _DOUBLE_LANES) * scale)
            store(alpha, at + j, weight)
            sums += weight
            if t == length - 1:
                ending += weight * load(boundary, width + j, _DOUBLE_LANES)
        mass = reduce_sum(sums)
        scale = scales[t] = 1.0 / mass if mass > 0 else 0.0
        product *= mass
        if not _MIN_PROBABILITY < product < 1 / _MIN_PROBABILITY:
            log_sum, product = log_sum + np.log(product), 1.0
    too_small = 0
    for index in range(length * width):
        too_small += (alpha[index] > 0) & (alpha[index] < _MIN_PROBABILITY)
    end_mass = reduce_sum(ending) * scale
    if too_small or not end_mass > 0:
        return False, 0.0

    checksum = zero
    for t in range(length - 1, -1, -1):
        at, after = t * width, (t + 1) * width
        # A step's row of `marginals` first collects the weight of all that follows each state.
        if t < length - 1:
            columns = transposed.shape[1]
            _add_product((beta, after, 1), (transposed, 0, columns), targets, columns, marginals, at + first_source)
            for edge in range(len(edges)):
                source, target = np.uint64(at + edges[edge, 0]), np.uint64(after + edges[edge, 1])
                marginals[source] += beta[target] * edge_potentials[edge]
        scale = scales[t] if t < length - 1 else scales[t] / end_mass
        for j in range(0, width, _DOUBLE_LANES):
            future = load(marginals, at + j, _DOUBLE_LANES) * scale
            marginal = load(alpha, at + j, _DOUBLE_LANES) * future
            store(marginals, at + j, marginal)
            store(beta, at + j, load(beta, at + j, _DOUBLE_LANES) * future)
            checksum += marginal
    # The beta of a state that no path reaches has no bound, and may have overflowed.
    return np.isfinite(reduce_sum(checksum)), log_sum + np.log(product) + np.log(end_mass)


@inline
def _add_expected_counts(
    weight: float, rows: Array, structure: tuple, prepared: tuple, gradients: tuple, pair_sums: tuple
) -> None:
    """Add `weight` times each score's expected count, from the buffers of `_forward_backward`, which this overwrites.

    Transitions go to `pair_sums`, shaped as the block and the edges. Times their potentials, those are the counts.
    """
    order, edges, first_source, sources, _ = structure
    _, potentials, (alpha, beta, marginals, scales) = prepared
    (grad_emissions, grad_start, _, grad_end), (block_sums, edge_sums) = gradients, pair_sums
    width, columns, length = potentials[0].shape[1], block_sums.shape[1], len(rows)
    for j in range(len(order)):
        grad_start[order[j]] += weight * marginals[j]
        grad_end[order[j]] += weight * marginals[(length - 1) * width + j]
    for t in range(length):
        row, at = rows[t], t * width
        for j in range(len(order)):
            grad_emissions[row, np.uint64(order[j])] += weight * marginals[np.uint64(at + j)]
        if t:
            for j in range(0, width, _DOUBLE_LANES):
                store(beta, at + j, load(beta, at + j, _DOUBLE_LANES) * (weight * scales[t - 1]))
            for edge in range(len(edges)):
                edge_sums[edge] += alpha[np.uint64(at - width + edges[edge, 0])] * beta[np.uint64(at + edges[edge, 1])]
    for t in range(1, length, _STEPS_PER_TILE):
        steps = min(_STEPS_PER_TILE, length - t)
        for i in range(sources):
            source_alpha = alpha, (t - 1) * width + first_source + i, width
            _add_product(source_alpha, (beta, t * width, width), steps, columns, block_sums, i * columns)


@inline
def _subtract_path(weight: float, emissions: Array, chain: tuple, rows: Array, path: Array, gradients: tuple) -> float:
    """Return the score of the states `path[rows]`, and subtract `weight` times their counts from `gradients`."""
    grad_emissions, grad_start, grad_transitions, grad_end = gradients
    previous, score = len(grad_start), 0.0
    for t in range(len(rows)):
        row = rows[t]
        state = path[row]
        score += np.float64(transition_score(chain, previous, state)) + emissions[row, state]
        grad_emissions[row, state] -= weight
        if t:
            grad_transitions[previous, state] -= weight
        else:
            grad_start[state] -= weight
        previous = state
    grad_end[previous] -= weight
    return score + transition_score(chain, previous, len(grad_start))


@kernel
def loss_and_gradients(
    emissions: Array,
    chain: tuple,
    structure: tuple,
    rows: Array,
    offsets: Array,
    labels: Array,
    state_to_label: Array,
    weights: Array,
) -> tuple[bool, Array, tuple]:
    """Return whether it succeeded, the negative log-likelihoods `(sequences,)`, and the gradients of their sum.

    A path agrees with `labels` `(positions,)` where the label is -100 or `state_to_label[state]`; it is a failure if
    none does. `weights` `(sequences,)` weights the sum, unless it is empty. The gradients are those of the emissions,
    start, transition and end scores, in their shapes.
    """
    longest = check_inputs(emissions, chain, structure, rows, offsets)
    order, edges, first_source, sources, targets = structure
    states, sequences = len(order), len(offsets) - 1
    if len(labels) != len(emissions) or len(state_to_label) != states or 0 < len(weights) != sequences:
        raise ValueError("expected one label a row, one label a state and one weight a sequence")
    losses, grad_transitions = np.zeros(sequences, np.float32), np.zeros((states, states), np.float32)
    grad_start, grad_end = np.zeros(states, np.float32), np.zeros(states, np.float32)
    gradients = np.zeros((len(emissions), states), np.float32), grad_start, grad_transitions, grad_end
    prepared = _prepare(chain, structure, longest)
    in_range, (_, block, _, edge_potentials, _), _ = prepared
    block_sums, edge_sums = pair_sums = np.zeros(block.shape), np.zeros(len(edges))
    states_are_labels = True
    for state in range(states):
        states_are_labels &= state_to_label[state] == state

    for sequence in range(sequences):
        sequence_rows = rows[offsets[sequence] : offsets[sequence + 1]]
        if len(sequence_rows) == 0:
            continue
        weight = weights[sequence] if len(weights) else 1.0
        ok, log_partition = _forward_backward(emissions, sequence_rows, labels[:0], state_to_label, structure, prepared)
        if not (in_range and ok):
            return False, losses, gradients
        _add_expected_counts(weight, sequence_rows, structure, prepared, gradients, pair_sums)
        has_one_path = states_are_labels
        for t in range(len(sequence_rows)):
            has_one_path &= 0 <= labels[sequence_rows[t]] < states
        if has_one_path:
            gold_score = _subtract_path(weight, emissions, chain, sequence_rows, labels, gradients)
        else:
            ok, gold_score = _forward_backward(emissions, sequence_rows, labels, state_to_label, structure, prepared)
            _add_expected_counts(-weight, sequence_rows, structure, prepared, gradients, pair_sums)
        if not ok or gold_score == -np.inf:
            return False, losses, gradients
        losses[sequence] = max(log_partition - gold_score, 0.0)

    for i in range(sources):
        for j in range(targets):
            grad_transitions[order[first_source + i], order[j]] += block_sums[i, j] * block[i, j]
    for edge in range(len(edges)):
        grad_transitions[order[edges[edge, 0]], order[edges[edge, 1]]] += edge_sums[edge] * edge_potentials[edge]
    return True, losses, gradients


@kernel
def posteriors(
    emissions: Array,
    chain: tuple,
    structure: tuple,
    rows: Array,
    offsets: Array,
    path: Array,
    marginals: Array,
    conditionals: Array,
) -> bool:
    """Write the state probabilities into `marginals` `(positions, states)`, and return whether that succeeded.

    Unless `path` `(positions,)` is empty, `conditionals[row]` is the probability of `path[row]` given the path's
    previous state.
    """
    longest = check_inputs(emissions, chain, structure, rows, offsets)
    if marginals.shape != emissions.shape or len(conditionals) != len(emissions) or 0 < len(path) != len(emissions):
        raise ValueError("the path and the results need one entry for each row of the emissions")
    order, states = structure[0], emissions.shape[1]
    prepared = _prepare(chain, structure, longest)
    in_range, (boundary, _, _, _, shift), (alpha, beta, sorted_marginals, scales) = prepared
    width, sorted_index = boundary.shape[1], np.empty(states, np.int64)
    for j in range(states):
        sorted_index[order[j]] = j
    for sequence in range(len(offsets) - 1):
        sequence_rows = rows[offsets[sequence] : offsets[sequence + 1]]
        if len(sequence_rows) == 0:
            continue
        if not (in_range and _forward_backward(emissions, sequence_rows, path[:0], path[:0], structure, prepared)[0]):
            return False
        previous, previous_future = states, 1.0
        for t in range(len(sequence_rows)):
            row, at = sequence_rows[t], t * width
            for j in range(states):
                marginals[row, j] = sorted_marginals[np.uint64(at + sorted_index[j])]
            if len(path):
                state = path[row]
                if not 0 <= state < states:
                    raise ValueError("the path has a state that the CRF lacks")
                at += sorted_index[state]
                potential = np.exp(transition_score(chain, previous, state) - shift)
                conditionals[row] = potential * beta[at] / previous_future if previous_future > 0 else 0.0
                # The sum of potential * beta over this state's successors, recovered from its marginal.
                previous, previous_future = state, sorted_marginals[at] / (alpha[at] * scales[t])
    return True


def run_in_parallel(function: Any, inputs: tuple, offsets: Array, *outputs: Array) -> bool:
    """Run `viterbi` or `posteriors`, whose first four arguments are `inputs`. Return whether it succeeded."""
    if (threads := count_threads(inputs[0].size, _MIN_SCORES_PER_THREAD)) == 1:
        return function(*inputs, offsets, *outputs)
    shards = split_sequences(offsets, threads)
    return all(parallel_map(lambda shard: function(*inputs, shards[shard], *outputs), threads))
