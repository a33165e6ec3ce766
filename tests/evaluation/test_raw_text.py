"""From tagged data to raw text: the tagger finds there what it was trained on, or `train` says that it does not."""

import json
from pathlib import Path
from random import Random

import pytest
from transformers import pipeline

from hf_lstmcrf import Tagger, load_tagged, train_tagger
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.evaluation.raw_text import describe_raw_text_gap

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
QUICK = {"epochs": 8, "hidden_size": 16, "print_scores": False}


def test_elision_is_learned_from_a_column_file(tmp_path, caplog):
    tagger = train_tagger(INPUTS / "french-tokens.conll", tmp_path / "m", **QUICK)
    text = (INPUTS / "french.txt").read_text("utf-8")
    pipe = pipeline("token-classification", str(tmp_path / "m"), aggregation_strategy="simple", device="cpu")
    for entities in (tagger(text), pipe(text)):
        assert [text[entity["start"] : entity["end"]] for entity in entities] == ["Ambrelle", "Ida", "Bo", "Orvane"]
    assert "As raw text" not in caplog.text


@pytest.mark.parametrize("frame", ["Run {}x|{}m today.", "วันนี้{}ไป|{}กับเพื่อน"])
def test_spans_that_meet_inside_a_word_are_found_again(tmp_path, frame):
    random, records = Random(0), []
    names = ["6", "400", "12", "80"] if frame.isascii() else ["มะลิ", "วอร์นา", "สมชาย"]
    for _ in range(60):
        first, second = random.sample(names, 2)
        start, middle = frame.index("{"), frame.format(first, second).index("|")
        end = middle + len(second) + frame.isascii()
        spans = [[start, start + len(first) + frame.isascii(), "A"], [middle, end, "B"]]
        records.append({"text": frame.replace("|", "").format(first, second), "label": spans})
    tagger = train_tagger(records, tmp_path / "m", **QUICK | {"epochs": 20, "recase": 0})
    found = tagger([record["text"] for record in records[:5]])
    spans = [[[entity[key] for key in ("start", "end", "entity_group")] for entity in each] for each in found]
    assert spans == [record["label"] for record in records[:5]]


def test_a_clear_gap_is_reported_with_an_example(trained_folder):
    tagger, columns = Tagger.from_pretrained(trained_folder), load_tagged("sample")["validation"][:]
    assert describe_raw_text_gap(tagger, columns) is None
    note = describe_raw_text_gap(tagger, columns | {"space_after": [[False] * len(row) for row in columns["tags"]]})
    assert "As raw text the validation sentences score" in note and "In the data: " in note


def test_predicted_spans_are_scored_though_they_cut_other_words(tmp_path, capsys):
    for name, spans in (("gold", [[0, 3, "PER"], [4, 6, "PER"]]), ("found", [[0, 3, "PER"], [7, 10, "PER"]])):
        (tmp_path / name).write_text(json.dumps({"text": "Ida/Bo rans", "label": spans}))
    assert main(["evaluate", str(tmp_path / "found"), str(tmp_path / "gold"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == 0.5
