"""Dropout, by a kernel where there is one."""

from typing import Any

import torch
from torch import Tensor, nn

from .backend import to_array, use_kernels


def _dropped(values: Tensor, seed: int, share: float) -> Tensor:
    from .dropout_kernels import drop

    return torch.from_numpy(drop(to_array(values).ravel(), seed, share).reshape(values.shape))


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, share: float) -> Tensor:
        ctx.draw = int(torch.randint(2**32, ())), share
        return _dropped(values, *ctx.draw)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        return _dropped(gradient, *ctx.draw), None


def dropout(values: Tensor, share: float) -> Tensor:
    """Zero `share` of the values, drawn with torch's generator, and scale up the rest."""
    return _Dropout.apply(values, share) if use_kernels(values) else nn.functional.dropout(values, share)
