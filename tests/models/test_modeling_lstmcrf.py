from itertools import product

import pytest
import torch

from hf_lstmcrf.models.schemes import find_spans, write_iob2

pytestmark = pytest.mark.usefixtures("either_path")

SENTENCES = [["Ida", "flew", "to", "Riga", "in", "1996", "."], ["Zoë"], [], ["to", "New York", "to"]]
SHAPES = [{}, {"num_hidden_layers": 3}, {"char_filters": 0, "learned_size": 0, "train_vectors": True}]


def encode(tokenizer, sentences, **options):
    return tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt", **options)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_sentence_scores_the_same_alone_and_in_a_wide_batch(tiny, shape, side):
    model, tokenizer = tiny(**shape)
    batch = encode(tokenizer, SENTENCES, padding_side=side, pad_to_multiple_of=16)
    logits = model(**batch).logits
    assert logits.shape == (4, 16, 5)
    for row, sentence in enumerate(SENTENCES):
        alone = model(**encode(tokenizer, [sentence])).logits[0]
        torch.testing.assert_close(logits[row, batch["attention_mask"][row].bool()], alone, rtol=0, atol=1e-5)


def test_position_ids_separate_the_sentences_of_one_row(tiny):
    model, tokenizer = tiny()
    positions = torch.tensor([[position for sentence in SENTENCES for position in range(len(sentence))]])
    joined = model(**encode(tokenizer, [[word for words in SENTENCES for word in words]]), position_ids=positions)
    batch = encode(tokenizer, SENTENCES)
    torch.testing.assert_close(joined.logits[0], model(**batch).logits[batch["attention_mask"].bool()])


def test_logits_are_the_marginals_of_the_loss_and_their_argmax_its_minimum(tiny):
    model, tokenizer = tiny()
    names, words = model.config.label_names, ["Ida", "flew", "to", "Riga"]
    paths = [path for path in product(names, repeat=4) if write_iob2(find_spans(path), 4) == list(path)]
    paths, inputs = torch.tensor([[names.index(tag) for tag in path] for path in paths]), encode(tokenizer, [words])
    with torch.no_grad():
        probabilities = torch.stack([(-4 * model(**inputs, labels=path[None]).loss).exp() for path in paths])
        logits = model(**inputs).logits[0]
    assert probabilities.sum().item() == pytest.approx(1, abs=1e-4)
    best, marginals = paths[probabilities.argmax()], torch.einsum("p,ptk->tk", probabilities, torch.eye(5)[paths])
    assert torch.equal(logits.argmax(-1), best)
    agree = marginals.argmax(-1) == best
    torch.testing.assert_close(logits.softmax(-1)[agree], marginals[agree], rtol=0, atol=1e-4)


def test_an_entity_that_opens_with_i_trains_as_if_it_opened_with_b(tiny):
    model, tokenizer = tiny()
    inputs = encode(tokenizer, [["Ida", "flew", "to", "Riga"]])
    loose, strict = (model(**inputs, labels=torch.tensor([each])).loss for each in ([4, 0, 4, 2], [3, 0, 3, 1]))
    assert loose == strict


def test_a_batch_without_labelled_words_has_no_loss(tiny):
    model, tokenizer = tiny()
    for sentences in ([[]], [["Ida", "flew"]]):
        inputs = encode(tokenizer, sentences)
        loss = model(**inputs, labels=torch.full_like(inputs["input_ids"], -100)).loss
        loss.backward()
        assert loss.item() == pytest.approx(0, abs=1e-6)


def test_dropout_drops_its_fraction_and_keeps_the_mean(tiny):
    ones = torch.ones(999, 101, requires_grad=True)
    dropped = tiny(dropout=0.3)[0].train().encoder.drop(ones)
    assert torch.equal(torch.autograd.grad(dropped.sum(), ones)[0], dropped)
    assert ((dropped[:, 1:] == 0) & (dropped[:, :-1] == 0)).float().mean().item() == pytest.approx(0.09, abs=0.005)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_word_ids_alone_are_refused(tiny):
    with pytest.raises(ValueError, match="LstmCrfTokenizer"):
        tiny()[0](input_ids=torch.tensor([[2, 3]]))


@pytest.mark.parametrize("unnamed_first", [False, True])
def test_renaming_the_labels_of_a_trained_head_changes_no_score(tiny, unnamed_first):
    names = [[f"LABEL_{number}" for number in range(3)], ["O", "B-PER", "I-PER"]]
    model, tokenizer = tiny(names[not unnamed_first])
    inputs = encode(tokenizer, SENTENCES)
    model.train()(**inputs, labels=torch.zeros_like(inputs["input_ids"]))
    before = model.eval()(**inputs).logits
    model.config.id2label = dict(enumerate(names[unnamed_first]))
    assert torch.equal(model(**inputs).logits, before)


def test_forward_does_not_write_to_the_config(tiny):
    model, tokenizer = tiny(context_size=3, temperature=2.0)
    before, inputs = model.config.to_dict(), encode(tokenizer, SENTENCES)
    for is_training in (True, False):
        model.train(is_training)(**inputs, labels=torch.zeros_like(inputs["input_ids"])).loss.backward()
    assert model.config.to_dict() == before


@pytest.mark.parametrize("name", ["labels", "vector_ids", "char_ids"])
def test_float_ids_are_refused(tiny, name):
    model, tokenizer = tiny()
    inputs = dict(encode(tokenizer, SENTENCES), labels=torch.zeros(4, 7, dtype=torch.long))
    with pytest.raises(ValueError, match=f"{name} must be integers"):
        model(**{**inputs, name: inputs[name] + 0.5})
