import csv
import io
import json
import re

import pandas as pd
import pytest
from datasets import Dataset

from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.data.tagged import MAX_LINE_CHARACTERS, MAX_SENTENCE_WORDS
from hf_lstmcrf.messages import InputError

CLEAN = {"tokens": [["Ida", "Berg", "ran", "."], ["No"]], "tags": [["B-PER", "I-PER", "O", "O"], ["O"]]}
LISTS = [{"tokens": words, "ner_tags": tags} for words, tags in zip(*CLEAN.values(), strict=True)]
TEXT = "Ida Berg ran."
SPAN = {"start": 0, "end": 8}
REGION = {**SPAN, "text": "Ida Berg", "labels": ["PER"]}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def task(text, *results, **annotation):
    return {"id": 1, "data": {"review": text}, "annotations": [{"result": list(results), **annotation}]}


@pytest.mark.parametrize(
    "records",
    [
        LISTS,
        [{"words": " ".join(one["tokens"]), "labels": " ".join(one["ner_tags"])} for one in LISTS],
        [{"text": TEXT, "spans": [{**SPAN, "label": "PER"}], "answer": "accept"}, {"text": "No"}],
        [{"id": 1, "text": TEXT, "label": [[0, 8, "PER"]], "Comments": []}, {"id": 2, "text": "No", "label": []}],
        [{"data": TEXT, "labels": [[0, 9, "PER"], [0, 9, "PER"]]}, {"data": "No", "labels": []}],
        [{"text": TEXT, "entities": [{"start_offset": 0, "end_offset": 8, "label": "PER"}]}, {"text": "No"}],
        [task(TEXT, {"value": REGION}, {"type": "relation"}, {"type": "choices", "value": SPAN}), task("No")],
        [{"text": TEXT, "label": [REGION], "annotator": 1}, {"text": "No", "annotator": 1}],
        [{"text": TEXT, "entities": [{**SPAN, "entity_group": "PER"}], "tags": ["news"]}, {"text": "No"}],
        [list(map(list, zip(*one.values(), strict=True))) for one in LISTS],
        [
            {"sentence_id": number, "word": word, "tag": tag}
            for number, one in enumerate(LISTS)
            for word, tag in zip(*one.values(), strict=True)
        ],
        [[TEXT, {"entities": [[0, 8, "PER"]]}], ["No", {"entities": []}]],
        [[TEXT, [[0, 8, "PER"]]], ["No", []]],
    ],
)
def test_every_export_reads_alike(read, records):
    for content in (lines(*records), json.dumps(records, indent=2), json.dumps({"examples": records})):
        assert read(content) == CLEAN
    assert read(json.dumps({"classes": ["PER"], "annotations": records})) == CLEAN
    assert read(json.dumps({"version": 1, "data": records})) == CLEAN
    assert load_tagged(records)["train"].to_dict() == CLEAN
    if isinstance(records[0], dict):
        assert load_tagged({"dev": pd.DataFrame(records)})["validation"].to_dict() == CLEAN


def test_a_data_set_may_hold_a_word_a_row():
    data = Dataset.from_dict({"sentence_id": [0, 0, 1], "word": ["Ida", "ran", "No"], "tag": ["B-PER", "O", "O"]})
    assert load_tagged(data.class_encode_column("tag"))["train"]["tags"] == [["B-PER", "O"], ["O"]]


def test_joined_exports_keep_all_their_entities(read):
    found = read(lines(*({"text": "Ida", key: [[0, 3, "PER"]]} for key in ("label", "labels"))))
    assert found["tags"] == [["B-PER"]] * 2


def test_objects_of_columns_and_single_records(read):
    frame = Dataset.from_list(LISTS).to_pandas()
    assert read(frame.to_json()) == read(json.dumps(CLEAN)) == CLEAN
    assert read(json.dumps(LISTS[0], indent=2))["tags"] == CLEAN["tags"][:1]


def test_frames_of_arrays_and_lists_of_tuples():
    assert load_tagged(Dataset.from_list(LISTS).to_pandas())["train"].to_dict() == CLEAN
    assert load_tagged([(TEXT, {"entities": [(0, 8, "PER")]}), ("No", {})])["train"].to_dict() == CLEAN


def test_a_data_set_may_hold_spans():
    data = Dataset.from_dict({"text": [TEXT, "No"], "entities": [[{**SPAN, "label": "PER"}], []]})
    assert load_tagged(data)["train"].to_dict() == CLEAN


