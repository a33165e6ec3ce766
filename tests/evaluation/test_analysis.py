import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.evaluation.analysis import f1_intervals, find_errors, score_seen_and_unseen
from hf_lstmcrf.evaluation.scores import SpanProbabilities, compare, score_tags
from hf_lstmcrf.models.schemes import Span

TAGS = st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"])


def test_the_interval_is_that_of_a_plain_bootstrap_of_documents():
    random = np.random.default_rng(1)
    documents = np.repeat(np.arange(40), 8)
    is_found = random.random(320) < random.uniform(0.2, 1, 40)[documents]
    comparison = compare([["B-A"]] * 320, [["B-A" if found else "O"] for found in is_found])
    correct = is_found.reshape(40, 8).sum(1)[random.integers(40, size=(20_000, 40))].sum(1)
    intervals = f1_intervals(comparison, documents.tolist())
    assert intervals[None] == pytest.approx(np.quantile(2 * correct / (320 + correct), [0.025, 0.975]), abs=0.006)
    assert intervals == f1_intervals(comparison, documents.tolist()) and intervals["A"] == intervals[None]
    assert np.ptp(f1_intervals(comparison, range(320))[None]) < np.ptp(intervals[None])


def test_the_calibration_error_weighs_each_bins_gap():
    comparison = compare([["B-A"], ["B-A"], ["O"], ["O"]], [["B-A"]] * 4)
    comparison.probabilities = SpanProbabilities([(Span(0, 1, "a"), score)] for score in (1.0, 0.9, 0.95, 0.25))
    error, bins = comparison.calibration()
    assert [(row["low"], row["count"]) for row in bins] == [(0.2, 1), (0.9, 3)]
    assert error == pytest.approx((3 * (0.95 - 2 / 3) + 0.25) / 4)


def test_errors_have_a_kind_and_are_sorted_by_confidence():
    gold = ["B-A", "O", "B-A", "B-A", "O", "B-A", "B-B"]
    predicted = ["O", "B-A", "B-B", "I-B", "O", "B-B", "B-B"]
    scores = {(0, 1, "A"): 0.2, (1, 2, "A"): 0.5, (2, 4, "B"): 0.9, (5, 6, "B"): 0.6, (6, 7, "B"): 1.0}
    comparison = compare([gold], [predicted])
    comparison.probabilities = SpanProbabilities([scores.items()])
    errors = find_errors(comparison)
    assert [(error.kind, error.confidence) for error in errors] == [
        ("boundary", 0.9),
        ("missed", 0.8),
        ("type", 0.6),
        ("spurious", 0.5),
    ]


@given(st.lists(st.tuples(TAGS, TAGS), min_size=1), st.booleans())
def test_each_wrong_span_is_in_one_error(pairs, strict):
    comparison = compare(*([tags] for tags in zip(*pairs, strict=True)), strict=strict, scheme="IOB2")
    listed = [span for error in find_errors(comparison) for span in error.gold + error.predicted]
    assert sorted(listed) == sorted(comparison.gold_spans[0] ^ comparison.predicted_spans[0])


def test_seen_and_unseen_entities_are_scored_apart():
    comparison = compare([["B-A", "B-A", "O"]], [["B-A", "O", "B-A"]])
    scores = score_seen_and_unseen(comparison, [["Ida", "Omar", "May"]], {("Ida",), ("May",)})
    assert [(row["precision"], row["recall"], row["support"]) for row in scores.values()] == [(0.5, 1, 1), (0, 0, 1)]


def test_what_touches_an_unknown_tag_is_left_out():
    gold = [["B-A", None, "I-A", "O", "B-A", "O", "B-B"], [None], ["B-B"]]
    scores = score_tags(gold, [["B-A", "I-A", "I-A", "O", "B-A", "O", "O"], ["B-B"], ["B-B"]])
    assert (scores["precision"], scores["recall"], scores["accuracy"]) == (1, 2 / 3, 6 / 7)
    assert scores["left_out"] == {"words": 2, "gold": 2, "predicted": 2}
    assert score_tags([["N", None, "V"]], [["N", "N", "N"]])["f1"] == 0.5


@given(st.lists(st.tuples(TAGS, st.booleans()), min_size=1))
def test_hiding_gold_tags_makes_no_correct_entity_wrong(pairs):
    truth = compare([[tag for tag, _ in pairs]], [["O"] * len(pairs)], scheme="IOB2").gold_tags[0]
    hidden = [None if hide else tag for tag, (_, hide) in zip(truth, pairs, strict=True)]
    comparison = compare([hidden], [truth], scheme="IOB2")
    assert comparison.gold_spans == comparison.predicted_spans and comparison.gold_tags == [hidden]
