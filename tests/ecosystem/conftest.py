import pytest
import torch

from hf_lstmcrf import SkipGramModel


@pytest.fixture
def saved(tiny, tmp_path):
    """Save a tiny tagger, and return its folder, the model and the tokenizer."""

    def save(**settings):
        model, tokenizer = tiny(**settings)
        model.save_pretrained(tmp_path / "tagger")
        tokenizer.save_pretrained(tmp_path / "tagger")
        return tmp_path / "tagger", model, tokenizer

    return save


@pytest.fixture
def saved_vectors(tmp_path):
    """Tiny word vectors: their folder and the model."""
    table, contexts = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    model = SkipGramModel.from_vectors(
        list("abcdé"), table.clone(), context_vectors=contexts.clone(), counts=torch.arange(5, 0, -1)
    )
    model.save_pretrained(tmp_path / "vectors")
    return tmp_path / "vectors", model
