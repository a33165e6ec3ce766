"""Fitting the document context network of a trained tagger."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from random import Random
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from ..chunks import in_chunks
from ..models.batch import PackedBatch, context_feature_names
from ..models.crf import ChainScores, negative_log_likelihood, probabilities
from ..models.encoder import DocumentContext
from ..models.schemes import OUTSIDE, marks_spans, states_of
from .collator import label_ids

# The rows of one document's sentences, each with "tokens" and "tags".
TaggedDocument = list[Mapping[str, Any]]

_HIDDEN_SIZE = 128
_LEARNING_RATE = 1e-2
_MIN_DOCUMENTS = 10
_MAX_STEPS, _MAX_EPOCHS, _WORDS_PER_STEP = 1_600, 40, 4_000
# A word's cost grows with the square of the CRF's states. Above this many, steps are smaller and epochs fewer, by up to
# `_MAX_REDUCTION`, which leaves the number of updates as it is.
_FULL_SIZE_STATES, _MAX_REDUCTION = 64, 4
# The model has memorised its training names. With this much word dropout, it errs on them as it does on new text.
_WORD_DROPOUT = 0.4


def documents_to_learn_from(rows: Sequence[Mapping[str, Any]], config: Any) -> list[TaggedDocument]:
    """Return the documents with several sentences, or none if they are too few or the model cannot use context."""
    by_id = defaultdict(list)
    for row in rows:
        if row.get("document_id") is not None and row["tokens"]:
            by_id[row["document_id"]].append(row)
    documents = [sentences for sentences in by_id.values() if len(sentences) > 1]
    supports_context = config.char_filters and marks_spans(config.label_names) and OUTSIDE in config.label_names
    return documents if supports_context and len(documents) >= _MIN_DOCUMENTS else []


def fit_context(model: Any, tokenizer: Any, documents: list[TaggedDocument], seed: int) -> DocumentContext:
    """Train a context network with the CRF's loss, on a frozen copy of the model.

    Args:
        model: A trained tagger, which is not changed.
        tokenizer: Its tokenizer.
        documents: The result of `documents_to_learn_from`.
        seed: The seed of the initial weights, the dropout and the order of the documents.

    Returns:
        The network, for `model.set_context`.
    """
    noisy = copy.deepcopy(model).float().train().requires_grad_(False)
    noisy.config.word_dropout = _WORD_DROPOUT
    states = noisy.states
    steps = list(islice(_batches(documents, len(states.names), Random(seed)), _MAX_STEPS))
    is_main_process = not (torch.distributed.is_available() and torch.distributed.is_initialized())
    is_main_process = is_main_process or torch.distributed.get_rank() == 0
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(seed)
        context = DocumentContext(noisy.config.num_labels, _HIDDEN_SIZE).to(noisy.device)
        nn.init.kaiming_uniform_(context.hidden_weight, 5**0.5)
        # Dropout flattens the scores. A learned scale absorbs that, so that the network does not have to.
        log_scale = torch.zeros((), device=noisy.device)
        weights = [weight.requires_grad_() for weight in (*context.buffers(), log_scale)]
        optimizer = torch.optim.AdamW(weights, _LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(steps))
        hide_bar = None if is_main_process else True  # None shows it in a terminal only
        for step_documents in tqdm(steps, "Document context", unit="step", leave=False, disable=hide_bar):
            rows = list(chain.from_iterable(step_documents))
            document_ids = np.repeat(np.arange(len(step_documents)), list(map(len, step_documents)))
            batch = PackedBatch.from_sentences(tokenizer, [row["tokens"] for row in rows], document_ids)
            with torch.no_grad():
                emissions, scores, _ = noisy.emissions(batch, quantized=True)
                marginals = probabilities(emissions, scores, batch.layout)[0]
            scale = log_scale.exp()
            emissions = context(emissions, marginals, states, batch) * scale
            scores = ChainScores._make([*(score * scale for score in scores[:3]), scores.legal])
            gold = states.repair(label_ids(rows, noisy.config.label_names), batch.layout.offsets)
            negative_log_likelihood(emissions, scores, batch.layout, gold, states.state_to_label).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    for weight in context.buffers():
        weight.requires_grad_(False)
    return context


def extend_context(context: DocumentContext, old_labels: Sequence[str], labels: Sequence[str]) -> DocumentContext:
    """Return a context network for more labels. It ignores the new ones in its input, and adjusts them as it does O."""
    (old_states, old_features), (states, features) = _names(old_labels), _names(labels)
    extended = DocumentContext(len(labels), len(context.hidden_bias)).to(context.hidden_bias.device)
    shared = [name for name in old_features if name in features]
    columns = [features[name] for name in shared]
    extended.hidden_weight[:, columns] = context.hidden_weight[:, [old_features[name] for name in shared]]
    rows = [old_states.get(name, old_states[OUTSIDE, False]) for name in states]
    extended.hidden_bias = context.hidden_bias.clone()
    extended.out_weight, extended.out_bias = context.out_weight[rows], context.out_bias[rows]
    return extended


def _names(labels: Sequence[str]) -> tuple[dict[Any, int], dict[Any, int]]:
    """Return the index of each output and of each input of a context network, by names that other labels keep."""
    states: list[Any] = list(states_of(tuple(labels)).by_label(labels))
    states += range(len(states), 2 * len(labels))  # the unused ones
    features = context_feature_names(states, labels)
    return {name: index for index, name in enumerate(states)}, {name: index for index, name in enumerate(features)}


def _batches(documents: list[TaggedDocument], num_states: int, random: Random) -> Iterator[list[TaggedDocument]]:
    """Yield the documents of each step. A long document is cut into parts, which bounds a step's time and memory."""

    def num_words(row: Mapping[str, Any]) -> int:
        return len(row["tokens"])

    reduction = min(max(num_states / _FULL_SIZE_STATES, 1), _MAX_REDUCTION)
    step_size = round(_WORDS_PER_STEP / reduction)
    parts = [part for document in documents for part in in_chunks(document, step_size, num_words)]
    for _ in range(round(_MAX_EPOCHS / reduction)):
        yield from in_chunks(random.sample(parts, len(parts)), step_size, lambda part: sum(map(num_words, part)))
