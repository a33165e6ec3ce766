"""A new tagger's vocabulary and its tables of pretrained vectors, from several sources and within a size budget."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..data.plain_text import TextSource
from ..messages import get_logger
from ..models.modeling_skipgram import SkipGramModel
from ..models.splitter import Splitter
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import PAD, UNK, UNK_ID, VECTOR_RMS, SubwordTokenizer, fold_word
from ..vectors.skipgram import train_vectors
from ..vectors.vector_files import load_vectors
from .recipe import MAX_WORDS

logger = get_logger(__name__)

VectorSource = str | PathLike | SkipGramModel

# The narrowest window groups words by their role in a sentence rather than by topic, which is what a tagger needs.
_SKIPGRAM_SETTINGS: dict[str, Any] = {"dim": 200, "window": 1, "negatives": 10, "subsample": 1e-3, "epochs": 10}
# For the tables, the tokenizers and the LSTM's input weights. The rest of a default model takes under 2 MB.
_MAX_BYTES = 43_000_000
# The dimension of a piece's vector, and what it first falls to if the tables are too large.
_PIECE_SIZE, _SMALL_PIECE_SIZE = 300, 128
# After that the rarest words go, down to this many of each source, and only then more dimensions.
_MIN_WORDS = 60_000
# A larger share of words without pieces suggests an encoder of another language.
_MAX_UNKNOWN_SHARE = 0.05
# The rows of a table that its principal components are estimated from.
_PCA_ROWS = 30_000


def list_sources(vectors: VectorSource | Sequence[VectorSource] | None) -> list[VectorSource]:
    """Return none, one or several sources of vectors as a list."""
    return [vectors] if isinstance(vectors, VectorSource) else list(vectors or ())


def load_source(source: VectorSource, counts: Counter[str], max_words: int) -> SkipGramModel:
    """Load the first `max_words` vectors of a source, and those that the words of `counts` will look up."""
    if isinstance(source, SkipGramModel):
        return source
    spellings = {spelling for word in counts for spelling in (word, word.lower(), fold_word(word))}
    return load_vectors(str(source), max(max_words, 1), also=spellings)


def train_skipgram(
    sentences: Sequence[Sequence[str]], corpus: Sequence[TextSource], splitter: Splitter
) -> SkipGramModel:
    """Train word vectors for a tagger on its training sentences and more text, with a seed from torch's generator."""
    seed, min_count = int(torch.randint(2**31, ())), 2 if sum(map(len, sentences)) > 1000 else 1
    return train_vectors(
        iter(sentences),
        *corpus,
        normalise=fold_word,
        splitter=splitter,
        min_count=min_count,
        seed=seed,
        **_SKIPGRAM_SETTINGS,
    )


