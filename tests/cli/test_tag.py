import gzip
import io
import json
import os
import re
import subprocess
import sys
import threading
import time
import tracemalloc
from contextlib import redirect_stdout
from html.parser import HTMLParser

import pytest

from hf_lstmcrf import Tagger
from hf_lstmcrf.cli.main import main

TEXTS = ["Zoë flew to Riga.", "", "  ", "We  flew to  Riga."]
FLEW = "We\tO\nflew\tO\nto\tO\nRiga\tB-LOC\n.\tO\n"
HOSTILE = '<script>alert(1)</script> "><img src=x> \x1b]0;title\x07 \x9b2J \u202eevil'


@pytest.fixture(scope="module")
def tagger(trained_folder):
    return Tagger.from_pretrained(trained_folder)


@pytest.fixture
def tag(trained_folder, tmp_path, capsys):
    """Run the command on a file, and return its output; or with `fails`, its output and its one line of error."""

    def run(content, *options, name="in.txt", fails=False, model=trained_folder):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        capsys.readouterr()
        status = main(["tag", str(model), *options, str(tmp_path / name)])
        out, err = capsys.readouterr()
        assert status == fails and err.count("\n") == fails, err
        return (out, err) if fails else out

    return run


def records(out):
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize("block", [3, 1 << 18])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_gives_one_record(tag, tagger, encoding, block, monkeypatch):
    monkeypatch.setattr("hf_lstmcrf.tagging.streams._BLOCK_BYTES", block)
    found = records(tag("\r\n".join(TEXTS).encode(encoding)))
    assert found == [{"text": text, "entities": tagger(text)} for text in TEXTS]


def test_columns_from_standard_input(trained_folder, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfWe flew to Riga.\n")))
    assert main(["tag", str(trained_folder), "--format", "conll"]) == 0
    assert capsys.readouterr().out == FLEW + "\n"


def test_wrapped_prose(tag):
    prose = "\nWe flew\nto Riga.\n \n\nIt rained.\n"
    assert [each["text"] for each in records(tag(prose, "--input", "paragraphs"))] == [
        "We flew\nto Riga.",
        "It rained.",
    ]
    (whole,) = records(tag(prose, "--input", "whole"))
    assert whole["text"] == prose[:-1] and whole["entities"][0]["start"] == prose.index("Riga")


def test_a_long_line_is_not_cut(tag):
    words = ["and"] * 70_000 + ["http://a.b/" + "x" * 300, "flew", "to", "Riga"]
    rows = [line.split("\t") for line in tag(" ".join(words), "--format", "conll").splitlines() if line]
    assert [word for word, _ in rows] == words and rows[-1][1] != "O"


def test_recall_bias(tag):
    assert tag("We flew to Riga.", "--format", "text") == "We flew to [Riga LOC].\n"
    assert tag("We flew to Riga.", "--format", "text", "--recall-bias", "-100") == "We flew to Riga.\n"
    assert "B-" not in tag(FLEW, "--recall-bias", "-100").replace("Riga\tB-LOC", "")


def test_records_keep_their_fields_exactly(tag, tagger):
    lines = ['{"id": 1.10, "big":1e999, "Text": "We flew to Riga."}', '{"Text": null}', r'{"Text": "\ud83d to Riga"}']
    out = tag(gzip.compress("\n\n".join(lines).encode()), name="in.gz")
    assert all(new.startswith(old[:-1]) for old, new in zip(lines, out.splitlines(), strict=True))
    expected = tagger(["We flew to Riga.", "", "\ufffd to Riga"])
    assert [record["entities"] for record in records(out)] == [list(map(pytest.approx, each)) for each in expected]


def test_records_with_words(tag):
    record = {"id": "a", "w": ["We", "flew", "to", "Riga", "."], "tags": [1]}
    out = tag(json.dumps(record), "--text-field", "w")
    assert records(out) == [{**record, "predicted_tags": ["O", "O", "O", "B-LOC", "O"]}]
    assert tag(json.dumps(record), "--text-field", "w", "--format", "text") == "We flew to [Riga LOC] .\n"
    assert records(tag(out, "--text-field", "w", "--output-field", "again"))[0]["again"][3] == "B-LOC"


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        (b"We flew.\n", b"caf\xff\x81 \x8d\n", "not utf-8 text"),
        (b"We flew.\n", b"a\0b\n", "binary data"),
        (b'{"text": "a"}\n', b'{"text": \n', "not one JSON object"),
        (b'{"text": "a"}\n', b'{"body": "a"}\n', "no field 'text'"),
        (b'{"text": "a"}\n', b'{"text": [["a"]]}\n', "neither a text nor"),
        (b'{"text": "a"}\n', b'{"text": "a", "entities": []}\n', "--output-field"),
        (b"We O\nflew O\n\n", b"New York O\n", "3 columns where other lines have 2"),
        (b"We\tO\nflew\tO\n\n", b"\tO\n", "the word is missing"),
    ],
)
def test_a_bad_line_is_named_after_the_lines_before_it_are_written(tag, good, bad, cause):
    out, error = tag(good * 3 + bad + good, "--encoding", "utf-8", fails=True)
    line = good.count(b"\n") * 3 + 1
    assert out == tag(good * 3) and f"in.txt:{line}: " in error and cause in error


