import json
import math
import random
import signal
import threading
import time

import pytest
import torch

from hf_lstmcrf import InputError, SkipGramModel, train_vectors
from hf_lstmcrf.vectors import skipgram


def topics(sentences):
    """Sentences that each draw on one of eight sets of words. A word's first letter names its set."""
    rng = random.Random(0)
    return [[f"{topic}{rng.randrange(25)}" for _ in range(10)] for topic in rng.choices("abcdefgh", k=sentences)]


def neighbour_accuracy(model):
    unit = torch.nn.functional.normalize(model.vectors)
    nearest = (unit @ unit.T).fill_diagonal_(-1).argmax(1)
    return sum(word[0] == model.words[row][0] for word, row in zip(model.words, nearest, strict=True)) / len(nearest)


@pytest.mark.parametrize(("sentences", "options"), [(1000, {}), (15_000, {"threads": 2, "epochs": 3, "subsample": 0})])
def test_words_of_a_topic_become_neighbours(sentences, options):
    model = train_vectors([topics(sentences)], **options)
    assert neighbour_accuracy(model) > 0.95
    losses = model.config.origin["losses"]
    assert losses[-1] < losses[0] <= 6 * math.log(2) + 1e-3


def test_one_thread_and_a_seed_are_reproducible():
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
    model = train_vectors(tmp_path / "news.txt", dim=3, epochs=1, subsample=0, normalise=str.lower)
    assert (model.words, model.counts.tolist()) == ([".", "1999", "ida", "in", "left"], [6] * 5)
    origin = model.config.origin
    assert (origin["files"], origin["corpus_words"], origin["dim"], origin["normalise"]) == (
        ["news.txt"],
        30,
        3,
        "lower",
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


def test_sources_may_come_one_by_one_or_in_a_list(tmp_path):
    (tmp_path / "a.txt").write_text("a b")
    file, options = str(tmp_path / "a.txt"), {"min_count": 1, "subsample": 0, "epochs": 1}
    for corpus in ([file, ["c d"]], [[file, [["c", "d"]]]], [[["a", "b"], ["c", "d"]]], [["a b", "c d"]]):
        assert train_vectors(*corpus, **options).words == list("abcd")


def test_a_tiny_text_is_not_subsampled_away():
    assert len(train_vectors(["Ida flew to Riga"] * 5).config.origin["losses"]) == 50


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_a_long_run(monkeypatch):
    calls, descend = [], skipgram.descend

    def interrupt(*args):
        calls.append(time.sleep(0.05))
        if len(calls) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return descend(*args)

    monkeypatch.setattr(skipgram, "descend", interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        train_vectors(topics(15_000), threads=1)
    signal.signal(signal.SIGINT, previous)
    assert len(calls) < 10  # of 21 an epoch


@pytest.mark.parametrize("imported", [False, True])
def test_training_continues_with_new_words(tmp_path, imported):
    old = train_vectors(topics(1000), dim=32, lowercase=not imported)
    (SkipGramModel.from_vectors(old.words, old.vectors) if imported else old).save_pretrained(tmp_path / "old")
    text = [[f"{word}x" if word.endswith("1") else word for word in words] for words in topics(1000) if words[0] < "e"]
    new = train_vectors(text, ["Rare a0"], base=tmp_path / "old", subsample=0)
    assert new.words[: len(old.words)] == old.words and len(new.words) == len(old.words) + 12
    assert neighbour_accuracy(new) > 0.95
    assert torch.equal(new.lookup("h3"), old.lookup("h3")) and not torch.equal(new.lookup("a3"), old.lookup("a3"))
    assert new.counts.sum() == (not imported) * old.counts.sum() + 10 * len(text) + 1
    assert (new.config.origin["continued_from"], new.config.origin["lowercase"]) == ("old", not imported)
    for options, message in ({"dim": 8}, "have 32 dimensions"), ({"max_words": 9}, "at least 200"):
        with pytest.raises(InputError, match=message):
            train_vectors(text, base=old, **options)


def test_cased_vectors_cannot_continue_in_lower_case():
    with pytest.raises(InputError, match="such as 'Ida'"):
        train_vectors(["Ida left"] * 5, base=SkipGramModel.from_vectors(["left", "Ida"], torch.eye(2)), lowercase=True)


def test_a_model_made_in_python_has_its_full_card():
    model = train_vectors(topics(100), epochs=1, window=3)
    assert "| Window | 3 |" in model.card
