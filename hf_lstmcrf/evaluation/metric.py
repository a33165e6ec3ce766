"""The scores as a metric of the `evaluate` library."""

from collections.abc import Callable, Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from .scores import Sentences, score_tags

_IGNORED = -100


class TaggingMetric(evaluate.Metric):
    """Entity scores from seqeval, with token scores beside them. Unlike `evaluate.load`, it needs no network."""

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

    def _compute(self, predictions: Sentences, references: Sentences, **options: Any) -> dict[str, Any]:
        return score_tags(references, predictions, **options)

    @staticmethod
    def for_trainer(labels: Sequence[str], **options: Any) -> Callable[[Any], dict[str, float]]:
        """Make a `compute_metrics` function for a model whose labels, in the order of their ids, are `labels`.

        It takes logits or tag ids, skips positions labelled -100, and gives precision, recall, f1 and accuracy.
        The `options` are those of `compute`, such as `strict=True`.
        """
        names = np.array([labels[number] for number in range(len(labels))], dtype=object)

        def compute_metrics(evaluation: Any) -> dict[str, float]:
            outputs, label_ids = evaluation[0], evaluation[1]
            if isinstance(outputs, tuple):
                outputs = outputs[0]
            # With `eval_do_concat_batches=False` the Trainer gives lists of batches.
            is_batched = isinstance(label_ids, list) and np.ndim(label_ids[0]) == 2
            gold, predicted = [], []
            for batch in zip(outputs, label_ids, strict=True) if is_batched else [(outputs, label_ids)]:
                for output, ids in zip(*batch, strict=True):
                    output, ids = np.asarray(output), np.asarray(ids)
                    kept = ids != _IGNORED
                    gold.append(names[ids[kept]].tolist())
                    predicted.append(names[output[kept].argmax(-1) if output.ndim == 2 else output[kept]].tolist())
            scores = score_tags(gold, predicted, **options)
            return {name: scores[name] for name in ("precision", "recall", "f1", "accuracy")}

        return compute_metrics
