"""Opening a text file, however it was compressed and encoded."""

import codecs
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeVar

import chardet
import smart_open

from ..messages import InputError, get_logger

logger = get_logger(__name__)

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BLOCK = 1 << 16
_MORE_BLOCKS = 16
_OTHER_COMPRESSIONS = (".zst", ".lz4", ".7z", ".rar")


@contextmanager
def open_text(path: str | os.PathLike[str] | BinaryIO, encoding: str | None = None) -> Iterator[TextIO]:
    """Stream a file as text with `\\n` line ends. Its suffix gives the compression, and its bytes the encoding.

    Bytes that cannot be decompressed or decoded raise `InputError`, even while the caller is reading. In place of
    a path it takes standard input's bytes, which are UTF-8 unless `encoding` says otherwise.
    """
    stream = None
    if not isinstance(path, str | os.PathLike):
        stream, path, encoding = path, "standard input", encoding or "utf-8"
    if Path(path).suffix.lower() in _OTHER_COMPRESSIONS:
        raise InputError(f"{path}: unpack it first; only {', '.join(COMPRESSION_SUFFIXES)} are read as they are")
    try:
        with stream or smart_open.open(Path(path).absolute(), "rb") as file:
            # A pipe cannot be read a second time.
            raw = file if encoding or file.seekable() else io.BytesIO(file.read())
            encoding = encoding or _detect_encoding(raw, path)
            with io.TextIOWrapper(raw, _codec(encoding)) as text:
                yield text
    except UnicodeError as error:
        if isinstance(error, UnicodeEncodeError):
            raise
        raise InputError(
            f"{_undecodable_place(path, str(encoding))}: not {encoding} text; name its encoding with --encoding"
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if Path(path).suffix not in COMPRESSION_SUFFIXES or getattr(error, "errno", None):
            raise  # the caller's or the system's own error
        raise InputError(f"{path}: cannot be decompressed: {error}") from error


def _detect_encoding(raw: BinaryIO, path: str | os.PathLike[str]) -> str:
    # ASCII says nothing about the encoding, and a file may hold megabytes of it before its first accent.
    blocks = (block for block in iter(lambda: raw.read(_BLOCK) + raw.readline(_BLOCK), b"") if not block.isascii())
    sample = next(blocks, b"")
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")["encoding"] or "utf-8"
    if not encoding.lower().startswith("utf"):
        if _is_western(sample + b"".join(islice(blocks, _MORE_BLOCKS))):
            logger.info("%s: read as %s (--encoding names another)", path, encoding)
        else:
            encoding = "utf-8"  # which is refused at the first line that is not
    raw.seek(0)
    return encoding


def _is_western(sample: bytes) -> bool:
    """Nearly any bytes are Windows-1252, and chardet is unsure of every encoding where tags outweigh the words.

    Western accents mostly stand alone. Other scripts, and damaged UTF-8, have their bytes beyond ASCII in runs.
    """
    runs = re.findall(rb"[\x80-\xff]+", sample)
    in_runs = sum(len(run) for run in runs if len(set(run)) > 1)
    valid = sum(len(run) for run in runs if run.decode(errors="ignore").encode() == run)
    total = sum(map(len, runs))
    return 2 * valid <= total and (2 * in_runs <= total or in_runs < 8)


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike `codecs.lookup`, this also refuses codecs such as hex
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None


def _undecodable_place(path: str | os.PathLike[str], encoding: str) -> str:
    """Text is decoded a block at a time, so the line at fault takes a second reading."""
    if not Path(path).is_file() or codecs.lookup(encoding).name in ("utf-16", "utf-32"):
        return str(path)
    with smart_open.open(Path(path).absolute(), encoding=encoding, errors="replace") as lines:
        return next((f"{path}:{number}" for number, line in enumerate(lines, 1) if "\ufffd" in line), str(path))


# Files inside zip and tar archives, which are named as if the archive were a folder.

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
