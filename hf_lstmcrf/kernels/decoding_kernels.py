"""Decoding a linear-chain CRF on the CPU: the best path, the n best, and a path's spans.

Sequence `s` has the rows `rows[offsets[s]:offsets[s + 1]]` of `emissions`. `chain` holds the start, transition and end
scores, and `structure` splits the legal transitions into a dense block and sparse edges. `crf_kernels` has the shapes.
"""

import numpy as np
from numpy import ndarray as Array

from .compiler import LANES, inline, kernel
from .crf_kernels import check_inputs, gather_scores, round_up, transition_score
from .simd import load, load_masked, maximum, reduce_sum, splat, store

# Up to this many states, pruning costs Viterbi more than it saves.
_MAX_UNPRUNED_STATES = 96


@inline
def _max_plus(scores: Array, at: int, block: Array, active: Array, count: int, out: Array, to: int) -> None:
    """Set `out[to + j] = max(out[to + j], scores[at + i] + block[i, j])` for each `i` of `active[:count]`.

    `scores` and `out` are 1-D, and `block` `(sources, padded targets)` holds transition scores.
    """
    width, last = block.shape[1], count - 1
    for k in range(0, count, 4):
        a, b, c, d = active[k], active[min(k + 1, last)], active[min(k + 2, last)], active[min(k + 3, last)]
        score_a, score_b = scores[np.uint64(at + a)], scores[np.uint64(at + b)]
        score_c, score_d = scores[np.uint64(at + c)], scores[np.uint64(at + d)]
        for j in range(0, width, LANES):
            ab = maximum(load(block, a * width + j, LANES) + score_a, load(block, b * width + j, LANES) + score_b)
            cd = maximum(load(block, c * width + j, LANES) + score_c, load(block, d * width + j, LANES) + score_d)
            store(out, to + j, maximum(maximum(ab, cd), load(out, to + j, LANES)))


@inline
def _select_sources(scores: Array, at: int, row_ranges: Array, active: Array) -> int:
    """Prune exactly: list in `active` the sources that may be a target's best predecessor, and return their count.

    `row_ranges` `(sources, 2)` has each row's lowest and highest score. Every target gets at least `floor` from some
    source, so leaving out a source that cannot reach `floor` changes no result.
    """
    floor, count = np.float32(-np.inf), 0
    for i in range(len(row_ranges)):
        floor = max(floor, scores[np.uint64(at + i)] + row_ranges[i, 0])
    for i in range(len(row_ranges)):
        active[count] = i
        count += scores[np.uint64(at + i)] + row_ranges[i, 1] >= floor
    return count


@kernel
def viterbi(emissions: Array, chain: tuple, structure: tuple, rows: Array, offsets: Array, path: Array) -> bool:
    """Viterbi-decode `emissions` `(positions, states)` into `path` `(positions,)`. Ties go to the lowest state id.

    Returns False if a score is NaN or inf, or if a sequence has no possible path.
    """
    longest = check_inputs(emissions, chain, structure, rows, offsets)
    if len(path) != len(emissions):
        raise ValueError("the path needs one entry for each row of the emissions")
    if not emissions.flags.c_contiguous:
        raise ValueError("the emissions must be contiguous")
    order, edges, first_source, sources, targets = structure
    states = len(order)
    # Without pruning, the block is the whole matrix in the states' own order.
    width, prune = round_up(states, LANES), states > _MAX_UNPRUNED_STATES or min(sources, targets) < states
    boundary, block, edge_scores, max_score = gather_scores(chain, structure, width, round_up(targets, LANES))
    if max_score == np.inf:
        return False
    active, sorted_index = np.empty(sources, np.int64), np.empty(states, np.int64)
    row_ranges = np.empty((sources, 2), np.float32)
    for j in range(states):
        sorted_index[order[j]] = j
    for i in range(sources):
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for j in range(targets if prune else 0):
            low, high = min(low, block[i, j]), max(high, block[i, j])
        row_ranges[i, 0], row_ranges[i, 1] = low, high
    # Flat (longest, width). `best` is the score of the best path that ends in each state at each step.
    best, emitted = np.empty(longest * width, np.float32), np.zeros(longest * width, np.float32)

    for sequence in range(len(offsets) - 1):
        first, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        for t in range(length):
            row = rows[first + t]
            if prune:
                for j in range(states):
                    emitted[np.uint64(t * width + j)] = emissions[row, np.uint64(order[j])]
            else:
                for j in range(0, states, LANES):
                    store(emitted, t * width + j, load_masked(emissions, row * states + j, LANES, states - j))
        # A score times 0 is NaN if the score is NaN or inf. The maximum keeps -inf out, and lets NaN through.
        probe = splat(np.float32(0), LANES)
        for at in range(0, length * width, LANES):
            probe += maximum(0, load(emitted, at, LANES)) * 0
        if np.isnan(reduce_sum(probe)):
            return False

        for t in range(length):
            at, before = t * width, (t - 1) * width
            if t and prune:
                for j in range(0, width, LANES):
                    store(best, at + j, splat(np.float32(-np.inf), LANES))
                count = _select_sources(best, before + first_source, row_ranges, active)
                _max_plus(best, before + first_source, block, active, count, best, at)
                for edge in range(len(edges)):
                    source, target = np.uint64(before + edges[edge, 0]), np.uint64(at + edges[edge, 1])
                    best[target] = max(best[target], best[source] + edge_scores[edge])
            for j in range(0, width, LANES):
                if t == 0:
                    reached = load(boundary, j, LANES)
                elif prune:
                    reached = load(best, at + j, LANES)
                else:
                    reached = splat(np.float32(-np.inf), LANES)
                    for i in range(states):
                        reached = maximum(load(block, i * width + j, LANES) + best[np.uint64(before + i)], reached)
                store(best, at + j, reached + load(emitted, at + j, LANES))
            if t % 8 == 7:  # keep the sums small, or float32 loses the differences between them
                shift = best[at]
                for j in range(1, states):
                    shift = max(shift, best[np.uint64(at + j)])
                for j in range(0, width, LANES):
                    store(best, at + j, load(best, at + j, LANES) - shift)

        # Finding the best predecessor of one state again is cheaper than keeping backpointers for all.
        state = states
        for t in range(length - 1, -1, -1):
            best_state, highest = 0, np.float32(-np.inf)
            if prune or state == states:
                for i in range(states):
                    score = best[np.uint64(t * width + sorted_index[i])]
                    if score + np.float32(max_score) > highest and score + transition_score(chain, i, state) > highest:
                        best_state, highest = i, score + transition_score(chain, i, state)
            else:
                for i in range(states):
                    score = best[np.uint64(t * width + i)] + block[i, np.uint64(state)]
                    if score > highest:
                        best_state, highest = i, score
            state = best_state
            if highest == -np.inf:
                return False
            path[rows[first + t]] = state
    return True


