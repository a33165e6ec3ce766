"""Varying the training sentences, so that the model learns contexts rather than a list of names."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from torch.utils.data import Dataset

from ..models.schemes import Span, find_spans, marks_spans, write_iob2
from .collator import check_row


class VariedSentences(Dataset):
    """Training rows in which, at each reading, a share of the mentions gives way to others of their type.

    Draws come from Python's generator, which Trainer seeds and keeps in its checkpoints.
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
        row = self.rows[number]
        if not self.spans[number]:
            return row
        given, done = row["tokens"], 0
        words: list[str] = []
        spans = []
        for start, end, kind in self.spans[number]:
            words += given[done:start]
            mention = random.choice(self.mentions[kind]) if random.random() < self.mention_swap else given[start:end]
            spans.append(Span(len(words), len(words) + len(mention), kind))
            words += mention
            done = end
        words += given[done:]
        return {"tokens": words, "tags": write_iob2(spans, len(words))}
