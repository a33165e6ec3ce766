"""Parquet files and `datasets` objects."""

from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet

from ...messages import InputError
from ..tagged import ReadOptions, TaggedText
from .delimited import read_objects


def read_parquet(path: Path, options: ReadOptions) -> TaggedText:
    """Read one Parquet file, with the label names that `datasets` keeps in its schema."""
    try:
        table = pyarrow.parquet.ParquetFile(path).read()
        records, features = table.to_pylist(), datasets.Features.from_arrow_schema(table.schema)
    except (pa.ArrowException, OSError, ValueError, AttributeError, LookupError, TypeError) as error:  # or bad metadata
        raise InputError(f"{path}: cannot be read as Parquet: {' '.join(str(error).split())}") from error
    return read_objects(str(path), "Parquet", records, None, options, _class_names(features))


def read_dataset(dataset: datasets.Dataset, name: str, options: ReadOptions) -> TaggedText:
    """Read one split of a data set. `name` is used in messages."""
    records = dataset.with_format("arrow")[:].to_pylist()
    return read_objects(name, "data set", records, None, options, _class_names(dataset.features))


def _class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """Return the names of each column's `ClassLabel`s, which are empty for any other column."""
    return {column: getattr(getattr(feature, "feature", feature), "names", []) for column, feature in features.items()}
