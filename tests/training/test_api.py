import json

import pytest
import torch
from datasets import Dataset, DatasetDict
from huggingface_hub import ModelCard
from transformers import EarlyStoppingCallback, TrainerCallback

from hf_lstmcrf import InputError, SkipGramModel, Tagger, train_tagger
from hf_lstmcrf.cli.main import main

ROW = {"tokens": ["Ida", "flew", "to", "Riga"], "tags": ["B-PER", "O", "O", "B-LOC"]}
VECTORS = SkipGramModel.from_vectors(ROW["tokens"], torch.eye(4))


class Recorder(TrainerCallback):
    def on_train_end(self, args, state, control, model, **_):
        self.args, self.state = args, state


def run(output, validation_rows, *callbacks, **settings):
    data = DatasetDict(train=Dataset.from_list([ROW] * 8), validation=Dataset.from_list([ROW] * validation_rows))
    settings = {"epochs": 8, "batch_size": 2, "hidden_size": 8, "learning_rate": 0.05, **settings}
    train_tagger(data, output, vectors=VECTORS, callbacks=[recorder := Recorder(), *callbacks], **settings)
    return recorder


def test_python_and_the_command_train_the_same_model(tmp_path, capsys):
    VECTORS.save_pretrained(vectors := tmp_path / "vectors")
    tagger = train_tagger("sample", tmp_path / "a", vectors=vectors, epochs=1, hidden_size=8, batch_size=100)
    printed = capsys.readouterr().out
    options = ["--vectors", str(vectors), "--epochs", "1", "--hidden-size", "8", "--batch-size", "100"]
    assert main(["train", "sample", "--output", str(tmp_path / "b"), *options]) == 0
    assert capsys.readouterr().out == printed and isinstance(tagger, Tagger)
    saved = Tagger.from_pretrained(tmp_path / "b").model
    torch.testing.assert_close(tagger.model.state_dict(), saved.state_dict(), rtol=0, atol=0)


def test_ties_go_to_the_later_weights(tmp_path):
    state = run(tmp_path / "m", 20).state
    scores = [entry["eval_f1"] for entry in state.log_history if "eval_f1" in entry]
    assert scores[-3:] == [1, 1, 1] and state.best_global_step == state.global_step


def test_a_tiny_validation_split_neither_chooses_nor_is_published(tmp_path, capsys):
    state = run(tmp_path / "m", 2, EarlyStoppingCallback()).state
    assert state.best_global_step == state.global_step == 32
    card = ModelCard.load(tmp_path / "m" / "README.md")
    assert not card.data.eval_results and "100.00" not in card.text


def test_overrides_and_callbacks_reach_the_trainer(tmp_path):
    recorder = run(tmp_path / "m", 20, EarlyStoppingCallback(2), epochs=50, lr_scheduler_type="cosine")
    assert recorder.state.epoch < 20 and recorder.args.lr_scheduler_type == "cosine"
    assert json.loads((tmp_path / "m" / "config.json").read_text())["hidden_size"] == 8


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"epoch": 3}, TypeError, "no setting epoch"),
        ({"epochs": 0}, InputError, "at least 1"),
        ({"device": "cuda:7"}, InputError, "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(tmp_path, settings, error, cause):
    with pytest.raises(error, match=cause):
        train_tagger("sample", tmp_path / "m", **settings)
    assert not any(tmp_path.iterdir())


def test_a_mac_trains_on_the_cpu_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert run(tmp_path / "m", 2, epochs=1).args.device.type == "cpu"
