"""Where the sequences of a batch lie, so that no step computes on padding."""

from functools import cached_property
from typing import Self

import numpy as np
import torch

from .backend import count_parts, to_array


class Layout:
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

    def split(self, grain: int) -> list[np.ndarray]:
        """Give `offsets` in one piece a thread, each of at least about `grain` rows."""
        parts = count_parts(len(self.rows), grain)
        if parts == 1:
            return [self.offsets]
        cuts = self.offsets.searchsorted(np.linspace(0, len(self.rows), parts + 1))
        return [self.offsets[cuts[part] : cuts[part + 1] + 1] for part in range(parts)]
