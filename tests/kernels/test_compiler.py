"""The kernels on each target of numba, and their cache on disk."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

from hf_lstmcrf.kernels import compiler

CHECK_TARGET = Path(__file__).with_name("check_target.py")
HOST = {name for name, present in get_host_cpu_features().items() if present}


def run_python(*arguments, folder=None, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | settings
    result = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def copied_kernels(tmp_path):
    """A copy of the kernels as a top-level package, which imports quickly and has a cache of its own."""
    ignore = shutil.ignore_patterns("__pycache__")
    return Path(shutil.copytree(Path(compiler.__file__).parent, tmp_path / "copied", ignore=ignore))


def test_the_host():
    expected = {"lanes": 16 if "avx512f" in HOST else 8, "used_int16": "avx2" in HOST}
    assert runpy.run_path(str(CHECK_TARGET))["check_target"]() == expected


@pytest.mark.skipif("avx512f" not in HOST, reason="without AVX-512, this target is the host's or cannot run")
def test_avx2_only():
    target = run_python(CHECK_TARGET, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx,+avx2,+fma")
    assert target == {"lanes": 8, "used_int16": True}


def test_a_generic_cpu_with_the_jit_disabled():
    target = run_python(CHECK_TARGET, NUMBA_CPU_NAME="generic", NUMBA_DISABLE_JIT="1")
    assert target == {"lanes": 8, "used_int16": False}


def test_the_kernels_run_without_avx_and_without_torch(copied_kernels):
    script = """
import json, sys, numpy
from copied import compiler, crf_kernels, input_kernels, lstm_kernels, matrix_kernels, skipgram_kernels
ones = numpy.ones((3, 3), "f")
print(json.dumps([compiler.HAS_INT16, int(matrix_kernels.matmul(ones, ones, True).sum()), "torch" in sys.modules]))
"""
    assert run_python("-c", script, folder=copied_kernels.parent, NUMBA_ENABLE_AVX="0") == [False, 27, False]


def test_a_stale_or_damaged_cache_is_rebuilt(copied_kernels):
    (copied_kernels / "constant.py").write_text("VALUE = 1")
    (copied_kernels / "reader.py").write_text(
        "from .compiler import kernel\nfrom .constant import VALUE\n@kernel\ndef read():\n    return VALUE"
    )

    def value_and_cache_hits():
        script = "from copied.reader import read; print([read(), len(read.stats.cache_hits)])"
        return run_python("-B", "-c", script, folder=copied_kernels.parent)

    assert value_and_cache_hits() == [1, 0]
    (copied_kernels / "constant.py").write_text("VALUE = 2")
    assert value_and_cache_hits() == [2, 0]
    (cached,) = (copied_kernels / "__pycache__").iterdir()
    content = cached.read_bytes()
    cached.write_bytes(content[:500] + bytes(500) + content[1000:])
    assert value_and_cache_hits() == [2, 0]
    assert value_and_cache_hits() == [2, 1]
