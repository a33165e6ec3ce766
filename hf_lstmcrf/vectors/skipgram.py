"""Skip-gram training: threads that take blocks of a corpus in random order and update two shared tables."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from tqdm.auto import tqdm

from ..kernels.skipgram_kernels import alias_table, descend, draw_negatives, draw_windows, new_table
from ..messages import InputError, get_logger
from .corpus import SENTENCE_END, Corpus

logger = get_logger(__name__)

_BLOCK = 1 << 13  # words that a thread takes at a time
_MARGIN = 8  # windows read on either side of a block, since subsampling lets a window reach further
_BLOCKS_A_THREAD = 8  # on less text, more threads only fight over the same few rows
_FEW = 5  # the least count that subsampling takes for frequent, or it would leave nothing of a tiny text
_LAST_RATE = 0.004  # as a share of the first


@dataclass(frozen=True)
class SkipGramSettings:
    """The settings that `train_vectors` describes."""

    dim: int
    window: int
    negatives: int
    epochs: int
    learning_rate: float
    subsample: float
    seed: int


def first_vectors(words: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """Give the small random vectors that training starts from. Context vectors start as zeros."""
    return (rng.random((words, dim), np.float32) * 2 - 1) / dim


class Sampler:
    """word2vec's rules: negatives by count to the power 0.75, and frequent words kept about as their square root."""

    def __init__(self, counts: np.ndarray, window: int, negatives: int, subsample: float) -> None:
        self._window, self._negatives = window, negatives
        noise = counts**0.75
        self._aliases = alias_table(noise / noise.mean())
        rarity = max(subsample * counts.sum(), _FEW) / np.maximum(counts, 1) if subsample else np.ones(len(noise))
        self._keep = (np.sqrt(rarity) + rarity).astype(np.float32)

    def windows(
        self, read: Callable[[int, int], np.ndarray], start: int, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the ids of a stretch of text, and what `draw_windows` gives for it."""
        margin = _MARGIN * self._window
        before = min(margin, start)
        ids = read(start - before, start + size + margin)
        words, windows = draw_windows(ids, before, before + size, self._keep, self._window, rng)
        return ids[before : before + size], words, windows

    def negatives(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return draw_negatives(self._aliases, rows, self._negatives, rng)


class SkipGramRun:
    """One run of stochastic gradient descent on `vectors` and `contexts`, with a rate that falls linearly."""

    def __init__(self, corpus: Corpus, recipe: SkipGramSettings) -> None:
        self._corpus, self._recipe = corpus, recipe
        self._rng = np.random.default_rng(recipe.seed)
        self._tables = new_table(len(corpus.words), recipe.dim), new_table(len(corpus.words), recipe.dim)
        self.vectors, self.contexts = (table[:, : recipe.dim] for table in self._tables)
        self.vectors[:] = first_vectors(len(corpus.words), recipe.dim, self._rng)
        self._sampler = Sampler(corpus.counts, recipe.window, recipe.negatives, recipe.subsample)

    def train(self, threads: int) -> list[float]:
        """Run all epochs, and give the mean loss of a pair of words in each that had any."""
        threads = max(1, min(threads, self._corpus.length // (_BLOCK * _BLOCKS_A_THREAD)))
        words, began = self._recipe.epochs * self._corpus.running_words, time.perf_counter()
        with tqdm(desc="Training vectors", total=words, unit=" words", unit_scale=True, disable=None) as progress:
            losses = [self._epoch(epoch, threads, progress) for epoch in range(self._recipe.epochs)]
        if not (losses := [loss for loss in losses if loss]):
            raise InputError("no two words stand together in this text: a line must hold a sentence, not one word")
        speed = words / (time.perf_counter() - began)
        logger.info(
            "Trained %s vectors at %s words/s, to a loss of %.3f", f"{len(self.vectors):,}", f"{speed:,.0f}", losses[-1]
        )
        return losses

    def _epoch(self, epoch: int, threads: int, progress: tqdm) -> float:
        # A corpus is usually sorted by source, and in file order the vectors would lean to the last one.
        starts = iter(self._rng.permutation(np.arange(0, self._corpus.length, _BLOCK)))
        lock, stop = threading.Lock(), threading.Event()
        done, loss, pairs = epoch * self._corpus.length, 0.0, 0

        def work(rng: np.random.Generator) -> None:
            nonlocal done, loss, pairs
            while not stop.is_set():
                with lock:
                    if (start := next(starts, None)) is None:
                        return
                    size = min(_BLOCK, self._corpus.length - start)
                    rates, done = (self._rate(done), self._rate(done + size)), done + size
                words, block_loss, block_pairs = self._block(int(start), rates, rng)
                with lock:
                    loss, pairs = loss + block_loss, pairs + block_pairs
                    progress.set_postfix_str(f"loss {loss / max(pairs, 1):.3f}", refresh=False)
                    progress.update(words)
                if not np.isfinite(block_loss):
                    raise InputError(f"training diverged; use a learning rate below {self._recipe.learning_rate}")

        with ThreadPoolExecutor(threads) as pool:
            try:
                list(pool.map(work, self._rng.spawn(threads)))
            finally:
                stop.set()
        return loss / max(pairs, 1)

    def _rate(self, done: int) -> float:
        share = done / (self._recipe.epochs * self._corpus.length)
        return self._recipe.learning_rate * (1 - share * (1 - _LAST_RATE))

    def _block(self, start: int, rates: tuple[float, float], rng: np.random.Generator) -> tuple[int, float, int]:
        """Train on one block. Gives its number of words, its summed loss and its number of pairs."""
        ids, words, windows = self._sampler.windows(self._corpus.read, start, _BLOCK, rng)
        loss, pairs = descend(*self._tables, words, windows, self._sampler.negatives(len(windows), rng), *rates)
        return int(np.count_nonzero(ids != SENTENCE_END)), loss, pairs
