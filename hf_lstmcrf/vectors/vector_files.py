"""Loading word vectors: from a saved model, from GloVe, word2vec or fastText text, or from word2vec's binary format."""

import re
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import StrictDataclassError
from tqdm.auto import tqdm

from ..data.files import archive_around, files_in, is_archive, open_bytes, open_text
from ..hub.cards import vectors_card
from ..messages import InputError, get_logger
from ..models.configuration_lstmcrf import LstmCrfConfig
from ..models.modeling_skipgram import SkipGramConfig, SkipGramModel
from ..sources import HUB_ID, is_hub_id
from ..tagging.token_classifier import model_type_of
from .subwords import import_subword_vectors

logger = get_logger(__name__)

_HUB_FILE = re.compile(
    rf"(?:hf://)?(?:(?P<type>dataset)s/)?(?P<repo>{HUB_ID.pattern})(?:@(?P<revision>[^/]+))?/(?P<file>.+)"
)
_HEADER = re.compile(r"([0-9]{1,18}) +([0-9]{1,18})")  # the number of words, and the dimension
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_SAMPLE_ROWS = 25  # that decide the dimension
_BATCH_NUMBERS = 1 << 17  # parsed at a time
_PARSER_THREADS = 3  # as many as one reading thread keeps busy
_BLOCK_BYTES = 1 << 20  # read at a time, which no binary entry may exceed
_PROGRESS_BAR: dict[str, Any] = {"desc": "Reading vectors", "unit": " words", "leave": False, "disable": None}

_NumberedLine = tuple[int, str]


def load_vectors(
    source: str | Path,
    max_words: int | None = None,
    also: Collection[str] = (),
    *,
    encoding: str | None = None,
    skip_undecodable: bool = False,
) -> SkipGramModel:
    """Load a `SkipGramModel` from a folder or the Hub, or import a vector file or an encoder's subword vectors.

    Args:
        source: A model's folder or Hub id, a file, `ARCHIVE/MEMBER`, or a file on the Hub as `hf://OWNER/REPO/FILE`.
            Files are those of GloVe, word2vec and fastText. Any other model than a `SkipGramModel` gives its input
            embeddings as subword vectors.
        max_words: Keep only this many words from the start, where the most frequent ones are. Subword vectors
            keep all their pieces.
        also: Words to keep even beyond `max_words`.
        encoding: A file's encoding, by default detected.
        skip_undecodable: Drop a word that cannot be decoded, instead of replacing its bad bytes with U+FFFD.

    Returns:
        The model. Imported from a file, it has no context vectors.

    Raises:
        InputError: If the source does not exist, or is malformed.
        OSError: If a model's files cannot be read or downloaded.
    """
    if max_words is not None and max_words < 1:
        raise InputError(f"max_words must be at least 1, not {max_words}")
    start_time = time.perf_counter()
    path = _download_hub_file(str(source)) or Path(source).expanduser()
    if path.is_dir() or not (path.exists() or archive_around(path)):
        return _truncate(_load_model(source, path), max_words, set(also))
    file, *others = files_in(path)
    if others:
        names = ", ".join(member.relative_to(path).as_posix() for member in (file, *others[:9]))
        raise InputError(f"{source} holds several files; name one as {source}/FILE: {names}")
    words, vectors = read_vectors(file, max_words, also, encoding, skip_undecodable)
    model = SkipGramModel.from_vectors(words, torch.from_numpy(vectors), origin={"method": "import", "file": file.name})
    model.card = vectors_card(model, "Word vectors", time.perf_counter() - start_time)
    return model


def _download_hub_file(name: str) -> Path | None:
    """Return the cached copy of a file on the Hub, or None if `name` is not one or starts in a local folder."""
    match = _HUB_FILE.fullmatch(name)
    if not match or Path(name.partition("/")[0]).exists():
        return None
    wanted = Path(match["file"])
    file = next(filter(is_archive, wanted.parents), wanted)
    try:
        cached = hf_hub_download(match["repo"], file.as_posix(), repo_type=match["type"], revision=match["revision"])
    except Exception as error:  # the client lets its HTTP library's own errors through
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: no such file or folder, and from the Hub: {cause}") from error
    return cached / wanted.relative_to(file)


