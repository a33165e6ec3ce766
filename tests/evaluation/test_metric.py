import numpy as np
import pytest
from transformers.trainer_utils import EvalPrediction

from hf_lstmcrf.evaluation.metric import TaggingMetric

GOLD = np.array([[-100, 1, 2, 0], [1, 0, -100, -100]])
PREDICTED = np.array([[1, 1, 2, 0], [0, 0, 1, 1]])
LOGITS = np.eye(3)[PREDICTED]


def test_the_metric_computes_at_once_or_by_batches(tmp_path):
    metric = TaggingMetric(cache_dir=str(tmp_path))
    gold, predicted = [["B-X", "I-X"], ["B-X"]], [["B-X", "I-X"], ["O"]]
    scores = metric.compute(predictions=predicted, references=gold)
    assert (scores["precision"], scores["recall"]) == (1, 0.5)
    for gold_tags, predicted_tags in zip(gold, predicted, strict=True):
        metric.add_batch(predictions=[predicted_tags], references=[gold_tags])
    assert metric.compute() == scores


@pytest.mark.parametrize(
    ("outputs", "labels"),
    [
        (PREDICTED, GOLD),
        (LOGITS, GOLD),
        ((LOGITS, None), GOLD),
        ([LOGITS[:1], LOGITS[1:, :2]], [GOLD[:1], GOLD[1:, :2]]),
    ],
)
def test_compute_metrics_takes_what_the_trainer_gives(outputs, labels):
    scores = TaggingMetric.for_trainer(["O", "B-X", "I-X"])(EvalPrediction(outputs, labels))
    assert scores == pytest.approx({"precision": 1, "recall": 0.5, "f1": 2 / 3, "accuracy": 0.8})


def test_strict_mode_is_an_option(tmp_path):
    sides = {"predictions": [["I-X", "I-X"]], "references": [["B-X", "I-X"]]}
    metric = TaggingMetric(cache_dir=str(tmp_path))
    assert (metric.compute(**sides)["f1"], metric.compute(**sides, strict=True)["f1"]) == (1, 0)
    compute_metrics = TaggingMetric.for_trainer(["O", "B-X", "I-X"], strict=True)
    assert compute_metrics(EvalPrediction(np.array([[2, 2]]), np.array([[1, 2]])))["f1"] == 0
