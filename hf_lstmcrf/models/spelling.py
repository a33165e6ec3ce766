"""A word's characters as a row of ids. There is no alphabet to fit, so any character can be learned at any time."""

from collections.abc import Sequence

import numpy as np

# A row is: the word's shape, its characters, END, then zeros.
WIDTH = 20
ALPHABET = 1024
SHAPES = 10
END = 31
_ROOM = WIDTH - 2
# The shapes of a word in lower case, in upper case and with a capital.
CASES = np.array([1, 2, 3])
# Odd multipliers for 64-bit hashes.
MIXERS = np.random.RandomState(0).randint(0, 2**62, WIDTH + 1, np.int64) * 2 + 1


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


def spell(words: Sequence[str]) -> np.ndarray:
    """Give `(words, WIDTH)` ids. A long word is known by its shape and its two ends."""
    cut = [word if len(word) <= _ROOM else word[: _ROOM // 2] + word[-_ROOM // 2 :] for word in words]
    points = np.array(cut, f"U{_ROOM}").view(np.uint32).reshape(len(cut), _ROOM)
    lengths = np.fromiter(map(len, cut), np.int64, len(cut))
    ids = np.zeros((len(cut), WIDTH), np.int64)
    ids[:, 0] = list(map(_shape, words))
    ids[:, 1:-1] = points
    # Printable ASCII keeps its codes, and all else shares the ids above it. Control codes give way to the markers.
    if not ((joined := "".join(cut)).isascii() and joined.isprintable()):
        other = (points >= 128) | ((points < 32) & (np.arange(_ROOM) < lengths[:, None]))
        ids[:, 1:-1][other] = 128 + points[other] % (ALPHABET - 128)
    ids[np.arange(len(cut)), lengths + 1] = END
    return ids


def caseless_keys(char_ids: np.ndarray) -> np.ndarray:
    """Hash rows of `spell`, so that words which differ only in the case of A to Z get the same number."""
    letters = char_ids[:, 1:]
    return (letters + 32 * ((letters >= ord("A")) & (letters <= ord("Z")))) @ MIXERS[2:]
