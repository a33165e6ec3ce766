"""The one path from any source of tagged data to a `DatasetDict`."""

import gc
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias
from uuid import uuid4

import pyarrow as pa
from datasets import Dataset, DatasetDict, load_from_disk

from ..messages import InputError, get_logger
from .conversion import Converted, convert_tags
from .readers.arrow import download, read_dataset
from .readers.formats import read_file
from .splits import find_splits, split_of_name
from .tagged import ReadOptions, TaggedText, UntaggedError

logger = get_logger(__name__)

TaggedSource: TypeAlias = str | os.PathLike[str] | Dataset | Mapping[str, Dataset]

_SAMPLE = Path(__file__).parent / "sample"
# The Hub's own `conll2003` is a loading script, which `datasets` no longer runs. This copy is Parquet.
_HUB_NAMES = {"conll2003": "tomaarsen/conll2003"}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load_tagged(
    source: TaggedSource,
    *,
    encoding: str | None = None,
    token_column: str | int | None = None,
    tag_column: str | int | None = None,
    label_names: Sequence[str] | None = None,
    dataset_config: str | None = None,
    scheme: str | None = None,
    unknown_tag: str | None = None,
) -> DatasetDict:
    """Load tagged sentences as the splits `train`, `validation` and `test`, or those of them that exist.

    The columns are `tokens`, `tags` (IOB2, or plain tags as they stand; None if unknown) and, where the source has
    documents, `document_id`.

    Args:
        source: A file (which becomes `train`), a folder of splits, a data set's id on the Hub, `conll2003`, `sample`,
            or a `Dataset` or `DatasetDict`.
        encoding: The encoding of text files, if it is not UTF-8, UTF-16 or Windows-1252.
        token_column: The column of the words: its name, or its number counted from 1 (from the end if negative).
        tag_column: The column of the tags, likewise.
        label_names: The names of tags that are bare numbers, in order from 0.
        dataset_config: The configuration of a Hub data set that has several.
        scheme: The tag scheme, such as `IOB2` or `IO`, or `plain` for tags that are each a class of their own.
        unknown_tag: What stands for a tag that is not known, if not null or, among span tags, `?`.
    """
    options = ReadOptions(encoding, token_column, tag_column, label_names, dataset_config, scheme, unknown_tag)
    splits = read_splits(source, options)
    return DatasetDict({split: _to_dataset([part.text for part in parts]) for split, parts in splits.items()})


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes many lists and no cycles. Searching them for cycles would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def read_splits(source: TaggedSource, options: ReadOptions) -> dict[str, list[Converted]]:
    """Read each file or table of each split, and keep what was understood about it."""
    splits = _read_source(source, options)
    texts = [text for parts in splits.values() for text in parts]
    # One note for each distinct choice, which names the first file that it was made for.
    for text in {(text.tag_column, *text.other_tag_columns): text for text in reversed(texts)}.values():
        if text.other_tag_columns:
            others = " or ".join(text.other_tag_columns)
            logger.info("%s: the tags are column %s (--tag-column can choose %s)", text.name, text.tag_column, others)
    for text in texts:
        if text.tag_column in texts[0].other_tag_columns and texts[0].tag_column in text.other_tag_columns:
            raise InputError(f"{text.name}: unclear which column matches {texts[0].name}; choose one with --tag-column")
    converted = iter(convert_tags(texts, options.label_names, options.scheme, options.unknown_tag))
    return {split: [next(converted) for _ in parts] for split, parts in splits.items()}


def _to_dataset(texts: Sequence[TaggedText]) -> Dataset:
    """Join the parts of a split."""
    columns = {
        "tokens": pa.array([words for text in texts for words in text.words], pa.list_(pa.string())),
        "tags": pa.array([tags for text in texts for tags in text.tags], pa.list_(pa.string())),
    }
    if documents := join_documents(texts):
        columns["document_id"] = pa.array(documents, pa.int64())
    # Without a fingerprint, `datasets` would hash the whole table to make one.
    return Dataset(pa.table(columns), fingerprint=uuid4().hex)


def join_documents(texts: Sequence[TaggedText]) -> list[int] | None:
    """Number the documents of a split's parts through, if any part has some. In the others, each sentence is one."""
    if not any(text.documents for text in texts):
        return None
    documents: list[int] = []
    first = 0
    for text in texts:
        own = text.documents or range(len(text.words))
        documents += [first + number for number in own]
        first += max(own) + 1
    return documents


def _read_source(source: TaggedSource, options: ReadOptions) -> dict[str, list[TaggedText]]:
    if not isinstance(source, str | os.PathLike):
        return _read_datasets(source, "data set", options)
    name = os.fspath(source)
    if not name:
        raise InputError("the name of the data is empty")
    path = Path(os.path.expanduser(name))
    if name == "sample" and not path.exists():
        path = _SAMPLE
    if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
        return _read_datasets(load_from_disk(str(path)), name, options)
    if path.is_dir():
        return _read_folder(path, options)
    if path.exists():
        return {"train": [read_file(path, options)]}
    if isinstance(source, str) and (name in _HUB_NAMES or (_HUB_ID.fullmatch(name) and not path.parent.is_dir())):
        return _read_datasets(download(_HUB_NAMES.get(name, name), options), name, options)
    raise InputError(f"{name}: no such file or folder (a data set on the Hub is named as OWNER/NAME)")


def _read_folder(folder: Path, options: ReadOptions) -> dict[str, list[TaggedText]]:
    splits: dict[str, list[TaggedText]] = {}
    for split, files in find_splits(folder).items():
        # Shared tasks hand out their test words without tags, or with a mark in place of each.
        is_optional = split == "test" and bool(splits) and len(files) == 1
        try:
            texts = [read_file(file, options) for file in files]
            if is_optional and all(tag in ("_", "-") for tags in texts[0].tags for tag in tags):
                raise UntaggedError
            splits[split] = texts
        except UntaggedError:
            if not is_optional:
                raise
            logger.warning("%s: has no tags, so there is no test split", files[0])
    return splits


def _read_datasets(
    data: Dataset | Mapping[str, Dataset], name: str, options: ReadOptions
) -> dict[str, list[TaggedText]]:
    if isinstance(data, Dataset):
        return {"train": [read_dataset(data, name, options)]}
    if not (isinstance(data, Mapping) and data and all(isinstance(split, Dataset) for split in data.values())):
        raise InputError(f"expected a path, a Hub id, a Dataset or a DatasetDict with splits, not {data!r:.60}")
    usual = [split_of_name(str(split)) for split in data]
    # Splits such as `test_news` and `test_web` keep their own names.
    names = [new if new and usual.count(new) == 1 else str(old) for old, new in zip(data, usual, strict=True)]
    return {new: [read_dataset(data[old], f"{name}[{old}]", options)] for old, new in zip(data, names, strict=True)}
