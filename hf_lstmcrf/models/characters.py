"""The character encoder: a convolution of width 3 with max pooling (Ma and Hovy, 2016), and the word's shape."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .backend import at_least_float32, full_precision, to_array, use_kernels
from .spelling import ALPHABET, SHAPES

SHAPE_SIZE = 16


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, ids: np.ndarray) -> Tensor:
        from .character_kernels import forward

        out = torch.from_numpy(forward(to_array(table), ids))
        ctx.ids = ids
        ctx.save_for_backward(table, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple:
        from .character_kernels import backward

        table, out = map(to_array, ctx.saved_tensors)
        return torch.from_numpy(backward(table, ctx.ids, out, to_array(by_out))), None


class CharacterEncoder(nn.Module):
    """Turns rows of `spell` into vectors of `filters + SHAPE_SIZE` numbers."""

    def __init__(self, size: int, filters: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(ALPHABET, size)
        self.windows = nn.Linear(size, 3 * filters, bias=False)
        self.shapes = nn.Embedding(SHAPES, SHAPE_SIZE)

    def forward(self, char_ids: Tensor) -> Tensor:
        """Encode `(words, WIDTH)` ids."""
        shapes = nn.functional.embedding(char_ids[:, 0], self.shapes.weight)
        if use_kernels(at_least_float32(shapes)):
            from .character_kernels import forward, renumber

            # Only the characters in use are projected.
            used, ids = renumber(to_array(char_ids), ALPHABET)
            table = at_least_float32(self._table(torch.from_numpy(used)))
            pooled = _Pool.apply(table, ids) if table.requires_grad else torch.from_numpy(forward(to_array(table), ids))
        else:
            table = self._table(torch.arange(ALPHABET, device=char_ids.device))
            windows = table[char_ids[:, :-2], 0] + table[char_ids[:, 1:-1], 1] + table[char_ids[:, 2:], 2]
            past_end = char_ids[:, 2:] == 0
            past_end[:, 0] = False
            pooled = windows.masked_fill(past_end[..., None], -torch.inf).max(1).values
        return torch.cat([pooled.tanh().to(shapes.dtype), shapes], 1)

    def _table(self, ids: Tensor) -> Tensor:
        embedded = nn.functional.embedding(ids, self.embeddings.weight)
        with full_precision(ids):
            return nn.functional.linear(embedded, self.windows.weight).view(len(ids), 3, -1)
