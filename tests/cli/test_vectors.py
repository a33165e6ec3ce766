import inspect
import re

from hf_lstmcrf.cli.main import main
from hf_lstmcrf.cli.vectors import _TRAINING_OPTIONS
from hf_lstmcrf.models.modeling_skipgram import SkipGramModel
from hf_lstmcrf.training.vectors import train_vectors


def test_train(tmp_path, capsys):
    (tmp_path / "text.txt").write_text("The cat saw the dog.\n" * 3)
    options = ["--dim", "6", "--min-count", "2", "--epochs", "2", "--subsample", "0", "--lowercase"]
    assert main(["vectors", "train", str(tmp_path / "text.txt"), "--output", str(tmp_path / "m"), *options]) == 0
    model = SkipGramModel.from_pretrained(tmp_path / "m")
    assert (model.words, model.vectors.shape) == (["the", "cat", "saw", "dog", "."], (5, 6))
    assert "5 vectors of 6 dimensions" in capsys.readouterr().out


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


def test_help_states_the_real_defaults():
    parameters = inspect.signature(train_vectors).parameters
    stated = {name: re.search(r"default: ([-\d.e]+)\)", text) for name, _, text in _TRAINING_OPTIONS}
    real = {name: parameters[name].default for name in stated if parameters[name].default is not None}
    assert {name: float(found[1]) for name, found in stated.items() if found} == real
