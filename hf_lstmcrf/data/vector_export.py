"""Writing word vectors for other tools: word2vec's text and binary formats, and NumPy's."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import smart_open

from ..errors import InputError
from .archives import is_archive

logger = logging.getLogger(__name__)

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
