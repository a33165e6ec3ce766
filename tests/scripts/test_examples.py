"""The scripts that users copy, run on the sample data."""

import runpy
from pathlib import Path

from hf_lstmcrf import Tagger

SCRIPTS = Path(__file__).parents[2] / "scripts"


def run(monkeypatch, name, *args):
    monkeypatch.setattr("sys.argv", [name, *map(str, args)])
    return runpy.run_path(str(SCRIPTS / name), run_name="__main__")


def test_train_conll2003(monkeypatch, tmp_path, capsys):
    run(monkeypatch, "train_conll2003.py", "sample", "--epochs", 4, "--output", tmp_path)
    assert "test_f1" in capsys.readouterr().out
    assert Tagger.from_pretrained(tmp_path).tag_words([["We", "flew", "to", "Riga", "."]])[0][3] != "O"
