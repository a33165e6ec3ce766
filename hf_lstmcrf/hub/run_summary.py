"""What a card reports of a run: the size and the scores of its data, its settings, and a plot of its epochs."""

import inspect
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from math import ceil, floor, isfinite, log10
from typing import Any

import torch
from accelerate.utils import send_to_device
from datasets import Dataset
from jinja2 import Environment, PackageLoader
from torch.utils.data import DataLoader

from ..evaluation.model_scores import score_model
from ..evaluation.scores import compare
from ..evaluation.terminal import describe_context
from ..models.schemes import IGNORE_INDEX, marks_spans
from ..sources import NamedSource
from ..tagging.tagger import Tagger

# With fewer, one entity moves the recall by over five points.
MIN_ENTITIES = 20
# A split that should have this many entities of a type, and has none, was not labelled for it.
_MIN_EXPECTED_ENTITIES = 10


def count_support(scores: Mapping[str, Any]) -> int:
    """Return the number of gold entities that `scores` rest on or, for plain tags, of words."""
    rows = scores.get("tags" if scores.get("mode") == "plain" else "entities", {})
    return sum(row["support"] for row in rows.values())


def is_large_enough(scores: Mapping[str, Any]) -> bool:
    """Return whether `scores` rest on enough data to choose by, or to publish."""
    return count_support(scores) >= MIN_ENTITIES


@dataclass
class SplitSummary:
    """The counts and scores of one split. It holds none of the text.

    Attributes:
        scores: As from `score_model`, with document context if the model and the data have it. Empty if not scored.
        by_sentence: The scores without document context, if `scores` are with it.
        held_out: Whether the split was taken from the training data.
        is_pseudo_labelled: Whether its tags are a teacher's, so that `scores` measure agreement and not accuracy.
    """

    name: str
    source: NamedSource | None
    sentences: int | None = None
    words: int | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    by_sentence: dict[str, Any] = field(default_factory=dict)
    held_out: bool = False
    is_pseudo_labelled: bool = False

    @property
    def published_scores(self) -> dict[str, dict[str, Any]]:
        """The scores for a card, keyed by a phrase for their context. Empty if the split is too small."""
        if not is_large_enough(self.scores):
            return {}
        return {describe_context(scores): scores for scores in (self.scores, self.by_sentence) if scores}

    @property
    def shortfall(self) -> str:
        """What a split lacks if it is too small, as a phrase."""
        return f"fewer than {MIN_ENTITIES} labelled {'words' if self.scores.get('mode') == 'plain' else 'entities'}"


def rows_of(data: Any) -> list:
    """Return a data set's rows. A `Dataset` converts them many times faster all at once."""
    return data.to_list() if isinstance(data, Dataset) else list(data)


def tokenizer_of(trainer: Any) -> Any:
    """Return a trainer's tokenizer, which may be its collator's, or None."""
    if trainer.processing_class is not None:
        return trainer.processing_class
    return getattr(trainer.data_collator, "tokenizer", None)


def measure(trainer: Any, name: str, data: Any, source: NamedSource | None, scored: bool = True) -> SplitSummary:
    """Count a split, and score the trainer's model on it as the model is now.

    Args:
        trainer: The trainer, for its model, tokenizer and collator.
        name: The split's name.
        data: Rows with "tokens" and "tags", or rows for the trainer's collator.
        source: Where the data is from.
        scored: With False, the split is only counted.
    """
    if not isinstance(data, Sized):  # a stream may have no end
        return SplitSummary(name, source)
    split, tokenizer = SplitSummary(name, source, len(data)), tokenizer_of(trainer)
    if not split.sentences:
        return split
    if not _has_words(data) or tokenizer is None:
        split.scores = _score_batches(trainer, data) if scored else {}
        return split
    rows = rows_of(data)
    sentences, gold = [row["tokens"] for row in rows], [row.get("tags") for row in rows]
    split.words = sum(map(len, sentences))
    if scored and None not in gold and any(chain.from_iterable(gold)):
        tagger, documents = Tagger(trainer.model, tokenizer), [row.get("document_id") for row in rows]
        score = partial(score_model, tagger, sentences, gold, rare_types=trainer.run_record.rare_types(split.words))
        split.scores = score()
        if tagger.uses_context(documents):
            split.scores, split.by_sentence = score(documents), split.scores
    return split


def _has_words(data: Any) -> bool:
    """Return whether the rows hold words and tag names, and have not been tokenised."""
    row = next(iter(data))
    if not isinstance(row, Mapping) or "tokens" not in row or "input_ids" in row:
        return False
    return all(tag is None or isinstance(tag, str) for tag in row.get("tags", ()))


