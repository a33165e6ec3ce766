"""Fitting a trained tagger's labels and vocabulary to new data."""

import copy
from collections import Counter
from itertools import chain
from os import PathLike
from typing import Any

import torch
from datasets import Dataset
from torch import nn

from ..data.labels import label_names
from ..hub.lineage import note_base
from ..messages import InputError, get_logger
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.splitter import fit_word_pattern
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import UNK_ID
from ..tagging.tagger import Tagger
from .building import count_entries, repeated

logger = get_logger(__name__)


def adapt_tagger(
    base: str | PathLike | Tagger, train: Dataset, **config: Any
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Give a copy of a trained tagger and a tokenizer that are ready to fine-tune on a split from `load_tagged`.

    The labels become those of `train`; any that the base has too keep their weights. Each word that `train` has
    twice or more gets a vector of its own to learn, which starts as what the base had for that word.

    Args:
        base: A folder, a Hub id or a `Tagger`.
        train: The training split.
        config: `dropout` and `word_dropout`, the fields of `LstmCrfConfig` that do not shape a weight.
    """
    if fixed := sorted(config.keys() - {"dropout", "word_dropout"}):
        raise InputError(f"only dropout and word_dropout can change in a trained tagger, not {', '.join(fixed)}")
    tagger = copy.deepcopy(base) if isinstance(base, Tagger) else Tagger.from_pretrained(base)
    model, old = tagger.model, tagger.tokenizer
    model.config.update({**config, "temperature": 1.0})
    labels, known = label_names(train), model.config.label_names
    model.set_labels(labels)
    for change, names in (("New", set(labels) - set(known)), ("Dropped", set(known) - set(labels))):
        if names:
            logger.info(f"{change} labels: {', '.join(sorted(names))}")

    numbers = old.get_vocab()
    before = sorted(numbers, key=numbers.__getitem__)
    counts = Counter(chain.from_iterable(train[:]["tokens"]))
    entries = count_entries(counts, old)
    learned = list(dict.fromkeys([*before[: model.config.learned_words], *repeated(entries)]))
    words = list(dict.fromkeys([*learned, *before]))
    logger.info(f"{len(words) - len(before):,} words are new to the model")

    rows = torch.tensor([numbers.get(word, UNK_ID) for word in words])
    model.take_words(rows)
    if (table := model.encoder.learned) is not None:
        own = rows[: len(learned)].masked_fill(rows[: len(learned)] >= table.num_embeddings, UNK_ID)
        model.encoder.learned = nn.Embedding.from_pretrained(table.weight.detach()[own], freeze=False)
    model.config.learned_words = len(learned)
    tokenizer = LstmCrfTokenizer.from_words(words, fit_word_pattern(counts))
    model.tokenizer = tokenizer
    note_base(model)
    return model, tokenizer
