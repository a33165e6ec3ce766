"""Splitting raw texts into sentences of words, quickly: the word pattern runs once on each distinct segment."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..models.splitter import sentence_starts
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import index_words

# A segment is the text up to and including the next spaces. It splits into the same words wherever it stands, since no
# word holds a space, and the word pattern looks past a space only for a digit, as in "No. 5".
_SEGMENT = re.compile(r"[^ ]+(?: \d[^ ]*)* *| +")
# In fewer characters, too few segments repeat.
_MIN_BULK_CHARACTERS = 2_000

# A text's words, their start offsets and their end offsets.
_SplitText = tuple[list[str], list[int], list[int]]


class TextSentence(NamedTuple):
    """A sentence: the index of its text, its words, and each word's start and end offset in that text."""

    text: int
    words: Sequence[str]
    starts: Sequence[int]
    ends: Sequence[int]


def split_texts(tokenizer: LstmCrfTokenizer, texts: Sequence[str]) -> Iterator[TextSentence]:
    """Yield the sentences of `texts`, in order."""
    is_bulk = sum(map(len, texts)) > _MIN_BULK_CHARACTERS
    split = _split_in_bulk(tokenizer, texts) if is_bulk else (_split_text(tokenizer, text) for text in texts)
    for index, (text, (words, starts, ends)) in enumerate(zip(texts, split, strict=True)):
        for first, stop in pairwise([*sentence_starts(text, starts), len(words)]):
            yield TextSentence(index, words[first:stop], starts[first:stop], ends[first:stop])


def _split_text(tokenizer: LstmCrfTokenizer, text: str) -> _SplitText:
    words = tokenizer.split_words(text)
    return [word for word, _ in words], [offsets[0] for _, offsets in words], [offsets[1] for _, offsets in words]


def _split_in_bulk(tokenizer: LstmCrfTokenizer, texts: Sequence[str]) -> Iterator[_SplitText]:
    """Return `_split_text` of each text, by splitting one string that holds each distinct segment once."""
    distinct, segments = index_words(chain.from_iterable(map(_SEGMENT.findall, texts)))
    words, starts, ends = _split_text(tokenizer, "\n".join(distinct))

    # For each distinct segment: its length, its offset in the joined string, and the index of its first word.
    lengths = np.fromiter(map(len, distinct), np.int64, len(distinct))
    origins = np.cumsum(lengths + 1) - lengths - 1
    first_words = np.searchsorted(starts, origins)
    word_counts = np.diff(first_words, append=len(words))[segments]

    # For each word of the texts: its index in `words`, and its offsets in the concatenated texts.
    index = np.arange(word_counts.sum())
    index += np.repeat(first_words[segments] - np.cumsum(word_counts) + word_counts, word_counts)
    shifts = np.repeat(np.cumsum(lengths[segments]) - lengths[segments] - origins[segments], word_counts)
    offsets = np.array([starts, ends], np.int64)[:, index] + shifts

    text_offsets = np.cumsum([0, *map(len, texts)])
    bounds = offsets[0].searchsorted(text_offsets)
    words = np.array(words, object)[index].tolist()
    starts, ends = (offsets - np.repeat(text_offsets[:-1], np.diff(bounds))).tolist()
    return ((words[first:stop], starts[first:stop], ends[first:stop]) for first, stop in pairwise(bounds.tolist()))
