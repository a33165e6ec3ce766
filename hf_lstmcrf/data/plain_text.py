"""Stream unlabelled text from files, folders, archives, data sets and sentences in memory."""

import glob
import io
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from ..messages import InputError, get_logger
from ..sources import is_hub_id
from .files import archive_around, decode_stream, files_in, is_archive, open_bytes, open_text, read_members
from .hub_datasets import report_dataset_errors, stream_dataset
from .readers.csv_rows import is_list, parse_list, read_rows, unquote
from .splits import split_of_name, splits_in_name
from .tagged import list_names

logger = get_logger(__name__)

# A path, a Hub data set as OWNER/NAME or OWNER/NAME@REVISION, or sentences: strings, lists of words, or rows.
TextSource = str | os.PathLike[str] | Iterable[Any]

_CHUNK_CHARACTERS = 1 << 16
_TABLE_NAME = re.compile(r".*\.(?:nd)?(parquet|arrow|csv|tsv|json)l?(\.(gz|bz2|xz))?", re.IGNORECASE)
_TEXT_COLUMNS = ("text", "tokens", "sentence", "words", "content")


class TextChunk(NamedTuple):
    """A sentence, or a part of a very long one.

    Attributes:
        items: The words if `is_split`, and otherwise the strings between white space, which may hold several words.
        ends: Whether the sentence ends with this chunk.
        is_split: Whether the source was already split into words.
    """

    items: Collection[str]
    ends: bool
    is_split: bool


def flatten(sources: Iterable[TextSource]) -> list[TextSource]:
    """Return `sources` with each nested list of sources replaced by its items. A list of sentences is one source."""

    def is_list_of_sources(items: Any) -> bool:
        if not isinstance(items, list | tuple) or not items:
            return False
        if isinstance(first := items[0], list):
            return any(not isinstance(inner, str) for inner in first[:1])
        if isinstance(first, str) and os.path.isdir(first):  # a folder's name, such as "data", could be a sentence
            return all(isinstance(item, str | os.PathLike) and os.path.exists(item) for item in items)
        return isinstance(first, os.PathLike) or (isinstance(first, str) and os.path.isfile(first))

    groups: list[Any] = [source if is_list_of_sources(source) else [source] for source in sources]
    return list(chain.from_iterable(groups))


@dataclass(frozen=True)
class TextReader:
    """Reads sources of unlabelled text.

    Attributes:
        encoding: The encoding of text files. By default it is detected.
        text_column: The column of a table that holds the text. By default it is found by its name.
        dataset_config: The configuration of a Hub data set that has several.
    """

    encoding: str | None = None
    text_column: str | None = None
    dataset_config: str | None = None

    def read(self, source: TextSource) -> Iterator[TextChunk]:
        """Yield the sentences of a source, without the validation and test splits of a folder, archive or data set.

        Raises:
            InputError: If the source cannot be read as text.
        """
        if not isinstance(source, str | os.PathLike):
            yield from self._read_rows(source, "the corpus")
            return
        if isinstance(source, str) and "\n" in source:
            raise InputError("a string names a file or a data set; to give the text itself, put it in a list")
        path = Path(source).expanduser()
        repo_id, _, revision = str(source).partition("@")
        if isinstance(source, str) and is_hub_id(repo_id):
            with report_dataset_errors(f"{source}: cannot be read as a data set"):
                yield from self._read_rows(stream_dataset(repo_id, self.dataset_config, revision or None), source)
        elif (path / "dataset_dict.json").exists() or (path / "state.json").exists():
            from datasets import load_from_disk

            with report_dataset_errors(f"{path}: cannot be read as a saved data set"):
                yield from self._read_rows(load_from_disk(str(path)), str(path))
        elif path.is_dir():
            for file in _without_held_out_splits(path, files_in(path)):
                yield from self._read_file(file, in_folder=True)
        else:
            yield from self._read_file(path)

    def _read_file(self, path: Path, *, in_folder: bool = False) -> Iterator[TextChunk]:
        table = _TABLE_NAME.fullmatch(path.name)
        format = table[1].lower() if table else "text"
        if archive_around(path):
            with open_bytes(path) as file:
                yield from self._read_member(path, file)
        elif is_archive(path):
            select = partial(_without_held_out_splits, path, allow_empty=in_folder)
            yield from read_members(path, select, self._read_member)
        elif format in ("text", "csv", "tsv"):
            with open_text(path, self.encoding) as file:
                yield from _read_lines(file, path) if format == "text" else self._read_csv(str(path), file, format)
        else:
            from datasets import load_dataset  # takes a second, which plain text should not pay

            with report_dataset_errors(f"{path}: cannot be read as a data set"):
                rows = load_dataset(format, data_files=glob.escape(str(path)), streaming=True)
                yield from self._read_rows(rows, str(path))

    def _read_member(self, path: Path, file: BinaryIO) -> Iterator[TextChunk]:
        if _TABLE_NAME.fullmatch(path.name) or is_archive(path):
            raise InputError(f"{path}: a table or an archive cannot be read inside an archive; unpack it")
        with decode_stream(file, str(path), self.encoding) as text:
            yield from _read_lines(text, path)

    def _read_csv(self, name: str, file: TextIO, format: str) -> Iterator[TextChunk]:
        first_line, is_tsv = file.readline(), format == "tsv"
        delimiter = "\t" if is_tsv else max(",;\t", key=first_line.count)
        # In a TSV file a quotation mark is usually part of the text, and need not be closed.
        rows = read_rows(name, chain([first_line], file), delimiter, quoted=not is_tsv, multiline=True)
        header = [title.strip(' "') for title in next(rows)[1]]
        column = header.index(self._choose_column(header, name))
        for number, row in rows:
            if not row:
                continue
            if len(row) != len(header):
                raise InputError(f"{name}:{number}: {len(row)} cells, but the header has {len(header)}")
            # pandas and spreadsheets quote a TSV cell that holds a quotation mark.
            cell = unquote(row[column]) if is_tsv and '""' in row[column] else row[column]
            yield from self._read_rows([_parse_cell(cell)], name)

    def _read_rows(self, rows: Iterable[Any], name: str) -> Iterator[TextChunk]:
        if isinstance(rows, Mapping):
            rows = chain.from_iterable([rows[split] for split in _training_splits(name, rows)])
        if hasattr(rows, "iterrows") and hasattr(rows, "columns"):  # a DataFrame iterates over its columns' names
            rows = rows[self._choose_column(list(rows.columns), name)]  # type: ignore[index]
        for row in rows:
            if isinstance(row, Mapping):
                row = row[self._choose_column(row, name)]
            if isinstance(row, str):
                yield from _read_lines(io.StringIO(row, None), name)
            elif isinstance(row, os.PathLike):
                yield from self.read(row)
            elif isinstance(row, Collection) and all(isinstance(word, str) for word in row):
                yield TextChunk(row, True, True)
            elif row is not None and not (isinstance(row, float) and math.isnan(row)):  # an empty cell
                raise InputError(f"{name}: a sentence must be a string or a list of words, not {row!r:.40}")

    def _choose_column(self, columns: Collection[str], name: str) -> str:
        candidates = [self.text_column] if self.text_column else columns if len(columns) == 1 else _TEXT_COLUMNS
        if (column := next((column for column in candidates if column in columns), None)) is None:
            hint = "rename it to text, or for `vectors train` give --text-column"
            raise InputError(
                f"{name}: which column holds the text: {', '.join(map(str, columns))}? {hint.capitalize()}"
            )
        return column


