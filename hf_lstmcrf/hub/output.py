"""Saving into a folder so that a crash never mixes two models, and the user's files there are never touched.

A save writes to a hidden subfolder and commits by renaming that. It then deletes the earlier model's files, the config
first, and moves the new ones in, the config last. So the folder loads as the old model, as the new one or not at all,
and the next save can finish a committed one.
"""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from transformers import PreTrainedModel

from ..messages import InputError, get_logger
from .model_files import CONFIG_NAME, ENTRY_MODULES, PACKAGE_CODE, PLOT_NAME, ModelFiles

logger = get_logger(__name__)

_LOCK, _STAGING, _COMMITTED = ".lstmcrf-lock", ".lstmcrf-new", ".lstmcrf-ready"
# In a committed subfolder: the names of the files to delete.
_DELETIONS = ".deletions.json"
# Every process of a distributed script may save to one folder, so a save waits for its turn.
_SAVE_TIMEOUT = 30
# The folders that are locked, each with its thread, which may save there while it holds the lock.
_locked_folders: set[tuple[Path, int]] = set()


def is_first_process() -> bool:
    """Return whether this process saves and pushes: under torchrun, only the first does."""
    # A shell or a job may export RANK alone, and its process then saves like any other.
    is_distributed = "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    return not is_distributed or os.environ.get("RANK", "0") == "0"


@contextmanager
def claim_output(folder: str | PathLike, overwrite: bool, model_type: str) -> Iterator[None]:
    """Hold a folder for one run, from before its work until `replacing` has saved its model.

    Args:
        folder: The output folder. If it is new and the run saves nothing, it is removed again.
        overwrite: Whether a model that is already there may be replaced.
        model_type: That of the model to be saved.

    Raises:
        InputError: If another run holds the folder, or it cannot or must not take the model.
    """
    with ExitStack() as stack:
        stack.enter_context(_write_errors(Path(folder)))
        if is_first_process():
            stack.enter_context(_lock(Path(folder), timeout=0))
            _check_contents(Path(folder), overwrite, model_type)
        yield


@contextmanager
def replacing(folder: str | PathLike, model: Any = None) -> Iterator[Path]:
    """Yield an empty folder to save into. Its files then replace the model in `folder`, unless the block raises.

    Args:
        folder: The model's folder, which may be new.
        model: The model being saved, if a card of the same weights in `folder` should stay.

    Raises:
        InputError: If another run holds the folder, or a file of the user's would be overwritten.
        OSError: If the disk is full.
    """
    folder = Path(folder).absolute()
    if folder.name == _STAGING:  # a part of a larger save
        yield folder
        return
    with ExitStack() as stack:
        stack.enter_context(_write_errors(folder))
        if (folder.resolve(), threading.get_ident()) not in _locked_folders:
            stack.enter_context(_lock(folder, _SAVE_TIMEOUT))
        staging = folder / _STAGING
        staging.mkdir()
        try:
            yield staging
            _commit(folder, model)
        finally:
            _recover(folder)


def save_staged(saved: Any, save: Callable[[Path], Any], folder: str | PathLike) -> tuple[str, ...] | None:
    """Run the `save` function of a model or a tokenizer through `replacing`. Return a tokenizer's saved paths."""
    is_model = isinstance(saved, PreTrainedModel)
    with replacing(folder, saved if is_model else None) as staging:
        paths = save(staging)
        # A tagger and its tokenizer are saved apart, but share code, which must all be of one version.
        written, entry_modules = ModelFiles.in_folder(staging).names, ENTRY_MODULES["lstmcrf"]
        if not is_model or saved.config.model_type == "lstmcrf":
            present = entry_modules & ModelFiles.in_folder(Path(folder)).names
            for name in ModelFiles.in_folder(PACKAGE_CODE).code(present - written) - written:
                shutil.copyfile(PACKAGE_CODE / name, staging / name)
    return paths and tuple(str(Path(folder, Path(path).name)) for path in paths)


