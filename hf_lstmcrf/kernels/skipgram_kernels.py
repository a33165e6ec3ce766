"""The hot loops of skip-gram training: arrays in, arrays out.

All the neighbours of a word share one draw of negatives (Ji et al. 2016, "Parallelizing Word2Vec in Shared and
Distributed Memory"). A window is then three small matrix products, which run in registers, and it fetches each
negative from memory once. As in word2vec, the neighbours bring their word vectors and the word its context vector.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..vectors.corpus import SENTENCE_END
from .simd import LANES, inline, kernel, load, maximum, minimum, splat, store, total

# Context vectors updated at once. With their changes they fill 12 of the 16 registers of AVX2.
_TILE = 6
# Neighbours updated at once. The steps of many more would add up to an overshoot.
_GROUP = 10
# Scores kept for a neighbour: a tile, rounded up to a whole fraction of a register.
_SLOTS = 8
_CACHE_LINE = 16  # in floats
_AHEAD = 2  # words between asking for a vector and using it

_F = np.float32


def new_table(rows: int, dim: int) -> np.ndarray:
    """Give zeros whose rows are padded to whole registers and start on register boundaries. The padding stays zero."""
    width = -(-dim // LANES) * LANES
    memory = np.zeros(rows * width + _CACHE_LINE, _F)
    start = -memory.ctypes.data // memory.itemsize % _CACHE_LINE
    return memory[start : start + rows * width].reshape(rows, width)


@kernel
def alias_table(shares: np.ndarray) -> np.ndarray:
    """Prepare draws in constant time (Walker's method) from `shares`, whose mean is 1 and which this uses up.

    Entry `i` is the word to take in place of `i`, plus, as its fraction, the chance of keeping `i`.
    """
    table = np.arange(len(shares)).astype(np.float64)
    small, large = list(np.flatnonzero(shares < 1)), list(np.flatnonzero(shares >= 1))
    while small and large:
        poor, rich = small.pop(), large[-1]
        table[poor] = rich + min(shares[poor], 1 - 1e-7)
        shares[rich] -= 1 - shares[poor]
        if shares[rich] < 1:
            small.append(large.pop())
    return table


@kernel
def draw_windows(
    ids: np.ndarray, start: int, stop: int, keep: np.ndarray, window: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Thin `ids` out, keeping each word by its chance in `keep`, and draw a window round the words of `start:stop`.

    Returns the words that are left, and for each window its first position among them, its middle and its end.
    """
    words, sentences = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32)
    count = sentence = first = last = 0
    for position in range(len(ids)):
        word = ids[position]
        # Whether a word stays cannot be predicted, so write it in any case and do not branch.
        words[count], sentences[count] = word, sentence
        sentence += word == SENTENCE_END
        count += (word >= 0) & (rng.random() < keep[max(word, 0)])
        first, last = count if position < start else first, count if position < stop else last
    windows = np.empty((last - first, 3), np.int32)
    drawn = 0
    for middle in range(first, last):
        reach = 1 + int(rng.random() * window)
        left, right = max(middle - reach, 0), min(middle + reach, count - 1)
        while sentences[left] != sentences[middle]:
            left += 1
        while sentences[right] != sentences[middle]:
            right -= 1
        windows[drawn, 0], windows[drawn, 1], windows[drawn, 2] = left, middle, right + 1
        drawn += right > left
    return words[:count], windows[:drawn]


