"""Varying the training sentences, so that the model learns contexts rather than names, and copes with real text."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from torch.utils.data import Dataset

from ..models.schemes import Span, find_spans, marks_spans, write_iob2
from .collator import check_row

# The share of sentences that are put in upper case, and the same again in lower case.
_RECASED = 0.03
# How often a sentence without a closing mark runs on into the next. In raw text nothing shows where it ends.
_RUN_ON = 0.2
_CLOSING = frozenset('.!?…。！？"”)')


class VariedSentences(Dataset):
    """Training rows that differ at each reading: in their mentions, their case and where they end.

    Draws come from Python's generator, which Trainer seeds and keeps in its checkpoints.

    Args:
        mention_swap: The share of the mentions that give way to another one of their type.
    """

    def __init__(self, rows: Iterable[Mapping[str, Any]], mention_swap: float) -> None:
        self.rows, self.mention_swap = list(rows), mention_swap
        has_spans = marks_spans({tag for row in self.rows for tag in check_row(row)} - {None})
        # Where a tag is unknown, so is the extent of a mention beside it.
        self.spans = [find_spans(row["tags"]) if has_spans and None not in row["tags"] else [] for row in self.rows]
        self.mentions: dict[str, list[list[str]]] = defaultdict(list)
        for row, spans in zip(self.rows, self.spans, strict=True):
            for start, end, kind in spans:
                self.mentions[kind].append(row["tokens"][start:end])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> Mapping[str, Any]:
        words, tags = self._sentence(number)
        while number + 1 < len(self) and words and words[-1] not in _CLOSING and random.random() < _RUN_ON:
            number += 1
            more_words, more_tags = self._sentence(number)
            words, tags = words + more_words, tags + more_tags
        return {"tokens": words, "tags": tags}

    def _sentence(self, number: int) -> tuple[list[str], list[str]]:
        row, spans = self.rows[number], self.spans[number]
        words, tags = self._swap(row["tokens"], spans) if spans else (list(row["tokens"]), list(row["tags"]))
        if (draw := random.random()) < 2 * _RECASED:
            words = list(map(str.upper if draw < _RECASED else str.lower, words))
        return words, tags

    def _swap(self, given: list[str], spans: list[Span]) -> tuple[list[str], list[str]]:
        words: list[str] = []
        moved, done = [], 0
        for start, end, kind in spans:
            words += given[done:start]
            mention = random.choice(self.mentions[kind]) if random.random() < self.mention_swap else given[start:end]
            moved.append(Span(len(words), len(words) + len(mention), kind))
            words += mention
            done = end
        words += given[done:]
        return words, write_iob2(moved, len(words))
