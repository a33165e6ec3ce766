"""Varying the training sentences, so that the model learns contexts rather than names, and copes with real text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any

from torch.utils.data import Dataset
from transformers import TrainerCallback

from ..models.schemes import Span, find_spans, marks_spans, write_iob2
from .collator import check_row
from .recipe import Recipe

_CLOSING = frozenset('.!?…。！？"”)')


class VariedSentences(Dataset, TrainerCallback):
    """Training rows that differ at each reading: in their mentions, their case and where they end.

    A reading depends only on the seed, `epoch` and the row, so that a resumed run sees what an unbroken one would.
    """

    def __init__(self, rows: Iterable[Mapping[str, Any]], recipe: Recipe) -> None:
        self.rows, self.recipe, self.epoch = list(rows), recipe, 0
        has_spans = marks_spans({tag for row in self.rows for tag in check_row(row)} - {None})
        # Where a tag is unknown, so is the extent of a mention beside it.
        self.spans = [find_spans(row["tags"]) if has_spans and None not in row["tags"] else [] for row in self.rows]
        self.mentions: dict[str, list[list[str]]] = defaultdict(list)
        for row, spans in zip(self.rows, self.spans, strict=True):
            for start, end, kind in spans:
                self.mentions[kind].append(row["tokens"][start:end])

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.epoch = int(state.epoch or 0)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> Mapping[str, Any]:
        random = Random(self.recipe.seed << 96 | self.epoch << 64 | int(number))
        words, tags = self._sentence(number, random)
        while number + 1 < len(self) and words and words[-1] not in _CLOSING and random.random() < self.recipe.run_on:
            number += 1
            more_words, more_tags = self._sentence(number, random)
            words, tags = words + more_words, tags + more_tags
        return {"tokens": words, "tags": tags}

    def _sentence(self, number: int, random: Random) -> tuple[list[str], list[str]]:
        row, spans = self.rows[number], self.spans[number]
        words, tags = self._swap(row["tokens"], spans, random) if spans else (list(row["tokens"]), list(row["tags"]))
        if (draw := random.random()) < self.recipe.recase:
            words = list(map(str.upper if draw < self.recipe.recase / 2 else str.lower, words))
        return words, tags

    def _swap(self, given: list[str], spans: list[Span], random: Random) -> tuple[list[str], list[str]]:
        words: list[str] = []
        moved, done = [], 0
        for start, end, kind in spans:
            words += given[done:start]
            mention = (
                random.choice(self.mentions[kind]) if random.random() < self.recipe.mention_swap else given[start:end]
            )
            moved.append(Span(len(words), len(words) + len(mention), kind))
            words += mention
            done = end
        words += given[done:]
        return words, write_iob2(moved, len(words))
