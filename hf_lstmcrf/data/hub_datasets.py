"""Fetch data sets from the Hub: tables, raw files, and the Parquet export of those that have a loading script."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub

from ..messages import InputError, get_logger
from .splits import splits_in_name
from .tagged import list_names

logger = get_logger(__name__)

# The branch to which the Hub exports a data set, as CONFIG/SPLIT/0000.parquet.
_PARQUET_REVISION = "refs/convert/parquet"
# Files that `datasets` reads, with the configurations and the label names of the repository's card.
_TABLE_FILE = re.compile(r".*\.(parquet|arrow|jsonl?|csv|zip)(\.\w+)?", re.IGNORECASE)


def download_dataset(repo_id: str, config: str | None, revision: str | None) -> Any:
    """Download a data set of tagged sentences.

    Args:
        repo_id: `OWNER/NAME`.
        config: The configuration, if there are several. In a repository of raw files it names a folder.
        revision: A branch, tag or commit.

    Returns:
        A `DatasetDict`, or the `Path` of a folder of splits if the files are for our own readers.

    Raises:
        InputError: If the data set cannot be fetched.
    """
    import datasets

    with report_dataset_errors(f"{repo_id}: no such file or folder, and from the Hub"):
        try:
            files = _list_files(repo_id, revision)
        except Exception:  # offline, `load_dataset` uses its cache; otherwise it fails alike and names the cause
            files = []
        if revision == _PARQUET_REVISION or _has_script(repo_id, files):
            config = _choose_exported_config(repo_id, config, revision)
            return _download_folder(repo_id, _PARQUET_REVISION, config)
        if _has_raw_files(files, config):
            return _download_folder(repo_id, revision, config)
        return datasets.load_dataset(repo_id, config, revision=revision)


def stream_dataset(repo_id: str, config: str | None, revision: str | None) -> Any:
    """Return the splits of a data set as streams. Call and iterate it inside `report_dataset_errors`."""
    import datasets

    if revision != _PARQUET_REVISION:
        try:
            return datasets.load_dataset(repo_id, config, revision=revision, streaming=True)
        except RuntimeError:
            if not _has_script(repo_id, _list_files(repo_id, revision)):
                raise
    config = _choose_exported_config(repo_id, config, revision)
    return datasets.load_dataset(repo_id, data_dir=config, revision=_PARQUET_REVISION, streaming=True)


@contextmanager
def report_dataset_errors(prefix: str) -> Iterator[None]:
    """Turn a failure to load a data set into an `InputError` of one line that starts with `prefix`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the Hub, the network and the builders have no base class in common
        advice = "; choose one with --dataset-config" if "Config name is missing" in str(error) else ""
        cause = " ".join(str(error).partition("Example of usage")[0].split())
        raise InputError(f"{prefix}: {cause}{advice}") from error


def _list_files(repo_id: str, revision: str | None) -> list[str]:
    return huggingface_hub.list_repo_files(repo_id, repo_type="dataset", revision=revision)


def _has_script(repo_id: str, files: Sequence[str]) -> bool:
    return f"{repo_id.rpartition('/')[2]}.py" in files


def _has_raw_files(files: Sequence[str], config: str | None) -> bool:
    """Return whether the splits are files such as `train.conll`, which `datasets` would refuse or read as prose."""
    files = [file for file in files if config is None or file.startswith(f"{config}/")]
    data_files = [file for file in files if splits_in_name(file) and not file.endswith((".py", ".md"))] or files
    return bool(data_files) and not any(map(_TABLE_FILE.fullmatch, data_files))


def _choose_exported_config(repo_id: str, config: str | None, revision: str | None) -> str:
    """Return the folder of the Parquet export to read. Reading them all would mix the configurations."""
    if revision not in (None, "main", _PARQUET_REVISION):
        advice = f"name a revision that has data files, or {_PARQUET_REVISION}"
        raise InputError(f"{repo_id}: revision {revision} has a loading script, which is never run; {advice}")
    try:
        files = _list_files(repo_id, _PARQUET_REVISION)
    except huggingface_hub.errors.RevisionNotFoundError:
        files = []
    configs = sorted({file.partition("/")[0] for file in files if file.endswith(".parquet") and "/" in file})
    if not configs:
        cause = "has no Parquet export, and loading scripts are never run"
        raise InputError(f"{repo_id}: {cause}; name a revision that has data files, or download its files")
    if config is None and (len(configs) == 1 or "default" in configs):
        config = configs[0] if len(configs) == 1 else "default"
    if config is None or config not in configs:
        raise InputError(f"{repo_id}: --dataset-config must name one of {list_names(configs, 40)}")
    if revision != _PARQUET_REVISION:
        logger.warning("%s: has a loading script, so its export %s is read instead", repo_id, _PARQUET_REVISION)
    if any(file.startswith(f"{config}/partial-") for file in files):
        logger.warning("%s: the Hub has exported only the first part of this data set", repo_id)
    return config


def _download_folder(repo_id: str, revision: str | None, folder: str | None) -> Path:
    pattern = folder and f"{glob.escape(folder)}/*"
    root = huggingface_hub.snapshot_download(repo_id, repo_type="dataset", revision=revision, allow_patterns=pattern)
    return Path(root, folder or "")
