"""The numba kernels for the CPU. No checkpoint carries this code.

The `*_kernels` modules take and return arrays, and import no torch. The `*_ops` modules bind them to torch.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

_OPERATIONS = {
    "encoder_ops": ("bilstm", "character_cnn", "compose_words", "dequantize_rows", "dropout"),
    "crf_ops": ("crf_loss", "viterbi", "marginals"),
}


def install_kernels() -> None:
    """Register the kernels in the model's table of operations. numba is imported only when one first runs."""
    from ..models.ops import KERNELS

    def import_on_first_call(module: str, name: str) -> Callable[..., Any]:
        def first_call(*args: Any) -> Any:
            KERNELS[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return KERNELS[name](*args)

        return first_call

    for module, names in _OPERATIONS.items():
        KERNELS.update({name: import_on_first_call(module, name) for name in names})
