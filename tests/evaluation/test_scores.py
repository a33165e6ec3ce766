import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics, scheme
from sklearn.metrics import classification_report, confusion_matrix

from hf_lstmcrf.evaluation.scores import score_tags
from hf_lstmcrf.messages import InputError


def score(gold, predicted, **options):
    return score_tags([gold.split()], [predicted.split()], **options)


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


@pytest.mark.parametrize(
    ("name", "prefixes"), [("IOB1", "IB"), ("IOB2", "BI"), ("IOE2", "IE"), ("IOBES", "BIES"), ("BILOU", "BILU")]
)
@given(data=st.data())
def test_strict_scores_equal_seqevals(name, prefixes, data):
    both = data.draw(sides(["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in "XXY")]))
    gold, predicted = (
        [*side, [f"{prefixes[-1] if name[-1] in 'SU' or name == 'IOE2' else prefixes[0]}-X"]] for side in both
    )
    ours = score_tags(gold, predicted, strict=True, scheme=name)
    options = {"mode": "strict", "scheme": getattr(scheme, name), "output_dict": True, "zero_division": 0}
    report = metrics.classification_report(gold, predicted, **options)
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
    scores = score("B-LOC I-LOC", "B-ORG I-LOC")
    assert (scores["f1"], scores["mode"]) == (0, "conlleval")


def test_ill_formed_predictions_are_no_entities_in_strict_mode():
    scores = score("B-LOC I-LOC", "I-LOC I-LOC", strict=True)
    assert (scores["f1"], scores["mode"], scores["schemes"]) == (0, "strict", {"gold": "IOB2", "predicted": "IOB2"})
    assert score("B-LOC I-LOC", "B-ORG I-LOC", strict=True)["entities"].keys() == {"LOC", "ORG"}
    assert score("B-X O B-X", "B-X O I-X", strict=True)["precision"] == 1


def test_strict_mode_sees_predictions_that_are_in_another_scheme_throughout():
    gold, predicted = "B-X I-X O " * 10, "I-X I-X O " * 10
    assert score(gold, predicted, strict=True)["f1"] == score(predicted, gold, strict=True)["f1"] == 1
    assert score(gold, predicted, strict=True, scheme="IOB2")["f1"] == 0
    assert score("B-X I-X", "B-X L-X", strict=True)["f1"] == score("B-PER O", "PER O", strict=True)["f1"] == 1


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("tags", ["B-PER L-PER U-PER", "B-PER E-PER S-PER", "B-PER M-PER E-PER S-PER"])
def test_a_last_word_does_not_open_another_entity(tags, strict):
    scores = score(tags, tags, strict=strict)
    assert (scores["f1"], scores["entities"]["PER"]["support"]) == (1, 2)


def test_plain_tags_keep_their_names_and_their_runs():
    scores = score("NOUN NOUN VERB ORG", "NOUN NOUN VERB ORG")
    assert {tag: row["support"] for tag, row in scores["tags"].items()} == {"NOUN": 2, "ORG": 1, "VERB": 1}


def test_types_without_prefixes_are_entities_unless_said_to_be_plain():
    gold, predicted = "O O O PER PER O LOC", "O O O PER O O LOC"
    assert score(gold, predicted)["f1"] == score(gold, "O O O B-PER O O B-LOC")["f1"] == 0.5
    assert score(gold, "O O O O O O O")["f1"] == 0
    assert score(gold, predicted, scheme="plain")["f1"] == pytest.approx(6 / 7)
    assert score("O V V N", "O O O O")["mode"] == "plain"


def test_odd_type_names_and_unseen_types():
    scores = score("B-O I-O B-a-b B-_ B B-DATE", "B-O I-O B-a-b B-_ B O")
    assert {kind: row["f1"] for kind, row in scores["entities"].items()} == {"O": 1, "a-b": 1, "_": 1, "": 1, "DATE": 0}
    assert (scores["entities"]["DATE"]["support"], scores["precision"], scores["recall"]) == (1, 1, 0.8)
    assert json.loads(json.dumps(scores)) == scores


def test_entities_end_with_their_sentence():
    assert score_tags([["B-X"], [], ["I-X"]], [["B-X"], [], ["O"]])["recall"] == 0.5
    assert score("O", "O")["f1"] == score_tags([], [])["f1"] == 0


@pytest.mark.parametrize(
    ("gold", "predicted"), [([["O"]], []), ([["O"]], [["O", "O"]]), (["O"], ["O"]), ([["B-X", "O"]], [["NOUN", "B-X"]])]
)
def test_sides_that_do_not_match_are_refused(gold, predicted):
    with pytest.raises(InputError):
        score_tags(gold, predicted)


def test_a_column_of_words_is_refused_before_its_confusion_matrix_is_built():
    tags = [[f"word{index}" for index in range(6_000)]]
    with pytest.raises(InputError, match="6,000 distinct tags"):
        score_tags(tags, tags)
