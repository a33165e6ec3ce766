"""The lines of a file or a pipe, a block at a time and as soon as they are there."""

import codecs
import io
import re
import sys
from collections.abc import Generator
from pathlib import Path

from tqdm import tqdm

from ..data.text import COMPRESSION_SUFFIXES, open_text
from ..errors import InputError

STANDARD_INPUT = "standard input"

# Bytes: about one pass of the network.
_BLOCK = 1 << 19
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def read_blocks(
    path: Path | None, encoding: str | None = None, *, progress: bool = False
) -> Generator[list[str], None, None]:
    """Give lists of whole lines, without their ends, from a file or else standard input."""
    is_file = path is not None and path.is_file()
    size = path.stat().st_size if path and is_file and path.suffix not in COMPRESSION_SUFFIXES else None
    # To detect the encoding of a pipe is to wait for its end.
    encoding = encoding or (None if is_file else "utf-8")
    with (
        open_text(path or sys.stdin.buffer, encoding) as file,
        tqdm(desc="Tagging", total=size, unit="B", unit_scale=True, delay=1, disable=None if progress else True) as bar,
    ):
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(file.encoding)("surrogateescape"), True)
        # A pipe gives what it has: a full buffer if its writer is quick, and one line if it is slow.
        read = file.buffer.read if is_file else file.buffer.read1  # type: ignore[attr-defined]
        unfinished: list[str] = []
        count, data = 0, b"more"
        while data:
            text = decoder.decode(data := read(_BLOCK), final=not data)
            fault = _NOT_TEXT.search(text)
            *lines, rest = text[: fault.start() if fault else None].split("\n")
            if lines:
                lines[0], unfinished = "".join([*unfinished, lines[0]]), []
            unfinished.append(rest)
            if not data and not fault and any(unfinished):
                lines.append("".join(unfinished))
            if lines:
                yield lines
            count += len(lines)
            if fault:
                cause = f"not {file.encoding.removesuffix('-sig')} text; name its encoding with --encoding"
                if fault[0] == "\0":
                    cause = "binary data, not text; for UTF-16, give --encoding utf-16-le"
                raise InputError(f"{path or STANDARD_INPUT}:{count + 1}: {cause}")
            bar.update(len(data))
