import json
import re

import pytest

from hf_lstmcrf import Tagger
from hf_lstmcrf.cli.main import main

QUICK = ["--epochs", "3", "--hidden-size", "8", "--batch-size", "64"]


def test_an_epoch_far_ahead_of_the_average_is_saved_and_test_is_scored(tmp_path, capsys):
    assert main(["train", "sample", "--output", str(tmp_path / "m"), *QUICK]) == 0
    output = capsys.readouterr()
    assert output.out.startswith("Scores on the test split") and "Epoch" not in output.out
    by_epoch = [float(score) for score in re.findall(r"(?:Epoch|Averaged) .*F1 ([\d.]+)%", output.err)]
    assert main(["evaluate", str(tmp_path / "m"), "sample", "--split", "validation", "--json"]) == 0
    assert len(by_epoch) == 4 and 100 * json.loads(capsys.readouterr().out)["f1"] == pytest.approx(
        max(by_epoch), abs=0.01
    )
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    assert {path.suffix for path in (tmp_path / "m").iterdir()} <= {".py", ".json", ".safetensors", ".md", ".svg"}


def test_the_sample_is_learned(trained_folder, capsys):
    assert main(["evaluate", str(trained_folder), "sample", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] > 0.6


def test_the_classic_model_trains_its_vectors(tmp_path):
    shape = ["--char-filters", "0", "--learned-size", "0", "--train-vectors", "--num-hidden-layers", "2"]
    assert main(["train", "sample", "--output", str(tmp_path / "m"), *QUICK, *shape]) == 0
    encoder = Tagger.from_pretrained(tmp_path / "m").model.encoder
    assert encoder.characters is None and len(encoder.layers) == 2 and encoder.vectors.weight.requires_grad


def test_a_model_is_replaced_only_on_request(tmp_path, capsys):
    (tmp_path / "config.json").write_text('{"model_type": "lstmcrf"}')
    (tmp_path / "notes.txt").write_text("mine")
    command = ["train", "sample", "--output", str(tmp_path), *QUICK]
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "config.json").read_text() == '{"model_type": "lstmcrf"}'
    assert main([*command, "--overwrite"]) == 0
    assert Tagger.from_pretrained(tmp_path).model.config.hidden_size == 8
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["./missing.txt"], "missing.txt"),
        (["sample", "--vectors", "./missing.txt"], "missing.txt"),
        (["sample", "--corpus", "missing.txt"], "missing.txt"),
        (["sample", "--epochs", "0"], "epochs must be at least 1"),
    ],
)
def test_bad_input_gets_one_line(options, cause, tmp_path, capsys):
    assert main(["train", *options, "--output", str(tmp_path / "m")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not any(tmp_path.iterdir())