def _load_model(source: str | Path, path: Path) -> SkipGramModel:
    """Load the folder at `path`, or else the Hub repository `source`."""
    if path.is_dir():
        if not (path / "config.json").exists():
            raise InputError(
                f"{path} is a folder with no model in it; give a folder of saved vectors, or a vector file"
            )
    elif not is_hub_id(str(source)):
        raise InputError(f"{source}: no such file or folder")
    try:
        name = path if path.is_dir() else str(source)
        if (model_type := model_type_of(name)) not in (SkipGramConfig.model_type, LstmCrfConfig.model_type):
            return import_subword_vectors(name, model_type)
        model = SkipGramModel.from_pretrained(name)
        if len(model.words) != model.config.vocab_size:
            raise ValueError(f"it has {len(model.words):,} words but {model.config.vocab_size:,} vectors")
    except InputError:
        raise
    except (ValueError, TypeError, StrictDataclassError) as error:  # how transformers rejects a config
        raise InputError(f"{source}: {error}") from error
    return model


def _truncate(model: SkipGramModel, max_words: int | None, also: set[str]) -> SkipGramModel:
    """Return a model of the first `max_words` words and those in `also`."""
    if max_words is None or max_words >= len(model.words) or model.subword_tokenizer is not None:
        return model
    rows = [row for row, word in enumerate(model.words) if row < max_words or word in also]
    context = model.context_embeddings
    return SkipGramModel.from_vectors(
        [model.words[row] for row in rows],
        model.vectors[rows],
        context_vectors=None if context is None else context.weight.detach()[rows],
        counts=None if context is None else model.counts[rows],
        origin=model.config.origin,
    )


def read_vectors(
    path: Path,
    max_words: int | None = None,
    also: Collection[str] = (),
    encoding: str | None = None,
    skip_undecodable: bool = False,
) -> tuple[list[str], np.ndarray]:
    """Return a file's words and their float32 vectors `(words, dim)`. The arguments are those of `load_vectors`."""
    vocabulary = _VocabularyBuilder(max_words, set(also), skip_undecodable)
    with open_bytes(path) as raw:
        if _is_binary(path, raw):
            vectors = _read_binary(path, raw, vocabulary, encoding or "utf-8")
        else:
            with open_text(path if raw.seekable() else raw, encoding) as file:
                vectors = _read_text(path, file, vocabulary)
    vocabulary.warn(path)
    if not vocabulary.words:
        raise InputError(f"{path} holds no vectors")
    return list(vocabulary.words), vectors


class _VocabularyBuilder:
    """Decides which of a file's words are kept, and counts the duplicate and undecodable ones."""

    def __init__(self, max_words: int | None, also: set[str], skip_undecodable: bool) -> None:
        self.words: dict[str, None] = {}  # an ordered set
        self.also, self.is_full = also, False
        self._max_words, self._skip_undecodable = max_words, skip_undecodable
        self._duplicates = 0
        self._undecodable: list[tuple[int, str]] = []

    def add(self, word: str, entry: int) -> bool:
        """Return whether to keep the vector of the file's `entry`th word. Undecodable bytes come as lone surrogates."""
        if self.is_full and word not in self.also:
            return False
        if not word.isascii() and (repaired := re.sub("[\udc80-\udcff]+", "\ufffd", word)) != word:
            word = repaired
            self._undecodable.append((entry, word))
            if self._skip_undecodable:
                return False
        if word in self.words:
            self._duplicates += 1
            return False
        self.words[word] = None
        self.is_full |= len(self.words) == self._max_words
        return True

    def warn(self, path: Path) -> None:
        """Log what could not be kept as it was."""
        if self._duplicates:
            logger.warning("%s: %d rows repeat an earlier word, which keeps its first vector", path, self._duplicates)
        if self._undecodable:
            kept = "kept, with \ufffd for the bad bytes (--skip-undecodable drops them)"
            message = "%s: words that cannot be decoded: %d, first entry %d, %r. They are %s"
            outcome = "skipped" if self._skip_undecodable else kept
            logger.warning(message, path, len(self._undecodable), *self._undecodable[0], outcome)


