"""The stock pipeline and the stock evaluator."""

from itertools import product

import evaluate
import pytest
import torch
from datasets import ClassLabel, Dataset, Features, List, Value
from transformers import pipeline

from hf_lstmcrf import Tagger, TaggingMetric, load_tagged
from hf_lstmcrf.evaluation.scores import score_tags
from hf_lstmcrf.models.schemes import find_spans, write_iob2

STRATEGIES = ["none", "simple", "first", "average", "max"]
TEXTS = ["Ida flew to Riga.", "", "ZOË's  [PAD] (Riga,Oslo) 1996 李明 don't", " \n", "Riga"]


def spans(entities):
    return [(each["entity_group"], each["start"], each["end"]) for each in entities]


@pytest.mark.parametrize("strategy", STRATEGIES[1:])
@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_entities_are_those_of_the_tagger(saved, strategy, batch_size):
    folder, model, tokenizer = saved()
    found = pipeline("token-classification", str(folder), aggregation_strategy=strategy)(TEXTS, batch_size=batch_size)
    assert list(map(spans, found)) == list(map(spans, Tagger(model, tokenizer)(TEXTS)))
    assert found[0] and found[2]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_one_word_entity_is_the_text_at_its_offsets(tiny, strategy):
    model, tokenizer = tiny(labels=["B-X", "B-Y"])
    pipe = pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy=strategy)
    for text in TEXTS:
        assert [(each["word"], (each["start"], each["end"])) for each in pipe(text)] == tokenizer.split_words(text)


@pytest.mark.parametrize("strategy", ["none", "first"])
@pytest.mark.parametrize("batch_size", [1, 2])
def test_batches_of_empty_strings(tiny, strategy, batch_size):
    model, tokenizer = tiny()
    pipe = pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy=strategy)
    assert pipe(["", " ", ""], batch_size=batch_size) == [[], [], []]
    assert pipe(["", "Riga"], batch_size=batch_size)[0] == pipe("") == []


def test_a_long_text_is_tagged_to_its_end(saved):
    found = pipeline("token-classification", str(saved()[0]), ignore_labels=[])("Ida flew to Riga. " * 400)
    assert len(found) == 2000


@pytest.mark.parametrize("batch_size", [1, 3])
def test_windows_with_a_stride_cover_each_word_once(tiny, batch_size):
    model, tokenizer = tiny(labels=["B-X", "B-Y"])
    tokenizer.model_max_length = 4
    pipe = pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy="first", stride=2)
    for text, found in zip(TEXTS, pipe(TEXTS, batch_size=batch_size), strict=True):
        assert [(each["word"], (each["start"], each["end"])) for each in found] == tokenizer.split_words(text)


@pytest.mark.parametrize("batch_size", [1, 2])
def test_given_words_stay_whole(tiny, batch_size):
    model, tokenizer = tiny()
    sentences = [["Ida", "flew", "Sept.", "New York", "a/b", "San José"], ["Riga"]]
    pipe = pipeline("token-classification", model, tokenizer=tokenizer, ignore_labels=[])
    found = pipe(sentences, is_split_into_words=True, batch_size=batch_size)
    assert [[each["word"] for each in words] for words in found] == sentences
    assert [[each["entity"] for each in words] for words in found] == Tagger(model, tokenizer).tag_words(sentences)


def test_tags_are_the_path_of_least_loss_on_random_chains(tiny):
    model, tokenizer = tiny(labels=["O", "B-X", "I-X"])
    names, text = model.config.label_names, "Ida flew to Riga"
    paths = [list(path) for path in product(names, repeat=4) if write_iob2(find_spans(path), 4) == list(path)]
    inputs = tokenizer(text, return_tensors="pt")
    pipe = pipeline("token-classification", model, tokenizer=tokenizer, ignore_labels=[])
    with torch.no_grad():
        for _ in range(12):
            for scores in (*model.crf.parameters(), *model.classifier.parameters()):
                scores.normal_(std=0.5)
            losses = [model(**inputs, labels=torch.tensor([list(map(names.index, path))])).loss for path in paths]
            assert [each["entity"] for each in pipe(text)] == paths[torch.stack(losses).argmin()]


def test_the_stock_evaluator_gives_our_score(trained_folder):
    tagger, rows = Tagger.from_pretrained(trained_folder), load_tagged("sample")["test"][:]
    # The evaluator joins the words with spaces, so only sentences that split back into them can agree.
    split = [[word for word, _ in tagger.tokenizer.split_words(" ".join(words))] for words in rows["tokens"]]
    words, tags = zip(
        *((a, t) for a, b, t in zip(rows["tokens"], split, rows["tags"], strict=True) if a == b), strict=True
    )
    labels = ClassLabel(names=list(tagger.model.config.label_names))
    features = Features(tokens=List(Value("string")), ner_tags=List(labels))
    data = Dataset.from_dict({"tokens": words, "ner_tags": tags}, features)
    found = evaluate.evaluator("token-classification").compute(
        tagger.model, data, metric=TaggingMetric(), tokenizer=tagger.tokenizer
    )
    assert found["f1"] == pytest.approx(score_tags(tags, tagger.tag_words(words))["f1"]) and found["f1"] > 0.5
