"""Scores of word vectors on similarity and analogy files, by gensim's rules, so that they compare with its figures."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

from ..data.files import archive_around, files_in, open_text
from ..messages import InputError
from ..models.modeling_skipgram import SkipGramModel

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
_CANDIDATES = 5  # enough to pass over the question's own words in another case

_Line = tuple[int, str]  # with its number in the file


def score_vectors(
    model: SkipGramModel, paths: str | PathLike[str] | Iterable[str | PathLike[str]], max_words: int = 300_000
) -> dict[str, list[dict[str, Any]]]:
    """Score the first `max_words` words on files, or folders of them. Gives `similarity` and `analogies`, a row a file.

    Case is ignored: a word stands for its most frequent spelling. A pair or a question with an unknown word is left
    out of the score and of `covered`. A score that cannot be computed is None.
    """
    if max_words < 1:
        raise InputError(f"max_words must be at least 1, not {max_words}")
    model = SkipGramModel.from_vectors(model.words[:max_words], model.vectors[:max_words])
    spellings = {_key(word): word for word in reversed(model.words)}
    scores: dict[str, list[dict[str, Any]]] = {"similarity": [], "analogies": []}
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    for path in (file for given in paths for file in files_in(Path(given).expanduser())):
        if archive := archive_around(path):
            raise InputError(f"{archive} is an archive; unpack it")
        with open_text(path) as file:
            lines = [
                (at, line.rstrip().lstrip(" "))
                for at, line in enumerate(file, 1)
                if line.strip("\n\t ,;") and line[:2] != "# "
            ]
        if not lines:
            raise InputError(f"{path} holds no word pairs or analogies")
        if lines[0][1].startswith(":") or re.fullmatch(r"([^\s\d,]+\s+){3}[^\s\d]+", lines[-1][1]):
            kind, score = "analogies", _score_analogies(model, spellings, _read_analogies(path, lines))
        else:
            kind, score = "similarity", _score_pairs(model, spellings, _read_pairs(path, lines))
        scores[kind].append({"file": path.name, **score})
    return scores


def _key(word: str) -> str:
    return unicodedata.normalize("NFC", word).upper()


def _read_pairs(path: Path, lines: list[_Line]) -> list[tuple[str, str, float]]:
    """Read two words and a score. The score's column is the first one after the words that holds numbers."""
    delimiter = next((mark for mark in "\t;," if mark in lines[-1][1]), " ")
    rows = [_cells(line, delimiter) for _, line in lines]
    used = {at for row in rows for at, cell in enumerate(row) if cell}  # a spreadsheet may keep empty columns
    if rows[1:] and all(len(row) > 3 and row[0].isdecimal() and not _NUMBER.fullmatch(row[2]) for row in rows[1:]):
        used.remove(0)  # row numbers, as pandas writes them
    rows = [[cell for at, cell in enumerate(row) if at in used] for row in rows]
    column = next((at for at, cell in enumerate(rows[-1]) if at >= 2 and _NUMBER.fullmatch(cell)), 2)
    pairs = []
    for (number, _), row in zip(lines, rows, strict=True):
        score = row[column] if column < len(row) else ""
        if _NUMBER.fullmatch(score):
            pairs.append((_key(row[0]), _key(row[1]), float(score.replace(",", "."))))
        elif number != lines[0][0] or len(rows) == 1 or not score[:1].isalpha():  # else it is the header
            raise InputError(f"{path}, line {number}: expected two words and a score")
    return pairs


def _cells(line: str, delimiter: str) -> list[str]:
    """Split each line alone, so that a quotation mark that is a word cannot swallow the lines after it."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _read_analogies(path: Path, lines: list[_Line]) -> dict[str, list[list[str]]]:
    sections: dict[str, list[list[str]]] = {}
    section = "(no section)"
    for number, line in lines:
        if line.startswith(":"):
            section = line.strip(": \t")
        elif len(words := _key(line).split()) == 4:
            sections.setdefault(section, []).append(words)
        else:
            raise InputError(f"{path}, line {number}: expected four words, or ': ' and the name of a section")
    return sections


def _score_pairs(model: SkipGramModel, known: dict[str, str], pairs: list[tuple[str, str, float]]) -> dict[str, Any]:
    covered: list[Any] = [
        (known[first], known[second], gold) for first, second, gold in pairs if first in known and second in known
    ]
    first, second, gold = ([pair[column] for pair in covered] for column in range(3))
    cosines = model.similarity(first, second)
    spearman = float(spearmanr(gold, cosines).statistic) if min(len(set(gold)), len(set(cosines))) > 1 else None
    return {"spearman": spearman, "covered": len(covered), "total": len(pairs)}


def _score_analogies(
    model: SkipGramModel, known: dict[str, str], sections: dict[str, list[list[str]]]
) -> dict[str, Any]:
    def summary(correct: int, covered: int, total: int) -> dict[str, Any]:
        return {
            "accuracy": correct / covered if covered else None,
            "correct": correct,
            "covered": covered,
            "total": total,
        }

    rows = {}
    for name, questions in sections.items():
        covered = [question for question in questions if all(word in known for word in question)]
        a, b, c = ([known[question[column]] for question in covered] for column in range(3))
        correct = 0
        for (*given, answer), found in zip(covered, model.analogy(a, b, c, top=_CANDIDATES), strict=True):
            correct += answer == next((_key(word) for word, _ in found if _key(word) not in given), None)
        rows[name] = summary(correct, len(covered), len(questions))
    sums = (sum(row[key] for row in rows.values()) for key in ("correct", "covered", "total"))
    return {**summary(*sums), "sections": rows}
