"""From words to the model's inputs. It needs only numpy and tokenizers, so an ONNX export carries a copy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np
from tokenizers import Tokenizer

from .spelling import spell
from .words import fold, regular, whole

PAD, UNK = "[PAD]", "[UNK]"
PAD_ID, UNK_ID = 0, 1


def number_words(words: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """Give the distinct words, and each word's place among them."""
    places: dict[str, int] = defaultdict(count().__next__)
    index = np.fromiter(map(places.__getitem__, words), np.int64)
    return list(places), index


def encode_words(tokenizer: Tokenizer, words: Sequence[str]) -> dict[str, np.ndarray]:
    """Give the model's inputs for each word, with no batch axis. It is quickest on distinct words."""
    words, find = [word if word.isascii() else whole(word) for word in words], tokenizer.token_to_id
    # Padding has id 0, so `or` also turns the word "[PAD]" into an unknown one.
    exact = [find(word) or UNK_ID for word in words]
    words = [word if word.isascii() else regular(word) for word in words]
    # An added token has no trained vector, and so comes last.
    size, find = tokenizer.get_vocab_size(with_added_tokens=False), tokenizer.model.token_to_id
    nearest = [
        number if UNK_ID < number < size else find(word.lower()) or find(fold(word)) or number
        for word, number in zip(words, exact, strict=True)
    ]
    return {"input_ids": np.array(exact, np.int64), "vector_ids": np.array(nearest, np.int64), "char_ids": spell(words)}


def pad_words(values: dict[str, np.ndarray], lengths: np.ndarray) -> dict[str, np.ndarray]:
    """Give arrays of a row a word as `(batch, length, ...)`, padded with zeros, and their `attention_mask`."""
    mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
    padded = {name: np.zeros((*mask.shape, *rows.shape[1:]), np.int64) for name, rows in values.items()}
    for name, rows in values.items():
        padded[name][mask] = rows
    return {**padded, "attention_mask": mask.astype(np.int64)}


def encode(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """Give the inputs of an exported graph for sentences, each a list of words."""
    if any(isinstance(sentence, str) for sentence in sentences):
        raise TypeError("expected each sentence as a list of words, not a str")
    distinct, index = number_words(chain.from_iterable(sentences))
    ids, lengths = encode_words(tokenizer, distinct), np.array(list(map(len, sentences)), np.int64)
    return pad_words({name: ids[name][index] for name in ("vector_ids", "char_ids")}, lengths)
