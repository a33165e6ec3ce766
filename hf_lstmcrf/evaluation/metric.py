"""The scores as a metric of the `evaluate` library, and as `compute_metrics` for `Trainer`."""

from collections.abc import Callable, Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from ..data.tags import PLAIN
from ..messages import get_logger
from ..models.schemes import IGNORE_INDEX, marks_spans
from .scores import TagLists, score_tags

logger = get_logger(__name__)

_ROUNDING_ERROR = 1e-2  # by which a log-probability may exceed 0


class TaggingMetric(evaluate.Metric):
    """Entity scores from seqeval, with token scores beside them. Unlike `evaluate.load`, it needs no network.

    Args:
        kwargs: Those of `evaluate.Metric`.
    """

    def __init__(self, **kwargs: Any) -> None:
        # Only processes that pool their predictions need the cache files.
        kwargs.setdefault("keep_in_memory", kwargs.get("num_process", 1) == 1)
        super().__init__(**kwargs)

    def _info(self) -> evaluate.MetricInfo:
        tags = datasets.List(datasets.Value("string"))
        return evaluate.MetricInfo(
            description="Precision, recall and F1 of entities and of tags, token accuracy and the confusion matrix.",
            citation="",
            inputs_description="predictions, references: one list of tag names for each sentence, in any scheme. "
            "strict: count only well-formed spans. scheme, predicted_scheme: names such as IOB2 or plain.",
            features=datasets.Features({"predictions": tags, "references": tags}),
        )

    def _compute(self, predictions: TagLists, references: TagLists, **options: Any) -> dict[str, Any]:
        return score_tags(references, predictions, **options)

    @staticmethod
    def for_trainer(
        labels: Sequence[str], *, subwords: bool | None = None, **options: Any
    ) -> Callable[[Any], dict[str, float]]:
        """Return a `compute_metrics` function for `Trainer` that scores as `hf-lstmcrf evaluate` does.

        A word labelled -100 has an unknown tag: it is not scored, nor is an entity that touches it. Padding is also
        labelled -100. This package's tagger marks it with all-zero logits; for any other output, such as tag ids,
        it is the -100 at either end of a row. A position with a negative tag id is never a word.

        Args:
            labels: The model's label names, in the order of their ids.
            subwords: Whether -100 instead marks special tokens and continuation pieces, which are skipped. By default
                it does for another model's output in which every row starts with -100, as for `[CLS]`.
            options: Those of `compute`, such as `strict=True`.

        Returns:
            A function from logits `(batch, length, labels)` or tag ids `(batch, length)`, with label ids
            `(batch, length)`, to `precision`, `recall`, `f1` and `accuracy`.
        """
        # Indexing, so that an `id2label` mapping works too.
        names = np.array([labels[index] for index in range(len(labels))], dtype=object)
        has_warned = False

        def compute_metrics(evaluation: Any) -> dict[str, float]:
            nonlocal has_warned
            rows = _rows(evaluation[0], evaluation[1])
            from_tagger = _are_tagger_logits([outputs for outputs, _ in rows])
            has_subwords = subwords
            if subwords is None:
                has_subwords = not from_tagger and all(label_ids[0] == IGNORE_INDEX for _, label_ids in rows)
            gold, predicted = [], []
            for outputs, label_ids in rows:
                is_word = label_ids != IGNORE_INDEX if has_subwords else _word_mask(outputs, label_ids, from_tagger)
                outputs, label_ids = outputs[is_word], label_ids[is_word].tolist()
                gold.append([None if label_id == IGNORE_INDEX else names[label_id] for label_id in label_ids])
                predicted.append(names[outputs.argmax(-1) if outputs.ndim == 2 else outputs].tolist())
            defaults = {"scheme": PLAIN} if from_tagger and not marks_spans(names) else {}
            scores = score_tags(gold, predicted, **defaults | options)
            if "left_out" in scores and subwords is None and not from_tagger and not has_warned:
                logger.warning("-100 inside a sentence is read as an unknown tag; for subwords, pass subwords=True")
                has_warned = True
            return {name: scores[name] for name in ("precision", "recall", "f1", "accuracy")}

        return compute_metrics


def _rows(outputs: Any, label_ids: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the outputs and the label ids of each sentence that has any position."""
    if isinstance(outputs, tuple):  # logits, then hidden states
        outputs = outputs[0]
    # With `eval_do_concat_batches=False`, Trainer passes lists of batches.
    is_batched = isinstance(label_ids, list) and np.ndim(label_ids[0]) == 2
    batches = zip(outputs, label_ids, strict=True) if is_batched else [(outputs, label_ids)]
    return [
        (np.asarray(row), np.asarray(ids)) for batch in batches for row, ids in zip(*batch, strict=True) if len(ids)
    ]


def _are_tagger_logits(rows: Sequence[np.ndarray]) -> bool:
    """Return whether the outputs have the signature of our tagger's: all zero at padding, or else log-probabilities."""
    if any(row.ndim != 2 for row in rows):
        return False
    return any((row == 0).all(-1).any() for row in rows) or all(row.max() < _ROUNDING_ERROR for row in rows)


def _word_mask(outputs: np.ndarray, label_ids: np.ndarray, from_tagger: bool) -> np.ndarray:
    """Return which positions of one row are words, labelled or not, as a boolean array `(length,)`."""
    is_labelled = label_ids != IGNORE_INDEX
    if from_tagger:
        # The model pads with 0, and Trainer with -100 when it joins batches of different lengths.
        return is_labelled | ~((outputs == 0).all(-1) | (outputs == IGNORE_INDEX).all(-1))
    is_between_labels = np.maximum.accumulate(is_labelled) & np.maximum.accumulate(is_labelled[::-1])[::-1]
    return is_between_labels if outputs.ndim == 2 else is_labelled | (is_between_labels & (outputs >= 0))
