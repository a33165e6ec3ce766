"""The input of `tag` and `suggest`: stream the lines of a file or a pipe, and parse them into items to tag."""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..data.files import COMPRESSION_SUFFIXES, STANDARD_INPUT, open_text
from ..data.tagged import DOCUMENT_COLUMNS, JSON_START, WORD_COLUMNS
from ..messages import InputError
from .column_stream import ColumnStream, is_column_file

# One batch for the network: 25,000 words or so. Larger ones are no faster, and take more memory.
_BLOCK_BYTES = 1 << 17
# A null, or a byte that `surrogateescape` could not decode.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_FORMAT_BY_SUFFIX = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".conll", ".conllu", ".conllup", ".cupt", ".iob", ".iob2", ".bio", ".bioes", ".bmes"], "columns"),
}
_TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx")
# Concatenated files keep their byte-order marks.
_BOM = re.compile("\ufeff(?![\t ])")

# Lines with their numbers. None follows each block, and means that the items so far should be tagged and written.
_NumberedLines = Iterable[tuple[int, str] | None]


class InputItem(NamedTuple):
    """One thing to tag, with what is needed to write it back as it came.

    Attributes:
        content: A text, or the words of a sentence.
        record: The line of JSON that it came from, if any.
        with_tags: For a sentence of a column file, takes its tags and returns its lines with the tags added.
        document: For a sentence, an id of its document, if the source marks documents.
    """

    content: str | list[str]
    record: str | None = None
    with_tags: Callable[[list[str]], str] | None = None
    document: int | str | None = None

    @property
    def text(self) -> str:
        """The text, or the words joined with spaces."""
        return self.content if isinstance(self.content, str) else " ".join(self.content)


class FieldNames(NamedTuple):
    """The names of the input and the prediction field. None selects the default.

    With `adds_output`, a JSON record that already has the prediction field is an error.
    """

    text: str | None = None
    output: str | None = None
    adds_output: bool = True

    def output_for(self, content: str | list[str]) -> str:
        """Return the name of the field to add to a text or to a list of words."""
        return self.output or ("entities" if isinstance(content, str) else "predicted_tags")


@contextmanager
def open_items(
    file: str, input_format: str | None, encoding: str | None, fields: FieldNames, *, progress: bool
) -> Iterator[tuple[Path | None, str, Iterator[list[InputItem]]]]:
    """Open a file, or "-" for standard input, and yield its path, its format and the batches of `read_items`."""
    path = None if file == "-" else Path(file).expanduser()
    name = str(path or STANDARD_INPUT)
    input_format = input_format or (input_format_from_suffix(path) if path else None)
    with closing(read_blocks(path, encoding, progress=progress)) as blocks:
        first_block = next(blocks, [])
        input_format = input_format or input_format_from_lines(name, first_block)
        if first_block and fields.text and input_format not in ("jsonl", "columns"):
            raise InputError(f"{name}: is read as plain text, which has no fields; see --input")
        yield path, input_format, read_items(name, chain([first_block], blocks), input_format, fields)


def read_blocks(
    path: Path | None, encoding: str | None = None, *, progress: bool = False
) -> Generator[list[str], None, None]:
    """Yield blocks of whole lines, without their ends, as soon as they can be read.

    Args:
        path: A file or a named pipe, or None for standard input.
        encoding: The encoding. By default it is detected for a file, and UTF-8 for a pipe.
        progress: Whether to show a progress bar, if standard error is a terminal.

    Raises:
        InputError: At the first line that is not text, after the lines before it were yielded.
    """
    is_file = path is not None and path.is_file()
    size = path.stat().st_size if path and is_file and path.suffix not in COMPRESSION_SUFFIXES else None
    # Detecting the encoding of a pipe would mean waiting for its end.
    encoding = encoding or (None if is_file else "utf-8")
    with (
        open_text(path or sys.stdin.buffer, encoding) as file,
        tqdm(desc="Tagging", total=size, unit="B", unit_scale=True, delay=1, disable=None if progress else True) as bar,
    ):
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(file.encoding)("surrogateescape"), True)
        # `read1` returns what a pipe has: a full buffer if its writer is quick, and one line if it is slow.
        read = file.buffer.read if is_file else file.buffer.read1  # type: ignore[attr-defined]
        partial_line: list[str] = []
        num_lines, at_end = 0, False
        while not at_end:
            data = read(_BLOCK_BYTES)
            at_end = not data
            text = decoder.decode(data, final=at_end)
            invalid = _NOT_TEXT.search(text)
            *lines, rest = text[: invalid.start() if invalid else None].split("\n")
            if lines:
                lines[0], partial_line = "".join([*partial_line, lines[0]]), []
            partial_line.append(rest)
            if at_end and not invalid and any(partial_line):
                lines.append("".join(partial_line))
            if lines:
                yield lines
            num_lines += len(lines)
            if invalid:
                cause = f"not {file.encoding.removesuffix('-sig')} text; name its encoding with --encoding"
                if invalid[0] == "\0":
                    cause = "binary data, not text; for UTF-16, give --encoding utf-16-le"
                raise InputError(f"{path or STANDARD_INPUT}:{num_lines + 1}: {cause}")
            bar.update(len(data))


