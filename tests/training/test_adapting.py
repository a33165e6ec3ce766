import json
import logging

import pytest
import torch
from datasets import Dataset
from transformers import TrainingArguments

from hf_lstmcrf import LstmCrfTrainer, Tagger, adapt_tagger
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.messages import InputError

SENTENCES = [["Ida", "flew", "to", "Oslo", "."], ["Riga", "Жук", "1996", "to", "Oslo", "Riga"]]


def data(*tags):
    return Dataset.from_dict({"tokens": SENTENCES, "tags": [each.split() for each in tags]})


@pytest.mark.parametrize("shape", [{}, {"train_vectors": True, "learned_size": 0, "char_filters": 0}])
def test_with_the_same_labels_it_starts_as_the_base(tiny, shape, tmp_path):
    base = Tagger(*tiny(**shape))
    for part in adapt_tagger(base, data("B-PER O O B-LOC O", "B-LOC O O O B-LOC I-LOC"), dropout=0.4):
        part.save_pretrained(tmp_path)
    adapted = Tagger.from_pretrained(tmp_path)
    text = "Ida flew to OSLO, Riga or riga in 1996. Жук"
    before, after = (each.model(**each.tokenizer(text, return_tensors="pt")).logits for each in (base, adapted))
    torch.testing.assert_close(after, before)
    assert adapted.model.config.dropout == 0.4 != base.model.config.dropout
    assert adapted.tokenizer.get_vocab().keys() - base.tokenizer.get_vocab().keys() == {"oslo"}


def test_new_labels_words_and_characters_are_learned(tiny, tmp_path):
    base, train = Tagger(*tiny()), data("B-PER O O B-CITY O", "B-CITY B-BUG O O B-CITY B-CITY")
    model, tokenizer = adapt_tagger(base, train, dropout=0.0, word_dropout=0.0)
    assert model.config.label_names == ("O", "B-BUG", "I-BUG", "B-CITY", "I-CITY", "B-PER", "I-PER")
    assert torch.equal(model.classifier.weight[5], base.model.classifier.weight[3])
    word, letter = tokenizer("Oslo")["vector_ids"][0], tokenizer("Ж")["char_ids"][0][1]
    rows = model.encoder.learned.weight[word], model.encoder.characters.embeddings.weight[letter]
    before = [row.detach().clone() for row in rows]
    arguments = TrainingArguments(tmp_path, max_steps=40, learning_rate=0.05, save_strategy="no", use_cpu=True)
    LstmCrfTrainer(model, arguments, train_dataset=train, processing_class=tokenizer, mention_swap=0).train()
    assert Tagger(model, tokenizer).tag_words(SENTENCES) == train[:]["tags"]
    assert not any(map(torch.equal, rows, before))


def test_a_setting_that_shapes_a_weight_is_refused(tiny):
    with pytest.raises(InputError, match="not hidden_size"):
        adapt_tagger(Tagger(*tiny()), data("O O O O O", "O O O O O O"), hidden_size=3)


def test_train_from_a_model_keeps_what_it_knew(trained_folder, tmp_path, capsys):
    command = ["train", "sample", "--from", str(trained_folder), "--output", str(tmp_path / "m")]
    assert main([*command, "--hidden-size", "9"]) == 1 and "its own vectors and size" in capsys.readouterr().err
    assert main([*command, "--epochs", "1", "--learning-rate", "1e-9", "--batch-size", "256"]) == 0
    capsys.readouterr()
    scores = []
    for folder in (trained_folder, tmp_path / "m"):
        assert main(["evaluate", str(folder), "sample", "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out)["f1"])
    assert scores[0] == scores[1] > 0.5


def test_python_callers_are_told_what_is_dropped_or_changed(tiny, caplog):
    logging.getLogger("hf_lstmcrf").addHandler(caplog.handler)
    characters = Dataset.from_dict({"tokens": [list("李明去")], "tags": [["B-PER", "I-PER", "O"]]})
    adapt_tagger(Tagger(*tiny(context_size=3)), characters)
    notes = " ".join(record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING)
    assert "dropped: B-LOC, I-LOC" in notes and "document context" in notes and "split into words" in notes
