"""transformers' Trainer, fitted to the tagger."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer import TRAINING_ARGS_NAME

from .augmentation import VariedSentences
from .collator import WordCollator
from .recipe import MENTION_SWAP


class LstmCrfTrainer(Trainer):
    """A Trainer that takes the splits of `load_tagged` as they are, with the tokenizer as `processing_class`.

    Training batches hold no padding, weight decay spares the CRF, and nothing is pickled into the saved model.
    With a `data_collator` of your own, the data is passed to it untouched.

    Args:
        mention_swap: The share of the mentions that give way, in each epoch, to another one of their type.
    """

    data_collator: Any
    train_dataset: Any

    def __init__(self, *args: Any, mention_swap: float = MENTION_SWAP, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.args.label_smoothing_factor or self.compute_loss_func is not None:
            raise ValueError(
                "label_smoothing_factor and compute_loss_func would bypass the CRF's loss: leave them unset"
            )
        self.mention_swap = mention_swap
        if kwargs.get("data_collator", args[2] if len(args) > 2 else None) is None:
            if self.processing_class is None:
                raise ValueError("pass the model's tokenizer as processing_class")
            self.data_collator = WordCollator(self.processing_class, self.model.config.label_names)

    def _set_signature_columns_if_needed(self) -> None:
        super()._set_signature_columns_if_needed()
        if isinstance(self.data_collator, WordCollator):
            self._signature_columns = ["tokens", "tags"]

    def get_train_dataloader(self) -> DataLoader:
        """Give batches of varied sentences, without padding."""
        collator, dataset = self.data_collator, self.train_dataset
        if not isinstance(collator, WordCollator) or dataset is None:
            return super().get_train_dataloader()
        rows = dataset.to_list() if hasattr(dataset, "to_list") else list(dataset)
        self.train_dataset = VariedSentences(rows, self.mention_swap)
        self.data_collator = replace(collator, flatten=True)
        try:
            return super().get_train_dataloader()
        finally:
            self.data_collator, self.train_dataset = collator, dataset

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        """Leave out the CRF, whose scores should be free to grow."""
        return [name for name in super().get_decay_parameter_names(model) if "crf." not in name]

    def _save(self, output_dir: str | None = None, state_dict: dict | None = None) -> None:
        super()._save(output_dir, state_dict)
        Path(output_dir or self.args.output_dir, TRAINING_ARGS_NAME).unlink()
