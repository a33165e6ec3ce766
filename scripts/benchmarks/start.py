"""A whole process that tags one line, against one that only imports torch and transformers' model class."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from hf_lstmcrf import Tagger
from hf_lstmcrf.tagging.onnx_export import export

from .measure import Row, Setup, command, tag_command, take_turns

PAGE = Path(__file__).parents[2] / "docs" / "onnx.md"


def rows(setup: Setup) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        export(Tagger.from_pretrained(setup.model), Path(folder))
        snippet = PAGE.read_text("utf-8").split("```python\n")[1].split("```")[0].replace("my-onnx", folder)
        Path(folder, "line.txt").write_text("Ida flew to Riga.\n")
        sides = {
            "tag": tag_command(setup, Path(folder, "line.txt")),
            "imports": command("-c", "import torch; from transformers import PreTrainedModel"),
            "onnx": command("-c", snippet),
        }
        sides["tag"]()  # the first run of an install compiles the kernels
        taken = take_turns("Start-up", sides, 2 * setup.repeats - 1)
    yield Row("tag, one line", "the imports", taken["tag"], taken["imports"], 1)
    yield Row("ONNX, the documented snippet", "the imports", taken["onnx"], taken["imports"])
