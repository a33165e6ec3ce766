"""Open files as bytes or text, whatever their compression and encoding.

A file inside a zip or tar archive is named as if the archive were a folder: `glove.6B.zip/glove.6B.50d.txt`.
"""

import codecs
import io
import lzma
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, TextIO, TypeVar

import chardet
import fsspec
from fsspec.compression import compr
from fsspec.utils import infer_compression

from ..messages import InputError, get_logger

logger = get_logger(__name__)

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
STANDARD_INPUT = "standard input"

# The encodings that editors and spreadsheets save. Rarer ones would only draw wrong guesses on small files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("iso8859-2", "iso8859-7", "koi8-r", "gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
# A file may hold megabytes of ASCII before its first accent.
_SAMPLE_BYTES = 1 << 24
_MAX_SPOOL_MEMORY = 1 << 24
_UNSUPPORTED_SUFFIXES = (".zst", ".lz4", ".7z", ".rar")
_ARCHIVE_NAME = re.compile(r".*\.(zip|tgz|tar(\.\w+)?)", re.IGNORECASE)
_NOT_DATA = re.compile(r"(^|/)(\.[^/]|__MACOSX/|(readme|licen[cs]e)(\.\w+)?$)", re.IGNORECASE)
_UNPACKING_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)

_Item = TypeVar("_Item")


@contextmanager
def open_text(path: str | os.PathLike[str] | BinaryIO, encoding: str | None = None) -> Iterator[TextIO]:
    """Stream a file as text with `\\n` line ends.

    Args:
        path: A file, which may be compressed or lie in an archive; or the bytes of standard input.
        encoding: The encoding. By default it is detected for a file, and UTF-8 for standard input.

    Raises:
        InputError: If the bytes cannot be unpacked or decoded, also while the caller is reading.
    """
    if not isinstance(path, str | os.PathLike):
        with decode_stream(path, STANDARD_INPUT, encoding or "utf-8") as text:
            yield text
        return
    with open_bytes(Path(path)) as file, decode_stream(file, str(path), encoding) as text:
        yield text


@contextmanager
def decode_stream(file: BinaryIO, name: str, encoding: str | None = None) -> Iterator[TextIO]:
    """Wrap the bytes of the file `name` as text, in `encoding` or else the detected one. See `open_text`."""
    with ExitStack() as stack:
        if encoding is None:
            if not file.seekable():  # detection reads ahead, and a pipe cannot be rewound
                file = stack.enter_context(_spool(file))
            encoding = _detect_encoding(file, name)
        text = stack.enter_context(io.TextIOWrapper(file, _codec_name(encoding)))
        try:
            yield text
        except UnicodeEncodeError:
            raise  # from the caller's output
        except UnicodeError as error:
            location = f"{name}:{_first_undecodable_line(text)}" if text.seekable() else name
            raise InputError(f"{location}: not {encoding} text; name its encoding with --encoding") from error


def _detect_encoding(file: BinaryIO, name: str) -> str:
    """Return chardet's answer for a seekable file, and rewind the file."""
    options: dict[str, Any] = {"include_encodings": _ENCODINGS, "no_match_encoding": "utf-8"}
    encoding = chardet.detect(file.read(_SAMPLE_BYTES), max_bytes=_SAMPLE_BYTES, **options)["encoding"]
    file.seek(0)
    if encoding in (None, "ascii"):
        return "utf-8"
    if not encoding.lower().startswith("utf"):
        logger.warning("%s: read as %s (--encoding names another)", name, encoding)
    return encoding


def _codec_name(encoding: str) -> str:
    """Return the codec for an encoding. For UTF-8 it is the one that drops a byte-order mark."""
    try:
        "".encode(encoding)  # unlike `codecs.lookup`, this also refuses codecs such as hex
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None


def _first_undecodable_line(text: io.TextIOWrapper) -> int:
    """Return the line of a decoding error. Text is decoded in blocks, so this takes a second reading."""
    text.seek(0)
    text.reconfigure(errors="replace")
    try:
        return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
    except UnicodeError:  # UTF-16 without a byte-order mark
        return 1