def _is_binary(path: Path, file: Any) -> bool:
    """Tell the format by content, since file names are no guide. A pipe cannot be read twice, and counts as text."""
    if not file.seekable():
        return False
    start = file.read(_BLOCK_BYTES)
    file.seek(0)
    if start.startswith(_FASTTEXT_MAGIC):
        raise InputError(f"{path} is a whole fastText model; give the .vec file that goes with it")
    first_line, _, rest = start.decode("latin-1").partition("\n")
    if not (header := _HEADER.fullmatch(first_line.strip(" \t\r"))):
        return False
    # One number is no proof of text: binary data can spell a digit and a line end by chance.
    _, first_row = next(_numbered_lines(rest.split("\n")), (0, ""))
    return _count_trailing_numbers(first_row) < min(int(header[2]), 3) and bool(re.search(r"[^\s!-~]", rest))


def _read_binary(path: Path, file: BinaryIO, vocabulary: _VocabularyBuilder, encoding: str) -> np.ndarray:
    """Read a header, then entries of a word, a space, little-endian float32s and an optional line end."""
    num_words, dim = map(int, file.readline().split())
    data, buffer, position = bytearray(), b"", 0
    for entry in tqdm(range(1, num_words + 1), **_PROGRESS_BAR):
        while (space := buffer.find(b" ", position)) < 0 or (end := space + 1 + 4 * dim) > len(buffer):
            if len(buffer) - position > _BLOCK_BYTES or not (block := file.read(_BLOCK_BYTES)):
                raise InputError(f"{path}: the header promises {num_words:,} words, but entry {entry:,} is cut short")
            buffer, position = buffer[position:] + block, 0
        try:
            word = buffer[position:space].lstrip(b"\n").decode(encoding, "surrogateescape")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path}: entry {entry:,} cannot be read as {encoding}: {error}") from error
        if vocabulary.add(word, entry):
            data += buffer[space + 1 : end]
        position = end
        if vocabulary.is_full and not vocabulary.also:
            break
    else:
        if (buffer[position:] + file.read(_BLOCK_BYTES)).strip():
            raise InputError(f"{path}: more follows the header's {num_words:,} words; does a word hold a space?")
    vectors = np.frombuffer(data, "<f4").reshape(-1, dim)
    if len(bad_rows := np.flatnonzero(~np.isfinite(vectors.sum(1, np.float64)))):
        word = list(vocabulary.words)[bad_rows[0]]
        raise InputError(f"{path}: the vector of {word!r} holds something other than finite numbers")
    return vectors


def _read_text(path: Path, file: Any, vocabulary: _VocabularyBuilder) -> np.ndarray:
    """Read an optional header, then rows of a word and its numbers."""
    file.reconfigure(errors="surrogateescape")
    lines = _numbered_lines(tqdm(file, **_PROGRESS_BAR))
    sample = list(islice(lines, _SAMPLE_ROWS))
    num_words, dim = _infer_shape(path, sample)
    rows = chain(sample if num_words is None else sample[1:], lines)
    return _parse_in_parallel(path, _select_rows(path, rows, num_words, dim, vocabulary), dim)


def _numbered_lines(file: Iterable[str]) -> Iterator[_NumberedLine]:
    """Yield the non-empty lines, with tabs turned into spaces."""
    # Only spaces and tabs separate: GloVe has words that contain other whitespace, or consist of it.
    for number, line in enumerate(file, 1):
        if line := line.strip(" \t\r\n"):
            yield number, line.replace("\t", " ") if "\t" in line else line


