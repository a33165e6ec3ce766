"""Pushing a model so that its repository is whole: weights, code, tokenizer, and a card that is true of them."""

import hashlib
import json
import re
from contextlib import suppress
from os import PathLike
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import CommitInfo, HfApi, ModelCard, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from transformers import PreTrainedModel
from transformers.utils import cached_file

from .tokenization_lstmcrf import LstmCrfTokenizer
from .word_ids import UNK_ID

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


def fingerprint(model: PreTrainedModel) -> str:
    """Give a hash of a model's weights and labels."""
    digest = hashlib.sha256(repr(sorted(model.config.id2label.items())).encode())
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]


class PushableModel(PreTrainedModel):
    """A model that remembers what must go to the Hub with it."""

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
            self._source_stamp = _stamp(*self.source)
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

    def push_to_hub(
        self,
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
            if self.config.model_type == "lstmcrf":
                self._fitting_tokenizer(tokenizer, token).save_pretrained(folder)
            self.save_pretrained(folder, max_shard_size=max_shard_size)
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            if private and not api.model_info(repo_id).private:
                raise ValueError(f"{repo_id} exists and is public, but a private repository was asked for")
            if revision is not None and not create_pr and not revision.startswith("refs/pr"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            there = ""
            with suppress(EntryNotFoundError):
                there = Path(api.hf_hub_download(repo_id, CARD_NAMES[0], revision=revision)).read_text("utf-8")
            card, is_theirs = (
                ModelCard(self._card_for(repo_id, there, token)),
                bool(there.strip()) and MARK not in there,
            )
            if there and not is_theirs:  # a licence, say, that was added on the Hub
                for key, value in ModelCard(there).data.to_dict().items():
                    if key not in ("model-index", "metrics", "datasets", "base_model") and card.data.get(key) is None:
                        card.data[key] = value
            if added := [*([tags] if isinstance(tags, str) else tags or []), *(self.model_tags or [])]:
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

    def card_mark(self) -> str:
        """Give the comment that ties a card to the present weights and labels."""
        return f"{MARK}{fingerprint(self)} -->"

    def card_usage(self, model_id: str) -> str:
        """Give a card's code block."""
        imports, code = _USAGE.get(type(self).__name__, _AUTO_USAGE)
        return f"```python\n{imports}\n\nmodel_id = {json.dumps(model_id)}\n{code}\n```"

    def _fitting_tokenizer(self, given: Any, token: bool | str | None) -> Any:
        tokenizer = self.tokenizer if given is None else given
        is_unchanged = self.source and _stamp(*self.source) == self._source_stamp
        if tokenizer is None and self.source and is_unchanged and _read(*self.source, "tokenizer.json", token):
            tokenizer = LstmCrfTokenizer.from_pretrained(self.source[0], token=token, **self.source[1])
        if tokenizer is None:
            raise ValueError("a tagger cannot be used without its tokenizer: pass it to push_to_hub as tokenizer=")
        table = self.get_input_embeddings()
        # Rows past the vocabulary may only be padding, which resize_token_embeddings copies from the unknown word.
        spare = table(torch.tensor([UNK_ID, *range(len(tokenizer), table.num_embeddings)], device=self.device))
        if len(tokenizer) > table.num_embeddings or (spare != spare[0]).any():
            raise ValueError(
                f"the tokenizer has {len(tokenizer):,} words but the model {table.num_embeddings:,}: "
                "pass the model's own to push_to_hub as tokenizer="
            )
        return tokenizer

    def _card_for(self, repo_id: str, there: str, token: bool | str | None) -> str:
        """Give a card of these very weights, else a card with no scores. `there` is the repository's."""
        mark, own = self.card_mark(), self.card
        if isinstance(own, Path):
            own = own.read_text("utf-8", "replace") if own.is_file() else None
        old = [_read(*self.source, name, token) for name in CARD_NAMES] if self.source else []
        for card in (own, *old, there):
            if card and mark in card:
                return re.sub(r'(?m)^model_id = ".*$', f'model_id = "{repo_id}"', card)
        return (
            f"---\nlibrary_name: transformers\ntags:\n- hf-lstmcrf\n---\n\n# {repo_id}\n\n"
            f"A `{type(self).__name__}` of hf-lstmcrf. No scores were recorded for these weights.\n\n"
            f"{self.card_usage(repo_id)}\n\n{mark}\n"
        )


def _stamp(place: str, options: dict[str, Any]) -> tuple[int, int] | None:
    """Give the size and the time of a folder's tokenizer."""
    file = Path(place, options.get("subfolder", ""), "tokenizer.json")
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_absolute() and file.is_file() else None


def _read(place: str, options: dict[str, Any], name: str, token: bool | str | None) -> str | None:
    """Give a file of a model's folder or repository, if it is still there."""
    if Path(place).is_absolute():
        file = Path(place, options.get("subfolder", ""), name)
        return file.read_text("utf-8", "replace") if file.is_file() else None
    found = cached_file(place, name, token=token, _raise_exceptions_for_missing_entries=False, **options)
    return Path(found).read_text("utf-8", "replace") if found else None
