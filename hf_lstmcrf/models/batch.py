"""From a padded batch to its distinct words and its sentences, and back."""

import numpy as np
import torch
from torch import Tensor

from .backend import to_array
from .context import Words
from .layout import Layout
from .spelling import MIXERS, WIDTH


class Batch:
    """The words of a padded batch: `index` spells the sentences of `layout` in the distinct words' ids."""

    def __init__(
        self, vector_ids: Tensor, char_ids: Tensor | None, attention_mask: Tensor | None, position_ids: Tensor | None
    ) -> None:
        self.shape = vector_ids.shape
        if len(self.shape) != 2:
            raise ValueError(f"ids must have shape (batch, length), not {tuple(self.shape)}")
        if attention_mask is not None and attention_mask.shape != self.shape:
            raise ValueError(f"attention_mask must have shape {tuple(self.shape)}, not {tuple(attention_mask.shape)}")
        padded = Layout.from_mask(attention_mask, *self.shape)
        self._rows, offsets = padded.rows, padded.offsets
        if position_ids is not None:
            offsets = np.union1d(offsets, np.flatnonzero(self.take(position_ids) == 0))
        self.layout = Layout(np.arange(len(self._rows)), offsets)

        vectors = self.take(vector_ids)
        characters = np.zeros((len(vectors), WIDTH), np.int64)
        if char_ids is not None and len(vectors):
            characters = self.take(char_ids, WIDTH)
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

    def words(self, document_ids: Tensor) -> Words:
        """Give what document context needs. Each sentence is in the document of its first word, within its row."""
        ids = np.unique(self.take(document_ids), return_inverse=True)[1]
        firsts = self.layout.offsets[:-1].clip(max=len(ids) - 1)
        documents = ids[firsts] * self.shape[0] + self._rows[firsts] // self.shape[1]
        return Words(to_array(self.char_ids), to_array(self.index), self.layout, documents)

    def pad(self, values: Tensor) -> Tensor:
        """Give one row of `values` a word as `(batch, length, ...)`, with zeros for padding."""
        if len(self._rows) < self.shape.numel():
            rows = torch.as_tensor(self._rows, device=values.device)
            values = values.new_zeros(self.shape.numel(), *values.shape[1:]).index_copy(0, rows, values)
        return values.view(*self.shape, *values.shape[1:])
