"""The table of hot operations. Each is portable torch, which the installed package replaces by a CPU kernel."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

import numpy as np
import torch

# By the operation's name. It stays empty where this code runs without the hf-lstmcrf package.
KERNELS: dict[str, Callable[..., Any]] = {}


def operation(portable: Callable[..., Any]) -> Any:
    """Run a function's kernel in its place, if there is one and the first argument is a CPU tensor below float64."""

    @wraps(portable)
    def dispatch(tensor: torch.Tensor, *args: Any) -> Any:
        takes_kernel = tensor.is_cpu and tensor.dtype != torch.float64
        return (KERNELS.get(portable.__name__, portable) if takes_kernel else portable)(tensor, *args)

    return dispatch


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Give a contiguous array on the host, which shares the tensor's memory where it can."""
    return np.ascontiguousarray(tensor.numpy(force=True))


def at_least_float32(tensor: torch.Tensor) -> torch.Tensor:
    """Widen half precision, in which long sums lose their digits."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()


def full_precision(tensor: torch.Tensor) -> AbstractContextManager:
    """Turn autocast off on `tensor`'s device."""
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()
