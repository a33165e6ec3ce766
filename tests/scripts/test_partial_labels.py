import re
import runpy
from pathlib import Path

import pytest

from hf_lstmcrf.cli.main import main

SCRIPT = str(Path(__file__).parents[2] / "scripts" / "examples" / "partial_labels.py")


def test_unknown_labels_beat_o(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("sys.argv", [SCRIPT, "sample", "--output", str(tmp_path), "--epochs=5", "--hidden-size=32"])
    runpy.run_path(SCRIPT, run_name="__main__")
    scores = dict(re.findall(r"as (.), validation: F1 ([\d.]+)%", capsys.readouterr().out))
    assert float(scores["?"]) > float(scores["O"]) + 10


@pytest.mark.parametrize(("verb", "status", "note"), [("O", 0, "Best: epoch 2"), ("?", 1, "known to be O")])
def test_labels_that_leave_no_entity_to_validate_on(tmp_path, capsys, verb, status, note):
    (tmp_path / "data").write_text(
        "".join(f"Ida{n} B-PER\nBerg ?\nflew {verb}\n\nLi{n} ?\nran ?\n\n" for n in range(30))
    )
    (tmp_path / "vectors.txt").write_text("flew 1 0 2\nran 0 1 1\n")
    options = ["--vectors", f"{tmp_path}/vectors.txt", "--epochs=2", "--batch-size=1", "--hidden-size=8"]
    assert main(["train", f"{tmp_path}/data", "--output", f"{tmp_path}/m", *options]) == status
    output = capsys.readouterr()
    assert note in (output.err if status else (tmp_path / "m" / "training.svg").read_text())
    assert "loss nan" not in output.err
