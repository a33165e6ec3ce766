"""The table of hot operations. Each is portable torch, which the installed package replaces by a CPU kernel."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

import numpy as np
import torch

# Kernels by their operation's name. It stays empty where this code runs without the hf-lstmcrf package.
KERNELS: dict[str, Callable[..., Any]] = {}


def operation(portable: Callable[..., Any]) -> Any:
    """Decorate a function so that its kernel runs instead, if its first argument is a CPU tensor below float64."""

    @wraps(portable)
    def dispatch(tensor: torch.Tensor, *args: Any) -> Any:
        use_kernel = tensor.is_cpu and tensor.dtype != torch.float64
        return (KERNELS.get(portable.__name__, portable) if use_kernel else portable)(tensor, *args)

    return dispatch


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Return a contiguous numpy array, which shares the tensor's memory where it can."""
    return np.ascontiguousarray(tensor.numpy(force=True))


def at_least_float32(tensor: torch.Tensor) -> torch.Tensor:
    """Return a half-precision tensor as float32, since long sums lose accuracy in it, and others unchanged."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()


def full_precision(tensor: torch.Tensor) -> AbstractContextManager:
    """Return a context in which autocast is off on `tensor`'s device."""
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()
