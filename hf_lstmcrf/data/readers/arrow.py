"""Parquet files, and tables in memory: `datasets` objects, pandas frames and lists of records."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ...messages import InputError
from ..tagged import ReadOptions, TaggedText
from .csv_rows import is_list, parse_list
from .delimited import read_objects
from .json_records import as_records

TABLE_TYPES = datasets.Dataset | pd.DataFrame | list | tuple


def read_parquet(path: Path, options: ReadOptions) -> TaggedText:
    """Read one Parquet file, with the label names that `datasets` keeps in its schema."""
    try:
        table = pyarrow.parquet.ParquetFile(path).read()
        records, features = table.to_pylist(), datasets.Features.from_arrow_schema(table.schema)
    except (pa.ArrowException, OSError, ValueError, AttributeError, LookupError, TypeError) as error:  # or bad metadata
        raise InputError(f"{path}: cannot be read as Parquet: {' '.join(str(error).split())}") from error
    return read_objects(str(path), "Parquet", records, None, options, _class_names(features))


def read_dataset(dataset: Any, name: str, options: ReadOptions) -> TaggedText:
    """Read one split of a data set. `name` is used in messages."""
    if isinstance(dataset, pd.DataFrame):
        return read_objects(name, "DataFrame", _frame_records(dataset), None, options)
    if isinstance(dataset, list | tuple):
        return read_objects(name, "records", as_records(_as_json(dataset)), None, options)
    records = dataset.with_format("arrow")[:].to_pylist()
    return read_objects(name, "data set", records, None, options, _class_names(dataset.features))


def _frame_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a frame's rows, with a named index as a column, and with the lists that `read_csv` left as strings."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    records = _as_json((frame.reset_index(levels) if levels else frame).to_dict("records"))
    for key in records[0] if records else ():
        printed = [record for record in records if isinstance(record[key], str) and is_list(record[key])]
        for record in printed if 2 * len(printed) > len(records) else ():
            record[key] = parse_list(record[key])
    return records


def _as_json(value: Any) -> Any:
    """Return a copy of nested Python, NumPy and pandas values as JSON would give them, with None for NaN."""
    if isinstance(value, str):
        return str(value)  # not np.str_
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_as_json, value))
    return None if pd.isna(value) is True else value.item() if isinstance(value, np.generic) else value


def _class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """Return the names of each column's `ClassLabel`s, which are empty for any other column."""
    return {column: getattr(getattr(feature, "feature", feature), "names", []) for column, feature in features.items()}
