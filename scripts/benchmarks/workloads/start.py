"""A whole process that tags one line, against one that only imports torch and transformers' model class."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..harness import Row, Setup, export_onnx, interleaved_medians, python_process, tag_command

ONNX_PAGE = Path(__file__).parents[3] / "docs" / "onnx.md"


def rows(setup: Setup) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(setup, f"{folder}/onnx")
        snippet = (
            ONNX_PAGE.read_text("utf-8").split("```python\n")[1].split("```")[0].replace("my-onnx", f"{folder}/onnx")
        )
        Path(folder, "line.txt").write_text("Ida flew to Riga.\n")
        runners = {
            "tag": tag_command(setup, Path(folder, "line.txt")),
            "imports": python_process("-c", "import torch; from transformers import PreTrainedModel"),
            "help": python_process(Path(sys.executable).with_name("hf-lstmcrf"), "--help"),
            "onnx": python_process("-c", snippet),
        }
        runners["tag"]()  # the first run of an install compiles the kernels
        timings = interleaved_medians("Start-up", runners, 2 * setup.repeats - 1)
    yield Row("tag, one line", "the imports", timings["tag"], timings["imports"], 3)
    yield Row("--help", "the imports", timings["help"], timings["imports"], 10)
    yield Row("ONNX, the documented snippet", "the imports", timings["onnx"], timings["imports"])
