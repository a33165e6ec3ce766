"""Pushing a model so that its repository is whole: weights, code, tokenizer, and a card that is true of them."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import CommitInfo, HfApi, ModelCard, get_token
from huggingface_hub.errors import EntryNotFoundError
from transformers.utils import cached_file

from ..messages import InputError, get_logger
from ..models.pretrained import fingerprint, tokenizer_stamp
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import UNK_ID

logger = get_logger(__name__)

# A card takes the second name in a folder whose README.md is someone's own.
CARD_NAMES = ("README.md", "model_card.md")
MARK = "<!-- hf-lstmcrf wrote this card for the weights "

_USAGE = {
    "LstmCrfForTokenClassification": (
        "from hf_lstmcrf import Tagger",
        'tagger = Tagger.from_pretrained(model_id)\nprint(tagger("Ida flew to Riga."))',
    ),
    "SkipGramModel": (
        "from hf_lstmcrf import SkipGramModel",
        "model = SkipGramModel.from_pretrained(model_id)\nprint(model.words[0], model.vectors[0])",
    ),
}
_AUTO_USAGE = (
    "from transformers import AutoModel",
    "model = AutoModel.from_pretrained(model_id, trust_remote_code=True)",
)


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
    """Upload the weights, the code, the tokenizer and a card in one commit. The options are those of transformers.

    `tokenizer` is needed only for a tagger that was neither built nor loaded with one.
    """
    api = HfApi(token=token)
    with TemporaryDirectory() as folder:
        if model.config.model_type == "lstmcrf":
            _fitting_tokenizer(model, tokenizer, token).save_pretrained(folder)
        model.save_pretrained(folder, max_shard_size=max_shard_size)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private and not api.model_info(repo_id).private:
            raise ValueError(f"{repo_id} exists and is public, but a private repository was asked for")
        if revision is not None and not create_pr and not revision.startswith("refs/pr"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        there = ""
        with suppress(EntryNotFoundError):
            there = Path(api.hf_hub_download(repo_id, CARD_NAMES[0], revision=revision)).read_text("utf-8")
        card, is_theirs = (
            ModelCard(_card_for(model, repo_id, there, token)),
            bool(there.strip()) and MARK not in there,
        )
        if there and not is_theirs:  # a licence, say, that was added on the Hub
            for key, value in ModelCard(there).data.to_dict().items():
                if key not in ("model-index", "metrics", "datasets", "base_model") and card.data.get(key) is None:
                    card.data[key] = value
        if added := [*([tags] if isinstance(tags, str) else tags or []), *(model.model_tags or [])]:
            card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *added]))
        card.save(Path(folder, CARD_NAMES[is_theirs]))
        return api.upload_folder(
            repo_id=repo_id,
            folder_path=folder,
            commit_message=commit_message or "Upload model",
            commit_description=commit_description,
            revision=revision,
            create_pr=create_pr,
        )


def card_mark(model: Any) -> str:
    """Give the comment that ties a card to the present weights and labels."""
    return f"{MARK}{fingerprint(model)} -->"


def card_usage(model: Any, model_id: str) -> str:
    """Give a card's code block."""
    imports, code = _USAGE.get(type(model).__name__, _AUTO_USAGE)
    return f"```python\n{imports}\n\nmodel_id = {json.dumps(model_id)}\n{code}\n```"


def _fitting_tokenizer(model: Any, given: Any, token: bool | str | None) -> Any:
    tokenizer = model.tokenizer if given is None else given
    is_unchanged = model.source and tokenizer_stamp(*model.source) == model._source_stamp
    if (
        tokenizer is None
        and model.source
        and is_unchanged
        and _read(model.source[0], model.source[1], "tokenizer.json", token)
    ):
        tokenizer = LstmCrfTokenizer.from_pretrained(model.source[0], token=token, **model.source[1])
    if tokenizer is None:
        raise ValueError("a tagger cannot be used without its tokenizer: pass it to push_to_hub as tokenizer=")
    table = model.get_input_embeddings()
    # Rows past the vocabulary may only be padding, which resize_token_embeddings copies from the unknown word.
    spare = table(torch.tensor([UNK_ID, *range(len(tokenizer), table.num_embeddings)], device=model.device))
    if len(tokenizer) > table.num_embeddings or (spare != spare[0]).any():
        raise ValueError(
            f"the tokenizer has {len(tokenizer):,} words but the model {table.num_embeddings:,}: "
            "pass the model's own to push_to_hub as tokenizer="
        )
    return tokenizer


def _card_for(model: Any, repo_id: str, there: str, token: bool | str | None) -> str:
    """Give a card of these very weights, else a card with no scores. `there` is the repository's."""
    mark, own = card_mark(model), model.card
    if isinstance(own, Path):
        own = own.read_text("utf-8", "replace") if own.is_file() else None
    old = [_read(model.source[0], model.source[1], name, token) for name in CARD_NAMES] if model.source else []
    for card in (own, *old, there):
        if card and mark in card:
            return re.sub(r'(?m)^model_id = ".*$', f'model_id = "{repo_id}"', card)
    return (
        f"---\nlibrary_name: transformers\ntags:\n- hf-lstmcrf\n---\n\n# {repo_id}\n\n"
        f"A `{type(model).__name__}` of hf-lstmcrf. No scores were recorded for these weights.\n\n"
        f"{card_usage(model, repo_id)}\n\n{mark}\n"
    )


def _read(place: str, options: dict[str, Any], name: str, token: bool | str | None) -> str | None:
    """Give a file of a model's folder or repository, if it is still there."""
    if Path(place).is_absolute():
        file = Path(place, options.get("subfolder", ""), name)
        return file.read_text("utf-8", "replace") if file.is_file() else None
    found = cached_file(place, name, token=token, _raise_exceptions_for_missing_entries=False, **options)
    return Path(found).read_text("utf-8", "replace") if found else None


def prepare_repo(name: str | None, public: bool) -> str | None:
    """Check, before any work, that a push can succeed. Return the full id, or None for no push."""
    if name is None and public:
        raise InputError("--public goes with --push-to-hub")
    if name is None or os.environ.get("RANK", "0") != "0":  # under torchrun, the first process pushes
        return None
    if get_token() is None:
        raise InputError("--push-to-hub needs a token that can write: run `hf auth login`, or set HF_TOKEN")
    api = HfApi()
    try:
        repo = api.create_repo(name, private=not public, exist_ok=True).repo_id
        api.auth_check(repo, write=True)
        is_private = api.model_info(repo).private
    except Exception as error:  # the client lets its HTTP library's own errors through
        raise InputError(f"cannot push to {name}: {error}") from error
    if not is_private and not public:
        raise InputError(f"{repo} is public, and a model's vocabulary holds training words; pass --public to push")
    if is_private and public:
        logger.info(f"{repo} exists and stays private; its settings on the Hub can change that")
    return repo


def push_folder(kind: Any, folder: str | Path, repo: str | None, public: bool) -> None:
    """Upload the model of class `kind` that is saved in `folder`, and none of the other files there."""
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
