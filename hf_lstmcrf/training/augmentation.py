"""Data augmentation, so that the model learns contexts rather than names, and copes with real text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import ceil
from random import Random
from typing import Any

from torch.utils.data import Dataset
from transformers import TrainerCallback

from ..models.schemes import find_spans, marks_spans, write_iob2
from .collator import TaggedRow, checked_tags
from .recipe import Augmentation

_CLOSING_MARKS = frozenset('.!?…。！？"”)')
# How many times a whole run goes through the pseudo-labelled sentences.
_PSEUDO_LABEL_PASSES = 10


class AugmentedDataset(Dataset, TrainerCallback):
    """Training rows whose mentions, case and sentence ends are drawn anew in each epoch.

    A draw depends only on the seed, the epoch and the index, so that a resumed run sees what an unbroken one would.
    As a callback, the data set learns the epoch from the Trainer.

    Args:
        gold: Rows of "tokens" and "tags".
        augmentation: How much to vary them.
        seed: The seed of the draws.
        pseudo_labelled: A teacher's rows. Each epoch takes the next slice of them, and repeats the gold rows until
            they are as many.
        epochs: The length of the run, which sets the size of that slice.
    """

    def __init__(
        self,
        gold: Iterable[TaggedRow],
        augmentation: Augmentation,
        seed: int = 0,
        pseudo_labelled: Sequence[TaggedRow] = (),
        epochs: int = 1,
    ) -> None:
        self.rows, self.augmentation, self.seed, self.epoch = [*gold, *pseudo_labelled], augmentation, seed, 0
        self._gold_count = len(self.rows) - len(pseudo_labelled)
        self._pseudo_per_epoch = min(len(pseudo_labelled), ceil(_PSEUDO_LABEL_PASSES * len(pseudo_labelled) / epochs))
        self._gold_per_epoch = self._gold_count * max(1, round(self._pseudo_per_epoch / max(self._gold_count, 1)))

        has_spans = marks_spans({tag for row in self.rows for tag in checked_tags(row)} - {None})
        # Where a tag is unknown, so is the extent of a mention beside it. Such a sentence keeps its mentions.
        self._spans = [find_spans(row["tags"]) if has_spans and None not in row["tags"] else [] for row in self.rows]
        self._mentions: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
        for index, spans in enumerate(self._spans):
            if spans:
                words = self.rows[index]["tokens"]
                self.rows[index] = {**self.rows[index], "tags": (tags := write_iob2(spans, len(words)))}
            for start, end, entity_type in spans:
                self._mentions[entity_type].append((words[start:end], tags[start:end]))

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Move on to this epoch's draws."""
        self.epoch = int(state.epoch or 0)

    def __len__(self) -> int:
        return self._gold_per_epoch + self._pseudo_per_epoch

    def __getitem__(self, index: int) -> TaggedRow:
        rng = Random(self.seed << 96 | self.epoch << 64 | int(index))
        if index < self._gold_per_epoch:
            row, end = index % self._gold_count, self._gold_count
        else:
            offset, end = self.epoch * self._pseudo_per_epoch + index - self._gold_per_epoch, len(self.rows)
            row = self._gold_count + offset % (end - self._gold_count)
        words, tags = self._draw_sentence(row, rng)
        while row + 1 < end and words and words[-1] not in _CLOSING_MARKS and rng.random() < self.augmentation.run_on:
            row += 1
            next_words, next_tags = self._draw_sentence(row, rng)
            words, tags = words + next_words, tags + next_tags
        return {**self.rows[row], "tokens": words, "tags": tags}

    def _draw_sentence(self, row: int, rng: Random) -> tuple[list[str], list[str]]:
        """Return a row's words and tags, with some mentions swapped and perhaps in upper or lower case."""
        words, tags = list(self.rows[row]["tokens"]), list(self.rows[row]["tags"])
        for start, end, entity_type in reversed(self._spans[row]):
            if rng.random() < self.augmentation.mention_swap:
                words[start:end], tags[start:end] = rng.choice(self._mentions[entity_type])
        if (draw := rng.random()) < self.augmentation.recase:
            words = list(map(str.upper if draw < self.augmentation.recase / 2 else str.lower, words))
        return words, tags
