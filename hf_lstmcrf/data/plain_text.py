"""Text for word vectors, as a stream, from files, folders, archives, data sets and sentences in memory."""

import csv
import glob
import io
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ..messages import InputError, get_logger
from .files import archive_around, files_in, is_archive, open_bytes, open_text, read_members
from .readers.delimited import is_list, parse_list
from .splits import split_of_name

logger = get_logger(__name__)

# A path, a data set's id on the Hub, or sentences: strings, lists of words, or the rows of a data set.
TextSource = str | os.PathLike[str] | Iterable[Any]

_PIECE = 1 << 16  # characters handled at a time
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.txt)(?<!\.gz)(?<!\.zip)")
_TABLE = re.compile(r".*\.(?:nd)?(parquet|arrow|csv|tsv|json)l?(\.(gz|bz2|xz))?", re.IGNORECASE)
_TEXT_COLUMNS = ("text", "tokens", "sentence", "words", "content")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_LONGEST_CELL = 1 << 30


class Piece(NamedTuple):
    """Part of a sentence. Unless it `is_split` into words already, its items are what stood between white space."""

    items: Collection[str]
    ends: bool
    is_split: bool


def flatten(sources: Iterable[TextSource]) -> list[TextSource]:
    """Open up a list of sources, which is told from a list of sentences by its first item."""

    def is_group(items: Any) -> bool:
        if not isinstance(items, list | tuple) or not items:
            return False
        if isinstance(first := items[0], list):
            return any(not isinstance(inner, str) for inner in first[:1])
        if isinstance(first, str) and os.path.isdir(first):  # a folder's name, such as "data", could be a sentence
            return all(isinstance(item, str | os.PathLike) and os.path.exists(item) for item in items)
        return isinstance(first, os.PathLike) or (isinstance(first, str) and os.path.isfile(first))

    return [source for each in sources for source in (each if is_group(each) else [each])]  # type: ignore[union-attr]


