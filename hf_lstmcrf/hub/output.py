"""Writing a model folder so that a crash never damages the model that it replaces."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..messages import InputError


def check_output(folder: Path, overwrite: bool, model_type: str) -> None:
    """Refuse, before any work, a folder that cannot or must not take a model of `model_type`."""
    place = folder.resolve()
    _settle(place)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        config = folder / "config.json"
        if not config.is_file() or f'"model_type": "{model_type}"'.encode() not in config.read_bytes():
            raise InputError(f"{folder} holds files that are not a model of this kind; choose an empty or new folder")
        if not overwrite:
            raise InputError(f"{folder} already holds a model; pass --overwrite to replace it")
    if place.is_mount() or Path.cwd().is_relative_to(place):
        raise InputError(f"{folder} is a mount point or holds the current folder; choose a new folder inside it")
    place.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(place.parent, os.W_OK):
        raise InputError(f"{folder} cannot be written: {place.parent} is read-only")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes `folder`'s place once it is whole. Other files in `folder` stay."""
    folder = folder.resolve()
    fresh, old = _beside(folder)
    _settle(folder)
    fresh.mkdir(parents=True)
    try:
        yield fresh
        if folder.exists():
            written = {path.name for path in fresh.iterdir()}
            shutil.copytree(
                folder,
                fresh,
                symlinks=True,
                dirs_exist_ok=True,
                ignore=lambda at, _: written if Path(at) == folder else (),
            )
            folder.rename(old)
        fresh.rename(folder)
    finally:
        _settle(folder)


def _beside(folder: Path) -> tuple[Path, Path]:
    return folder.parent / f"{folder.name}.lstmcrf-new", folder.parent / f"{folder.name}.lstmcrf-old"


def _settle(folder: Path) -> None:
    """Finish or clear away what a save left behind, wherever it stopped."""
    fresh, old = _beside(folder)
    if fresh.exists() and old.exists():  # only between the two renames, when the new model is whole
        fresh.rename(folder)
    for leftover in (old, fresh):
        if leftover.exists():
            shutil.rmtree(leftover)


@contextmanager
def claim_output(folder: Path, overwrite: bool, model_type: str) -> Iterator[None]:
    """Hold `folder` for one run, from before its work until after `replacing` has saved its model."""
    check_output(folder, overwrite, model_type)
    yield
