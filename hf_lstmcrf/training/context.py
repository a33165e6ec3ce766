"""Fitting a trained tagger's document context."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from random import Random
from typing import Any

import numpy as np
import torch
from torch import nn

from ..models.context import DocumentContext
from ..models.crf import ChainScores, negative_log_likelihood, probabilities
from ..models.schemes import OUTSIDE, marks_spans
from ..tagging.chunks import in_chunks
from ..tagging.lattice import Encoded
from .collator import label_ids

Document = list[Mapping[str, Any]]

_SIZE, _RATE, _STEPS, _WORDS_A_STEP = 128, 1e-2, 1_600, 4_000
_FEWEST_DOCUMENTS, _MOST_PASSES = 10, 40
# The model knows its training names by heart. With this many hidden, it errs on them as it does on new text.
_WORD_DROPOUT = 0.4


def documents_to_learn_from(rows: Sequence[Mapping[str, Any]], config: Any) -> list[Document]:
    """Give the documents of several sentences, or none if they are too few or the model cannot use them."""
    grouped = defaultdict(list)
    for row in rows:
        if row.get("document_id") is not None and row["tokens"]:
            grouped[row["document_id"]].append(row)
    documents = [sentences for sentences in grouped.values() if len(sentences) > 1]
    can_use = config.char_filters and marks_spans(config.label_names) and OUTSIDE in config.label_names
    return documents if can_use and len(documents) >= _FEWEST_DOCUMENTS else []


def fit_context(model: Any, tokenizer: Any, documents: list[Document], seed: int) -> DocumentContext:
    """Give a context network for `model`, which stays as it is."""
    noisy = copy.deepcopy(model).float().train().requires_grad_(False)
    noisy.config.word_dropout = _WORD_DROPOUT
    states, batches = noisy.states, list(islice(_batches(documents, Random(seed)), _STEPS))
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(seed)
        context = DocumentContext(noisy.config.num_labels, _SIZE).to(noisy.device)
        nn.init.kaiming_uniform_(context.hidden_weight, 5**0.5)
        # The noise leaves the scores too flat, which this factor absorbs, so that the network need not.
        sharpness = torch.zeros((), device=noisy.device)
        weights = [each.requires_grad_() for each in (*context.buffers(), sharpness)]
        optimizer = torch.optim.AdamW(weights, _RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
        for batch in batches:
            rows = list(chain.from_iterable(batch))
            text = Encoded(tokenizer, [row["tokens"] for row in rows])
            with torch.no_grad():
                emissions, scores = text.score(noisy, rough=True)
                marginals = probabilities(emissions, scores, text.layout)[0]
            words = text.words(np.repeat(np.arange(len(batch)), list(map(len, batch))))
            emissions, factor = context(emissions, marginals, states, words), sharpness.exp()
            scores = ChainScores._make([*(each * factor for each in scores[:3]), scores.legal])
            gold = states.mend(label_ids(rows, noisy.config.label_names), text.layout.offsets)
            negative_log_likelihood(emissions * factor, scores, text.layout, gold, states.labels).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    for each in context.buffers():
        each.requires_grad_(False)
    return context


def _batches(documents: list[Document], random: Random) -> Iterator[list[Document]]:
    """Give lists of documents. A long document comes in parts, which bounds the time of a step."""

    def size(row: Mapping[str, Any]) -> int:
        return len(row["tokens"])

    parts = [part for document in documents for part in in_chunks(document, _WORDS_A_STEP, size)]
    for _ in range(_MOST_PASSES):
        yield from in_chunks(random.sample(parts, len(parts)), _WORDS_A_STEP, lambda part: sum(map(size, part)))
