"""What a card reports of a run: the size and the scores of its data, and its settings."""

from collections.abc import Sized
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import torch
from datasets import Dataset
from torch.utils.data import DataLoader

from ..evaluation.scores import score_tags
from ..models.schemes import IGNORE_INDEX, marks_spans
from ..sources import NamedSource
from ..tagging.tagger import Tagger
from ..training.collator import WordCollator

MIN_ENTITIES = 20


def is_large_enough(scores: dict[str, Any]) -> bool:
    """Return whether `scores` rest on at least `MIN_ENTITIES` gold entities or, for plain tags, words."""
    rows = scores.get("tags" if scores.get("mode") == "plain" else "entities", {})
    return sum(row["support"] for row in rows.values()) >= MIN_ENTITIES


@dataclass
class SplitSummary:
    """A part of the data. It holds counts and scores, and no text.

    If `scores` are with document context, `by_sentence` has those without it.
    """

    name: str
    source: NamedSource | None
    sentences: int | None = None
    words: int | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    by_sentence: dict[str, Any] = field(default_factory=dict)
    held_out: bool = False


def rows_of(data: Any) -> list:
    """Give a data set's rows. `datasets` gives them many times faster all at once."""
    return data.to_list() if isinstance(data, Dataset) else list(data)


def measure(trainer: Any, name: str, data: Any, source: NamedSource | None, scored: bool = True) -> SplitSummary:
    """Count a split and, if `scored`, score the trainer's model on it as it is now."""
    if not isinstance(data, Sized):  # a stream may have no end
        return SplitSummary(name, source)
    split = SplitSummary(name, source, len(data))
    if isinstance(trainer.data_collator, WordCollator):
        rows = rows_of(data)
        sentences = [row["tokens"] for row in rows]
        split.words = sum(map(len, sentences))
        if scored and all("tags" in row for row in rows):
            tagger, gold = Tagger(trainer.model, trainer.processing_class), [row["tags"] for row in rows]
            split.scores = _score_known(gold, tagger.tag_words(sentences), trainer.model)
            documents = [row.get("document_id") for row in rows]
            if split.scores and tagger.uses_context(documents):
                found = _score_known(gold, tagger.tag_words(sentences, documents=documents), trainer.model)
                split.scores, split.by_sentence = found | {"context": "document"}, split.scores
    elif scored:
        split.scores = _score_known(*_tag_batches(trainer, data), trainer.model)
    return split


@torch.no_grad()
def _tag_batches(trainer: Any, data: Any) -> tuple[list[list], list[list]]:
    """Give gold and predicted tags through the user's collator. `predict` would need every process to join in."""
    model, names = trainer.model.eval(), trainer.model.config.id2label
    collate = trainer._get_collator_with_removed_columns(trainer.data_collator)
    gold, predicted = [], []
    # With a generator of its own, a push during training leaves the run's random numbers alone.
    for batch in DataLoader(data, trainer.args.eval_batch_size, collate_fn=collate, generator=torch.Generator()):
        inputs = dict(trainer._prepare_inputs(batch))
        if "labels" in inputs:
            labels = inputs.pop("labels")
            # Here -100 marks padding too, so it is skipped, as in `TaggingMetric.for_trainer`.
            for true, found in zip(labels, model(**inputs)[0].argmax(-1), strict=True):
                gold.append([names[number] for number in true[true != IGNORE_INDEX].tolist()])
                predicted.append([names[number] for number in found[true != IGNORE_INDEX].tolist()])
    return gold, predicted


def _score_known(gold: list[list], predicted: list[list], model: Any) -> dict[str, Any]:
    """Score the words whose tag is known, and the entities that touch no other."""
    if not any(chain.from_iterable(gold)):
        return {}
    scheme = None if marks_spans(model.config.id2label.values()) else "plain"
    return score_tags(gold, predicted, scheme=scheme) | {"context": "sentence"}


def recipe_of(trainer: Any) -> dict[str, Any]:
    """Give the settings and the duration of a trainer's run, as rows for a table."""
    args, state, config = trainer.args, trainer.state, trainer.model.config
    if not state.global_step:
        return {}
    rows: dict[str, Any] = {"Epochs": f"{round(state.epoch, 2):g} ({state.global_step:,} steps)"}
    seconds = next((entry["train_runtime"] for entry in state.log_history[::-1] if "train_runtime" in entry), None)
    if trainer.is_averaged:
        rows["Weights kept"] = "the mean of the later steps, which validates better than any epoch"
    elif seconds is not None and args.load_best_model_at_end and state.best_global_step:
        rows["Weights kept"] = f"step {state.best_global_step:,}, the best by validation {args.metric_for_best_model}"
    rows |= {
        "Sentences a step": args.train_batch_size * args.gradient_accumulation_steps * args.world_size,
        "Optimiser": type(getattr(trainer.optimizer, "optimizer", trainer.optimizer)).__name__,
        "Learning rate": f"{args.learning_rate:g}, {args.lr_scheduler_type.value} schedule",
        "Warm-up steps": args.get_warmup_steps(state.max_steps),
        "Weight decay": args.weight_decay,
        "Dropout": config.dropout,
        "Word dropout": config.word_dropout,
        "Seed": args.seed,
    }
    if isinstance(trainer.data_collator, WordCollator):
        varied = trainer.variation
        rows |= {"Mentions swapped": varied.mention_swap, "Sentences recased": varied.recase, "Run on": varied.run_on}
    if seconds is not None:
        threads = f", threads: {torch.get_num_threads()}" if args.device.type == "cpu" else ""
        title = "Training time since resuming" if trainer.has_resumed else "Training time"
        rows[title] = f"{seconds:,.1f} s with validation ({args.device.type}, processes: {args.world_size}{threads})"
    return rows
