import json
from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.tagging.suggestions import _NearDuplicates, suggest


@pytest.fixture(scope="module")
def tagger(trained_folder):
    return Tagger.from_pretrained(trained_folder)


@pytest.fixture(scope="module")
def texts():
    return list(map(" ".join, load_tagged("sample")["test"][:]["tokens"]))


@pytest.fixture
def run(trained_folder, tmp_path, capsys):
    def run(lines, *options, status=0):
        (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
        assert main(["suggest", str(trained_folder), str(tmp_path / "text.txt"), *map(str, options)]) == status
        return capsys.readouterr()

    return run


@given(
    st.lists(
        st.frozensets(st.sampled_from(["a", "b", "c", "dd", "ee", "fff", "g", "h", "i", "j"]), min_size=1), min_size=2
    )
)
def test_the_index_finds_exactly_the_near_duplicates(sets):
    (query, *others), index = sets, _NearDuplicates()
    for words in others:
        index.add(words)
    assert (query in index) == any(10 * len(query & words) >= 7 * len(query | words) for words in others)


def test_the_suggested_sentences_have_more_errors_than_the_others(tagger, texts):
    rows = load_tagged("sample")["test"][:]
    predicted = tagger.tag_words(rows["tokens"])
    errors = {
        text: sum(a != b for a, b in zip(gold, tags, strict=True)) / len(tags)
        for text, gold, tags in zip(texts, rows["tags"], predicted, strict=True)
    }
    chosen = [errors[text] for text, *_ in suggest(tagger, [texts], 15) if text in errors]
    assert len(chosen) > 10 and sum(chosen) / len(chosen) > 1.2 * sum(errors.values()) / len(errors)


def test_a_flood_of_near_duplicates_takes_one_place(tagger, texts):
    flood = [f"Zork Blip met Quux at Vex Tor with Wug Dax on day {day}." for day in range(400)]
    chosen = [text for text, *_ in suggest(tagger, [flood[:200], texts[:30], flood[200:], texts[30:]], 10)]
    assert len(chosen) == 10 and sum(text in flood for text in chosen) == 1
    assert all(first != second for first, second in combinations(chosen, 2))


def test_train_reads_back_the_sentences_with_the_models_entities(run, tagger, texts, tmp_path):
    out = run([f"🙂 {first}  {second}" for first, second in pairwise(texts)], "--count", 12).out
    records = [json.loads(line) for line in out.splitlines()]
    assert len(records) == 12
    for record in records:
        assert record["label"] == [
            [each["start"], each["end"], each["entity_group"]] for each in tagger(record["text"])
        ]
    (tmp_path / "batch.jsonl").write_text(out, "utf-8")
    tags = load_tagged(tmp_path / "batch.jsonl")["train"][:]["tags"]
    assert sum(tag[0] == "B" for row in tags for tag in row) == sum(len(record["label"]) for record in records) > 0


def test_label_studio_gets_predictions_and_its_export_is_read(run, texts, tmp_path):
    tasks = json.loads(run(texts, "--count", 8, "--format", "label-studio").out)
    accepted = [{**task, "annotations": task["predictions"]} for task in tasks]
    (tmp_path / "export.json").write_text(json.dumps(accepted))
    tags = load_tagged(tmp_path / "export.json")["train"][:]["tags"]
    assert (
        sum(tag[0] == "B" for row in tags for tag in row) == sum(len(t["predictions"][0]["result"]) for t in tasks) > 0
    )


def test_labelled_sentences_are_not_suggested_again(run, texts, tmp_path):
    first = run(texts, "--count", 10).out
    (tmp_path / "done.jsonl").write_text(first, "utf-8")
    second = run(texts, "--count", 10, "--exclude", tmp_path / "done.jsonl").out
    assert len({*first.splitlines(), *second.splitlines()}) == 20


def test_too_little_text_is_reported(run):
    output = run(["We flew to Riga.", "we flew to RIGA!", "***"], "--count", 5)
    assert output.out.count("\n") == 1 and "Only 1 of 5" in output.err
    assert "no sentence" in run([""], "--count", 5, status=1).err
    assert "--count must be" in run(["Ida"], "--count", 0, status=1).err