class EmbeddingTables:
    """The tables of a new tagger.

    One source of whole words is kept at its full size. Several sources, or subword vectors, are reduced until the
    saved model takes at most 45 MB, unless `max_words` was raised.

    Args:
        sources: The vectors.
        counts: The words of the training data.
        max_words: How many of each source's first words to keep, beside those of the training data.

    Attributes:
        words: The vocabulary.
        learned_words: How many of its first entries get a learned vector.
        word_vectors: `(words, dim)`, with the sources of whole words side by side.
        subword_tokenizers: The tokenizer of each source of subword vectors.
        piece_vectors: `(1 + pieces, dim)`: a row of zeros for padding, then those sources one after the other.
    """

    def __init__(self, sources: Sequence[SkipGramModel], counts: Counter[str], max_words: int) -> None:
        self._subword_sources = [source for source in sources if source.subword_tokenizer is not None]
        self._word_sources = [source for source in sources if source.subword_tokenizer is None]
        self.subword_tokenizers = [tokenizer for source in sources if (tokenizer := source.subword_tokenizer)]

        listed = dict.fromkeys(chain.from_iterable(source.words for source in self._word_sources))
        self._entries = count_entries(counts, LstmCrfTokenizer.from_words(listed))
        if not self._subword_sources:
            missing = [count for entry, count in self._entries.items() if entry not in listed]
            logger.info(
                f"{len(missing):,} of {len(self._entries):,} distinct training words have no vector "
                f"({sum(missing) / counts.total():.1%} of the text)"
            )
        for source, tokenizer in zip(self._subword_sources, self.subword_tokenizers, strict=True):
            if (share := _unknown_share(tokenizer, counts)) > _MAX_UNKNOWN_SHARE:
                name = source.config.origin.get("model", "a source of subword vectors")
                logger.warning(f"{name} has no pieces for {share:.0%} of the words: take an encoder of their language")
        # A word seen once and without a vector stays unknown, which teaches the model what to do with unknown words.
        self._learned = list(dict.fromkeys([PAD, UNK, *repeated_entries(self._entries)]))
        self.learned_words = len(self._learned)

        self.words = self._vocabulary(max_words)
        self._word_sizes = [source.config.dim for source in self._word_sources]
        self._piece_size = min([_PIECE_SIZE, *(source.config.dim for source in self._subword_sources)])
        if (len(sources) > 1 or self._subword_sources) and max_words <= MAX_WORDS:
            self._shrink(max_words)

        word_tables = map(self._word_table, self._word_sources, self._word_sizes)
        self.word_vectors = torch.cat([torch.zeros(len(self.words), 0), *word_tables], dim=1)
        piece_tables = (
            self._piece_table(source, tokenizer.encode(list(counts)))
            for source, tokenizer in zip(self._subword_sources, self.subword_tokenizers, strict=True)
        )
        self.piece_vectors = torch.cat([torch.zeros(1, self._piece_size), *piece_tables])

    def _vocabulary(self, max_words: int) -> list[str]:
        pretrained = (
            word
            for source in self._word_sources
            for row, word in enumerate(source.words)
            if row < max_words or word in self._entries
        )
        return list(dict.fromkeys(chain(self._learned, pretrained)))

    def _bytes(self) -> int:
        """Estimate the saved size of all that depends on the sources, for the default width of the LSTM."""
        word_size, piece_size = sum(self._word_sizes), self._piece_size
        # A word also has its scale and its line in tokenizer.json, and an input has 1,024 weights in the LSTM.
        total = len(self.words) * (word_size + 24) + len("".join(self.words).encode()) + 4096 * word_size
        for source in self._subword_sources:
            total += len(source.words) * (piece_size + 4) + source.config.tokenizer_bytes + 4096 * piece_size
        return total + 64 * self.learned_words

    def _shrink(self, max_words: int) -> None:
        """Reduce the sizes until they fit the budget."""
        if self._bytes() <= _MAX_BYTES:
            return
        while self._bytes() > _MAX_BYTES and self._piece_size > _SMALL_PIECE_SIZE:
            self._piece_size = max(_SMALL_PIECE_SIZE, self._piece_size - 4)
        while self._bytes() > _MAX_BYTES and max_words > _MIN_WORDS:
            max_words -= 5_000
            self.words = self._vocabulary(max_words)
        while self._bytes() > _MAX_BYTES and max([self._piece_size, *self._word_sizes]) > 16:
            self._piece_size, *self._word_sizes = (
                max(min(size, 16), size * 31 // 32) for size in (self._piece_size, *self._word_sizes)
            )
        parts = [f"{len(self.words):,} words of {sum(self._word_sizes)} dimensions"] * bool(self._word_sources)
        parts += [f"subword vectors of {self._piece_size} dimensions"] * bool(self._subword_sources)
        logger.warning(f"To stay within 45 MB, the model keeps {' and '.join(parts)}")

    def _word_table(self, source: SkipGramModel, size: int) -> Tensor:
        """Return a source's vectors `(words, size)`, centred and of one length. A word without one gets zeros."""
        ids = {word: row for row, word in enumerate(source.words) if word not in (PAD, UNK)}

        def find(word: str) -> int:
            """Look up a word of another source as the tokenizer would."""
            return ids[word] if word in ids else ids.get(word.lower(), ids.get(fold_word(word), -1))

        rows = torch.tensor([-1, -1, *map(find, islice(self.words, 2, None))])
        has_vector, table = rows >= 0, source.vectors.cpu()[rows].float()
        table -= table[has_vector].mean(0) if has_vector.any() else 0
        if size < table.shape[1]:
            table = table @ _principal_components([table[has_vector]], size)
        return nn.functional.normalize(table, dim=1) * has_vector[:, None] * (VECTOR_RMS * size**0.5)

    def _piece_table(self, source: SkipGramModel, piece_ids: np.ndarray) -> Tensor:
        """Return a source's vectors `(pieces, piece size)`, centred and reduced. `piece_ids` are the data's."""
        table, used = source.vectors.cpu().float(), np.unique(piece_ids[piece_ids >= 0]).tolist()
        # Most of a multilingual table is about other languages, so the pieces of the data count as much as all.
        samples = [table, table[used]] if used else [table]
        mean = torch.stack([sample.mean(0) for sample in samples]).mean(0)
        components = _principal_components([_thin(sample) - mean for sample in samples], self._piece_size)
        return (table @ components).sub_(mean @ components)


def _unknown_share(tokenizer: SubwordTokenizer, counts: Counter[str]) -> float:
    """Return the share of the counted words for which a tokenizer has only its unknown token."""
    return sum(count for word, count in counts.items() if not tokenizer.knows(word)) / max(counts.total(), 1)


def _thin(rows: Tensor) -> Tensor:
    return rows[:: len(rows) // _PCA_ROWS + 1]


def _principal_components(samples: Sequence[Tensor], count: int) -> Tensor:
    """Return `(dim, count)` for samples of centred rows `(rows, dim)`. Each sample has the same weight."""
    covariance = torch.stack([rows.T @ rows / max(len(rows), 1) for rows in map(_thin, samples)]).mean(0)
    return torch.linalg.eigh(covariance.double()).eigenvectors[:, -count:].flip(1).float()


def count_entries(counts: Counter[str], tokenizer: LstmCrfTokenizer) -> Counter[str]:
    """Count words under the vocabulary entry that each finds, or under its folded spelling where it finds none."""
    entries: Counter[str] = Counter()
    vector_ids = tokenizer.encode_words(list(counts))["vector_ids"].tolist()
    for (word, count), vector_id in zip(counts.items(), vector_ids, strict=True):
        entries[fold_word(word) if vector_id == UNK_ID else tokenizer.backend_tokenizer.id_to_token(vector_id)] += count
    return entries


def repeated_entries(entries: Counter[str]) -> list[str]:
    """Return the entries seen twice or more, the most frequent first.

    Ties are sorted alphabetically, so that the vocabulary's order does not leak training text.
    """
    return sorted((entry for entry, count in entries.items() if count > 1), key=lambda entry: (-entries[entry], entry))
