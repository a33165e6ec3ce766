"""Where the sequences of a batch lie, so that no step computes on padding."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .ops import to_array
from .word_ids import CHAR_WIDTH, MIXERS


class Packing:
    """Sequence `s` consists of the rows `rows[offsets[s]:offsets[s + 1]]` of a flat array."""

    def __init__(self, rows: np.ndarray, offsets: np.ndarray) -> None:
        self.rows, self.offsets = rows, offsets

    @classmethod
    def from_lengths(cls, lengths: np.ndarray) -> Self:
        """Lay sequences end to end."""
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(np.arange(offsets[-1]), offsets)

    @classmethod
    def from_mask(cls, mask: torch.Tensor | None, batch: int, width: int) -> Self:
        """Take each row of a flattened `(batch, width)` array as a sequence, less the positions that `mask` hides."""
        rows = np.arange(batch * width) if mask is None else to_array(mask.bool()).ravel().nonzero()[0]
        return cls(rows, rows.searchsorted(np.arange(0, batch * width + 1, width) if width else np.zeros(batch + 1)))

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each sequence's length."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def longest_first(self) -> np.ndarray:
        """The numbers of the sequences that are not empty, by falling length."""
        return np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]

    @cached_property
    def by_time(self) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """The order of a `PackedSequence`: the rows, the sequence of each, and how many sequences each step has."""
        lengths = self.lengths[self.longest_first]
        sequences = np.repeat(self.longest_first, lengths)
        steps = np.arange(len(sequences)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        order = np.argsort(steps, kind="stable")
        return self.rows[(self.offsets[sequences] + steps)[order]], sequences[order], np.bincount(steps).tolist()


# From a padded batch to its distinct words and its sentences, and back.


class DocumentWords(NamedTuple):
    """The sentences of `layout`, which `places` spells in the rows of `char_ids`, and each sentence's document."""

    char_ids: np.ndarray
    places: np.ndarray
    layout: Packing
    documents: np.ndarray

    def in_company(self) -> np.ndarray:
        """Say for each sentence whether its document has another."""
        _, numbers = np.unique(self.documents, return_inverse=True)
        return np.bincount(numbers, self.layout.lengths > 0)[numbers] > 1


class PackedBatch:
    """The words of a padded batch: `index` spells the sentences of `layout` in the distinct words' ids."""

    def __init__(
        self, vector_ids: Tensor, char_ids: Tensor | None, attention_mask: Tensor | None, position_ids: Tensor | None
    ) -> None:
        self.shape = vector_ids.shape
        if len(self.shape) != 2:
            raise ValueError(f"ids must have shape (batch, length), not {tuple(self.shape)}")
        if attention_mask is not None and attention_mask.shape != self.shape:
            raise ValueError(f"attention_mask must have shape {tuple(self.shape)}, not {tuple(attention_mask.shape)}")
        padded = Packing.from_mask(attention_mask, *self.shape)
        self._rows, offsets = padded.rows, padded.offsets
        if position_ids is not None:
            offsets = np.union1d(offsets, np.flatnonzero(self.take(position_ids) == 0))
        self.layout = Packing(np.arange(len(self._rows)), offsets)

        vectors = self.take(vector_ids)
        characters = np.zeros((len(vectors), CHAR_WIDTH), np.int64)
        if char_ids is not None and len(vectors):
            characters = self.take(char_ids, CHAR_WIDTH)
        keys = characters @ MIXERS[1:] + vectors * MIXERS[0]
        _, first, index = np.unique(keys, return_index=True, return_inverse=True)
        self.vector_ids, self.char_ids, self.index = (
            torch.as_tensor(each, device=vector_ids.device) for each in (vectors[first], characters[first], index)
        )

    def take(self, values: Tensor, *inner: int) -> np.ndarray:
        """Give the integers of a padded tensor that belong to words."""
        if values.shape != (*self.shape, *inner):
            raise ValueError(f"expected a tensor of shape {(*self.shape, *inner)}, not {tuple(values.shape)}")
        return to_array(values.long()).reshape(self.shape.numel(), *inner)[self._rows]

    def words(self, document_ids: Tensor) -> DocumentWords:
        """Give what document context needs. Each sentence is in the document of its first word, within its row."""
        ids = np.unique(self.take(document_ids), return_inverse=True)[1]
        firsts = self.layout.offsets[:-1].clip(max=len(ids) - 1)
        documents = ids[firsts] * self.shape[0] + self._rows[firsts] // self.shape[1]
        return DocumentWords(to_array(self.char_ids), to_array(self.index), self.layout, documents)

    def pad(self, values: Tensor) -> Tensor:
        """Give one row of `values` a word as `(batch, length, ...)`, with zeros for padding."""
        if len(self._rows) < self.shape.numel():
            rows = torch.as_tensor(self._rows, device=values.device)
            values = values.new_zeros(self.shape.numel(), *values.shape[1:]).index_copy(0, rows, values)
        return values.view(*self.shape, *values.shape[1:])
