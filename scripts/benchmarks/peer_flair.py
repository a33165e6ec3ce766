"""An epoch of flair: frozen word vectors, BiLSTM(128) and a CRF. It runs in the peers' environment, from JSON to JSON.

This is the bare loop over ready-made sentences, without the logging and scoring of flair's own trainer.
"""

import json
import sys
from functools import partial

import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import OneHotEmbeddings
from flair.models import SequenceTagger

from .clock import Pass, seconds, with_memory

BATCH_SIZE = 32


def dictionary(items: set[str], add_unk: bool) -> Dictionary:
    made = Dictionary(add_unk)
    for item in sorted(items):
        made.add_item(item)
    return made


def time_epoch(tokens: list[list[str]], spans: list[list[tuple[int, int, str]]], warm_up: int) -> Pass:
    sentences = list(map(Sentence, tokens))
    for sentence, own in zip(sentences, spans, strict=True):
        for start, end, kind in own:
            sentence[start:end].add_label("ner", kind)
    vectors = OneHotEmbeddings(dictionary({word for words in tokens for word in words}, True), embedding_length=300)
    kinds = dictionary({kind for own in spans for *_, kind in own}, False)
    kinds.span_labels = True
    model = SequenceTagger(vectors.requires_grad_(False), kinds, "ner", hidden_size=128, reproject_embeddings=False)
    optimizer = torch.optim.SGD([each for each in model.parameters() if each.requires_grad], 0.1)

    def train(sentences: list[Sentence]) -> None:
        for start in range(0, len(sentences), BATCH_SIZE):
            loss, words = model.forward_loss(batch := sentences[start : start + BATCH_SIZE])
            (loss / words).backward()
            optimizer.step()
            optimizer.zero_grad()
            for sentence in batch:
                sentence.clear_embeddings()

    model.train()
    train(sentences[:warm_up])
    return Pass(seconds(train, sentences), sum(map(len, tokens)), torch.get_num_threads())


print(json.dumps(with_memory(partial(time_epoch, **json.load(sys.stdin)))))