def input_format_from_suffix(path: Path) -> str | None:
    """Return the value of `--input` that a file's suffix implies, if any. Raise `InputError` for a table."""
    suffix = (path.with_suffix("") if path.suffix in COMPRESSION_SUFFIXES else path).suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        raise InputError(f"{path}: a table; save it as JSON Lines, or give --input lines to tag each line as a text")
    return _FORMAT_BY_SUFFIX.get(suffix)


def input_format_from_lines(name: str, lines: list[str]) -> str:
    """Return the value of `--input` that the first lines imply."""
    if JSON_START.match("\n".join(lines[:20])):
        return "jsonl"
    return "columns" if is_column_file(name, lines) else "lines"


def read_items(
    name: str, blocks: Iterable[list[str]], input_format: str, fields: FieldNames
) -> Iterator[list[InputItem]]:
    """Parse blocks of lines into batches of items. An item that spans blocks comes with the block where it ends.

    Args:
        name: The file's name, for messages.
        blocks: The output of `read_blocks`.
        input_format: A value of `--input`.
        fields: The field or column to read, and the one that will be added.

    Raises:
        InputError: At the first malformed line, after the items before it were yielded.
    """
    items: list[InputItem] = []
    try:
        for item in chain(_PARSERS[input_format](name, _number_lines(blocks), fields), [None]):
            if item is not None:
                items.append(item)
            elif items:
                yield items
                items = []
    except InputError:
        yield items
        raise


def batch_by_document(batches: Iterable[list[InputItem]]) -> Iterator[list[InputItem]]:
    """Regroup batches so that none splits a document: the last document of each is held back until it has ended."""
    pending: list[InputItem] = []
    try:
        for items in batches:
            num_complete = 0
            for item in items:
                if pending and item.document != pending[-1].document:
                    num_complete = len(pending)
                pending.append(item)
            if not pending or pending[-1].document is None:
                num_complete = len(pending)
            if num_complete:
                yield pending[:num_complete]
                del pending[:num_complete]
    except InputError:
        yield pending
        raise
    yield pending


def _number_lines(blocks: Iterable[list[str]]) -> _NumberedLines:
    first_number = 1
    for lines in blocks:
        yield from enumerate((line[1:] if _BOM.match(line) else line for line in lines), first_number)
        yield None
        first_number += len(lines)


def _parse_lines(name: str, lines: _NumberedLines, fields: FieldNames) -> Iterator[InputItem | None]:
    return (numbered and InputItem(numbered[1]) for numbered in lines)


def _parse_whole(name: str, lines: _NumberedLines, fields: FieldNames) -> Iterator[InputItem | None]:
    yield InputItem("\n".join(line for _, line in filter(None, lines)))


def _parse_paragraphs(name: str, lines: _NumberedLines, fields: FieldNames) -> Iterator[InputItem | None]:
    paragraph: list[str] = []
    for numbered in chain(lines, [(0, "")]):
        if numbered is None:
            yield None
        elif numbered[1].strip():
            paragraph.append(numbered[1])
        elif paragraph:
            yield InputItem("\n".join(paragraph))
            paragraph = []


def _parse_jsonl(name: str, lines: _NumberedLines, fields: FieldNames) -> Iterator[InputItem | None]:
    field = fields.text
    for numbered in lines:
        if numbered is None:
            yield None
        elif line := numbered[1].strip():
            location, record = f"{name}:{numbered[0]}", None
            with suppress(ValueError, RecursionError):
                record = json.loads(line)
            if not isinstance(record, dict):
                raise InputError(f"{location}: not one JSON object on a line of its own: {line[:60]!r}")
            if not field:
                keys = {key.lower(): key for key in record}
                field = next((keys[title] for title in ("text", *WORD_COLUMNS) if title in keys), "text")
            if field not in record:
                raise InputError(
                    f"{location}: has no field {field!r}; --text-field can name one of {list(record)[:20]}"
                )
            content = "" if record[field] is None else record[field]
            if not isinstance(content, str | list) or (isinstance(content, list) and set(map(type, content)) - {str}):
                raise InputError(f"{location}: {field!r} is neither a text nor a list of words")
            if fields.adds_output and (output_field := fields.output_for(content)) in record:
                raise InputError(f"{location}: already has a field {output_field!r}; name another with --output-field")
            document = next((record[key] for key in DOCUMENT_COLUMNS if record.get(key) is not None), None)
            in_document = document is not None and not isinstance(content, str)
            yield InputItem(content, record=line, document=str(document) if in_document else None)


def _parse_columns(name: str, lines: _NumberedLines, fields: FieldNames) -> Iterator[InputItem | None]:
    stream = ColumnStream(name, fields.text, fields.output_for([]))
    block: list[str] = []
    for numbered in chain(lines, [None]):
        if numbered is not None:
            block.append(numbered[1])
            continue
        yield from (InputItem(words, None, with_tags, document) for words, with_tags, document in stream.add(block))
        yield None
        block = []
    yield from (InputItem(words, None, with_tags, document) for words, with_tags, document in stream.close())


_PARSERS = {
    "lines": _parse_lines,
    "paragraphs": _parse_paragraphs,
    "whole": _parse_whole,
    "jsonl": _parse_jsonl,
    "columns": _parse_columns,
}