@pytest.mark.parametrize(
    ("content", "options", "name", "cause"),
    [
        ("id,text\n1,Hi\n", [], "in.csv", "a table"),
        ("We\nflew\nto\nRiga\n.\n\n" * 5, [], "in.txt", "--input columns or --input lines"),
        ("Hi", ["--text-field", "body"], "in.txt", "has no fields"),
        ("Hi", ["--device", "gpu"], "in.txt", "'gpu' is not available"),
        ("Hi", ["--recall-bias", "nan"], "in.txt", "finite"),
    ],
)
def test_refusals(tag, content, options, name, cause):
    out, error = tag(content, *options, name=name, fails=True)
    assert not out and cause in error


def test_a_missing_model_gets_one_line(capsys):
    assert main(["tag", "./nowhere", __file__]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "nowhere: no such folder" in line


def test_evaluate_reads_the_tagged_columns(tag, trained_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hf_lstmcrf.tagging.streams._BLOCK_BYTES", 500)
    gold = "-DOCSTART- -X- O\n\n" + "We N O\nmet V O\nZed N B-ORG\nin P O\nRiga N B-LOC\n# S O\n\n" * 30
    (tmp_path / "out").write_text(out := tag(gold))
    assert re.sub(r" \S+\n", "\n", out) == gold
    assert main(["evaluate", str(tmp_path / "out"), "--json"]) == 0
    from_file = json.loads(capsys.readouterr().out)
    assert main(["evaluate", str(trained_folder), str(tmp_path / "in.txt"), "--json"]) == 0
    assert from_file["entities"] == json.loads(capsys.readouterr().out)["entities"] and from_file["f1"] > 0


def test_evaluate_reads_the_tagged_conllu(tag, tmp_path, capsys):
    rows = [line.split("\t") for line in FLEW.splitlines()]
    gold = "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\t_\t_\tne={ne}\n" for n, (word, ne) in enumerate(rows, 1))
    (tmp_path / "out").write_text(tag("# sent_id = 1\n1-2\tWeflew" + "\t_" * 8 + "\n" + gold))
    columns = ["--tag-column", "ne", "--predicted-column", "predicted_tags"]
    assert main(["evaluate", str(tmp_path / "out"), *columns, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == 1


@pytest.mark.parametrize("format", ["jsonl", "conll", "text", "html"])
def test_hostile_texts_and_labels_stay_text(tag, tiny, tmp_path, format):
    for part in tiny(["O", f"B-{HOSTILE}", f"I-{HOSTILE}"]):
        part.save_pretrained(tmp_path / "model")
    out = tag(HOSTILE, "--format", format, "--recall-bias", "100", model=tmp_path / "model", name="<b>.txt")
    assert not set(out) & set("\x1b\x07\x9b\u202e") and out.count("alert") > 1
    if format == "jsonl":
        assert json.loads(out)["text"] == json.loads(out)["entities"][0]["entity_group"] == HOSTILE
    if format == "html":
        elements, parser = set(), HTMLParser()
        parser.handle_starttag = lambda name, _: elements.add(name)
        parser.feed(out)
        assert elements == {"html", "head", "meta", "title", "style", "body", "p", "mark", "small"}


def test_a_terminal_gets_colour_unless_it_declines(tiny, tmp_path, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def run():
        with redirect_stdout(Terminal()) as terminal:
            assert main(["tag", str(tmp_path / "model"), str(tmp_path / "in.txt"), "--recall-bias", "100"]) == 0
        return terminal.getvalue()

    for part in tiny(["O", "B-LOC", "I-LOC"]):
        part.save_pretrained(tmp_path / "model")
    (tmp_path / "in.txt").write_text("Riga")
    for variable in ("NO_COLOR", "FORCE_COLOR", "COLORTERM", "TTY_COMPATIBLE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    assert re.fullmatch(r"\x1b\[[\d;]+mRiga \x1b\[1mLOC\x1b\[0m\n", run())
    monkeypatch.setenv("NO_COLOR", "1")
    assert run() == "[Riga LOC]\n"


@pytest.mark.parametrize("piece", ["We flew to Riga.\n", '{"text": "Hi"}\n', FLEW + "\n"])
def test_a_slow_writer_gets_each_answer_before_it_goes_on(trained_folder, monkeypatch, piece):
    reading, writing = os.pipe()
    out, answered = io.StringIO(), []

    def write():
        with open(writing, "wb", buffering=0) as pipe:
            for _ in range(2):
                before, deadline = out.tell(), time.monotonic() + 30
                pipe.write(piece.encode())
                while out.tell() == before and time.monotonic() < deadline:
                    time.sleep(0.01)
                answered.append(out.tell() > before)

    with open(reading) as pipe, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", pipe)
        patch.setattr("sys.stdout", out)
        (writer := threading.Thread(target=write)).start()
        assert main(["tag", str(trained_folder)]) == 0
    writer.join()
    assert answered == [True, True]


def test_a_closed_pipe_ends_it_quietly(trained_folder, capsys, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", pipe)
        assert main(["tag", str(trained_folder), __file__]) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("piece", ["We flew to Riga.\n", FLEW + "\n"])
def test_memory_does_not_grow_with_the_file(tagger, tmp_path, monkeypatch, piece):
    monkeypatch.setattr("hf_lstmcrf.tagging.streams._BLOCK_BYTES", 4096)
    monkeypatch.setattr(Tagger, "from_pretrained", lambda *_, **__: tagger)
    peaks = []
    with open(os.devnull, "w") as nowhere, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", nowhere)
        for copies in (1, 600, 6000):
            (tmp_path / "in").write_text(piece * copies)
            tracemalloc.start()
            assert main(["tag", "model", str(tmp_path / "in")]) == 0
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_tagging_does_not_import_datasets(trained_folder, tmp_path):
    (tmp_path / "in.conll").write_text(FLEW)
    code = "import sys; from hf_lstmcrf.cli.main import main; sys.exit(main() or 'datasets' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "tag", trained_folder, tmp_path / "in.conll"], check=True)


def test_redacted_text_differs_from_the_input_only_at_the_entities(tag, tagger):
    text = "Zoë  flew to Riga,\tand Ada Okafor\u200e flew to Oslo."
    for options, types in (([], {"PER", "LOC", "ORG", "MISC"}), (["--types", "LOC"], {"LOC"})):
        expected = text
        for entity in reversed(tagger(text)):
            if entity["entity_group"] in types:
                expected = f"{expected[: entity['start']]}[{entity['entity_group']}]{expected[entity['end'] :]}"
        assert tag(f"{text}\n\n{text}\n", "--format", "redacted", *options) == f"{expected}\n\n{expected}\n"
        assert "flew to [LOC]," in expected and ("[PER]" in expected) == ("PER" in types)
    assert tag("To Riga.\n\nTo Riga.", "--format", "redacted", "--input", "paragraphs").count("\n\n") == 2
    record = json.dumps({"text": "We flew to Riga.", "entities": ["Riga"]})
    assert tag(record, "--format", "redacted", name="in.jsonl") == '{"text": "We flew to [LOC]."}\n'


def test_redaction_leaks_neither_through_its_options_nor_through_markup(tag):
    text = "Ada Okafor flew to Riga."
    assert tag(text, "--format", "redacted", "--types", "per", "--types", "LOC") == "[PER] flew to [LOC].\n"
    by_number, by_type = (
        tag(text, "--format", "redacted", "--types", "PER", "--recall-bias", x) for x in ("9", "PER=9")
    )
    assert by_number == by_type
    assert (
        tag(f'<a title="{text}">We flew.</a>', "--format", "redacted")
        == '<a title="[PER] flew to [LOC].">We flew.</a>\n'
    )


def test_types_filter_every_format(tag):
    assert "Riga" in tag("We flew to Riga.", "--types", "LOC,PER").partition("entities")[2]
    assert records(tag("We flew to Riga.", "--types", "PER"))[0]["entities"] == []
    assert tag(FLEW, "--types", "PER", name="in.conll").count("LOC") == 1 < tag(FLEW, name="in.conll").count("LOC")
    assert "no type 'CITY'" in tag("", "--types", "CITY", fails=True)[1]


def test_a_recall_bias_is_given_by_type(tag, tagger):
    text = "We flew to Riga and saw boats."
    expected = tagger(text, recall_bias={"PER": 9, "LOC": -1})
    assert expected != tagger(text)
    for options in (["--recall-bias", "PER=9,LOC=-1"], ["--recall-bias", "PER=9", "--recall-bias", "LOC=-1"]):
        assert records(tag(text, *options))[0]["entities"] == expected
