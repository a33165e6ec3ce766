"""Scores, n-best lists and constrained decoding against the enumeration of every tag sequence."""

from itertools import product

import numpy as np
import pytest
import torch

from hf_lstmcrf import Tagger
from hf_lstmcrf.models.schemes import Span, find_spans, write_iob2

WORDS = ["Ida", "flew", "to", "Riga"]


def path_probabilities(tagger, words):
    """Each well-formed sequence's probability, the likeliest first, from the training loss and the temperature."""
    names, length = tagger.model.config.label_names, len(words)
    inputs = tagger.tokenizer([words], is_split_into_words=True, return_tensors="pt")
    paths = [path for path in product(names, repeat=length) if write_iob2(find_spans(path), length) == list(path)]
    with torch.no_grad():
        losses = [tagger.model(**inputs, labels=torch.tensor([list(map(names.index, path))])).loss for path in paths]
    found = (-length * torch.stack(losses) / tagger.model.config.temperature).softmax(0).tolist()
    return sorted(zip(map(list, paths), found, strict=True), key=lambda pair: -pair[1])


@pytest.fixture(params=[1.0, 1.7])
def tagger(tiny, request):
    model, tokenizer = tiny(temperature=request.param)
    model.classifier.bias.data[2] += 3  # favours entities of several words
    return Tagger(model, tokenizer, precision="float32")


@pytest.mark.parametrize("recall_bias", [0, 2])
def test_a_score_is_the_probability_of_the_span(tagger, recall_bias):
    text, every = " ".join(WORDS), path_probabilities(tagger, WORDS)
    entities = tagger(text, recall_bias=recall_bias)
    assert any(" " in entity["word"] for entity in entities)
    for entity in entities:
        span = Span(text.count(" ", 0, entity["start"]), text.count(" ", 0, entity["end"]) + 1, entity["entity_group"])
        assert entity["score"] == pytest.approx(sum(p for tags, p in every if span in find_spans(tags)), abs=1e-4)


@pytest.mark.parametrize("n", [1, 7, 200])
def test_n_best_is_the_head_of_the_enumeration(tagger, n):
    sentences = [["Riga"], WORDS, [], WORDS[:2]]
    for words, found in zip(sentences, tagger.n_best(sentences, n), strict=True):
        expected = path_probabilities(tagger, words)[:n] if words else [([], 1)]
        assert [tags for tags, _ in found] == [tags for tags, _ in expected]
        assert [p for _, p in found] == pytest.approx([p for _, p in expected], abs=1e-4)


@pytest.mark.parametrize("fixed", [[None, "O", None, None], [None, None, "I-PER", None], ["B-PER", None, None, "O"]])
def test_fixed_tags_give_the_best_sequences_that_have_them(tagger, fixed):
    agreeing = [
        pair
        for pair in path_probabilities(tagger, WORDS)
        if all(a in (None, b) for a, b in zip(fixed, pair[0], strict=True))
    ]
    assert tagger.tag_words([WORDS], fixed=[fixed]) == [agreeing[0][0]]
    second = tagger.n_best([WORDS], 2, fixed=[fixed])[0][1]
    assert second == (agreeing[1][0], pytest.approx(agreeing[1][1] / sum(p for _, p in agreeing), abs=1e-4))


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [
        ([["O", "I-PER"]], "I-PER cannot follow O"),
        ([["O", "B-DRUG"]], "no label 'B-DRUG'"),
        ([["O"]], "one tag name or None a word"),
        ([[0, 1]], "one tag name or None a word"),
        ([["O", "O"], ["O"]], "more rows"),
    ],
)
def test_bad_fixed_tags_are_refused(tiny, fixed, cause):
    with pytest.raises(ValueError, match=cause):
        Tagger(*tiny()).tag_words([WORDS[:2]], fixed=fixed)


@pytest.mark.parametrize("bias", [-3, -0.5, 0.5, 3])
def test_recall_bias_is_a_price_on_each_word_outside(tagger, bias):
    expected = max(path_probabilities(tagger, WORDS), key=lambda pair: np.log(pair[1]) - bias * pair[0].count("O"))
    assert tagger.tag_words([WORDS], recall_bias=bias) == [expected[0]]


@pytest.mark.parametrize(("temperature", "scale"), [(2.0, 3), (0.7, 1)])
def test_calibration_finds_the_temperature_that_made_the_tags(tiny, temperature, scale):
    random, tagger = np.random.default_rng(0), Tagger(*tiny(temperature=temperature))
    tagger.model.classifier.weight.data *= scale
    sentences, gold = [], []
    for words in (WORDS[:3], WORDS[1:], WORDS[2:]):
        paths, weights = zip(*path_probabilities(tagger, words), strict=True)
        sentences += [words] * 1000
        gold += [paths[number] for number in random.choice(len(paths), 1000, p=np.divide(weights, sum(weights)))]
    tagger.model.config.temperature = 1.0
    tagger = Tagger(tagger.model, tagger.tokenizer)
    before = tagger.tag_words(sentences)
    assert tagger.calibrate(sentences, gold) == pytest.approx(temperature, rel=0.15)
    assert tagger.tag_words(sentences) == before


@pytest.mark.parametrize("tags", ["B-PER I-PER O B-LOC", "I-PER I-PER O I-LOC", "B-PER E-PER O S-LOC"])
def test_the_callers_own_spans_are_scored_in_any_scheme(tagger, tags):
    every = path_probabilities(tagger, WORDS)
    expected = {span: sum(p for path, p in every if span in find_spans(path)) for span in find_spans(tags.split())}
    assert dict(tagger.score_spans([WORDS], [tags.split()])[0]) == pytest.approx(expected, abs=1e-4)


def test_scoring_spans_invents_none(tagger):
    assert tagger.score_spans([WORDS], [["B-DRUG", "O", None, None]]) == [[(Span(0, 1, "DRUG"), 0)]]


def test_calibration_refuses_tags_that_do_not_line_up(tagger):
    with pytest.raises(ValueError, match="one tag name or None a word"):
        tagger.calibrate([WORDS], [["B-PER", "O"]])
