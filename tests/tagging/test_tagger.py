import pickle
import shutil
from random import Random

import pandas
import pytest
import torch
from transformers import pipeline

from hf_lstmcrf import InputError, Tagger, load_tagged


@pytest.fixture(scope="module")
def tagger(trained_folder):
    return Tagger.from_pretrained(trained_folder)


def test_the_stock_pipeline_finds_the_same_entities(tagger, trained_folder):
    texts = [" ".join(words) for words in load_tagged("sample")["test"]["tokens"]]
    stock = pipeline("token-classification", str(trained_folder), aggregation_strategy="simple")(texts, batch_size=8)
    found, expected = (
        [[(entity["entity_group"], entity["word"], entity["start"], entity["end"]) for entity in each] for each in side]
        for side in (tagger(texts), stock)
    )
    assert found == expected and any(found)


def test_empty_texts_keep_their_place_and_offsets_are_true(tagger):
    texts = ["", "  ", "🙂 Today  Ada  Okafor\r\nflew to  Riga."]
    empty, blank, entities = tagger(texts)
    assert empty == blank == [] and entities == tagger(texts[2]) and tagger([]) == []
    assert all(texts[2][entity["start"] : entity["end"]] == entity["word"] for entity in entities)
    assert "Ada  Okafor" in entities[-2]["word"] and entities[-1]["word"] == "Riga"


def test_a_large_call_gives_the_tags_of_small_ones(tagger):
    sentences = load_tagged("sample")["train"][:]["tokens"]
    assert 5000 < sum(map(len, sentences)) < 10_000
    assert tagger.tag_words(2 * sentences) == 2 * tagger.tag_words(sentences)
    large, small = tagger.find_spans(2 * sentences), 2 * tagger.find_spans(sentences)
    assert list(map(dict, large)) == [pytest.approx(dict(spans), abs=1e-3) for spans in small]


def test_the_kernels_give_the_portable_paths_tags_on_real_data(tagger, shared_data, monkeypatch):
    sentences = load_tagged(shared_data / "conll2003")["validation"][:1000]["tokens"]
    fast = tagger.tag_words(sentences)
    monkeypatch.setattr("hf_lstmcrf.models.ops.KERNELS", {})
    assert fast == tagger.tag_words(sentences)


def test_nothing_is_cut_from_long_input(tagger):
    sentences = [["and"] * 60_000 + ["flew", "to", "Riga", "."], [], ["http://" + "x" * 300]]
    tags = tagger.tag_words(iter(sentences))
    assert list(map(len, tags)) == [60_004, 0, 1] and tags[0][-2] != "O"


def test_a_document_is_tagged_as_its_sentences_are(tagger, trained_folder):
    sentences = [" ".join(words) for words in load_tagged("sample")["test"]["tokens"]]
    expected = [(entity["word"], entity["entity_group"]) for each in tagger(sentences) for entity in each]
    pipe = pipeline("token-classification", str(trained_folder), aggregation_strategy="simple")
    for tag in (tagger, pipe):
        assert [(entity["word"], entity["entity_group"]) for entity in tag("\n\n".join(sentences))] == expected


def test_a_text_of_several_chunks_keeps_its_offsets(tagger):
    line = "We flew to Riga. "
    assert [entity["start"] for entity in tagger(line * 12_000)] == list(range(11, len(line) * 12_000, len(line)))


def test_a_pickle_names_the_folder_until_the_model_changes(trained_folder, tmp_path):
    tagger = Tagger.from_pretrained(shutil.copytree(trained_folder, tmp_path / "model"))
    small = pickle.dumps(tagger)
    assert len(small) < 1000 and pickle.loads(small)("We flew to Riga.") == tagger("We flew to Riga.")

    tagger.model.classifier.bias.data[0] += 100
    assert pickle.loads(pickle.dumps(tagger))("We flew to Riga.") == []
    tagger.model.save_pretrained(tmp_path / "model")
    with pytest.raises(OSError, match="no longer holds"):
        pickle.loads(small)


def test_entities_come_as_iob2_whatever_the_models_scheme(tiny):
    (tags,) = Tagger(*tiny(["B-X", "I-X", "E-X", "S-X"])).tag_words([["Ida", "flew", "to", "Riga"]])
    assert tags[0] == "B-X" and set(tags) <= {"B-X", "I-X"}


def test_plain_tags_give_one_entry_a_word(tiny):
    entities = Tagger(*tiny(["NOUN", "VERB"]))("Ida flew home")
    assert [entity["word"] for entity in entities] == ["Ida", "flew", "home"]


@pytest.mark.parametrize("sentence", ["Ida flew", {"tokens": ["Ida"]}, pandas.DataFrame({"word": ["Ida"] * 30})])
def test_only_a_list_of_words_is_taken_for_one(tagger, sentence):
    with pytest.raises(TypeError, match="list of words"):
        tagger.tag_words([sentence])


def test_another_models_tokenizer_is_refused(tagger, tiny):
    with pytest.raises(ValueError, match="not this model's"):
        Tagger(tagger.model, tiny()[1])


def test_quantization_does_not_decide_a_near_tie(tiny):
    model, tokenizer = tiny(["A", "B"])
    with torch.no_grad():
        model.classifier.weight[1] = model.classifier.weight[0] + 1e-4 * torch.randn(14)
        model.crf.reset_parameters()
    tagger, random = Tagger(model, tokenizer), Random(0)
    sentences = [random.choices(["Ida", "flew", "to", "Riga", ".", "1996"], k=3) for _ in range(100)]
    assert tagger.tag_words(40 * sentences)[:100] == tagger.tag_words(sentences)


@pytest.mark.parametrize("bias", [float("nan"), float("inf")])
def test_a_recall_bias_that_is_not_finite_is_refused(tagger, bias):
    for tag in (tagger, tagger.tag_words, tagger.find_spans):
        with pytest.raises(InputError, match="finite"):
            tag([], recall_bias=bias)
