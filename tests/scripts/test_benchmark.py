import re
from importlib import import_module
from pathlib import Path

import pytest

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


def test_a_quick_run_gives_every_row_that_needs_no_other_environment(run, trained_folder):
    output = run("--bert", str(trained_folder))
    rows = [[cell.strip() for cell in line.split("│")[1:-1]] for line in output.splitlines() if "│" in line]
    assert {row[0] for row in rows} == {
        *(f"Train, {way}" for way in ("default recipe", "stock Trainer and collator", "classic model")),
        *(f"Tagger.tag_words{way}" for way in ("", ", one thread", ", classic model")),
        *(f"CRF {work} (3, 7, 5)" for work in ("loss with gradient", "decode")),
        *("ONNX", "ONNX, the documented snippet", "Stock pipeline", "Trainer.predict", "tag, one line"),
        *("One text of 10,000 words", "One sentence of 1,000 words"),
    }
    for row in rows:
        ours, peer, result = (float(cell.strip("xs").replace(",", "")) for cell in row[2:5])
        assert result == pytest.approx(ours / peer if row[4].endswith("x") else ours - peer, rel=0.02, abs=0.02)
    scores = re.search(r"F1 is ([\d.]+)% .* python-crfsuite's ([\d.]+)%", output).groups()
    assert min(map(float, scores)) > 20 and "differs from Tagger in 0 of" in output


def test_the_plot_is_that_of_the_table():
    plot = import_module("plot_results")
    assert (plot.DOCS / "f1-and-speed.svg").read_text("utf-8") == plot.draw() and len(plot.points()) > 3


def test_a_wrong_answer_is_not_timed(run, monkeypatch):
    monkeypatch.setattr(CRF, "decode", lambda self, emissions, mask: emissions.argmax(2))
    with pytest.raises(AssertionError, match="not close"):
        run("--only", "crf")


def test_crfsuite_trains_once_for_each_data_set(tmp_path):
    train_once, train = import_module("benchmarks.peer_crfsuite").train_once, load_tagged("sample")["train"]
    first = train_once(train[:10], tmp_path)
    written = first.stat().st_mtime_ns
    assert train_once(train[:10], tmp_path).stat().st_mtime_ns == written
    second = train_once(train[:11], tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted([first, second])
