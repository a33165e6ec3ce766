import io
import json

import pytest

from hf_lstmcrf import Tagger
from hf_lstmcrf.cli.main import main

TEXTS = ["Zoë flew to Riga.", "", "It rained."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_gives_one_record(trained_folder, tmp_path, capsys, encoding):
    (tmp_path / "text").write_bytes("\r\n".join(TEXTS).encode(encoding))
    assert main(["tag", str(trained_folder), str(tmp_path / "text")]) == 0
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [record["text"] for record in records] == TEXTS
    assert [record["entities"] for record in records] == Tagger.from_pretrained(trained_folder)(TEXTS)


def test_columns_from_standard_input(trained_folder, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfWe flew to Riga.\n")))
    assert main(["tag", str(trained_folder), "--format", "conll"]) == 0
    assert capsys.readouterr().out == "We\tO\nflew\tO\nto\tO\nRiga\tB-LOC\n.\tO\n\n"


def test_a_missing_model_gets_one_line(capsys):
    assert main(["tag", "./nowhere", __file__]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "nowhere: no such folder" in line