@inline
def _best_before(best: Array, step: int, moves: Array, following: int) -> tuple:
    """Return the best predecessor at `step` of the state `following`, and its score. Ties go to the lowest id.

    `best` `(length, states)` holds Viterbi scores, and `moves` `(states + 1, states)` transitions as `[to, from]`.
    """
    best_state, highest = 0, np.float64(-np.inf)
    for state in range(best.shape[1]):
        score = best[step, state] + moves[following, state]
        if score > highest:
            best_state, highest = state, score
    return best_state, highest


@kernel
def n_best(emissions: Array, chain: tuple, offsets: Array, paths: Array, gaps: Array) -> None:
    """Write each sequence's best paths into `paths` `(n, positions)`, the best first. Each needs a valid path.

    `gaps` `(sequences, n)` gets how far each path's score is below the best, and inf where there are no more paths.
    Each later path shares a suffix with a higher-ranked one, differs at the step before that, and has the Viterbi
    prefix up to there (Lawler, 1972).
    """
    states, n = emissions.shape[1], len(paths)
    moves = np.empty((states + 1, states))  # [to, from], with the end as the last row
    for target in range(states + 1):
        for source in range(states):
            moves[target, source] = transition_score(chain, source, target)
    outgoing, origins = np.empty((states, states)), np.empty((n, 3), np.int64)  # the earlier path, step and state
    for source in range(states):
        for target in range(states):
            outgoing[source, target] = moves[target, source]

    for sequence in range(len(offsets) - 1):
        first, length, gap = offsets[sequence], offsets[sequence + 1] - offsets[sequence], gaps[sequence]
        best = np.empty((length, states), np.float64)
        for t in range(length):
            for state in range(states):
                best[t, state] = -np.inf if t else transition_score(chain, states, state)
            for source in range(states if t else 0):
                before = best[t - 1, source]
                for state in range(states):
                    best[t, state] = max(best[t, state], before + outgoing[source, state])
            for state in range(states):
                best[t, state] += emissions[first + t, state]

        for rank in range(n):
            gap[rank] = np.inf if rank else 0.0
        origins[0, 1] = length
        for rank in range(n):
            if gap[rank] == np.inf:
                break
            parent, step, state = origins[rank, 0], origins[rank, 1], origins[rank, 2]
            for t in range(step, length):
                paths[rank, first + t] = state if t == step else paths[parent, first + t]
            for t in range(step - 1, -1, -1):
                following = np.int64(paths[rank, first + t + 1] if t < length - 1 else states)
                chosen, highest = _best_before(best, t, moves, following)
                paths[rank, first + t] = chosen
                for other in range(states):
                    candidate = gap[rank] + (highest - (best[t, other] + moves[following, other]))
                    if other != chosen and candidate < gap[n - 1] and rank < n - 1:
                        at = n - 1
                        while at > rank + 1 and gap[at - 1] > candidate:
                            gap[at] = gap[at - 1]
                            for column in range(3):
                                origins[at, column] = origins[at - 1, column]
                            at -= 1
                        gap[at], origins[at, 0], origins[at, 1], origins[at, 2] = candidate, rank, t, other


@kernel
def path_spans(
    path: Array, offsets: Array, has_type: Array, continues: Array, marginals: Array, conditionals: Array
) -> tuple[Array, Array]:
    """Return the spans on `path` `(positions,)` as `(spans, 4)`, and their probabilities `(spans,)`.

    A row is `(sequence, start, exclusive end, first state)`. `has_type` `(states,)` marks the entity states, and
    `continues[i, j]` says that state `j` extends the span of `i`. A span's probability is its first state's entry in
    `marginals` `(positions, states)`, times the later `conditionals` `(positions,)`, each P(state | previous state).
    """
    spans, probabilities, count = np.empty((len(path), 4), np.int64), np.empty(len(path)), 0
    for sequence in range(len(offsets) - 1):
        first = offsets[sequence]
        for row in range(first, offsets[sequence + 1]):
            state = path[row]
            if row > first and continues[path[row - 1], state]:
                spans[count - 1, 2] += 1
                probabilities[count - 1] *= min(conditionals[row], 1.0)
            elif has_type[state]:
                spans[count, 0], spans[count, 1], spans[count, 2] = sequence, row - first, row - first + 1
                spans[count, 3], probabilities[count] = state, min(marginals[row, state], 1.0)
                count += 1
    return spans[:count], probabilities[:count]
