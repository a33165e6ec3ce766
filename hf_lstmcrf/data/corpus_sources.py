"""Text for word vectors, as a stream, from files, folders, archives, data sets and sentences in memory."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ..errors import InputError
from .archives import archive_around, files_in, open_bytes
from .text import open_text

# A path, a data set's id on the Hub, or sentences: strings, lists of words, or the rows of a data set.
Source = str | os.PathLike[str] | Iterable[Any]

_PIECE = 1 << 16  # characters handled at a time
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.txt)(?<!\.gz)(?<!\.zip)")
_TABLE = re.compile(r".*\.(parquet|arrow|csv|json)l?(\.(gz|bz2|xz))?")
_TEXT_COLUMNS = ("text", "tokens", "sentence", "words", "content")


class Piece(NamedTuple):
    """Part of a sentence. Unless it `is_split` into words already, its items are what stood between white space."""

    items: Collection[str]
    ends: bool
    is_split: bool


def flatten(sources: Iterable[Source]) -> list[Source]:
    """Open up a list of sources, which is told from a list of sentences by its first item."""

    def is_source(item: Any) -> bool:
        if isinstance(item, list):
            return any(not isinstance(inner, str) for inner in item[:1])
        return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.isfile(item))

    groups = (each if isinstance(each, list | tuple) and each and is_source(each[0]) else [each] for each in sources)
    return [source for group in groups for source in group]


@dataclass(frozen=True)
class Reader:
    """The options that `train_vectors` describes."""

    encoding: str | None = None
    text_column: str | None = None
    dataset_config: str | None = None

    def read(self, source: Source) -> Iterator[Piece]:
        if not isinstance(source, str | os.PathLike):
            yield from self._rows(source, "the corpus")
            return
        path = Path(source).expanduser()
        if isinstance(source, str) and _HUB_ID.fullmatch(source) and not path.parent.exists():
            yield from self._stream(source, source, self.dataset_config)
        elif (path / "dataset_dict.json").exists() or (path / "state.json").exists():
            from datasets import load_from_disk

            yield from self._rows(load_from_disk(str(path)), str(path))
        else:
            for file in files_in(path):
                yield from self._file(file)

    def _file(self, path: Path) -> Iterator[Piece]:
        table, archive = _TABLE.fullmatch(path.name.lower()), archive_around(path)
        if table and archive:
            raise InputError(f"{path}: a table cannot be read inside an archive; unpack it")
        if table:
            yield from self._stream(str(path), table[1], data_files=str(path))
        elif archive:
            with open_bytes(path) as file:
                try:
                    yield from _lines(io.TextIOWrapper(file, self.encoding or "utf-8-sig"), path)
                except (UnicodeError, LookupError) as error:
                    raise InputError(f"{path}: {error}; name its encoding with --encoding") from error
        else:
            with open_text(path, self.encoding) as file:
                yield from _lines(file, path)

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
        for row in rows:
            if isinstance(row, Mapping):
                row = row[self._column(row, name)]
            if isinstance(row, str):
                yield from _lines(io.StringIO(row, None), name)
            elif isinstance(row, os.PathLike):
                yield from self.read(row)
            elif isinstance(row, Collection) and all(isinstance(word, str) for word in row):
                yield Piece(row, True, True)
            elif row is not None:
                raise InputError(f"{name}: a sentence must be a string or a list of words, not {row!r:.40}")

    def _column(self, row: Mapping[str, Any], name: str) -> str:
        wanted = [self.text_column] if self.text_column else row if len(row) == 1 else _TEXT_COLUMNS
        if (column := next((column for column in wanted if column in row), None)) is None:
            raise InputError(f"{name}: --text-column must name one of its columns: {', '.join(row)}")
        return column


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
