"""Files inside zip and tar archives, which are named as if the archive were a folder."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import smart_open

from ..errors import InputError

_ARCHIVE = re.compile(r".*\.(zip|tgz|tar(\.\w+)?)", re.IGNORECASE)
_NOT_DATA = re.compile(r"(^|/)(\.[^/]|__MACOSX/|(readme|licen[cs]e)(\.\w+)?$)", re.IGNORECASE)

_Item = TypeVar("_Item")


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.fullmatch(path.name)) and not path.is_dir()


def archive_around(path: Path) -> Path | None:
    """Give the archive that a path such as `glove.6B.zip/glove.6B.50d.txt` leads into."""
    return next((parent for parent in path.parents if is_archive(parent) and parent.exists()), None)


def files_in(path: Path) -> list[Path]:
    """Give the files under a folder or in an archive, but no hidden file, README or licence. A file gives itself."""
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in _walk(path, set())]
    elif is_archive(path):
        with _open_archive(path) as (members, _):
            names = list(members)
    else:
        return [path]
    return [path / name for name in sorted(_data_names(path, names))]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Unlike `rglob`, follow links to folders, but enter none twice."""
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.name.startswith(".") and entry.resolve() not in seen:
            yield from _walk(entry, seen)


def _data_names(path: Path, names: list[str]) -> list[str]:
    if names := [name for name in names if not _NOT_DATA.search(name)]:
        return names
    raise InputError(f"{path} holds no files to read")


def read_members(archive: Path, read: Callable[[Path, Any], Iterator[_Item]]) -> Iterator[_Item]:
    """Call `read` on the path and the bytes of each of `files_in(archive)`, with one opening of the archive."""
    with _open_archive(archive) as (members, extract):
        # In stored order, since every step back in a compressed tar unpacks it from its start.
        for name in _data_names(archive, list(members)):
            with extract(members[name]) as file:
                yield from read(archive / name, smart_open.compression.compression_wrapper(file, "rb", filename=name))


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Stream a file, which may be compressed or lie in an archive."""
    if not (archive := archive_around(path)):
        with _unpacking(path), smart_open.open(path.absolute(), "rb") as file:
            yield file
        return
    with _open_archive(archive) as (members, extract):
        if (name := path.relative_to(archive).as_posix()) not in members:
            raise InputError(f"{archive} has no file {name}; it has {', '.join(list(members)[:10])}")
        with extract(members[name]) as file:
            yield smart_open.compression.compression_wrapper(file, "rb", filename=name)


@contextmanager
def _open_archive(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield the members by name, and the function that opens one."""
    with _unpacking(path):
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                yield {each.filename: each for each in zipped.infolist() if not each.is_dir()}, zipped.open
        else:
            with tarfile.open(path) as tar:
                yield {Path(each.name).as_posix(): each for each in tar if each.isfile()}, tar.extractfile


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
        OSError,
        ImportError,
    ) as error:
        if getattr(error, "errno", None):
            raise  # the system's own error
        raise InputError(f"{path}: cannot be unpacked: {error}") from error