def test_prodigys_own_tokens_are_the_words(read):
    tokens = [{"text": "Riga", "start": 0, "end": 4}, {"text": "-based", "start": 4, "end": 10}]
    found = read(lines({"text": "Riga-based", "tokens": tokens, "spans": [{"start": 0, "end": 4, "label": "LOC"}]}))
    assert found == {"tokens": [["Riga", "-based"]], "tags": [["B-LOC", "O"]], "space_after": [[False, False]]}


def test_what_annotators_did_not_finish_is_skipped_and_counted(read, caplog):
    twice = task(TEXT, {"value": REGION}, ground_truth=True)
    twice["annotations"].append({"result": []})
    assert read(lines(twice, task("a", was_cancelled=True), {**task("b"), "annotations": []}, task("No"))) == CLEAN
    assert "without a finished annotation, skipped (2 in all)" in caplog.text
    assert read(lines(*LISTS, {**LISTS[0], "answer": "reject"}, {**LISTS[0], "answer": "ignore"})) == CLEAN
    assert "data.txt:3: records that the annotator rejected or ignored, skipped (2 in all)" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(*LISTS)[:-9], "data.txt:2: not valid JSON"),
        (lines(*LISTS, 7), "data.txt:3: expected an object"),
        (lines(LISTS[0], {"tokens": ["a"]}), "data.txt:2: a value of 'ner_tags' is missing"),
        (lines(LISTS[0], {"tokens": ["a"], "ner_tags": []}), "data.txt:2: 1 words but 0 tags"),
        (json.dumps([LISTS[0], {"tokens": ["a"], "ner_tags": [""]}]), "data.txt, row 1: a tag is empty"),
        (lines({"tokens": ["\ud83d"], "tags": ["O"]}), "data.txt:1: 'utf-8' codec can't encode"),
        (lines({"text": "Ida"}), "needs columns with lists of words"),
        (lines({"word": "Ida", "tag": "B-PER"}, {"word": "ran", "tag": "O"}), "needs columns with lists of words"),
        (lines({"text": "Ida", "label": [[0, 4, "PER"]]}), "data.txt:1: a span of PER ends at 4, past the 3"),
        (lines({"text": "Ida", "label": [[2, 1, "PER"]]}), "data.txt:1: a span needs a start"),
        (lines({"text": "Ida", "label": [[0, 3, 0.5]]}), "data.txt:1: the label of the span"),
        (lines({"text": "Ida", "spans": [{**SPAN, "kind": "PER"}]}), "'kind': 'PER'} has no label; spans are read as"),
        (lines({"text": "Ida", "mentions": {"PER": "Ida"}}), "the first record is {'text': 'Ida', 'mentions'"),
        pytest.param('{"a":' * 100_000, "data.txt:1: not valid JSON", id="deep"),
        pytest.param(lines({"text": "a" * (MAX_LINE_CHARACTERS + 1), "label": []}), "a text of more", id="long text"),
        pytest.param(lines({"text": "a " * (MAX_SENTENCE_WORDS + 1), "label": []}), "a sentence of", id="many words"),
    ],
)
def test_bad_records_are_refused_with_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


def test_an_export_on_one_line_may_pass_the_limit_for_lines(read):
    assert read(json.dumps([{**record, "meta": "x" * MAX_LINE_CHARACTERS} for record in LISTS])) == CLEAN


@pytest.mark.parametrize("export", ["JSON-MIN", "CSV", "CSV with capitalised titles"])
def test_label_studios_flat_exports_give_each_annotated_task_once(read, inputs, caplog, export):
    unannotated = [{"id": 100 + number, "text": "Bo stayed."} for number in range(40)]
    records = unannotated + json.loads((inputs / "ls-min-unfinished.json").read_text())
    content = json.dumps(records)
    if export != "JSON-MIN":
        writer = csv.DictWriter(file := io.StringIO(), ["annotation_id", "annotator", "id", "label", "text"])
        writer.writeheader()
        writer.writerows(
            record | {"label": json.dumps(record["label"]) if "label" in record else ""} for record in records
        )
        header, _, rows = file.getvalue().partition("\n")
        content = f"{header if export == 'CSV' else header.upper()}\n{rows}"
    assert read(content) == {
        "tokens": [["Ida", "flew", "to", "Tessaly", "."], ["It", "rained", "."]],
        "tags": [["B-PER", "O", "O", "B-LOC", "O"], ["O", "O", "O"]],
    }
    assert "without a finished annotation, skipped (41 in all)" in caplog.text
    assert "further annotations of a task" in caplog.text


def test_the_same_id_in_concatenated_exports_is_not_one_task(read):
    records = [
        {"id": 1, "annotation_id": 1, "text": text, "label": spans} for text, spans in [(TEXT, [REGION]), ("No", [])]
    ]
    assert read(json.dumps(records)) == CLEAN