@kernel
def draw_negatives(aliases: np.ndarray, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Draw word ids from an `alias_table`."""
    drawn = np.empty(rows * columns, np.int32)
    for index in range(len(drawn)):
        point = rng.random() * len(aliases)
        word = np.uint32(point)
        alias = np.uint32(aliases[word])
        drawn[index] = word if point - word < aliases[word] - alias else alias
    return drawn.reshape(rows, columns)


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
    """Take a gradient step on each window, in place on two `new_table`s. Gives the summed loss and the number of pairs.

    The learning rate moves from `first_rate` to `last_rate`. Threads run this on the same tables without a lock.
    """
    width, drawn = vectors.shape[1], negatives.shape[1]
    neighbours, targets = np.empty(_GROUP, np.int64), np.empty(_TILE, np.int64)
    scores, signs = np.zeros(_GROUP * _SLOTS, _F), np.zeros(_SLOTS, _F)
    loss, pairs = 0.0, 0
    for index in range(len(windows)):
        if index + _AHEAD < len(windows):
            _fetch(vectors, words[windows[index + _AHEAD, 2] - 1])
            _fetch(contexts, words[windows[index + _AHEAD, 1]])
        position, middle, end = windows[index, 0], windows[index, 1], windows[index, 2]
        word, rate = words[middle], _F(first_rate + (last_rate - first_rate) * index / len(windows))
        while position < end:
            position, count = _next_group(words, position, middle, end, width, neighbours)
            for tile in range(-1, drawn, _TILE):
                for slot in range(_TILE):
                    column, target = tile + slot, word
                    if 0 <= column < drawn:
                        target = negatives[index, column]
                        _fetch(contexts, negatives[min(index + 1, len(windows) - 1), column])
                    # 1 for the true word, -1 for a negative, 0 for a spare slot or a negative that is the true word.
                    targets[slot], signs[slot] = target * width, _F(column < 0) - _F(target != word)
                _score(vectors, contexts, neighbours, count, targets, scores)
                loss += _to_steps(scores, count, signs, rate)
                _step(vectors, contexts, neighbours, count, targets, scores)
            pairs += count
    return loss, pairs


@inline
def _next_group(words: np.ndarray, start: int, middle: int, end: int, width: int, rows: np.ndarray) -> tuple[int, int]:
    """Write where the vectors of the next neighbours start. Gives the position after them, and their number.

    The steps of a group are all computed before any is taken, so those of a repeated word would add up and overshoot:
    a line of dashes would make the vectors explode. A repeat therefore starts a new group.
    """
    count = 0
    for position in range(start, end):
        if position != middle:
            row, ends = words[position] * width, count == _GROUP
            for earlier in range(count):
                ends |= rows[earlier] == row
            if ends:
                return position, count
            rows[count] = row
            count += 1
    return end, count


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the cache, for writing."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address, flag = builder.bitcast(address, cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(1), flag(3), flag(1)])

    return types.void(array, types.intp), generate


@inline
def _fetch(table: np.ndarray, row: int) -> None:
    for at in range(0, table.shape[1], _CACHE_LINE):
        _prefetch(table, row * table.shape[1] + at)


@inline
def _score(
    vectors: np.ndarray, contexts: np.ndarray, rows: np.ndarray, count: int, targets: np.ndarray, scores: np.ndarray
) -> None:
    """Write the dot product of each neighbour with each target."""
    t0, t1, t2, t3, t4, t5 = targets[0], targets[1], targets[2], targets[3], targets[4], targets[5]
    for row in range(count):
        s0 = s1 = s2 = s3 = s4 = s5 = splat(_F(0), LANES)
        for at in range(0, vectors.shape[1], LANES):
            x = load(vectors, rows[row] + at, LANES)
            s0 += x * load(contexts, t0 + at, LANES)
            s1 += x * load(contexts, t1 + at, LANES)
            s2 += x * load(contexts, t2 + at, LANES)
            s3 += x * load(contexts, t3 + at, LANES)
            s4 += x * load(contexts, t4 + at, LANES)
            s5 += x * load(contexts, t5 + at, LANES)
        to = row * _SLOTS
        scores[to], scores[to + 1], scores[to + 2] = total(s0), total(s1), total(s2)
        scores[to + 3], scores[to + 4], scores[to + 5] = total(s3), total(s4), total(s5)


@inline
def _to_steps(scores: np.ndarray, count: int, signs: np.ndarray, rate: float) -> float:
    """Replace each score by `-rate` times the derivative of its loss, `log(1 + exp(-sign * score))`. Gives the loss."""
    sign, loss = load(signs, 0, _SLOTS), splat(_F(0), _SLOTS)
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
    return total(loss * sign * sign)


@inline
def _step(
    vectors: np.ndarray, contexts: np.ndarray, rows: np.ndarray, count: int, targets: np.ndarray, steps: np.ndarray
) -> None:
    """Move each neighbour along the targets, and each target along the neighbours, by `steps`."""
    t0, t1, t2, t3, t4, t5 = targets[0], targets[1], targets[2], targets[3], targets[4], targets[5]
    for at in range(0, vectors.shape[1], LANES):
        c0, c1, c2 = load(contexts, t0 + at, LANES), load(contexts, t1 + at, LANES), load(contexts, t2 + at, LANES)
        c3, c4, c5 = load(contexts, t3 + at, LANES), load(contexts, t4 + at, LANES), load(contexts, t5 + at, LANES)
        d0 = d1 = d2 = d3 = d4 = d5 = splat(_F(0), LANES)
        for row in range(count):
            x, of = load(vectors, rows[row] + at, LANES), row * _SLOTS
            g0, g1, g2, g3, g4, g5 = (
                steps[of],
                steps[of + 1],
                steps[of + 2],
                steps[of + 3],
                steps[of + 4],
                steps[of + 5],
            )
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
def _add(table: np.ndarray, at: int, change: Any) -> None:
    store(table, at, load(table, at, LANES) + change)
