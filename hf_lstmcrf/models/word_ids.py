"""From words to the model's inputs: normalisation, vocabulary ids, character ids and subword ids.

This file needs only numpy and tokenizers, and an ONNX export carries a copy of it.
"""

import hashlib
import json
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from string import ascii_letters
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .splitter import LINE_END_HYPHEN, Splitter, TextSentence, clean_text, index_words, replace_surrogates

PAD, UNK = "[PAD]", "[UNK]"
PAD_ID, UNK_ID = 0, 1

# A word's row of character ids holds its shape, its characters, an end marker, then zeros. Ids are derived from code
# points, so there is no alphabet to fit, and any character can be learned at any time.
CHAR_WIDTH = 20
NUM_CHAR_IDS = 1024
NUM_SHAPES = 10
_END_OF_WORD = chr(31)
_MAX_CHARACTERS = CHAR_WIDTH - 2
# The shapes of a word in lower case, in upper case and in title case.
CASE_SHAPES = np.array([1, 2, 3])
# Odd multipliers for 64-bit hashes of rows of ids.
HASH_MULTIPLIERS = np.random.RandomState(0).randint(0, 2**62, CHAR_WIDTH + 1, np.int64) * 2 + 1

# A word's row of piece ids has this many for each subword tokenizer. Their ids follow one another, after 0 for padding.
PIECE_WIDTH = 12
# The root mean square of a pretrained vector's components as the LSTM gets them, whatever the scale of its source.
VECTOR_RMS = 0.45
# The dimension of the embedding of a word's shape.
SHAPE_SIZE = 16
# A JSON list of those tokenizers, each as in a tokenizer.json.
SUBWORDS_NAME = "subword_tokenizers.json"
# The key of a splitter's `cuts` in tokenizer_config.json, and the stem of their file in an ONNX export.
CUTS_KEY = "word_cuts"
_MAX_CACHED_WORDS = 100_000
_PROBE = "aB" + ascii_letters

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_PLAIN_SPELLING = str.maketrans("‘’“”", "''\"\"", "\xad") | _LIGATURES
_HYPHENATED = re.compile(f"[-‐‑¬]{LINE_END_HYPHEN}")
# A word without any of these has no markup.
_MARKUP_HINT = re.compile(r"[\n\r;<\x1b‐‑]")
_DIGIT = re.compile(r"\d")


def normalize_word(word: str) -> str:
    """Return the spelling that the model sees: NFC, with straight quotes and without soft hyphens and ligatures."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).translate(_PLAIN_SPELLING)


def fold_word(word: str) -> str:
    """Return the last spelling that a vocabulary lookup tries: normalised, in lower case, with every digit as 0."""
    lower = normalize_word(word).lower()
    return lower if lower.isalpha() else _DIGIT.sub("0", lower)


def _without_markup(word: str, lookup: Callable[[str], int | None]) -> str:
    """Return a word as `clean_text` spells it. The vocabulary decides whether a hyphen at a line's end stays."""
    if len(parts := _HYPHENATED.split(word)) > 1:
        parts = [clean_text(part)[0] for part in parts]
        for spelling in ("".join(parts), "-".join(parts)):
            if lookup(spelling) or lookup(spelling.lower()):
                return spelling
        if all(len(part) > 3 and lookup(part.lower()) for part in parts):  # Moscow-based
            return "-".join(parts)
    cleaned = clean_text(word)[0].strip()
    return cleaned if len(cleaned.split()) == 1 else word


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


class _CharacterIds(dict[int, int]):
    """A table for `str.translate`. Printable ASCII keeps its codes, and all other characters are hashed above them.

    That includes the control codes, since the shapes and the end marker use their ids.
    """

    def __missing__(self, code: int) -> int:
        self[code] = code if 32 <= code < 128 else 128 + code % (NUM_CHAR_IDS - 128)
        return self[code]


_CHARACTER_IDS = _CharacterIds()


