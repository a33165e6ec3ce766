import pytest
from seqeval.metrics import f1_score

from hf_lstmcrf import InputError, Tagger
from hf_lstmcrf.evaluation.model_scores import score_model

SENTENCES = [["ida", "flew", "to", "Riga"], ["riga", "."], ["New York", "to", "ida"]]


def test_probabilities_add_calibration_and_change_no_score(tiny):
    tagger = Tagger(*tiny())
    predicted = tagger.tag_words(SENTENCES)
    gold = [predicted[0], ["B-LOC", "O"], ["B-LOC", "O", "B-PER"]]
    scores = score_model(tagger, SENTENCES, gold)
    assert scores["f1"] == pytest.approx(f1_score(gold, predicted)) and scores["context"] == "sentence"
    for probabilities in ("predicted", "all"):
        detailed = score_model(tagger, SENTENCES, gold, probabilities=probabilities)
        assert 0 <= detailed.pop("calibration_error") <= 1 and detailed == scores


def test_a_model_of_plain_labels_is_scored_by_word_even_if_one_is_o(tiny):
    tagger = Tagger(*tiny(("O", "PER")))
    scores = score_model(tagger, SENTENCES[:1], [["PER", "O", None, "O"]])
    assert (scores["mode"], scores["left_out"]) == ("plain", {"words": 1})


def test_any_object_with_tag_words_can_be_scored():
    class Capitals:
        def tag_words(self, sentences):
            return [["U-LOC" if word.istitle() else "O" for word in words] for words in sentences]

    gold = [["B-PER", "O", "O", "B-LOC"], ["B-LOC", "O"], ["B-LOC", "O", "B-PER"]]
    scores = score_model(Capitals(), SENTENCES, gold, [0, 0, 1], strict=True, probabilities="all")
    assert (scores["precision"], scores["recall"], scores["context"]) == (1, 0.4, "sentence")
    with pytest.raises(InputError, match="recall bias"):
        score_model(Capitals(), SENTENCES, gold, recall_bias=1)
