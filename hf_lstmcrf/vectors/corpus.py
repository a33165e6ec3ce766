"""A training corpus, encoded once into a temporary file of word ids, so that memory grows only with the vocabulary."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from tqdm.auto import tqdm

from ..data.plain_text import TextReader, TextSource
from ..kernels.skipgram_kernels import SENTENCE_END
from ..models.splitter import Splitter

# Beside `SENTENCE_END`, the value of `Corpus.read` that is not a word id.
RARE_WORD = -2

# The file holds provisional ids: 0 ends a sentence, and words count from 1 in order of first occurrence.
_ID_BYTES = 4
_ENCODED_SENTENCE_END = bytes(_ID_BYTES)
_CHUNK_SIZE = 1 << 16  # ids processed at a time
_REMEMBERED = 1 << 20  # entries in an encoding cache
_MAX_CACHED_LENGTH = 64


class Corpus:
    """A vocabulary, and the text as ids into it. `open_corpus` builds one.

    Attributes:
        words: The vocabulary: any known words in their given order, then the others by descending count.
        counts: Each word's count, `(vocab_size,)`.
        running_words: The number of words in the text, including those outside the vocabulary.
        length: The number of ids in the text, which includes the sentence ends.
    """

    def __init__(
        self, file: IO[bytes], all_words: Sequence[str], num_known: int, min_count: int, max_words: int | None
    ) -> None:
        self._file, self._lock = file, threading.Lock()
        self.length = file.tell() // _ID_BYTES
        counts = np.zeros(len(all_words) + 1, np.int64)
        for start in range(0, self.length, _CHUNK_SIZE):
            np.add.at(counts, self._read_provisional(start, start + _CHUNK_SIZE), 1)
        counts = counts[1:]
        # Ties are sorted alphabetically, so that the vocabulary's order does not leak training text.
        frequent = num_known + np.flatnonzero(counts[num_known:] >= min_count)
        new = np.array(sorted(frequent.tolist(), key=all_words.__getitem__), np.int64)
        new = new[np.argsort(-counts[new], kind="stable")]
        kept = np.concatenate([np.arange(num_known), new])[:max_words]
        self.words = [all_words[index] for index in kept]
        self.counts = counts[kept]
        self.running_words = int(counts.sum())
        self._final_ids = np.full(len(all_words) + 1, RARE_WORD, np.int32)
        self._final_ids[0], self._final_ids[kept + 1] = SENTENCE_END, np.arange(len(kept))

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return a slice of the text as int32 word ids, `SENTENCE_END` and `RARE_WORD`. This is thread-safe."""
        return self._final_ids.take(self._read_provisional(start, stop))

    def to_memmap(self) -> np.ndarray:
        """Return the whole text as a memory map `(length,)`, which outlives the corpus and which workers can share."""
        with TemporaryFile() as file:
            # Written through the file, since a full disk under a memory map kills the process with SIGBUS.
            for start in range(0, self.length, _CHUNK_SIZE):
                file.write(self.read(start, start + _CHUNK_SIZE).tobytes())
            file.flush()
            return np.memmap(file, np.int32, "r", shape=self.length)

    def _read_provisional(self, start: int, stop: int) -> np.ndarray:
        with self._lock:
            self._file.seek(start * _ID_BYTES)
            return np.frombuffer(self._file.read((stop - start) * _ID_BYTES), np.int32)


@contextmanager
def open_corpus(
    sources: Iterable[TextSource],
    *,
    normalise: Callable[[str], str] | None = None,
    min_count: int = 1,
    max_words: int | None = None,
    known: Sequence[str] = (),
    reader: TextReader | None = None,
    splitter: Splitter | None = None,
) -> Iterator[Corpus]:
    """Read each source once, splitting raw text into words as the tagger does.

    Args:
        sources: Files, folders, data sets or iterables of sentences.
        normalise: Applied to every word.
        min_count: Rarer words are left out of the vocabulary.
        max_words: The largest size of the vocabulary.
        known: Words that start the vocabulary, in this order, however rare they are.
        reader: The encoding and column to read, by default inferred.
        splitter: Splits raw text into words, by default as for a tagger of English.

    Yields:
        The corpus, whose temporary file is deleted on exit.
    """
    provisional_ids = {word: number for number, word in enumerate(known, 1)}
    split_words = (splitter or Splitter()).words

    def encode_word(word: str) -> bytes:
        word_id = provisional_ids.setdefault(normalise(word) if normalise else word, len(provisional_ids) + 1)
        return word_id.to_bytes(_ID_BYTES, sys.byteorder)

    def encode_raw(text: str) -> bytes:
        """Encode a whitespace-free piece of raw text, which may hold several words."""
        if text.isascii() and text.isalpha():
            return encode_word(text)
        return b"".join([encode_word(word) for word, _ in split_words(text)])

    word_cache, raw_cache = _EncodingCache(encode_word), _EncodingCache(encode_raw)
    with TemporaryFile(buffering=_CHUNK_SIZE) as file:
        with tqdm(desc="Reading text", unit=" words", unit_scale=True, leave=False, disable=None) as progress:
            for source in sources:
                for items, ends_sentence, is_split in (reader or TextReader()).read(source):
                    cache = word_cache if is_split else raw_cache
                    file.write(b"".join(map(cache.__getitem__, items)) + _ENCODED_SENTENCE_END * ends_sentence)
                    progress.update(len(items))
        yield Corpus(file, list(provisional_ids), len(known), min_count, max_words)


class _EncodingCache(dict[str, bytes]):
    """A cache that is bounded in the number and the length of its keys. A hit runs no Python code."""

    def __init__(self, encode: Callable[[str], bytes]) -> None:
        self._encode = encode

    def __missing__(self, text: str) -> bytes:
        if len(self) >= _REMEMBERED:
            self.clear()
        encoded = self._encode(text)
        if len(text) <= _MAX_CACHED_LENGTH:
            self[text] = encoded
        return encoded
