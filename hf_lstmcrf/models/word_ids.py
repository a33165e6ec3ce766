"""From words to the model's inputs: normalisation, vocabulary ids and character ids.

This file needs only numpy and tokenizers, and an ONNX export carries a copy of it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np
from tokenizers import Tokenizer

PAD, UNK = "[PAD]", "[UNK]"
PAD_ID, UNK_ID = 0, 1

# A word's row of character ids holds its shape, its characters, an end marker, then zeros. Ids are derived from code
# points, so there is no alphabet to fit, and any character can be learned at any time.
CHAR_WIDTH = 20
NUM_CHAR_IDS = 1024
NUM_SHAPES = 10
_END_OF_WORD = 31
_MAX_CHARACTERS = CHAR_WIDTH - 2
# The shapes of a word in lower case, in upper case and in title case.
CASE_SHAPES = np.array([1, 2, 3])
# Odd multipliers for 64-bit hashes of rows of ids.
HASH_MULTIPLIERS = np.random.RandomState(0).randint(0, 2**62, CHAR_WIDTH + 1, np.int64) * 2 + 1

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"", "\xad")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DIGIT = re.compile(r"\d")


def replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each lone surrogate, which JSON allows but the tokenizers library refuses."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def normalize_word(word: str) -> str:
    """Return the spelling that the model sees: NFC, with straight quotes and without soft hyphens."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).translate(_STRAIGHT_QUOTES)


def fold_word(word: str) -> str:
    """Return the last spelling that a vocabulary lookup tries: normalised, in lower case, with every digit as 0."""
    lower = normalize_word(word).lower()
    return lower if lower.isalpha() else _DIGIT.sub("0", lower)


def index_words(words: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct words in the order of their first occurrence, and each word's index among them."""
    indices: dict[str, int] = defaultdict(count().__next__)
    index = np.fromiter(map(indices.__getitem__, words), np.int64)
    return list(indices), index


def _word_shape(word: str) -> int:
    """Return a word's shape: 1 to 4 for letters only, 5 to 7 for letters among other characters, else 8 or 9."""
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
    """Return the character ids `(words, CHAR_WIDTH)`. A long word keeps its first and last characters."""
    half = _MAX_CHARACTERS // 2
    shortened = [word if len(word) <= _MAX_CHARACTERS else word[:half] + word[-half:] for word in words]
    code_points = np.array(shortened, f"U{_MAX_CHARACTERS}").view(np.uint32).reshape(len(words), _MAX_CHARACTERS)
    lengths = np.fromiter(map(len, shortened), np.int64, len(words))
    ids = np.zeros((len(words), CHAR_WIDTH), np.int64)
    ids[:, 0] = list(map(_word_shape, words))
    ids[:, 1:-1] = code_points
    # Printable ASCII keeps its codes. All other characters are hashed to the ids above 127, control codes too, since
    # the shapes and the end marker use their ids.
    if not ((joined := "".join(shortened)).isascii() and joined.isprintable()):
        is_hashed = (code_points >= 128) | ((code_points < 32) & (np.arange(_MAX_CHARACTERS) < lengths[:, None]))
        ids[:, 1:-1][is_hashed] = 128 + code_points[is_hashed] % (NUM_CHAR_IDS - 128)
    ids[np.arange(len(words)), lengths + 1] = _END_OF_WORD
    return ids


def caseless_hashes(char_ids: np.ndarray) -> np.ndarray:
    """Return a hash `(words,)` of each row of `char_ids` that ignores the case of A to Z."""
    letters = char_ids[:, 1:]
    return (letters + 32 * ((letters >= ord("A")) & (letters <= ord("Z")))) @ HASH_MULTIPLIERS[2:]


def encode_words(tokenizer: Tokenizer, words: Sequence[str]) -> dict[str, np.ndarray]:
    """Return `input_ids` and `vector_ids` `(words,)`, and `char_ids` `(words, CHAR_WIDTH)`.

    `input_ids` are those of the exact spelling. `vector_ids` fall back to lower case, then to `fold_word`.
    """
    words, lookup = [word if word.isascii() else replace_surrogates(word) for word in words], tokenizer.token_to_id
    # Padding has id 0, so `or` also turns the word "[PAD]" into an unknown one.
    input_ids = [lookup(word) or UNK_ID for word in words]
    words = [word if word.isascii() else normalize_word(word) for word in words]
    # An added token has no trained vector, so its own id is the last choice.
    base_size, lookup = tokenizer.get_vocab_size(with_added_tokens=False), tokenizer.model.token_to_id
    vector_ids = [
        exact_id if UNK_ID < exact_id < base_size else lookup(word.lower()) or lookup(fold_word(word)) or exact_id
        for word, exact_id in zip(words, input_ids, strict=True)
    ]
    return {
        "input_ids": np.array(input_ids, np.int64),
        "vector_ids": np.array(vector_ids, np.int64),
        "char_ids": encode_characters(words),
    }


def pad_words(arrays: dict[str, np.ndarray], lengths: np.ndarray) -> dict[str, np.ndarray]:
    """Return arrays `(words, ...)` as `(sentences, longest, ...)`, padded with zeros, and their `attention_mask`."""
    mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
    padded = {name: np.zeros((*mask.shape, *rows.shape[1:]), np.int64) for name, rows in arrays.items()}
    for name, rows in arrays.items():
        padded[name][mask] = rows
    return {**padded, "attention_mask": mask.astype(np.int64)}


def encode(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """Encode sentences for an exported ONNX graph.

    Args:
        tokenizer: The export's `tokenizer.json`, loaded by the tokenizers library.
        sentences: One list of words a sentence.

    Returns:
        `vector_ids` and `attention_mask` `(sentences, longest)`, and `char_ids` `(sentences, longest, CHAR_WIDTH)`.

    Raises:
        TypeError: If a sentence is a string.
    """
    if any(isinstance(sentence, str) for sentence in sentences):
        raise TypeError("expected each sentence as a list of words, not a str")
    distinct, index = index_words(chain.from_iterable(sentences))
    ids, lengths = encode_words(tokenizer, distinct), np.array(list(map(len, sentences)), np.int64)
    return pad_words({name: ids[name][index] for name in ("vector_ids", "char_ids")}, lengths)
