"""Telling a file's format by its content, since tagged files go by every name."""

import logging
import re
from pathlib import Path
from typing import TextIO

from ..errors import InputError
from .arrow import read_parquet
from .columns import read_columns
from .json_files import read_json
from .tables import read_table
from .tagged import MAX_LINE_CHARACTERS, ReadOptions, TaggedText
from .text import open_text

logger = logging.getLogger(__name__)

_SUSPICIOUS_WORDS = 1_000
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'[\s\[]*\{\s*"[^"\n]*"\s*:|\s*(\[\s*){1,2}"([^"\\\n]|\\.)*+"\s*,\s*\{')
# Files that were joined keep their byte-order marks.
_INNER_BOM = re.compile("^\ufeff(?![\t ])", re.MULTILINE)


def read_file(path: Path, options: ReadOptions) -> TaggedText:
    """Read a file of any format."""
    signature = b""
    if path.is_file():  # a pipe cannot be read a second time
        with path.open("rb") as raw:
            signature = raw.read(5)
    if signature.startswith(_ARCHIVES):
        raise InputError(f"{path}: a workbook or an archive; save the sheet as CSV, or unpack the archive")
    if signature == b"PAR1\x15" or path.suffix == ".parquet":
        return read_parquet(path, options)
    with open_text(path, options.encoding) as file:
        start = _read_block(file)
        if _JSON.match(start) or (path.suffix in (".json", ".jsonl") and "{" in start):
            return read_json(str(path), _INNER_BOM.sub("", start + file.read()), options)
        lines = _read_lines(str(path), start, file)
    text = read_table(str(path), lines, options) or read_columns(str(path), lines, options)
    if len(text.words) == 1 and len(text.words[0]) > _SUSPICIOUS_WORDS:
        logger.warning("%s: has neither blank lines nor sentence ids, so it is one sentence", path)
    return text


def _read_block(file: TextIO) -> str:
    return file.read(MAX_LINE_CHARACTERS) + file.readline(MAX_LINE_CHARACTERS + 1)


def _read_lines(name: str, block: str, file: TextIO) -> list[str]:
    lines: list[str] = []
    while block:
        if "\0" in block:
            number = len(lines) + block.count("\n", 0, block.index("\0")) + 1
            raise InputError(f"{name}:{number}: binary data, not text; for UTF-16, give --encoding utf-16-le")
        new = (_INNER_BOM.sub("", block) if "\ufeff" in block else block).removesuffix("\n").split("\n")
        if len(longest := max(new, key=len)) > MAX_LINE_CHARACTERS:
            number = len(lines) + new.index(longest) + 1
            raise InputError(f"{name}:{number}: a line of more than {MAX_LINE_CHARACTERS:,} characters")
        lines += new
        block = _read_block(file)
    return lines
