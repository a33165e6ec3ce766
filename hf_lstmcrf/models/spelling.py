"""A word's characters as a row of ids. There is no alphabet to fit, so any character can be learned at any time."""

from collections.abc import Sequence

import numpy as np

# A row is: the word's shape, its characters, END, then zeros.
WIDTH = 20
ALPHABET = 1024
SHAPES = 10
END = 31
_ROOM = WIDTH - 2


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
    other = (points >= 128) | ((points < 32) & (np.arange(_ROOM) < lengths[:, None]))
    ids[:, 1:-1][other] = 128 + points[other] % (ALPHABET - 128)
    ids[np.arange(len(cut)), lengths + 1] = END
    return ids
