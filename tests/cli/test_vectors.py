import inspect
import io
import json
import re

import pytest
import torch

from hf_lstmcrf.cli.main import main
from hf_lstmcrf.cli.vectors import _TRAINING_OPTIONS
from hf_lstmcrf.models.modeling_skipgram import SkipGramModel
from hf_lstmcrf.vectors.skipgram import train_vectors


def test_train(tmp_path, capsys):
    (tmp_path / "text.txt").write_text("The cat saw the dog.\n" * 3)
    options = ["--dim", "6", "--min-count", "2", "--epochs", "2", "--subsample", "0", "--lowercase"]
    assert main(["vectors", "train", str(tmp_path / "text.txt"), "--output", str(tmp_path / "m"), *options]) == 0
    model = SkipGramModel.from_pretrained(tmp_path / "m")
    assert (model.words, model.vectors.shape) == (["the", ".", "cat", "dog", "saw"], (5, 6))
    assert "5 vectors of 6 dimensions" in capsys.readouterr().out

    (tmp_path / "text.txt").write_text("The Fox saw the dog.\n" * 3)
    more = ["--from", str(tmp_path / "m"), "--output", str(tmp_path / "m"), "--overwrite", *options[2:-1]]
    assert main(["vectors", "train", str(tmp_path / "text.txt"), *more]) == 0
    assert SkipGramModel.from_pretrained(tmp_path / "m").words == [*model.words, "fox"]


def test_import_never_overwrites_unasked(tmp_path, capsys):
    (tmp_path / "glove.txt").write_text("a 1 2\nb 3 4\n")
    command = ["vectors", "import", str(tmp_path / "glove.txt"), "--output", str(tmp_path / "m")]
    assert main(command) == 0
    assert main([*command, "--max-words", "1"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert SkipGramModel.from_pretrained(tmp_path / "m").words == ["a", "b"]
    assert main([*command, "--max-words", "1", "--overwrite"]) == 0
    assert SkipGramModel.from_pretrained(tmp_path / "m").words == ["a"]


def test_a_missing_text_is_one_line_and_leaves_no_folder(tmp_path, capsys):
    assert main(["vectors", "train", str(tmp_path / "absent.txt"), "--output", str(tmp_path / "m")]) == 1
    assert re.fullmatch(r"hf-lstmcrf: error: .*absent\.txt.*\n", capsys.readouterr().err)
    assert not (tmp_path / "m").exists()


def test_queries_scores_and_export(tmp_path, capsys, monkeypatch):
    def run(*args):
        assert main(["vectors", args[0], "royal.txt", *args[1:]]) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (tmp_path / "royal.txt").write_text("man 1 0 0\nwoman 0 1 0\nking 1 0 1\nqueen 0 1 1\n[red] -1 0 0\n")
    assert re.search(r"man +king +0\.707.*man +\[red\] +-1\.000", run("nearest", "man", "queen"), re.S)
    assert json.loads(run("analogy", "man", "king", "woman", "--top", "1", "--json"))[0]["answer"] == "queen"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"man woman\nking queen\n")))
    assert [row["cosine"] for row in json.loads(run("similarity", "-", "--json"))] == pytest.approx([0, 0.5])

    (tmp_path / "pairs.csv").write_text("man,king,9\nman,woman,2\nman,elf,1\n")
    (tmp_path / "questions").write_text(": royal\nman king woman queen\n")
    assert re.search(r"pairs.csv +1.000 +2 +3.*royal +1.000 +1 +1", run("evaluate", "pairs.csv", "questions"), re.S)
    run("export", "--output", "out.txt", "--max-words", "1")
    assert (tmp_path / "out.txt").read_text() == "1 3\nman 1 0 0\n"

    for command, message in (("nearest", "'elf' is not among"), ("analogy", "3 words per query")):
        assert main(["vectors", command, "royal.txt", "elf"]) == 1
        assert message in capsys.readouterr().err


def test_help_states_the_real_defaults():
    parameters = inspect.signature(train_vectors).parameters
    stated = {name: re.search(r"default: ([-\d.e]+)\)", text) for name, _, text in _TRAINING_OPTIONS}
    real = {name: parameters[name].default for name in stated if parameters[name].default is not None}
    assert {name: float(match[1]) for name, match in stated.items() if match} == real


@pytest.mark.parametrize(
    "change",
    [{"dim": "2"}, {"dim": -1}, {"dim": 3}, {"origin": "x"}, {"format_version": "2"}, {"model_type": "bert"}, [1]],
)
def test_a_hand_edited_config_is_one_line(tmp_path, capsys, change):
    SkipGramModel.from_vectors(["a", "b"], torch.eye(2)).save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | change if isinstance(change, dict) else change))
    capsys.readouterr()
    assert main(["vectors", "nearest", str(tmp_path), "a"]) == 1
    assert re.fullmatch(rf"hf-lstmcrf: error: .*{tmp_path.name}.*\n", capsys.readouterr().err)


def test_escapes_in_words_never_reach_the_terminal(tmp_path, capsys):
    (path := tmp_path / "vectors.txt").write_text("a 1 0\n\x1b[2J\x9b\u202e 1 1\n", "utf-8")
    for words, status in (["a"], 0), (["a", "--json"], 0), (["\x1b[1J"], 1), (["a", "--top", "0"], 1):
        assert main(["vectors", "nearest", str(path), *words]) == status
    output = "".join(capsys.readouterr())
    assert "\\x1b[2J" in output and "\\x1b[1J" in output and set(output).isdisjoint("\x1b\x9b\u202e")
