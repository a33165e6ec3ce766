"""The lines of a file or a pipe, a block at a time and as soon as they are there."""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..data.files import COMPRESSION_SUFFIXES, open_text
from ..data.readers.formats import JSON_START
from ..data.tagged import DOCUMENT_COLUMNS, WORD_COLUMNS
from ..messages import InputError
from .column_stream import ColumnStream, is_column_file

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


# What there is to tag in a stream of lines: plain text, JSON Lines or columns.

_SUFFIXES = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".conll", ".conllu", ".iob", ".iob2", ".bio", ".bioes", ".bmes"], "columns"),
}
_TABLES = (".csv", ".parquet", ".xlsx")
# Files that were joined keep their byte-order marks.
_BOM = re.compile("\ufeff(?![\t ])")


class Item(NamedTuple):
    """A text or the words of a sentence, with what is needed to write it back as it came."""

    content: str | list[str]
    record: str | None = None
    with_tags: Callable[[list[str]], str] | None = None
    # Of a sentence, where its source marks documents.
    document: int | str | None = None


class Fields(NamedTuple):
    """The field or column to read, and the field to add. Whatever is None takes its default."""

    text: str | None = None
    output: str | None = None

    def added_to(self, content: str | list[str]) -> str:
        return self.output or ("entities" if isinstance(content, str) else "predicted_tags")


# None marks the end of what has arrived, at which the items so far should be answered.
_Lines = Iterable[tuple[int, str] | None]


def kind_by_suffix(path: Path) -> str | None:
    suffix = (path.with_suffix("") if path.suffix in COMPRESSION_SUFFIXES else path).suffix.lower()
    if suffix in _TABLES:
        raise InputError(f"{path}: a table; save it as JSON Lines, or give --input lines to tag each line as a text")
    return _SUFFIXES.get(suffix)


def kind_by_lines(name: str, lines: list[str]) -> str:
    if JSON_START.match("\n".join(lines[:20])):
        return "jsonl"
    return "columns" if is_column_file(name, lines) else "lines"


def read_items(name: str, blocks: Iterable[list[str]], kind: str, fields: Fields) -> Iterator[list[Item]]:
    """Give the items that each block of lines completes. Those before a fault are given before it is raised."""
    read = {"lines": _texts, "paragraphs": _paragraphs, "whole": _whole, "jsonl": _records, "columns": _sentences}[kind]
    items: list[Item] = []
    try:
        for item in chain(read(name, _numbered(blocks), fields), [None]):
            if item is not None:
                items.append(item)
            elif items:
                yield items
                items = []
    except InputError:
        yield items
        raise


def by_document(blocks: Iterable[list[Item]]) -> Iterator[list[Item]]:
    """Hold back the last document of each block, until it has ended."""
    held: list[Item] = []
    try:
        for items in blocks:
            whole = 0
            for item in items:
                if held and item.document != held[-1].document:
                    whole = len(held)
                held.append(item)
            whole = whole if held and held[-1].document is not None else len(held)
            if whole:
                yield held[:whole]
                del held[:whole]
    except InputError:
        yield held
        raise
    yield held


def _numbered(blocks: Iterable[list[str]]) -> _Lines:
    first = 1
    for lines in blocks:
        yield from enumerate((line[1:] if _BOM.match(line) else line for line in lines), first)
        yield None
        first += len(lines)


def _texts(name: str, lines: _Lines, fields: Fields) -> Iterator[Item | None]:
    return (each and Item(each[1]) for each in lines)


def _whole(name: str, lines: _Lines, fields: Fields) -> Iterator[Item | None]:
    yield Item("\n".join(line for _, line in filter(None, lines)))


def _paragraphs(name: str, lines: _Lines, fields: Fields) -> Iterator[Item | None]:
    paragraph: list[str] = []
    for each in chain(lines, [(0, "")]):
        if each is None:
            yield None
        elif each[1].strip():
            paragraph.append(each[1])
        elif paragraph:
            yield Item("\n".join(paragraph))
            paragraph = []


def _records(name: str, lines: _Lines, fields: Fields) -> Iterator[Item | None]:
    field = fields.text
    for each in lines:
        if each is None:
            yield None
        elif line := each[1].strip():
            where, record = f"{name}:{each[0]}", None
            with suppress(ValueError, RecursionError):
                record = json.loads(line)
            if not isinstance(record, dict):
                raise InputError(f"{where}: not one JSON object on a line of its own: {line[:60]!r}")
            titles = {} if field else {title.lower(): title for title in record}
            field = field or next((titles[title] for title in ("text", *WORD_COLUMNS) if title in titles), "text")
            if field not in record:
                raise InputError(f"{where}: has no field {field!r}; --text-field can name one of {list(record)[:20]}")
            content = "" if record[field] is None else record[field]
            if not isinstance(content, str | list) or (isinstance(content, list) and set(map(type, content)) - {str}):
                raise InputError(f"{where}: {field!r} is neither a text nor a list of words")
            if (added := fields.added_to(content)) in record:
                raise InputError(f"{where}: already has a field {added!r}; name another with --output-field")
            document = next((record[name] for name in DOCUMENT_COLUMNS if record.get(name) is not None), None)
            is_marked = document is not None and not isinstance(content, str)
            yield Item(content, record=line, document=str(document) if is_marked else None)


def _sentences(name: str, lines: _Lines, fields: Fields) -> Iterator[Item | None]:
    stream = ColumnStream(name, fields.text, fields.added_to([]))
    waiting: list[str] = []
    for each in chain(lines, [None]):
        if each is not None:
            waiting.append(each[1])
            continue
        yield from (Item(each[0], None, *each[1:]) for each in stream.add(waiting))
        yield None
        waiting = []
    yield from (Item(each[0], None, *each[1:]) for each in stream.close())
