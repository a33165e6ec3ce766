"""The whole model on the kernels, against portable torch."""

import pytest
import torch

from hf_lstmcrf.models import ops

SENTENCES = [["Ida", "flew", "to", "Riga", "in", "1996", "."], ["Zoë"], [], ["to", "New York", "to"]]
SHAPES = [{}, {"num_hidden_layers": 3}, {"char_filters": 0, "learned_size": 0, "train_vectors": True}]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_weight_gets_the_gradient_of_the_portable_path(tiny, shape, monkeypatch):
    assert ops.KERNELS
    model, tokenizer = tiny(**shape)
    inputs = tokenizer(SENTENCES, is_split_into_words=True, padding=True, return_tensors="pt")
    labels = torch.randint(5, inputs["input_ids"].shape)
    found = torch.autograd.grad(model(**inputs, labels=labels).loss, list(model.parameters()))
    monkeypatch.setattr(ops, "KERNELS", {})
    expected = torch.autograd.grad(model(**inputs, labels=labels).loss, list(model.parameters()))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-5)
    assert all(gradient.abs().sum() > 0 for gradient in found)
