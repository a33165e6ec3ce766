"""Opening a text file, however it was compressed and encoded."""

import codecs
import io
import logging
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet
import smart_open

from ..errors import InputError

logger = logging.getLogger(__name__)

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
