"""Data with one row a sentence: Parquet files, data sets on the Hub, and `datasets` objects."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet

from ..errors import InputError
from .tagged import TAG_COLUMNS, WORD_COLUMNS, ReadOptions, TaggedText

logger = logging.getLogger(__name__)

_DOCUMENT_COLUMNS = ("document_id", "doc_id")


def read_parquet(path: Path, options: ReadOptions) -> TaggedText:
    """Read one Parquet file, with the label names that `datasets` keeps in its schema."""
    try:
        table = pyarrow.parquet.ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from error
    return _read_table(table, datasets.Features.from_arrow_schema(table.schema), str(path), "Parquet", options)


def read_dataset(dataset: datasets.Dataset, name: str, options: ReadOptions) -> TaggedText:
    """Read one split of a data set."""
    return _read_table(dataset.with_format("arrow")[:], dataset.features, name, "data set", options)


def download(repository: str, options: ReadOptions) -> datasets.DatasetDict:
    """Get a data set from the Hub."""
    try:
        return datasets.load_dataset(repository, options.dataset_config)
    except Exception as error:  # the Hub, the network and the builders have no base class in common
        advice = "; choose one with --dataset-config" if "Config name is missing" in str(error) else ""
        cause = " ".join(str(error).partition("Example of usage")[0].split())
        raise InputError(f"{repository}: no such file or folder, and from the Hub: {cause}{advice}") from error


def _read_table(table: pa.Table, features: dict[str, Any], name: str, format: str, options: ReadOptions) -> TaggedText:
    if not table.num_rows:
        raise InputError(f"{name}: holds no tagged words")
    lists = [field.name for field in table.schema if _holds_lists(field.type)]
    token_column = _choose(name, lists, options.token_column, WORD_COLUMNS, "--token-column")
    lists.remove(token_column)
    tag_column = _choose(name, lists, options.tag_column, TAG_COLUMNS, "--tag-column")
    words, tags = (_strings(table, column, name) for column in (token_column, tag_column))

    if names := getattr(getattr(features[tag_column], "feature", None), "names", None):
        by_number = {str(number): label for number, label in enumerate(names)}
        for row, numbers in enumerate(tags):
            if unnamed := set(numbers) - by_number.keys():
                raise InputError(f"{name}, row {row}: the tag {min(unnamed)} has no name; is this split unlabelled?")
            tags[row] = [by_number[number] for number in numbers]

    rows = [row for row in range(table.num_rows) if words[row] or tags[row]]
    if len(rows) < table.num_rows:
        logger.info("%s: skipped %d rows that hold no words", name, table.num_rows - len(rows))
    documents = None
    if column := next((column for column in _DOCUMENT_COLUMNS if column in table.column_names), None):
        ids = table[column].to_pylist()
        numbering: dict[str, int] = {}
        documents = [numbering.setdefault(str(ids[row]), len(numbering)) for row in rows]
    return TaggedText(
        name=name,
        format=format,
        token_column=token_column,
        tag_column=tag_column,
        other_tag_columns=[] if options.tag_column else [column for column in lists if column != tag_column],
        words=[words[row] for row in rows],
        tags=[tags[row] for row in rows],
        places=rows,
        documents=documents,
        has_lines=False,
    )


def _holds_lists(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and not pa.types.is_nested(kind.value_type)


def _choose(name: str, columns: list[str], chosen: str | int | None, usual: Sequence[str], option: str) -> str:
    by_title = {column.lower(): column for column in columns}
    if chosen in columns:
        return str(chosen)
    if chosen is None:
        found = [by_title[title] for title in usual if title in by_title]
        if found or len(columns) == 1:
            return (found or columns)[0]
    if not columns:
        raise InputError(f"{name}: needs one column with lists of words, and one with lists of tags")
    raise InputError(f"{name}: {option} must name one of its columns of lists: {', '.join(columns)}")


def _strings(table: pa.Table, column: str, name: str) -> list[list[str]]:
    try:
        rows = table[column].cast(pa.large_list(pa.large_string())).to_pylist()
    except pa.ArrowException as error:
        raise InputError(f"{name}: the column {column} does not hold text: {error}") from error
    for number, row in enumerate(rows):
        if row is None or None in row:
            raise InputError(f"{name}, row {number}: a value of {column} is missing")
    return rows
