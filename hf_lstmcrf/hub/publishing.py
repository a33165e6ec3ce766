"""What `LstmCrfTrainer` saves and pushes: the model with a card of the run, and no pickle."""

import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import HfApi
from transformers.trainer import TRAINING_ARGS_NAME

from ..messages import get_logger
from ..sources import name_source
from .cards import card_file, card_title, tagger_card
from .pushing import card_mark
from .run_summary import measure, recipe_of

if TYPE_CHECKING:
    from transformers import Trainer as _Base
else:
    _Base = object

logger = get_logger(__name__)


class PublishingMixin(_Base):
    """Overrides the methods by which `Trainer` saves, writes a card and pushes."""

    @cached_property
    def _card_details(self) -> dict[str, Any]:
        return {}

    def _save(self, output_dir: str | None = None, state_dict: dict | None = None) -> None:
        super()._save(output_dir, state_dict)
        Path(output_dir or self.args.output_dir, TRAINING_ARGS_NAME).unlink(missing_ok=True)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model and the tokenizer and, unless this is a checkpoint, the card."""
        super().save_model(output_dir, _internal_call=True)
        if _internal_call:
            return
        if self._has_tagger and self.state.global_step and self.args.should_save:
            self._write_card(output_dir or self.args.output_dir)
        if self.args.push_to_hub:
            self.push_to_hub("Model save")

    def create_model_card(self, **details: Any) -> None:
        """Write the run's card to `output_dir`, with the scores that the model now gets on `eval_dataset`.

        It reads `language`, `license`, `tags`, `model_name`, `finetuned_from`, `dataset` and `dataset_tags` as
        `Trainer` does, and keeps them for later cards.
        """
        if not self._has_tagger:
            super().create_model_card(**details)
        elif self.is_world_process_zero():
            given = {key: value for key, value in details.items() if value is not None}
            self._card_details |= given
            self._write_card(self.args.output_dir, anew=bool(given))

    def _write_card(self, folder: str, anew: bool = False) -> None:
        """Write the card, unless one of these very weights is there, which the user may have edited."""
        file = self.model.card = Path(folder, card_file(folder)).resolve()
        if anew or not file.exists() or card_mark(self.model) not in file.read_text("utf-8", "replace"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self._card(card_title(folder)), "utf-8")

    def _card(self, title: str) -> str:
        details, evaluated = self._card_details, self.eval_dataset
        names = _listed(details.get("dataset") or details.get("dataset_tags"))
        source = name_source(names[0]) if len(names) == 1 else None
        parts = evaluated if isinstance(evaluated, dict) else {"validation": evaluated}
        splits = [
            measure(self, name, data, source, scored=data is not self.train_dataset or name != "train")
            for name, data in [("train", self.train_dataset), *parts.items()]
            if data is not None
        ]
        base = name_source(details["finetuned_from"]) if "finetuned_from" in details else None
        return tagger_card(
            self.model,
            details.get("model_name", title),
            splits,
            recipe_of(self),
            _listed(details.get("tags")),
            language=details.get("language"),
            license=details.get("license"),
            datasets=_listed(details.get("dataset_tags")),
            base_model=base["name"] if base and base["kind"] == "hub" else None,
        )

    def init_hf_repo(self, *args: Any, **kwargs: Any) -> None:
        """Create the repository, unless checkpoints would go to it."""
        if self.args.hub_strategy in ("checkpoint", "all_checkpoints"):
            raise ValueError("checkpoints hold pickles and local paths: use the hub_strategy 'end' or 'every_save'")
        super().init_hf_repo(*args, **kwargs)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Save to `output_dir`, and upload the model with its card. `kwargs` are for `create_model_card`."""
        if not self._has_tagger:
            return super().push_to_hub(commit_message, blocking, token, revision, private, **kwargs)
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        if self.state.global_step or kwargs:  # else the model keeps the card that it came with
            self.create_model_card(**kwargs)
        if self.hub_model_id is None:
            self.init_hf_repo(token=token, private=private)
        if blocking:
            return self._upload(self.model, commit_message, token, revision)
        return HfApi().run_as_future(self._upload, copy.deepcopy(self.model), commit_message, token, revision)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        if not self._has_tagger:
            super()._push_from_checkpoint(checkpoint_folder)
        elif self.is_world_process_zero() and self.args.hub_strategy != "end":
            self.model.card = self._card(card_title(self.args.output_dir))
            try:
                self._upload(self.model, f"Training in progress, step {self.state.global_step}")
            except Exception as error:  # a lost connection must not cost the run
                logger.warning(f"The push of step {self.state.global_step} failed, and training goes on: {error}")

    def _upload(self, model: Any, message: str | None, token: str | None = None, revision: str | None = None) -> Any:
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        return model.push_to_hub(
            self.hub_model_id,
            tokenizer=self._tokenizer,
            commit_message=message,
            token=token or self.args.hub_token,
            revision=revision or self.args.hub_revision,
        )


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])
