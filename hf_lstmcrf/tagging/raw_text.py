"""From raw texts to sentences of words. The tokenizer's rule runs once for each distinct stretch between spaces."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..models.splitter import sentence_starts
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import index_words

# No word holds a space, and the rule looks past one only for a digit, as in "No. 5".
_STRETCH = re.compile(r"[^ ]+(?: \d[^ ]*)* *| +")
# In fewer characters too little repeats.
_LONG = 2_000


class TextSentence(NamedTuple):
    """A sentence: the number of its text, its words, and where in that text each starts and ends."""

    text: int
    words: Sequence[str]
    starts: Sequence[int]
    ends: Sequence[int]


def split_texts(tokenizer: LstmCrfTokenizer, texts: Sequence[str]) -> Iterator[TextSentence]:
    """Give the sentences of some texts."""
    found = _in_bulk(tokenizer, texts) if sum(map(len, texts)) > _LONG else (_words(tokenizer, text) for text in texts)
    for number, (text, (words, starts, ends)) in enumerate(zip(texts, found, strict=True)):
        for first, after in pairwise([*sentence_starts(text, starts), len(words)]):
            yield TextSentence(number, words[first:after], starts[first:after], ends[first:after])


def _words(tokenizer: LstmCrfTokenizer, text: str) -> tuple[list[str], list[int], list[int]]:
    found = tokenizer.split_words(text)
    return [word for word, _ in found], [place[0] for _, place in found], [place[1] for _, place in found]


def _in_bulk(tokenizer: LstmCrfTokenizer, texts: Sequence[str]) -> Iterator[tuple[list[str], list[int], list[int]]]:
    """Give what `_words` does for each text."""
    distinct, index = index_words(chain.from_iterable(map(_STRETCH.findall, texts)))
    words, starts, ends = _words(tokenizer, "\n".join(distinct))
    lengths = np.fromiter(map(len, distinct), np.int64, len(distinct))
    origins = np.cumsum(lengths + 1) - lengths - 1
    firsts = np.searchsorted(starts, origins)
    counts = np.diff(firsts, append=len(words))[index]
    # For each word of the texts, its number in `words`, and how far it lies from that one if the texts are joined.
    chosen = np.arange(counts.sum()) + np.repeat(firsts[index] - np.cumsum(counts) + counts, counts)
    shifts = np.repeat(np.cumsum(lengths[index]) - lengths[index] - origins[index], counts)
    places = np.array([starts, ends], np.int64)[:, chosen] + shifts
    edges = np.cumsum([0, *map(len, texts)])
    bounds = places[0].searchsorted(edges)
    words = np.array(words, object)[chosen].tolist()
    starts, ends = (places - np.repeat(edges[:-1], np.diff(bounds))).tolist()
    return ((words[first:after], starts[first:after], ends[first:after]) for first, after in pairwise(bounds.tolist()))
