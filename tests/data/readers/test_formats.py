"""What holds for files of every format: how they were saved does not matter, and damage gives our own error."""

import gzip
import io
import json
import os

import pytest
from datasets import ClassLabel, Dataset, Features, List, Value
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.messages import InputError

ZOE = ([["Zoë", "ran"], ["café"]], [["B-PER", "O"], ["O"]])
REGION = {"value": {"start": 0, "end": 3, "text": "Zoë", "labels": ["PER"]}}
TASKS = [
    {"data": {"text": text}, "annotations": [{"result": own}]} for text, own in [("Zoë ran", [REGION]), ("café", [])]
]
TOKENS = [{"start": 0, "end": 3}, {"start": 4, "end": 7}]
PRODIGY = {"text": "Zoë ran", "tokens": TOKENS, "spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": "accept"}
MISC = "# sent_id = 4\n1-2\tIda's\t_\t_\t_\t_\t_\t_\t_\t_\n1\tIda\t_\tX\t_\t_\t0\t_\t_\tSpaceAfter=No|name=B-PER\n"

# Each is a content, its words and its tags. The first are faults that users report in other taggers' readers.
SAMPLES = {
    "hash words": ("love\tO\n#Oslo\tB-LOC\n#\tO\n", [["love", "#Oslo", "#"]], [["O", "B-LOC", "O"]]),
    "hash header": ("#\turl\tdate\n1\tOslo\tB-LOC\tO\n2\twon\tO\tO\n", [["Oslo", "won"]], [["B-LOC", "O"]]),
    "space in a word": ("New Delhi\tB-LOC\nwins\tO\n", [["New Delhi", "wins"]], [["B-LOC", "O"]]),
    "no-break space": ("New\xa0Delhi\tB-LOC\nwins\tO\n", [["New\xa0Delhi", "wins"]], [["B-LOC", "O"]]),
    "line end after the tag": ("Ida\tB-PER\nran\tO\n", [["Ida", "ran"]], [["B-PER", "O"]]),
    "no closing line": ("Hi O\n\nIda B-PER", [["Hi"], ["Ida"]], [["O"], ["B-PER"]]),
    **{
        marker: (f"{marker}\nIda B-PER\n{marker}\nran O\n", [["Ida"], ["ran"]], [["B-PER"], ["O"]])
        for marker in ("-DOCSTART- -X- -X- O", "-DOCSTART- O", "-DOCSTART- - - O", "-DOCSTART- -DOCSTART- O")
    },
    "IOB1": (
        "Ida I-PER\nmet O\nBo I-PER\nCy B-PER\n",
        [["Ida", "met", "Bo", "Cy"]],
        [["B-PER", "O", "B-PER", "B-PER"]],
    ),
    "MISC": (
        MISC + "1.1\tis\t_\tX\t_\t_\t_\t_\t_\t_\n2\t's\t_\tX\t_\t_\t1\t_\t_\t_\n",
        [["Ida", "'s"]],
        [["B-PER", "O"]],
    ),
    "header": ("word\ttag\nZoë\tB-PER\nran\tO\n\ncafé\tO\n", *ZOE),
    "ids": ('sentence_id,word,tag\n1,Zoë,B-PER\n,"ran",O\n2,café,O\n', *ZOE),
    "no header": ("1;Zoë;B-PER\n2;ran;O\n1;café;O\n", *ZOE),
    "list cells": ("tokens,tags\n\"['Zoë', 'ran']\",['B-PER' 'O']\n['café'],['O']\n", *ZOE),
    "span cells": ("text,spans\nZoë ran,\"[(0, 3, 'PER')]\"\ncafé,[]\n", *ZOE),
    "lists": ('{"tokens": ["Zoë", "ran"], "tags": ["B-PER", "O"]}\n{"tokens": ["café"], "tags": ["O"]}\n', *ZOE),
    "doccano": ('{"text": "Zoë ran", "label": [[0, 3, "PER"]]}\n{"text": "café", "label": []}\n', *ZOE),
    "Prodigy": (json.dumps(PRODIGY) + '\n{"text": "café"}\n', *ZOE),
    "Label Studio": (json.dumps(TASKS), *ZOE),
}
SAVED = {
    "as it is": str.encode,
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "stray blanks": lambda text: ("\n" + text.replace("\n", " \n") + "\n\n \n").encode(),
}


def options(name):
    return {"tag_column": "name"} if name == "MISC" else {}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_samples_however_they_were_saved(read, name, saved):
    content, words, tags = SAMPLES[name]
    found = read(SAVED[saved](content), **options(name))
    assert (found["tokens"], found["tags"]) == (words, tags)


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
@pytest.mark.parametrize("name", ["ids", "doccano", "header"])
def test_compressed_files_and_pipes(tmp_path, name):
    (tmp_path / "a.gz").write_bytes(gzip.compress(content := SAMPLES[name][0].encode()))
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    for source in (tmp_path / "a.gz", f"/dev/fd/{reader}"):
        assert load_tagged(source)["train"]["tags"] == ZOE[1]
    os.close(reader)


def check_result_or_input_error(read, content, **options):
    try:
        found = read(content, **options)
    except InputError as error:
        assert "data.txt" in str(error)
        assert "\n" not in str(error)
    else:
        assert [len(words) for words in found["tokens"]] == [len(tags) for tags in found["tags"]]
        assert all(found["tokens"])


PIECES = [*"\t \n#\"',;[]{}:\\O1-_|=\ufeff\xa0😀", "", "\n\n", "# ", '""', "B-", "I-X", "word", "tag", "-DOCSTART-"]
EDITS = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 9), st.sampled_from(PIECES)), min_size=1, max_size=6)


@pytest.mark.parametrize("name", SAMPLES)
@given(edits=EDITS)
def test_mutated_text_gives_a_result_or_an_input_error(read, name, edits):
    content = SAMPLES[name][0]
    for start, length, piece in edits:
        start %= len(content) + 1
        content = content[:start] + piece + content[start + length :]
    check_result_or_input_error(read, content, **options(name))


def mutate(value, draw):
    """Replace one part of a JSON value, so that it stays valid JSON."""
    if isinstance(value, list | dict) and value and draw(st.integers(0, 5)):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = mutate(value[key], draw)
        return value
    return draw(st.sampled_from([None, True, -1, 2, 10**30, 0.5, "", "a b", "\ud83d", [], {}, [[]], [{}], [None], [1]]))


@settings(max_examples=300)
@given(st.sampled_from([json.dumps(TASKS), json.dumps([PRODIGY] * 2), '[{"tokens": ["a"], "tags": ["O"]}]']), st.data())
def test_mutated_records_give_a_result_or_an_input_error(read, content, data):
    check_result_or_input_error(read, json.dumps(mutate(json.loads(content), data.draw)))


@pytest.fixture(scope="module")
def parquet():
    features = Features(tokens=List(Value("string")), tags=List(ClassLabel(names=["O", "B-PER"])))
    Dataset.from_dict({"tokens": ZOE[0], "tags": [[1, 0], [0]]}, features).to_parquet(file := io.BytesIO())
    return file.getvalue()


def test_parquet_under_any_name(read, parquet):
    assert tuple(read(parquet).values()) == ZOE


@settings(max_examples=200)
@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=2))
def test_mutated_parquet_gives_a_result_or_an_input_error(read, parquet, start, piece):
    start %= len(parquet)
    check_result_or_input_error(read, parquet[:start] + piece + parquet[start + len(piece) :])