@contextmanager
def _lock(folder: Path, timeout: float) -> Iterator[None]:
    """Create and lock a folder, and deal with any save that was killed there."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    # The lock is inside the folder, since a mounted volume's parent is neither shared nor always writable.
    resolved = folder.resolve()
    lock, is_new, key = FileLock(resolved / _LOCK), not resolved.exists(), (resolved, threading.get_ident())
    try:
        resolved.mkdir(parents=True, exist_ok=True)
        if key in _locked_folders:
            raise Timeout(lock.lock_file)
        lock.acquire(timeout=timeout)
    except Timeout:
        raise InputError(f"{folder} is in use by another run; wait for it, or choose another folder") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from error
    _locked_folders.add(key)
    try:
        _recover(resolved)
        yield
    finally:
        _locked_folders.remove(key)
        with suppress(OSError):  # Windows cannot delete an open file; there the release does it
            os.unlink(lock.lock_file)
        lock.release()
        if is_new:
            with suppress(OSError):  # it is not empty
                resolved.rmdir()


@contextmanager
def _write_errors(folder: Path) -> Iterator[None]:
    """Raise `OSError` for a failed write, which safetensors, tokenizers and torch report as other exceptions."""
    try:
        yield
    except (OSError, InputError):
        raise
    except Exception as error:
        if match := re.search(r"([^:(]*) \(os error (\d+)\)", str(error)):
            raise OSError(int(match[2]), match[1].strip(), str(folder)) from error
        if isinstance(error, RuntimeError) and re.search("inline_container.*(failed writ|unexpected pos)", str(error)):
            raise OSError(f"{folder}: a checkpoint could not be written; the disk may be full") from error
        raise


def _check_contents(folder: Path, overwrite: bool, model_type: str) -> None:
    if all(path.name.startswith(".") or path.name == "lost+found" for path in folder.iterdir()):
        return
    files = ModelFiles.in_folder(folder)
    if files.model_type() != model_type:
        raise InputError(f"{folder} holds files that are not a model of this kind; choose an empty or new folder")
    if not overwrite:
        raise InputError(f"{folder} already holds a model; pass --overwrite to replace it")
    package = ModelFiles.in_folder(PACKAGE_CODE)
    names = package.code(ENTRY_MODULES.get(model_type, ())) | ({PLOT_NAME} if model_type == "lstmcrf" else set())
    refuse_conflicts(files, ModelFiles(names, package.locate), folder)


def refuse_conflicts(old: ModelFiles, new: ModelFiles, location: str | Path) -> None:
    """Raise `InputError` if saving `new` to `location` would overwrite one of the user's files among `old`."""
    if names := old.conflicts(new):
        raise InputError(f"{location} holds your own {', '.join(names)}, which the model's would overwrite; rename it")


def _commit(folder: Path, model: Any) -> None:
    """Record what the staged files replace, and make the save final."""
    staging = folder / _STAGING
    old = ModelFiles.in_folder(folder)
    new = ModelFiles(_list_tree(staging), staging.joinpath)
    refuse_conflicts(old, new, folder)
    deletions = sorted(old.stale(new, model) | (old.names & new.names), key=lambda name: (name != CONFIG_NAME, name))
    for name, checksum in old.edited_cards().items():
        if name in deletions:
            kept = shutil.copyfile(folder / name, staging / f"edited-card-{checksum}.md")
            logger.warning(f"{folder / name} has your edits and is outdated: it is kept as {Path(kept).name}")
    (staging / _DELETIONS).write_text(json.dumps(deletions), "utf-8")
    for name in _list_tree(staging) if deletions else ():
        with open(staging / name, "r+b") as file:  # on disk before the earlier model is deleted
            os.fsync(file.fileno())
    for name in old.names & new.names:
        shutil.copymode(folder / name, staging / name)
    staging.rename(folder / _COMMITTED)


def _recover(folder: Path) -> None:
    """Discard a save that was not committed, and finish one that was. Any step may be interrupted and repeated."""
    staging, committed = folder / _STAGING, folder / _COMMITTED
    if staging.exists():
        shutil.rmtree(staging)
    if not committed.exists():
        return
    if (committed / _DELETIONS).exists():
        # The folder may be a download, so the list is not trusted to stay inside it.
        listed, present = json.loads((committed / _DELETIONS).read_bytes()), ModelFiles.in_folder(folder).names
        for name in filter(present.__contains__, listed):
            (folder / name).unlink()
            if "/" in name:
                with suppress(OSError):  # it holds other files
                    (folder / name).parent.rmdir()
        (committed / _DELETIONS).unlink()
    for name in sorted(_list_tree(committed), key=lambda name: (name == CONFIG_NAME, name)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (committed / name).replace(folder / name)
    shutil.rmtree(committed)


def _list_tree(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
