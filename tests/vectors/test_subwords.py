"""An encoder's input embeddings as a SkipGramModel, against transformers' own tokenizer and table."""

import json
import pickle
import shutil
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer

from hf_lstmcrf import InputError, SkipGramModel, load_vectors, train_vectors
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.training.embedding_tables import EmbeddingTables

KINDS = ["wordpiece", "bpe", "unigram"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_word_is_the_mean_of_its_pieces(encoders, kind):
    vectors, table = load_vectors(encoders[kind]), AutoModel.from_pretrained(encoders[kind]).get_input_embeddings()
    tokenizer = AutoTokenizer.from_pretrained(encoders[kind], add_prefix_space=True)

    @given(st.text("aeiRgthé-1", min_size=4, max_size=30))
    def check(word):
        ids = tokenizer([word], is_split_into_words=True, add_special_tokens=False)["input_ids"]
        if set(ids) == {tokenizer.unk_token_id}:
            assert word not in vectors
        elif word not in vectors.word_ids:  # a word that is a piece stays whole
            torch.testing.assert_close(vectors.lookup(word), table.weight[ids].mean(0))

    check()
    assert "Daugavpils" in vectors and torch.equal(vectors.lookup("the"), vectors.vectors[vectors.word_ids["the"]])
    assert len(vectors.subword_tokenizer.split([tokenizer.sep_token])[0]) > 1


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_are_whole_words_in_the_order_of_their_cosines(encoders, kind):
    vectors = load_vectors(encoders[kind])
    words, cosines = zip(*vectors.nearest("Daugavpils", top=1000), strict=True)
    assert "the" in words and not any(word.startswith("##") for word in words)
    expected = torch.cosine_similarity(vectors.lookup(list(words)), vectors.lookup("Daugavpils")[None])
    assert list(cosines) == sorted(cosines, reverse=True) == pytest.approx(expected.tolist(), abs=1e-5)


def test_the_command_imports_and_pushes_with_the_licence(encoders, hub, tmp_path):
    command = ["vectors", "import", str(encoders["bpe"]), "--output", str(tmp_path / "v")]
    assert main([*command, "--max-words", "5"]) == 1 and main([*command, "--push-to-hub", "pieces"]) == 0
    pushed, original = SkipGramModel.from_pretrained("ida/pieces"), load_vectors(encoders["bpe"])
    assert torch.equal(pushed.lookup(["Zzyzx", "to"]), original.lookup(["Zzyzx", "to"]))
    assert "(licence: mit)" in hub.repos["ida/pieces"].card and str(encoders["bpe"]) not in hub.repos["ida/pieces"].card


def test_a_static_model_with_shared_and_weighted_rows(encoders, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(encoders["wordpiece"])
    size, table = len(tokenizer), torch.randn(7, 4)
    tensors = {"embeddings": table, "mapping": torch.arange(size) % 7, "weights": torch.rand(size)}
    save_file(tensors, tmp_path / "model.safetensors")
    tokenizer.backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "model2vec"}))
    ids = torch.tensor(tokenizer("Zanzibar", add_special_tokens=False)["input_ids"])
    expected = (table[ids % 7] * tensors["weights"][ids, None]).mean(0)
    torch.testing.assert_close(load_vectors(tmp_path).lookup("Zanzibar"), expected)


def test_a_pickle_holds_no_word_that_was_encoded(encoders):
    tokenizer = load_vectors(encoders["bpe"]).subword_tokenizer
    ids = tokenizer.encode(["Zebedee"])
    assert b"Zebedee" not in (data := pickle.dumps(tokenizer)) and (pickle.loads(data).encode(["Zebedee"]) == ids).all()


def test_what_cannot_work_is_refused_in_one_line(encoders, tmp_path):
    with pytest.raises(InputError, match="cannot continue"):
        train_vectors([["a", "b"]], base=encoders["bpe"])
    folder = shutil.copytree(encoders["wordpiece"], tmp_path / "encoder")
    save_file({"other": torch.zeros(1)}, folder / "model.safetensors")
    with pytest.raises(InputError, match="lack the input embeddings"):
        load_vectors(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="no tokenizer"):
        load_vectors(folder)


def test_a_script_that_the_encoder_lacks_has_no_vectors_and_gets_a_warning(encoders, caplog):
    vectors = load_vectors(encoders["wordpiece"])
    assert "Riga" in vectors and "สวัสดี" not in vectors
    EmbeddingTables([vectors], Counter(["Riga", "สวัสดี"]), 0)
    assert "has no pieces for 50% of the words" in caplog.text
