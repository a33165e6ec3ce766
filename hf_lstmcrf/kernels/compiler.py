"""How kernels are compiled: numba's options, the target's vector features, and the cache on disk."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core import config
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

# numba's target is not always the host: see NUMBA_CPU_NAME, NUMBA_CPU_FEATURES and NUMBA_ENABLE_AVX.
_TARGET = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = set(_TARGET[2].split(","))
# float32 values in one vector register.
LANES = 16 if "+avx512f" in _FEATURES else 8
# Whether the target has the int16 multiply-add instruction of the quantized matrix product.
HAS_INT16 = ("+avx512bw" if LANES == 16 else "+avx2") in _FEATURES
HAS_MASKED_LOADS = "+avx" in _FEATURES
# float32 values in all vector registers together. ARM has twice the registers of SSE.
REGISTER_FILE = 512 if LANES == 16 else 64 if _TARGET[0].startswith("x86") and not HAS_MASKED_LOADS else 128

# Fused multiply-add is allowed. NaN and infinity keep their meaning.
FAST_MATH = ("contract", "nsz")
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "fastmath": set(FAST_MATH)}

_SOURCES = sorted((file.name, file.read_bytes()) for file in files(__package__).iterdir() if file.name.endswith(".py"))
_SOURCE_DIGEST = sha256(repr((_SOURCES, numba.__version__)).encode()).digest()


class _CheckedCache(FunctionCache):
    """One file for each signature and target, whose checksum covers its content and every source file of this folder.

    numba's own cache checks only the file that defines a kernel, though the machine code includes the functions and
    constants that it imports. It also loads damaged files.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._stem = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def _path(self, signature: Any) -> Path:
        key = sha256(repr((signature, _TARGET, sys.implementation.cache_tag)).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._stem}-{key}.nbc")

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            content = self._path(signature).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:32], content[32:]
        if checksum != sha256(_SOURCE_DIGEST + payload).digest():
            return None
        # numba's own cache would first import all that compiling needs, which takes a third of a start-up.
        rtsys.initialize(target_context)
        return self._impl.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        payload, path = dumps(self._impl.reduce(compiled)), self._path(signature)
        temporary = path.with_suffix(f".{uuid4().hex[:8]}.tmp")
        with suppress(OSError):  # on a full disk, the next process compiles again
            try:
                temporary.write_bytes(sha256(_SOURCE_DIGEST + payload).digest() + payload)
                os.replace(temporary, path)
            finally:
                temporary.unlink(missing_ok=True)


class _Dispatcher(CPUDispatcher):
    """Compiles even under NUMBA_DISABLE_JIT, because the vector intrinsics have no meaning in plain Python."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
            try:
                return super().compile(signature)
            finally:
                config.DISABLE_JIT = disabled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, to run without the GIL, and cache the machine code on disk."""
    dispatcher = _Dispatcher(function, locals={}, targetoptions=dict(_OPTIONS))
    with suppress(RuntimeError):  # neither the install folder nor the user's cache is writable
        dispatcher._cache = _CheckedCache(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it. It cannot allocate, and so pays for no reference counts."""
    return _Dispatcher(function, locals={}, targetoptions={**_OPTIONS, "forceinline": True, "_nrt": False})