@dataclass(frozen=True)
class TextReader:
    """The options that `train_vectors` describes."""

    encoding: str | None = None
    text_column: str | None = None
    dataset_config: str | None = None

    def read(self, source: TextSource) -> Iterator[Piece]:
        if not isinstance(source, str | os.PathLike):
            yield from self._rows(source, "the corpus")
            return
        if isinstance(source, str) and "\n" in source:
            raise InputError("a string names a file or a data set; to give the text itself, put it in a list")
        path = Path(source).expanduser()
        if isinstance(source, str) and _HUB_ID.fullmatch(source) and not path.parent.exists():
            yield from self._stream(source, source, self.dataset_config)
        elif (path / "dataset_dict.json").exists() or (path / "state.json").exists():
            from datasets import load_from_disk

            yield from self._rows(load_from_disk(str(path)), str(path))
        else:
            for file in _training_files(path) if path.is_dir() else [path]:
                yield from self._file(file)

    def _file(self, path: Path) -> Iterator[Piece]:
        table = _TABLE.fullmatch(path.name)
        kind = table[1].lower() if table else "text"
        if archive_around(path):
            with open_bytes(path) as file:
                yield from self._member(path, file)
        elif is_archive(path):
            yield from read_members(path, self._member)
        elif kind in ("text", "csv", "tsv"):
            with open_text(path, self.encoding) as file:
                yield from _lines(file, path) if kind == "text" else self._cells(path, file, kind)
        else:
            yield from self._stream(str(path), kind, data_files=glob.escape(str(path)))

    def _member(self, path: Path, file: Any) -> Iterator[Piece]:
        if _TABLE.fullmatch(path.name) or is_archive(path):
            raise InputError(f"{path}: a table or an archive cannot be read inside an archive; unpack it")
        try:
            yield from _lines(io.TextIOWrapper(file, self.encoding or "utf-8-sig"), path)
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{path}: {error}; name its encoding with --encoding") from error

    def _cells(self, path: Path, file: TextIO, kind: str) -> Iterator[Piece]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        first = file.readline()
        delimiter = "\t" if kind == "tsv" else max(",;\t", key=first.count)
        # In a TSV file a quotation mark is mostly part of the text, and need not be closed.
        quoting: Any = csv.QUOTE_NONE if kind == "tsv" else csv.QUOTE_MINIMAL
        rows = csv.reader(chain([first], file), delimiter=delimiter, quoting=quoting, strict=True)
        try:
            header = [title.strip(' "') for title in next(rows)]
            column = header.index(self._column(header, str(path)))
            for row in filter(None, rows):
                if len(row) != len(header):
                    raise csv.Error(f"{len(row)} cells, but the header has {len(header)}")
                cell = row[column]
                if kind == "tsv" and '""' in cell and _QUOTED.fullmatch(cell):  # as pandas and spreadsheets write it
                    cell = cell[1:-1].replace('""', '"')
                yield from self._rows([_list_or_text(cell)], str(path))
        except csv.Error as error:
            raise InputError(f"{path}:{rows.line_num}: {error}") from error

    def _stream(self, name: str, *args: Any, **options: Any) -> Iterator[Piece]:
        from datasets import load_dataset  # takes a second, which plain text should not pay

        try:
            yield from self._rows(load_dataset(*args, streaming=True, **options), name)
        except InputError:
            raise
        except Exception as error:  # the Hub, the network and the builders have no base class in common
            advice = "; choose one with --dataset-config" if "Config name is missing" in str(error) else ""
            cause = " ".join(str(error).partition("Example of usage")[0].split())
            raise InputError(f"{name}: cannot be read as a data set: {cause}{advice}") from error

    def _rows(self, rows: Iterable[Any], name: str) -> Iterator[Piece]:
        if isinstance(rows, Mapping):  # splits, of which the others are for scoring
            if "train" not in rows and len(rows) != 1:
                raise InputError(f"{name} has no train split, only: {', '.join(rows)}")
            rows = rows["train"] if "train" in rows else next(iter(rows.values()))
        if hasattr(rows, "iterrows") and hasattr(rows, "columns"):  # pandas, which iterates over the columns' names
            rows = rows[self._column(list(rows.columns), name)]  # type: ignore[index]
        for row in rows:
            if isinstance(row, Mapping):
                row = row[self._column(row, name)]
            if isinstance(row, str):
                yield from _lines(io.StringIO(row, None), name)
            elif isinstance(row, os.PathLike):
                yield from self.read(row)
            elif isinstance(row, Collection) and all(isinstance(word, str) for word in row):
                yield Piece(row, True, True)
            elif row is not None and not (isinstance(row, float) and math.isnan(row)):  # an empty cell
                raise InputError(f"{name}: a sentence must be a string or a list of words, not {row!r:.40}")

    def _column(self, row: Collection[str], name: str) -> str:
        wanted = [self.text_column] if self.text_column else row if len(row) == 1 else _TEXT_COLUMNS
        if (column := next((column for column in wanted if column in row), None)) is None:
            raise InputError(f"{name}: --text-column must name one of its columns: {', '.join(map(str, row))}")
        return column


def _training_files(folder: Path) -> list[Path]:
    """Give a folder's files, but where some tables are a `train` split, not those of the other splits."""
    files = files_in(folder)
    splits = {file: split_of_name(str(file.relative_to(folder))) for file in files if _TABLE.fullmatch(file.name)}
    others = {file for file, split in splits.items() if split in ("validation", "test")}
    if not others or "train" not in splits.values():
        return files
    logger.info("%s: not read, as not of the train split: %s", folder, ", ".join(f.name for f in sorted(others)[:10]))
    return [file for file in files if file not in others]


def _list_or_text(cell: str) -> Any:
    """A column of words is saved as their list's spelling. Text may stand in brackets too."""
    with suppress(ValueError):
        if (
            is_list(cell)
            and isinstance(words := parse_list(cell), list)
            and all(isinstance(word, str) for word in words)
        ):
            return words
    return cell


def _lines(file: TextIO, name: object) -> Iterator[Piece]:
    """Yield a line, or a piece of a long line, at a time."""
    rest = ""
    while piece := file.readline(_PIECE):
        if "\0\0" in piece:
            raise InputError(f"{name} is not text")
        chunks = (rest + piece).split()
        is_cut = not piece[-1].isspace() and len(chunks[-1]) < _PIECE
        rest = chunks.pop() if is_cut else ""
        yield Piece(chunks, piece[-1] == "\n", False)
    yield Piece(rest.split(), True, False)
