"""Reading word vectors: the text format of GloVe, word2vec and fastText, and the binary one of word2vec."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import smart_open
from tqdm.auto import tqdm

from ..data.files import archive_around, is_archive, open_bytes, open_text
from ..messages import InputError, get_logger

logger = get_logger(__name__)

_HEADER = re.compile(r"([0-9]+) +([0-9]+)")
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_SAMPLE = 25  # rows that decide the dimension
_BATCH = 1 << 17  # numbers parsed at a time
_PARSERS = 3  # threads that one reading thread keeps busy
_BLOCK = 1 << 20  # bytes read at a time, which no entry may exceed
_FASTTEXT = (793712314).to_bytes(4, "little")  # how its own models start
_PROGRESS: dict[str, Any] = {"desc": "Reading vectors", "unit": " words", "leave": False, "disable": None}

_Line = tuple[int, str]  # with its number in the file


def read_vectors(
    path: Path,
    max_words: int | None = None,
    also: Collection[str] = (),
    encoding: str | None = None,
    skip_undecodable: bool = False,
) -> tuple[list[str], np.ndarray]:
    """Give the first `max_words` words and any later word in `also`, with their vectors as float32 `[words, dim]`."""
    words = _Vocabulary(max_words, set(also), skip_undecodable)
    with open_bytes(path) as raw:
        if _is_binary(path, raw):
            table = _read_binary(path, raw, words, encoding or "utf-8")
        else:
            with open_text(path if raw.seekable() and not archive_around(path) else raw, encoding) as file:
                table = _read_text(path, file, words)
    words.report(path)
    if not words.kept:
        raise InputError(f"{path} holds no vectors")
    return list(words.kept), table


class _Vocabulary:
    """The words that are kept, and a count of those that could not be kept as they stood."""

    def __init__(self, limit: int | None, also: set[str], skip_undecodable: bool) -> None:
        self.kept: dict[str, None] = {}
        self.also, self.is_full = also, False
        self._limit, self._skips, self._repeated = limit, skip_undecodable, 0
        self._undecodable: list[tuple[int, str]] = []

    def add(self, word: str, entry: int) -> bool:
        """Say whether the word's vector is wanted. Its undecodable bytes come as lone surrogates."""
        if self.is_full and word not in self.also:
            return False
        if not word.isascii() and (mended := re.sub("[\udc80-\udcff]+", "\ufffd", word)) != word:
            self._undecodable.append((entry, word := mended))
            if self._skips:
                return False
        if word in self.kept:
            self._repeated += 1
            return False
        self.kept[word] = None
        self.is_full |= len(self.kept) == self._limit
        return True

    def report(self, path: Path) -> None:
        if self._repeated:
            logger.warning("%s: %d rows repeat an earlier word, which keeps its first vector", path, self._repeated)
        if self._undecodable:
            fate = "skipped" if self._skips else "kept, with \ufffd for the bad bytes (--skip-undecodable drops them)"
            message = "%s: words that cannot be decoded: %d, first entry %d, %r. They are %s"
            logger.warning(message, path, len(self._undecodable), *self._undecodable[0], fate)


def _is_binary(path: Path, file: Any) -> bool:
    """Tell by the bytes, since both formats go by every name. A pipe, which cannot be read twice, is text."""
    if not file.seekable():
        return False
    start = file.read(_BLOCK)
    file.seek(0)
    if start.startswith(_FASTTEXT):
        raise InputError(f"{path} is a whole fastText model; give the .vec file that goes with it")
    header, _, rest = start.decode("latin-1").partition("\n")
    if not (sizes := _HEADER.fullmatch(header.strip())):
        return False
    # One number is no proof of text: binary data spells a digit and a line end by chance.
    numbers = _count_numbers(next(_lines(rest.split("\n")), (0, ""))[1])
    return numbers < min(int(sizes[2]), 3) and bool(re.search(r"[^\s!-~]", rest))


def _read_binary(path: Path, file: BinaryIO, words: _Vocabulary, encoding: str) -> np.ndarray:
    """After the header, each entry is a word, a space, little-endian float32s, and perhaps a line end."""
    promised, dim = map(int, file.readline().split())
    table, block, at = bytearray(), b"", 0
    for entry in tqdm(range(1, promised + 1), **_PROGRESS):
        while (space := block.find(b" ", at)) < 0 or (end := space + 1 + 4 * dim) > len(block):
            if len(block) - at > _BLOCK or not (more := file.read(_BLOCK)):
                raise InputError(f"{path}: the header promises {promised:,} words, but entry {entry:,} is cut short")
            block, at = block[at:] + more, 0
        if words.add(block[at:space].lstrip(b"\n").decode(encoding, "surrogateescape"), entry):
            table += block[space + 1 : end]
        at = end
        if words.is_full and not words.also:
            break
    else:
        if not dim or (block[at:] + file.read(_BLOCK)).strip():
            raise InputError(f"{path}: more follows the header's {promised:,} words; does a word hold a space?")
    vectors = np.frombuffer(table, "<f4").reshape(-1, dim)
    if len(bad := np.flatnonzero(~np.isfinite(vectors.sum(1, np.float64)))):
        raise InputError(f"{path}: the vector of {list(words.kept)[bad[0]]!r} holds other than finite numbers")
    return vectors


