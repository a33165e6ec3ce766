"""What the tagger and the word vectors share as Hub models: a format version, and loading that is whole or fails."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from shutil import copymode
from typing import Any, Self

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from transformers import PreTrainedConfig, PreTrainedModel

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


def check_model_path(name: str | PathLike, subfolder: str) -> None:
    """Name the cause where transformers would speak of a bad repository id or a missing key."""
    path = Path(name)
    if path.is_dir() and not (path / subfolder / "config.json").exists():
        raise OSError(f"{name} is not a model's folder: it has no config.json")
    if path.is_file():
        raise OSError(f"{name} is a file, not a model's folder")
    if not path.exists() and (not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)):
        raise OSError(f"{name}: no such folder, and not a Hub id of the form owner/name")


def fingerprint(model: PreTrainedModel) -> str:
    """Give a hash of a model's weights and labels."""
    digest = hashlib.sha256(repr(sorted(model.config.id2label.items())).encode())
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]


def tokenizer_stamp(place: str, options: dict[str, Any]) -> tuple[int, int] | None:
    """Give the size and the time of a folder's tokenizer."""
    file = Path(place, options.get("subfolder", ""), "tokenizer.json")
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_absolute() and file.is_file() else None


class PushableModel(PreTrainedModel):
    """A model that remembers what must go to the Hub with it."""

    # The installed package's `push_to_hub`, which takes the tokenizer and the card along.
    uploader: Callable[..., Any] | None = None
    tokenizer: Any = None
    # Its text, or the file that it was saved to.
    card: str | Path | None = None
    # Where `from_pretrained` found it: an absolute path or a Hub id, and the options for reading there.
    source: tuple[str, dict[str, Any]] | None = None
    _source_stamp: tuple[int, int] | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name = pretrained_model_name_or_path
        loaded = super().from_pretrained(name, *args, **kwargs)
        if name is not None:
            # Not the token, which would be pickled with the model.
            options = {key: kwargs[key] for key in ("cache_dir", "revision", "subfolder") if kwargs.get(key)}
            (loaded[0] if isinstance(loaded, tuple) else loaded)._remember(str(name), options)
        return loaded

    def _remember(self, name: str, options: dict[str, Any]) -> None:
        """Note the source so that the tokenizer of a later model in the same place is never taken for this one's."""
        if Path(name).is_dir():
            self.source = (str(Path(name).resolve()), options)
            self._source_stamp = tokenizer_stamp(*self.source)
            return
        config = Path(options.get("subfolder", ""), "config.json")
        cached = try_to_load_from_cache(name, config.as_posix(), options.get("cache_dir"), options.get("revision"))
        commit = {"revision": Path(cached).parents[len(config.parts) - 1].name} if isinstance(cached, str) else {}
        self.source = (name, options | commit)

    def save_pretrained(
        self,
        save_directory: str | PathLike,
        is_main_process: bool = True,
        state_dict: dict | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save as `PreTrainedModel` does. With `push_to_hub`, take `repo_id` and the options of `push_to_hub` too."""
        if push_to_hub and (state_dict is not None or kwargs.get("variant")):
            raise ValueError("a push takes the model's own weights, with no state_dict or variant")
        own = ("repo_id", "tokenizer", "commit_message", "private", "token", "revision", "create_pr")
        options = {key: kwargs.pop(key) for key in own if key in kwargs}
        super().save_pretrained(save_directory, is_main_process, state_dict, **kwargs)
        if is_main_process:  # safetensors leaves its files readable by their owner alone, whatever the umask
            for weights in Path(save_directory).glob("model*.safetensors"):
                copymode(Path(save_directory, "config.json"), weights)
        if push_to_hub and is_main_process:
            self.push_to_hub(options.pop("repo_id", Path(save_directory).resolve().name), **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the model. The options are those of transformers."""
        return (PushableModel.uploader or PreTrainedModel.push_to_hub)(self, repo_id, **options)


class StrictModel(PushableModel):
    """A model that never comes back from a damaged folder with random weights."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load as `PreTrainedModel` does, but raise `OSError` for weights that are cut short or do not fit.

        Only weights whose names start with one of `new_modules` may be missing, and are then initialised.
        """
        new_modules = tuple(kwargs.pop("new_modules", ()))
        name, wants_info = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        if name is not None:
            check_model_path(name, kwargs.get("subfolder") or "")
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