@contextmanager
def _spool(file: BinaryIO) -> Iterator[Any]:
    """Yield a copy of a stream that is cheap to rewind: in memory if it is small, and otherwise on disk."""
    with SpooledTemporaryFile(_MAX_SPOOL_MEMORY) as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Stream the bytes of a file, which may be compressed or lie in an archive.

    Raises:
        InputError: If the file cannot be unpacked, also while the caller is reading, or the archive lacks it.
    """
    with ExitStack() as stack:
        if archive_path := archive_around(path):
            archive = stack.enter_context(_open_archive(archive_path))
            file = stack.enter_context(archive.open(path.relative_to(archive_path).as_posix()))
        else:
            file = stack.enter_context(path.open("rb"))
        yield stack.enter_context(_decompress(file, path))


def compression_of(path: Path) -> str | None:
    """Return fsspec's name for the compression that the suffix of `path` stands for, if any."""
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        supported = ", ".join(COMPRESSION_SUFFIXES)
        raise InputError(f"{path}: cannot be unpacked; unpack it first, as only {supported} are read directly")
    if suffix == ".tgz":
        return "gzip"
    return infer_compression(path.name) if suffix in COMPRESSION_SUFFIXES else None


@contextmanager
def _decompress(file: BinaryIO, path: Path) -> Iterator[Any]:
    if compression := compression_of(path):
        with _report_unpacking_errors(path), compr[compression](file, mode="rb") as unpacked:
            yield unpacked
    else:
        yield file


@contextmanager
def _report_unpacking_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNPACKING_ERRORS as error:
        if getattr(error, "errno", None):
            raise  # the operating system's error, not damaged data
        raise InputError(f"{path}: cannot be unpacked: {error}") from error


def is_archive(path: Path) -> bool:
    """Return whether `path` is named like a zip or tar archive."""
    return bool(_ARCHIVE_NAME.fullmatch(path.name)) and not path.is_dir()


def archive_around(path: Path) -> Path | None:
    """Return the archive that a path such as `glove.6B.zip/glove.6B.50d.txt` leads into, if any."""
    return next((parent for parent in path.parents if is_archive(parent) and parent.exists()), None)


def files_in(path: Path) -> list[Path]:
    """Return the sorted files under a folder or in an archive, without hidden files, READMEs and licences.

    Any other path is returned as the only item.

    Raises:
        InputError: If no file remains.
    """
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in _walk(path, set())]
    elif is_archive(path):
        with _open_archive(path) as archive:
            names = list(archive.members)
    else:
        return [path]
    return [path / name for name in sorted(_data_file_names(path, names))]


def read_members(
    path: Path, select: Callable[[list[Path]], list[Path]], read: Callable[[Path, BinaryIO], Iterator[_Item]]
) -> Iterator[_Item]:
    """Read many files of an archive, which is opened only once.

    Args:
        path: The archive.
        select: Takes the paths of `files_in(path)`, and returns those to read, in the same order.
        read: Takes a member's path and its decompressed bytes, and yields the items to pass on.
    """
    with _open_archive(path) as archive:
        # Every seek backwards in a compressed tar unpacks it from its start. So members are read in stored order, and
        # are copied for the encoding detector to rewind.
        for member in select([path / name for name in _data_file_names(path, list(archive.members))]):
            with ExitStack() as stack:
                file = stack.enter_context(archive.open(member.relative_to(path).as_posix()))
                if archive.is_tar:
                    file = stack.enter_context(_spool(file))
                yield from read(member, stack.enter_context(_decompress(file, member)))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield the files under a folder. Unlike `rglob`, follow links to folders, but enter none twice."""
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.name.startswith(".") and entry.resolve() not in visited:
            yield from _walk(entry, visited)


def _data_file_names(path: Path, names: list[str]) -> list[str]:
    if names := [name for name in names if not _NOT_DATA.search(name)]:
        return names
    raise InputError(f"{path} holds no files to read")


class _Archive:
    """An open zip or tar archive. `members` maps its files' normalised names to their stored names, in stored order."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self.is_tar = path.suffix.lower() != ".zip"
        if self.is_tar:
            self._filesystem = fsspec.filesystem("tar", fo=file, compression=compression_of(path))
        else:
            self._filesystem = fsspec.filesystem("zip", fo=file)
        self._filesystem.ls("")  # fills `dir_cache`; `find` would lose the stored order
        self.members = {
            PurePosixPath(name.lstrip("/")).as_posix(): name
            for name, info in self._filesystem.dir_cache.items()
            if info["type"] == "file" and not info.get("linkname")
        }

    def open(self, name: str) -> Any:
        if name not in self.members:
            raise InputError(f"{self.path} has no file {name}; it has {', '.join(list(self.members)[:10])}")
        try:
            return self._filesystem.open(self.members[name])
        except RuntimeError as error:  # a password, or a compression method that Python lacks
            raise InputError(f"{self.path}: cannot be unpacked: {error}") from error


@contextmanager
def _open_archive(path: Path) -> Iterator[_Archive]:
    with path.open("rb") as file, _report_unpacking_errors(path):
        yield _Archive(path, file)
