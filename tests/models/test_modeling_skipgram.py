import copy
import json
import math
import pickle
from pathlib import Path

import pandas as pd
import pytest
import torch
from transformers import Trainer, TrainingArguments

from hf_lstmcrf.models.modeling_skipgram import SkipGramConfig, SkipGramModel

WORDS = ["the", "New York", "", "line\nbreak", "naïve", "李", '"', "\u00a0"]


@pytest.fixture
def model():
    vectors, contexts = torch.randn(2, len(WORDS), 5, generator=torch.Generator().manual_seed(0))
    counts = torch.arange(len(WORDS), 0, -1)
    return SkipGramModel.from_vectors(
        WORDS, vectors.clone(), context_vectors=contexts.clone(), counts=counts, origin={"method": "skip-gram"}
    )


def test_saving_is_exact_and_needs_no_side_file(model, tmp_path):
    model.save_pretrained(tmp_path)
    loaded = SkipGramModel.from_pretrained(tmp_path)
    assert loaded.words == WORDS
    assert loaded.config.origin == {"method": "skip-gram"}
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".py"} == {"config.json", "model.safetensors"}


def test_words_survive_half_precision_and_copies(model, tmp_path):
    model.save_pretrained(tmp_path)
    half = SkipGramModel.from_pretrained(tmp_path, dtype=torch.bfloat16)
    assert half.vectors.dtype == torch.bfloat16
    assert half.counts.tolist() == model.counts.tolist()
    assert half.words == copy.deepcopy(model).words == pickle.loads(pickle.dumps(model)).words == WORDS


def test_words_may_come_in_any_iterable():
    model = SkipGramModel.from_vectors(list("abc"), torch.eye(3), origin={"lowercase": True})
    assert torch.equal(model.lookup(pd.Series(["A", "b"], index=[1, 0])), torch.eye(3)[:2])
    assert model.similarity(iter("ab"), {"a": 1, "c": 2}) == [1, 0]


def test_loss_is_the_formula_and_skips_a_negative_that_is_the_context(model):
    def cost(centre, other, sign):
        return math.log1p(math.exp(-sign * model.vectors[centre] @ model.context_embeddings.weight.detach()[other]))

    expected = (cost(0, 1, 1) + cost(0, 2, -1) + cost(0, 3, -1) + cost(4, 5, 1) + cost(4, 6, -1)) / 2
    output = model(torch.tensor([0, 4]), torch.tensor([1, 5]), torch.tensor([[2, 3], [5, 6]]))
    assert output.loss.item() == pytest.approx(expected, rel=1e-5)


def test_stock_trainer_lowers_the_loss_and_its_checkpoints_keep_the_words(model, tmp_path):
    pairs = [{"centre": word, "context": word + 1, "negatives": [6, 7]} for word in range(4)]
    arguments = TrainingArguments(tmp_path, max_steps=5, learning_rate=0.1, use_cpu=True, disable_tqdm=True)
    trainer = Trainer(model, arguments, train_dataset=pairs, eval_dataset=pairs)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before
    assert SkipGramModel.from_pretrained(tmp_path / "checkpoint-5").words == WORDS


def test_imported_vectors_have_one_table_and_no_loss(tmp_path):
    SkipGramModel.from_vectors(["a", "b"], torch.eye(2)).save_pretrained(tmp_path)
    loaded = SkipGramModel.from_pretrained(tmp_path)
    assert set(loaded.state_dict()) == {"embeddings.weight", "word_list"}
    with pytest.raises(ValueError, match="no context vectors"):
        loaded(torch.tensor([0]), torch.tensor([1]), torch.tensor([[0]]))


def test_queries_agree_with_gensim_one_by_one_and_in_batches(model, monkeypatch):
    monkeypatch.setattr("hf_lstmcrf.models.modeling_skipgram._MAX_COSINES", 20)
    peer = pytest.importorskip("gensim.models").KeyedVectors(5)
    peer.add_vectors(WORDS, model.vectors.numpy())

    def near(answers):
        return [(word, pytest.approx(cosine, abs=1e-5)) for word, cosine in answers]

    assert model.nearest(WORDS) == [near(peer.most_similar(word)) for word in WORDS]
    assert model.nearest("the", top=2) == near(peer.most_similar("the", topn=2))
    assert model.analogy("the", "李", WORDS, top=3) == [near(peer.most_similar(["李", c], ["the"], 3)) for c in WORDS]
    assert model.analogy("the", "李", "naïve") == near(peer.most_similar(["李", "naïve"], ["the"]))
    assert model.similarity("the", WORDS) == pytest.approx([peer.similarity("the", word) for word in WORDS], abs=1e-5)
    assert model.similarity("the", "the") == pytest.approx(1)
    assert model.lookup("李").tolist() == peer["李"].tolist() == model.lookup(["the", "李"])[1].tolist()
    assert model.nearest([]) == []


def test_queries_follow_changes_to_the_vectors(model):
    before = model.nearest("the")
    model.vectors.mul_(torch.arange(1, 9)[:, None])
    assert dict(model.nearest("the")) == pytest.approx(dict(before), abs=1e-5)
    model.resize_token_embeddings(3)
    assert len(model.nearest("the")) == 2 and "李" not in model


def test_an_unknown_word_is_named(model):
    with pytest.raises(ValueError, match=r"'The' is not among the 8 words .* did you mean 'the'"):
        model.nearest(["李", "The"])
    with pytest.raises(ValueError, match="equally long"):
        model.similarity(["the"], WORDS)
    model.config.origin = {"lowercase": True}
    assert torch.equal(model.lookup("The"), model.vectors[0])


def test_words_and_vectors_must_match():
    with pytest.raises(ValueError, match=r"3 words .* not \[2, 2\]"):
        SkipGramModel.from_vectors(["a", "b", "c"], torch.eye(2))


@pytest.mark.parametrize("is_old", [False, True])
def test_a_saved_model_carries_only_its_own_code(model, tmp_path, is_old):
    if is_old:  # its auto_map names a module that no longer exists
        model = SkipGramModel.from_pretrained(Path(__file__).parents[1] / "fixtures" / "skipgram")
    model.save_pretrained(tmp_path)
    assert {path.stem for path in tmp_path.glob("*.py")} == {
        "modeling_skipgram",
        "pretrained",
        "saved_format",
        "splitter",
        "word_ids",
    }
    assert json.loads((tmp_path / "config.json").read_text())["auto_map"] == {
        "AutoConfig": "modeling_skipgram.SkipGramConfig",
        "AutoModel": "modeling_skipgram.SkipGramModel",
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [("dim", "128"), ("dim", 0), ("vocab_size", -1), ("word_bytes", 2.0), ("has_context", "no"), ("origin", "glove")],
)
def test_a_bad_config_field_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        SkipGramConfig(**{name: value})