def _split_fields(line: str) -> list[str]:
    return [field for field in line.split(" ") if field]


def _count_trailing_numbers(line: str) -> int:
    """Return how many numbers end a row. The first field is a word, whatever it looks like."""
    fields = _split_fields(line)[:0:-1]
    return next((count for count, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))


def _infer_shape(path: Path, sample: list[_NumberedLine]) -> tuple[int | None, int]:
    """Return the header's number of words, or None without a header, and the dimension."""
    header = _HEADER.fullmatch(sample[0][1]) if sample else None
    counts = [_count_trailing_numbers(line) for _, line in sample[bool(header) :]]
    if not counts:
        raise InputError(f"{path} holds no vectors")
    if not (dim := mode(counts)):
        raise InputError(f"{path} is not a text file of vectors, with a word and its numbers on each line")
    if header is None:
        return None, dim
    num_words, header_dim = map(int, header.groups())
    if not header_dim or header_dim not in (dim, min(counts)):
        raise InputError(f"{path}, line {sample[0][0]}: the header gives {header_dim} numbers a word, not {dim}")
    return num_words, header_dim


def _select_rows(
    path: Path, lines: Iterator[_NumberedLine], num_words: int | None, dim: int, vocabulary: _VocabularyBuilder
) -> Iterator[_NumberedLine]:
    """Add the wanted words to `vocabulary`, and yield their vectors as text with single spaces."""
    also_first_fields = {word.partition(" ")[0] for word in vocabulary.also}
    num_rows = 0
    for number, line in lines:
        num_rows += 1
        if vocabulary.is_full and not also_first_fields:
            return
        if vocabulary.is_full and line[: line.find(" ")] not in also_first_fields:
            continue
        word, _, values = line.partition(" ")
        if values.count(" ") != dim - 1:  # a word with spaces, repeated spaces, or a malformed row
            fields = _split_fields(line)
            # Without a header, a decimal before the vector is more likely one number too many than part of a word.
            if len(fields) <= dim or (
                num_words is None and "." in fields[-dim - 1] and _count_trailing_numbers(line) > dim
            ):
                raise InputError(
                    f"{path}, line {number}: expected {dim} numbers, found {_count_trailing_numbers(line)}"
                )
            word, values = " ".join(fields[:-dim]), " ".join(fields[-dim:])
        if vocabulary.add(word, num_rows):
            yield number, values
    if num_words not in (None, num_rows):
        raise InputError(f"{path}: the header promises {num_words:,} words, but the file has {num_rows:,}")


def _parse_in_parallel(path: Path, rows: Iterator[_NumberedLine], dim: int) -> np.ndarray:
    """Return the rows as `(rows, dim)`. Arrow parses them on other threads, without the GIL, while this one reads."""
    data = bytearray()  # grows in place, whereas concatenating batches would hold the table twice
    pending: deque[Future[np.ndarray]] = deque()
    with ThreadPoolExecutor(min(_PARSER_THREADS, pa.cpu_count())) as pool:
        while batch := list(islice(rows, _BATCH_NUMBERS // dim + 1)):
            pending.append(pool.submit(_parse_batch, path, batch))
            if len(pending) > 2 * _PARSER_THREADS:
                data += pending.popleft().result().data
        for future in pending:
            data += future.result().data
    return np.frombuffer(data, np.float32).reshape(-1, dim)


def _parse_batch(path: Path, rows: list[_NumberedLine]) -> np.ndarray:
    """Return the rows' numbers as one flat float32 array."""
    try:
        values = pc.split_pattern(pa.array([text for _, text in rows]), " ").flatten().cast(pa.float32()).to_numpy()
        if np.isfinite(values).all():
            return values
    except (pa.ArrowInvalid, UnicodeError):
        pass
    if len(rows) == 1:
        raise InputError(f"{path}, line {rows[0][0]}: the vector holds something other than finite numbers")
    return np.concatenate([_parse_batch(path, [row]) for row in rows])  # row by row, to name the bad line
