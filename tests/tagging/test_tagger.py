from itertools import product

import pandas
import pytest
import torch
from transformers import pipeline

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.models.schemes import Span, find_spans, write_iob2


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


def test_nothing_is_cut_from_long_input(tagger):
    sentences = [["and"] * 60_000 + ["flew", "to", "Riga", "."], [], ["http://" + "x" * 300]]
    tags = tagger.tag_words(iter(sentences))
    assert list(map(len, tags)) == [60_004, 0, 1] and tags[0][-2] != "O"


def test_a_score_is_the_probability_of_the_span(tiny):
    model, tokenizer = tiny()
    model.classifier.bias.data[2] += 3  # favours entities of several words
    text, names = "Ida flew to Riga", model.config.label_names
    inputs = tokenizer(text, return_tensors="pt")
    paths = [path for path in product(names, repeat=4) if write_iob2(find_spans(path), 4) == list(path)]
    chances = [
        (-4 * model(**inputs, labels=torch.tensor([[names.index(tag) for tag in path]])).loss).exp().item()
        for path in paths
    ]
    entities = Tagger(model, tokenizer)(text)
    assert any(" " in entity["word"] for entity in entities)
    for entity in entities:
        span = Span(
            inputs.char_to_word(entity["start"]), inputs.char_to_word(entity["end"] - 1) + 1, entity["entity_group"]
        )
        expected = sum(chance for path, chance in zip(paths, chances, strict=True) if span in find_spans(path))
        assert entity["score"] == pytest.approx(expected, abs=1e-4)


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
