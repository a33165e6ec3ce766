"""The saved format: its version, a tagger's settings, and the checks that every loader makes. It needs no torch."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from math import inf
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

FORMAT_VERSION = 4
MODEL_TYPE = "lstmcrf"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# The arguments of `from_pretrained` that say where the files are.
HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")

# The defaults of `LstmCrfConfig`, which describes them.
DEFAULTS: dict[str, Any] = {
    "vocab_size": 2,
    "vector_size": 300,
    "train_vectors": False,
    "subword_sources": 0,  # the number of subword tokenizers
    "num_pieces": 0,  # the rows of the subword embedding
    "piece_size": 0,  # its dimension
    "learned_words": 2,  # the rows of the trainable word embedding
    "learned_size": 16,
    "char_size": 32,
    "char_filters": 64,
    "hidden_size": 128,
    "num_hidden_layers": 1,
    "context_size": 0,
    "dropout": 0.33,
    "word_dropout": 0.12,
    "temperature": 1.0,
    "trained_labels": None,
    "vocab_hash": None,
}
# The CRF's time and memory grow with the square of the number of labels.
MAX_LABELS = 2_000


def _is_number(value: Any, kind: type, low: float, high: float = inf) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and low <= value < high  # type: ignore[operator]


def _is_label_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(label, str) for label in value)


# What each setting must be, as a description and a test.
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(
        ("vocab_size", "char_size", "hidden_size", "num_hidden_layers", "format_version"),
        ("at least 1, and an integer", lambda value: _is_number(value, Integral, 1)),
    ),
    **dict.fromkeys(
        ("vector_size", "learned_size", "char_filters", "context_size", "subword_sources", "num_pieces", "piece_size"),
        ("at least 0, and an integer", lambda value: _is_number(value, Integral, 0)),
    ),
    **dict.fromkeys(
        ("dropout", "word_dropout"), ("at least 0 and below 1", lambda value: _is_number(value, Real, 0, 1))
    ),
    "learned_words": ("at least 2, and an integer", lambda value: _is_number(value, Integral, 2)),
    "temperature": ("above 0 and finite", lambda value: _is_number(value, Real, 0) and value > 0),
    "train_vectors": ("true or false", lambda value: isinstance(value, bool)),
    "trained_labels": ("a list of names", lambda value: value is None or _is_label_list(value)),
    "vocab_hash": ("a string", lambda value: value is None or isinstance(value, str)),
    **dict.fromkeys(("id2label", "label2id"), ("a mapping", lambda value: value is None or isinstance(value, Mapping))),
}


def check_label_count(count: int) -> None:
    """Raise `ValueError` if `count` is above `MAX_LABELS`."""
    if count > MAX_LABELS:
        raise ValueError(f"a tagger has at most {MAX_LABELS:,} labels, not {count:,}")


def check_setting(name: str, value: Any) -> None:
    """Raise `ValueError` if one of a tagger's settings has the wrong type or is out of range."""
    if name in _RULES and not _RULES[name][1](value):
        raise ValueError(f"{name} must be {_RULES[name][0]}, not {value!r:.60}")
    if name == "id2label" and value is not None:
        check_label_count(len(value))
        if set(map(str, value)) != set(map(str, range(len(value)))):
            raise ValueError(f"the label ids must be 0 to {len(value) - 1}, not {list(value)!r:.60}")


def check_format(model_type: str, expected_type: str, version: int) -> None:
    """Raise `ValueError` for a model of another type, or of a format that is newer than this code."""
    if model_type != expected_type:
        raise ValueError(f"this is a model of type {model_type!r}, but one of type {expected_type!r} is needed")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"this model has format {version}, newer than the format {FORMAT_VERSION} that this version of hf-lstmcrf "
            "reads; upgrade hf-lstmcrf"
        )


def check_key_typos(keys: Iterable[str], settings: Collection[str]) -> None:
    """Raise `ValueError` for a key that looks like a typo of one in `settings`. transformers adds other keys."""
    for key in keys:
        if key not in settings and (matches := get_close_matches(key, settings, n=1, cutoff=0.85)):
            raise ValueError(f"the config has no setting {key!r}; did you mean {matches[0]!r}?")


def check_model_path(name: str | PathLike, subfolder: str) -> None:
    """Raise a clear `OSError` unless `name` is a folder with a config.json, or has the form of a Hub id."""
    path = Path(name)
    if path.is_dir() and not (path / subfolder / "config.json").exists():
        raise OSError(f"{name} is not a model's folder: it has no config.json")
    if path.is_file():
        raise OSError(f"{name} is a file, not a model's folder")
    if not path.exists() and not (isinstance(name, str) and HUB_ID.fullmatch(name)):
        raise OSError(f"{name}: no such folder, and not a Hub id of the form owner/name")


def tokenizer_stamp(folder: str, options: dict[str, Any]) -> tuple[int, int] | None:
    """Return the size and modification time of a local folder's tokenizer, if it has one."""
    file = Path(folder, options.get("subfolder", ""), "tokenizer.json")
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_absolute() and file.is_file() else None