def _read_text(path: Path, file: Any, words: _Vocabulary) -> np.ndarray:
    file.reconfigure(errors="surrogateescape")
    lines = _lines(tqdm(file, **_PROGRESS))
    sample = list(islice(lines, _SAMPLE))
    promised, dim = _layout(path, sample)
    return _parse_all(path, _rows(path, chain(sample[promised is not None :], lines), promised, dim, words), dim)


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


def _rows(path: Path, lines: Iterator[_Line], promised: int | None, dim: int, words: _Vocabulary) -> Iterator[_Line]:
    """Add the wanted words to `words`, and yield their numbers as text with single spaces."""
    openings = {word.partition(" ")[0] for word in words.also}
    found = 0
    for number, line in lines:
        found += 1
        if words.is_full and not openings:
            break
        if words.is_full and line[: line.find(" ")] not in openings:
            continue
        word, _, numbers = line.partition(" ")
        if numbers.count(" ") != dim - 1:
            fields = _fields(line)
            # With no header to say so, a decimal before the vector is more likely one number too many than a word.
            if len(fields) <= dim or (promised is None and _count_numbers(line) > dim and "." in fields[-dim - 1]):
                raise InputError(f"{path}, line {number}: expected {dim} numbers, found {_count_numbers(line)}")
            word, numbers = " ".join(fields[:-dim]), " ".join(fields[-dim:])
        if words.add(word, found):
            yield number, numbers
    else:
        if promised not in (None, found):
            raise InputError(f"{path}: the header promises {promised:,} words, but the file has {found:,}")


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
    except (pa.ArrowInvalid, UnicodeError):
        pass
    if len(rows) == 1:
        raise InputError(f"{path}, line {rows[0][0]}: the vector holds something other than finite numbers")
    return np.concatenate([_parse(path, [row]) for row in rows])  # to name the line


# Writing word vectors for other tools: word2vec's text and binary formats, and NumPy's.


_ROWS = 1024  # written at a time
_SEPARATOR = re.compile(r"[ \t\r\n]|^$")
_MISLEADING = re.compile(r"\.(np[yz]|csv|tsv|jsonl?|parquet|pt|safetensors|kv)(\.(gz|bz2|xz))?$", re.IGNORECASE)


def write_vectors(path: Path, words: Sequence[str], vectors: np.ndarray, overwrite: bool = False) -> list[Path]:
    """Write `.bin` as binary, `.npy` with the words in a file beside it, and any other name as text. Gives paths."""
    if is_archive(path) or (_MISLEADING.search(path.name) and path.suffix != ".npy"):
        raise InputError(f"{path}: this format cannot be written; use .txt or .bin, with or without .gz, or .npy")
    files = [path, path.with_suffix(".words.txt")] if path.suffix == ".npy" else [path]
    is_binary = ".bin" in map(str.lower, path.suffixes[-2:])
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder; name a file, such as vectors.txt, vectors.bin or vectors.npy")
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists; pass --overwrite to replace it")
    words, vectors = _without_spaces(words), np.ascontiguousarray(vectors, "<f4")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:  # so that a failure leaves no half of a file
        if path.suffix == ".npy":
            np.save(Path(folder, path.name), vectors)
            Path(folder, files[1].name).write_text("".join(f"{word}\n" for word in words), "utf-8")
        else:
            rows = map(np.ndarray.tobytes, vectors) if is_binary else _as_text(vectors)
            with smart_open.open(Path(folder, path.name).absolute(), "wb") as out:
                out.write(b"%d %d\n" % vectors.shape)
                out.writelines(b"%b %b\n" % (word.encode(), row) for word, row in zip(words, rows, strict=True))
        for file in files:
            Path(folder, file.name).replace(file)
    return files


def _without_spaces(words: Sequence[str]) -> list[str]:
    """Join phrases with underscores, as word2vec does, because its formats end a word at a space."""
    written, taken = list(words), set(words)
    rows = [row for row, word in enumerate(words) if _SEPARATOR.search(word)]
    for row in rows:
        word = _SEPARATOR.sub("_", words[row])
        while word in taken:
            word += "_"
        written[row] = word
        taken.add(word)
    if rows:
        logger.warning("Words with spaces: %d, such as %r, written as %r", len(rows), words[rows[0]], written[rows[0]])
    return written


def _as_text(vectors: np.ndarray) -> Iterator[bytes]:
    """Arrow writes the shortest digits that read back as the same number."""
    for start in range(0, len(vectors), _ROWS):
        numbers = pa.array(vectors[start : start + _ROWS].ravel()).cast(pa.string())
        rows = pa.FixedSizeListArray.from_arrays(numbers, vectors.shape[1]).cast(pa.list_(pa.string()))
        yield from pc.binary_join(rows, " ").cast(pa.binary()).to_pylist()
