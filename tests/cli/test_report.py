import errno
import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.models.schemes import find_spans


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.elements, self.text = path.read_text("utf-8"), set(), ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """Run `evaluate --report`, on files whose lines are given with commas between. Return the page and the output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, lines in files.items():
            (tmp_path / name).write_text(lines.replace(",", "\n"), "utf-8")
        assert main(["evaluate", *map(str, arguments), "--report", "report.html"]) == 0
        return Page(tmp_path / "report.html"), capsys.readouterr().out

    return run


def test_a_models_report_and_calibration(report, trained_folder):
    page, output = report(trained_folder, "sample", "--json")
    scores, data = json.loads(output), load_tagged("sample")["test"].to_dict()
    found = Tagger.from_pretrained(trained_folder).find_spans(data["tokens"])
    rows = [(p, span in find_spans(tags)) for spans, tags in zip(found, data["tags"], strict=True) for span, p in spans]
    confidences, is_correct = np.array(rows).T
    gaps, _ = np.histogram(confidences, 10, (0, 1), weights=confidences - is_correct)
    assert scores["calibration_error"] == pytest.approx(abs(gaps).sum() / len(rows))
    assert f"F1{100 * scores['f1']:.2f}" in page.text and f"{scores['calibration_error']:.4f}" in page.text
    assert "in the train split of sample" in page.text
    assert page.elements.isdisjoint({"script", "link", "src"}) and "url(" not in page.source
    for listing in page.source.split("<details")[1:]:
        confidences = re.findall(r"<tr><td>([\d.]+)<", listing)
        assert confidences == sorted(confidences, reverse=True)
    assert json.loads(report(trained_folder, "sample", "--json", "--recall-bias=-9")[1])["recall"] < scores["recall"]


def test_given_spans_get_the_sum_over_their_sequences(tiny):
    tagger, words = Tagger(*tiny()), ["ida", "flew", "to"]
    ((span, probability),) = tagger.score_spans([words], [["O", "B-LOC", "I-LOC"]])[0]
    assert span == (1, 3, "LOC")
    assert probability == pytest.approx(
        sum(p for tags, p in tagger.n_best([words], 99)[0] if span in find_spans(tags)), 1e-3
    )


def test_markup_and_escapes_stay_text(report):
    kind = '"onclick="x"><script>\x1b[2J[red]'
    page, output = report("both", both=f"<script>\x1b[31m B-{kind} O,{{{{7*7}}}} O B-<img>\u202e")
    assert page.elements.isdisjoint({"script", "img", "onclick"})
    assert "<script>\\x1b[31m" in page.text and "{{7*7}}" in page.text and "[2J[red]" in output
    assert set(page.source + output).isdisjoint("\x1b\u202e")


def test_what_the_page_lacks_is_stated(report):
    page, _ = report(
        "both", both="".join(f"Ida{n} B-PER O,ran O O,," for n in range(230)) + "Li ? B-PER,Wu I-PER I-PER"
    )
    for note in (
        "Missed: 230.",
        "200 of 230 different",
        "no confidences",
        "no training data",
        "1 gold and 1 predicted",
    ):
        assert note in page.text
    assert page.source.count("<mark") == 200


def test_plain_tags_with_other_training_data(report):
    gold, found = ("".join(f"w{n} T{n // step * step},," for n in range(60)) for step in (1, 2))
    page, _ = report("found", "gold", "--train-data", "train", gold=gold, found=found, train="w0 T0,w2 T2")
    assert "Accuracy50.00" in page.text and "seen100.00" in page.text and "50 most frequent of 60" in page.text


@pytest.mark.parametrize("target", ["both", "link", ".", "no/report.html"])
def test_no_input_is_overwritten(report, tmp_path, capsys, target):
    report("both", both="Ida B-PER O")
    if target == "link":
        if os.name == "nt":
            pytest.skip("symbolic links need a privilege on Windows")
        (tmp_path / "link").symlink_to("both")
    assert main(["evaluate", "both", "--report", target]) == 1
    assert "--report" in capsys.readouterr().err and (tmp_path / "both").read_text() == "Ida B-PER O"


@pytest.mark.parametrize("system", ["model", "predictions"])
def test_the_page_names_no_local_folder(report, trained_folder, tmp_path, system):
    folder = tmp_path / "secret client" / "news"
    folder.mkdir(parents=True)
    for name in ("train.txt", "test.txt", "../seen.txt"):
        (folder / name).write_text("Ida B-DRUG\nran O\n")
    (predictions := folder.parent / "guess.txt").write_text("Ida O\nran O\n")
    source = trained_folder if system == "model" else predictions
    for options, training in (
        ([], "the train split of news"),
        (["--train-data", folder.parent / "seen.txt"], "seen.txt"),
    ):
        page, _ = report(source, f"{folder}{os.sep}", *options)
        assert f"<title>{source.name} on the test split of news</title>" in page.source
        assert f"in {training}," in page.text and "test.txt:1" in page.text
        for private in ("secret", tmp_path.name, trained_folder.parent.name):
            assert private not in page.source


def test_a_failed_write_keeps_the_earlier_page(report, tmp_path, monkeypatch, capsys):
    earlier, _ = report("both", both="Ida B-PER O")

    def fill_the_disk(path, text, *args):
        path.write_bytes(text.encode()[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    assert main(["evaluate", "both", "--report", "report.html"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text("utf-8") == earlier.source
    assert sorted(os.listdir(tmp_path)) == ["both", "report.html"]
