"""Load tagged data from any source as a `DatasetDict`."""

import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

import pandas as pd
import pyarrow as pa
from datasets import Dataset, DatasetDict, load_from_disk

from ..messages import InputError, get_logger, summarized_warnings
from ..models.splitter import Splitter
from ..sources import is_hub_id
from .conversion import Converted, convert_tags
from .hub_datasets import download_dataset, report_dataset_errors
from .readers.arrow import TABLE_TYPES, read_dataset
from .readers.formats import read_file
from .readers.webanno import common_feature
from .span_splitting import fit_to_spans, split_again
from .splits import assign_splits, find_splits, split_of_name
from .splitter_fitting import spaces_of
from .tagged import SPACE_COLUMN, ReadOptions, TaggedText, UntaggedError

logger = get_logger(__name__)

TaggedSource: TypeAlias = str | os.PathLike[str] | Dataset | Mapping[str, Dataset] | pd.DataFrame | Sequence[Any]

_SAMPLE_FOLDER = Path(__file__).parent / "sample"
# The Hub's own `conll2003` is a loading script. This copy is Parquet, and marks the documents.
_HUB_ALIASES = {"conll2003": "tomaarsen/conll2003"}
# What shared tasks write in place of each tag of their test split.
_PLACEHOLDER_TAGS = ("_", "-", "-1", None)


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
    revision: str | None = None,
    splits: Mapping[str, str | Sequence[str]] | None = None,
) -> DatasetDict:
    """Load tagged sentences. Whatever is chosen, changed or left out on the way is logged as a warning.

    Args:
        source: A file (which becomes `train`), a folder of splits, a data set's id on the Hub, `conll2003`, `sample`,
            a `Dataset`, a pandas `DataFrame` or a list of records; or a dict of such splits.
        encoding: The encoding of text files. By default it is detected.
        token_column: The column of the words: its name, or its number counted from 1 (from the end if negative).
        tag_column: The column of the tags, likewise.
        label_names: The names of tags that are bare numbers, in order from 0.
        dataset_config: The configuration of a Hub data set that has several.
        scheme: The tag scheme, such as `IOB2` or `IO`, or `plain` for tags that are each a class of their own.
        unknown_tag: The mark of an unlabelled word, if it is not null or, among span tags, `?`.
        revision: The branch, tag or commit of a Hub data set.
        splits: The source's name for each split to load, as in `{"train": "train_en", "validation": "val_en"}`.
            A list of names is joined. In a folder they name files or subfolders.

    Returns:
        The splits `train`, `validation` and `test`, or those of them that exist. Their columns are `tokens`, `tags`
        (IOB2, or plain tags unchanged; None if unknown) and, where the source marks documents, `document_id`.
        Where annotated text had its words cut at spans or given by the tool, `space_after` has a flag for each word.

    Raises:
        InputError: If the source cannot be read. The message names the file, the line and the cause.
    """
    options = ReadOptions(
        encoding, token_column, tag_column, label_names, dataset_config, scheme, unknown_tag, revision, splits
    )
    return to_datasets(read_splits(source, options))


def to_datasets(loaded: Mapping[str, Sequence[Converted]]) -> DatasetDict:
    """Return the result of `read_splits` as `load_tagged` does."""
    return DatasetDict({split: _to_dataset([part.text for part in parts]) for split, parts in loaded.items()})


