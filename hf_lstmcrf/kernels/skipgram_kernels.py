"""Skip-gram training with negative sampling on the CPU.

All the neighbours of a word share one draw of negatives (Ji et al. 2016, "Parallelizing Word2Vec in Shared and
Distributed Memory"). A window is then three small matrix products, which run in registers, and it fetches each
negative from memory once. As in word2vec, the neighbours bring their word vectors and the word its context vector.
"""

from typing import Any

import numpy as np

from .compiler import LANES, inline, kernel
from .simd import load, maximum, minimum, prefetch, reduce_sum, splat, store

# The id that stands between sentences in a corpus. Other negative ids are words to skip.
SENTENCE_END = -1

# Context vectors updated at once. With their updates they fill 12 of the 16 registers of AVX2.
_TILE = 6
# Neighbours updated at once. The summed updates of many more would overshoot.
_GROUP = 10
# Scores kept for a neighbour: a tile, rounded up to a whole fraction of a register.
_SLOTS = 8
_CACHE_LINE = 16  # in floats
_PREFETCH_DISTANCE = 2  # windows between prefetching a vector and using it


def new_table(rows: int, dim: int) -> np.ndarray:
    """Return float32 zeros `(rows, dim rounded up to whole registers)` with aligned rows. The padding stays zero."""
    width = -(-dim // LANES) * LANES
    memory = np.zeros(rows * width + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data // memory.itemsize % _CACHE_LINE
    return memory[start : start + rows * width].reshape(rows, width)


@kernel
def alias_table(weights: np.ndarray) -> np.ndarray:
    """Return a table `(vocabulary,)` for sampling in constant time by Walker's alias method.

    `weights` `(vocabulary,)` must have mean 1, and is overwritten. The integer part of entry `i` is the alias of word
    `i`, and its fraction is the probability of drawing `i` and not the alias.
    """
    table = np.arange(len(weights)).astype(np.float64)
    small, large = list(np.flatnonzero(weights < 1)), list(np.flatnonzero(weights >= 1))
    while small and large:
        light, heavy = small.pop(), large[-1]
        table[light] = heavy + min(weights[light], 1 - 1e-7)
        weights[heavy] -= 1 - weights[light]
        if weights[heavy] < 1:
            small.append(large.pop())
    return table


@kernel
def draw_windows(
    ids: np.ndarray, start: int, stop: int, keep: np.ndarray, window: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Subsample the int32 `ids` `(length,)`, and draw a context window for each word kept of `ids[start:stop]`.

    `keep` `(vocabulary,)` is each word's probability of being kept. Returns the kept ids `(kept,)` and the windows
    `(windows, 3)`: the first position, the center and the end of each, as indices into the kept ids.
    """
    words, sentences = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32)
    count = sentence = first = last = 0
    for position in range(len(ids)):
        word = ids[position]
        if max(word, 0) >= len(keep):
            raise ValueError("a word's id is outside the vocabulary")
        # A branch on whether the word is kept would be mispredicted, so always write it.
        words[count], sentences[count] = word, sentence
        sentence += word == SENTENCE_END
        count += (word >= 0) & (rng.random() < keep[max(word, 0)])
        first, last = count if position < start else first, count if position < stop else last
    windows = np.empty((last - first, 3), np.int32)
    drawn = 0
    for center in range(first, last):
        radius = 1 + int(rng.random() * window)
        left, right = max(center - radius, 0), min(center + radius, count - 1)
        while sentences[left] != sentences[center]:
            left += 1
        while sentences[right] != sentences[center]:
            right -= 1
        windows[drawn, 0], windows[drawn, 1], windows[drawn, 2] = left, center, right + 1
        drawn += right > left
    return words[:count], windows[:drawn]


@kernel
def draw_negatives(aliases: np.ndarray, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Return int32 word ids `(rows, columns)`, drawn from an `alias_table`."""
    if len(aliases) == 0:
        raise ValueError("there are no words to draw from")
    drawn = np.empty(rows * columns, np.int32)
    for index in range(len(drawn)):
        point = rng.random() * len(aliases)
        word = np.uint32(point)
        alias = np.uint32(aliases[word])
        drawn[index] = word if point - word < aliases[word] - alias else alias
    return drawn.reshape(rows, columns)


@kernel
def _check_batch(
    vectors: np.ndarray, contexts: np.ndarray, words: np.ndarray, windows: np.ndarray, negatives: np.ndarray
) -> None:
    """Refuse arguments of `descend` that would index out of bounds."""
    if vectors.shape != contexts.shape or vectors.shape[1] % LANES:
        raise ValueError("the vectors and the contexts must be two tables of one shape from new_table")
    if windows.shape[1] != 3 or len(negatives) != len(windows):
        raise ValueError("each window needs three positions and one row of negatives")
    invalid = False
    for index in range(len(words)):
        invalid |= (words[index] < 0) | (words[index] >= len(vectors))
    for index in range(len(windows)):
        invalid |= not 0 <= windows[index, 0] <= windows[index, 1] < windows[index, 2] <= len(words)
        for column in range(negatives.shape[1]):
            invalid |= (negatives[index, column] < 0) | (negatives[index, column] >= len(vectors))
    if invalid:
        raise ValueError("a word's id or a window's position is out of range")


@kernel
def descend(
    vectors: np.ndarray,
    contexts: np.ndarray,
    words: np.ndarray,
    windows: np.ndarray,
    negatives: np.ndarray,
    first_rate: float,
    last_rate: float,
) -> tuple[float, int]:
    """Take one SGD step for each window, in place. Return the summed loss and the number of word pairs.

    `vectors` and `contexts` `(vocabulary, width)` are from `new_table`, `words` `(kept,)` and `windows` `(windows, 3)`
    from `draw_windows`, and `negatives` is `(windows, negatives)`. The learning rate moves linearly from `first_rate`
    to `last_rate`. Threads run this on the same tables without a lock (Hogwild).
    """
    _check_batch(vectors, contexts, words, windows, negatives)
    width, samples = vectors.shape[1], negatives.shape[1]
    neighbours, targets = np.empty(_GROUP, np.int64), np.empty(_TILE, np.int64)
    scores, signs = np.zeros(_GROUP * _SLOTS, np.float32), np.zeros(_SLOTS, np.float32)
    loss, pairs = 0.0, 0
    for index in range(len(windows)):
        if index + _PREFETCH_DISTANCE < len(windows):
            _prefetch_row(vectors, words[windows[index + _PREFETCH_DISTANCE, 2] - 1])
            _prefetch_row(contexts, words[windows[index + _PREFETCH_DISTANCE, 1]])
        position, center, end = windows[index, 0], windows[index, 1], windows[index, 2]
        word, rate = words[center], np.float32(first_rate + (last_rate - first_rate) * index / len(windows))
        while position < end:
            position, count = _next_group(words, position, center, end, width, neighbours)
            for tile in range(-1, samples, _TILE):
                for slot in range(_TILE):
                    column, target = tile + slot, word
                    if 0 <= column < samples:
                        target = negatives[index, column]
                        _prefetch_row(contexts, negatives[min(index + 1, len(windows) - 1), column])
                    # 1 for the true word, -1 for a negative, 0 for a spare slot or a negative that is the true word.
                    targets[slot], signs[slot] = target * width, np.float32(column < 0) - np.float32(target != word)
                _dot_products(vectors, contexts, neighbours, count, targets, scores)
                loss += _scores_to_steps(scores, count, signs, rate)
                _apply_steps(vectors, contexts, neighbours, count, targets, scores)
            pairs += count
    return loss, pairs


@inline
def _next_group(words: np.ndarray, start: int, center: int, end: int, width: int, rows: np.ndarray) -> tuple[int, int]:
    """Write the next neighbours' flat offsets into `rows` `(_GROUP,)`. Return the next position and their number.

    The steps of a group are all computed before any is taken, so those of a repeated word would add up and overshoot:
    a line of dashes would make the vectors explode. A repeat therefore starts a new group.
    """
    count = 0
    for position in range(start, end):
        if position != center:
            row, is_full = words[position] * width, count == _GROUP
            for earlier in range(count):
                is_full |= rows[earlier] == row
            if is_full:
                return position, count
            rows[count] = row
            count += 1
    return end, count


@inline
def _prefetch_row(table: np.ndarray, row: int) -> None:
    for at in range(0, table.shape[1], _CACHE_LINE):
        prefetch(table, row * table.shape[1] + at)


@inline
def _dot_products(
    vectors: np.ndarray, contexts: np.ndarray, rows: np.ndarray, count: int, targets: np.ndarray, scores: np.ndarray
) -> None:
    """Write the dot products of the neighbours `rows[:count]` with `targets` `(_TILE,)`, both flat offsets.

    `scores` is flat `(_GROUP, _SLOTS)`.
    """
    t0, t1, t2, t3, t4, t5 = targets[0], targets[1], targets[2], targets[3], targets[4], targets[5]
    for row in range(count):
        s0 = s1 = s2 = s3 = s4 = s5 = splat(np.float32(0), LANES)
        for at in range(0, vectors.shape[1], LANES):
            x = load(vectors, rows[row] + at, LANES)
            s0 += x * load(contexts, t0 + at, LANES)
            s1 += x * load(contexts, t1 + at, LANES)
            s2 += x * load(contexts, t2 + at, LANES)
            s3 += x * load(contexts, t3 + at, LANES)
            s4 += x * load(contexts, t4 + at, LANES)
            s5 += x * load(contexts, t5 + at, LANES)
        to = row * _SLOTS
        scores[to], scores[to + 1], scores[to + 2] = reduce_sum(s0), reduce_sum(s1), reduce_sum(s2)
        scores[to + 3], scores[to + 4], scores[to + 5] = reduce_sum(s3), reduce_sum(s4), reduce_sum(s5)


@inline
def _scores_to_steps(scores: np.ndarray, count: int, signs: np.ndarray, rate: float) -> float:
    """Replace each score by its step size: `-rate` times the derivative of `log(1 + exp(-sign * score))`.

    `scores` is flat `(count, _SLOTS)` and `signs` `(_SLOTS,)`. Returns the summed loss.
    """
    sign, loss = load(signs, 0, _SLOTS), splat(np.float32(0), _SLOTS)
    for row in range(count):
        margin = load(scores, row * _SLOTS, _SLOTS) * sign
        # exp(x) as exp(x / 32) ** 32, the inner one by its series.
        x = minimum(maximum(margin, -16), 16) * (1 / 32)
        odds = (1 + x) + x * x * ((1 / 2 + x * (1 / 6)) + x * x * (1 / 24))
        for _ in range(5):
            odds *= odds
        store(scores, row * _SLOTS, sign * rate / (1 + odds))
        # log(1 + exp(-|margin|)) is 2 atanh(z), and z is at most 1/3.
        z = minimum(odds, 1) / (2 * maximum(odds, 1) + minimum(odds, 1))
        loss += z * (2 + z * z * (2 / 3 + z * z * (2 / 5 + z * z * (2 / 7)))) - minimum(margin, 0)
    return reduce_sum(loss * sign * sign)


@inline
def _apply_steps(
    vectors: np.ndarray, contexts: np.ndarray, rows: np.ndarray, count: int, targets: np.ndarray, steps: np.ndarray
) -> None:
    """Move each neighbour along the targets, and each target along the neighbours, by `steps` `(count, _SLOTS)`."""
    t0, t1, t2, t3, t4, t5 = targets[0], targets[1], targets[2], targets[3], targets[4], targets[5]
    for at in range(0, vectors.shape[1], LANES):
        c0, c1, c2 = load(contexts, t0 + at, LANES), load(contexts, t1 + at, LANES), load(contexts, t2 + at, LANES)
        c3, c4, c5 = load(contexts, t3 + at, LANES), load(contexts, t4 + at, LANES), load(contexts, t5 + at, LANES)
        d0 = d1 = d2 = d3 = d4 = d5 = splat(np.float32(0), LANES)
        for row in range(count):
            x, first = load(vectors, rows[row] + at, LANES), row * _SLOTS
            g0, g1, g2 = steps[first], steps[first + 1], steps[first + 2]
            g3, g4, g5 = steps[first + 3], steps[first + 4], steps[first + 5]
            store(vectors, rows[row] + at, x + c0 * g0 + c1 * g1 + c2 * g2 + c3 * g3 + c4 * g4 + c5 * g5)
            d0, d1, d2, d3, d4, d5 = d0 + x * g0, d1 + x * g1, d2 + x * g2, d3 + x * g3, d4 + x * g4, d5 + x * g5
        # Loaded again, because two targets may be one word.
        _add(contexts, t0 + at, d0)
        _add(contexts, t1 + at, d1)
        _add(contexts, t2 + at, d2)
        _add(contexts, t3 + at, d3)
        _add(contexts, t4 + at, d4)
        _add(contexts, t5 + at, d5)


@inline
def _add(table: np.ndarray, at: int, update: Any) -> None:
    store(table, at, load(table, at, LANES) + update)
