"""One Tagger in several threads and processes."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from datasets import Dataset, Features, List, Value
from datasets.fingerprint import Hasher

from hf_lstmcrf import Tagger, load_tagged


@pytest.fixture(scope="module")
def texts():
    return [" ".join(words) for words in load_tagged("sample")["train"]["tokens"]]


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def spans(results):
    return [[(each["entity_group"], each["start"], each["end"]) for each in entities] for entities in results]


def test_threads_get_the_same_results(trained_folder, texts, two_threads):
    tagger, parts = Tagger.from_pretrained(trained_folder), [texts[start::4] for start in range(4)] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tagger, parts)) == list(map(tagger, parts))


def test_map_in_two_processes_after_the_parent_used_threads(trained_folder, texts, two_threads):
    tagger, texts = Tagger.from_pretrained(trained_folder), [""] * 100 + texts
    expected = spans(tagger(texts))
    entity = {"entity_group": "string", "score": "float64", "word": "string", "start": "int64", "end": "int64"}
    data = Dataset.from_dict({"text": texts})
    added = {"entities": List({key: Value(kind) for key, kind in entity.items()}), "threads": Value("int8")}
    tagged = data.map(
        lambda batch: {"entities": tagger(batch["text"]), "threads": [torch.get_num_threads()] * len(batch["text"])},
        batched=True,
        batch_size=100,  # the first has no entities
        num_proc=2,
        features=Features({**data.features, **added}),
    )
    assert spans(tagged["entities"]) == expected and set(tagged["threads"]) == {1}


def test_the_fingerprint_follows_the_model(trained_folder, tmp_path):
    folder = shutil.copytree(trained_folder, tmp_path / "model")
    tagger = Tagger.from_pretrained(folder)
    first = Hasher.hash(tagger)
    tagger("We flew to Riga.")
    assert Hasher.hash(tagger) == Hasher.hash(Tagger.from_pretrained(folder)) == first

    tagger.model.classifier.bias.data[0] += 1
    changed = Hasher.hash(Tagger(tagger.model, tagger.tokenizer))
    tagger.model.save_pretrained(folder)
    saved = Hasher.hash(Tagger.from_pretrained(folder))
    words = folder / "tokenizer.json"
    words.write_text(words.read_text().replace("|Mrs|", "|"))
    assert len({first, changed, saved, Hasher.hash(Tagger.from_pretrained(folder))}) == 4
