"""Document context through every interface, on data where only another sentence can tell a name's type."""

import json
from itertools import groupby
from random import Random

import numpy as np
import pandas
import pytest
import torch
from transformers import AutoModel, AutoModelForTokenClassification, pipeline

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.chunks import document_chunks
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.models.batch import _leave_one_out_pool

PERSON, PLACE = "Mr Vorla spoke . Vorla was there .", "We flew to Vorla . Vorla was there ."


def scores(capsys, *arguments):
    capsys.readouterr()
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def entities(found):
    return [(each["entity_group"], each["start"], each["end"]) for each in found]


@pytest.fixture(scope="module")
def tagger(context_folder):
    return Tagger.from_pretrained(context_folder)


@pytest.fixture(scope="module")
def test_split(documents):
    return load_tagged(documents)["test"][:]


def test_another_sentence_disambiguates_a_name(tagger):
    assert [[kind for kind, *_ in entities(each)] for each in tagger([PERSON, PLACE])] == [["PER"] * 2, ["LOC"] * 2]
    assert len({each[-1]["entity_group"] for each in tagger([PERSON, PLACE], context=False)}) == 1


def test_one_document_never_affects_another(tagger, test_split):
    words, ids = test_split["tokens"], test_split["document_id"]
    alone = [
        spans
        for _, rows in groupby(range(len(ids)), ids.__getitem__)
        for own in [[words[row] for row in rows]]
        for spans in tagger.find_spans(own, documents=["one"] * len(own))
    ]
    # Shuffled, so that a document's sentences lie far apart.
    order = Random(0).sample(range(len(ids)), len(ids))
    together = tagger.find_spans([words[row] for row in order], documents=torch.tensor(ids)[order])
    assert [dict(spans) for spans in together] == [pytest.approx(dict(alone[row]), abs=1e-5) for row in order]


@pytest.mark.parametrize("missing", [None, float("nan"), pandas.NA, "own"])
def test_a_sentence_alone_in_its_document_is_tagged_alone(tagger, test_split, missing):
    words = test_split["tokens"]
    ids = list(range(len(words))) if isinstance(missing, str) else [missing] * len(words)
    assert tagger.find_spans([*words, []], documents=[*ids, 0]) == tagger.find_spans([*words, []])


@pytest.mark.parametrize(("ids", "error"), [([0], ValueError), ("ab", TypeError)])
def test_each_sentence_needs_an_id(tagger, ids, error):
    with pytest.raises(error, match="id"):
        tagger.tag_words([["a"], ["b"]], documents=ids)


def test_no_chunk_splits_a_document():
    ids = [0, 0, 1, 2, 1, 3, 4, 4, 4]
    assert [ids[part] for part in document_chunks([4] * 9, ids, 1)] == [[0, 0], [1, 2, 1], [3], [4, 4, 4]]


