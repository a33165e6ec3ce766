import json

from hf_lstmcrf.cli.main import main


def test_inspect_shows_what_was_understood(tmp_path, capsys):
    (tmp_path / "train.txt").write_text("-DOCSTART- O\nIda I-PER\nmet O\nBo I-PER\nCy B-PER\n\nRiga I-LOC\n")
    (tmp_path / "dev.txt").write_text("Ida\tB-PER\nin\tO\nRiga\tI-LOC\n")
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    expected = {"sentences": 2, "words": 5, "documents": 1, "scheme": "IOB1", "entities": {"PER": 3, "LOC": 1}}
    assert {key: found["train"][key] for key in expected} == expected
    assert found["validation"]["ill_formed"] == [
        {"place": f"{tmp_path / 'dev.txt'}:3", "words": "Riga", "tags": "I-LOC"}
    ]

    assert main(["inspect", str(tmp_path)]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["scheme", "IOB1", "IOB2"] in rows
    assert ["PER", "3", "1"] in rows
    assert [f"{tmp_path / 'dev.txt'}:3", "Riga", "I-LOC"] in rows


def test_sentences_shared_between_splits_are_counted(tmp_path, capsys):
    (tmp_path / "train.txt").write_text("Ida B-PER\nran O\n\nHi O\n")
    (tmp_path / "test.txt").write_text("Bye O\n\nIda O\nran O\n\nIda B-PER\nran O\n")
    first = f"{tmp_path / 'test.txt'}:3"
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["test"]["shared"] == {"train": {"sentences": 2, "words": 4, "first": first}}
    assert found["train"]["shared"]["test"]["sentences"] == 1
    assert main(["inspect", str(tmp_path)]) == 0
    assert ["test", "train", first, "2", "4"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_wikigold_is_iob1(shared_data, capsys):
    assert main(["inspect", str(shared_data / "formats" / "wikigold.conll.txt"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["train"]
    assert (found["scheme"], sum(found["entities"].values()), found["ill_formed"]) == ("IOB1", 3558, [])


def test_options_reach_the_reader_and_bad_input_gets_one_line(tmp_path, capsys):
    path = tmp_path / "data"
    path.write_text("Ida 1\nran 0\n")
    assert main(["inspect", str(path)]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert main(["inspect", str(path), "--label-names", "VERB, NOUN", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["train"]
    assert (found["scheme"], found["entities"], found["tags"]) == ("plain", {}, {"NOUN": 1, "VERB": 1})


def test_splits_can_be_named(tmp_path, capsys):
    for name, sentences in {"train_en": 1, "train_de": 2, "val_en": 4, "val_de": 8}.items():
        (tmp_path / f"{name}.conll").write_text("Ida B-PER\n\n" * sentences)
    assert main(["inspect", str(tmp_path), "--splits", "train=train_en+train_de,validation=val_en", "--json"]) == 0
    summaries = json.loads(capsys.readouterr().out)
    assert {split: summary["sentences"] for split, summary in summaries.items()} == {"train": 3, "validation": 4}


def test_escapes_in_data_never_reach_the_terminal(tmp_path, capsys):
    (tmp_path / "a").write_text("word\tpos\x1b[1m\ttag\nI\x1b[2Jda\tB-NP\ti-\x1b]0;x\x07\nBo\tO\tB-X\n\nCy\tO\tB-X\n")
    assert main(["inspect", str(tmp_path / "a")]) == 0
    out, err = capsys.readouterr()
    assert "\\x1b" in out and "\\x1b" in err and not set(out + err) & set("\x1b\x07")
