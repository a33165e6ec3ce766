"""Telling a file's format by its content, since tagged files go by every name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from ...messages import InputError, get_logger
from ..files import is_archive, open_text
from ..tagged import MAX_LINE_CHARACTERS, ReadOptions, TaggedText
from .arrow import read_parquet
from .columns import read_columns
from .delimited import read_table
from .json_records import read_json

logger = get_logger(__name__)

_SUSPICIOUS_WORDS = 1_000
_SAMPLE = 30
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(r'[\s\[]*\{\s*"[^"\n]*"\s*:|\s*(\[\s*){1,2}"([^"\\\n]|\\.)*+"\s*,\s*\{|\s*(\[\s*){2,3}"')
# Files that were joined keep their byte-order marks.
_INNER_BOM = re.compile("^\ufeff(?![\t ])", re.MULTILINE)


def read_file(path: Path, options: ReadOptions) -> TaggedText:
    """Read a file of any format."""
    signature = b""
    if path.is_file():  # a pipe cannot be read a second time
        with path.open("rb") as raw:
            signature = raw.read(5)
    if signature.startswith(_ARCHIVES) or is_archive(path):
        raise InputError(f"{path}: a workbook or an archive; save the sheet as CSV, or unpack the archive")
    if signature == b"PAR1\x15" or path.suffix == ".parquet":
        return read_parquet(path, options)
    with open_text(path, options.encoding) as file:
        start = _read_block(file)
        if JSON_START.match(start) or (path.suffix in (".json", ".jsonl") and "{" in start):
            return read_json(str(path), _INNER_BOM.sub("", start + file.read()), options)
        lines = _read_lines(str(path), start, file)
    text = read_table(str(path), lines, options) or read_columns(str(path), lines, options)
    if not isinstance(text.places[0], int):  # a word a row
        text = _split_cells(text)
    if len(text.words) == 1 and len(text.words[0]) > _SUSPICIOUS_WORDS:
        logger.warning("%s: has neither blank lines nor sentence ids, so it is one sentence", path)
    return text


def _split_cells(text: TaggedText) -> TaggedText:
    """Where most words and their tags are equally long lists with spaces between, make each row a sentence."""

    def split(rows: list[list[str]]) -> Iterator[list[str]]:
        return (cell.replace("\x02", " ").split() for row in rows for cell in row)  # PaddleNLP parts them with \x02

    first = list(islice(zip(split(text.words), split(text.tags), strict=True), _SAMPLE))
    if 2 * sum(1 < len(tags) == len(words) for words, tags in first) <= len(first):
        return text
    words, tags, places = list(split(text.words)), list(split(text.tags)), list(map(int, chain(*text.places)))
    documents = text.documents and [own for own, rows in zip(text.documents, text.words, strict=True) for _ in rows]
    return replace(text, words=words, tags=tags, places=places, documents=documents)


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
    # Python's csv module on Windows ends a line with \r\r\n, which was read as two ends.
    if {"\r", "\r\n"} <= set(file.newlines or ()) and 3 * lines.count("") >= len(lines):
        return "\n".join(lines).replace("\n\n", "\n").split("\n")
    return lines
