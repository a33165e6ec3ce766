import json
import math
import random

import pytest
import torch

from hf_lstmcrf.errors import InputError
from hf_lstmcrf.models.modeling_skipgram import SkipGramModel
from hf_lstmcrf.models.words import fold
from hf_lstmcrf.training import skipgram
from hf_lstmcrf.training.vectors import load_vectors, train_vectors


def topics(sentences):
    """Sentences that each draw on one of eight sets of words. A word's first letter names its set."""
    rng = random.Random(0)
    return [[f"{topic}{rng.randrange(25)}" for _ in range(10)] for topic in rng.choices("abcdefgh", k=sentences)]


def share_of_right_neighbours(model):
    unit = torch.nn.functional.normalize(model.vectors)
    nearest = (unit @ unit.T).fill_diagonal_(-1).argmax(1)
    return sum(word[0] == model.words[row][0] for word, row in zip(model.words, nearest, strict=True)) / len(nearest)


@pytest.mark.parametrize(("sentences", "options"), [(1000, {}), (15_000, {"threads": 2, "epochs": 3, "subsample": 0})])
def test_words_of_a_topic_become_neighbours(sentences, options):
    model = train_vectors([topics(sentences)], **options)
    assert share_of_right_neighbours(model) > 0.95
    losses = model.config.origin["losses"]
    assert losses[-1] < losses[0] <= 6 * math.log(2) + 1e-3


def test_one_thread_and_a_seed_repeat():
    first, again, other = (train_vectors([topics(2000)], epochs=2, threads=1, seed=seed).vectors for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_every_pair_of_one_long_line_is_trained_once(tmp_path, monkeypatch):
    pairs, descend = [], skipgram.descend
    monkeypatch.setattr(skipgram, "descend", lambda *args: pairs.append(descend(*args)) or pairs[-1])
    (tmp_path / "line.txt").write_text("a b " * 14_000 + "zebra b " * 1000)
    model = train_vectors(tmp_path / "line.txt", window=1, epochs=1, subsample=0)
    assert sum(count for _, count in pairs) == 2 * (30_000 - 1)
    assert model.vectors[model.words.index("zebra")].norm() > 0.3


def test_runs_of_one_word_do_not_make_the_vectors_explode():
    model = train_vectors([[list("aaaaaaaaab" * 1000)]], window=20, negatives=100, subsample=0, epochs=2)
    assert model.vectors.abs().max() < 10


def test_origin_has_the_settings_and_no_local_path(tmp_path):
    (tmp_path / "news.txt").write_text("In 1999 Ida left.\n" * 6)
    model = train_vectors(tmp_path / "news.txt", dim=3, epochs=1, subsample=0, normalise=fold)
    assert (model.words, model.counts.tolist()) == (["in", "0000", "ida", "left", "."], [6] * 5)
    origin = model.config.origin
    assert (origin["files"], origin["corpus_words"], origin["dim"], origin["normalise"]) == (
        ["news.txt"],
        30,
        3,
        "fold",
    )
    assert tmp_path.name not in json.dumps(origin)


@pytest.mark.parametrize(
    ("sentences", "options", "message"),
    [
        ([], {}, "too little text"),
        ([["a", "b"]], {}, "too little text"),
        ([["a"], ["b"]] * 5, {}, "no two words"),
        (topics(100), {"dim": 0}, "dim must be at least 1"),
        (topics(100), {"subsample": -1}, "subsample must be at least 0"),
        (topics(100), {"learning_rate": 1e6, "subsample": 0}, "diverged"),
    ],
)
def test_refusals(sentences, options, message):
    with pytest.raises(InputError, match=message):
        train_vectors([sentences], **options)


def test_a_file_and_its_saved_model_load_alike(tmp_path):
    (tmp_path / "glove.txt").write_text("a 1 2\nb 3 4\nc 5 6\n")
    load_vectors(tmp_path / "glove.txt").save_pretrained(tmp_path / "model")
    for name in ("glove.txt", "model"):
        model = load_vectors(str(tmp_path / name), 1, {"c"})
        assert (model.words, model.vectors.tolist()) == (["a", "c"], [[1, 2], [5, 6]])
        assert model.config.origin == {"method": "import", "file": "glove.txt"}


def test_a_cut_model_keeps_its_rows_together(tmp_path):
    whole = train_vectors([topics(100)], epochs=1)
    whole.save_pretrained(tmp_path)
    cut = load_vectors(tmp_path, 2, whole.words[-1:])
    for name in ("embeddings.weight", "context_embeddings.weight", "counts"):
        assert torch.equal(cut.state_dict()[name], whole.state_dict()[name][[0, 1, -1]])


def test_only_what_could_be_a_hub_id_is_asked_of_the_hub(tmp_path, monkeypatch):
    asked = []

    def refuse(name):
        asked.append(name)
        raise OSError("not found\nand much advice")

    monkeypatch.setattr(SkipGramModel, "from_pretrained", refuse)
    monkeypatch.chdir(tmp_path)
    for name in ("glove", "data/glove.txt", "./data/glove", str(tmp_path / "absent"), "ida/vectors"):
        with pytest.raises(InputError, match=r"no such file or folder[^\n]*\Z"):
            load_vectors(name)
    assert asked == ["ida/vectors"]
    with pytest.raises(InputError, match="no model in it"):
        load_vectors(tmp_path)
