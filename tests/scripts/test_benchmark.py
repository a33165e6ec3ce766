import re
from importlib import import_module
from pathlib import Path

import pytest
import torch

from hf_lstmcrf import CRF, load_tagged

pytest.importorskip("pycrfsuite")
pytest.importorskip("torchcrf")


@pytest.fixture(autouse=True)
def scripts_on_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "scripts")


@pytest.fixture
def run(trained_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("benchmarks.crf.SHAPES", [(3, 7, 5)])

    def run(*options):
        capsys.readouterr()
        import_module("benchmark").main([str(trained_folder), "sample", "--quick", "--cache", str(tmp_path), *options])
        return capsys.readouterr().out

    return run


def test_a_quick_run_gives_every_row_and_both_scores(run):
    threads = torch.get_num_threads()
    output = run()
    rows = [[cell.strip() for cell in line.split("│")[1:-1]] for line in output.splitlines() if "│" in line]
    assert {row[0] for row in rows} == {
        "Train, default recipe",
        "Train, stock Trainer and collator",
        "Train, classic model",
        "Tagger.tag_words",
        "CRF loss with gradient (3, 7, 5)",
        "CRF decode (3, 7, 5)",
    }
    for row in rows:
        ours, peer, ratio = (float(cell.strip("x").replace(",", "")) for cell in row[2:5])
        assert ratio == pytest.approx(ours / peer, rel=0.02, abs=0.01)
    scores = re.search(r"F1 is ([\d.]+)%, and python-crfsuite's ([\d.]+)%", output).groups()
    assert min(map(float, scores)) > 20
    assert torch.get_num_threads() == threads


def test_a_wrong_answer_is_not_timed(run, monkeypatch):
    monkeypatch.setattr(CRF, "decode", lambda self, emissions, mask: emissions.argmax(2))
    with pytest.raises(AssertionError, match="not close"):
        run("--only", "crf")


def test_crfsuite_trains_once_for_each_data_set(tmp_path):
    train_once, train = import_module("benchmarks.peer_crfsuite").train_once, load_tagged("sample")["train"]
    first = train_once(train.take(10), tmp_path)
    written = first.stat().st_mtime_ns
    assert train_once(train.take(10), tmp_path).stat().st_mtime_ns == written
    second = train_once(train.take(11), tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted([first, second])
