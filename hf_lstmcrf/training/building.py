"""A tagger that is ready to train on some data: new, from word vectors, or adapted from a trained one."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import chain
from os import PathLike
from typing import Any

import torch
from datasets import Dataset
from torch import nn

from ..data.labels import label_names
from ..hub.cards import note_base, note_vectors
from ..messages import InputError, get_logger
from ..models.configuration_lstmcrf import LstmCrfConfig
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.modeling_skipgram import SkipGramModel
from ..models.splitter import fit_word_pattern
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import PAD, UNK, UNK_ID, fold_word
from ..tagging.tagger import Tagger
from ..vectors.skipgram import train_vectors
from ..vectors.vector_files import load_vectors
from .recipe import MAX_WORDS

logger = get_logger(__name__)

# The root mean square of a word vector's components as the LSTM gets them, whatever the scale of the source.
_VECTOR_RMS = 0.45
# The narrowest window groups words by their role in a sentence rather than by topic, which is what a tagger needs.
_SKIPGRAM_SETTINGS: dict[str, Any] = {"dim": 200, "window": 1, "negatives": 10, "subsample": 1e-3, "epochs": 10}


def build_tagger(
    train: Dataset,
    vectors: str | PathLike | SkipGramModel | None = None,
    *,
    corpus: Sequence[str | PathLike] | str | PathLike = (),
    max_words: int = MAX_WORDS,
    **config: Any,
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Build an untrained tagger for a split from `load_tagged`.

    Args:
        train: The training split. No other split feeds the vocabulary.
        vectors: A `SkipGramModel`, its folder or Hub id, or a vector file. Without it, skip-gram vectors are trained
            on the text of `train` and `corpus`, with a seed from torch's generator.
        corpus: More text for those vectors.
        max_words: How many of the vectors' first words to keep, beside those of `train`.
        **config: Fields of `LstmCrfConfig`.

    Returns:
        The model and its tokenizer.

    Raises:
        InputError: If the vectors or the corpus cannot be read.
        TypeError: If `config` has an unknown name.
    """
    if unknown := sorted(set(config) - {field.name for field in fields(LstmCrfConfig)}):
        raise TypeError(f"LstmCrfConfig has no setting {', '.join(unknown)}")
    labels, sentences = label_names(train), train[:]["tokens"]
    counts = Counter(chain.from_iterable(sentences))
    corpus = [corpus] if isinstance(corpus, str | PathLike) else corpus
    source = vectors
    if vectors is None:
        vectors = _train_skipgram(sentences, corpus)
    elif corpus:
        raise InputError("a corpus is for training new vectors: give either vectors or a corpus, not both")
    elif not isinstance(vectors, SkipGramModel):
        spellings = {spelling for word in counts for spelling in (word, word.lower(), fold_word(word))}
        vectors = load_vectors(str(vectors), max(max_words, 1), also=spellings)

    rows = {word: row for row, word in enumerate(vectors.words) if word not in (PAD, UNK)}
    entries = _count_entries(counts, LstmCrfTokenizer.from_words(rows))
    missing = [count for entry, count in entries.items() if entry not in rows]
    logger.info(
        f"{len(missing):,} of {len(entries):,} distinct training words have no vector "
        f"({sum(missing) / counts.total():.1%} of the text)"
    )
    # A word seen once and without a vector stays unknown, which teaches the model what to do with unknown words.
    learned = _repeated(entries)
    pretrained = [word for word, row in rows.items() if row < max_words or word in entries]
    words = list(dict.fromkeys([PAD, UNK, *learned, *pretrained]))

    table = vectors.vectors[[rows.get(word, 0) for word in words]].cpu()
    table = _standardize(table, torch.tensor([word in rows for word in words]))
    shape = {"vector_size": table.shape[1], "learned_words": len(learned) + 2}
    model = LstmCrfForTokenClassification(LstmCrfConfig(id2label=dict(enumerate(labels)), **shape, **config))
    model.set_input_embeddings(nn.Embedding.from_pretrained(table))
    note_vectors(model, vectors, source)
    model.tokenizer = LstmCrfTokenizer.from_words(words, fit_word_pattern(counts))
    return model, model.tokenizer


