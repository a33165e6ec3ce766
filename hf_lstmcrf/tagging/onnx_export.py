"""A folder that tags without torch: the ONNX graph, the tokenizer, and the code that turns words into ids."""

import json
from copy import deepcopy
from pathlib import Path
from shutil import copyfile

from ..messages import InputError
from ..models import splitter, word_ids
from .tagger import Tagger

MODEL_TYPE = "lstmcrf-onnx"


def export(tagger: Tagger, folder: Path) -> None:
    """Write the files into an empty folder."""
    try:
        from .onnx_graph import to_onnx
    except ImportError as error:
        raise InputError(f"exporting needs the package {error.name}: install hf-lstmcrf's onnx extra") from error
    (folder / "model.onnx").write_bytes(to_onnx(deepcopy(tagger.model).float()).SerializeToString())
    tagger.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = {"model_type": MODEL_TYPE, "id2label": tagger.model.config.id2label}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", "utf-8")
    (package := folder / "lstmcrf_inputs").mkdir()
    for module, name in ((word_ids, "__init__"), (splitter, "splitter")):
        copyfile(str(module.__file__), package / f"{name}.py")