@torch.no_grad()
def _score_batches(trainer: Any, data: Any) -> dict[str, Any]:
    """Score rows through the trainer's collator. `Trainer.predict` would need every process to join in.

    As in `TaggingMetric.for_trainer`, padding is dropped, and any other position labelled -100 has an unknown tag.
    """
    model, names = trainer.model.eval(), trainer.model.config.id2label
    parameters = inspect.signature(model.forward).parameters

    def collate(rows: list[Any]) -> Any:
        if trainer.args.remove_unused_columns:
            rows = [{key: value for key, value in row.items() if key in parameters} for row in rows]
        return trainer.data_collator(rows)

    gold, predicted = [], []
    # With a generator of its own, a push during training leaves the run's random numbers alone.
    for batch in DataLoader(data, trainer.args.eval_batch_size, collate_fn=collate, generator=torch.Generator()):
        inputs = send_to_device(dict(batch), model.device)
        if "labels" not in inputs:
            return {}
        labels = inputs.pop("labels")
        masks = inputs.get("attention_mask", torch.ones_like(labels)).bool()
        for label_ids, predicted_ids, mask in zip(labels, model(**inputs)[0].argmax(-1), masks, strict=True):
            gold.append([None if index == IGNORE_INDEX else names[index] for index in label_ids[mask].tolist()])
            predicted.append([names[index] for index in predicted_ids[mask].tolist()])
    if not any(chain.from_iterable(gold)):
        return {}
    scheme = None if marks_spans(names.values()) else "plain"
    return compare(gold, predicted, scheme=scheme).only_labelled().scores() | {"context": "sentence"}


@dataclass
class RunRecord:
    """What a card reports of a run that the Trainer's state and arguments do not hold.

    Attributes:
        has_resumed: Whether the run went on from a checkpoint.
        augmentation: The shares `mention_swap`, `recase` and `run_on`, if the data was augmented.
        kept_weights: A phrase for the weights that the run ended with, if they were selected on validation data.
        type_rates: For each entity type that the training data was labelled for, its entities per word.
    """

    has_resumed: bool = False
    augmentation: Any = None
    kept_weights: str | None = None
    type_rates: dict[str, float] = field(default_factory=dict)

    def rare_types(self, words: int) -> list[str]:
        """Return the types that a fully labelled split of so many words may well lack."""
        return [name for name, rate in self.type_rates.items() if rate * words < _MIN_EXPECTED_ENTITIES]


def recipe_of(trainer: Any) -> dict[str, Any]:
    """Return the settings and the duration of a trainer's run as rows for a table, or nothing before training."""
    args, state, config, record = trainer.args, trainer.state, trainer.model.config, trainer.run_record
    if not state.global_step:
        return {}
    rows: dict[str, Any] = {"Epochs": f"{round(state.epoch, 2):g} ({state.global_step:,} steps)"}
    seconds = next((entry["train_runtime"] for entry in state.log_history[::-1] if "train_runtime" in entry), None)
    if record.kept_weights:
        rows["Weights kept"] = record.kept_weights
    rows |= {
        "Batch size": args.train_batch_size * args.gradient_accumulation_steps * args.world_size,
        "Optimiser": type(getattr(trainer.optimizer, "optimizer", trainer.optimizer)).__name__,
        "Learning rate": f"{args.learning_rate:g}, {args.lr_scheduler_type.value} schedule",
        "Warm-up steps": args.get_warmup_steps(state.max_steps),
        "Weight decay": args.weight_decay,
        "Dropout": config.dropout,
        "Word dropout": config.word_dropout,
        "Seed": args.seed,
    }
    if (augmentation := record.augmentation) is not None:
        rows["Mentions swapped"] = augmentation.mention_swap
        rows["Sentences recased"] = augmentation.recase
        rows["Sentences run on"] = augmentation.run_on
    if seconds is not None:
        threads = f", threads: {torch.get_num_threads()}" if args.device.type == "cpu" else ""
        title = "Training time since resuming" if record.has_resumed else "Training time"
        rows[title] = f"{seconds:,.1f} s with validation ({args.device.type}, processes: {args.world_size}{threads})"
    return rows


def plot_training(state: Any, criterion: str) -> str:
    """Return an SVG plot of the training loss and, if any was logged, the validation score.

    Args:
        state: A `TrainerState`. Its history also covers the epochs before a resumption.
        criterion: The name of the score that was logged as `eval_f1`.
    """

    def series(key: str, scale: float) -> dict[int, float]:
        entries = (entry for entry in state.log_history if key in entry and isfinite(entry[key]))
        return {_epoch_number(entry.get("epoch") or 0): scale * entry[key] for entry in entries}

    loss, scores = series("loss", 1), series("eval_f1", 100)
    panels = [{"title": "Training loss", "points": loss, "ticks": _ticks(0, max([0, *loss.values()]))}]
    if scores:
        ticks = _ticks(min(*scores.values(), 99), max(*scores.values(), 1))
        panels.append({"title": f"Validation {criterion}, %", "points": scores, "ticks": ticks})
    last = max([1, *loss, *scores])
    best = state.best_global_step and _epoch_number(state.best_global_step * state.epoch / state.global_step)
    epochs = sorted({1, *(int(tick) for tick in _ticks(0, last) if 1 <= tick <= last)})
    templates = Environment(loader=PackageLoader("hf_lstmcrf", "hub"), autoescape=True, trim_blocks=True)
    return templates.get_template("plot.svg.jinja").render(panels=panels, epochs=epochs, last=last, best=best)


def _epoch_number(progress: float) -> int:
    """Return the epoch, counted from 1, in which a run is after `progress` epochs."""
    return max(1, ceil(round(progress, 6)))


def _ticks(low: float, high: float) -> list[float]:
    """Return two or more round axis ticks that cover the range from `low` to `high`."""
    min_step = (high - low or 1) / 5
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** floor(log10(min_step))) >= min_step)
    first = floor(low / step)
    return [index * step for index in range(first, max(ceil(high / step), first + 1) + 1)]
