"""Choosing the text for a teacher to label. The corpus streams, so memory follows the choice and not the corpus."""

import heapq
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, groupby
from tempfile import TemporaryFile
from typing import Any
from zlib import crc32

from tqdm.auto import tqdm

from ..chunks import CHARACTERS_PER_CHUNK, in_chunks
from ..data.plain_text import TextReader, TextSource
from ..models.splitter import Splitter
from ..models.word_ids import normalize_word

Words = tuple[str, ...]
Document = list[Words]

# A longer run of lines without a blank one is no document. Each of its lines is one.
_MAX_DOCUMENT_CHARACTERS = 25_000
# Word counts only rank sentences, so the rarest are forgotten when there are this many.
_MAX_COUNTED_WORDS = 1_000_000
# From this many bytes on, text also counts as held out if it is only a part of a sentence, on either side.
_PREFIX = 24
_DEFAULT_READER = TextReader()


class UnlabelledText:
    """A corpus, read once into a temporary file of documents of sentences of words.

    A document is the text between blank lines, a file or a record, if that is short, and otherwise one line.

    Args:
        corpus: Its sources, as for `train_vectors`.
        splitter: What splits text into sentences and words.
        held_out: Sentences to leave out, however the corpus spaces, cases or wraps them.
        reader: How to read the sources.
    """

    def __init__(
        self,
        corpus: Sequence[TextSource],
        splitter: Splitter,
        held_out: Iterable[Sequence[str]],
        reader: TextReader = _DEFAULT_READER,
    ) -> None:
        self._file = TemporaryFile("w+", encoding="ascii")  # noqa: SIM115
        self._counts: Counter[str] = Counter()
        self.words = 0
        is_held_out = _SentenceFilter(held_out, splitter)
        with tqdm(desc="Reading text", unit=" words", unit_scale=True, leave=False, disable=None) as bar:
            for lines in in_chunks(
                _numbered_lines(_lines(corpus, reader)), CHARACTERS_PER_CHUNK, lambda line: len(line[1])
            ):
                lines = [line for line in lines if not is_held_out.is_part(line[1])]
                sentences = [[line] if isinstance(line, tuple) else [] for _, line in lines]
                for sentence in splitter([line if isinstance(line, str) else "" for _, line in lines]):
                    sentences[sentence.text].append(tuple(sentence.words))
                for _, indices in groupby(range(len(lines)), lambda index: lines[index][0]):  # noqa: B023
                    self._add([words for index in indices for words in sentences[index] if not is_held_out(words)])
                bar.update(self.words - bar.n)

    def _add(self, document: Document) -> None:
        if document:
            print(json.dumps(document), file=self._file)
            self._counts.update(chain.from_iterable(document))
            self.words += _length(document)
        if len(self._counts) > _MAX_COUNTED_WORDS:
            self._counts = Counter(dict(self._counts.most_common(_MAX_COUNTED_WORDS // 2)))

    def close(self) -> None:
        """Delete the temporary file."""
        self._file.close()

    def documents(self) -> Iterator[Document]:
        """Yield the documents in the corpus's order."""
        self._file.seek(0)
        return (list(map(tuple, json.loads(line))) for line in self._file)

    def random_documents(self, words: int) -> list[Document]:
        """Return distinct documents of about `words` words in all, in an order that is random but repeatable.

        A document of over a quarter of `words` is cut into parts, so that even a small corpus gives several.
        """
        parts = chain.from_iterable(in_chunks(document, max(1, words // 4)) for document in self.documents())
        return _top(((_hash(part[0]), part) for part in parts), words)

    def best_sentences(self, words: int, *, prefer_names: bool, skip: Iterable[Words] = ()) -> list[Words]:
        """Return distinct sentences of about `words` words in all.

        With `prefer_names`, those that are densest in rare capitalised words are chosen. Ties are drawn at random.
        """
        counts, skip = self._counts, set(skip)
        weights = {
            word: count**-0.25
            for word, count in counts.items()
            if prefer_names and word.istitle() and counts[word.lower()] <= count
        }

        def rank(sentence: Words) -> tuple[float, int]:
            names = sorted(weights.keys() & sentence[1:])
            return sum(map(weights.__getitem__, names)) / (len(sentence) + 10), _hash(sentence)

        sentences = (sentence for sentence in chain.from_iterable(self.documents()) if sentence not in skip)
        best = _top(((rank(sentence), [sentence]) for sentence in sentences), words)
        return sorted((document[0] for document in best), key=_hash)  # shuffled, as each epoch takes a slice


def held_out_sentences(splits: Mapping[str, Any]) -> list[Sequence[str]]:
    """Return the sentences of every split but the training split, for `UnlabelledText` to leave out."""
    return [words for name, split in splits.items() if name != "train" for words in split[:]["tokens"]]


def _length(document: Document) -> int:
    return sum(map(len, document))


def _hash(words: Words) -> int:
    return crc32(" ".join(words).encode(errors="replace"))


def _top(ranked: Iterable[tuple[Any, Document]], words: int) -> list[Document]:
    """Return the distinct documents of the highest rank that just make up `words` words, the highest first."""
    heap: list[tuple[Any, tuple[Words, ...]]] = []
    chosen, total = set(), 0
    for rank, document in ranked:
        if (heap and total >= words and rank < heap[0][0]) or tuple(document) in chosen:
            continue
        # Interned, a word is in memory once however often it is chosen.
        entry = tuple(tuple(map(sys.intern, sentence)) for sentence in document)
        heapq.heappush(heap, (rank, entry))
        chosen.add(entry)
        total += _length(document)
        while len(heap) > 1 and total - (lowest := _length(list(heap[0][1]))) >= words:
            chosen.remove(heapq.heappop(heap)[1])
            total -= lowest
    return [list(entry) for _, entry in sorted(heap, reverse=True)]


def _lines(corpus: Sequence[TextSource], reader: TextReader) -> Iterator[tuple[str | Words, int]]:
    """Yield each line, as text or as words, and its length without spaces. An empty one is a boundary."""
    items: list[str] = []
    for chunk in chain.from_iterable(map(reader.read, corpus)):
        items += chunk.items
        if chunk.ends or len(items) > _MAX_DOCUMENT_CHARACTERS:  # even one endless line must stream
            yield tuple(items) if chunk.is_split else " ".join(items), sum(map(len, items))
            items = []


def _numbered_lines(all_lines: Iterable[tuple[str | Words, int]]) -> Iterator[tuple[int, str | Words]]:
    """Yield each line that has words, after a number that only the lines of one document share."""
    document = 0
    for has_words, lines in groupby(all_lines, lambda line: line[1] > 0):
        blocks = in_chunks(lines if has_words else (), _MAX_DOCUMENT_CHARACTERS, lambda line: line[1])
        first, second = next(blocks, []), next(blocks, [])
        document += 1
        for line, _ in chain(first, second, chain.from_iterable(blocks)):
            document += bool(second)
            yield document, line


def _letters(words: Iterable[str]) -> bytes:
    """Return a sentence as UTF-8 in its normalised spelling, without case and spaces, in which splitters differ."""
    return normalize_word("".join("".join(words).split())).casefold().encode(errors="replace")


def _word_starts(words: Sequence[str]) -> Iterator[int]:
    """Yield the offset of each word in the `_letters` of `words`."""
    lengths = (len(word) if word.isascii() and word.isalnum() else len(_letters(word)) for word in words[:-1])
    return accumulate(lengths, initial=0)


class _SentenceFilter:
    """Tells whether a sentence is a held-out one, contains one, or is a substring of the held-out text."""

    def __init__(self, held_out: Iterable[Sequence[str]], splitter: Splitter) -> None:
        texts = list(map(" ".join, held_out))
        parts = [part.words for part in splitter(texts)]
        self._keys = set(map(_letters, chain(texts, parts)))
        self._keys_by_prefix = defaultdict(list)
        for key in self._keys:
            if len(key) >= _PREFIX:
                self._keys_by_prefix[key[:_PREFIX]].append(key)
        # A wrapped line may start at any word, and run on into the next sentence.
        words = list(chain.from_iterable(parts))
        self._text, self._starts_by_prefix = b"".join(map(_letters, words)), defaultdict(list)
        for start in _word_starts(words):
            self._starts_by_prefix[self._text[start : start + _PREFIX]].append(start)

    def is_part(self, sentence: str | Words) -> bool:
        """Return whether all of a line or a sentence is held-out text."""
        letters = _letters(sentence)
        starts = self._starts_by_prefix.get(letters[:_PREFIX], ()) if letters else ()
        return letters in self._keys or any(self._text.startswith(letters, start) for start in starts)

    def __call__(self, words: Words) -> bool:
        if not self._keys:
            return False
        letters = _letters(words)
        for start in _word_starts(words):
            candidates = self._keys_by_prefix.get(letters[start : start + _PREFIX])
            if candidates and any(letters.startswith(key, start) for key in candidates):
                return True
        return self.is_part(words)
