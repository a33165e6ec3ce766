"""Word vectors in the text format of GloVe, word2vec and fastText: a word and its numbers on each line."""

import logging
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from ..errors import InputError
from .text import open_text

logger = logging.getLogger(__name__)

_HEADER = re.compile(r"([0-9]+) +([0-9]+)")
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_SAMPLE = 25  # rows that decide the dimension
_BATCH = 1 << 17  # numbers parsed at a time
_PARSERS = 3  # threads that one reading thread keeps busy

_Line = tuple[int, str]  # with its number in the file


def read_vectors(
    path: Path, max_words: int | None = None, also: Collection[str] = (), encoding: str | None = None
) -> tuple[list[str], np.ndarray]:
    """Give the first `max_words` words and any later word in `also`, with their vectors as float32 `[words, dim]`."""
    words: dict[str, None] = {}
    with open_text(path, encoding) as file:
        lines = _lines(tqdm(file, desc="Reading vectors", unit=" words", unit_scale=True, leave=False, disable=None))
        sample = list(islice(lines, _SAMPLE))
        promised, dim = _layout(path, sample)
        rows = _rows(path, chain(sample[promised is not None :], lines), promised, dim, max_words, set(also), words)
        table = _parse_all(path, rows, dim)
    return list(words), table


def _lines(file: Iterable[str]) -> Iterator[_Line]:
    # Only spaces and tabs separate: GloVe has words with other white space in them, and words of nothing else.
    for number, line in enumerate(file, 1):
        if line := line.strip(" \t\r\n"):
            yield number, line.replace("\t", " ") if "\t" in line else line


def _fields(line: str) -> list[str]:
    return [field for field in line.split(" ") if field]


def _count_numbers(line: str) -> int:
    """Count the numbers that end a row. The first field is a word, whatever it looks like."""
    fields = _fields(line)[:0:-1]
    return next((count for count, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))


def _layout(path: Path, sample: list[_Line]) -> tuple[int | None, int]:
    """Give the number of words that a header promises, if there is one, and the dimension."""
    header = _HEADER.fullmatch(sample[0][1]) if sample else None
    counts = [_count_numbers(line) for _, line in sample[bool(header) :]]
    if not counts:
        raise InputError(f"{path} holds no vectors")
    if not (dim := mode(counts)):
        raise InputError(f"{path} is not a text file of vectors, with a word and its numbers on each line")
    if header and int(header[2]) not in (dim, min(counts)):
        raise InputError(
            f"{path}, line {sample[0][0]}: the header gives {header[2]} numbers a word, but rows have {dim}"
        )
    return (int(header[1]), int(header[2])) if header else (None, dim)


def _rows(
    path: Path,
    lines: Iterator[_Line],
    promised: int | None,
    dim: int,
    max_words: int | None,
    also: set[str],
    words: dict[str, None],
) -> Iterator[_Line]:
    """Add the wanted words to `words`, and yield their numbers as text with single spaces."""
    openings = {word.partition(" ")[0] for word in also}
    found = repeated = 0
    for number, line in lines:
        found += 1
        is_full = max_words is not None and len(words) >= max_words
        if is_full and not also:
            break
        if is_full and line[: line.find(" ")] not in openings:
            continue
        word, _, numbers = line.partition(" ")
        if numbers.count(" ") != dim - 1:
            fields = _fields(line)
            # With no header to say so, a decimal before the vector is more likely one number too many than a word.
            if len(fields) <= dim or (promised is None and _count_numbers(line) > dim and "." in fields[-dim - 1]):
                raise InputError(f"{path}, line {number}: expected {dim} numbers, found {_count_numbers(line)}")
            word, numbers = " ".join(fields[:-dim]), " ".join(fields[-dim:])
        if word in words:
            repeated += 1
        elif not is_full or word in also:
            words[word] = None
            yield number, numbers
    else:
        if promised not in (None, found):
            raise InputError(f"{path}: the header promises {promised:,} words, but the file has {found:,}")
    if repeated:
        logger.warning("%s: %d rows repeat an earlier word, which keeps its first vector", path, repeated)


def _parse_all(path: Path, rows: Iterator[_Line], dim: int) -> np.ndarray:
    """Parse on other threads, where Arrow needs no GIL, while this one reads on."""
    table = bytearray()  # grows in place, where joining the batches would hold the table twice
    pending: deque[Future[np.ndarray]] = deque()
    with ThreadPoolExecutor(min(_PARSERS, pa.cpu_count())) as pool:
        while batch := list(islice(rows, _BATCH // dim + 1)):
            pending.append(pool.submit(_parse, path, batch))
            if len(pending) > 2 * _PARSERS:
                table += pending.popleft().result().data
        for parsed in pending:
            table += parsed.result().data
    return np.frombuffer(table, np.float32).reshape(-1, dim)


def _parse(path: Path, rows: list[_Line]) -> np.ndarray:
    try:
        values = pc.split_pattern(pa.array([text for _, text in rows]), " ").flatten().cast(pa.float32()).to_numpy()
        if np.isfinite(values).all():
            return values
    except pa.ArrowInvalid:
        pass
    if len(rows) == 1:
        raise InputError(f"{path}, line {rows[0][0]}: the vector holds something other than finite numbers")
    return np.concatenate([_parse(path, [row]) for row in rows])  # to name the line