def adapt_tagger(
    base: str | PathLike | Tagger, train: Dataset, **config: Any
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Copy a trained tagger, and make it ready to fine-tune on a split from `load_tagged`.

    The labels become those of `train`; any that the base has too keep their weights. Each word that `train` has
    twice or more gets a learned vector, which starts as what the base had for that word.

    Args:
        base: A folder, a Hub id or a `Tagger`.
        train: The training split.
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
    labels, had_context = label_names(train), model.context is not None
    if dropped := sorted(set(model.config.label_names) - set(labels)):
        logger.warning(f"The data lacks these labels of the model, which are dropped: {', '.join(dropped)}")
    if added := sorted(set(labels) - set(model.config.label_names)):
        logger.info(f"New labels: {', '.join(added)}")
    model.set_labels(labels)
    if had_context and model.context is None:
        logger.warning("The model's document context is for its old labels, and is dropped; documents teach it anew")

    old_ids = old_tokenizer.get_vocab()
    old_words = sorted(old_ids, key=old_ids.__getitem__)
    counts = Counter(chain.from_iterable(train[:]["tokens"]))
    repeated = _repeated(_count_entries(counts, old_tokenizer))
    learned = list(dict.fromkeys([*old_words[: model.config.learned_words], *repeated]))
    words = list(dict.fromkeys([*learned, *old_words]))
    logger.info(f"{len(words) - len(old_words):,} words are new to the model")

    rows = torch.tensor([old_ids.get(word, UNK_ID) for word in words], device=model.device)
    model.take_words(rows)
    if (table := model.encoder.learned) is not None:
        learned_rows = rows[: len(learned)].masked_fill(rows[: len(learned)] >= table.num_embeddings, UNK_ID)
        model.encoder.learned = nn.Embedding.from_pretrained(table.weight.detach()[learned_rows], freeze=False)
    model.config.learned_words = len(learned)
    model.tokenizer = LstmCrfTokenizer.from_words(words, fit_word_pattern(counts))
    if _word_rule(model.tokenizer) != _word_rule(old_tokenizer):
        logger.warning("Raw text will be split into words as the new data is, which differs from the model's rule")
    note_base(model)
    return model, model.tokenizer


def _word_rule(tokenizer: LstmCrfTokenizer) -> bytes:
    """Return the serialized rule by which a tokenizer splits raw text."""
    return tokenizer.backend_tokenizer.pre_tokenizer.__getstate__()


def _count_entries(counts: Counter[str], tokenizer: LstmCrfTokenizer) -> Counter[str]:
    """Count words under the vocabulary entry that each finds, or under its folded spelling where it finds none."""
    entries: Counter[str] = Counter()
    vector_ids = tokenizer.encode_words(list(counts))["vector_ids"].tolist()
    for (word, count), vector_id in zip(counts.items(), vector_ids, strict=True):
        entries[fold_word(word) if vector_id == UNK_ID else tokenizer.backend_tokenizer.id_to_token(vector_id)] += count
    return entries


def _repeated(entries: Counter[str]) -> list[str]:
    """Return the entries seen twice or more, the most frequent first.

    Ties are sorted alphabetically, so that the vocabulary's order does not leak training text.
    """
    return sorted((entry for entry, count in entries.items() if count > 1), key=lambda entry: (-entries[entry], entry))


def _train_skipgram(sentences: list[list[str]], corpus: Iterable[str | PathLike]) -> SkipGramModel:
    seed = int(torch.randint(2**31, ()))
    min_count = 2 if sum(map(len, sentences)) > 1000 else 1
    return train_vectors(
        [sentences, *corpus], normalise=fold_word, min_count=min_count, seed=seed, **_SKIPGRAM_SETTINGS
    )


def _standardize(table: torch.Tensor, has_vector: torch.Tensor) -> torch.Tensor:
    """Centre the rows of `table` `(words, dim)` and scale them to one length. A word without a vector gets zeros."""
    table = nn.functional.normalize(table.float() - table[has_vector].float().mean(0), dim=1)
    return table * has_vector[:, None] * (_VECTOR_RMS * table.shape[1] ** 0.5)
