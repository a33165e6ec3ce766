"""Writing a model folder so that a crash never damages the model that it replaces."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


def check_output(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work, a folder that cannot or must not be written."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if folder.exists() and any(folder.iterdir()):
        if not (folder / "config.json").exists():
            raise InputError(f"{folder} holds files that are not a model; choose an empty or new folder")
        if not overwrite:
            raise InputError(f"{folder} already holds a model; pass --overwrite to replace it")
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes `folder`'s place once it is whole. Other files in `folder` stay."""
    folder = folder.resolve()
    fresh, old = (folder.with_name(f"{folder.name}.{suffix}") for suffix in ("saving", "replaced"))
    shutil.rmtree(fresh, ignore_errors=True)
    fresh.mkdir(parents=True)
    yield fresh
    if folder.exists():
        written = {path.name for path in fresh.iterdir()}
        shutil.copytree(
            folder, fresh, symlinks=True, dirs_exist_ok=True, ignore=lambda at, _: written if Path(at) == folder else ()
        )
        shutil.rmtree(old, ignore_errors=True)
        folder.rename(old)
    fresh.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
