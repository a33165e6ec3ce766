"""An epoch of flair: frozen word vectors, BiLSTM(128) and a CRF. It runs in the peers' environment, from JSON to JSON.

This is the bare loop over ready-result sentences, without the logging and scoring of flair's sentence_spans trainer.
"""

import json
import sys
from functools import partial

import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import OneHotEmbeddings
from flair.models import SequenceTagger

from .timing import Timing, time_call, with_peak_memory

BATCH_SIZE = 32


def dictionary(items: set[str], add_unk: bool) -> Dictionary:
    result = Dictionary(add_unk)
    for item in sorted(items):
        result.add_item(item)
    return result


def time_epoch(tokens: list[list[str]], spans: list[list[tuple[int, int, str]]], warm_up: int) -> Timing:
    sentences = list(map(Sentence, tokens))
    for sentence, sentence_spans in zip(sentences, spans, strict=True):
        for start, end, entity_type in sentence_spans:
            sentence[start:end].add_label("ner", entity_type)
    vectors = OneHotEmbeddings(dictionary({word for words in tokens for word in words}, True), embedding_length=300)
    entity_types = dictionary({entity_type for sentence_spans in spans for *_, entity_type in sentence_spans}, False)
    entity_types.span_labels = True
    model = SequenceTagger(
        vectors.requires_grad_(False), entity_types, "ner", hidden_size=128, reproject_embeddings=False
    )
    optimizer = torch.optim.SGD([weight for weight in model.parameters() if weight.requires_grad], 0.1)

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
    return Timing(time_call(train, sentences), sum(map(len, tokens)), torch.get_num_threads())


print(json.dumps(with_peak_memory(partial(time_epoch, **json.load(sys.stdin)))))
