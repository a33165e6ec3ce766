"""The table of formats. A file is recognised by its content, since tagged files go by every name."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from ...messages import InputError, get_logger
from ..files import is_archive, open_text
from ..tagged import JSON_START, MAX_LINE_CHARACTERS, ReadOptions, TaggedText, UntaggedError
from .arrow import read_parquet
from .brat import annotations_of, read_brat
from .columns import NotColumnsError, read_columns
from .delimited import read_table
from .docbin import read_docbin
from .json_records import read_json
from .pubtator import PUBTATOR_START, read_pubtator
from .seq_files import SEQ_SUFFIXES, read_seq_files
from .webanno import WEBANNO_START, read_webanno

logger = get_logger(__name__)

_SUSPICIOUS_SENTENCE_WORDS = 1_000
_SAMPLE_ROWS = 30
_ZIP_AND_XLS_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XML_START = re.compile(r"\s*<(\?xml|!DOCTYPE)", re.IGNORECASE)
# Concatenated files keep their byte-order marks.
_INNER_BOM = re.compile("^\ufeff(?![\t ])", re.MULTILINE)


class InputFile(ExitStack):
    """A file that is read on demand and only once, so that it may be a pipe. Use either `text` or `lines`."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__()
        self.path, self.name, self.options = path, str(path), options

    @cached_property
    def signature(self) -> bytes:
        """The first bytes of a regular file. A pipe has none, since they could not be read again."""
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as file:
            return file.read(8)

    @cached_property
    def head(self) -> str:
        """The first million characters or so."""
        return self._read_block()

    @cached_property
    def text(self) -> str:
        """The whole text."""
        return _INNER_BOM.sub("", self.head + self._stream.read())

    @cached_property
    def lines(self) -> list[str]:
        """All lines, without their ends."""
        lines: list[str] = []
        block = self.head
        while block:
            if "\0" in block:
                number = len(lines) + block.count("\n", 0, block.index("\0")) + 1
                raise InputError(f"{self.name}:{number}: binary data, not text; for UTF-16, give --encoding utf-16-le")
            new_lines = (_INNER_BOM.sub("", block) if "\ufeff" in block else block).removesuffix("\n").split("\n")
            if len(longest := max(new_lines, key=len)) > MAX_LINE_CHARACTERS:
                number = len(lines) + new_lines.index(longest) + 1
                raise InputError(f"{self.name}:{number}: a line of more than {MAX_LINE_CHARACTERS:,} characters")
            lines += new_lines
            block = self._read_block()
        # Python's csv module on Windows ends a line with \r\r\n, which was read as two line ends.
        if {"\r", "\r\n"} <= set(self._stream.newlines or ()) and 3 * lines.count("") >= len(lines):
            return "\n".join(lines).replace("\n\n", "\n").split("\n")
        return lines

    @cached_property
    def _stream(self) -> TextIO:
        return self.enter_context(open_text(self.path, self.options.encoding))

    def _read_block(self) -> str:
        return self._stream.read(MAX_LINE_CHARACTERS) + self._stream.readline(MAX_LINE_CHARACTERS + 1)


def _is_parquet(file: InputFile) -> bool:
    return file.signature.startswith(b"PAR1\x15") or file.path.suffix == ".parquet"


def _is_docbin(file: InputFile) -> bool:
    return file.signature.startswith(b"\x78\x9c") or file.path.suffix == ".spacy"  # the header of zlib


def _is_json(file: InputFile) -> bool:
    return bool(JSON_START.match(file.head)) or (file.path.suffix in (".json", ".jsonl") and "{" in file.head)


def _read_columns(file: InputFile) -> TaggedText:
    try:
        if _XML_START.match(file.head):
            raise NotColumnsError(f"{file.name}: is XML")
        return read_columns(file.name, file.lines, file.options)
    except NotColumnsError as error:
        start = file.head.lstrip()[:80]
        advice = f"The file starts {start!r}, which is none of the formats that are read: {', '.join(FORMATS)}"
        raise (UntaggedError if error.has_one_column else InputError)(f"{error}. {advice}") from error


# The readers, in the order in which they are tried. Each returns None for a file of another format. Binary formats
# come first, since the others decode the file. Column files have no signature, and come last.
FORMATS: dict[str, Callable[[InputFile], TaggedText | None]] = {
    "Parquet": lambda file: read_parquet(file.path, file.options) if _is_parquet(file) else None,
    "spaCy's DocBin": lambda file: read_docbin(file.path) if _is_docbin(file) else None,
    "brat": lambda file: read_brat(path, file.options) if (path := annotations_of(file.path)) else None,
    "seq.in with seq.out": lambda file: (
        read_seq_files(file.path, file.options) if file.name.endswith(SEQ_SUFFIXES) else None
    ),
    "WebAnno TSV 3": lambda file: (
        read_webanno(file.name, file.lines, file.options) if WEBANNO_START.match(file.head) else None
    ),
    "PubTator": lambda file: read_pubtator(file.name, file.lines) if PUBTATOR_START.match(file.head) else None,
    "JSON and JSON Lines": lambda file: read_json(file.name, file.text, file.options) if _is_json(file) else None,
    "CSV and TSV": lambda file: read_table(file.name, file.lines, file.options),
    "columns and CoNLL-U": _read_columns,
}


def read_file(path: Path, options: ReadOptions) -> TaggedText:
    """Read a file of any format in `FORMATS`.

    Raises:
        InputError: If the file is malformed. It is an `UntaggedError` if the file has words but no tags.
    """
    with InputFile(path, options) as file:
        if file.signature.startswith(_ZIP_AND_XLS_SIGNATURES) or is_archive(path):
            raise InputError(f"{path}: a workbook or an archive; save the sheet as CSV, or unpack the archive")
        text = next(filter(None, (read(file) for read in FORMATS.values())))
    if not isinstance(text.line_numbers[0], int):  # read as one word a row
        text = _split_sentence_rows(text)
        if len(text.words) == 1 and len(text.words[0]) > _SUSPICIOUS_SENTENCE_WORDS:
            logger.warning("%s: has neither blank lines nor sentence ids, so it is one sentence", path)
    return text


def _split_sentence_rows(text: TaggedText) -> TaggedText:
    """Make each row a sentence, if most rows hold several words and as many tags with spaces between them."""

    def split_cells(sentences: list[list[str]]) -> Iterator[list[str]]:
        # PaddleNLP separates them with \x02.
        return (cell.replace("\x02", " ").split() for cells in sentences for cell in cells)

    sample = list(islice(zip(split_cells(text.words), split_cells(text.tags), strict=True), _SAMPLE_ROWS))
    if 2 * sum(1 < len(tags) == len(words) for words, tags in sample) <= len(sample):
        return text
    documents = text.documents and [
        number for number, rows in zip(text.documents, text.words, strict=True) for _ in rows
    ]
    return replace(
        text,
        words=list(split_cells(text.words)),
        tags=list(split_cells(text.tags)),
        line_numbers=list(map(int, chain(*text.line_numbers))),
        documents=documents,
    )
