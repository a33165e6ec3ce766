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

# A sentence as `load_tagged` returns it: "tokens", "tags" and perhaps "document_id". Rehearsal text also has
# "num_known_labels", as in the model's `forward`.
TaggedRow = Mapping[str, Any]


def checked_tags(row: TaggedRow) -> Any:
    """Return a row's tags, after checking that they are one name (or None) a word."""
    if "tokens" not in row or "tags" not in row or not set(map(type, row["tags"])) <= {str, type(None)}:
        raise ValueError('each row needs "tokens" and "tags", with tags as names: pass the data through load_tagged')
    if len(row["tokens"]) != len(row["tags"]):
        raise ValueError(f"{len(row['tokens'])} words but {len(row['tags'])} tags: {row['tokens'][:8]}")
    return row["tags"]


def label_ids(rows: Sequence[TaggedRow], labels: Sequence[str]) -> np.ndarray:
    """Return the rows' tags end to end as ids, `(words,)`, with -100 for an unknown tag."""
    ids: dict[str | None, int] = {None: IGNORE_INDEX} | {label: index for index, label in enumerate(labels)}
    try:
        return np.fromiter(map(ids.__getitem__, chain.from_iterable(map(checked_tags, rows))), np.int64)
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
        # Every epoch brings the same words, so each is encoded once: `_cache[name][_cache_rows[word]]`.
        self._cache_rows: dict[str, int] = {}
        self._cache = self.tokenizer.encode_words([])

    def __call__(self, rows: Sequence[TaggedRow]) -> dict[str, torch.Tensor]:
        """Return the model's inputs, each `(batch, length, ...)`, or `(1, words, ...)` with `flatten`."""
        lengths = np.array([len(row["tokens"]) for row in rows])
        batch = self._encode(list(chain.from_iterable(row["tokens"] for row in rows)))
        if "tags" in rows[0]:
            batch["labels"] = label_ids(rows, self.labels)
        if any("num_known_labels" in row for row in rows):
            batch["num_known_labels"] = np.repeat(
                [row.get("num_known_labels", len(self.labels)) for row in rows], lengths
            )
        if self.flatten:
            batch["position_ids"] = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
            return {name: torch.from_numpy(values[None]) for name, values in batch.items()}

        padded = pad_words(batch, lengths)
        if "labels" in padded:
            padded["labels"][padded["attention_mask"] == 0] = IGNORE_INDEX
        return {name: torch.from_numpy(values) for name, values in padded.items()}

    def _encode(self, words: list[str]) -> dict[str, np.ndarray]:
        """Return what `tokenizer.encode_words` does, through the cache."""
        if new_words := [word for word in dict.fromkeys(words) if word not in self._cache_rows]:
            start, end = len(self._cache_rows), len(self._cache_rows) + len(new_words)
            for name, values in self.tokenizer.encode_words(new_words).items():
                if end > len(self._cache[name]):
                    self._cache[name] = np.resize(self._cache[name], (2 * end, *values.shape[1:]))
                self._cache[name][start:end] = values
            self._cache_rows.update(zip(new_words, range(start, end), strict=True))
        index = np.fromiter(map(self._cache_rows.__getitem__, words), np.int64, len(words))
        return {name: values[index] for name, values in self._cache.items()}