def _training_splits(name: str, splits: Collection[str]) -> list[str]:
    """Return the splits of a data set to read: `train`, or else its only split, or else all such as `train_en`."""
    if "train" in splits:
        chosen = ["train"]
    else:
        chosen = [split for split in splits if len(splits) == 1 or split_of_name(str(split)) == "train"]
    if not chosen:
        raise InputError(f"{name} has no train split, only: {list_names(splits)}")
    if others := [split for split in splits if split not in chosen]:
        logger.warning("%s: read %s, and left out %s", name, list_names(chosen), list_names(others))
    return chosen


def _without_held_out_splits(root: Path, files: list[Path], *, allow_empty: bool = False) -> list[Path]:
    """Return the files of a folder or archive whose paths below it do not mention a validation or test split."""
    paths = {file: file.relative_to(root).parts for file in files}
    top_names = {parts[0] for parts in paths.values()}
    # The one folder or file that an archive usually holds is the archive itself, which the user chose.
    skip = int(is_archive(root) and len(top_names) == 1 and not allow_empty)
    kept, left_out = [], []
    for file, parts in paths.items():
        if any(split != "train" for part in parts[skip:] for split in splits_in_name(part)):
            left_out.append("/".join(parts))
        else:
            kept.append(file)
    if left_out:
        note = f"left out as validation or test data: {list_names(left_out)}; to read such a file, give its path"
        if not kept and not allow_empty:
            raise InputError(f"{root}: every file is {note}")
        logger.warning("%s: %s", root, note)
    return kept


def _parse_cell(cell: str) -> str | list[str]:
    """Return the words of a cell that holds a printed list of strings, and any other cell as text."""
    if is_list(cell):
        with suppress(InputError):  # text may stand in brackets too
            words = parse_list(cell)
            if all(isinstance(word, str) for word in words):
                return words
    return cell


def _read_lines(file: TextIO, name: object) -> Iterator[TextChunk]:
    """Yield one chunk for each line, or several for a very long line. No word is cut between chunks.

    The last chunk is empty, as after a blank line, so that no document goes on into the next file or record.
    """
    partial_word, is_open = "", False
    while text := file.readline(_CHUNK_CHARACTERS):
        if "\0\0" in text:
            raise InputError(f"{name} is not text")
        items = (partial_word + text).split()
        ends_in_word = not text[-1].isspace() and len(items[-1]) < _CHUNK_CHARACTERS
        partial_word = items.pop() if ends_in_word else ""
        yield TextChunk(items, not (is_open := text[-1] != "\n"), False)
    if is_open:
        yield TextChunk(partial_word.split(), True, False)
    yield TextChunk([], True, False)
