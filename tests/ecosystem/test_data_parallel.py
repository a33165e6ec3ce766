"""DataParallel, which Trainer uses on a machine with several GPUs, on replicas that stay on the CPU."""

import sys

import pytest
import torch
from torch.nn.parallel import replicate
from transformers import AutoModel

from hf_lstmcrf.models import ops

TEXTS = ["Ida flew to Riga. Riga was cold.", "Zoë", "to Oslo", "Ida flew"]


@pytest.fixture(params=["kernels", "portable"], autouse=True)
def cpu_replicas(request, monkeypatch):
    def broadcast(tensors, devices, detach=False):
        return [[tensor.clone() for tensor in tensors] for _ in devices]

    monkeypatch.setattr(sys.modules[replicate.__module__], "_broadcast_coalesced_reshape", broadcast)
    if request.param == "portable":
        monkeypatch.setattr(ops, "KERNELS", {})


def test_replicas_give_the_gradient_of_the_whole_batch(tiny):
    model, tokenizer = tiny(dropout=0.0, word_dropout=0.0, train_vectors=True, context_size=3)
    inputs = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
    inputs["labels"] = inputs["attention_mask"] * 100 - 100
    count = inputs["attention_mask"].sum().reshape(1, 1)  # as Trainer scatters it
    replicas = replicate(model.train(), [0, 1])
    assert not list(replicas[0].parameters())
    losses = [
        replica(**{name: values.chunk(2)[index] for name, values in inputs.items()}, num_items_in_batch=count).loss
        for index, replica in enumerate(replicas)
    ]
    assert not model.has_context  # the model learns of a step that its replicas took
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (sum(losses), model(**inputs).loss))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


def test_replicas_predict_as_the_model_does(saved):
    folder, tagger, tokenizer = saved(context_size=3)
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    for model in (tagger, AutoModel.from_pretrained(folder)):
        torch.testing.assert_close(replicate(model, [0])[0](**inputs)[0], model(**inputs)[0])
