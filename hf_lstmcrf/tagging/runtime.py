"""From words to the CRF's emissions: a snapshot's weights, packed once for the kernels, or the model's own code."""

from collections.abc import Sequence
from itertools import accumulate, chain, count, filterfalse
from threading import Lock
from typing import Any

import numpy as np

from ..kernels.input_kernels import project_words
from ..kernels.lstm_kernels import add_directions, infer
from ..kernels.matrix_kernels import multiply_in_parallel, multiply_packed, pack_right
from ..kernels.threads import count_threads, parallel_map, split_sequences
from ..models.batch import PackedBatch, context_keys
from ..models.word_ids import CHAR_WIDTH, NUM_CHAR_IDS, NUM_SHAPES, PIECE_WIDTH, UNK_ID, VECTOR_RMS, encode_words
from .snapshot import Snapshot

SentenceList = Sequence[Sequence[str]]

# The cache of word projections. The default model's take 4 kB a word.
_CACHE_BYTES = 100_000_000
_MAX_CACHED_WORDS = 100_000
# The work that makes a thread worth its start.
_MIN_WORDS_PER_THREAD, _MIN_NEW_WORDS_PER_THREAD = 60, 24
# New words are encoded in blocks, so that one thread can run Python while another runs the kernel.
_NEW_WORDS_PER_TASK = 192
_NO_PIECES = np.empty(0, np.int64)


class _WordCache:
    """The first layer's input projection of each word seen so far. Rows are only added: a full cache is replaced.

    So a call that has looked its words up can use their rows, whatever other threads do meanwhile.
    """

    def __init__(self, capacity: int, width: int) -> None:
        self.rows: dict[str, int] = {}
        self.projected = np.empty((capacity, width), np.float32)  # the system commits its pages as they are written
        self.char_ids = np.empty((capacity, CHAR_WIDTH), np.int16)
        self.used, self.characters, self._lock = 0, 0, Lock()

    def reserve(self, words: Sequence[str]) -> int | None:
        """Return the first of some rows that are now these words', or None if the cache is full or busy."""
        if not self._lock.acquire(timeout=1):  # after a fork, nobody may be left to release it
            return None
        first, self.used = self.used, self.used + len(words)
        self.characters += sum(map(len, words))
        self._lock.release()
        return first if first + len(words) <= len(self.projected) and (not first or self.characters < 1e7) else None


