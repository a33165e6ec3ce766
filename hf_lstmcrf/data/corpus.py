"""A corpus, read once into a temporary file of word ids, so that memory follows the vocabulary and not the text."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split
from tqdm.auto import tqdm

from ..errors import InputError
from ..models.words import WORD_PATTERN
from .text import open_text

# A text file with a sentence a line, or sentences as lists of words.
Source = str | PathLike[str] | Iterable[Sequence[str]]

# What `Corpus.read` gives besides word ids.
SENTENCE_END, RARE_WORD = -1, -2

_ID_BYTES = 4
_END = bytes(_ID_BYTES)  # on disk, words count from 1 in the order in which they were met
_PIECE = 1 << 16  # characters, or ids, handled at a time
_REMEMBERED, _LONGEST_REMEMBERED = 1 << 20, 64


class Corpus:
    """The words that occur often enough, most frequent first, their counts, and the text as their ids."""

    def __init__(self, file: IO[bytes], met: Sequence[str], min_count: int, max_words: int | None) -> None:
        self._file, self._lock = file, threading.Lock()
        self.length = file.tell() // _ID_BYTES  # of all that `read` gives, sentence ends included
        counts = np.zeros(len(met) + 1, np.int64)
        for start in range(0, self.length, _PIECE):
            np.add.at(counts, self._read(start, start + _PIECE), 1)
        counts = counts[1:]
        kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)][:max_words]
        self.words = [met[index] for index in kept]
        self.counts = counts[kept]
        self.running_words = int(counts.sum())
        self._ids = np.full(len(met) + 1, RARE_WORD, np.int32)
        self._ids[0], self._ids[kept + 1] = SENTENCE_END, np.arange(len(kept))

    def read(self, start: int, stop: int) -> np.ndarray:
        """Give a stretch of the text as int32 ids, with `SENTENCE_END` and `RARE_WORD`. Threads may share this."""
        return self._ids.take(self._read(start, stop))

    def _read(self, start: int, stop: int) -> np.ndarray:
        with self._lock:
            self._file.seek(start * _ID_BYTES)
            return np.frombuffer(self._file.read((stop - start) * _ID_BYTES), np.int32)


@contextmanager
def open_corpus(
    sources: Iterable[Source],
    *,
    normalise: Callable[[str], str] | None = None,
    min_count: int = 1,
    max_words: int | None = None,
    encoding: str | None = None,
) -> Iterator[Corpus]:
    """Read each source once. Files are split as the tagger splits text; `normalise` then respells every word."""
    met: dict[str, int] = {}
    splitter = Split(Regex(WORD_PATTERN), "removed", invert=True)

    def encode_word(word: str) -> bytes:
        return met.setdefault(normalise(word) if normalise else word, len(met) + 1).to_bytes(_ID_BYTES, sys.byteorder)

    def encode_chunk(chunk: str) -> bytes:
        if chunk.isascii() and chunk.isalpha():
            return encode_word(chunk)
        return b"".join([encode_word(word) for word, _ in splitter.pre_tokenize_str(chunk)])

    with TemporaryFile(buffering=_PIECE) as file:
        with tqdm(desc="Reading text", unit=" words", unit_scale=True, leave=False, disable=None) as progress:
            for source in sources:
                if isinstance(source, str | PathLike):
                    pieces, memo = _lines(Path(source).expanduser(), encoding), _Memo(encode_chunk)
                else:
                    pieces, memo = _sentences(source), _Memo(encode_word)
                for items, ends in pieces:
                    file.write(b"".join(map(memo.__getitem__, items)) + _END * ends)
                    progress.update(len(items))
        yield Corpus(file, list(met), min_count, max_words)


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


def _lines(path: Path, encoding: str | None) -> Iterator[tuple[Sequence[str], bool]]:
    """Yield what stands between whitespace, a line or a piece of a long line at a time, and whether the line ends."""
    with open_text(path, encoding) as file:
        rest = ""
        while piece := file.readline(_PIECE):
            chunks = (rest + piece).split()
            is_cut = not piece[-1].isspace() and len(chunks[-1]) < _PIECE
            rest = chunks.pop() if is_cut else ""
            yield chunks, piece[-1] == "\n"
        yield rest.split(), True


def _sentences(sentences: Iterable[Sequence[str]]) -> Iterator[tuple[Sequence[str], bool]]:
    for sentence in sentences:
        if isinstance(sentence, str):
            raise InputError(f"a sentence must be a list of words, not the string {sentence[:40]!r}")
        yield sentence, True
