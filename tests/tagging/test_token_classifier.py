import json
import shutil

import pytest
import torch
import transformers
from transformers import AutoModelForTokenClassification, AutoTokenizer

from hf_lstmcrf import InputError, TaggingMetric, load_tagged
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.tagging import token_classifier
from hf_lstmcrf.tagging.token_classifier import PretrainedClassifier

SENTENCES = [["Ida", "flew", "to", "Daugavpils"], ["Riga"], ["We", "don't", "stay", "."]]


@pytest.fixture
def save(encoders, tmp_path, monkeypatch):
    """Save an encoder with a random head. Return its folder, and a function for a sentence's true probabilities."""
    monkeypatch.setattr(token_classifier, "has_bfloat16", lambda: False)

    def save(kind, **config):
        torch.manual_seed(0)
        labels = dict(enumerate(["B-LOC", "O", "I-LOC", "S-PER"]))
        model = AutoModelForTokenClassification.from_pretrained(encoders[kind], id2label=labels, **config)
        model.classifier.weight.data.normal_()
        if not model.config.num_hidden_layers:  # then a label depends on the piece alone
            model.base_model.embeddings.position_embeddings.weight.data.zero_()
        tokenizer = AutoTokenizer.from_pretrained(encoders[kind], add_prefix_space=True)
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path)

        def by_hand(words):
            inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
            starts = [inputs.word_to_tokens(index).start for index in range(len(words))]
            return model(**inputs).logits[0, starts].softmax(1).detach().numpy()

        return tmp_path, by_hand

    return save


@pytest.mark.parametrize("kind", ["wordpiece", "bpe", "unigram"])
def test_a_word_gets_the_probabilities_of_its_first_piece(save, kind):
    folder, by_hand = save(kind)
    for words, probabilities in zip(SENTENCES, PretrainedClassifier(folder).probabilities(SENTENCES), strict=True):
        assert probabilities == pytest.approx(by_hand(words), abs=1e-3)


def test_a_sentence_longer_than_the_window_is_labelled_whole(save):
    folder, by_hand = save("wordpiece", num_hidden_layers=0)
    classifier, words = PretrainedClassifier(folder), SENTENCES[0]
    assert classifier.tag_words([words * 100 + ["\u200b"]]) == [classifier.best_labels(by_hand(words)) * 100 + ["O"]]


def test_evaluate_scores_any_token_classifier(save, encoders, capsys):
    folder, test = save("bpe")[0], load_tagged("sample")["test"][:]
    predictions = PretrainedClassifier(folder).tag_words(test["tokens"])
    assert main(["evaluate", str(folder), "sample", "--json"]) == 0
    expected = TaggingMetric().compute(predictions=predictions, references=test["tags"])
    assert json.loads(capsys.readouterr().out) == expected | {"context": "sentence"} and expected["f1"] > 0
    assert main(["evaluate", str(encoders["bpe"]), "sample"]) == 1
    assert "plain encoder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "labels", "expected"),
    [
        ("Token", ["O", "PER", "LOC"], ("O", "I-PER", "I-LOC")),
        ("Token", ["[PAD]", "O", "B-PER", "I-PER"], ("O", "O", "B-PER", "I-PER")),
        ("Token", ["NOUN", "VERB"], ("NOUN", "VERB")),
        ("Sequence", ["NEGATIVE", "POSITIVE"], None),
    ],
)
def test_labels_get_their_usual_spelling_and_a_sentence_classifier_has_none(encoders, tmp_path, kind, labels, expected):
    shutil.copytree(encoders["wordpiece"], tmp_path, dirs_exist_ok=True)
    model_class = getattr(transformers, f"BertFor{kind}Classification")
    model_class.from_pretrained(encoders["wordpiece"], id2label=dict(enumerate(labels))).save_pretrained(tmp_path)
    classifier = PretrainedClassifier(tmp_path)
    assert (classifier.labels if classifier.is_trained else None) == expected


def test_a_damaged_tokenizer_gets_one_line(encoders, tmp_path):
    shutil.copytree(encoders["wordpiece"], tmp_path, dirs_exist_ok=True)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match="cannot be loaded"):
        PretrainedClassifier(tmp_path)