def encode_characters(words: Sequence[str]) -> np.ndarray:
    """Return the character ids `(words, CHAR_WIDTH)`. A long word keeps its first and last characters."""
    rows, half = [], _MAX_CHARACTERS // 2
    for word in words:
        letters = word if len(word) <= _MAX_CHARACTERS else word[:half] + word[-half:]
        if not (letters.isascii() and letters.isprintable()):
            letters = letters.translate(_CHARACTER_IDS)
        rows.append(f"{chr(_word_shape(word))}{letters}{_END_OF_WORD}".ljust(CHAR_WIDTH, "\0"))
    return np.frombuffer("".join(rows).encode("utf-16-le"), "<u2").astype(np.int64).reshape(-1, CHAR_WIDTH)


def caseless_hashes(char_ids: np.ndarray) -> np.ndarray:
    """Return a hash `(words,)` of each row of `char_ids` that ignores the case of A to Z."""
    letters = char_ids[:, 1:]
    return (letters + 32 * ((letters >= ord("A")) & (letters <= ord("Z")))) @ HASH_MULTIPLIERS[2:]


class SubwordTokenizer:
    """Splits words into the pieces of a transformer's tokenizer, each as if it stood after a space.

    Args:
        backend: A tokenizer that neither pads nor truncates, and has no added tokens.
    """

    def __init__(self, backend: Tokenizer) -> None:
        self.backend, self.size = backend, backend.get_vocab_size()
        self._cache: dict[str, bytes] = {}
        # The whole pipeline takes five times as long as its model. To a word of ASCII letters it usually does no more
        # than to add a prefix and perhaps lower the case, which one probe shows.
        text = backend.normalizer.normalize_str(f" {_PROBE}") if backend.normalizer else f" {_PROBE}"
        parts = backend.pre_tokenizer.pre_tokenize_str(text) if backend.pre_tokenizer else [(text, None)]
        is_simple = len(parts) == 1 and parts[0][0].endswith((_PROBE, _PROBE.lower()))
        self._prefix = parts[0][0][: -len(_PROBE)] if is_simple else None
        self._lowers = is_simple and not parts[0][0].endswith(_PROBE)

    def __reduce__(self) -> tuple:
        return type(self), (self.backend,)  # without the cache, which holds the user's words

    def split(self, words: Sequence[str]) -> list[list[int]]:
        """Return each word's piece ids. A word of ASCII letters that is itself a piece stays whole."""
        model, prefix = self.backend.model, self._prefix
        find, tokenize, encode = model.token_to_id, model.tokenize, self.backend.encode
        pieces = []
        for word in words:
            if prefix is None or not (word.isascii() and word.isalpha()):
                pieces.append(encode(" " + word, add_special_tokens=False).ids)
                continue
            text = prefix + (word.lower() if self._lowers else word)
            whole = find(text)
            pieces.append([piece.id for piece in tokenize(text)] if whole is None else [whole])
        return pieces

    def knows(self, word: str) -> bool:
        """Return whether a word has any piece other than the unknown token."""
        unknown = getattr(self.backend.model, "unk_token", None) or "<unk>"  # a Unigram model does not name its own
        return bool(
            set(self.split([normalize_word(replace_surrogates(word))])[0]) - {self.backend.token_to_id(unknown)}
        )

    def encode(self, words: Sequence[str]) -> np.ndarray:
        """Return piece ids `(words, PIECE_WIDTH)`, padded with -1. A long word keeps its first and last pieces."""
        cache, half = self._cache, PIECE_WIDTH // 2
        rows = [cache.get(word, b"") for word in words]
        missing = [index for index, row in enumerate(rows) if not row]
        if len(cache) + len(missing) > _MAX_CACHED_WORDS:
            cache.clear()
        # A word in capitals would fall into meaningless pieces. Its characters still show the case.
        spellings = [
            word.title() if word.isupper() and len(word) > 3 else word for word in map(words.__getitem__, missing)
        ]
        for index, ids in zip(missing, self.split(spellings), strict=True):
            if len(ids) > PIECE_WIDTH:  # not cached, as such a word may be of any length
                rows[index] = array("i", ids[:half] + ids[-half:]).tobytes()
            else:
                rows[index] = cache[words[index]] = array("i", ids).tobytes().ljust(4 * PIECE_WIDTH, b"\xff")
        return np.frombuffer(b"".join(rows), np.int32).reshape(len(words), PIECE_WIDTH)


