"""Scoring word vectors on similarity and analogy benchmarks, by gensim's rules so that the figures are comparable."""

import re
import unicodedata
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

from ..data.files import archive_around, files_in, open_text
from ..data.readers.csv_rows import read_rows
from ..messages import InputError
from ..models.modeling_skipgram import SkipGramModel

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
_FOUR_WORDS = re.compile(r"([^\s\d,]+\s+){3}[^\s\d]+")
_CANDIDATES = 5  # answers per analogy: enough to skip the question's own words in another case

_NumberedLine = tuple[int, str]
_RatedPair = tuple[str, str, float]


def score_vectors(
    model: SkipGramModel, paths: str | PathLike[str] | Iterable[str | PathLike[str]], max_words: int = 300_000
) -> dict[str, list[dict[str, Any]]]:
    """Score word vectors on files of rated word pairs and of analogies.

    Case is ignored: a word stands for its most frequent spelling. A pair or question with an unknown word is left out.

    Args:
        model: The vectors.
        paths: Files, or folders of them. Each file's kind is told from its content.
        max_words: Only this many of the model's first words count as known.

    Returns:
        The lists `similarity` and `analogies`, with one entry per file. Each has `file`, `covered` and `total`, and
        either `spearman`, or `accuracy`, `correct` and `sections`. A score that cannot be computed is None.

    Raises:
        InputError: If a file is empty or has a malformed line.
    """
    if max_words < 1:
        raise InputError(f"max_words must be at least 1, not {max_words}")
    model = SkipGramModel.from_vectors(model.words[:max_words], model.vectors[:max_words])
    spellings = {_fold_case(word): word for word in reversed(model.words)}
    scores: dict[str, list[dict[str, Any]]] = {"similarity": [], "analogies": []}
    sources = [paths] if isinstance(paths, str | PathLike) else paths
    for path in (file for source in sources for file in files_in(Path(source).expanduser())):
        lines = _read_lines(path)
        if lines[0][1].startswith(":") or _FOUR_WORDS.fullmatch(lines[-1][1]):
            kind, result = "analogies", _score_analogies(model, spellings, _parse_analogies(path, lines))
        else:
            kind, result = "similarity", _score_pairs(model, spellings, _parse_pairs(path, lines))
        scores[kind].append({"file": path.name, **result})
    return scores


def _fold_case(word: str) -> str:
    return unicodedata.normalize("NFC", word).upper()


def _read_lines(path: Path) -> list[_NumberedLine]:
    """Return the lines that are neither empty nor comments."""
    if archive := archive_around(path):
        raise InputError(f"{archive} is an archive; unpack it")
    with open_text(path) as file:
        lines = [
            (number, line.rstrip().lstrip(" "))
            for number, line in enumerate(file, 1)
            if line.strip("\n\t ,;") and not line.startswith("# ")
        ]
    if not lines:
        raise InputError(f"{path} holds no word pairs or analogies")
    return lines


def _parse_pairs(path: Path, lines: list[_NumberedLine]) -> list[_RatedPair]:
    """Return each line's two words and rating. The rating is in the first numeric column after the words."""
    delimiter = next((mark for mark in "\t;," if mark in lines[-1][1]), " ")
    # Line by line, since no cell spans lines here and a quotation mark may be a word.
    rows = [
        [cell.strip() for cell in cells]
        for number, line in lines
        for _, cells in read_rows(str(path), [line], delimiter, first_line=number, padded=True)
    ]
    columns = {index for row in rows for index, cell in enumerate(row) if cell}  # a spreadsheet may keep empty ones
    if rows[1:] and all(len(row) > 3 and row[0].isdecimal() and not _NUMBER.fullmatch(row[2]) for row in rows[1:]):
        columns.remove(0)  # row numbers, as pandas writes them
    rows = [[cell for index, cell in enumerate(row) if index in columns] for row in rows]
    rating_column = next((index for index, cell in enumerate(rows[-1]) if index >= 2 and _NUMBER.fullmatch(cell)), 2)
    pairs = []
    for (number, _), row in zip(lines, rows, strict=True):
        rating = row[rating_column] if rating_column < len(row) else ""
        is_header = number == lines[0][0] and len(rows) > 1 and rating[:1].isalpha()
        if _NUMBER.fullmatch(rating):
            pairs.append((_fold_case(row[0]), _fold_case(row[1]), float(rating.replace(",", "."))))
        elif not is_header:
            raise InputError(f"{path}, line {number}: expected two words and a score")
    return pairs


def _parse_analogies(path: Path, lines: list[_NumberedLine]) -> dict[str, list[list[str]]]:
    """Return each section's questions, as lists of four words."""
    sections: dict[str, list[list[str]]] = {}
    section = "(no section)"
    for number, line in lines:
        if line.startswith(":"):
            section = line.strip(": \t")
        elif len(words := _fold_case(line).split()) == 4:
            sections.setdefault(section, []).append(words)
        else:
            raise InputError(f"{path}, line {number}: expected four words, or ': ' and the name of a section")
    return sections


def _score_pairs(model: SkipGramModel, spellings: dict[str, str], pairs: list[_RatedPair]) -> dict[str, Any]:
    covered = [pair for pair in pairs if pair[0] in spellings and pair[1] in spellings]
    ratings = [rating for _, _, rating in covered]
    cosines = model.similarity([spellings[pair[0]] for pair in covered], [spellings[pair[1]] for pair in covered])
    is_defined = len(set(ratings)) > 1 and len(set(cosines)) > 1
    spearman = float(spearmanr(ratings, cosines).statistic) if is_defined else None
    return {"spearman": spearman, "covered": len(covered), "total": len(pairs)}


def _score_analogies(
    model: SkipGramModel, spellings: dict[str, str], sections: dict[str, list[list[str]]]
) -> dict[str, Any]:
    results = {}
    for name, questions in sections.items():
        covered = [question for question in questions if all(word in spellings for word in question)]
        a, b, c = ([spellings[question[column]] for question in covered] for column in range(3))
        correct = 0
        for (*given, expected), neighbours in zip(covered, model.analogy(a, b, c, top=_CANDIDATES), strict=True):
            answers = (_fold_case(word) for word, _ in neighbours)
            correct += expected == next((answer for answer in answers if answer not in given), None)
        results[name] = _accuracy(correct, len(covered), len(questions))
    totals = (sum(result[key] for result in results.values()) for key in ("correct", "covered", "total"))
    return {**_accuracy(*totals), "sections": results}


def _accuracy(correct: int, covered: int, total: int) -> dict[str, Any]:
    return {"accuracy": correct / covered if covered else None, "correct": correct, "covered": covered, "total": total}
