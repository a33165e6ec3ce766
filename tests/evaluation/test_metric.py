import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers.trainer_utils import EvalPrediction

from hf_lstmcrf import Tagger, TaggingMetric
from hf_lstmcrf.evaluation.model_scores import score_model
from hf_lstmcrf.evaluation.scores import score_tags

LABELS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
KEYS = ("precision", "recall", "f1", "accuracy")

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


def to_ids(tags):
    return [-100 if tag in ("?", None) else LABELS.index(tag) for tag in tags]


@pytest.mark.parametrize("as_logits", [False, True])
def test_an_entity_that_touches_an_unknown_tag_is_left_out(as_logits):
    gold, predicted = to_ids(["B-PER", "?", "O", "B-LOC"]), np.array([to_ids(["B-PER", "I-PER", "O", "O"])])
    outputs = np.eye(5)[predicted] if as_logits else predicted
    scores = TaggingMetric.for_trainer(LABELS)(EvalPrediction(outputs, np.array([gold])))
    assert scores == pytest.approx({"precision": 0, "recall": 0, "f1": 0, "accuracy": 2 / 3})


TAG_PAIRS = st.tuples(st.sampled_from([*LABELS, None]), st.sampled_from(LABELS))


@given(st.lists(st.lists(TAG_PAIRS, min_size=1, max_size=6), min_size=1, max_size=4), st.booleans())
def test_tagger_logits_tell_padding_on_either_side_from_unknown_words(sentences, pad_left):
    gold, predicted = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    length = max(map(len, sentences))
    # The last position is Trainer's own padding.
    logits, label_ids = np.zeros((len(gold), length + 1, 5)), np.full((len(gold), length + 1), -100)
    logits[:, -1] = -100
    for row, tags in enumerate(gold):
        words = slice(length - len(tags), length) if pad_left else slice(len(tags))
        logits[row, words] = np.log(0.1 + 0.5 * np.eye(5)[to_ids(predicted[row])])
        label_ids[row, words] = to_ids(tags)
    expected = score_tags(gold, predicted)
    assert TaggingMetric.for_trainer(LABELS)(EvalPrediction(logits, label_ids)) == {key: expected[key] for key in KEYS}


def test_a_real_taggers_logits_score_as_the_tagger_does(tiny):
    model, tokenizer = tiny()
    sentences = [["ida", "flew", "to", "Riga", "."], ["riga", "to", "ida"], ["New York", "."]]
    gold = Tagger(model, tokenizer).tag_words(sentences)
    gold[0][0], gold[1][-1], gold[2] = None, None, ["B-LOC", "O"]
    with torch.no_grad():
        logits = model(**tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")).logits
    label_ids = np.array([to_ids(tags) + [-100] * (5 - len(tags)) for tags in gold])
    expected = score_model(Tagger(model, tokenizer), sentences, gold)
    scores = TaggingMetric.for_trainer(LABELS)(EvalPrediction(logits.numpy(), label_ids))
    assert scores == {key: expected[key] for key in KEYS}


@pytest.mark.parametrize("as_logits", [False, True])
def test_special_tokens_and_continuation_pieces_are_skipped(as_logits):
    # [CLS] I ##da Berg left Ri ##ga [SEP] [PAD]
    gold = np.array([to_ids(["?", "B-PER", "?", "I-PER", "O", "B-LOC", "?", "?", "?"])])
    predicted = np.array([to_ids(["O", "B-PER", "B-LOC", "I-PER", "O", "O", "O", "O", "B-LOC"])])
    outputs = 9 * np.eye(5)[predicted] - 2 if as_logits else predicted
    expected = pytest.approx({"precision": 1, "recall": 0.5, "f1": 2 / 3, "accuracy": 0.75})
    assert TaggingMetric.for_trainer(LABELS)(EvalPrediction(outputs, gold)) == expected
    # A decoder has no leading special token.
    assert TaggingMetric.for_trainer(LABELS, subwords=True)(EvalPrediction(outputs[:, 1:], gold[:, 1:])) == expected


def test_a_position_that_the_crf_skipped_is_no_word():
    ids = np.array([to_ids(["B-PER", "?", "I-PER"])])
    assert TaggingMetric.for_trainer(LABELS)(EvalPrediction(ids, ids))["f1"] == 1
