"""A tagger that is ready to train on some data: new, from word vectors, or adapted from a trained one."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from itertools import chain
from os import PathLike
from typing import Any

import torch
from datasets import Dataset
from torch import nn

from ..data.labels import label_names
from ..data.plain_text import TextSource
from ..data.splitter_fitting import splitter_for
from ..hub.cards import record_base, record_vectors
from ..messages import InputError, get_logger
from ..models.configuration_lstmcrf import LstmCrfConfig
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.splitter import Splitter
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import UNK_ID
from ..tagging.tagger import Tagger
from .context_fitting import extend_context
from .embedding_tables import (
    EmbeddingTables,
    VectorSource,
    count_entries,
    list_sources,
    load_source,
    repeated_entries,
    train_skipgram,
)
from .recipe import MAX_WORDS

logger = get_logger(__name__)


def build_tagger(
    train: Dataset,
    vectors: VectorSource | Sequence[VectorSource] | None = None,
    *,
    corpus: Sequence[str | PathLike] | str | PathLike = (),
    max_words: int = MAX_WORDS,
    **config: Any,
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Build an untrained tagger for a split from `load_tagged`.

    Args:
        train: The training split. No other split feeds the vocabulary.
        vectors: One source or several: a `SkipGramModel`, its folder or Hub id, a vector file, or an encoder such as
            "FacebookAI/roberta-base" for its subword vectors.
        corpus: Plain text. With it, or without `vectors`, skip-gram vectors are trained on this text and that of
            `train`, with a seed from torch's generator.
        max_words: How many of the vectors' first words to keep, beside those of `train`.
        **config: Fields of `LstmCrfConfig`.

    Returns:
        The model and its tokenizer.

    Raises:
        InputError: If the vectors or the corpus cannot be read.
        TypeError: If `config` has an unknown name.
    """
    corpus = [corpus] if isinstance(corpus, str | PathLike) else corpus
    columns, config = train[:], config | {"max_words": max_words}
    return build_from_sentences(columns["tokens"], label_names(train), splitter_for(columns), vectors, corpus, **config)


def build_from_sentences(
    sentences: Sequence[Sequence[str]],
    labels: Sequence[str],
    splitter: Splitter,
    vectors: VectorSource | Sequence[VectorSource] | None,
    corpus: Sequence[TextSource],
    *,
    max_words: int,
    **config: Any,
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Do the work of `build_tagger`, for sentences whose tags need not be known yet."""
    if unknown := sorted(set(config) - {field.name for field in fields(LstmCrfConfig)}):
        raise TypeError(f"LstmCrfConfig has no setting {', '.join(unknown)}")
    counts, given = Counter(chain.from_iterable(sentences)), list_sources(vectors)
    sources: list[tuple[Any, Any]] = [(load_source(source, counts, max_words), source) for source in given]
    if corpus or not given:
        sources.append((train_skipgram(sentences, corpus, splitter), None))
    tables = EmbeddingTables([model for model, _ in sources], counts, max_words)
    if config.get("train_vectors") and not tables.word_vectors.shape[1]:
        raise InputError("--train-vectors needs vectors of whole words: subword vectors stay frozen")

    shape = {"vector_size": tables.word_vectors.shape[1], "learned_words": tables.learned_words}
    if tables.subword_tokenizers:
        shape["num_pieces"], shape["piece_size"] = tables.piece_vectors.shape
        shape["subword_sources"] = len(tables.subword_tokenizers)
    model = LstmCrfForTokenClassification(LstmCrfConfig(id2label=dict(enumerate(labels)), **shape, **config))
    model.set_input_embeddings(nn.Embedding.from_pretrained(tables.word_vectors))
    if model.encoder.pieces is not None:
        model.encoder.pieces.assign(tables.piece_vectors)
    record_vectors(model, sources)
    model.tokenizer = LstmCrfTokenizer.from_words(tables.words, splitter, tables.subword_tokenizers)
    return model, model.tokenizer


def adapt_tagger(
    base: str | PathLike | Tagger, train: Dataset, *, keep_labels: bool = False, **config: Any
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Copy a trained tagger, and make it ready to fine-tune on a split from `load_tagged`.

    The labels become those of `train`; any that the base has too keep their weights. Each word that `train` has
    twice or more gets a learned vector, which starts as what the base had for that word.

    Args:
        base: A folder, a Hub id or a `Tagger`.
        train: The training split.
        keep_labels: Keep the base's labels, document context and word splitting, and add the new labels after them.
            The model forgets a label that the data lacks, unless `train_tagger` rehearses it.
        **config: `dropout` and `word_dropout`, the fields of `LstmCrfConfig` that do not shape a weight.

    Returns:
        The model and its tokenizer.

    Raises:
        InputError: If `config` has another field.
    """
    if fixed := sorted(config.keys() - {"dropout", "word_dropout"}):
        raise InputError(f"only dropout and word_dropout can change in a trained tagger, not {', '.join(fixed)}")
    tagger = copy.deepcopy(base) if isinstance(base, Tagger) else Tagger.from_pretrained(base)
    model, old_tokenizer = tagger.model, tagger.tokenizer
    model.config.update({**config, "temperature": 1.0})
    labels, context, splitter = label_names(train), model.context, splitter_for(train[:])
    old_labels = model.config.label_names
    if keep_labels:
        labels = list(dict.fromkeys([*old_labels, *labels]))
        splitter = Splitter(old_tokenizer.splitter.pre_tokenizer, splitter.cuts | old_tokenizer.splitter.cuts)
    if dropped := sorted(set(old_labels) - set(labels)):
        logger.warning(f"Without --keep-labels, the labels that the data lacks are dropped: {', '.join(dropped)}")
    if added := sorted(set(labels) - set(old_labels)):
        logger.info(f"New labels: {', '.join(added)}")
    model.set_labels(labels)
    if context is not None and keep_labels:
        model.set_context(extend_context(context, old_labels, labels))
    elif context is not None and model.context is None:
        logger.warning("The model's document context is for its old labels, and is dropped; documents teach it anew")

    old_ids = old_tokenizer.get_vocab()
    old_words = sorted(old_ids, key=old_ids.__getitem__)
    counts = Counter(chain.from_iterable(train[:]["tokens"]))
    repeated = repeated_entries(count_entries(counts, old_tokenizer))
    learned = list(dict.fromkeys([*old_words[: model.config.learned_words], *repeated]))
    words = list(dict.fromkeys([*learned, *old_words]))
    logger.info(f"{len(words) - len(old_words):,} words are new to the model")

    rows = torch.tensor([old_ids.get(word, UNK_ID) for word in words], device=model.device)
    model.select_vocabulary_rows(rows)
    if (table := model.encoder.learned) is not None:
        learned_rows = rows[: len(learned)].masked_fill(rows[: len(learned)] >= table.num_embeddings, UNK_ID)
        model.encoder.learned = nn.Embedding.from_pretrained(table.weight.detach()[learned_rows], freeze=False)
    model.config.learned_words = len(learned)
    model.tokenizer = LstmCrfTokenizer.from_words(words, splitter, old_tokenizer.subword_tokenizers)
    if not keep_labels and model.tokenizer.splitter != old_tokenizer.splitter:
        logger.warning("Raw text will be split into words as the new data is, which differs from the model's rule")
    record_base(model)
    return model, model.tokenizer
