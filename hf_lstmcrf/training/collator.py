"""From rows of words and tags to the model's tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from ..models.schemes import IGNORE_INDEX
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import pad_words


def check_row(row: Mapping[str, Any]) -> Any:
    """Give a labelled row's tags, once it is clear that they are one name (or None) a word."""
    if "tokens" not in row or "tags" not in row or not set(map(type, row["tags"])) <= {str, type(None)}:
        raise ValueError('each row needs "tokens" and "tags", with tags as names: pass the data through load_tagged')
    if len(row["tokens"]) != len(row["tags"]):
        raise ValueError(f"{len(row['tokens'])} words but {len(row['tags'])} tags: {row['tokens'][:8]}")
    return row["tags"]


def label_ids(rows: Sequence[Mapping[str, Any]], labels: Sequence[str]) -> np.ndarray:
    """Give the rows' tags end to end, as ids."""
    numbers: dict[str | None, int] = {None: IGNORE_INDEX} | {label: number for number, label in enumerate(labels)}
    try:
        return np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(check_row, rows))), np.int64)
    except KeyError as error:
        raise ValueError(f"the tag {error} is not among the model's labels: {', '.join(labels)}") from None


@dataclass
class WordCollator:
    """Batches rows with "tokens" and, optionally, "tags". A tag of None is unknown.

    With `flatten`, the batch is one row in which `position_ids` marks the sentences, so nothing is padded.
    """

    tokenizer: LstmCrfTokenizer
    labels: Sequence[str]
    flatten: bool = False

    def __post_init__(self) -> None:
        self._places: dict[str, int] = {}
        self._known = self.tokenizer.encode_words([])

    def _encode(self, words: list[str]) -> dict[str, np.ndarray]:
        """Encode each word only the first time that it comes, as every epoch brings the same ones."""
        if new := [word for word in dict.fromkeys(words) if word not in self._places]:
            first, after = len(self._places), len(self._places) + len(new)
            for name, values in self.tokenizer.encode_words(new).items():
                if after > len(self._known[name]):
                    self._known[name] = np.resize(self._known[name], (2 * after, *values.shape[1:]))
                self._known[name][first:after] = values
            self._places.update(zip(new, range(first, after), strict=True))
        index = np.fromiter(map(self._places.__getitem__, words), np.int64, len(words))
        return {name: values[index] for name, values in self._known.items()}

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        lengths = np.array([len(row["tokens"]) for row in rows])
        batch = self._encode(list(chain.from_iterable(row["tokens"] for row in rows)))
        if "tags" in rows[0]:
            batch["labels"] = label_ids(rows, self.labels)
        if self.flatten:
            batch["position_ids"] = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
            return {name: torch.from_numpy(values[None]) for name, values in batch.items()}

        padded = pad_words(batch, lengths)
        if "labels" in padded:
            padded["labels"][padded["attention_mask"] == 0] = IGNORE_INDEX
        return {name: torch.from_numpy(values) for name, values in padded.items()}