def encode_pieces(tokenizers: Sequence[SubwordTokenizer], words: Sequence[str]) -> np.ndarray:
    """Return the piece ids `(words, tokenizers * PIECE_WIDTH)`, as rows of one table whose first row is padding."""
    blocks, first_id = [], 1
    for tokenizer in tokenizers:
        ids = tokenizer.encode(words)
        blocks.append(ids + 1 if first_id == 1 else (ids + first_id) * (ids >= 0))
        first_id += tokenizer.size
    return np.concatenate(blocks, axis=1, dtype=np.int64)


def read_subword_tokenizers(file: str | Path) -> tuple[SubwordTokenizer, ...]:
    """Return the tokenizers in a `SUBWORDS_NAME` file."""
    # Each entry starts with its version. Parsing the list in Python first would double the time.
    entries = re.split(r',\s*(?=\{\s*"version"\s*:\s*")', Path(file).read_text("utf-8").strip()[1:-1])
    return tuple(SubwordTokenizer(Tokenizer.from_str(entry)) for entry in entries)


def write_subword_tokenizers(file: Path, tokenizers: Sequence[SubwordTokenizer]) -> None:
    """Write a `SUBWORDS_NAME` file."""
    file.write_bytes(f"[{','.join(tokenizer.backend.to_str() for tokenizer in tokenizers)}]".encode())


def encode_words(
    tokenizer: Tokenizer, words: Sequence[str], subword_tokenizers: Sequence[SubwordTokenizer] = ()
) -> dict[str, np.ndarray]:
    """Return `input_ids` and `vector_ids` `(words,)`, and `char_ids` `(words, CHAR_WIDTH)`.

    `input_ids` are those of the exact spelling. `vector_ids` fall back to lower case, then to `fold_word`. With
    `subword_tokenizers` there are `piece_ids` too, as from `encode_pieces`.
    """
    words, lookup = [word if word.isascii() else replace_surrogates(word) for word in words], tokenizer.token_to_id
    # Padding has id 0, so `or` also turns the word "[PAD]" into an unknown one.
    input_ids = [lookup(word) or UNK_ID for word in words]
    exact_ids = input_ids
    if _MARKUP_HINT.search("".join(words)):
        words = [_without_markup(word, lookup) if _MARKUP_HINT.search(word) else word for word in words]
        exact_ids = [
            exact_id if exact_id != UNK_ID else lookup(word) or UNK_ID
            for word, exact_id in zip(words, input_ids, strict=True)
        ]
    words = [word if word.isascii() else normalize_word(word) for word in words]
    # An added token has no trained vector, so its own id is the last choice.
    base_size, lookup = tokenizer.get_vocab_size(with_added_tokens=False), tokenizer.model.token_to_id
    vector_ids = [
        exact_id if UNK_ID < exact_id < base_size else lookup(word.lower()) or lookup(fold_word(word)) or exact_id
        for word, exact_id in zip(words, exact_ids, strict=True)
    ]
    return {
        "input_ids": np.array(input_ids, np.int64),
        "vector_ids": np.array(vector_ids, np.int64),
        "char_ids": encode_characters(words),
        **({"piece_ids": encode_pieces(subword_tokenizers, words)} if subword_tokenizers else {}),
    }


def vocab_hash(tokenizer: Tokenizer, subword_tokenizers: Sequence[SubwordTokenizer]) -> str:
    """Return a hash of the words, and of any pieces, in the order of their ids. Added tokens do not change it."""
    digest = hashlib.sha256()
    for backend in (tokenizer, *(subwords.backend for subwords in subword_tokenizers)):
        ids = range(backend.get_vocab_size(with_added_tokens=False))
        digest.update(Tokenizer(backend.model).decode(ids).encode())
    return digest.hexdigest()[:16]


