"""Varying the training sentences, so that the model learns contexts rather than names, and copes with real text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from random import Random
from typing import Any

from torch.utils.data import Dataset
from transformers import TrainerCallback

from ..models.schemes import find_spans, marks_spans, write_iob2
from .collator import check_row
from .recipe import Recipe

_CLOSING = frozenset('.!?…。！？"”)')
# How often a run goes through the teacher's sentences.
_TAUGHT_PASSES = 10


class VariedSentences(Dataset, TrainerCallback):
    """Training rows that differ at each reading: in their mentions, their case and where they end.

    A reading depends only on the seed, `epoch` and the row, so that a resumed run sees what an unbroken one would.
    Each epoch also has the next stretch of a teacher's rows, `taught`. The gold rows are repeated to match it.
    """

    def __init__(
        self, rows: Iterable[Mapping[str, Any]], recipe: Recipe, taught: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        self.rows, self.recipe, self.epoch = [*rows, *taught], recipe, 0
        self.gold = len(self.rows) - len(taught)
        self.stretch = min(len(taught), ceil(_TAUGHT_PASSES * len(taught) / (recipe.epochs or 1)))
        self.repeated = self.gold * max(1, round(self.stretch / max(self.gold, 1)))
        has_spans = marks_spans({tag for row in self.rows for tag in check_row(row)} - {None})
        # Where a tag is unknown, so is the extent of a mention beside it.
        self.spans = [find_spans(row["tags"]) if has_spans and None not in row["tags"] else [] for row in self.rows]
        self.mentions: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
        for number, spans in enumerate(self.spans):
            if spans:
                words = self.rows[number]["tokens"]
                self.rows[number] = {"tokens": words, "tags": (tags := write_iob2(spans, len(words)))}
            for start, end, kind in spans:
                self.mentions[kind].append((words[start:end], tags[start:end]))

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.epoch = int(state.epoch or 0)

    def __len__(self) -> int:
        return self.repeated + self.stretch

    def __getitem__(self, place: int) -> Mapping[str, Any]:
        random = Random(self.recipe.seed << 96 | self.epoch << 64 | int(place))
        if place < self.repeated:
            number, after = place % self.gold, self.gold
        else:
            number = self.gold + (self.epoch * self.stretch + place - self.repeated) % (len(self.rows) - self.gold)
            after = len(self.rows)
        words, tags = self._sentence(number, random)
        while number + 1 < after and words and words[-1] not in _CLOSING and random.random() < self.recipe.run_on:
            number += 1
            more_words, more_tags = self._sentence(number, random)
            words, tags = words + more_words, tags + more_tags
        return {"tokens": words, "tags": tags}

    def _sentence(self, number: int, random: Random) -> tuple[list[str], list[str]]:
        row = self.rows[number]
        words, tags = list(row["tokens"]), list(row["tags"])
        for start, end, kind in reversed(self.spans[number]):
            if random.random() < self.recipe.mention_swap:
                words[start:end], tags[start:end] = random.choice(self.mentions[kind])
        if (draw := random.random()) < self.recipe.recase:
            words = list(map(str.upper if draw < self.recipe.recase / 2 else str.lower, words))
        return words, tags
