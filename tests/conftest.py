from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The real corpora, which are not ours to redistribute and so lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory):
    """A small tagger that `train` made from the sample data. Do not write to it."""
    from hf_lstmcrf.cli.main import main

    folder = tmp_path_factory.mktemp("trained") / "model"
    assert main(["train", "sample", "--output", str(folder), "--epochs", "5", "--hidden-size", "32"]) == 0
    return folder


@pytest.fixture
def tiny():
    """Make a small untrained tagger and its tokenizer. Its scores are large, so that the chain matters."""
    import torch

    from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, LstmCrfTokenizer

    def make(labels=("O", "B-LOC", "I-LOC", "B-PER", "I-PER"), **settings):
        torch.manual_seed(0)
        tokenizer = LstmCrfTokenizer.from_words(["ida", "flew", "to", "Riga", "riga", ".", "0000", "New York"])
        shape = {"vector_size": 6, "learned_words": 5, "learned_size": 3, "char_filters": 5, "hidden_size": 7}
        config = LstmCrfConfig(id2label=dict(enumerate(labels)), **{**shape, "char_size": 4, **settings})
        model = LstmCrfForTokenClassification(config)
        model.set_input_embeddings(torch.nn.Embedding(len(tokenizer), config.vector_size))
        with torch.no_grad():
            model.classifier.weight.mul_(8)
            for scores in model.crf.parameters():
                scores.normal_()
        return model.eval(), tokenizer

    return make