@contextmanager
def _gc_disabled() -> Iterator[None]:
    """Reading makes many lists and no cycles. Searching them for cycles would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_gc_disabled()
@summarized_warnings()
def read_splits(
    source: TaggedSource, options: ReadOptions, splitter: Splitter | None = None
) -> dict[str, list[Converted]]:
    """Return the files or tables of each split, with their formats, schemes and line numbers. See `load_tagged`.

    Texts with spans are split by `splitter`, or else by one that is fitted to the first split that is no test split.
    """
    splits = _read_source(source, options)
    if feature := common_feature([text for parts in splits.values() for text in parts], options):
        splits = _read_source(source, replace(options, tag_column=feature))
    if any(text.records for parts in splits.values() for text in parts):
        first = min(splits, key=lambda split: (split != "train", split_of_name(split) == "test"))
        splitter = splitter or fit_to_spans(splits[first])
        splits = {split: [split_again(text, splitter) for text in parts] for split, parts in splits.items()}
    texts = [text for parts in splits.values() for text in parts]
    _check_tag_columns(texts)
    converted = iter(convert_tags(texts, options.label_names, options.scheme, options.unknown_tag))
    return {split: [next(converted) for _ in parts] for split, parts in splits.items()}


def join_documents(texts: Sequence[TaggedText]) -> list[int] | None:
    """Return a document number for each sentence of a split's parts, or None if no part marks documents.

    In a part that marks none, each sentence is a document.
    """
    if not any(text.documents for text in texts):
        return None
    documents: list[int] = []
    offset = 0
    for text in texts:
        numbers = text.documents or range(len(text.words))
        documents += [offset + number for number in numbers]
        offset += max(numbers) + 1
    return documents


def _check_tag_columns(texts: Sequence[TaggedText]) -> None:
    """Say which of several tag columns was chosen, and refuse files for which the choices contradict each other."""
    first_with_choice = {(text.tag_column, *text.other_tag_columns): text for text in reversed(texts)}
    for text in first_with_choice.values():
        if text.other_tag_columns:
            message = "%s: the tags are column %s (--tag-column can choose %s)"
            logger.warning(message, text.name, text.tag_column, " or ".join(text.other_tag_columns))
    for text in texts:
        if text.tag_column in texts[0].other_tag_columns and texts[0].tag_column in text.other_tag_columns:
            raise InputError(f"{text.name}: unclear which column matches {texts[0].name}; choose one with --tag-column")


def _to_dataset(texts: Sequence[TaggedText]) -> Dataset:
    """Concatenate the parts of a split."""
    columns = {
        "tokens": pa.array([words for text in texts for words in text.words], pa.list_(pa.string())),
        "tags": pa.array([tags for text in texts for tags in text.tags], pa.list_(pa.string())),
    }
    if documents := join_documents(texts):
        columns["document_id"] = pa.array(documents, pa.int64())
    if any(text.spaces for text in texts):
        spaces = [flags for text in texts for flags in spaces_of(text.words, text.spaces)]
        columns[SPACE_COLUMN] = pa.array(spaces, pa.list_(pa.bool_()))
    # Without a fingerprint, `datasets` would hash the whole table to make one.
    return Dataset(pa.table(columns), fingerprint=uuid4().hex)


def _read_source(source: TaggedSource, options: ReadOptions) -> dict[str, list[TaggedText]]:
    if not isinstance(source, str | os.PathLike):
        return _read_datasets(source, "data set", options)
    name = os.fspath(source)
    if not name:
        raise InputError("the name of the data is empty")
    path = Path(os.path.expanduser(name))
    if name == "sample" and not path.exists():
        path = _SAMPLE_FOLDER
    if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
        with report_dataset_errors(f"{name}: cannot be read as a saved data set"):
            saved = load_from_disk(str(path))
        return _read_datasets(saved, name, options)
    if path.is_dir():
        return _read_folder(path, options)
    if path.exists():
        return {"train": [read_file(path, options)]}
    if source in _HUB_ALIASES or is_hub_id(source):
        data = download_dataset(_HUB_ALIASES.get(name, name), options.dataset_config, options.revision)
        return _read_folder(data, options) if isinstance(data, Path) else _read_datasets(data, name, options)
    raise InputError(f"{name}: no such file or folder (a data set on the Hub is named as OWNER/NAME)")


def _read_folder(folder: Path, options: ReadOptions) -> dict[str, list[TaggedText]]:
    return _read_parts(find_splits(folder, options.splits), partial(read_file, options=options), str)


def _read_datasets(data: Any, name: str, options: ReadOptions) -> dict[str, list[TaggedText]]:
    if isinstance(data, TABLE_TYPES):
        return {"train": [read_dataset(data, name, options)]}
    if not (isinstance(data, Mapping) and data and all(isinstance(split, TABLE_TYPES) for split in data.values())):
        forms = "a path, a Hub id, a Dataset, a DataFrame, a list of records, or a dict of such splits"
        raise InputError(f"expected {forms}, not {data!r:.60}")
    datasets = {str(split): dataset for split, dataset in data.items()}

    def describe(split: str) -> str:
        return f"{name}[{split}]"

    parts = assign_splits(name, datasets, options.splits)
    return _read_parts(parts, lambda split: read_dataset(datasets[split], describe(split), options), describe)


def _read_parts(
    parts_by_split: Mapping[str, Sequence[Any]], read: Callable[[Any], TaggedText], describe: Callable[[Any], str]
) -> dict[str, list[TaggedText]]:
    """Call `read` on the parts of each split. Beside other splits, a test split with no tags at all is left out."""
    has_other_splits = any(split_of_name(split) != "test" for split in parts_by_split)
    splits = {}
    for split, parts in parts_by_split.items():
        may_be_untagged = has_other_splits and split_of_name(split) == "test"
        texts, errors = [], []
        for part in parts:
            try:
                texts.append(read(part))
            except UntaggedError as error:
                errors.append(error)
        if may_be_untagged and all(tag in _PLACEHOLDER_TAGS for text in texts for tags in text.tags for tag in tags):
            logger.warning("%s: has no tags, so there is no %s split", describe(parts[0]), split)
        elif errors:
            raise errors[0]
        else:
            splits[split] = texts
    return splits
