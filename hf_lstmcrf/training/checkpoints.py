"""Where `train_tagger` keeps its checkpoints, and which one it can resume from."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path
from transformers.trainer import TRAINER_STATE_NAME

from ..models.pretrained import fingerprint

_KEY_LENGTH = 12


def run_key(settings: Any, sources: Iterable[Any] = ()) -> str:
    """Return a cache key for a run.

    Args:
        settings: All that defines the run, as values with a stable `repr`.
        sources: Its input paths, Hub ids or models. The key changes when a file does.
    """
    return hashlib.sha256(repr((settings, list(map(_source_signature, sources)))).encode()).hexdigest()[:_KEY_LENGTH]


def _source_signature(source: Any) -> Any:
    """Return a value that changes with a source: a model's hash, or the size and time of each file."""
    if not isinstance(source, str | PathLike):
        model = getattr(source, "model", source)
        return fingerprint(model) if hasattr(model, "state_dict") else source
    path = Path(source).expanduser()
    # A hidden file, such as the lock of an output folder, is no part of a source.
    files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return str(source), [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


def last_complete_checkpoint(folder: Path, required: Iterable[str] = ()) -> Path | None:
    """Return the latest checkpoint that is complete and has the `required` files, and delete any later one."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        with suppress(FileNotFoundError, ValueError):
            json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes())  # Trainer writes this file last
            if all((checkpoint / name).exists() for name in required):
                return checkpoint
        shutil.rmtree(checkpoint, ignore_errors=True)
    return None


def checkpoint_root(output: Path) -> Path:
    """Return the folder that holds a subfolder of checkpoints for each run that saves to `output`.

    It is outside the model's folder, so that the pickles in checkpoints are never published with it: beside that
    folder or, where the parent is read-only as around a container's volume, in the Hugging Face cache.
    """
    output = output.resolve()
    if output.parent.exists() and not os.access(output.parent, os.W_OK):
        return cached_assets_path("hf-lstmcrf", "checkpoints", run_key(str(output)))
    return Path(f"{output}.checkpoints")


def remove_checkpoints(root: Path) -> None:
    """Delete the checkpoints of every run, and nothing else that `root` holds. Logs move to `root/runs`."""
    for run in list(root.glob("[0-9a-f]" * _KEY_LENGTH)):
        # These go first, so that a half-deleted checkpoint is never taken for a whole one.
        for state in list(run.glob(f"*/{TRAINER_STATE_NAME}")):
            state.unlink()
        if (logs := run / "runs").is_dir():  # TensorBoard's
            shutil.copytree(logs, root / "runs", dirs_exist_ok=True)
        shutil.rmtree(run)
    with suppress(OSError):
        root.rmdir()
