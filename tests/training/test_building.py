import logging

import pytest
import torch
from datasets import Dataset

from hf_lstmcrf import SkipGramModel, build_tagger

TRAIN = Dataset.from_dict(
    {"tokens": [["Ida", "saw", "Zork"], ["Zork", "saw", "Late", "Once"]], "tags": [["B-PER", "O", "O"], ["O"] * 4]}
)
WORDS = ["saw", "ida", "riga", "rare", "late"]


@pytest.fixture
def vectors():
    return SkipGramModel.from_vectors(WORDS, torch.randn(5, 8, generator=torch.Generator().manual_seed(0)))


@pytest.mark.parametrize("kind", ["model", "folder", "file"])
def test_the_vocabulary_is_the_first_vectors_and_the_training_words(vectors, kind, tmp_path, caplog):
    vectors.save_pretrained(tmp_path / "folder")
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, vectors.vectors.tolist(), strict=True)]
    (tmp_path / "file").write_text("\n".join(lines))
    logging.getLogger("hf_lstmcrf").addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, "hf_lstmcrf"):
        model, tokenizer = build_tagger(TRAIN, vectors if kind == "model" else tmp_path / kind, max_words=3)
    assert set(tokenizer.get_vocab()) == {"[PAD]", "[UNK]", "saw", "ida", "riga", "late", "zork"}
    assert "2 of 5 distinct training words have no vector" in caplog.text
    assert model.config.label_names == ("O", "B-PER", "I-PER")

    kept, table = ["saw", "ida", "riga", "late"], model.get_input_embeddings()
    source = vectors.vectors[[WORDS.index(word) for word in kept]]
    found = table(torch.tensor(tokenizer.convert_tokens_to_ids(kept)))
    assert (torch.cosine_similarity(found, source - source.mean(0)) > 0.999).all()
    assert not table(torch.tensor(tokenizer.convert_tokens_to_ids(["zork"]))).any()


def test_a_corpus_beside_vectors_is_one_more_source(vectors, tmp_path):
    (tmp_path / "more.txt").write_text("Quux saw Zork\n" * 5)
    model, tokenizer = build_tagger(TRAIN, vectors, corpus=tmp_path / "more.txt")
    table = model.get_input_embeddings()(torch.tensor(tokenizer.convert_tokens_to_ids(["rare", "quux", "saw"])))
    assert [[bool(part.any()) for part in row.split([8, 200])] for row in table] == [[1, 0], [0, 1], [1, 1]]


def test_the_order_of_the_vocabulary_does_not_quote_the_text():
    secret = ["zebedee", "tested", "positive", "at", "noon"]
    tokenizer = build_tagger(
        Dataset.from_dict({"tokens": [secret, secret, ["x", "b", "m"]], "tags": [["O"] * 5] * 2 + [["O"] * 3]})
    )[1]
    assert tokenizer.convert_ids_to_tokens(range(2, 10)) == [*sorted(secret), "b", "m", "x"]
