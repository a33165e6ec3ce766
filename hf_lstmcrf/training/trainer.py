"""transformers' Trainer, fitted to the tagger."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from accelerate.utils import broadcast
from torch import nn
from torch.utils.data import DataLoader
from transformers import Trainer

from ..hub.lineage import note_base
from ..hub.publishing import PublishingMixin
from ..hub.run_summary import measure, rows_of
from ..messages import get_logger
from .augmentation import VariedSentences
from .collator import WordCollator
from .context import documents_to_learn_from, fit_context
from .recipe import Recipe
from .row_updates import RowUpdates

logger = get_logger(__name__)


class LstmCrfTrainer(PublishingMixin, Trainer):
    """A Trainer that takes the splits of `load_tagged` as they are, with the tokenizer as `processing_class`.

    Training batches hold no padding, weight decay spares the CRF, and nothing is pickled into the saved model.
    If the training data has documents, the tagger learns document context at the end.
    A saved model gets a card of the run, and a push uploads only the model, its tokenizer, its code and that card.
    With a `data_collator` of your own, the data is passed to it untouched.

    Args:
        mention_swap: The share of the mentions that give way, in each epoch, to another one of their type.
        recase: The share of the sentences that are put in upper or lower case.
        run_on: The share of the sentences without a closing mark that run on into the next, as they may in raw text.
    """

    data_collator: Any
    train_dataset: Any
    has_resumed = is_averaged = False
    # Rows that a teacher has labelled.
    taught: Sequence[dict] = ()

    def __init__(
        self,
        *args: Any,
        mention_swap: float = Recipe.mention_swap,
        recase: float = Recipe.recase,
        run_on: float = Recipe.run_on,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if self.args.label_smoothing_factor or self.compute_loss_func is not None:
            raise ValueError(
                "label_smoothing_factor and compute_loss_func would bypass the CRF's loss: leave them unset"
            )
        if self._has_tagger and self.args.train_sampling_strategy == "group_by_length":
            # Padding costs this model nothing, and grouping would reorder the predictions.
            self.args.train_sampling_strategy = "random"
        varied: dict[str, Any] = {"mention_swap": mention_swap, "recase": recase, "run_on": run_on}
        self.variation = Recipe(epochs=max(1, int(self.args.num_train_epochs)), seed=self.args.seed, **varied)
        if kwargs.get("data_collator", args[2] if len(args) > 2 else None) is None:
            if self.processing_class is None:
                raise ValueError("pass the model's tokenizer as processing_class")
            self.data_collator = WordCollator(self.processing_class, self.model.config.label_names)

    @property
    def _has_tagger(self) -> bool:
        # By its config, since a tagger that was loaded as remote code is of another class.
        return getattr(getattr(self.model, "config", None), "model_type", None) == "lstmcrf"

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        """Train as `Trainer` does, and leave the model knowing its tokenizer, its base and document context."""
        self.has_resumed = bool(resume_from_checkpoint)
        if not self._has_tagger:
            return super().train(resume_from_checkpoint, *args, **kwargs)
        if not self.has_resumed:
            note_base(self.model)
        if self.args.world_size > 1:
            broadcast(list(self.model.buffers()))  # each process may have trained its own frozen vectors
        has_rows = isinstance(self.data_collator, WordCollator) and isinstance(self.train_dataset, Sized)
        if documents := documents_to_learn_from(rows_of(self.train_dataset) if has_rows else [], self.model.config):
            self.model.set_context(None)
        with self._row_updates():
            result = super().train(resume_from_checkpoint, *args, **kwargs)
        self._choose_weights()
        if documents:
            self.model.set_context(fit_context(self.model, self._tokenizer, documents, self.args.seed))
        if has_rows and self.model.context is not None:
            self._check_context()
        if self._tokenizer is not None:
            self.model.tokenizer = self._tokenizer
        return result

    @contextmanager
    def _row_updates(self) -> Iterator[None]:
        updates = RowUpdates(self.model.get_input_embeddings())
        if self.model.config.train_vectors and self.args.device.type == "cpu" and self.args.world_size == 1:
            self.add_callback(updates)
        try:
            yield
        finally:
            self.pop_callback(RowUpdates)
            updates.close()

    def _choose_weights(self) -> None:
        """Leave in the model the weights to keep. Here, those that `Trainer` left."""

    def _check_context(self) -> None:
        """Drop document context, new or inherited, if it lowers the F1 on validation data."""
        given, verdict = self.eval_dataset, "is kept unchecked, as there are no validation documents"
        data = next(iter(given.values()), None) if isinstance(given, dict) else given
        if data is not None and (split := measure(self, "validation", data, None)).by_sentence:
            scores = split.scores["f1"], split.by_sentence["f1"]
            if scores[0] < scores[1]:
                self.model.set_context(None)
            verdict = "is dropped" if self.model.context is None else "is kept"
            verdict += ": validation F1 is {:.2%} with it, and {:.2%} sentence by sentence".format(*scores)
        if self.is_world_process_zero():
            logger.info(f"Document context {verdict}")

    @property
    def _tokenizer(self) -> Any:
        return self.processing_class or getattr(self.data_collator, "tokenizer", None)

    def _set_signature_columns_if_needed(self) -> None:
        super()._set_signature_columns_if_needed()
        if isinstance(self.data_collator, WordCollator):
            self._signature_columns = ["tokens", "tags"]

    def get_train_dataloader(self) -> DataLoader:
        """Give batches of varied sentences, without padding."""
        collator, dataset = self.data_collator, self.train_dataset
        if not isinstance(collator, WordCollator) or dataset is None:
            return super().get_train_dataloader()
        self.train_dataset = VariedSentences(rows_of(dataset), self.variation, self.taught)
        self.pop_callback(VariedSentences)
        self.add_callback(self.train_dataset)
        self.data_collator = replace(collator, flatten=True)
        try:
            return super().get_train_dataloader()
        finally:
            self.data_collator, self.train_dataset = collator, dataset

    def training_step(self, model: nn.Module, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Take a step without decoding."""
        return super().training_step(
            model, {**inputs, "loss_only": True} if self._has_tagger else inputs, *args, **kwargs
        )

    def floating_point_ops(self, inputs: Any) -> int:
        """Give no estimate for a tagger: Trainer's is for transformers, and walks the model at every step."""
        return 0 if self._has_tagger else super().floating_point_ops(inputs)

    def _clip_grad_norm(self, model: nn.Module) -> Any:
        if (
            self.args.device.type == "cpu" and not self.args.fp16
        ):  # where scaling by 1, the usual case, takes a twentieth of a step
            norm = nn.utils.get_total_norm([each.grad for each in model.parameters() if each.grad is not None])
            if norm <= self.args.max_grad_norm:
                return norm
        return super()._clip_grad_norm(model)

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        """Leave out the CRF, whose scores should be free to grow."""
        return [name for name in super().get_decay_parameter_names(model) if "crf." not in name]
