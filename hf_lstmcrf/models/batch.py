"""Batches without padding: where each sequence lies, its distinct words, and what its documents say about each word.

This file imports no torch, so that `Tagger` can use it without.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .schemes import States
from .splitter import index_words
from .word_ids import CASE_SHAPES, CHAR_WIDTH, HASH_MULTIPLIERS, caseless_hashes

if TYPE_CHECKING:
    from torch import Tensor

# Document context adjusts a word if, somewhere in its document, its probability of being in an entity is above this.
_MIN_ENTITY_PROBABILITY = 0.03
# The number of pools of label marginals. One more pool, for the word itself, holds state marginals.
_LABEL_POOLS = 7
# Keeps the logarithm and the square root of a probability away from 0.
_EPSILON = 1e-3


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
        rows = np.arange(batch * width) if mask is None else mask.bool().numpy(force=True).ravel().nonzero()[0]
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

    def __init__(self, shape: Any, attention_mask: Tensor | None) -> None:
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
        return ids.long().numpy(force=True).reshape(self.shape.numel(), *inner)[self.layout.rows]

    def pad(self, values: Tensor) -> Tensor:
        """Return `values` `(words, ...)` as `(batch, length, ...)`, with zeros at masked positions."""
        if len(self.layout.rows) < self.shape.numel():
            padded = values.new_zeros(self.shape.numel(), *values.shape[1:])
            padded[self.layout.rows] = values
            values = padded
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


def context_feature_names(states: Sequence[Any], labels: Sequence[Any]) -> list[tuple[int, Any]]:
    """Return a distinct name for each column of `context_features`, given names for two states a label."""
    blocks = [states, labels, CASE_SHAPES, states, *[labels] * _LABEL_POOLS]
    return [(block, name) for block, names in enumerate(blocks) for name in names]


def num_context_features(num_labels: int) -> int:
    """Return the width of `context_features`."""
    return len(context_feature_names(range(2 * num_labels), range(num_labels)))


def context_features(
    marginals: np.ndarray, states: States, keys: np.ndarray, lengths: np.ndarray, documents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the words that document context adjusts `(rows,)`, and the network's input for them `(rows, features)`.

    The marginals of a first decoding are pooled over words of a document that are alike in some way: the same name,
    the same phrase, the same neighbour.

    Args:
        marginals: `(words, states)`, float32.
        states: The CRF's states.
        keys: `(words, 2)`, from `context_keys`.
        lengths: `(sentences,)`.
        documents: `(sentences,)`, each sentence's document id.
    """
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    word, shape, document = keys[:, 0], keys[:, 1], documents[sentence] * HASH_MULTIPLIERS[0]
    word_in_document = document + word
    is_entity = np.einsum("ws,s->w", marginals, states.is_inside.astype(np.float32)) > _MIN_ENTITY_PROBABILITY
    is_candidate = np.isin(word_in_document, word_in_document[is_entity])
    rows = np.flatnonzero(is_candidate & has_other_sentences(documents, lengths > 0)[sentence])

    # The keys of the words before and after each row, which are 0 beyond the sentence.
    others = (rows + np.array([[-1], [1]])).clip(0, len(keys) - 1)
    before, after = keys[others] * ((sentence[others] == sentence[rows]) & (others != rows))[..., None]
    centre, left, right = word[rows], before[:, 0] * HASH_MULTIPLIERS[1], after[:, 0] * HASH_MULTIPLIERS[2]
    shapes = before[:, 1] * HASH_MULTIPLIERS[3] + after[:, 1] * HASH_MULTIPLIERS[4]
    pool_keys = [centre + left, centre + right, centre + shapes, left, right, shapes + shape[rows], 0]

    num_labels, num_states = len(states.legal_labels) - 1, marginals.shape[1]
    state_marginals = np.zeros((len(rows), 2 * num_labels), np.float32)
    state_marginals[:, :num_states] = marginals[rows]
    label_marginals = state_marginals[:, :num_labels].copy()
    label_marginals[:, states.state_to_label[num_labels:]] += state_marginals[:, num_labels:num_states]
    columns = [
        state_marginals,
        np.log(label_marginals + _EPSILON) / 4,
        shape[rows, None] == CASE_SHAPES,
        _leave_one_out_pool(state_marginals, word_in_document[rows]),
        *(_leave_one_out_pool(label_marginals, document[rows] + key) for key in pool_keys),
    ]
    return rows, np.concatenate(columns, 1, dtype=np.float32)


def context_keys(char_ids: np.ndarray) -> np.ndarray:
    """Return `(words, 2)`: a hash of each word that ignores its case, and its shape."""
    return np.stack([caseless_hashes(char_ids), char_ids[:, 0]], 1)


def _leave_one_out_pool(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return, for each row of `values`, the square root of a smoothed mean over the other rows with the same key.

    The sum of `n` other rows is divided by `n + 1`, which shrinks the mean of a small group towards 0.
    """
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    cells = groups[:, None] * values.shape[1] + np.arange(values.shape[1])
    sums = np.bincount(cells.ravel(), values.ravel()).astype(np.float32).reshape(-1, values.shape[1])
    means = sums.take(groups, 0)
    means -= values  # in place from here on: a long document's arrays are slow to allocate
    means /= sizes.astype(np.float32)[groups, None]
    np.maximum(means, 0, out=means)
    means += _EPSILON
    np.sqrt(means, out=means)
    means -= _EPSILON**0.5
    return means