class CpuRuntime:
    """Runs a snapshot on the kernels.

    Args:
        snapshot: The tagger.
        num_states: The number of the CRF's states.
        quantized: Whether to multiply in int16, where the processor can.
    """

    def __init__(self, snapshot: Snapshot, num_states: int, quantized: bool) -> None:
        self._snapshot, config, weights = snapshot, snapshot.config, snapshot.weights
        size, depth = config["hidden_size"], config["num_hidden_layers"]
        self._bias, head = weights["classifier.bias"][:num_states].copy(), weights["classifier.weight"][:num_states]
        self._layers, self._weights_ih, self._size = [], [], size
        for layer in range(depth):
            prefix, directions = f"encoder.layers.{layer}.", []
            for direction, suffix in enumerate(("_l0", "_l0_reverse")):
                columns = head[: num_states if layer == depth - 1 else 0, direction * size : (direction + 1) * size]
                bias = weights[f"{prefix}bias_ih{suffix}"] + weights[f"{prefix}bias_hh{suffix}"]
                weight_hh = pack_right(weights[f"{prefix}weight_hh{suffix}"].T, quantized)
                directions.append((weight_hh, bias, pack_right(columns.T, quantized)))
            self._layers.append(tuple(directions))
            weight_ih = np.concatenate([weights[f"{prefix}weight_ih_l0"], weights[f"{prefix}weight_ih_l0_reverse"]])
            self._weights_ih.append(pack_right(weight_ih.T, quantized))

        def table(name: str, rows: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
            """Return a table with its scales. One that the model lacks has no columns."""
            values = weights.get(f"encoder.{name}.weight", np.empty((rows, 0), dtype))
            return values, weights.get(f"encoder.{name}.scale", np.ones(len(values), np.float32))

        characters = np.empty((NUM_CHAR_IDS, 3 * config["char_filters"]), np.float32)
        if config["char_filters"]:
            windows = pack_right(weights["encoder.characters.windows.weight"].T, quantized)
            multiply_packed(weights["encoder.characters.embeddings.weight"], windows, characters)
        self._tables = (
            table("vectors", 0, np.int8),
            table("pieces", 1, np.int8),
            VECTOR_RMS,
            table("learned", UNK_ID + 1, np.float32),
            characters.reshape(NUM_CHAR_IDS, 3, config["char_filters"]),
            table("characters.shapes", NUM_SHAPES, np.float32),
            self._weights_ih[0],
            UNK_ID,
        )
        self._capacity = min(_MAX_CACHED_WORDS, _CACHE_BYTES // (32 * size))
        self._cache = _WordCache(0, 8 * size)

    def __call__(self, sentences: SentenceList, with_keys: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the emissions `(words, states)`, the sentences' offsets and, if asked for, the `context_keys`."""
        words = sentences[0] if len(sentences) == 1 else list(chain.from_iterable(sentences))
        offsets = np.array([0, *accumulate(map(len, sentences))], np.int64)
        cache = self._cache
        rows = list(map(cache.rows.get, words))
        if None in rows:
            cache = self._add_words(cache, words, list(filterfalse(cache.rows.__contains__, words)))
            rows = list(map(cache.rows.get, words))
        projected, index = cache.projected, np.array(rows, np.int64)
        keys = None
        if with_keys:
            distinct, inverse = np.unique(index, return_inverse=True)
            keys = context_keys(cache.char_ids[distinct].astype(np.int64))[inverse]
        for layer in range(1, len(self._layers)):
            states = self._run_layer(projected, index, self._layers[layer - 1], offsets, self._size)
            projected, index = multiply_in_parallel(states, self._weights_ih[layer]), np.arange(len(index))
        out = self._run_layer(projected, index, self._layers[-1], offsets, len(self._bias))
        return add_directions(out, self._bias), offsets, keys

    def _run_layer(
        self, projected: np.ndarray, index: np.ndarray, layer: tuple, offsets: np.ndarray, width: int
    ) -> Any:
        """Return both directions' outputs side by side, `(words, 2 * width)`."""
        out, threads = np.empty((len(index), 2 * width), np.float32), count_threads(len(index), _MIN_WORDS_PER_THREAD)
        if threads == 1:
            infer(projected, index, layer, offsets, 0, 2, out)
        else:
            shards = split_sequences(offsets, threads // 2 if threads % 2 == 0 else threads)
            tasks = [(shard, direction, direction + 1) for shard in shards for direction in (0, 1)]
            parallel_map(lambda task: infer(projected, index, layer, *tasks[task], out), len(tasks))
        return out

    def _add_words(self, cache: _WordCache, words: Sequence[str], missing: list[str]) -> _WordCache:
        """Return a cache that has all `words`: the given one with the `missing` ones added, or else a new one."""
        new_words = list(dict.fromkeys(missing))
        if not new_words:  # another thread has just added them
            return cache
        if others := [word for word in new_words if not isinstance(word, str)]:
            raise TypeError(f"expected each word as a str, not {others[0]!r}")
        if (first := cache.reserve(new_words)) is None:
            new_words, first = list(dict.fromkeys(words)), 0
            cache = _WordCache(max(self._capacity, len(new_words)), 8 * self._size)
            cache.reserve(new_words)
            if len(new_words) <= self._capacity:
                self._cache = cache
        snapshot, threads = self._snapshot, count_threads(len(new_words), _MIN_NEW_WORDS_PER_THREAD)
        size = min(_NEW_WORDS_PER_TASK, -(-len(new_words) // threads))

        def project(task: int) -> None:
            block = new_words[task * size : (task + 1) * size]
            ids = encode_words(snapshot.tokenizer, block, snapshot.subword_tokenizers)
            rows = slice(first + task * size, first + task * size + len(block))
            pieces = ids.get("piece_ids", _NO_PIECES).reshape(len(block), len(snapshot.subword_tokenizers), PIECE_WIDTH)
            project_words(self._tables, ids["vector_ids"], ids["char_ids"], pieces, cache.projected[rows])
            cache.char_ids[rows] = ids["char_ids"]

        parallel_map(project, -(-len(new_words) // size), threads > 1)
        cache.rows.update(zip(new_words, count(first)))
        return cache


class TorchRuntime:
    """Runs a model's own code, on any device. It has the interface of `CpuRuntime`."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer

    def __call__(self, sentences: SentenceList, with_keys: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return what `CpuRuntime` does."""
        import torch

        batch = PackedBatch.from_sentences(self._tokenizer, sentences)
        with torch.inference_mode():
            emissions = self._model.eval().emissions(batch)[0].float().cpu().contiguous().numpy()
        return emissions, batch.layout.offsets, context_keys(batch.char_ids)[batch.index] if with_keys else None
