"""A new tagger for a training set: its labels, its vocabulary and its word vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch import nn

from ..data.labels import label_names
from ..hub.lineage import note_vectors
from ..messages import InputError, get_logger
from ..models.configuration_lstmcrf import LstmCrfConfig
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.modeling_skipgram import SkipGramModel
from ..models.splitter import fit_word_pattern, fold_word
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import PAD, UNK, UNK_ID
from ..vectors.making import load_vectors, train_vectors
from .recipe import MAX_WORDS

logger = get_logger(__name__)

# The spread of the numbers that the LSTM gets, whatever the scale of the source.
_SPREAD = 0.45
# The narrowest window groups words by their role in a sentence rather than by topic, which is what a tagger needs.
_OWN_VECTORS: dict[str, Any] = {
    "dim": 200,
    "window": 1,
    "negatives": 10,
    "subsample": 1e-3,
    "epochs": 10,
}


def build_tagger(
    train: Dataset,
    vectors: str | Path | SkipGramModel | None = None,
    *,
    corpus: Sequence[str | Path] | str | Path = (),
    max_words: int = MAX_WORDS,
    **config: Any,
) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
    """Give an untrained tagger and its tokenizer, for a split from `load_tagged`.

    Args:
        train: The training split. No other split feeds the vocabulary.
        vectors: A `SkipGramModel`, its folder or Hub id, or a vector file. Without it, skip-gram vectors are trained
            on the text of `train` and `corpus`, with a seed from torch's generator.
        corpus: More text for those vectors.
        max_words: How many of the vectors' first words to keep, beside those of `train`.
        config: Fields of `LstmCrfConfig`.
    """
    if unknown := sorted(set(config) - {each.name for each in fields(LstmCrfConfig)}):
        raise TypeError(f"LstmCrfConfig has no setting {', '.join(unknown)}")
    sentences = train[:]["tokens"]
    counts = Counter(chain.from_iterable(sentences))
    corpus = [corpus] if isinstance(corpus, str | Path) else corpus
    given = vectors
    if vectors is None:
        vectors = _train_own_vectors(sentences, corpus)
    elif corpus:
        raise InputError("a corpus is for training new vectors: give either vectors or a corpus, not both")
    elif not isinstance(vectors, SkipGramModel):
        spellings = {spelling for word in counts for spelling in (word, word.lower(), fold_word(word))}
        vectors = load_vectors(vectors, max(max_words, 1), also=spellings)

    rows = {word: row for row, word in enumerate(vectors.words) if word not in (PAD, UNK)}
    entries = count_entries(counts, LstmCrfTokenizer.from_words(rows))
    lacking = [count for entry, count in entries.items() if entry not in rows]
    logger.info(
        f"{len(lacking):,} of {len(entries):,} distinct training words have no vector "
        f"({sum(lacking) / counts.total():.1%} of the text)"
    )
    # A word seen once and without a vector stays unknown, which teaches the model what to do with unknown words.
    learned = repeated(entries)
    others = [word for word, row in rows.items() if row < max_words or word in entries]
    words = list(dict.fromkeys([PAD, UNK, *learned, *others]))

    table = _standardise(vectors.vectors[[rows.get(word, 0) for word in words]], [word in rows for word in words])
    settings = LstmCrfConfig(
        id2label=dict(enumerate(label_names(train))),
        vector_size=table.shape[1],
        learned_words=len(learned) + 2,
        **config,
    )
    model = LstmCrfForTokenClassification(settings)
    model.set_input_embeddings(nn.Embedding.from_pretrained(table))
    note_vectors(model, vectors, given)
    model.tokenizer = LstmCrfTokenizer.from_words(words, fit_word_pattern(counts))
    return model, model.tokenizer


def count_entries(counts: Counter[str], tokenizer: LstmCrfTokenizer) -> Counter[str]:
    """Count words under the vocabulary entry that each finds, or under its folded spelling where it finds none."""
    entries: Counter[str] = Counter()
    found = tokenizer.encode_words(list(counts))["vector_ids"].tolist()
    for (word, count), number in zip(counts.items(), found, strict=True):
        entries[fold_word(word) if number == UNK_ID else tokenizer.backend_tokenizer.id_to_token(number)] += count
    return entries


def repeated(entries: Counter[str]) -> list[str]:
    """Give the entries seen twice or more, the most frequent first. Ties in their first order would quote the text."""
    return sorted((entry for entry, count in entries.items() if count > 1), key=lambda entry: (-entries[entry], entry))


def _train_own_vectors(sentences: list[list[str]], corpus: Iterable[str | Path]) -> SkipGramModel:
    seed = int(torch.randint(2**31, ()))
    min_count = 2 if sum(map(len, sentences)) > 1000 else 1
    return train_vectors([sentences, *corpus], normalise=fold_word, min_count=min_count, seed=seed, **_OWN_VECTORS)


def _standardise(table: torch.Tensor, has_vector: list[bool]) -> torch.Tensor:
    """Centre the vectors and give each the same length. A word without one gets zeros."""
    real = torch.tensor(has_vector)
    table = nn.functional.normalize(table.float() - table[real].float().mean(0), dim=1)
    return table * real[:, None] * (_SPREAD * table.shape[1] ** 0.5)
