"""Skip-gram training with negative sampling (Mikolov et al., 2013).

Threads take blocks of the corpus in random order, and update two shared tables without a lock (Hogwild).
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..data.files import archive_around
from ..data.plain_text import TextReader, TextSource, flatten
from ..hub.cards import vectors_card
from ..kernels.skipgram_kernels import alias_table, descend, draw_negatives, draw_windows, new_table
from ..messages import InputError, get_logger
from ..models.modeling_skipgram import SkipGramModel
from ..models.splitter import Splitter
from ..sources import name_source
from .corpus import SENTENCE_END, Corpus, open_corpus
from .vector_files import load_vectors

logger = get_logger(__name__)

# By default a small corpus gets more epochs, up to about this many words in all.
_TARGET_WORDS = 20_000_000
_MIN_EPOCHS, _MAX_EPOCHS = 5, 50
_BLOCK_SIZE = 1 << 13  # words that a thread takes at a time
_MARGIN_WINDOWS = 8  # read on either side of a block, since subsampling lets a window reach further
_MIN_BLOCKS_PER_THREAD = 8  # on less text, more threads only contend for the same few rows
_MIN_SUBSAMPLING_THRESHOLD = 5  # as a count; a lower one would leave nothing of a tiny text
_FINAL_RATE_FACTOR = 0.004  # the last learning rate, relative to the first


def train_vectors(
    *corpus: TextSource,
    base: str | Path | SkipGramModel | None = None,
    dim: int | None = None,
    window: int = 5,
    negatives: int = 5,
    epochs: int | None = None,
    learning_rate: float = 0.05,
    min_count: int = 5,
    max_words: int | None = None,
    subsample: float = 1e-4,
    lowercase: bool = False,
    normalise: Callable[[str], str] | None = None,
    splitter: Splitter | None = None,
    threads: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    text_column: str | None = None,
    dataset_config: str | None = None,
) -> SkipGramModel:
    """Train skip-gram vectors with negative sampling.

    Args:
        corpus: Files, folders, archives, ids of data sets on the Hub, data sets, or iterables of sentences. Text has
            one sentence or paragraph per line, and is split as the tagger splits it. Lists of words are not split.
        base: Vectors to continue from: a model, or what `load_vectors` takes. Its words keep their rows.
        dim: The vector size. By default 128, or that of `base`.
        window: The largest distance between a word and its context words.
        negatives: The number of negative samples per context word.
        epochs: By default 5, and up to 50 for a small corpus without `base`.
        learning_rate: The initial learning rate, which decays linearly to almost 0.
        min_count: Words that occur less often get no vector.
        max_words: The largest size of the vocabulary.
        subsample: Words above about this relative frequency are randomly dropped; 0 keeps them all.
        lowercase: Whether to lower-case every word.
        normalise: Applied to every word, after `lowercase`.
        splitter: A tagger's `tokenizer.splitter`, to split the text as that tagger does.
        threads: By default `torch.get_num_threads()`.
        seed: With one thread, the same seed gives the same vectors.
        encoding: The files' encoding, by default detected.
        text_column: A data set's column of text or of words, if it has no usual name.
        dataset_config: The configuration of a Hub data set that has several.

    Returns:
        The model, with context vectors, word counts and a model card.

    Raises:
        InputError: If a setting is out of range, the text cannot be read or is too short, or training diverges.
    """
    check_minimum(1, dim=dim, window=window, negatives=negatives, epochs=epochs, threads=threads)
    check_minimum(0, subsample=subsample, seed=seed)
    if not learning_rate > 0:
        raise InputError(f"learning_rate must be above 0, not {learning_rate}")
    start_time, known = time.perf_counter(), []
    if base is not None:
        base = base if isinstance(base, SkipGramModel) else load_vectors(base)
        _check_base(base, dim, lowercase)
        known, dim, epochs = base.words, base.config.dim, epochs or _MIN_EPOCHS
        lowercase |= base.config.is_lowercase

    reader = TextReader(encoding, text_column, dataset_config)
    reading = min_count, max_words, lowercase, normalise, known, splitter
    with open_training_corpus(corpus, reader, *reading) as (text, origin):
        epochs = epochs or min(max(_TARGET_WORDS // text.running_words, _MIN_EPOCHS), _MAX_EPOCHS)
        settings = SkipGramSettings(dim or 128, window, negatives, epochs, learning_rate, subsample, seed)
        run, counts = SkipGramRun(text, settings), torch.tensor(text.counts)
        vectors, contexts = torch.from_numpy(run.vectors), torch.from_numpy(run.contexts)
        if base is not None:
            vectors[: len(known)] = base.vectors
            if base.context_embeddings is not None:
                contexts[: len(known)] = base.context_embeddings.weight.detach()
                counts[: len(known)] += base.counts.cpu()
            name = name_source(base.source[0])["name"] if base.source else (base.config.origin or {}).get("file")
            origin["continued_from"] = name or "earlier vectors"
        losses = run.train(threads or torch.get_num_threads())
    origin |= {**asdict(settings), "losses": [round(loss, 4) for loss in losses]}
    model = SkipGramModel.from_vectors(text.words, vectors, context_vectors=contexts, counts=counts, origin=origin)
    model.card = vectors_card(model, "Word vectors", time.perf_counter() - start_time)
    return model


def check_minimum(minimum: int, **settings: float | None) -> None:
    """Raise `InputError` for a setting that is below `minimum`, or NaN. None passes."""
    for name, value in settings.items():
        if value is not None and not value >= minimum:
            raise InputError(f"{name} must be at least {minimum}, not {value}")


def _check_base(base: SkipGramModel, dim: int | None, lowercase: bool) -> None:
    if base.subword_tokenizer is not None:
        raise InputError("skip-gram training cannot continue from subword vectors")
    if dim not in (None, base.config.dim):
        raise InputError(f"the vectors to continue from have {base.config.dim} dimensions, not {dim}")
    # A cased word would keep its old vector, which lookups would then prefer to the trained one.
    if lowercase and not base.config.is_lowercase and (cased := next(filter(str.istitle, base.words), None)):
        raise InputError(f"the vectors to continue from have words such as {cased!r}, so they cannot be lower-cased")


@contextmanager
def open_training_corpus(
    corpus: Iterable[TextSource],
    reader: TextReader,
    min_count: int,
    max_words: int | None,
    lowercase: bool,
    normalise: Callable[[str], str] | None = None,
    known: Sequence[str] = (),
    splitter: Splitter | None = None,
) -> Iterator[tuple[Corpus, dict[str, Any]]]:
    """Yield the corpus and the entries that describe it in `config.origin`. The arguments are `train_vectors`'s.

    Raises:
        InputError: If fewer than two words are frequent enough to train on.
    """
    check_minimum(0, min_count=min_count)
    check_minimum(max(len(known), 1), max_words=max_words)

    def preprocess(word: str) -> str:
        word = word.lower() if lowercase else word
        return normalise(word) if normalise else word

    sources = flatten(corpus)
    with open_corpus(
        sources,
        normalise=preprocess,
        min_count=min_count,
        max_words=max_words,
        known=known,
        reader=reader,
        splitter=splitter,
    ) as text:
        if np.count_nonzero(text.counts) < 2:
            raise InputError(
                f"too little text: of {text.running_words:,} words, fewer than two occur {min_count} times or more; "
                "add text or lower the minimum count"
            )
        origin = {
            "method": "skip-gram",
            "files": [_public_name(source) for source in sources if isinstance(source, str | PathLike)],
            "corpus_words": text.running_words,
            "dataset_config": reader.dataset_config,
            "min_count": min_count,
            "max_words": max_words,
            "lowercase": lowercase,
            "normalise": getattr(normalise, "__name__", "custom") if normalise else None,
        }
        yield text, origin


def _public_name(source: str | PathLike[str]) -> str:
    # `ARCHIVE/MEMBER` looks like a Hub id.
    return Path(source).name if archive_around(Path(source)) else name_source(source)["name"]


@dataclass(frozen=True)
class SkipGramSettings:
    """The hyperparameters of a run, as `train_vectors` describes them."""

    dim: int
    window: int
    negatives: int
    epochs: int
    learning_rate: float
    subsample: float
    seed: int


def initial_vectors(vocab_size: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """Return small uniform random vectors, `(vocab_size, dim)`. Context vectors start as zeros instead."""
    return (rng.random((vocab_size, dim), np.float32) * 2 - 1) / dim


class PairSampler:
    """word2vec's sampling: subsampled frequent words, windows of random width, and negatives by count ** 0.75."""

    def __init__(self, counts: np.ndarray, window: int, negatives: int, subsample: float) -> None:
        self._window, self._num_negatives = window, negatives
        noise = counts**0.75
        self._alias_table = alias_table(noise / noise.mean())
        threshold = max(subsample * counts.sum(), _MIN_SUBSAMPLING_THRESHOLD)
        ratios = threshold / np.maximum(counts, 1) if subsample else np.ones(len(counts))
        self._keep_probabilities = (np.sqrt(ratios) + ratios).astype(np.float32)

    def windows(
        self, read: Callable[[int, int], np.ndarray], start: int, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Subsample a block of text, and draw a window around each of its remaining words.

        Args:
            read: Returns the corpus's ids between two positions.
            start: The block's first position.
            size: Its length.
            rng: The source of randomness.

        Returns:
            The block's ids `(size,)`; the ids that survive subsampling, with a margin on either side, `(kept,)`; and
            each window's start, centre and end as indices into those, `(windows, 3)`.
        """
        margin = _MARGIN_WINDOWS * self._window
        offset = min(margin, start)
        ids = read(start - offset, start + size + margin)
        kept_ids, windows = draw_windows(ids, offset, offset + size, self._keep_probabilities, self._window, rng)
        return ids[offset : offset + size], kept_ids, windows

    def negatives(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Return negative samples as word ids, `(rows, negatives)`."""
        return draw_negatives(self._alias_table, rows, self._num_negatives, rng)


class SkipGramRun:
    """One run of SGD with a linearly decaying learning rate.

    Attributes:
        vectors: The word vectors `(vocab_size, dim)`, updated in place.
        contexts: The context vectors, likewise.
    """

    def __init__(self, corpus: Corpus, settings: SkipGramSettings) -> None:
        self._corpus, self._settings = corpus, settings
        self._rng = np.random.default_rng(settings.seed)
        vocab_size = len(corpus.words)
        self._padded_tables = new_table(vocab_size, settings.dim), new_table(vocab_size, settings.dim)
        self.vectors, self.contexts = (table[:, : settings.dim] for table in self._padded_tables)
        self.vectors[:] = initial_vectors(vocab_size, settings.dim, self._rng)
        self._sampler = PairSampler(corpus.counts, settings.window, settings.negatives, settings.subsample)

    def train(self, threads: int) -> list[float]:
        """Run all epochs on at most `threads` threads. Return the mean loss per pair of each epoch that had pairs."""
        threads = max(1, min(threads, self._corpus.length // (_BLOCK_SIZE * _MIN_BLOCKS_PER_THREAD)))
        total_words, start_time = self._settings.epochs * self._corpus.running_words, time.perf_counter()
        with tqdm(desc="Training vectors", total=total_words, unit=" words", unit_scale=True, disable=None) as progress:
            losses = [self._train_epoch(epoch, threads, progress) for epoch in range(self._settings.epochs)]
        if not (losses := [loss for loss in losses if loss]):
            raise InputError("no two words occur together in this text: a line must hold a sentence, not one word")
        speed = total_words / (time.perf_counter() - start_time)
        logger.info(f"Trained {len(self.vectors):,} vectors at {speed:,.0f} words/s, to a loss of {losses[-1]:.3f}")
        return losses

    def _train_epoch(self, epoch: int, threads: int, progress: tqdm) -> float:
        # A corpus is usually sorted by source, and in file order the vectors would be biased towards the last one.
        block_starts = iter(self._rng.permutation(np.arange(0, self._corpus.length, _BLOCK_SIZE)))
        lock, stop = threading.Lock(), threading.Event()
        position, total_loss, total_pairs = epoch * self._corpus.length, 0.0, 0

        def worker(rng: np.random.Generator) -> None:
            nonlocal position, total_loss, total_pairs
            while not stop.is_set():
                with lock:
                    if (start := next(block_starts, None)) is None:
                        return
                    size = min(_BLOCK_SIZE, self._corpus.length - start)
                    rates = self._learning_rate(position), self._learning_rate(position + size)
                    position += size
                words, loss, pairs = self._train_block(int(start), rates, rng)
                with lock:
                    total_loss, total_pairs = total_loss + loss, total_pairs + pairs
                    progress.set_postfix_str(f"loss {total_loss / max(total_pairs, 1):.3f}", refresh=False)
                    progress.update(words)
                if not np.isfinite(loss):
                    raise InputError(f"training diverged; use a learning rate below {self._settings.learning_rate}")

        with ThreadPoolExecutor(threads) as pool:
            try:
                list(pool.map(worker, self._rng.spawn(threads)))
            finally:
                stop.set()
        return total_loss / max(total_pairs, 1)

    def _learning_rate(self, position: int) -> float:
        """Return the learning rate after `position` ids, counted over all epochs."""
        progress = position / (self._settings.epochs * self._corpus.length)
        return self._settings.learning_rate * (1 - progress * (1 - _FINAL_RATE_FACTOR))

    def _train_block(self, start: int, rates: tuple[float, float], rng: np.random.Generator) -> tuple[int, float, int]:
        """Train on one block, from the first rate to the second. Return its word count, summed loss and pair count."""
        ids, kept_ids, windows = self._sampler.windows(self._corpus.read, start, _BLOCK_SIZE, rng)
        negatives = self._sampler.negatives(len(windows), rng)
        loss, pairs = descend(*self._padded_tables, kept_ids, windows, negatives, *rates)
        return int(np.count_nonzero(ids != SENTENCE_END)), loss, pairs
