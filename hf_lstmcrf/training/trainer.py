"""transformers' Trainer, adapted to the tagger."""

import copy
from collections import Counter
from collections.abc import Sequence, Sized
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast
from torch import nn
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from ..data.splits import split_of_name
from ..evaluation.model_scores import score_model
from ..hub.cards import has_only_pseudo_labels, kept_types, record_base
from ..hub.publishing import PublishingMixin
from ..hub.run_summary import RunRecord, count_support, is_large_enough, rows_of, tokenizer_of
from ..messages import get_logger
from ..models.configuration_lstmcrf import is_tagger
from ..models.schemes import OUTSIDE, join_tag, marks_spans, types_of
from ..tagging.tagger import Tagger
from .augmentation import AugmentedDataset
from .callbacks import SparseEmbeddingUpdates, WeightAveraging, metric_name
from .collator import TaggedRow, WordCollator
from .context_fitting import documents_to_learn_from, fit_context
from .recipe import Augmentation, Recipe

logger = get_logger(__name__)

_METRICS = ("precision", "recall", "f1", "accuracy")
_RECALL_BIASES = (0.4, 0.8, 1.2, 1.6, 2.0)


class LstmCrfTrainer(PublishingMixin, Trainer):
    """A Trainer that takes the splits of `load_tagged` as they are, with the tokenizer as `processing_class`.

    Training batches hold no padding, and weight decay spares the CRF. At the end the tagger learns document context,
    if the training data has documents, and is calibrated on the validation data. A saved model gets a card of the run
    and no pickle. With a `data_collator` of your own, the data is passed to it untouched.

    If `args` does not set `learning_rate`, the recipe of `hf-lstmcrf train` replaces Trainer's defaults, which are
    meant for transformers. With `metric_for_best_model="f1"` and no `compute_metrics`, validation scores are those of
    `hf-lstmcrf evaluate`.

    Args:
        model: A tagger, or any token classifier if you pass a `data_collator`.
        args: As for `Trainer`, like all further positional and keyword arguments.
        mention_swap: The share of the mentions that are swapped, in each epoch, for another one of their type.
        recase: The share of the sentences that are put in upper or lower case.
        run_on: The share of the sentences without a closing mark that run on into the next, as they may in raw text.
        average_weights: Whether to end with the weight average of the last 60% of steps, unless an epoch validates
            clearly better.
        pseudo_labelled: Rows that a teacher has labelled, to learn from beside `train_dataset`.

    Raises:
        ValueError: If `label_smoothing_factor` or `compute_loss_func` would bypass the CRF's loss, or if
            `metric_for_best_model` is a test split's.
    """

    data_collator: Any
    train_dataset: Any
    eval_dataset: Any
    # Whether the validation data of the present run is too small to choose weights by.
    _has_tiny_validation = False

    def __init__(
        self,
        model: Any = None,
        args: TrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        *more: Any,
        mention_swap: float = Augmentation.mention_swap,
        recase: float = Augmentation.recase,
        run_on: float = Augmentation.run_on,
        average_weights: bool = False,
        pseudo_labelled: Sequence[TaggedRow] = (),
        **kwargs: Any,
    ) -> None:
        if is_tagger(model) or model is None:  # with `model_init`, the model comes later
            args = _adapt_arguments(args or TrainingArguments(), model, train_dataset)
        super().__init__(model, args, data_collator, train_dataset, *more, **kwargs)
        if self.args.label_smoothing_factor or self.compute_loss_func is not None:
            raise ValueError("label_smoothing_factor and compute_loss_func would bypass the CRF's loss: unset them")
        if data_collator is None:
            if self.processing_class is None:
                raise ValueError("pass the model's tokenizer as processing_class")
            self.data_collator = WordCollator(self.processing_class, self.model.config.label_names)
        self.augmentation = None
        if isinstance(self.data_collator, WordCollator):
            self.augmentation = Augmentation(mention_swap, recase, run_on)
            self.args.remove_unused_columns = False  # the collator reads columns that the model does not
        self.average_weights, self.pseudo_labelled = average_weights, pseudo_labelled
        if self.has_tagger and isinstance(self.eval_dataset, dict) and (metric := self.args.metric_for_best_model):
            self.args.metric_for_best_model = _validation_metric(metric, list(self.eval_dataset))

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        """Train as `Trainer` does, then choose the weights, balance recall, fit document context and calibrate."""
        self.run_record = RunRecord(has_resumed=bool(resume_from_checkpoint), augmentation=self.augmentation)
        if not self.has_tagger:
            return super().train(resume_from_checkpoint, *args, **kwargs)
        if not resume_from_checkpoint:
            record_base(self.model)
        if self.args.world_size > 1:
            broadcast(list(self.model.buffers()))  # each process may have trained its own frozen vectors
        rows = self._rows(self.train_dataset)
        documents = documents_to_learn_from(rows, self.model.config)
        self.run_record.type_rates = _type_rates(rows, self.model)
        inherited_context, validation = self.model.context, self._validation_rows()
        selects = bool(validation and self.args.metric_for_best_model)
        self._has_tiny_validation = selects and not is_large_enough(self._score(validation))
        if self.augmentation is not None:  # both are set again at the end
            self.model.set_context(None)
            self.model.set_temperature(1.0)

        averaging = WeightAveraging(self.model)
        sparse_updates = SparseEmbeddingUpdates(self.model.get_input_embeddings())
        if self.average_weights:
            self.add_callback(averaging)
            if checkpoint := resume_from_checkpoint:
                averaging.load(Path(get_last_checkpoint(self.args.output_dir) if checkpoint is True else checkpoint))
        if self.model.config.train_vectors and self.args.device.type == "cpu" and self.args.world_size == 1:
            self.add_callback(sparse_updates)
        try:
            result = super().train(resume_from_checkpoint, *args, **kwargs)
        finally:
            self.pop_callback(WeightAveraging)
            self.pop_callback(SparseEmbeddingUpdates)
            sparse_updates.close()

        self._choose_weights(averaging, validation)
        if selects and self.args.metric_for_best_model.endswith("f1") and not self._has_tiny_validation:
            self._balance_recall(validation)
        if documents:
            self._set_context(fit_context(self.model, tokenizer_of(self), documents, self.args.seed), validation)
        elif inherited_context is not None and self.augmentation is not None:
            self._set_context(inherited_context, validation)
        if validation:
            sentences, tags, document_ids = _columns(validation)
            Tagger(self.model, tokenizer_of(self)).calibrate(sentences, tags, documents=document_ids)
        if tokenizer_of(self) is not None:
            self.model.tokenizer = tokenizer_of(self)
        return result

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        """Evaluate as `Trainer` does or, to choose a model by F1 without `compute_metrics`, through `Tagger`."""
        criterion = (self.args.metric_for_best_model or "").removeprefix("eval_")
        # Without a best metric, Trainer takes these weights for the best, and EarlyStoppingCallback goes on.
        if self.is_in_train and self._has_tiny_validation:
            self.state.best_metric = None
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        uses_tagger = self.compute_metrics is None and criterion.rpartition("_")[2] in _METRICS
        # For a dict of splits, Trainer calls this method again with each one's name.
        if uses_tagger and (rows := self._rows(self.eval_dataset[data] if isinstance(data, str) else data)):
            scores = self._score(rows)
            metrics = {f"{metric_key_prefix}_{name}": scores[name] for name in _METRICS}
            self.log(dict(metrics))
            self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        else:
            metrics = super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        if self.is_in_train and self.has_tagger and metrics.get(f"eval_{criterion}") == self.state.best_metric:
            self.state.best_metric = None  # ties go to the later weights
        return metrics

    def get_train_dataloader(self) -> DataLoader:
        """Return batches of augmented sentences, without padding."""
        collator, dataset = self.data_collator, self.train_dataset
        if self.augmentation is None or not isinstance(dataset, Sized):
            return super().get_train_dataloader()
        epochs = max(1, int(self.args.num_train_epochs))
        augmented = AugmentedDataset(rows_of(dataset), self.augmentation, self.args.seed, self.pseudo_labelled, epochs)
        self.pop_callback(AugmentedDataset)
        self.add_callback(augmented)
        self.data_collator, self.train_dataset = replace(collator, flatten=True), augmented
        try:
            return super().get_train_dataloader()
        finally:
            self.data_collator, self.train_dataset = collator, dataset

    def training_step(self, model: nn.Module, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Take a step without decoding."""
        inputs = {**inputs, "loss_only": True} if self.has_tagger else inputs
        return super().training_step(model, inputs, *args, **kwargs)

    def floating_point_ops(self, inputs: Any) -> int:
        """Return no estimate for a tagger: Trainer's is for transformers, and counts the parameters every step."""
        return 0 if self.has_tagger else super().floating_point_ops(inputs)

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        """Leave out the CRF, whose scores should be free to grow."""
        return [name for name in super().get_decay_parameter_names(model) if "crf." not in name]

    def _rows(self, data: Any) -> list[TaggedRow]:
        """Return the rows of one split of words and tags, and none for any other data."""
        is_split = self.augmentation is not None and isinstance(data, Sized) and not isinstance(data, str | dict)
        return [row for row in rows_of(data) if "tags" in row] if is_split else []

    def _validation_rows(self) -> list[TaggedRow]:
        """Return the rows used for model selection. Of several splits, that is only one named like validation."""
        data = self.eval_dataset
        if isinstance(data, dict):
            data = next((split for name, split in data.items() if split_of_name(name) == "validation"), None)
        return self._rows(data)

    def _score(self, rows: Sequence[TaggedRow], with_context: bool = False, **options: Any) -> dict[str, Any]:
        sentences, tags, document_ids = _columns(rows)
        tagger = Tagger(self.model, tokenizer_of(self))
        options["rare_types"] = self.run_record.rare_types(sum(map(len, sentences)))
        return score_model(tagger, sentences, tags, document_ids if with_context else None, **options)

    def _choose_weights(self, averaging: WeightAveraging, validation: Sequence[TaggedRow]) -> None:
        """Replace the weights that `Trainer` ended with by the average, unless they validate clearly better."""
        loaded_best = self.args.load_best_model_at_end and self.state.best_global_step
        scores = self._score(validation) if validation and (loaded_best or averaging.count) else None
        if scores is not None and not is_large_enough(scores):
            if self.state.best_global_step in (None, self.state.global_step):
                self._note("The validation data is too small to choose weights by, so the last ones are kept")
            return
        if loaded_best:
            criterion = self.args.metric_for_best_model.rpartition("_")[2]
            criterion = metric_name(self.model) if criterion == "f1" else criterion
            self.run_record.kept_weights = f"step {self.state.best_global_step:,}, the best by validation {criterion}"
        if scores is None or not averaging.count:
            return
        averaging.swap()
        f1 = self._score(validation)["f1"]
        if self.is_world_process_zero():
            logger.info(f"Averaged weights: validation {metric_name(self.model)} {f1:.2%}")
        # The best of many epochs owes its lead partly to luck, so it must lead by two standard errors.
        if f1 > scores["f1"] - 2 * _standard_error(scores):
            self.run_record.kept_weights = "the weight average, as no epoch validates clearly better"
        else:
            averaging.swap()

    def _balance_recall(self, validation: Sequence[TaggedRow]) -> None:
        """Raise the scores of the validation data's entity types, if that clearly raises the validation F1.

        A model that has learned its training names by heart misses many new ones, and its recall trails its precision.
        """
        labels, scores = self.model.config.label_names, self._score(validation)
        if not marks_spans(labels) or OUTSIDE not in labels or scores["recall"] >= scores["precision"]:
            return
        types = types_of(labels) & {name for name, row in scores["entities"].items() if row["support"]}
        f1_by_bias = {
            bias: self._score(validation, recall_bias=dict.fromkeys(types, bias))["f1"] for bias in _RECALL_BIASES
        }
        best_bias, best_f1 = max(f1_by_bias.items(), key=lambda item: item[1])
        if best_f1 > scores["f1"] + _standard_error(scores):
            states = [state for state, name in enumerate(self.model.states.types) if name in types]
            self.model.classifier.bias.data[states] += best_bias * self.model.temperature
            gain = f"validation F1 rises from {scores['f1']:.2%} to {best_f1:.2%}"
            self._note(f"A recall bias of {best_bias} is built into the model: {gain}")

    def _set_context(self, network: Any, validation: Sequence[TaggedRow]) -> None:
        """Give the model document context, unless that lowers the F1 on validation documents."""
        self.model.set_context(network)
        scores = self._score(validation, with_context=True) if validation else None
        if scores is None or scores["context"] != "document" or not is_large_enough(scores):
            self._note("Document context is kept unchecked, as there are too few validation documents")
            return
        by_sentence = self._score(validation)["f1"]
        comparison = f"validation {metric_name(self.model)} is {scores['f1']:.2%} with it, "
        comparison += f"and {by_sentence:.2%} sentence by sentence"
        # A teacher labels sentence by sentence. Context that is fitted to its labels alone, and gains little on them,
        # does harm on other text.
        if scores["f1"] < by_sentence + _standard_error(scores) * has_only_pseudo_labels(self.model):
            self.model.set_context(None)
            self._note(f"Document context is dropped: {comparison}")
        elif self.is_world_process_zero():
            logger.info(f"Document context is kept: {comparison}")

    def _note(self, message: str) -> None:
        if self.is_world_process_zero():
            logger.warning(message)


def _validation_metric(metric: str, splits: Sequence[str]) -> str:
    """Return the key that Trainer logs for `metric`, given several evaluation splits. A bare one is validation's."""
    metric = metric.removeprefix("eval_")
    for name in splits:
        if metric.startswith(f"{name}_"):
            if split_of_name(name) == "test":
                raise ValueError(f"metric_for_best_model would choose the weights by the {name} split")
            return f"eval_{metric}"
    validation = [name for name in splits if split_of_name(name) == "validation"]
    return f"eval_{validation[0]}_{metric}" if validation else metric


def _type_rates(rows: Sequence[TaggedRow], model: Any) -> dict[str, float]:
    """Return the entities per word of each type in `rows`, except for those that a base model supplied."""
    tags = Counter(chain.from_iterable(row["tags"] for row in rows))
    types = types_of(model.config.label_names) - kept_types(model)
    return {name: count / tags.total() for name in types if (count := tags[join_tag("B", name)])}


def _standard_error(scores: dict[str, Any]) -> float:
    """Return a binomial estimate of the standard error of the F1 in `scores`."""
    return (scores["f1"] * (1 - scores["f1"]) / count_support(scores)) ** 0.5


def _columns(rows: Sequence[TaggedRow]) -> tuple[list, list, list]:
    """Return the rows' words, tags and document ids."""
    return [row["tokens"] for row in rows], [row["tags"] for row in rows], [row.get("document_id") for row in rows]


def _adapt_arguments(args: TrainingArguments, model: Any, train_dataset: Any) -> TrainingArguments:
    """Return a copy of `args` in which what suits only a transformer is replaced."""
    if args.device.type == "mps" and (model is None or model.device.type != "mps"):
        args = replace(args, use_cpu=True)  # a Mac's GPU would bypass the kernels
    args = copy.copy(args)
    if args.n_gpu > 1:
        args._n_gpu = 1  # DataParallel splits a batch by rows, and an unpadded batch is one row
    if args.train_sampling_strategy == "group_by_length":
        args.train_sampling_strategy = "random"  # padding is free, and grouping would reorder the predictions

    # `is` tells a float that was left unset from an equal one that the caller chose.
    if args.learning_rate is TrainingArguments.learning_rate:
        rows = rows_of(train_dataset) if isinstance(train_dataset, Sized) else []
        words = sum(len(row.get("tokens") or row.get("input_ids", ())) for row in rows)
        recipe = Recipe(batch_size=0 if rows else args.per_device_train_batch_size).for_data(len(rows), words)
        for name, value in recipe.optimizer_arguments().items():
            if getattr(args, name) is getattr(TrainingArguments, name):
                setattr(args, name, value)
    return args
