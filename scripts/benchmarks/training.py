"""An epoch of training, each time on a new model, against plain torch with pytorch-crf.

Our time is Trainer's whole epoch, with its batching and gradient clipping. The peer's is its bare loop over batches
that were encoded beforehand. Neither includes the set-up before the first epoch, validation or saving.
"""

import copy
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from datasets import Dataset
from transformers import (
    DataCollatorForTokenClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, LstmCrfTokenizer, LstmCrfTrainer, Tagger
from hf_lstmcrf.data.labels import label_names
from hf_lstmcrf.training.recipe import Recipe, mixed_precision_pays

from . import peer_torch
from .measure import Row, Setup, seconds, take_turns

WARM_UP_SENTENCES = 100


def count_words(split: Dataset) -> int:
    return sum(map(len, split[:]["tokens"]))


class EpochClock(TrainerCallback):
    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.began = time.perf_counter()

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        self.seconds = time.perf_counter() - self.began


def time_trainer(kind: type[Trainer], batch_size: int, **parts: Any) -> float:
    recipe, clock = Recipe(), EpochClock()
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=batch_size,
            learning_rate=recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            logging_strategy="no",
            save_strategy="no",
            disable_tqdm=True,
            use_cpu=True,
            bf16=kind is LstmCrfTrainer and mixed_precision_pays(),  # as in `train`
        )
        trainer = kind(args=args, callbacks=[clock], **parts)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return clock.seconds


class Sides:
    """The ways to train. Each gives the seconds of an epoch, with the sizes that the whole training split asks for."""

    def __init__(self, model: str, train: Dataset) -> None:
        self.trained = Tagger.from_pretrained(model)
        self.labels = label_names(train)
        self.batch_size = Recipe().sentences_a_step(len(train), count_words(train))
        self.own_words = LstmCrfTokenizer.from_words(word.lower() for words in train[:]["tokens"] for word in words)

    def default(self, epoch: Dataset) -> float:
        parts = {"model": self._untrained(), "processing_class": self.trained.tokenizer, "train_dataset": epoch}
        return time_trainer(LstmCrfTrainer, self.batch_size, **parts)

    def stock(self, epoch: Dataset) -> float:
        tokenizer, columns = self.trained.tokenizer, epoch[:]
        labels = [[self.labels.index(tag) for tag in tags] for tags in columns["tags"]]
        encoded = Dataset.from_dict({**tokenizer(columns["tokens"], is_split_into_words=True), "labels": labels})
        parts = {"model": self._untrained(), "data_collator": DataCollatorForTokenClassification(tokenizer)}
        return time_trainer(Trainer, peer_torch.BATCH_SIZE, train_dataset=encoded, **parts)

    def classic(self, epoch: Dataset) -> float:
        config = LstmCrfConfig(
            id2label=dict(enumerate(self.labels)),
            vocab_size=len(self.own_words),
            vector_size=peer_torch.VECTOR_SIZE,
            train_vectors=True,
            learned_size=0,
            char_filters=0,
            hidden_size=peer_torch.HIDDEN_SIZE,
            num_hidden_layers=peer_torch.LAYERS,
        )
        parts = {"model": LstmCrfForTokenClassification(config), "processing_class": self.own_words}
        return time_trainer(LstmCrfTrainer, peer_torch.BATCH_SIZE, train_dataset=epoch, **parts)

    def plain(self, epoch: Dataset, train_vectors: bool) -> float:
        model = peer_torch.PlainTagger(len(self.own_words), len(self.labels), train_vectors)
        batches = peer_torch.encode(epoch.to_list(), self.own_words.get_vocab(), self.labels)
        return seconds(peer_torch.train_epoch, model, batches)

    def _untrained(self) -> LstmCrfForTokenClassification:
        config = copy.deepcopy(self.trained.model.config)
        config.id2label = dict(enumerate(self.labels))
        model = LstmCrfForTokenClassification(config)
        model.set_input_embeddings(self.trained.model.get_input_embeddings())
        return model


def rows(setup: Setup) -> Iterator[Row]:
    set_seed(0)
    train = setup.data["train"]
    sides, total = Sides(setup.model, train), count_words(train)
    ways = {
        "default": sides.default,
        "trainable": partial(sides.plain, train_vectors=True),
        "stock": sides.stock,
        "frozen": partial(sides.plain, train_vectors=False),
        "classic": sides.classic,
    }
    share = min(1, (setup.epoch_words or total) / total)
    epoch = Dataset.from_dict(train.shuffle(seed=0, keep_in_memory=True)[: round(share * len(train))])
    for way in ways.values():
        way(Dataset.from_dict(epoch[:WARM_UP_SENTENCES]))
    taken = take_turns("Training", {name: partial(way, epoch) for name, way in ways.items()}, setup.repeats)

    words = count_words(epoch)
    note = f"Training: epochs of {words:,} of the split's {total:,} words. Plain torch uses pytorch-crf."
    if mixed_precision_pays():
        note += " Our Trainer multiplies in bfloat16 on this CPU."
    for work, ours, table, target in (
        ("Train, default recipe", "default", "trainable", 3),
        ("Train, default recipe", "default", "frozen", 3),
        ("Train, stock Trainer and collator", "stock", "trainable", 3),
        ("Train, classic model", "classic", "trainable", 2),
    ):
        yield Row(work, f"plain torch, {table} table", words / taken[ours], words / taken[table], target, note)
