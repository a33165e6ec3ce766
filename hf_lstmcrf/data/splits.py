"""Recognise train, validation and test splits by their names, and hold out validation data where there is none."""

import random
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import InputError, get_logger
from .tagged import list_names

if TYPE_CHECKING:
    from datasets import Dataset

logger = get_logger(__name__)

_SPLIT_PATTERNS = {
    split: re.compile(rf"(?<![a-z])({words})(set|data)?(?![a-z])")
    for split, words in {
        "train": "train|training",
        "validation": "dev|devel|development|val|valid|validation|eval|testa",
        "test": "test|testb|testing",
    }.items()
}
_NOT_DATA = re.compile(
    r"^(\.|~\$|readme|licen[cs]e|cached_)|(~|\.(bak|conf|html|ipynb|lock|log|md|pkl|pt|py|sh|yaml|yml))$", re.IGNORECASE
)
_SHARD_SUFFIX = re.compile(r"[-_.]\d+(-of-\d+.*)?\.parquet$")
_MAX_LISTED_SPLITS = 40
# With fewer documents than this, sentences are held out.
_MIN_DOCUMENTS = 10


def splits_in_name(name: str) -> list[str]:
    """Return those of `train`, `validation` and `test` that a name such as `eng.testa` or `train_dev` mentions."""
    # Failing the name as it is, try capitals as word boundaries: nerDev, NERdev.
    for spelling in (name, re.sub("(?=[A-Z][a-z])", "_", name), re.sub("(?<=[A-Z]{2})(?=[a-z])", "_", name)):
        if splits := [split for split, pattern in _SPLIT_PATTERNS.items() if pattern.search(spelling.lower())]:
            return splits
    return []


def split_of_name(name: str) -> str | None:
    """Return the split that a name stands for, or None unless it mentions exactly one."""
    splits = splits_in_name(name)
    return splits[0] if len(splits) == 1 else None


def assign_splits(
    source: str, available: Collection[str], requested: Mapping[str, str | Sequence[str]] | None
) -> dict[str, list[str]]:
    """Return, for each split to load, the names of the data set's splits that make it up.

    Args:
        source: The data set's name, for messages.
        available: The names of the data set's splits.
        requested: The `splits` argument of `load_tagged`. Without it, usual names such as `dev` are normalised.

    Raises:
        InputError: If a requested name is not available.
    """
    if requested:
        assigned = _normalize_request(requested)
        if missing := [name for names in assigned.values() for name in names if name not in available]:
            choices = list_names(available, _MAX_LISTED_SPLITS)
            raise InputError(f"{source}: has no split {missing[0]}; --splits can name {choices}")
        return assigned
    usual = {name: split_of_name(name) for name in available}
    # Splits such as `test_news` and `test_web` keep their names.
    ambiguous = [name for name, split in usual.items() if split and list(usual.values()).count(split) > 1]
    if unassigned := [name for name in ambiguous if usual[name] not in available]:
        message = "%s: several splits are of one kind, so they keep their names: %s (choose with --splits %s=%s,...)"
        logger.warning(message, source, list_names(unassigned, _MAX_LISTED_SPLITS), usual[unassigned[0]], unassigned[0])
    return {name if name in ambiguous else split or name: [name] for name, split in usual.items()}


def _normalize_request(requested: Mapping[str, str | Sequence[str]]) -> dict[str, list[str]]:
    assigned: dict[str, list[str]] = {}
    for key, names in requested.items():
        split = split_of_name(key)
        if split is None or split in assigned or not names:
            raise InputError(f"--splits needs a name for each of train, validation or test, once; not {key}={names}")
        assigned[split] = [names] if isinstance(names, str) else list(names)
    return assigned


def find_splits(folder: Path, requested: Mapping[str, str | Sequence[str]] | None = None) -> dict[str, list[Path]]:
    """Return the files of each split of a folder: one file, the shards of a Parquet file, or a subfolder's files.

    Args:
        folder: The folder.
        requested: For each split, the names of its files or subfolders, with or without their suffixes.

    Raises:
        InputError: If no file is named like a split, or several could be the same split.
    """
    entries = _data_entries(folder)
    named = {split: [entry for entry in entries if split_of_name(entry.name) == split] for split in _SPLIT_PATTERNS}
    named = {split: paths for split, paths in named.items() if paths}
    has_split_files = any(not _is_document(path) for paths in named.values() for path in paths)
    if not (requested or has_split_files or (folder / "data").is_dir()) and (documents := _documents_in(folder)):
        by_split = {split: [path for path in documents if split_of_name(path.name) == split] for split in named}
        is_split = sum(map(len, by_split.values())) == len(documents)
        return {split: paths for split, paths in by_split.items() if paths} if is_split else {"train": documents}
    if not named and (folder / "data").is_dir():  # as in a Hub repository
        return find_splits(folder / "data", requested)
    if requested:
        return {
            split: [file for name in names for file in _split_files(folder, split, _entries_named(folder, name))]
            for split, names in _normalize_request(requested).items()
        }
    if not named:
        if len(entries) == 1 and entries[0].is_file():
            return {"train": entries}
        raise InputError(f"{folder}: no file here is named like a split (train, dev, test); name the file to read")
    if unused := [entry.name for entry in entries if split_of_name(entry.name) is None]:
        logger.warning("%s: not read, as not named like one split: %s", folder, list_names(unused))
    return {split: _split_files(folder, split, paths) for split, paths in named.items()}