def test_a_pool_is_a_leave_one_out_mean():
    values, keys = torch.rand(30, 3), np.random.default_rng(0).integers(-5, 5, 30)
    for row, found in enumerate(torch.from_numpy(_leave_one_out_pool(values.numpy(), keys))):
        others = values[(keys == keys[row]) & (np.arange(30) != row)]
        torch.testing.assert_close(
            found, (others.sum(0) / (len(others) + 1) + 1e-3).sqrt() - 1e-3**0.5, atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_stock_pipeline_uses_it_too(tagger, context_folder, batch_size):
    texts = [PERSON, "", "Vorla was there .", PLACE + " No more ."]
    pipe = pipeline("token-classification", str(context_folder), aggregation_strategy="simple")
    assert list(map(entities, pipe(texts, batch_size=batch_size))) == list(map(entities, tagger(texts)))


def test_reports_and_cards_say_which_figure_they_give(context_folder, documents, capsys, tmp_path):
    whole = scores(capsys, context_folder, documents, "--report", tmp_path / "page.html")
    apart = scores(capsys, context_folder, documents, "--no-context")
    assert (whole["context"], apart["context"]) == ("document", "sentence") and whole["f1"] > 0.85 > 0.75 > apart["f1"]
    assert "with document context" in (tmp_path / "page.html").read_text()
    card = [line.split(" | ") for line in (context_folder / "README.md").read_text().splitlines() if "| test |" in line]
    expected = [
        (f"{100 * whole['f1']:.2f}", "with document context |"),
        (f"{100 * apart['f1']:.2f}", "sentence by sentence |"),
    ]
    assert [(row[3], row[5]) for row in card[:2]] == expected


@pytest.mark.parametrize("options", [[], ["--no-context"]])
def test_tag_gives_the_tags_that_evaluate_scores(
    context_folder, documents, test_split, tagger, options, capsys, tmp_path, monkeypatch
):
    monkeypatch.setattr("hf_lstmcrf.tagging.streams._BLOCK_BYTES", 200)
    expected = tagger.tag_words(test_split["tokens"], documents=None if options else test_split["document_id"])
    assert main(["tag", str(context_folder), str(documents / "test.txt"), *options]) == 0
    (tmp_path / "tagged.txt").write_text(capsys.readouterr().out)
    assert load_tagged(tmp_path / "tagged.txt", tag_column=-1)["train"][:]["tags"] == expected
    load_tagged(documents)["test"].to_json(tmp_path / "test.jsonl")
    assert main(["tag", str(context_folder), str(tmp_path / "test.jsonl"), *options]) == 0
    assert [json.loads(line)["predicted_tags"] for line in capsys.readouterr().out.splitlines()] == expected


def test_columns_from_raw_text_have_it_too(context_folder, capsys, tmp_path):
    (tmp_path / "in.txt").write_text(f"{PERSON}\n{PLACE}\n")
    assert main(["tag", str(context_folder), str(tmp_path / "in.txt"), "--format", "conll"]) == 0
    assert [line[6:] for line in capsys.readouterr().out.split("\n") if "Vorla" in line] == ["B-PER"] * 2 + [
        "B-LOC"
    ] * 2


def test_other_labels_or_no_head_load_without_it(context_folder, tmp_path):
    model = AutoModelForTokenClassification.from_pretrained(context_folder, id2label={0: "O", 1: "B-PER"})
    model.save_pretrained(tmp_path / "relabelled")
    assert AutoModelForTokenClassification.from_pretrained(tmp_path / "relabelled").context is None
    AutoModel.from_pretrained(context_folder).save_pretrained(tmp_path / "headless")
    assert AutoModelForTokenClassification.from_pretrained(tmp_path / "headless", num_labels=5).context is None


def test_sentences_that_no_source_puts_in_a_document_stay_apart(tmp_path):
    (tmp_path / "train").mkdir()
    rows = [{"tokens": ["a"], "tags": ["B-X"], "doc_id": each} for each in (0, 0, None, None)]
    (tmp_path / "train" / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "train" / "b.jsonl").write_text('{"tokens": ["b"], "tags": ["O"]}\n' * 2)
    assert load_tagged(tmp_path)["train"]["document_id"] == [0, 0, 1, 2, 3, 4]


def test_an_inherited_context_is_dropped_where_it_does_harm(context_folder, documents, tmp_path):
    model = AutoModelForTokenClassification.from_pretrained(context_folder)
    model.context.out_bias[model.config.label2id["O"]] += 100
    for part in (model, Tagger.from_pretrained(context_folder).tokenizer):
        part.save_pretrained(tmp_path / "base")
    load_tagged(documents)["train"].remove_columns("document_id").to_json(tmp_path / "loose.jsonl")
    options = ["--from", tmp_path / "base", "--validation", documents, "--epochs", 1, "--output", tmp_path / "tuned"]
    assert main(["train", *map(str, [tmp_path / "loose.jsonl", *options])]) == 0
    assert Tagger.from_pretrained(tmp_path / "tuned").model.context is None


def test_data_without_documents_teaches_none(trained_folder):
    assert Tagger.from_pretrained(trained_folder).model.context is None
