import runpy
from pathlib import Path
from random import Random

import pytest
from hypothesis import settings

# huggingface_hub reads its address when it is imported, so this comes first. No test then reaches the real Hub or the
# user's token and cache. Each worker of pytest-xdist runs this file, and so has a server of its own.
LOOPBACK = runpy.run_path(str(Path(__file__).parent / "hub" / "loopback.py"))["LoopbackHub"]()
LOOPBACK.start()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_unconfigure():
    LOOPBACK.stop()


@pytest.fixture
def hub():
    """The stand-in for the Hub, with no repositories. The token is that of the user `ida`."""
    from huggingface_hub import constants

    assert LOOPBACK.url == constants.ENDPOINT, "huggingface_hub was imported before tests/conftest.py"
    LOOPBACK.clear()
    return LOOPBACK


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


@pytest.fixture(scope="session")
def documents(tmp_path_factory):
    """Splits in which one sentence of a document shows a made-up name's type, and the others hide it."""
    folder, random = tmp_path_factory.mktemp("documents"), Random(0)
    frames = {"PER": "Mr {} spoke .", "LOC": "We flew to {} ."}
    for split, count in (("train", 150), ("validation", 30), ("test", 40)):
        lines = []
        for _ in range(count):
            name, kind = "".join(random.choices("aeioulrvkt", k=5)).title(), random.choice(list(frames))
            lines += ["-DOCSTART- O", ""]
            for frame in random.sample(
                [frames[kind], "{} was there .", random.choice(["So was {} .", "No more ."])], 3
            ):
                lines += [*(f"{name} B-{kind}" if word == "{}" else f"{word} O" for word in frame.split()), ""]
        (folder / f"{split}.txt").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def context_folder(tmp_path_factory, documents):
    """A small tagger with document context. Do not write to it."""
    from hf_lstmcrf.cli.main import main

    folder, quick = (
        tmp_path_factory.mktemp("context") / "model",
        ["--epochs", "12", "--hidden-size", "32", "--learning-rate", "0.01"],
    )
    assert main(["train", str(documents), "--output", str(folder), *quick]) == 0
    return folder


@pytest.fixture
def tiny():
    """A factory of small untrained taggers with their tokenizers. Large scores make the transitions matter."""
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


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """Folders of tiny untrained encoders, by the kind of their tokenizer, which was trained on the sample's text."""
    import torch
    import transformers

    from hf_lstmcrf import load_tagged

    text, folders = [" ".join(words) for words in load_tagged("sample")["train"][:]["tokens"]], {}
    shape = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 16, "num_hidden_layers": 1}
    for kind, family, options in (
        ("wordpiece", "Bert", {"do_lower_case": False}),
        ("bpe", "Roberta", {}),
        ("unigram", "XLMRoberta", {}),
    ):
        torch.manual_seed(0)
        tokenizer = getattr(transformers, f"{family}Tokenizer")(**options).train_new_from_iterator([text], 600)
        config = getattr(transformers, f"{family}Config")(
            vocab_size=len(tokenizer), max_position_embeddings=130, **shape
        )
        folders[kind] = tmp_path_factory.mktemp(kind)
        for part in (getattr(transformers, f"{family}Model")(config), tokenizer):
            part.save_pretrained(folders[kind])
        (folders[kind] / "README.md").write_text("---\nlicense: mit\n---\n")
    return folders
