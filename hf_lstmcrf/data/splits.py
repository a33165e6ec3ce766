"""Finding the splits of a folder by their usual names."""

import random
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path

from datasets import Dataset

from ..messages import InputError, get_logger

logger = get_logger(__name__)

_SPLIT_NAMES = {
    split: re.compile(rf"(?<![a-z])({names})(set|data)?(?![a-z])")
    for split, names in {
        "train": "train|training",
        "validation": "dev|devel|development|val|valid|validation|eval|testa",
        "test": "test|testb|testing",
    }.items()
}
_NOT_DATA = re.compile(
    r"^(\.|~\$|readme|licen[cs]e|cached_)|(~|\.(bak|html|ipynb|lock|log|md|pkl|pt|py|sh|yaml|yml))$", re.IGNORECASE
)
_SHARD = re.compile(r"[-_.]\d+(-of-\d+.*)?\.parquet$")


def split_of_name(name: str) -> str | None:
    """Say which of train, validation and test a name such as `eng.testa` stands for, if exactly one."""
    # Failing the name as it is, capitals part its words: nerDev, NERdev.
    for spelled in (name, re.sub("(?=[A-Z][a-z])", "_", name), re.sub("(?<=[A-Z]{2})(?=[a-z])", "_", name)):
        if splits := [split for split, pattern in _SPLIT_NAMES.items() if pattern.search(spelled.lower())]:
            break
    return splits[0] if len(splits) == 1 else None


def find_splits(folder: Path) -> dict[str, list[Path]]:
    """Give the files of each split: one file, the shards of a Parquet file, or all the files of a subfolder."""
    entries = _entries(folder)
    found = {split: [entry for entry in entries if split_of_name(entry.name) == split] for split in _SPLIT_NAMES}
    found = {split: paths for split, paths in found.items() if paths}
    if not found:
        if (folder / "data").is_dir():  # as in a copy of a Hub repository
            return find_splits(folder / "data")
        if len(entries) == 1 and entries[0].is_file():
            return {"train": entries}
        raise InputError(f"{folder}: no file here is named like a split (train, dev, test); name the file to read")
    if unused := [entry.name for entry in entries if split_of_name(entry.name) is None]:
        logger.info("%s: not read, as not named like one split: %s", folder, ", ".join(unused[:10]))
    return {split: _files(folder, split, paths) for split, paths in found.items()}


def _entries(folder: Path) -> list[Path]:
    entries = {entry for entry in folder.iterdir() if not _NOT_DATA.search(entry.name)}
    # A treebank has its raw text beside each CoNLL-U file.
    return sorted(entries - {entry.with_suffix(".txt") for entry in entries if entry.suffix == ".conllu"})


def _files(folder: Path, split: str, paths: list[Path]) -> list[Path]:
    if len({_SHARD.sub("", path.name) for path in paths}) > 1:
        names = ", ".join(path.name for path in paths)
        raise InputError(f"{folder}: several files could be the {split} split: {names}; name the file to read")
    if not paths[0].is_dir():
        return paths
    if files := _entries(paths[0]):
        return files
    raise InputError(f"{paths[0]}: holds no files")


# Setting validation data aside.


_MIN_DOCUMENTS = 10


def hold_out(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Split into training data and about a tenth for validation, each in its original order.

    Whole documents are held out where there are enough, since names recur within one. Otherwise sentences are, and
    the copies of a sentence stay together.
    """
    columns = dataset.with_format(None)[:]
    wanted = max(1, round(len(dataset) / 10))
    documents = columns.get("document_id", [])
    unit, held = "document", _draw(documents, wanted, seed) if len(set(documents)) >= _MIN_DOCUMENTS else []
    if 2 * len(held) < wanted:
        unit, held = "sentence", _draw(map(tuple, columns["tokens"]), wanted, seed)
    if not held:
        raise InputError("too few different sentences to hold some out; give validation data with --validation")
    logger.info("No validation split: holding out %d of %d sentences, by %s", len(held), len(dataset), unit)
    kept = sorted(set(range(len(dataset))).difference(held))
    return dataset.select(kept, keep_in_memory=True), dataset.select(held, keep_in_memory=True)


def _draw(keys: Iterable[Hashable], wanted: int, seed: int) -> list[int]:
    """Draw whole groups of rows with equal keys, until there are about `wanted` rows. One group always remains."""
    by_key = defaultdict(list)
    for row, key in enumerate(keys):
        by_key[key].append(row)
    groups = list(by_key.values())
    random.Random(seed).shuffle(groups)
    if len(groups) < 2:
        return []
    held: list[int] = []
    for rows in groups[1:]:
        if len(held) < wanted and len(held) + len(rows) <= 1.5 * wanted:
            held += rows
    smallest = min(groups, key=len)
    return sorted(held or smallest)
