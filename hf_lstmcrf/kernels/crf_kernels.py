"""The CRF's loops for the CPU: arrays in, arrays out.

Each kernel takes `emissions[row, tag]`, the chain's scores, `legal` as `legal_transitions` gives it, and the `rows`
and `offsets` of a `Layout`. The sums over paths multiply scaled probabilities in float64 (Rabiner, 1989), which is
many times faster than log-sum-exp. They give up if scores are so far apart that a term could underflow.
"""

import numpy as np
from numpy import ndarray as Array

from ..models.schemes import IGNORE_INDEX
from .simd import LANES, inline, kernel, load, maximum, splat, store, total

_DOUBLES = LANES // 2
# A product of three factors above these bounds cannot underflow, so a zero always means "impossible".
_WIDEST, _SMALLEST = 200.0, 1e-90


@inline
def _round_up(count: int, lanes: int) -> int:
    return (count + lanes - 1) // lanes * lanes


@kernel
def _join(start: Array, transitions: Array, end: Array, legal: Array) -> Array:
    """Give all of the chain's scores in one matrix, shaped as `legal`."""
    tags = len(start)
    scores = np.full((tags + 1, tags + 1), -np.inf, np.float32)
    for i in range(tags):
        for j in range(tags):
            if legal[i, j]:
                scores[i, j] = transitions[i, j]
        if legal[tags, i]:
            scores[tags, i] = start[i]
        if legal[i, tags]:
            scores[i, tags] = end[i]
    return scores


@inline
def _longest(offsets: Array) -> int:
    longest = 0
    for sequence in range(len(offsets) - 1):
        longest = max(longest, offsets[sequence + 1] - offsets[sequence])
    return longest


@kernel
def viterbi(
    emissions: Array,
    start: Array,
    transitions: Array,
    end: Array,
    legal: Array,
    rows: Array,
    offsets: Array,
    path: Array,
    leads: Array,
) -> bool:
    """Write each sequence's best tags into `path[row]`, and say whether each has a possible path.

    Unless `leads` is empty, `leads[row]` is by how much that path beats the best that joins it just after the row.
    """
    tags = len(start)
    width = _round_up(tags, LANES)
    scores = _join(start, transitions, end, legal)
    padded = np.zeros((tags + 1, width), np.float32)
    for i in range(tags + 1):
        for j in range(tags):
            padded[i, j] = scores[i, j]
    best = np.zeros((_longest(offsets), width), np.float32)

    for sequence in range(len(offsets) - 1):
        first, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        for t in range(length):
            row = rows[first + t]
            for j in range(tags):
                best[t, j] = emissions[row, j]
        for t in range(length):
            for j in range(0, width, LANES):
                if t == 0:
                    top = load(padded, tags * width + j, LANES)
                else:
                    top = splat(np.float32(-np.inf), LANES)
                    for i in range(tags):
                        top = maximum(load(padded, i * width + j, LANES) + best[t - 1, i], top)
                store(best, t * width + j, top + load(best, t * width + j, LANES))
            if t % 8 == 7:  # keep the sums small, or float32 loses the differences between them
                shift = best[t, 0]
                for j in range(1, tags):
                    shift = max(shift, best[t, j])
                for j in range(0, width, LANES):
                    store(best, t * width + j, load(best, t * width + j, LANES) - shift)
        # Finding one column's best again is cheaper than keeping a pointer for every column.
        tag = tags
        for t in range(length - 1, -1, -1):
            after, tag, highest, second = tag, 0, np.float32(-np.inf), np.float32(-np.inf)
            for i in range(tags):
                score = best[t, i] + scores[i, after]
                second = max(second, min(score, highest))
                if score > highest:
                    tag, highest = i, score
            if highest == -np.inf:
                return False
            path[rows[first + t]] = tag
            if len(leads):
                leads[rows[first + t]] = highest - second
    return True


@inline
def _exponentiate(values: Array, count: int) -> bool:
    """Replace `count` values, all at most 0, by their exponentials. Say whether each was -inf or within `_WIDEST`."""
    outside = 0
    for index in range(count):
        value = values[index]
        outside += (value != -np.inf) & (not value >= -_WIDEST)
        # exp(x) = exp(x / 512) ** 512, by a series: unlike a call to libm, this vectorises.
        x, result = value / 512, 1.0
        for term in range(10, 0, -1):
            result = 1.0 + result * (x * (1.0 / term))
        for _ in range(9):
            result *= result
        values[index] = result if value >= -_WIDEST else 0.0
    return outside == 0


@kernel
def _prepare(scores: Array, longest: int) -> tuple:
    """Give whether the scores are narrow enough, and `(hops, shift, work)` for `_sweep`.

    `hops[0]` is `exp(scores - shift)` without the end column and `hops[1]` its transpose without the start column.
    """
    tags = len(scores) - 1
    width = _round_up(tags, _DOUBLES)
    shift = np.float64(scores.max())
    flat = np.full(2 * (tags + 1) * width, -np.inf)
    hops = flat.reshape(2, tags + 1, width)
    for i in range(tags + 1):
        for j in range(tags):
            hops[0, i, j], hops[1, i, j] = scores[i, j] - shift, scores[j, i] - shift
    work = (np.empty(longest * width), np.empty(longest * width), np.empty(longest * width), np.empty(longest))
    return _exponentiate(flat, len(flat)), (hops, shift, work)


