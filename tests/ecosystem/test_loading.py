"""Both kinds of model through the Auto classes."""

import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer, BertConfig, pipeline
from transformers.dynamic_module_utils import get_imports

from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, LstmCrfTokenizer, SkipGramModel, Tagger

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = ["Ida flew to Riga in 1996.", "Zoë", "to Oslo"]
PAIRS = {"centre": torch.tensor([0, 1]), "context": torch.tensor([1, 2]), "negatives": torch.tensor([[2], [0]])}


def encode(tokenizer):
    return tokenizer(TEXTS, padding=True, return_tensors="pt")


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture(params=["tagger", "vectors"])
def either(request, saved, saved_vectors):
    """The Auto class, folder, model and some inputs of each kind of model."""
    if request.param == "vectors":
        return AutoModel, *saved_vectors, PAIRS
    folder, model, tokenizer = saved()
    return AutoModelForTokenClassification, folder, model, encode(tokenizer)


@pytest.mark.parametrize("options", [{}, {"device_map": "cpu"}, {"dtype": "auto"}, {"trust_remote_code": True}])
def test_saving_and_loading_are_exact(either, options):
    auto, folder, model, inputs = either
    loaded = auto.from_pretrained(folder, **options)
    assert type(loaded) is type(model) and not loaded.training
    assert_same(loaded.state_dict(), model.state_dict())
    assert_same(loaded(**inputs).logits, model(**inputs).logits)
    assert json.loads((folder / "config.json").read_text())["format_version"] == 4
    assert {path.suffix for path in folder.iterdir()} == {".json", ".py", ".safetensors"}


def test_the_tokenizer_comes_back_with_its_characters(saved):
    folder, _, tokenizer = saved()
    loaded = AutoTokenizer.from_pretrained(folder)
    assert type(loaded) is LstmCrfTokenizer
    for each in (loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded))):
        assert dict(each([*TEXTS, "[PAD]"])) == dict(tokenizer([*TEXTS, "[PAD]"]))


@pytest.mark.parametrize("name", ["tagger", "tagger-format-2", "tagger-format-3", "tagger-format-4"])
def test_the_fixture_tagger_gives_its_output(name):
    folder = FIXTURES / name
    expected = json.loads((folder / "expected.json").read_text())
    inputs = AutoTokenizer.from_pretrained(folder)(expected["text"], return_tensors="pt")
    logits = AutoModelForTokenClassification.from_pretrained(folder)(**inputs).logits[0]
    torch.testing.assert_close(logits, torch.tensor(expected["logits"]), rtol=0, atol=1e-3)


def test_the_fixture_vectors_give_their_output():
    expected = json.loads((FIXTURES / "skipgram" / "expected.json").read_text())
    model = AutoModel.from_pretrained(FIXTURES / "skipgram")
    logits = model(**{name: torch.tensor(ids) for name, ids in expected["inputs"].items()}).logits
    assert model.words == expected["words"]
    torch.testing.assert_close(logits, torch.tensor(expected["logits"]))


WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules.update(dict.fromkeys(["hf_lstmcrf", "numba", "llvmlite"]))
from transformers import AutoModel, pipeline
tagger, vectors, again, *texts = sys.argv[1:]
pipe = pipeline("token-classification", tagger, trust_remote_code=True, ignore_labels=[])
pipe.save_pretrained(again)
print(json.dumps({
    "tags": [[word["entity"] for word in words] for words in pipe(texts)],
    "headless": type(AutoModel.from_pretrained(again, trust_remote_code=True)).__name__,
    "words": AutoModel.from_pretrained(vectors, trust_remote_code=True).words,
}))
"""


def test_remote_code_needs_neither_the_package_nor_numba(saved, saved_vectors, tmp_path, monkeypatch):
    folder, model, tokenizer = saved()
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE, folder, saved_vectors[0], tmp_path / "again", *TEXTS]
    found = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    tags = Tagger(model, tokenizer).tag_words([word for word, _ in tokenizer.split_words(text)] for text in TEXTS)
    assert found == {"tags": tags, "headless": "LstmCrfModel", "words": list("abcdé")}
    assert_same(AutoModelForTokenClassification.from_pretrained(tmp_path / "again").state_dict(), model.state_dict())


def test_no_copied_file_asks_a_hub_load_for_more_than_transformers_has(saved, saved_vectors):
    files = [*saved()[0].glob("*.py"), *saved_vectors[0].glob("*.py")]
    needed = {name for file in files for name in get_imports(file)} - sys.stdlib_module_names
    assert {"torch"} < needed <= {"huggingface_hub", "numpy", "safetensors", "tokenizers", "torch", "transformers"}


def test_the_installed_model_works_with_the_folders_tokenizer_code(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = str(saved()[0])
    remote, local = (pipeline("ner", folder, trust_remote_code=trust, ignore_labels=[]) for trust in (True, None))
    assert remote(TEXTS) == local(TEXTS)


@pytest.mark.parametrize("kept", [0, 0.1, 0.99])
def test_weights_that_are_truncated_are_refused(either, kept):
    auto, folder, *_ = either
    whole = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(OSError, match="cut short"):
        auto.from_pretrained(folder)


def test_any_missing_weight_is_named(either):
    auto, folder, *_ = either
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    for name in weights:
        save_file({other: weights[other] for other in weights if other != name}, folder / "model.safetensors")
        with pytest.raises(OSError, match=name):
            auto.from_pretrained(folder)


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json", "config.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_refused(saved, name):
    folder, kind = saved()[0], LstmCrfTokenizer if "tokenizer" in name else LstmCrfForTokenClassification
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(OSError, match=r"cut short|not a valid JSON"):
        kind.from_pretrained(folder)
    (folder / name).unlink()
    with pytest.raises(OSError, match=name):
        kind.from_pretrained(folder)


def test_a_newer_format_is_refused(either):
    auto, folder, *_ = either
    edit_config(folder, format_version=5)
    with pytest.raises(ValueError, match="upgrade hf-lstmcrf"):
        auto.from_pretrained(folder)


def test_another_kind_of_model_is_refused(saved, saved_vectors, tmp_path):
    BertConfig().save_pretrained(tmp_path / "bert")
    for kind, folder, found in (
        (SkipGramModel, saved()[0], "lstmcrf"),
        (LstmCrfForTokenClassification, saved_vectors[0], "skipgram"),
        (LstmCrfForTokenClassification, tmp_path / "bert", "bert"),
    ):
        with pytest.raises(ValueError, match=f"a model of type '{found}'"):
            kind.from_pretrained(folder)


@pytest.mark.parametrize("change", [{"vocab_size": 20}, {"num_hidden_layers": 1}, {"train_vectors": True}])
def test_a_config_that_does_not_fit_the_weights_is_refused(saved, change):
    with pytest.raises(OSError, match="do not fit the config: encoder"):
        folder = saved(num_hidden_layers=2)[0]
        AutoModelForTokenClassification.from_pretrained(folder, ignore_mismatched_sizes=True, **change)


def test_a_misspelt_setting_is_refused(saved):
    with pytest.raises(ValueError, match="did you mean 'hidden_size'"):
        LstmCrfConfig(hiden_size=3)
    folder = saved()[0]
    edit_config(folder, dropuot=0.5)
    with pytest.raises(ValueError, match="did you mean 'dropout'"):
        AutoConfig.from_pretrained(folder)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_close_and_saves_again(either, dtype, tmp_path):
    auto, folder, model, inputs = either
    half = auto.from_pretrained(folder, dtype=dtype)
    assert half.dtype == dtype
    torch.testing.assert_close(half(**inputs).logits.softmax(-1), model(**inputs).logits.softmax(-1), rtol=0, atol=0.05)
    half.save_pretrained(tmp_path / "half")
    assert_same(auto.from_pretrained(tmp_path / "half").state_dict(), half.state_dict())


def test_copies_and_pickles_give_the_same_output(either):
    auto, folder, model, inputs = either
    loaded = auto.from_pretrained(folder)
    for each in (copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded))):
        assert_same(each(**inputs).logits, model(**inputs).logits)


def test_tuples_on_request(either):
    auto, folder, model, inputs = either
    expected = model(**inputs).to_tuple()
    for found in (model(**inputs, return_dict=False), auto.from_pretrained(folder, return_dict=False)(**inputs)):
        assert type(found) is tuple
        assert_same(found, expected)


def test_auto_model_gives_the_taggers_hidden_states(saved):
    folder, model, tokenizer = saved(num_hidden_layers=2)
    inputs = encode(tokenizer)
    states = model(**inputs, output_hidden_states=True).hidden_states
    assert [each.shape[:2] for each in states] == [inputs["input_ids"].shape] * 3
    assert model(**inputs).hidden_states is None
    output = AutoModel.from_pretrained(folder, output_hidden_states=True)(**inputs)
    assert_same((output.hidden_states, output.last_hidden_state), (states, states[-1]))


def test_a_model_without_a_head_gets_a_new_one_but_does_not_tag(saved, tmp_path):
    folder, model, tokenizer = saved()
    AutoModel.from_pretrained(folder).save_pretrained(tmp_path / "headless")
    tokenizer.save_pretrained(tmp_path / "headless")
    for labels in ({}, {"num_labels": 3}):
        loaded = AutoModelForTokenClassification.from_pretrained(tmp_path / "headless", **labels)
        assert_same(loaded.encoder.state_dict(), model.encoder.state_dict())
        assert not loaded.crf.transitions.any() and 0 < loaded.classifier.weight.abs().max() < 1
    with pytest.raises(OSError, match=r"missing.*classifier"):
        Tagger.from_pretrained(tmp_path / "headless")


@pytest.mark.parametrize("train_vectors", [False, True])
def test_added_words_are_tagged_as_before_and_frozen_vectors_stay_frozen(saved, train_vectors, tmp_path):
    folder, before, old = saved(train_vectors=train_vectors)
    model, tokenizer = AutoModelForTokenClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    assert tokenizer.add_tokens(["Oslo"]) == 1
    assert model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=8).num_embeddings == 16
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "grown")
    model = AutoModelForTokenClassification.from_pretrained(tmp_path / "grown")
    inputs = encode(AutoTokenizer.from_pretrained(tmp_path / "grown"))
    assert inputs["vector_ids"][2, 1] == len(old)
    torch.testing.assert_close(model(**inputs).logits, before(**encode(old)).logits)
    assert model.get_input_embeddings().weight.requires_grad == train_vectors


@pytest.mark.parametrize(("size", "words"), [(3, list("abc")), (7, [*"abcdé", "[unused5]", "[unused6]"])])
def test_resized_vectors_keep_their_words_in_step(saved_vectors, size, words, tmp_path):
    folder, before = saved_vectors
    model, kept = AutoModel.from_pretrained(folder), min(size, 5)
    model.resize_token_embeddings(size)
    model.save_pretrained(tmp_path / "resized")
    for each in (model, AutoModel.from_pretrained(tmp_path / "resized")):
        assert each.words == words and len(each.vectors) == len(each.counts) == size
        assert_same(each.vectors[:kept], before.vectors[:kept])
        assert_same(each(**PAIRS).logits, before(**PAIRS).logits)
        assert each.vectors.isfinite().all()


def test_whoever_can_read_the_config_can_read_the_weights(trained_folder):
    assert (trained_folder / "model.safetensors").stat().st_mode == (trained_folder / "config.json").stat().st_mode


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_lstmcrf, sys; assert 'torch' not in sys.modules; import transformers",
        "import hf_lstmcrf.models.encoder, transformers",
        "import hf_lstmcrf.hub.pushing, transformers",
    ],
)
def test_the_auto_classes_are_registered_in_any_order_of_imports(imports):
    check = "print(type(transformers.AutoConfig.for_model('lstmcrf')).__name__, len(hf_lstmcrf.models.ops.KERNELS) > 0)"
    result = subprocess.run([sys.executable, "-c", f"{imports}; {check}"], capture_output=True, text=True)
    assert result.stdout == "LstmCrfConfig True\n", result.stderr
