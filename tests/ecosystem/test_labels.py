"""Loading a tagger with other labels than it was saved with."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForTokenClassification

from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, Tagger

TEXT = "Ida flew to Riga in 1996 with Zoë Berg."
REORDERED = ["I-PER", "B-PER", "O", "I-LOC", "B-LOC"]


def probabilities(model, tokenizer):
    found = model(**tokenizer(TEXT, return_tensors="pt")).logits[0].softmax(-1)
    return dict(zip(model.config.label_names, found.T, strict=True))


@pytest.mark.parametrize("kind", [AutoModelForTokenClassification, LstmCrfForTokenClassification])
@pytest.mark.parametrize("given", [["id2label"], ["label2id"], ["id2label", "label2id", "num_labels"]])
def test_reordered_labels_keep_their_probabilities(saved, kind, given):
    folder, before, tokenizer = saved()
    forms = {
        "id2label": dict(enumerate(REORDERED)),
        "label2id": {label: number for number, label in enumerate(REORDERED)},
        "num_labels": 5,
    }
    model = kind.from_pretrained(folder, dropout=0.5, **{name: forms[name] for name in given})
    assert {name: getattr(model.config, name) for name in forms} == forms
    assert model.encoder.config.dropout == 0.5 and not model.training
    torch.testing.assert_close(probabilities(model, tokenizer), probabilities(before, tokenizer), rtol=0, atol=1e-4)


@pytest.mark.parametrize("kinds", [["PER"], ["ORG", "PER"], ["ORG", "PER", "LOC"]])
def test_known_labels_keep_their_weights_and_new_ones_start_small(saved, kinds, tmp_path):
    folder, before, _ = saved()
    labels = ["O", *(f"{role}-{kind}" for kind in kinds for role in "BI")]
    AutoModelForTokenClassification.from_pretrained(folder, id2label=dict(enumerate(labels))).save_pretrained(tmp_path)
    model = AutoModelForTokenClassification.from_pretrained(tmp_path)
    old, new = before.states.names, model.states.names
    for row, name in enumerate(new):
        if name in old:
            assert torch.equal(model.classifier.weight[row], before.classifier.weight[old.index(name)])
            assert model.crf.end_transitions[row] == before.crf.end_transitions[old.index(name)]
        else:
            assert 0 < model.classifier.weight[row].abs().max() < 0.3
        for column, other in enumerate(new):
            kept = before.crf.transitions[old.index(name), old.index(other)] if {name, other} <= set(old) else 0
            assert model.crf.transitions[row, column] == kept


@pytest.mark.parametrize("labels", [["B-X", "I-X", "O"], ["B-X", "I-X", "B-Y", "I-Y", "O"]])
def test_labels_named_after_loading_forbid_their_own_transitions(saved, labels):
    """The order of transformers' run_ner.py."""
    folder, _, tokenizer = saved()
    config = AutoConfig.from_pretrained(folder, num_labels=len(labels), finetuning_task="ner")
    model = AutoModelForTokenClassification.from_pretrained(folder, config=config, ignore_mismatched_sizes=False)
    model.config.label2id = {label: number for number, label in enumerate(labels)}
    model.config.id2label = dict(enumerate(labels))
    found = probabilities(model, tokenizer)
    assert found["I-X"][0] < 1e-20 < min(found["I-X"][1], found["B-X"][0], found["O"][0])


def test_either_map_alone_gives_the_other():
    assert LstmCrfConfig(id2label={"0": "O", "1": "B-X"}).label2id == {"O": 0, "B-X": 1}
    assert LstmCrfConfig(label2id={"O": 0, "B-X": 1, "I-X": 2}).id2label == {0: "O", 1: "B-X", 2: "I-X"}


def test_labels_that_do_not_fit_the_head_are_refused(tiny):
    model, tokenizer = tiny()
    with pytest.raises(ValueError, match="distinct"):
        model.set_labels(["O", "O"])
    model.config.id2label = {0: "O", 1: "B-X"}
    with pytest.raises(ValueError, match="use set_labels"):
        probabilities(model, tokenizer)
    model.set_labels(["O", "B-X"])
    assert list(probabilities(model, tokenizer)) == ["O", "B-X"]


@pytest.mark.parametrize("outputs", [3, 5, 17])
def test_a_swapped_classifier_is_refused_until_set_labels_is_called(tiny, outputs, tmp_path):
    model, tokenizer = tiny()
    model.classifier = torch.nn.Linear(14, outputs)
    words = [["Riga"] * 9 * 17]
    for use in (lambda: probabilities(model, tokenizer), lambda: Tagger(model, tokenizer)):
        with pytest.raises(ValueError, match="use set_labels"):
            use()
    with pytest.raises(ValueError, match="use set_labels"):
        model.save_pretrained(tmp_path)
    model.set_labels(["A", "B", "C"])
    assert set(Tagger(model, tokenizer).tag_words(words)[0]) <= {"A", "B", "C"}


def test_the_labels_that_the_head_was_trained_with_are_saved(tiny, tmp_path):
    model, tokenizer = tiny(["A", "B", "C"])
    inputs = tokenizer(TEXT, return_tensors="pt")
    model.train()(**inputs, labels=torch.zeros_like(inputs["input_ids"]))
    expected = model.eval()(**inputs).logits
    model.config.id2label = {0: "O", 1: "B-X", 2: "I-X"}
    model.save_pretrained(tmp_path)
    assert torch.equal(AutoModelForTokenClassification.from_pretrained(tmp_path)(**inputs).logits, expected)