def _data_entries(folder: Path) -> list[Path]:
    entries = {entry for entry in folder.iterdir() if not _NOT_DATA.search(entry.name)}
    # A treebank and brat have the raw text beside each file, and seq.in has its tags and the sentences' labels.
    companions = {entry.with_suffix(".txt") for entry in entries if entry.suffix in (".conllu", ".ann")}
    for entry in entries:
        if entry.name.endswith("seq.in"):
            intents = (other for other in entries if "label" in other.name and not other.name.endswith("seq.in"))
            companions |= {entry.with_suffix(".out"), *intents}
    return sorted(entries - companions)


def _documents_in(folder: Path) -> list[Path]:
    """Return a folder's brat or WebAnno documents, whatever their names, and warn of its other files."""
    if not (found := set(filter(_is_document, folder.iterdir()))):
        return []
    # brat nests collections. A nested WebAnno folder would hold one document's versions by several annotators.
    found.update(folder.rglob("*.ann"))
    texts = {path: path.with_suffix(".txt") for path in found if not path.name.startswith(".")}
    documents = [path for path, text in texts.items() if not (text.is_file() and not text.read_bytes().strip())]
    used = {*documents, *(parent for path in documents for parent in path.parents)}
    if unused := [entry.name for entry in _data_entries(folder) if entry not in used]:
        logger.warning("%s: not read, as empty or without annotations: %s", folder, list_names(unused))
    return sorted(documents)


def _is_document(entry: Path) -> bool:
    """Return whether a file is of a format that has one file for each document."""
    if entry.suffix == ".tsv" and entry.is_file():
        with entry.open("rb") as file:
            return b"#FORMAT=WebAnno" in file.read(40)
    return entry.suffix == ".ann"


def _entries_named(folder: Path, name: str) -> list[Path]:
    """Return the entry at the relative path `name`, or else those called `name` plus a suffix or a shard number."""
    if (folder / name).exists():
        return [folder / name]
    entries = _data_entries(folder)
    if matches := [entry for entry in entries if f"{_SHARD_SUFFIX.sub('', entry.name)}.".startswith(f"{name}.")]:
        return matches
    choices = list_names((entry.name for entry in entries), _MAX_LISTED_SPLITS)
    raise InputError(f"{folder}: has no split {name}; --splits can name {choices}")


def _split_files(folder: Path, split: str, entries: list[Path]) -> list[Path]:
    if len({_SHARD_SUFFIX.sub("", entry.name) for entry in entries}) > 1:
        names = list_names(entry.name for entry in entries)
        advice = f"name the file to read, or give --splits {split}={entries[0].name},..."
        raise InputError(f"{folder}: several files could be the {split} split: {names}; {advice}")
    if not entries[0].is_dir():
        return entries
    if files := _documents_in(entries[0]) or _data_entries(entries[0]):
        if folders := [file for file in files if file.is_dir()]:
            raise InputError(f"{folders[0]}: a folder inside a split; move its files up, or name it with --splits")
        return files
    raise InputError(f"{entries[0]}: holds no files")


def hold_out(dataset: "Dataset", seed: int) -> tuple["Dataset", "Dataset"]:
    """Set about a tenth of a split aside for validation.

    Whole documents are held out where there are enough, since names recur within a document. Otherwise sentences are,
    and duplicates of a sentence stay on one side.

    Args:
        dataset: A split from `load_tagged`.
        seed: Decides what is held out.

    Returns:
        The training part and the validation part, each in the original order.

    Raises:
        InputError: If there are fewer than two distinct sentences.
    """
    columns = dataset.with_format(None)[:]
    target_size = max(1, round(len(dataset) / 10))
    documents = columns.get("document_id", [])
    unit = "document"
    held_out = _sample_groups(documents, target_size, seed) if len(set(documents)) >= _MIN_DOCUMENTS else []
    if 2 * len(held_out) < target_size:
        unit, held_out = "sentence", _sample_groups(map(tuple, columns["tokens"]), target_size, seed)
    if not held_out:
        raise InputError("too few different sentences to hold some out; give validation data with --validation")
    logger.warning("No validation split: holding out %d of %d sentences, by %s", len(held_out), len(dataset), unit)
    kept = sorted(set(range(len(dataset))).difference(held_out))
    return dataset.select(kept, keep_in_memory=True), dataset.select(held_out, keep_in_memory=True)


def _sample_groups(keys: Iterable[Hashable], target_size: int, seed: int) -> list[int]:
    """Return about `target_size` row indices, as whole groups of rows with equal keys. One group always remains."""
    rows_by_key = defaultdict(list)
    for row, key in enumerate(keys):
        rows_by_key[key].append(row)
    groups = list(rows_by_key.values())
    random.Random(seed).shuffle(groups)
    if len(groups) < 2:
        return []
    sampled: list[int] = []
    for rows in groups[1:]:
        if len(sampled) < target_size and len(sampled) + len(rows) <= 1.5 * target_size:
            sampled += rows
    smallest = min(groups, key=len)
    return sorted(sampled or smallest)
