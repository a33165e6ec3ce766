"""An epoch of training on a new model, against plain torch with pytorch-crf and against flair.

Our time is Trainer's whole epoch, with its batching and gradient clipping. A peer's is its bare loop over batches
that were made beforehand. Neither includes the set-up before the first epoch, validation or saving.
"""

import copy
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import chain
from random import Random
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    DataCollatorForTokenClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, LstmCrfTokenizer, LstmCrfTrainer, Tagger
from hf_lstmcrf.models.schemes import find_spans
from hf_lstmcrf.training.recipe import Recipe

from .. import peer_torch
from ..harness import (
    WARM_UP_SENTENCES,
    Row,
    Setup,
    count_words,
    in_new_process,
    in_peer_environment,
    interleaved_medians,
)
from ..timing import Timing, time_call

Columns = dict[str, list]


class EpochTimer(TrainerCallback):
    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.start_time = time.perf_counter()

    def on_epoch_end(self, args: Any, *_: Any, **__: Any) -> None:
        torch.zeros(1, device=args.device).item()  # waits for a GPU
        self.seconds = time.perf_counter() - self.start_time


def labels_of(train: Columns) -> list[str]:
    return sorted(set(chain.from_iterable(train["tags"])))


def classic_tagger(train: Columns) -> Tagger:
    """Return an untrained tagger with the architecture of `PlainTagger`."""
    tokenizer = LstmCrfTokenizer.from_words(word.lower() for words in train["tokens"] for word in words)
    config = LstmCrfConfig(
        id2label=dict(enumerate(labels_of(train))),
        vocab_size=len(tokenizer),
        vector_size=peer_torch.VECTOR_SIZE,
        train_vectors=True,
        learned_size=0,
        char_filters=0,
        hidden_size=peer_torch.HIDDEN_SIZE,
        num_hidden_layers=peer_torch.LAYERS,
    )
    return Tagger(LstmCrfForTokenClassification(config), tokenizer)


def save_classic(setup: Setup, folder: str) -> None:
    """Save a classic tagger that has trained a little. An untrained one would find no real entities."""
    tagger, rows = (
        classic_tagger(setup.train),
        Dataset.from_dict({name: setup.train[name][:4000] for name in ("tokens", "tags")}),
    )
    args = TrainingArguments(
        folder,
        per_device_train_batch_size=32,
        num_train_epochs=1,
        learning_rate=5e-3,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = LstmCrfTrainer(tagger.model, args, train_dataset=rows, processing_class=tagger.tokenizer)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    trainer.save_model()


def untrained_tagger(setup: Setup) -> Tagger:
    """Return a tagger with the architecture and the word vectors of the user's model, and new weights."""
    trained = Tagger.from_pretrained(setup.model)
    config = copy.deepcopy(trained.model.config)
    config.update({"id2label": dict(enumerate(labels_of(setup.train))), "context_size": 0, "vocab_size": 2})
    model = LstmCrfForTokenClassification(config)
    model.encoder.vectors, config.vocab_size = trained.model.encoder.vectors, trained.model.config.vocab_size
    model.encoder.pieces = trained.model.encoder.pieces
    return Tagger(model, trained.tokenizer)


def time_ours(setup: Setup, epoch: Columns, variant: str) -> Timing:
    tagger, recipe, timer = (
        classic_tagger(setup.train) if variant == "classic" else untrained_tagger(setup),
        Recipe().for_data(len(setup.train["tokens"]), count_words(setup.train["tokens"])),
        EpochTimer(),
    )
    trainer_class, batch_size, components = (
        LstmCrfTrainer,
        peer_torch.BATCH_SIZE,
        {"processing_class": tagger.tokenizer},
    )
    rows = Dataset.from_dict(epoch)
    if variant == "default":
        batch_size = recipe.batch_size
    elif variant == "stock":
        labels = [[tagger.model.config.label2id[tag] for tag in tags] for tags in epoch["tags"]]
        rows = Dataset.from_dict({**tagger.tokenizer(epoch["tokens"], is_split_into_words=True), "labels": labels})
        trainer_class, components = Trainer, {"data_collator": DataCollatorForTokenClassification(tagger.tokenizer)}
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
            use_cpu=setup.device == "cpu",
        )
        for data in (rows.take(min(WARM_UP_SENTENCES, len(rows))), rows):
            trainer = trainer_class(tagger.model, args, train_dataset=data, callbacks=[timer], **components)
            trainer.remove_callback(PrinterCallback)
            trainer.train()
    return Timing(timer.seconds, count_words(epoch["tokens"]))


def time_plain(setup: Setup, epoch: Columns, train_vectors: bool) -> Timing:
    model = peer_torch.PlainTagger(setup.train, train_vectors).to(setup.device)
    batches = model.batches(epoch)
    model.train_epoch(batches[:3])
    return Timing(time_call(model.train_epoch, batches), count_words(epoch["tokens"]))


def rows(setup: Setup) -> Iterator[Row]:
    sentences = len(setup.train["tokens"])
    order = Random(0).sample(range(sentences), min(sentences, 200) if setup.quick else sentences)
    epoch = {column: [setup.train[column][row] for row in order] for column in ("tokens", "tags")}
    runners = {variant: in_new_process(time_ours, setup, epoch, variant) for variant in ("default", "stock", "classic")}
    runners["plain torch"] = in_new_process(time_plain, setup, epoch, True)
    runners["plain torch, frozen table"] = in_new_process(time_plain, setup, epoch, False)
    if setup.peers and subprocess.run([setup.peers, "-c", "import flair"], capture_output=True).returncode == 0:
        # Its batches are random, so a part of an epoch has the speed of the whole
        tokens, tags = (column[:3000] for column in epoch.values())
        runners["flair"] = in_peer_environment(
            setup, "peer_flair", tokens=tokens, spans=list(map(find_spans, tags)), warm_up=64
        )
    timings = interleaved_medians("Training", runners, setup.repeats)

    note = (
        f"Training: epochs of {count_words(epoch['tokens']):,} words on {setup.device}; flair needs to be in --peers."
    )
    note += "\nPlain torch has two layers, batches of 32, float32 and dense Adam. Ours multiplies in int16 on x86, and"
    note += " updates only the used rows of the classic table. The default recipe has one layer and larger batches."
    for work, ours, peer, target in (
        ("Train, default recipe", "default", "plain torch", 5 if setup.device == "cpu" else 3),
        ("Train, default recipe", "default", "plain torch, frozen table", None),
        ("Train, default recipe", "default", "flair", 6),
        ("Train, stock Trainer and collator", "stock", "plain torch", 3),
        ("Train, stock Trainer and collator", "stock", "plain torch, frozen table", None),
        ("Train, classic model", "classic", "plain torch", 2),
    ):
        if peer in timings:
            yield Row(work, peer, timings[ours], timings[peer], target, note)
