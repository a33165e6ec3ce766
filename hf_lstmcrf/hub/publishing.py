"""What `LstmCrfTrainer` saves and pushes: the model with a card of the run, and no pickle."""

import copy
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import HfApi
from transformers import TrainerCallback
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import HubStrategy

from ..messages import get_logger
from ..models.configuration_lstmcrf import is_tagger
from ..models.pretrained import ensure_repo
from ..sources import name_source
from .cards import card_file, card_title, tagger_card
from .model_files import ModelFiles, fingerprint_comment
from .output import replacing
from .pushing import push_to_hub
from .run_summary import RunRecord, measure, recipe_of, tokenizer_of

if TYPE_CHECKING:
    from transformers import Trainer as _Base
else:
    _Base = object

logger = get_logger(__name__)


class _OnSave(TrainerCallback):
    """Calls a function after each checkpoint."""

    def __init__(self, function: Callable[[], None]) -> None:
        self.function = function

    def on_save(self, *_: Any, **__: Any) -> None:
        self.function()


class PublishingMixin(_Base):
    """Overrides the public methods by which `Trainer` saves, writes a card and pushes. List it before `Trainer`."""

    hub_model_id: str | None
    run_record = RunRecord()  # each call of the subclass's `train` sets a new one

    @property
    def has_tagger(self) -> bool:
        """Whether the model is a tagger. Any other is trained and saved as by `Trainer`."""
        return is_tagger(self.model)

    @cached_property
    def _card_details(self) -> dict[str, Any]:
        """The arguments of `create_model_card` so far."""
        return {}

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """Train as `Trainer` does. With `hub_strategy="every_save"`, push the model at each checkpoint."""
        strategy = self.args.hub_strategy
        if not self.args.push_to_hub or strategy == HubStrategy.END:
            return super().train(*args, **kwargs)
        self.init_hf_repo()
        if not self.has_tagger:
            return super().train(*args, **kwargs)
        # Trainer's own pushes would upload all of output_dir, so they are turned off meanwhile.
        self.args.hub_strategy = HubStrategy.END
        self.add_callback(_OnSave(self._push_progress))
        try:
            return super().train(*args, **kwargs)
        finally:
            self.args.hub_strategy = strategy
            self.remove_callback(_OnSave)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model and the tokenizer and, unless this is a checkpoint, the card.

        Args:
            output_dir: The folder, by default that of the training arguments. An earlier model there is replaced.
            _internal_call: Set by `Trainer` for a checkpoint, which gets no card and is not pushed.
        """
        folder = Path(output_dir or self.args.output_dir)
        if not self.has_tagger or self.is_fsdp_enabled or self.is_deepspeed_enabled:
            super().save_model(str(folder), _internal_call=True)
            if self.args.should_save:
                (folder / TRAINING_ARGS_NAME).unlink(missing_ok=True)
        elif self.args.should_save:
            with replacing(folder, self.model) as staging:
                self.model.save_pretrained(staging)
                if (tokenizer := tokenizer_of(self)) is not None:
                    tokenizer.save_pretrained(staging)
        if _internal_call:
            return
        if self.has_tagger and self.state.global_step and self.args.should_save:
            self._write_card(folder)
        if self.args.push_to_hub:
            self.push_to_hub("Model save")

    def create_model_card(self, **details: Any) -> None:
        """Write the run's card to `output_dir`, with the scores that the model now gets on `eval_dataset`.

        Args:
            details: `language`, `license`, `tags`, `model_name`, `finetuned_from`, `dataset` and `dataset_tags`, as
                for `Trainer`. They are kept for later cards.
        """
        if not self.has_tagger:
            super().create_model_card(**details)
        elif self.is_world_process_zero():
            details = {key: value for key, value in details.items() if value is not None}
            self._card_details |= details
            self._write_card(Path(self.args.output_dir), force=bool(details))

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Create the repository, which is private unless `private`, or else `hub_private_repo`, is False.

        Raises:
            ValueError: If it exists and is public against that choice, or if checkpoints would go to it.
        """
        if self.args.hub_strategy in (HubStrategy.CHECKPOINT, HubStrategy.ALL_CHECKPOINTS):
            raise ValueError("checkpoints hold pickles and local paths: use the hub_strategy 'end' or 'every_save'")
        if self.is_world_process_zero():
            name = self.hub_model_id or self.args.hub_model_id or Path(self.args.output_dir).resolve().name
            self.hub_model_id = ensure_repo(name, self._privacy(private), token or self.args.hub_token)
            self.push_in_progress = getattr(self, "push_in_progress", None)  # Trainer expects it from this method

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Save to `output_dir`, and upload the model with its tokenizer and its card.

        Args:
            commit_message: The commit's title.
            blocking: With False, upload in the background.
            token: In place of `hub_token`.
            revision: In place of `hub_revision`.
            private: In place of `hub_private_repo`. Only False allows a public repository.
            kwargs: For `create_model_card`.

        Returns:
            The commit, or a future of it. None in any process but the first.

        Raises:
            ValueError: If the repository is public and that was not allowed. Nothing is uploaded then.
        """
        self.save_model(_internal_call=True)
        self.init_hf_repo(token, private)
        if not self.has_tagger:
            return super().push_to_hub(commit_message, blocking, token, revision, **kwargs)
        if not self.is_world_process_zero():
            return None
        if self.state.global_step or kwargs:  # else the model keeps the card that it came with
            self.create_model_card(**kwargs)
        options = (commit_message, token, revision, private)
        if blocking:
            return self._upload(self.model, *options)
        return HfApi().run_as_future(self._upload, copy.deepcopy(self.model), *options)

    def _privacy(self, private: bool | None) -> bool | None:
        return self.args.hub_private_repo if private is None else private

    def _push_progress(self) -> None:
        if not self.is_world_process_zero():
            return
        step, self.model.card = self.state.global_step, self._render_card(card_title(self.args.output_dir))
        try:
            self._upload(self.model, f"Training in progress, step {step}")
        except Exception as error:  # a lost connection must not cost the run
            logger.warning(f"The push of step {step} failed, and training goes on: {error}")

    def _upload(
        self,
        model: Any,
        message: str | None,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
    ) -> Any:
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        return push_to_hub(
            model,
            str(self.hub_model_id),
            tokenizer=tokenizer_of(self),
            commit_message=message,
            private=self._privacy(private),
            token=token or self.args.hub_token,
            revision=revision or self.args.hub_revision,
        )

    def _write_card(self, folder: Path, force: bool = False) -> None:
        """Write the card, unless one of the same weights is there, which the user may have edited."""
        name = card_file(folder)
        if force or fingerprint_comment(self.model) not in ModelFiles.in_folder(folder).read(name):
            with replacing(folder) as staging:
                (staging / name).write_text(self._render_card(card_title(folder)), "utf-8")
        self.model.card = (folder / name).resolve()

    def _render_card(self, title: str) -> str:
        details = self._card_details
        dataset_names = _as_list(details.get("dataset") or details.get("dataset_tags"))
        source = name_source(dataset_names[0]) if len(dataset_names) == 1 else None
        eval_splits = self.eval_dataset if isinstance(self.eval_dataset, dict) else {"validation": self.eval_dataset}
        splits = [
            measure(self, name, data, source, scored=data is not self.train_dataset or name != "train")
            for name, data in [("train", self.train_dataset), *eval_splits.items()]
            if data is not None
        ]
        base = name_source(details["finetuned_from"]) if "finetuned_from" in details else None
        return tagger_card(
            self.model,
            details.get("model_name", title),
            splits,
            recipe_of(self),
            _as_list(details.get("tags")),
            language=details.get("language"),
            license=details.get("license"),
            datasets=_as_list(details.get("dataset_tags")),
            base_model=base["name"] if base and base["kind"] == "hub" else None,
        )


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])
