"""Loading a Tagger: what is refused, and what must still load."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch

from hf_lstmcrf import InputError, LstmCrfTokenizer, Tagger

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXT = "Ida flew to Riga in 1996."


@pytest.fixture
def folder(tiny, tmp_path):
    model, model.tokenizer = tiny()
    for part in (model, model.tokenizer):
        part.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def words_of(tokenizer):
    return tokenizer.convert_ids_to_tokens(range(len(tokenizer)))


def edit(path, change):
    content = json.loads(path.read_text("utf-8"))
    change(content)
    path.write_text(json.dumps(content), "utf-8")


@pytest.mark.parametrize(
    "change",
    [lambda words: words[:-1], lambda words: words[:2] + words[3:], lambda words: words[:2] + words[:1:-1]],
    ids=["last word removed", "first word removed", "renumbered"],
)
def test_another_vocabulary_is_refused(folder, change):
    LstmCrfTokenizer.from_words(change(words_of(LstmCrfTokenizer.from_pretrained(folder)))).save_pretrained(folder)
    with pytest.raises(InputError, match="not this model's"):
        Tagger.from_pretrained(folder)


@pytest.mark.parametrize("name", ["tagger", "tagger-format-2"])
def test_a_model_saved_without_a_hash_loads_and_refuses_a_shorter_vocabulary(name):
    tagger = Tagger.from_pretrained(FIXTURES / name)
    assert tagger.model.config.vocab_hash is None
    words = words_of(tagger.tokenizer)
    with pytest.raises(InputError, match="it has 8 words, and the model 9"):
        Tagger(tagger.model, LstmCrfTokenizer.from_words(words[:2] + words[3:]))


@pytest.mark.parametrize("has_hash", [False, True])
@pytest.mark.parametrize("train_vectors", [False, True])
def test_added_tokens_and_padding_rows_are_accepted(tiny, tmp_path, has_hash, train_vectors):
    model, tokenizer = tiny(train_vectors=train_vectors)
    model.tokenizer = tokenizer if has_hash else None
    expected = Tagger(model, tokenizer).tag_words([TEXT.split()])
    tokenizer.add_tokens(["Oslo"])
    with pytest.raises(InputError, match="it has 11 words, and the model 10"):
        Tagger(model, tokenizer)
    model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=256)
    if train_vectors:
        model.get_input_embeddings().weight.data[1] += 1e-5
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    tagger = Tagger.from_pretrained(tmp_path)
    assert tagger.tag_words([TEXT.split()]) == expected and bool(tagger.model.config.vocab_hash) == has_hash


def test_training_records_the_vocabulary(trained_folder):
    tagger = Tagger.from_pretrained(trained_folder)
    assert tagger.model.config.vocab_hash == tagger.tokenizer.vocab_hash()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("hidden_size", "128"),
        ("hidden_size", 7.5),
        ("char_filters", -1),
        ("context_size", None),
        ("learned_words", 0),
        ("dropout", "0.5"),
        ("temperature", float("nan")),
        ("train_vectors", "no"),
        ("format_version", "2"),
        ("trained_labels", 5),
        ("id2label", ["O"]),
    ],
)
def test_a_bad_setting_is_named_in_one_line(folder, key, value):
    edit(folder / "config.json", lambda config: config.update({key: value}))
    with pytest.raises(InputError, match=rf"model: {key} must be [^\n]*$"):
        Tagger.from_pretrained(folder)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("config.json", lambda config: config.update(hidden_size=8)),
        ("config.json", lambda config: config["id2label"].pop("2")),
        ("tokenizer.json", lambda tokenizer: tokenizer.clear()),
        ("tokenizer.json", lambda tokenizer: tokenizer.update(pre_tokenizer=None)),
        ("tokenizer.json", lambda tokenizer: tokenizer["pre_tokenizer"].update(pattern={"Regex": "("})),
        ("tokenizer.json", lambda tokenizer: tokenizer["model"].update(vocab=3)),
        ("tokenizer.json", lambda tokenizer: tokenizer["model"]["vocab"].update(ida=999)),
        ("tokenizer.json", lambda tokenizer: tokenizer["model"]["vocab"].pop("[UNK]")),
        ("tokenizer_config.json", lambda config: config.update(pad_token=5)),
    ],
)
def test_a_damaged_file_gives_one_line(folder, file, change):
    edit(folder / file, change)
    with pytest.raises((InputError, OSError), match=r"^[^\n]*model: [^\n]*$"):
        Tagger.from_pretrained(folder)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "tokenizer_config.json"])
def test_json_that_is_not_an_object_is_refused(folder, file):
    (folder / file).write_text("[1]")
    with pytest.raises((InputError, OSError)):
        Tagger.from_pretrained(folder)


def test_other_bad_input_is_an_input_error(folder):
    with pytest.raises(InputError, match="type 'skipgram'"):
        Tagger.from_pretrained(FIXTURES / "skipgram")
    for device in ("gpu", "cuda:99"):
        with pytest.raises(InputError, match=f"'{device}' is not available"):
            Tagger.from_pretrained(folder, device=device)
    model = Tagger.from_pretrained(folder).model
    model.classifier.bias.data[0] = torch.nan
    model.save_pretrained(folder)
    with pytest.raises(InputError, match="NaN"):
        Tagger.from_pretrained(folder)


def test_a_loaded_tagger_does_not_depend_on_its_files(folder):
    tagger = Tagger.from_pretrained(folder)
    expected, weights = tagger(TEXT), folder / "model.safetensors"
    with weights.open("r+b") as file:  # in place, as cp writes
        file.write(bytes(weights.stat().st_size))
    assert tagger(TEXT) == expected != []
    shutil.rmtree(folder)
    assert tagger(TEXT) == pickle.loads(pickle.dumps(tagger))(TEXT) == expected
