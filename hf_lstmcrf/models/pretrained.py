"""What the tagger and the word vectors share as Hub models: a format version, strict loading and private pushes."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import fields
from itertools import chain
from os import PathLike
from pathlib import Path
from shutil import copymode
from typing import Any, Self

import torch
from huggingface_hub import HfApi, try_to_load_from_cache
from safetensors import SafetensorError
from transformers import PreTrainedConfig, PreTrainedModel

from .saved_format import FORMAT_VERSION, HUB_OPTIONS, check_format, check_key_typos, check_model_path, tokenizer_stamp

_PUSH_OPTIONS = ("repo_id", "tokenizer", "commit_message", "private", "token", "revision", "create_pr")


class VersionedConfig(PreTrainedConfig):
    """A config that refuses another model type, a format newer than this code, and misspelt settings."""

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(str(kwargs.get("model_type", self.model_type)), self.model_type, self.format_version)
        self.format_version = FORMAT_VERSION  # each format so far only adds to the one before
        settings = {field.name for field in fields(self)} - {field.name for field in fields(PreTrainedConfig)}
        check_key_typos(kwargs, settings)
        super().__post_init__(**kwargs)


def hub_options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return those arguments of `from_pretrained` that say where the files are."""
    return {key: kwargs[key] for key in HUB_OPTIONS if key in kwargs}


def padded_size(size: int, multiple: int | None) -> int:
    """Return `size` rounded up to a multiple, as in `resize_token_embeddings`."""
    return size + -size % (multiple or 1)


def fingerprint(model: PreTrainedModel) -> str:
    """Return a hash of a model's weights and labels. Saved cards carry it, so its value must never change."""
    digest = hashlib.sha256(repr(sorted(model.config.id2label.items())).encode())
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]


class PublicRepoError(ValueError):
    """A push that did not ask to be public was aimed at a public repository."""


def ensure_repo(repo_id: str, private: bool | None, token: bool | str | None = None) -> str:
    """Create a repository unless it exists, and return its full id.

    Raises:
        PublicRepoError: If it is public, and `private` is not False.
    """
    api, wants_private = HfApi(token=token), private is None or bool(private)
    repo_id = api.create_repo(repo_id, private=wants_private, exist_ok=True).repo_id
    is_private = api.model_info(repo_id).private
    if wants_private and not is_private:
        raise PublicRepoError(f"{repo_id} is public, and a vocabulary holds training words; pass private=False to push")
    if is_private and not wants_private:
        logging.getLogger(__name__).warning(f"{repo_id} exists and stays private; its Hub settings can change that")
    return repo_id


class PrivatePushMixin:
    """Makes the pushes of a model or a tokenizer private by default. List it before the transformers base class."""

    # Set by the installed package. It calls a save function on a temporary folder, and moves the files into place.
    saver: Callable[..., Any] | None = None

    def save_pretrained(self, save_directory: str | PathLike, *args: Any, **kwargs: Any) -> Any:
        """Save as transformers does. With `push_to_hub=True`, take `repo_id` and the options of `push_to_hub` too."""
        # For models and tokenizers alike, `push_to_hub` is the third argument after the folder.
        push = args[2] if len(args) > 2 else kwargs.pop("push_to_hub", False)
        options = {key: kwargs.pop(key) for key in _PUSH_OPTIONS if key in kwargs}
        stock: Any = super()

        def save(folder: str | PathLike) -> Any:
            files = stock.save_pretrained(folder, *args[:2], **kwargs)
            for weights in Path(folder).glob("model*.safetensors") if isinstance(self, PreTrainedModel) else ():
                copymode(Path(folder, "config.json"), weights)  # safetensors ignores the umask
            return files

        saver = PrivatePushMixin.saver
        files = saver(self, save, save_directory) if saver else save(save_directory)
        if push:
            self.push_to_hub(options.pop("repo_id", Path(save_directory).resolve().name), **options)
        return files

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **options: Any) -> Any:
        """Upload as transformers does, but only to a private repository unless `private` is False."""
        stock: Any = super()
        return stock.push_to_hub(ensure_repo(repo_id, private, options.get("token")), **options)


class PushableModel(PrivatePushMixin, PreTrainedModel):
    """A model that remembers the tokenizer and the card that must go to the Hub with it.

    Attributes:
        tokenizer: The tokenizer that it was built or trained with.
        card: The card's text, or the file that it was saved to.
        source: Where it was loaded from: an absolute path or a Hub id, and the options for reading there.
    """

    # Set by the installed package. It pushes the model, its tokenizer and its card in one commit.
    uploader: Callable[..., Any] | None = None
    tokenizer: Any = None
    card: str | Path | None = None
    source: tuple[str, dict[str, Any]] | None = None
    _source_stamp: tuple[int, int] | None = None

    def _record_source(self, name: str, kwargs: dict[str, Any]) -> None:
        """Pin the source, so that the tokenizer of a later model in the same place is never taken for this one's."""
        # The token is left out, since it would be pickled with the model.
        options = {key: kwargs[key] for key in ("cache_dir", "revision", "subfolder") if kwargs.get(key)}
        if Path(name).is_dir():
            self.source = (str(Path(name).resolve()), options)
            self._source_stamp = tokenizer_stamp(*self.source)
            return
        config = Path(options.get("subfolder", ""), "config.json")
        cached = try_to_load_from_cache(name, config.as_posix(), options.get("cache_dir"), options.get("revision"))
        commit = {"revision": Path(cached).parents[len(config.parts) - 1].name} if isinstance(cached, str) else {}
        self.source = (name, options | commit)

    def save_pretrained(  # type: ignore[override]
        self,
        save_directory: str | PathLike,
        is_main_process: bool = True,
        state_dict: dict | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save as transformers does. With `push_to_hub=True`, take `repo_id` and the options of `push_to_hub` too."""
        if push_to_hub and (state_dict is not None or kwargs.get("variant")):
            raise ValueError("a push takes the model's own weights, with no state_dict or variant")
        if is_main_process:
            super().save_pretrained(save_directory, True, state_dict, push_to_hub, **kwargs)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload with the options of transformers, but only to a private repository unless `private` is False."""
        uploader = PushableModel.uploader
        return uploader(self, repo_id, **options) if uploader else super().push_to_hub(repo_id, **options)


class StrictModel(PushableModel):
    """A model that never loads from a damaged folder with random weights, and needs no file once it is loaded."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load as transformers does. Only weights whose names start with one of `new_modules` may be missing.

        Raises:
            OSError: If there is no such model, or its weights are truncated, missing or of the wrong shape.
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
        if wrong := sorted({*missing, *info["unexpected_keys"], *(key for key, *_ in info["mismatched_keys"])}):
            raise OSError(f"{name}: these weights are missing or do not fit the config: {', '.join(wrong)}")
        if name is not None:
            model._record_source(str(name), kwargs)
            # The tensors are memory-mapped: overwriting the file would change them, or crash the process.
            for tensor in chain(model.parameters(), model.buffers()):
                tensor.data = tensor.data.clone()
        return (model, info) if wants_info else model  # type: ignore[return-value]