@inline
def _times(vector: Array, at: int, hops: Array, side: int, j: int) -> object:
    """Give the lanes from `j` on of `vector[at:] @ hops[side]`."""
    tags, width = hops.shape[1] - 1, hops.shape[2]
    result = splat(0.0, _DOUBLES)
    for i in range(tags):
        result += load(hops, (side * (tags + 1) + i) * width + j, _DOUBLES) * vector[at + i]
    return result


@kernel
def _sweep(emissions: Array, rows: Array, labels: Array, owners: Array, prepared: tuple) -> tuple[bool, float]:
    """Sum over the paths through `rows` that agree with `labels`, if there are any. Give success, and the sum's log.

    Leaves in `work`, for each step: `ahead`, the weight of all that follows a move into each tag; `alpha`, which
    times `scales` is the distribution given the steps so far; and `marginals`.
    """
    hops, shift, (ahead, alpha, marginals, scales) = prepared
    tags, width, length = hops.shape[1] - 1, hops.shape[2], len(rows)
    log_sum = shift * (length + 1)
    for t in range(length):
        row, highest = rows[t], -np.inf
        label = labels[row] if len(labels) else IGNORE_INDEX
        for j in range(tags):
            score = emissions[row, j] if label == IGNORE_INDEX or owners[j] == label else -np.inf
            ahead[t * width + j] = score
            highest = max(highest, score)
        for j in range(tags, width):
            ahead[t * width + j] = -np.inf
        if highest == -np.inf:
            return False, 0.0
        for j in range(0, width, _DOUBLES):
            store(ahead, t * width + j, load(ahead, t * width + j, _DOUBLES) - highest)
        log_sum += highest
    if not _exponentiate(ahead, length * width):
        return False, 0.0

    scale, product, closing = 1.0, 1.0, splat(0.0, _DOUBLES)
    for t in range(length):
        sums = splat(0.0, _DOUBLES)
        for j in range(0, width, _DOUBLES):
            reached = _times(alpha, (t - 1) * width, hops, 0, j) if t else load(hops, tags * width + j, _DOUBLES)
            weight = reached * (load(ahead, t * width + j, _DOUBLES) * scale)
            store(alpha, t * width + j, weight)
            sums += weight
            if t == length - 1:
                closing += weight * load(hops, (2 * tags + 1) * width + j, _DOUBLES)
        mass = total(sums)
        scale = scales[t] = 1.0 / mass if mass > 0 else 0.0
        product *= mass
        if not _SMALLEST < product < 1 / _SMALLEST:
            log_sum, product = log_sum + np.log(product), 1.0
    faint = 0
    for index in range(length * width):
        faint += (alpha[index] > 0) & (alpha[index] < _SMALLEST)
    last = total(closing) * scale
    if faint or not last > 0:
        return False, 0.0

    check = splat(0.0, _DOUBLES)
    for t in range(length - 1, -1, -1):
        for j in range(0, width, _DOUBLES):
            if t == length - 1:
                beta = load(hops, (2 * tags + 1) * width + j, _DOUBLES) * (scales[t] / last)
            else:
                beta = _times(ahead, (t + 1) * width, hops, 1, j) * scales[t]
            marginal = load(alpha, t * width + j, _DOUBLES) * beta
            store(marginals, t * width + j, marginal)
            store(ahead, t * width + j, load(ahead, t * width + j, _DOUBLES) * beta)
            check += marginal
    # The weight of a tag that no path reaches has no bound, and may have overflowed.
    return np.isfinite(total(check)), log_sum + np.log(product) + np.log(last)


@inline
def _add_expected(sign: float, rows: Array, prepared: tuple, pairs: Array, by_emission: Array, by_score: Array) -> None:
    """Add `sign` times the expected use of each score, after a `_sweep`. `pairs` is scratch."""
    hops, _, (ahead, alpha, marginals, scales) = prepared
    tags, width, length = hops.shape[1] - 1, hops.shape[2], len(rows)
    for index in range(tags * width):
        pairs[index] = 0.0
    for t in range(length):
        row = rows[t]
        for j in range(tags):
            by_emission[row, j] += sign * marginals[t * width + j]
        for j in range(0, width if t else 0, _DOUBLES):
            following = load(ahead, t * width + j, _DOUBLES) * scales[t - 1]
            for i in range(tags):
                at = i * width + j
                store(pairs, at, load(pairs, at, _DOUBLES) + following * alpha[(t - 1) * width + i])
    for i in range(tags):
        for j in range(tags):
            by_score[i, j] += sign * pairs[i * width + j] * hops[0, i, j]
        by_score[tags, i] += sign * marginals[i]
        by_score[i, tags] += sign * marginals[(length - 1) * width + i]


