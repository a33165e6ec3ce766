import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics
from sklearn.metrics import classification_report, confusion_matrix

from hf_lstmcrf.errors import InputError
from hf_lstmcrf.evaluation.scores import score_tags


def score(gold, predicted):
    return score_tags([gold.split()], [predicted.split()])


def sides(tags):
    pairs = st.lists(st.lists(st.tuples(*[st.sampled_from(tags)] * 2), min_size=1, max_size=8), min_size=1, max_size=4)
    return pairs.map(lambda rows: [[[pair[side] for pair in row] for row in rows] for side in (0, 1)])


def assert_same(ours, report):
    for name, row in ours.items():
        assert list(row.values()) == pytest.approx(list(report[name].values()))


@given(sides(["O", *(f"{prefix}-{kind}" for prefix in "BIES" for kind in "XY")]))
def test_entity_scores_equal_seqevals_report(both):
    gold, predicted = ([*side, ["B-X"]] for side in both)
    ours = score_tags(gold, predicted)
    report = metrics.classification_report(gold, predicted, output_dict=True, zero_division=0)
    assert [ours["precision"], ours["recall"], ours["f1"]] == pytest.approx(list(report["micro avg"].values())[:3])
    assert ours["entities"].keys() == {name for name in report if "avg" not in name}
    assert_same(ours["entities"], report)


@pytest.mark.filterwarnings("ignore:A single label")
@given(sides(["NOUN", "VERB", "ORG"]))
def test_plain_tags_equal_scikit_learn(both):
    ours = score_tags(*both)
    gold, predicted = ([tag for tags in side for tag in tags] for side in both)
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    assert ours["f1"] == ours["accuracy"] == pytest.approx(report["accuracy"])
    assert (ours["mode"], ours["entities"]) == ("plain", {})
    assert_same(ours["tags"], report)
    assert [list(row.values()) for row in ours["confusion"].values()] == confusion_matrix(gold, predicted).tolist()


@pytest.mark.parametrize("gold", ["B-X L-X U-X O", "B-X E-X S-X O", "I-X I-X B-X O", "b-X i_X B-x o"])
def test_the_scheme_does_not_matter(gold):
    assert score(gold, "B-X I-X O O") == score("B-X I-X B-X O", "B-X I-X O O")


def test_ill_formed_predictions_count_as_in_conlleval():
    assert score("B-LOC I-LOC", "I-LOC I-LOC")["f1"] == 1
    found = score("B-LOC I-LOC", "B-ORG I-LOC")
    assert (found["f1"], found["mode"]) == (0, "conlleval")


def test_odd_type_names_and_unseen_types():
    found = score("B-O I-O B-a-b B-_ B B-DATE", "B-O I-O B-a-b B-_ B O")
    assert {kind: row["f1"] for kind, row in found["entities"].items()} == {"O": 1, "a-b": 1, "_": 1, "": 1, "DATE": 0}
    assert (found["entities"]["DATE"]["support"], found["precision"], found["recall"]) == (1, 1, 0.8)
    assert json.loads(json.dumps(found)) == found


def test_entities_end_with_their_sentence():
    assert score_tags([["B-X"], [], ["I-X"]], [["B-X"], [], ["O"]])["recall"] == 0.5
    assert score("O", "O")["f1"] == score_tags([], [])["f1"] == 0


@pytest.mark.parametrize(
    ("gold", "predicted"), [([["O"]], []), ([["O"]], [["O", "O"]]), (["O"], ["O"]), ([["B-X", "O"]], [["NOUN", "O"]])]
)
def test_sides_that_do_not_match_are_refused(gold, predicted):
    with pytest.raises(InputError):
        score_tags(gold, predicted)