def check_special_tokens(tokenizer: Tokenizer, pad_token: object) -> None:
    """Raise `ValueError` unless this is a tagger's kind of tokenizer."""
    special_ids = tokenizer.model.token_to_id(PAD), tokenizer.model.token_to_id(UNK)
    if pad_token != PAD or special_ids != (PAD_ID, UNK_ID) or tokenizer.pre_tokenizer is None:
        raise ValueError(f"a tagger's tokenizer starts with {PAD} and {UNK}, and has a pre-tokenizer")


def check_vocabulary(
    tokenizer: Tokenizer, subword_tokenizers: Sequence[SubwordTokenizer], config: Mapping[str, Any], vectors: Any
) -> None:
    """Raise `ValueError` unless the tokenizers give the ids that a tagger's word vectors `(words, dim)` were made for.

    The vocabulary's hash decides. If `config` has none, any vectors beyond the tokenizer's size must be padding.
    """
    size, vocab_size = tokenizer.get_vocab_size(), config["vocab_size"]
    if config["vocab_hash"]:
        matches = vocab_hash(tokenizer, subword_tokenizers) == config["vocab_hash"]
    else:
        rows, has_gaps = vectors[size:], None in map(tokenizer.id_to_token, range(size))
        # Training moves the unknown word's vector, but the rows of `resize_token_embeddings` stay equal to each other.
        could_be_trained = config["train_vectors"] and len(rows) > 0 and (len(rows) > 1 or vocab_size % 8 == 0)
        is_padding = (rows == vectors[UNK_ID]).all() or (could_be_trained and (rows == rows[0]).all())
        matches = not has_gaps and bool(is_padding)
    if size > vocab_size or not matches or len(subword_tokenizers) != config["subword_sources"]:
        sizes = f"it has {size:,} words, and the model {vocab_size:,}"
        cause = "it has other words, or other ids for them" if size == vocab_size else sizes
        raise ValueError(f"the tokenizer is not this model's: {cause}")


def pad_words(arrays: dict[str, np.ndarray], lengths: np.ndarray) -> dict[str, np.ndarray]:
    """Return arrays `(words, ...)` as `(sentences, longest, ...)`, padded with zeros, and their `attention_mask`."""
    mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
    padded = {name: np.zeros((*mask.shape, *rows.shape[1:]), np.int64) for name, rows in arrays.items()}
    for name, rows in arrays.items():
        padded[name][mask] = rows
    return {**padded, "attention_mask": mask.astype(np.int64)}


@cache
def _exported_subword_tokenizers() -> tuple[SubwordTokenizer, ...]:
    """Return those that an export keeps beside its copy of this file."""
    file = Path(__file__).with_name(SUBWORDS_NAME)
    return read_subword_tokenizers(file) if file.exists() else ()


@cache
def _exported_cuts() -> dict[str, float]:
    """Return the splitter's cuts that an export keeps beside its copy of this file."""
    return json.loads(Path(__file__).with_name(f"{CUTS_KEY}.json").read_bytes())


def split(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[TextSentence]:
    """Split raw texts as `Tagger` does, for an exported ONNX graph.

    Args:
        tokenizer: The export's `tokenizer.json`, loaded by the tokenizers library.
        texts: The texts.

    Returns:
        Their sentences, each with the index of its `text`, its `words`, and their offsets as `starts` and `ends`.
    """
    return Splitter(tokenizer.pre_tokenizer, _exported_cuts())(texts)


def encode(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """Encode sentences for an exported ONNX graph.

    Args:
        tokenizer: The export's `tokenizer.json`, loaded by the tokenizers library.
        sentences: One list of words a sentence.

    Returns:
        `vector_ids` and `attention_mask` `(sentences, longest)`, and `char_ids` `(sentences, longest, CHAR_WIDTH)`.
        For a tagger with subword vectors, `piece_ids` too.

    Raises:
        TypeError: If a sentence is a string.
    """
    if any(isinstance(sentence, str) for sentence in sentences):
        raise TypeError("expected each sentence as a list of words, not a str")
    distinct, index = index_words(chain.from_iterable(sentences))
    ids = encode_words(tokenizer, distinct, _exported_subword_tokenizers())
    lengths = np.array(list(map(len, sentences)), np.int64)
    return pad_words({name: rows[index] for name, rows in ids.items() if name != "input_ids"}, lengths)
