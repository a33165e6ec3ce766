"""Memory and work with hundreds of labels."""

import pytest
import torch

from hf_lstmcrf import LstmCrfConfig, Tagger
from hf_lstmcrf.models.saved_format import MAX_LABELS
from hf_lstmcrf.tagging import lattice
from hf_lstmcrf.training import context_fitting as context

PLAIN = [f"T{index}" for index in range(400)]
SPANS = ["O", *(f"{role}-T{index}" for index in range(70) for role in "BI")]
SENTENCE = ["Ida", "flew", "to"]


class FirstChunk(Exception):
    """Carries the number of sentences and the number of scores of a call's first chunk."""


@pytest.mark.parametrize("documents", [None, [index // 2 for index in range(40_000)]], ids=["sentences", "documents"])
def test_a_chunk_shrinks_with_the_number_of_states(tiny, monkeypatch, documents):
    def stop(_, head, emissions, offsets):
        raise FirstChunk(len(offsets) - 1, emissions.size)

    monkeypatch.setattr(lattice.Lattice, "__init__", stop)
    tagger, sentences = Tagger(*tiny(PLAIN, context_size=2)), [SENTENCE] * 40_000
    with pytest.raises(FirstChunk) as chunk:
        tagger.find_spans(sentences, documents=documents)
    assert chunk.value.args[1] < 5e6
    with pytest.raises(FirstChunk) as chunk:
        tagger.n_best(sentences, 1000, documents=documents)
    assert chunk.value.args[0] * len(SENTENCE) * 1000 < 1e6


def test_small_chunks_give_the_results_of_one(tiny, monkeypatch):
    tagger, sentences = Tagger(*tiny()), [SENTENCE, [], SENTENCE[:1], SENTENCE[::-1]]
    expected = [[tags for tags, _ in ranking] for ranking in tagger.n_best(sentences, 4)]
    monkeypatch.setattr("hf_lstmcrf.chunks._SCORES_PER_CHUNK", 1)
    tagger = Tagger(*tiny())
    assert [[tags for tags, _ in ranking] for ranking in tagger.n_best(sentences, 4)] == expected


def test_context_fitting_takes_smaller_steps_and_shows_progress(tiny, monkeypatch):
    steps = []
    monkeypatch.setattr(context, "tqdm", lambda batches, *_, **__: steps.extend(batches) or batches[:1])
    documents = [[{"tokens": SENTENCE * 10, "tags": ["B-T0", "O", "O"] * 10}] * 2] * 50
    network = context.fit_context(*tiny(SPANS), documents, seed=0)
    sizes = [sum(len(row["tokens"]) for document in step for row in document) for step in steps]
    assert max(sizes) < 1100 and sum(sizes) == 10 * 3000
    assert network.out_weight.any() and torch.isfinite(network.out_weight).all()


def test_too_many_labels_are_refused(tiny):
    labels = [f"T{index}" for index in range(MAX_LABELS + 1)]
    assert LstmCrfConfig(num_labels=MAX_LABELS).num_labels == MAX_LABELS
    with pytest.raises(ValueError, match="at most 2,000 labels, not 2,001"):
        LstmCrfConfig(id2label=dict(enumerate(labels)))
    with pytest.raises(ValueError, match="at most 2,000 labels"):
        tiny()[0].set_labels(labels)
