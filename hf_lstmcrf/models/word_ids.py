"""From words to the model's inputs. It needs only numpy and tokenizers, so an ONNX export carries a copy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np
from tokenizers import Tokenizer

from .splitter import fold_word, normalize_word, replace_surrogates

PAD, UNK = "[PAD]", "[UNK]"
PAD_ID, UNK_ID = 0, 1


def index_words(words: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """Give the distinct words, and each word's place among them."""
    places: dict[str, int] = defaultdict(count().__next__)
    index = np.fromiter(map(places.__getitem__, words), np.int64)
    return list(places), index


def encode_words(tokenizer: Tokenizer, words: Sequence[str]) -> dict[str, np.ndarray]:
    """Give the model's inputs for each word, with no batch axis. It is quickest on distinct words."""
    words, find = [word if word.isascii() else replace_surrogates(word) for word in words], tokenizer.token_to_id
    # Padding has id 0, so `or` also turns the word "[PAD]" into an unknown one.
    exact = [find(word) or UNK_ID for word in words]
    words = [word if word.isascii() else normalize_word(word) for word in words]
    # An added token has no trained vector, and so comes last.
    size, find = tokenizer.get_vocab_size(with_added_tokens=False), tokenizer.model.token_to_id
    nearest = [
        number if UNK_ID < number < size else find(word.lower()) or find(fold_word(word)) or number
        for word, number in zip(words, exact, strict=True)
    ]
    return {
        "input_ids": np.array(exact, np.int64),
        "vector_ids": np.array(nearest, np.int64),
        "char_ids": encode_characters(words),
    }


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
    distinct, index = index_words(chain.from_iterable(sentences))
    ids, lengths = encode_words(tokenizer, distinct), np.array(list(map(len, sentences)), np.int64)
    return pad_words({name: ids[name][index] for name in ("vector_ids", "char_ids")}, lengths)


# A word's characters as a row of ids. There is no alphabet to fit, so any character can be learned at any time.

# A row is: the word's shape, its characters, END, then zeros.
CHAR_WIDTH = 20
ALPHABET = 1024
SHAPES = 10
END = 31
_ROOM = CHAR_WIDTH - 2
# The shapes of a word in lower case, in upper case and with a capital.
CASES = np.array([1, 2, 3])
# Odd multipliers for 64-bit hashes.
MIXERS = np.random.RandomState(0).randint(0, 2**62, CHAR_WIDTH + 1, np.int64) * 2 + 1


def _shape(word: str) -> int:
    if word.isalpha():
        if word.islower():
            return 1
        if word.isupper():
            return 2
        return 3 if word.istitle() else 4
    if word.isupper():
        return 5
    if word != word.lower():
        return 6
    if word.islower():
        return 7
    return 8 if any(map(str.isdigit, word)) else 9


def encode_characters(words: Sequence[str]) -> np.ndarray:
    """Give `(words, WIDTH)` ids. A long word is known by its shape and its two ends."""
    cut = [word if len(word) <= _ROOM else word[: _ROOM // 2] + word[-_ROOM // 2 :] for word in words]
    points = np.array(cut, f"U{_ROOM}").view(np.uint32).reshape(len(cut), _ROOM)
    lengths = np.fromiter(map(len, cut), np.int64, len(cut))
    ids = np.zeros((len(cut), CHAR_WIDTH), np.int64)
    ids[:, 0] = list(map(_shape, words))
    ids[:, 1:-1] = points
    # Printable ASCII keeps its codes, and all else shares the ids above it. Control codes give way to the markers.
    if not ((joined := "".join(cut)).isascii() and joined.isprintable()):
        other = (points >= 128) | ((points < 32) & (np.arange(_ROOM) < lengths[:, None]))
        ids[:, 1:-1][other] = 128 + points[other] % (ALPHABET - 128)
    ids[np.arange(len(cut)), lengths + 1] = END
    return ids


def caseless_keys(char_ids: np.ndarray) -> np.ndarray:
    """Hash rows of `encode_characters`, so that words which differ only in the case of A to Z get the same number."""
    letters = char_ids[:, 1:]
    return (letters + 32 * ((letters >= ord("A")) & (letters <= ord("Z")))) @ MIXERS[2:]