@inline
def _take_path(
    emissions: Array, scores: Array, rows: Array, labels: Array, by_emission: Array, by_score: Array
) -> float:
    """Give the score of the one path `labels`, and subtract its use of each score."""
    edge = before = len(scores) - 1
    score = 0.0
    for t in range(len(rows)):
        row = rows[t]
        tag = labels[row]
        score += np.float64(scores[before, tag]) + emissions[row, tag]
        by_emission[row, tag] -= 1
        by_score[before, tag] -= 1
        before = tag
    by_score[before, edge] -= 1
    return score + scores[before, edge]


@kernel
def likelihood(
    emissions: Array,
    start: Array,
    transitions: Array,
    end: Array,
    legal: Array,
    rows: Array,
    offsets: Array,
    labels: Array,
    owners: Array,
) -> tuple[bool, Array, Array, Array]:
    """Give whether it succeeded, each sequence's loss, and its gradient by emission and by score.

    A path agrees with `labels[row]` if that is -100 or the `owners[tag]` of its tag. It fails where no path does.
    """
    tags, count = len(start), len(offsets) - 1
    losses = np.zeros(count, np.float32)
    by_emission = np.zeros(emissions.shape, np.float32)
    by_score = np.zeros((count, tags + 1, tags + 1), np.float32)
    scores = _join(start, transitions, end, legal)
    narrow, prepared = _prepare(scores, _longest(offsets))
    pairs = np.empty(prepared[0].size)
    tags_are_labels = True
    for tag in range(tags):
        tags_are_labels &= owners[tag] == tag

    for sequence in range(count):
        own = rows[offsets[sequence] : offsets[sequence + 1]]
        if len(own) == 0:
            continue
        done, everything = _sweep(emissions, own, labels[:0], owners, prepared)
        if not (narrow and done):
            return False, losses, by_emission, by_score
        _add_expected(1.0, own, prepared, pairs, by_emission, by_score[sequence])
        one_path = tags_are_labels
        for t in range(len(own)):
            one_path &= 0 <= labels[own[t]] < tags
        if one_path:
            agreeing = _take_path(emissions, scores, own, labels, by_emission, by_score[sequence])
        else:
            done, agreeing = _sweep(emissions, own, labels, owners, prepared)
            _add_expected(-1.0, own, prepared, pairs, by_emission, by_score[sequence])
        if not done or agreeing == -np.inf:
            return False, losses, by_emission, by_score
        losses[sequence] = max(everything - agreeing, 0.0)
    return True, losses, by_emission, by_score


@kernel
def weigh(weights: Array, rows: Array, offsets: Array, by_emission: Array, by_score: Array) -> tuple:
    """Give the gradients of the losses' sum under `weights`: by emission, start, transition and end score."""
    tags = by_emission.shape[1]
    emissions = np.zeros(by_emission.shape, np.float32)
    start, transitions, end = np.zeros(tags, np.float32), np.zeros((tags, tags), np.float32), np.zeros(tags, np.float32)
    for sequence in range(len(weights)):
        weight = weights[sequence]
        for index in range(offsets[sequence], offsets[sequence + 1]):
            row = rows[index]
            for j in range(tags):
                emissions[row, j] = weight * by_emission[row, j]
        for i in range(tags):
            for j in range(tags):
                transitions[i, j] += weight * by_score[sequence, i, j]
            start[i] += weight * by_score[sequence, tags, i]
            end[i] += weight * by_score[sequence, i, tags]
    return emissions, start, transitions, end


@kernel
def posterior(
    emissions: Array,
    start: Array,
    transitions: Array,
    end: Array,
    legal: Array,
    rows: Array,
    offsets: Array,
    path: Array,
    marginals: Array,
    follows: Array,
) -> bool:
    """Write `marginals[row, tag]` and, unless `path` is empty, the probability of its tag given its previous tag.

    Say whether the scores were narrow enough.
    """
    tags = len(start)
    narrow, prepared = _prepare(_join(start, transitions, end, legal), _longest(offsets))
    hops, _, (ahead, _, found, _) = prepared
    width = hops.shape[2]
    for sequence in range(len(offsets) - 1):
        own = rows[offsets[sequence] : offsets[sequence + 1]]
        if len(own) and not (narrow and _sweep(emissions, own, path[:0], path[:0], prepared)[0]):
            return False
        before = tags
        for t in range(len(own)):
            row = own[t]
            for j in range(tags):
                marginals[row, j] = found[t * width + j]
            if len(path):
                moves = splat(0.0, _DOUBLES)
                for j in range(0, width, _DOUBLES):
                    moves += load(hops, before * width + j, _DOUBLES) * load(ahead, t * width + j, _DOUBLES)
                tag = path[row]
                follows[row] = hops[0, before, tag] * ahead[t * width + tag] / total(moves)
                before = tag
    return True
