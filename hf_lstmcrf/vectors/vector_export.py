"""Writing word vectors for other tools: word2vec's text and binary formats, and NumPy's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.compression import compr

from ..atomic_files import staged_files
from ..data.files import compression_of, is_archive
from ..messages import InputError, get_logger

logger = get_logger(__name__)

_BATCH_ROWS = 1024  # formatted at a time
_UNWRITABLE = re.compile(r"[ \t\r\n]|^$")  # whitespace in a word, or an empty word
_UNSUPPORTED_SUFFIX = re.compile(
    r"\.(np[yz]|csv|tsv|jsonl?|parquet|pt|safetensors|kv|7z|rar)(\.(gz|bz2|xz))?$", re.IGNORECASE
)


def write_vectors(path: Path, words: Sequence[str], vectors: np.ndarray, overwrite: bool = False) -> list[Path]:
    """Write vectors to a file. If that fails, earlier files stay as they were.

    Args:
        path: `.bin` for word2vec's binary format, `.npy` for an array with the words in `NAME.words.txt`, and any other
            name for word2vec's text format. A further `.gz`, `.bz2` or `.xz` compresses word2vec's formats.
        words: The words.
        vectors: Their vectors, `(words, dim)`.
        overwrite: Whether to replace existing files.

    Returns:
        The files written.

    Raises:
        InputError: If the name suggests another format, or a file exists without `overwrite`.
        OSError: If a file cannot be written.
    """
    is_numpy = path.suffix == ".npy"
    if is_archive(path) or (_UNSUPPORTED_SUFFIX.search(path.name) and not is_numpy):
        raise InputError(f"{path}: this format cannot be written; use .txt or .bin, with or without .gz, or .npy")
    files = [path, path.with_suffix(".words.txt")] if is_numpy else [path]
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder; name a file, such as vectors.txt, vectors.bin or vectors.npy")
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists; pass --overwrite to replace it")
    words, vectors = _replace_whitespace(words), np.ascontiguousarray(vectors, "<f4")
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged_files(files, overwrite=overwrite) as staged:
        try:
            if is_numpy:
                np.save(staged[0], vectors)
                staged[1].write_text("".join(f"{word}\n" for word in words), "utf-8")
            else:
                _write_word2vec(staged[0], words, vectors)
        except OSError as error:  # NumPy's error names neither the file nor the operation
            raise OSError(f"{path} could not be written: {error}") from error
    return files


def _write_word2vec(path: Path, words: Sequence[str], vectors: np.ndarray) -> None:
    is_binary = ".bin" in map(str.lower, path.suffixes[-2:])
    rows = map(np.ndarray.tobytes, vectors) if is_binary else _format_rows(vectors)
    with path.open("wb") as raw, compr[compression_of(path)](raw, mode="wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        file.writelines(b"%b %b\n" % (word.encode(), row) for word, row in zip(words, rows, strict=True))


def _replace_whitespace(words: Sequence[str]) -> list[str]:
    """Join phrases with underscores, as word2vec does, because its formats end a word at a space. Words stay unique."""
    result, taken = list(words), set(words)
    rows = [row for row, word in enumerate(words) if _UNWRITABLE.search(word)]
    for row in rows:
        word = _UNWRITABLE.sub("_", words[row])
        while word in taken:
            word += "_"
        result[row] = word
        taken.add(word)
    if rows:
        logger.warning("Words with spaces: %d, such as %r, written as %r", len(rows), words[rows[0]], result[rows[0]])
    return result


def _format_rows(vectors: np.ndarray) -> Iterator[bytes]:
    """Yield each vector as text. Arrow writes the shortest digits that read back as the same float32."""
    for start in range(0, len(vectors), _BATCH_ROWS):
        numbers = pa.array(vectors[start : start + _BATCH_ROWS].ravel()).cast(pa.string())
        rows = pa.FixedSizeListArray.from_arrays(numbers, vectors.shape[1]).cast(pa.list_(pa.string()))
        yield from pc.binary_join(rows, " ").cast(pa.binary()).to_pylist()
