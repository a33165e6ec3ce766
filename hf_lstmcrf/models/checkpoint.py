"""What the tagger and the word vectors share as Hub models: a format version, and loading that is whole or fails."""

import re
from dataclasses import fields
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from transformers import PreTrainedConfig

from .pushing import PushableModel

FORMAT_VERSION = 2


class VersionedConfig(PreTrainedConfig):
    """A config that refuses another kind of model, and a format newer than this code."""

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        found = kwargs.get("model_type", self.model_type)
        if found != self.model_type:
            raise ValueError(f"this is a model of type {found!r}, but one of type {self.model_type!r} is needed")
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"this model has format {self.format_version}, newer than the format {FORMAT_VERSION} that this "
                "version of hf-lstmcrf reads; upgrade hf-lstmcrf"
            )
        self.format_version = FORMAT_VERSION  # each format so far only adds to the one before
        own = {each.name for each in fields(self)} - {each.name for each in fields(PreTrainedConfig)}
        for key in kwargs:
            # Stock tools add keys of their own, so only a near miss is surely a mistake.
            if meant := get_close_matches(key, own, n=1, cutoff=0.85):
                raise ValueError(f"{type(self).__name__} has no setting {key!r}; did you mean {meant[0]!r}?")
        super().__post_init__(**kwargs)


def hub_options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Pick the arguments of `from_pretrained` that say where the files are."""
    return {
        key: kwargs[key] for key in ("cache_dir", "local_files_only", "revision", "subfolder", "token") if key in kwargs
    }


def padded_size(size: int, multiple: int | None) -> int:
    """Round a table's size up, as `resize_token_embeddings` does."""
    return size + -size % (multiple or 1)


def check_place(name: str | PathLike, subfolder: str) -> None:
    """Name the cause where transformers would speak of a bad repository id or a missing key."""
    path = Path(name)
    if path.is_dir() and not (path / subfolder / "config.json").exists():
        raise OSError(f"{name} is not a model's folder: it has no config.json")
    if path.is_file():
        raise OSError(f"{name} is a file, not a model's folder")
    if not path.exists() and (not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)):
        raise OSError(f"{name}: no such folder, and not a Hub id of the form owner/name")


class WholeModel(PushableModel):
    """A model that never comes back from a damaged folder with random weights."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load as `PreTrainedModel` does, but raise `OSError` for weights that are cut short or do not fit.

        Only weights whose names start with one of `new_modules` may be missing, and are then initialised.
        """
        new_modules = tuple(kwargs.pop("new_modules", ()))
        name, wants_info = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        if name is not None:
            check_place(name, kwargs.get("subfolder") or "")
        kwargs["ignore_mismatched_sizes"] = True  # reported below, in one line
        try:
            model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise OSError(f"{name}: the weights file is cut short or damaged ({error})") from error
        except OSError as error:
            if name is None or Path(name).exists():
                raise
            raise OSError(f"{name}: no such folder, and it did not load from the Hub: {error}") from error
        missing = [key for key in info["missing_keys"] if not key.startswith(new_modules)]
        if lacking := sorted({*missing, *info["unexpected_keys"], *(key for key, *_ in info["mismatched_keys"])}):
            raise OSError(f"{name}: these weights are missing or do not fit the config: {', '.join(lacking)}")
        return (model, info) if wants_info else model  # type: ignore[return-value]
