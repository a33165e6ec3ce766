"""`train` on data that is small, has a character a row, or has tags without prefixes."""

import json
from itertools import product

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.cli.main import main

QUICK = ["--epochs", "8", "--hidden-size", "16", "--learning-rate", "0.02"]


def write(path, sentences):
    path.write_text("\n".join("".join(f"{word}\t{tag}\n" for word, tag in pairs) for pairs in sentences), "utf-8")
    return str(path)


def train(tmp_path, sentences, *options):
    assert main(["train", write(tmp_path / "data", sentences), "--output", str(tmp_path / "m"), *options]) == 0
    return str(tmp_path / "m")


def test_200_sentences_get_enough_steps_by_default(tmp_path, capsys):
    rows = load_tagged("sample")["train"][:200]
    model = train(tmp_path, map(zip, rows["tokens"], rows["tags"]))
    capsys.readouterr()
    assert main(["evaluate", model, "sample", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] > 0.6


def test_a_character_a_row_trains_and_tags_raw_text(tmp_path):
    def characters(text, kind=None):
        prefixes = "B" + "M" * (len(text) - 2) + "E"
        return [(character, f"{prefixes[n]}-{kind}" if kind else "O") for n, character in enumerate(text)]

    people, places = ["李明", "王小红", "张伟", "田中", "さくら"], ["北京", "上海", "哈尔滨", "東京", "パリ"]
    frames = [("", "去", "。"), ("昨天", "离开了", "。"), ("", "住在", "，很高兴。"), ("今日、", "は", "へ行きます。")]
    sentences = [
        characters(before)
        + characters(person, "PER")
        + characters(between)
        + characters(place, "LOC")
        + characters(end)
        for person, place, (before, between, end) in product(people, places, frames)
    ]
    texts = ["李明去北京。昨天王小红离开了哈尔滨。", "  今日、さくらはパリへ行きます。"]
    found = Tagger.from_pretrained(train(tmp_path, sentences, *QUICK))(texts)
    assert [[(entity["word"], entity["entity_group"]) for entity in entities] for entities in found] == [
        [("李明", "PER"), ("北京", "LOC"), ("王小红", "PER"), ("哈尔滨", "LOC")],
        [("さくら", "PER"), ("パリ", "LOC")],
    ]
    for text, entities in zip(texts, found, strict=True):
        assert all(entity["word"] == text[entity["start"] : entity["end"]] for entity in entities)


BARE = [
    [(first, "PER"), (last, "PER"), ("flew", "O"), ("off", "O"), ("to", "O"), (place, "LOC")]
    for first, last, place in product(["Ida", "Bo", "Cy"], ["Berg", "Lund", "Moe"], ["Riga", "Oslo", "Rome", "Bonn"])
]


def test_types_without_prefixes_train_as_entities_and_an_unseen_one_is_missed(tmp_path, capsys):
    validation = write(tmp_path / "dev", [*BARE[:2], [("May", "DATE")]])
    model = train(tmp_path, BARE, "--validation", validation, *QUICK)
    output = capsys.readouterr()
    assert output.err.index("count as missed: B-DATE") < output.err.index("validation F1")
    assert ["DATE", "0.00", "0.00", "0.00", "1"] in [line.split() for line in output.out.splitlines()]
    assert [entity["word"] for entity in Tagger.from_pretrained(model)("Bo Moe flew off to Oslo")] == ["Bo Moe", "Oslo"]


def test_plain_tags_are_reported_by_accuracy(tmp_path, capsys):
    model = train(tmp_path, BARE, "--scheme", "plain", *QUICK)
    output = capsys.readouterr()
    assert "F1" not in output.err and "validation accuracy" in output.err and "Plain tags" in output.out
    assert main(["evaluate", model, str(tmp_path / "data"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["mode"], found["accuracy"]) == ("plain", 1)
