import re
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from hf_lstmcrf import CRF, Tagger, TaggingMetric, load_tagged

pytest.importorskip("pycrfsuite")
pytest.importorskip("torchcrf")


@pytest.fixture(autouse=True)
def no_garbage_collection(monkeypatch):
    """Skip the collection before each timing, which is slow in a process that has run many tests."""
    monkeypatch.setattr("gc.collect", lambda *_: 0)


@pytest.fixture(autouse=True)
def scripts_on_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "scripts")


@pytest.fixture
def run_benchmark(capsys):
    """Return a function that runs the command and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        import_module("benchmark").main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def run_speed(run_benchmark, trained_folder, tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("peak memory is read from /proc")
    monkeypatch.setattr("benchmarks.workloads.crf.SHAPES", [(3, 7, 5)])
    return partial(run_benchmark, "speed", trained_folder, "sample", "--quick", "--cache", tmp_path)


def test_a_quick_run_gives_every_row_that_needs_no_other_environment(run_speed, trained_folder):
    output = run_speed(
        "--bert", str(trained_folder), "--only", "tagging", "text", "stock", "training", "crf", "scaling", "start"
    )
    rows = [[cell.strip() for cell in line.split("│")[1:-1]] for line in output.splitlines() if "│" in line]
    assert {row[0] for row in rows} == {
        *(f"Train, {way}" for way in ("default recipe", "stock Trainer and collator", "classic model")),
        *(f"Tagger.tag_words{way}" for way in ("", ", one thread", ", classic model", ", float32")),
        *(
            f"Tagger.tag_words, {way}"
            for way in ("one sentence a call", "32 sentences a call", "a process's first call")
        ),
        *(f"CRF {work} (3, 7, 5)" for work in ("loss with gradient", "decode")),
        *("ONNX", "ONNX, the documented snippet", "Stock pipeline", "Trainer.predict", "tag, one line", "--help"),
        *("One text of 10,000 words", "One sentence of 1,000 words"),
    }
    for row in rows:
        ours, peer, result = (float(cell.strip("xs").replace(",", "")) for cell in row[2:5])
        assert result == pytest.approx(peer / ours if row[2].endswith("s") else ours / peer, rel=0.1, abs=0.02)
    scores = re.search(r"F1 is ([\d.]+)% .* python-crfsuite's ([\d.]+)%", output).groups()
    assert min(map(float, scores)) > 20 and "differs from Tagger in 0 of" in output


def test_every_feature_is_timed_at_two_sizes(run_speed):
    assert run_speed("--only", "features").count("a tenth of it") == 7


def test_active_learning_gives_random_choice_more_words(run_benchmark, tmp_path):
    data = load_tagged("sample")
    for name, split in {**data, "train": data["train"].take(40)}.items():
        split.to_json(tmp_path / f"{name}.jsonl")
    output = run_benchmark("active-learning", tmp_path, "sample", "--count=20", "--rounds=1", "--seeds=0", "--epochs=1")
    start, suggested, by_added, by_all = (
        int(n.replace(",", "")) for n in re.findall(r"Mean, .*: ([\d,]+) words", output)
    )
    assert 0 < suggested - start <= 0.65 * (by_added - start) and suggested <= 0.65 * by_all


def test_the_committed_plot_matches_the_results_table(run_benchmark, tmp_path):
    run_benchmark("plot", "--output", tmp_path / "plot.svg")
    plot = (tmp_path / "plot.svg").read_text("utf-8")
    assert plot == (Path(__file__).parents[2] / "docs" / "f1-and-speed.svg").read_text("utf-8")
    assert plot.count("<circle") > 3


def test_raw_text_scores_a_correct_tagger_at_100(run_benchmark, trained_folder, tmp_path):
    sentence = "We\tO\nflew\tO\nto\tO\nRiga\tB-LOC\n.\tO\n\n"
    (tmp_path / "raw.iob2").write_text(f"# text = We flew to Riga.\n{sentence}")
    (tmp_path / "data").mkdir()
    for name in ("valid.txt", "test.txt"):
        (tmp_path / "data" / name).write_text(f"-DOCSTART-\tO\n\n{sentence}{sentence}" * 2)
    output = run_benchmark("raw-text", trained_folder, tmp_path / "data", tmp_path / "raw.iob2")
    assert [line.split()[0] for line in output.splitlines()] == ["100.00"] * 10


def test_case_scores_lower_cased_text_lower(run_benchmark, trained_folder):
    scores = dict(re.findall(r"(.+): ([\d.]+)% by sentence", run_benchmark("case", trained_folder, "sample")))
    data = load_tagged("sample")["validation"][:]
    predictions = Tagger.from_pretrained(trained_folder).tag_words(data["tokens"])
    f1 = TaggingMetric().compute(predictions=predictions, references=data["tags"])["f1"]
    assert float(scores["As it is"]) == pytest.approx(100 * f1, abs=0.01)
    assert float(scores["Lower case"]) < float(scores["As it is"])


def test_peers_trains_and_scores_crfsuite(run_benchmark):
    assert float(re.match(r"F1 ([\d.]+)%", run_benchmark("peers", "sample"))[1]) > 20


def test_reading_measures_every_format(run_benchmark, tmp_path):
    (tmp_path / "train.txt").write_text("Ida B-PER\nflew O\n\n" * 5)
    output = run_benchmark("reading", tmp_path)
    assert re.findall(r"(?m)^\W+(conll|csv|jsonl) ", output) == ["conll", "csv", "jsonl"]


def test_vectors_speed_has_a_row_for_each_setting(run_benchmark, tmp_path):
    pytest.importorskip("gensim")
    (tmp_path / "corpus.txt").write_text("we flew to riga and then we flew home\n" * 300)
    output = run_benchmark("vectors", "speed", tmp_path / "corpus.txt")
    assert all(setting in output for setting in ("default", "dim 50", "dim 300", "negatives 15", "window 10"))


def test_a_wrong_answer_is_not_timed(run_speed, monkeypatch):
    monkeypatch.setattr(CRF, "decode", lambda self, emissions, mask: emissions.argmax(2))
    with pytest.raises(AssertionError, match="not close"):
        run_speed("--only", "crf")


def test_crfsuite_trains_once_for_each_data_set(tmp_path):
    train_once, train = import_module("benchmarks.peer_crfsuite").train_once, load_tagged("sample")["train"]
    first = train_once(train[:10], tmp_path)
    written = first.stat().st_mtime_ns
    assert train_once(train[:10], tmp_path).stat().st_mtime_ns == written
    second = train_once(train[:11], tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted([first, second])


def test_many_tags_keeps_the_spans_and_uses_every_type():
    train = load_tagged("sample")["train"]
    retyped = import_module("benchmarks.many_tags").with_types(train, 200)
    assert len({tag[2:] for tags in retyped[:]["tags"] for tag in tags if tag != "O"}) == 200
    assert [[tag[0] for tag in tags] for tags in retyped[:]["tags"]] == [
        [tag[0] for tag in tags] for tags in train[:]["tags"]
    ]
