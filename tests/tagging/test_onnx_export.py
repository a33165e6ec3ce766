import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_lstmcrf import InputError, Tagger, load_tagged
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.models.word_ids import encode
from hf_lstmcrf.tagging.onnx_export import export, to_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

WORDS = ["Ida", "flew", "to", "RIGA", ".", "1996", "Zoë", "李", "New York", "x" * 40, "[PAD]", ""]
SHAPES = [
    {},
    {"labels": ["NOUN", "VERB", "X"], "num_hidden_layers": 3, "hidden_size": 1},
    {"labels": ["B-X", "O", "I-X"], "char_filters": 0, "learned_size": 0, "train_vectors": True},
]


def session_of(model):
    onnx.checker.check_model(graph := to_onnx(model), full_check=True)
    return onnxruntime.InferenceSession(graph.SerializeToString())


def tag(session, tagger, sentences):
    (tags,) = session.run(None, encode(tagger.tokenizer.backend_tokenizer, sentences))
    return [[tagger.model.config.id2label[number] for number in row if number >= 0] for row in tags]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_graph_gives_the_taggers_tags(tiny, shape):
    tagger = Tagger(*tiny(**shape))
    session = session_of(tagger.model)

    @settings(max_examples=25)
    @given(st.lists(st.lists(st.sampled_from(WORDS), max_size=12), max_size=4))
    def check(sentences):
        assert tag(session, tagger, sentences) == tagger.tag_words(sentences)

    check()


def test_masked_positions_are_skipped_wherever_they_stand(tiny):
    model, tokenizer = tiny()
    inputs = encode(tokenizer.backend_tokenizer, [WORDS] * 8)
    mask = inputs["attention_mask"] = np.random.default_rng(0).integers(2, size=(8, len(WORDS)))
    best = model(**{name: torch.from_numpy(ids) for name, ids in inputs.items()}).logits.argmax(2).numpy()
    assert (session_of(model).run(None, inputs)[0] == np.where(mask, best, -100)).all()


def test_real_sentences_get_the_taggers_tags(trained_folder, shared_data):
    tagger = Tagger.from_pretrained(trained_folder)
    sentences, session = (
        sorted(load_tagged(shared_data / "conll2003")["test"]["tokens"], key=len),
        session_of(tagger.model),
    )
    found = [tags for at in range(0, len(sentences), 64) for tags in tag(session, tagger, sentences[at : at + 64])]
    assert found == tagger.tag_words(sentences)


def test_the_snippet_runs_without_torch(trained_folder, tmp_path):
    assert main(["export", str(trained_folder), "--output", str(tmp_path / "my-onnx")]) == 0
    snippet = (Path(__file__).parents[2] / "docs/onnx.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    block_imports = "import sys; sys.modules.update(dict.fromkeys(['torch', 'transformers', 'hf_lstmcrf', 'numba']))\n"
    printed = subprocess.run(
        [sys.executable, "-c", block_imports + snippet], cwd=tmp_path, stdout=subprocess.PIPE, check=True
    )
    expected = Tagger.from_pretrained(trained_folder).tag_words(
        [["Ida", "flew", "to", "Riga", "."], ["We", "stayed", "."]]
    )
    assert printed.stdout.decode().strip() == str(expected)


def test_an_export_replaces_only_an_export_and_only_on_request(trained_folder, tmp_path, capsys):
    command = ["export", str(trained_folder), "--output"]
    assert main([*command, str(trained_folder), "--overwrite"]) == 1
    assert [main([*command, str(tmp_path / "out"), *more]) for more in ([], [], ["--overwrite"])] == [0, 1, 0]
    assert "pass --overwrite" in capsys.readouterr().err


def test_new_weights_leave_nothing_of_an_export(tiny, tmp_path):
    model, tokenizer = tiny()
    export(Tagger(model, tokenizer), tmp_path)
    model.save_pretrained(tmp_path)
    assert not (tmp_path / "model.onnx").exists() and not list(tmp_path.glob("lstmcrf_inputs/*"))


def test_the_documented_install_line_has_the_exports_requirements(tiny, tmp_path):
    export(Tagger(*tiny()), tmp_path)
    requirements = (tmp_path / "lstmcrf_inputs" / "requirements.txt").read_text().split()
    lines = (Path(__file__).parents[2] / "docs/onnx.md").read_text("utf-8").splitlines()
    assert ["$", "pip", "install", *requirements] in [shlex.split(line) for line in lines if line.startswith("$")]
    assert "tokenizers<1" in requirements


def test_without_onnx_the_error_names_the_extra(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="onnx extra"):
        export(Tagger(*tiny()), tmp_path)
