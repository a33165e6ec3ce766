"""A corpus, read once into a temporary file of word ids, so that memory follows the vocabulary and not the text."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split
from tqdm.auto import tqdm

from ..data.plain_text import TextReader, TextSource
from ..models.splitter import WORD_PATTERN

# What `Corpus.read` gives besides word ids.
SENTENCE_END, RARE_WORD = -1, -2

_ID_BYTES = 4
_END = bytes(_ID_BYTES)  # on disk, words count from 1 in the order in which they were met
_PIECE = 1 << 16  # ids handled at a time
_REMEMBERED, _LONGEST_REMEMBERED = 1 << 20, 64


class Corpus:
    """The words that occur often enough, most frequent first, their counts, and the text as their ids.

    The first `known` of the words that were `met` stay in front, in their order, however rare they are.
    """

    def __init__(self, file: IO[bytes], met: Sequence[str], known: int, min_count: int, max_words: int | None) -> None:
        self._file, self._lock = file, threading.Lock()
        self.length = file.tell() // _ID_BYTES  # of all that `read` gives, sentence ends included
        counts = np.zeros(len(met) + 1, np.int64)
        for start in range(0, self.length, _PIECE):
            np.add.at(counts, self._read(start, start + _PIECE), 1)
        counts = counts[1:]
        # Ties go by spelling: in the order that they were met, rare words would quote the text.
        often = known + np.flatnonzero(counts[known:] >= min_count)
        new = np.array(sorted(often.tolist(), key=met.__getitem__), np.int64)
        new = new[np.argsort(-counts[new], kind="stable")]
        kept = np.concatenate([np.arange(known), new])[:max_words]
        self.words = [met[index] for index in kept]
        self.counts = counts[kept]
        self.running_words = int(counts.sum())
        self._ids = np.full(len(met) + 1, RARE_WORD, np.int32)
        self._ids[0], self._ids[kept + 1] = SENTENCE_END, np.arange(len(kept))

    def read(self, start: int, stop: int) -> np.ndarray:
        """Give a stretch of the text as int32 ids, with `SENTENCE_END` and `RARE_WORD`. Threads may share this."""
        return self._ids.take(self._read(start, stop))

    def map(self) -> np.ndarray:
        """Give all that `read` does, as an array on disk that outlives the corpus and that processes can share."""
        with TemporaryFile() as file:
            ids = np.memmap(file, np.int32, "w+", shape=self.length)
        for start in range(0, self.length, _PIECE):
            ids[start : start + _PIECE] = self.read(start, start + _PIECE)
        return ids

    def _read(self, start: int, stop: int) -> np.ndarray:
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
) -> Iterator[Corpus]:
    """Read each source once. Text is split as the tagger splits it; `normalise` then respells every word."""
    met = {word: number for number, word in enumerate(known, 1)}
    splitter = Split(Regex(WORD_PATTERN), "removed", invert=True)

    def encode_word(word: str) -> bytes:
        return met.setdefault(normalise(word) if normalise else word, len(met) + 1).to_bytes(_ID_BYTES, sys.byteorder)

    def encode_chunk(chunk: str) -> bytes:
        if chunk.isascii() and chunk.isalpha():
            return encode_word(chunk)
        return b"".join([encode_word(word) for word, _ in splitter.pre_tokenize_str(chunk)])

    memos = _Memo(encode_chunk), _Memo(encode_word)
    with TemporaryFile(buffering=_PIECE) as file:
        with tqdm(desc="Reading text", unit=" words", unit_scale=True, leave=False, disable=None) as progress:
            for source in sources:
                for items, ends, is_split in (reader or TextReader()).read(source):
                    file.write(b"".join(map(memos[is_split].__getitem__, items)) + _END * ends)
                    progress.update(len(items))
        yield Corpus(file, list(met), len(known), min_count, max_words)


class _Memo(dict[str, bytes]):
    """A cache that is bounded in the number and in the length of its keys, and whose hits run no Python code."""

    def __init__(self, encode: Callable[[str], bytes]) -> None:
        self._encode = encode

    def __missing__(self, text: str) -> bytes:
        if len(self) >= _REMEMBERED:
            self.clear()
        encoded = self._encode(text)
        if len(text) <= _LONGEST_REMEMBERED:
            self[text] = encoded
        return encoded
