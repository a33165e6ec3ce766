"""Pushing a complete model in one commit: weights, code, tokenizer, and a card that describes those weights."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, get_token
from huggingface_hub.errors import EntryNotFoundError

from ..messages import InputError, escape_controls, get_logger
from ..models.configuration_lstmcrf import is_tagger
from ..models.pretrained import PublicRepoError, ensure_repo
from ..models.saved_format import tokenizer_stamp
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from .cards import dataset_id, minimal_card
from .model_files import CARD_NAMES, ModelFiles, fingerprint_comment
from .output import is_first_process, refuse_conflicts

logger = get_logger(__name__)

# Metadata that describes one run, and so is not inherited from a repository's earlier card.
_RUN_METADATA = ("model-index", "metrics", "datasets", "base_model")


def push_to_hub(
    model: Any,
    repo_id: str,
    *,
    tokenizer: Any = None,
    commit_message: str | None = None,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_description: str | None = None,
    max_shard_size: int | str = "50GB",
    tags: list[str] | str | None = None,
) -> CommitInfo:
    """Upload a model, and delete an earlier model's stale files in the same commit.

    Args:
        model: A tagger or word vectors.
        repo_id: The repository, which is created if need be.
        tokenizer: Needed only for a tagger that was neither built nor loaded with one.
        private: Only False allows a public repository. The other options are those of transformers.

    Returns:
        The commit.

    Raises:
        ValueError: If the repository is public and `private` is not False, if the tokenizer is missing or does not
            fit, or if a file of the user's would be overwritten. Nothing is uploaded then.
    """
    api = HfApi(token=token)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if is_tagger(model):
            _matching_tokenizer(model, tokenizer, api).save_pretrained(folder)
        model.save_pretrained(folder, max_shard_size=max_shard_size)
        repo_id = ensure_repo(repo_id, private, token)
        if revision is not None and not create_pr and not revision.startswith("refs/pr"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        old = _repo_files(api, repo_id, revision)
        card = _repo_card(model, repo_id, list(old.cards().values()), api)
        if new_tags := [*([tags] if isinstance(tags, str) else tags or []), *(model.model_tags or [])]:
            card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *new_tags]))
        card.save(folder / old.card_name())
        new = ModelFiles.in_folder(folder)
        refuse_conflicts(old, new, repo_id)
        additions = [CommitOperationAdd(name, folder / name) for name in sorted(new.names)]
        return api.create_commit(
            repo_id,
            [*additions, *map(CommitOperationDelete, sorted(old.stale(new)))],
            commit_message=commit_message or "Upload model",
            commit_description=commit_description,
            revision=revision,
            create_pr=create_pr,
        )


def prepare_repo(name: str | None, public: bool, model_type: str) -> str | None:
    """Create a repository and check, before any work, that a push to it can succeed.

    Args:
        name: The repository, or None if nothing is to be pushed.
        public: Whether it may be public.
        model_type: That of the model to be pushed.

    Returns:
        Its full id, or None if this process is not to push.

    Raises:
        InputError: If there is no token that can write there, if the repository holds a model of another kind, or
            if it is public and `public` is False.
    """
    if name is None and public:
        raise InputError("--public goes with --push-to-hub")
    if name is None or not is_first_process():
        return None
    if get_token() is None:
        raise InputError("--push-to-hub needs a token that can write: run `hf auth login`, or set HF_TOKEN")
    try:
        repo = ensure_repo(name, private=not public)
        HfApi().auth_check(repo, write=True)
        present_type = _repo_files(HfApi(), repo).model_type()
    except PublicRepoError as error:
        raise InputError(f"{name} is public, and a vocabulary holds training words; pass --public to push") from error
    except Exception as error:  # the client lets its HTTP library's own errors through
        raise InputError(f"cannot push to {name}: {error}") from error
    if present_type not in (None, model_type):
        raise InputError(f"{name} holds a model of another kind ({present_type}); choose another repository")
    return repo


def _repo_files(api: HfApi, repo_id: str, revision: str | None = None) -> ModelFiles:
    download = cache(partial(api.hf_hub_download, repo_id, revision=revision))
    return ModelFiles(set(api.list_repo_files(repo_id, revision=revision)), download)


def push_folder(kind: Any, folder: str | Path, repo: str | None, public: bool) -> None:
    """Upload a saved model, and none of the other files in its folder.

    Args:
        kind: The model's class.
        folder: Where it is saved.
        repo: What `prepare_repo` returned. With None, nothing is pushed.
        public: Whether the repository may be public.

    Raises:
        OSError: If the push fails. The message has a line of Python that retries it.
    """
    if repo is None:
        return
    try:
        commit = kind.from_pretrained(folder).push_to_hub(repo, private=not public)
    except Exception as error:
        call = f"{kind.__name__}.from_pretrained({str(folder)!r}).push_to_hub({repo!r}, private={not public})"
        raise OSError(
            f"the model is saved, but the push failed ({error}). "
            f"To retry in Python: import hf_lstmcrf; hf_lstmcrf.{call}"
        ) from error
    logger.info(f"Pushed to {commit.repo_url}")


def _matching_tokenizer(model: Any, tokenizer: Any, api: HfApi) -> Any:
    """Return the given tokenizer, else the model's own, else its source's. Raise `ValueError` unless it fits."""
    tokenizer = model.tokenizer if tokenizer is None else tokenizer
    is_source_unchanged = model.source and tokenizer_stamp(*model.source) == model._source_stamp
    if tokenizer is None and is_source_unchanged and _source_file(model, "tokenizer.json", api):
        tokenizer = LstmCrfTokenizer.from_pretrained(model.source[0], token=api.token, **model.source[1])
    if tokenizer is None:
        raise ValueError("a tagger cannot be used without its tokenizer: pass it to push_to_hub as tokenizer=")
    try:
        model.check_tokenizer(tokenizer)
    except ValueError as error:
        raise ValueError(f"{error}; pass the model's own to push_to_hub as tokenizer=") from error
    return tokenizer


def _repo_card(model: Any, repo_id: str, earlier_cards: list[str], api: HfApi) -> ModelCard:
    """Return a card of exactly these weights, else one with no scores, with the metadata added on the Hub."""

    def candidates() -> Iterator[str]:
        if isinstance(model.card, str):
            yield model.card
        elif model.card and model.card.is_file():
            yield model.card.read_text("utf-8", "replace")
        for name in CARD_NAMES if model.source else ():
            if file := _source_file(model, name, api):
                yield file.read_text("utf-8", "replace")
        yield from earlier_cards

    mark = fingerprint_comment(model)
    text = next((text for text in candidates() if mark in text), None) or minimal_card(model, repo_id)
    # The card may have been edited, or written by a version that neither escaped labels nor checked ids.
    card = ModelCard(re.sub(r'(?m)^model_id = ".*$', f'model_id = "{repo_id}"', escape_controls(text)))
    for result in card.data.get("eval_results") or ():
        result.dataset_type = dataset_id(result.dataset_type)
    for earlier in earlier_cards:
        for key, value in ModelCard(earlier).data.to_dict().items():
            if key not in _RUN_METADATA and card.data.get(key) is None:
                card.data[key] = value
    return card


def _source_file(model: Any, name: str, api: HfApi) -> Path | None:
    """Return a file of the folder or repository that the model was loaded from, if it is still there."""
    location, options = model.source
    if Path(location).is_absolute():
        file = Path(location, options.get("subfolder", ""), name)
        return file if file.is_file() else None
    with suppress(EntryNotFoundError):
        return Path(api.hf_hub_download(location, name, **options))
    return None
