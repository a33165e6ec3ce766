"""Batches without padding: where each sequence lies, and the distinct words that the sequences consist of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .ops import to_array
from .splitter import index_words
from .word_ids import CHAR_WIDTH, HASH_MULTIPLIERS


class Packing:
    """The layout of sequences in a flat array: sequence `s` has the rows `rows[offsets[s]:offsets[s + 1]]`."""

    def __init__(self, rows: np.ndarray, offsets: np.ndarray) -> None:
        self.rows, self.offsets = rows, offsets

    @classmethod
    def from_lengths(cls, lengths: np.ndarray) -> Self:
        """Return the layout of sequences that are concatenated."""
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(np.arange(offsets[-1]), offsets)

    @classmethod
    def from_mask(cls, mask: Tensor | None, batch: int, width: int) -> Self:
        """Return the layout of a flattened `(batch, width)` array: one sequence a row, without masked positions."""
        rows = np.arange(batch * width) if mask is None else to_array(mask.bool()).ravel().nonzero()[0]
        return cls(rows, rows.searchsorted(np.arange(0, batch * width + 1, width) if width else np.zeros(batch + 1)))

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length of each sequence."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def longest_first(self) -> np.ndarray:
        """The indices of the non-empty sequences, by descending length."""
        return np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]

    @cached_property
    def by_time(self) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """The time-major order of a `PackedSequence`: the rows, the sequence of each row, and the batch sizes."""
        lengths = self.lengths[self.longest_first]
        sequences = np.repeat(self.longest_first, lengths)
        steps = np.arange(len(sequences)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        order = np.argsort(steps, kind="stable")
        return self.rows[(self.offsets[sequences] + steps)[order]], sequences[order], np.bincount(steps).tolist()


class Padding:
    """Converts between padded tensors `(batch, length, ...)` and flat ones with one row a word."""

    def __init__(self, shape: torch.Size, attention_mask: Tensor | None) -> None:
        if len(shape) != 2:
            raise ValueError(f"ids must have shape (batch, length), not {tuple(shape)}")
        if attention_mask is not None and attention_mask.shape != shape:
            raise ValueError(f"attention_mask must have shape {tuple(shape)}, not {tuple(attention_mask.shape)}")
        self.shape, self.layout = shape, Packing.from_mask(attention_mask, *shape)

    def unpad(self, name: str, ids: Tensor, *inner: int) -> np.ndarray:
        """Return the unmasked entries of `ids` `(batch, length, *inner)` as `(words, *inner)`. Errors use `name`."""
        if ids.shape != (*self.shape, *inner):
            raise ValueError(f"{name} must have shape {(*self.shape, *inner)}, not {tuple(ids.shape)}")
        if ids.is_floating_point() and ids.numel():  # an empty list becomes a float tensor
            raise ValueError(f"{name} must be integers, not {ids.dtype}")
        return to_array(ids.long()).reshape(self.shape.numel(), *inner)[self.layout.rows]

    def pad(self, values: Tensor) -> Tensor:
        """Return `values` `(words, ...)` as `(batch, length, ...)`, with zeros at masked positions."""
        if len(self.layout.rows) < self.shape.numel():
            rows = torch.as_tensor(self.layout.rows, device=values.device)
            values = values.new_zeros(self.shape.numel(), *values.shape[1:]).index_copy(0, rows, values)
        return values.view(*self.shape, *values.shape[1:])


def has_other_sentences(documents: Sequence[int] | np.ndarray, is_counted: np.ndarray | None = None) -> np.ndarray:
    """Return for each sentence whether its document has two or more sentences, of those that `is_counted` marks."""
    _, index = np.unique(documents, return_inverse=True)
    return np.bincount(index, is_counted)[index] > 1


@dataclass
class PackedBatch:
    """The encoder's input: sentences without padding, in which each distinct word is stored once.

    Attributes:
        vector_ids: `(distinct words,)`.
        char_ids: `(distinct words, CHAR_WIDTH)`.
        index: `(words,)`, each word's index among the distinct words.
        layout: Where each sentence lies in `index`.
        documents: `(sentences,)`, each sentence's document id, or None to tag sentence by sentence.
        piece_ids: `(distinct words, tokenizers * PIECE_WIDTH)`, or None without subword vectors.
    """

    vector_ids: np.ndarray
    char_ids: np.ndarray
    index: np.ndarray
    layout: Packing
    documents: np.ndarray | None = None
    piece_ids: np.ndarray | None = None

    @classmethod
    def from_sentences(
        cls, tokenizer: Any, sentences: Sequence[Sequence[str]], documents: Sequence[int] | np.ndarray | None = None
    ) -> Self:
        """Encode sentences, each a list of words, with an `LstmCrfTokenizer`."""
        layout = Packing.from_lengths(np.fromiter(map(len, sentences), np.int64, len(sentences)))
        distinct, index = index_words(chain.from_iterable(sentences))
        ids = tokenizer.encode_words(distinct)
        document_ids = None if documents is None else np.asarray(documents, np.int64)
        return cls(ids["vector_ids"], ids["char_ids"], index, layout, document_ids, ids.get("piece_ids"))

    @classmethod
    def from_padded(
        cls,
        padding: Padding,
        vector_ids: Tensor,
        char_ids: Tensor | None,
        position_ids: Tensor | None,
        document_ids: Tensor | None,
        pieces: np.ndarray | None = None,
    ) -> Self:
        """Pack the tensors that the model's `forward` takes. `pieces` are its `piece_ids`, already unpadded."""
        rows, offsets = padding.layout.rows, padding.layout.offsets
        if position_ids is not None:
            offsets = np.union1d(offsets, np.flatnonzero(padding.unpad("position_ids", position_ids) == 0))

        vectors = padding.unpad("vector_ids", vector_ids)
        characters = np.zeros((len(rows), CHAR_WIDTH), np.int64)
        if char_ids is not None and len(rows):
            characters = padding.unpad("char_ids", char_ids, CHAR_WIDTH)
        hashes = characters @ HASH_MULTIPLIERS[1:] + vectors * HASH_MULTIPLIERS[0]
        if pieces is not None:  # two long words may differ only between the ends that `char_ids` holds
            hashes = hashes * HASH_MULTIPLIERS[1] + pieces @ np.resize(HASH_MULTIPLIERS, pieces.shape[1]).cumprod()
        _, distinct, index = np.unique(hashes, return_index=True, return_inverse=True)

        documents = None
        if document_ids is not None and len(rows):
            # A sentence is in the document of its first word, and no document spans two rows of the batch.
            ids = np.unique(padding.unpad("document_ids", document_ids), return_inverse=True)[1]
            first_words = offsets[:-1].clip(max=len(rows) - 1)
            documents = ids[first_words] * padding.shape[0] + rows[first_words] // padding.shape[1]
        layout, pieces = Packing(np.arange(len(rows)), offsets), None if pieces is None else pieces[distinct]
        return cls(vectors[distinct], characters[distinct], index, layout, documents, pieces)

    @cached_property
    def has_context(self) -> np.ndarray:
        """`(sentences,)`, true where a sentence's document has several non-empty sentences."""
        if self.documents is None:
            return np.zeros(len(self.layout.lengths), bool)
        return has_other_sentences(self.documents, self.layout.lengths > 0)
