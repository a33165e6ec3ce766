"""Plugging the kernels into the model's table of operations."""

from importlib import import_module
from typing import Any

from ..models.ops import KERNELS

_MODULES = {
    "encoder_ops": ("bilstm", "character_cnn", "dropout"),
    "crf_ops": ("crf_loss", "viterbi", "marginals"),
}


def install_kernels() -> None:
    """Fill `KERNELS`. numba is imported only when an operation first runs."""

    def lazy(module: str, name: str) -> Any:
        def first_call(*args: Any) -> Any:
            KERNELS[name] = getattr(import_module(f"{__package__}.{module}"), name)
            return KERNELS[name](*args)

        return first_call

    KERNELS.update({name: lazy(module, name) for module, names in _MODULES.items() for name in names})
