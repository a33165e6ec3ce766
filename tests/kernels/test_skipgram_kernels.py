import numpy as np
import pytest
import torch

from hf_lstmcrf.kernels.skipgram_kernels import (
    SENTENCE_END,
    alias_table,
    descend,
    draw_negatives,
    draw_windows,
    new_table,
)
from hf_lstmcrf.models.modeling_skipgram import SkipGramModel

RARE_WORD = -2


@pytest.mark.parametrize(("dim", "drawn", "scale"), [(1, 1, 1), (16, 5, 0.5), (50, 6, 0.3), (100, 100, 0.2), (8, 5, 4)])
def test_an_update_follows_the_gradient_of_the_models_loss(dim, drawn, scale):
    rng, size, rate = np.random.default_rng(dim), 9, 1e-4
    tables = new_table(size, dim), new_table(size, dim)
    for table in tables:
        table[:, :dim] = rng.normal(0, scale, (size, dim))
    before = [torch.tensor(table[:, :dim]) for table in tables]
    model = SkipGramModel.from_vectors(list("abcdefghi"), before[0], context_vectors=before[1], counts=torch.ones(size))
    words = rng.integers(size, size=12, dtype=np.int32)
    windows = np.array([[0, 0, 2], [0, 5, 12], [8, 11, 12]], np.int32)
    negatives = rng.integers(size, size=(3, drawn), dtype=np.int32)

    pairs = [
        (words[neighbour], words[center], noise)
        for (left, center, end), noise in zip(windows, negatives, strict=True)
        for neighbour in range(left, end)
        if neighbour != center
    ]
    expected = model(*(torch.tensor(np.array(column)).long() for column in zip(*pairs, strict=True))).loss * len(pairs)
    expected.backward()

    assert descend(*tables, words, windows, negatives, 0.0, 0.0) == (pytest.approx(expected.item(), rel=1e-4), 15)
    descend(*tables, words, windows, negatives, rate, rate)
    for table, weight in zip(tables, model.parameters(), strict=True):
        step = (weight.detach() - torch.tensor(table[:, :dim])) / rate
        torch.testing.assert_close(step, weight.grad, rtol=0, atol=0.02 * weight.grad.abs().max().item())
        assert not table[:, dim:].any()


def test_negatives_follow_their_weights():
    weights = np.array([50, 20, 10, 10, 5, 3, 1.9, 0.1])
    drawn = draw_negatives(alias_table(weights / weights.mean()), 100_000, 4, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / drawn.size, weights / 100, atol=0.003, rtol=0)


def test_windows_stay_in_their_sentence_and_take_every_radius():
    ids = np.array([0, 1, SENTENCE_END, 2, SENTENCE_END, 3, 4, RARE_WORD, 5, 6, 7], np.int32)
    rng, seen = np.random.default_rng(0), set()
    for _ in range(50):
        words, windows = draw_windows(ids, 1, 9, np.ones(8, np.float32), 2, rng)
        seen |= {(words[center], *words[left:end]) for left, center, end in windows}
    assert seen == {(1, 0, 1), (3, 3, 4), (3, 3, 4, 5), (4, 3, 4, 5), (4, 3, 4, 5, 6), (5, 4, 5, 6), (5, 3, 4, 5, 6, 7)}


def test_subsampling_keeps_each_word_with_its_probability():
    ids, keep = np.tile(np.arange(3, dtype=np.int32), 20_000), np.array([0.1, 0.6, 7], np.float32)
    words, _ = draw_windows(ids, 0, len(ids), keep, 5, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(words) / 20_000, [0.1, 0.6, 1], atol=0.01)


@pytest.mark.parametrize(("word", "end", "negative"), [(2, 2, 0), (1, 3, 0), (1, 2, 2), (-1, 2, 0)])
def test_ids_outside_the_tables_are_refused(word, end, negative):
    batch = (np.array(ids, np.int32) for ids in ([0, word], [[0, 0, end]], [[negative]]))
    with pytest.raises(ValueError, match="out of range"):
        descend(new_table(2, 3), new_table(2, 3), *batch, 0.1, 0.1)
