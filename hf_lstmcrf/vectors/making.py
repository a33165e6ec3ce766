"""The two ways to word vectors: train them on text, or load them from a model or a file."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from ..data.files import archive_around, files_in, is_archive
from ..data.plain_text import TextReader, TextSource, flatten
from ..hub.cards import vectors_card
from ..messages import InputError
from ..models.modeling_skipgram import SkipGramModel
from ..sources import name_source
from .corpus import Corpus, open_corpus
from .skipgram import SkipGramRun, SkipGramSettings
from .vector_files import read_vectors

_HUB_FILE = re.compile(r"(?:hf://)?(?:(dataset)s/)?(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?/(.+)")
_FILE_SUFFIXES = {".txt", ".vec", ".bin", ".gz", ".bz2", ".xz", ".zip", ".zst"}
# A small corpus gets more epochs by default, up to about this many words in all.
_ENOUGH_WORDS, _FEWEST_EPOCHS, _MOST_EPOCHS = 20_000_000, 5, 50


def train_vectors(
    *corpus: TextSource,
    base: str | Path | SkipGramModel | None = None,
    dim: int | None = None,
    window: int = 5,
    negatives: int = 5,
    epochs: int | None = None,
    learning_rate: float = 0.05,
    min_count: int = 5,
    max_words: int | None = None,
    subsample: float = 1e-4,
    lowercase: bool = False,
    normalise: Callable[[str], str] | None = None,
    threads: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    text_column: str | None = None,
    dataset_config: str | None = None,
) -> SkipGramModel:
    """Train skip-gram vectors with negative sampling.

    Args:
        corpus: Files, folders, archives, ids of data sets on the Hub, data sets, or iterables of sentences. Text has
            a sentence or a paragraph a line, and is split as the tagger splits it. Lists of words are kept as they are.
        base: Vectors to go on from: a model, or what `load_vectors` takes. Its words keep their rows; new ones follow.
        dim: The length of a vector. By default 128, or that of `base`.
        window: The most words on either side of a word that count as its context.
        negatives: Random words that each true context word is told apart from.
        epochs: Passes over the corpus. By default 5, and up to 50 for a small corpus with no `base`.
        learning_rate: The first step size, which falls linearly to almost 0.
        min_count: Words that occur less often get no vector.
        max_words: The most words that get a vector.
        subsample: Words with more than about this share of the text are thinned out; 0 keeps them all.
        lowercase: Whether to lower-case every word.
        normalise: Respells every word, after `lowercase`.
        threads: By default `torch.get_num_threads()`.
        seed: With one thread, the same seed gives the same vectors.
        encoding: That of the files, where it is not UTF-8, UTF-16 or Windows-1252.
        text_column: A data set's column of text or of words, where it has no usual name.
        dataset_config: The configuration of a Hub data set that has several.
    """
    check_least(1, dim=dim, window=window, negatives=negatives, epochs=epochs, threads=threads)
    check_least(0, subsample=subsample, seed=seed)
    if not learning_rate > 0:
        raise InputError(f"learning_rate must be above 0, not {learning_rate}")
    began, known = time.perf_counter(), []
    if base is not None:
        base = base if isinstance(base, SkipGramModel) else load_vectors(base)
        if dim not in (None, base.config.dim):
            raise InputError(f"the vectors to go on from have {base.config.dim} dimensions, not {dim}")
        known, dim, epochs = base.words, base.config.dim, epochs or _FEWEST_EPOCHS
        was_lowercase = bool((base.config.origin or {}).get("lowercase"))
        # Such a word would keep its old vector, which look-ups would then prefer to the trained one.
        if lowercase and not was_lowercase and (cased := next(filter(str.istitle, known), None)):
            raise InputError(f"the vectors to go on from have words such as {cased!r}, so they cannot be lower-cased")
        lowercase |= was_lowercase

    reader = TextReader(encoding, text_column, dataset_config)
    with open_training_text(corpus, reader, min_count, max_words, lowercase, normalise, known) as (text, origin):
        epochs = epochs or min(max(_ENOUGH_WORDS // text.running_words, _FEWEST_EPOCHS), _MOST_EPOCHS)
        recipe = SkipGramSettings(dim or 128, window, negatives, epochs, learning_rate, subsample, seed)
        run, counts = SkipGramRun(text, recipe), torch.tensor(text.counts)
        vectors, contexts = torch.from_numpy(run.vectors), torch.from_numpy(run.contexts)
        if base is not None:
            vectors[: len(known)] = base.vectors
            if base.context_embeddings is not None:
                contexts[: len(known)] = base.context_embeddings.weight.detach()
                counts[: len(known)] += base.counts.cpu()
            name = name_source(base.source[0])["name"] if base.source else (base.config.origin or {}).get("file")
            origin["continued_from"] = name or "earlier vectors"
        losses = run.train(threads or torch.get_num_threads())
    origin |= {**asdict(recipe), "losses": [round(loss, 4) for loss in losses]}
    model = SkipGramModel.from_vectors(text.words, vectors, context_vectors=contexts, counts=counts, origin=origin)
    return _with_card(model, began)


@contextmanager
def open_training_text(
    corpus: Iterable[TextSource],
    reader: TextReader,
    min_count: int,
    max_words: int | None,
    lowercase: bool,
    normalise: Callable[[str], str] | None = None,
    known: Sequence[str] = (),
) -> Iterator[tuple[Corpus, dict[str, Any]]]:
    """Yield a corpus that is large enough to train on, and what a model's `origin` records of it."""
    check_least(0, min_count=min_count)
    check_least(max(len(known), 1), max_words=max_words)

    def respell(word: str) -> str:
        word = word.lower() if lowercase else word
        return normalise(word) if normalise else word

    sources = flatten(corpus)
    with open_corpus(
        sources, normalise=respell, min_count=min_count, max_words=max_words, known=known, reader=reader
    ) as text:
        if np.count_nonzero(text.counts) < 2:
            raise InputError(
                f"too little text: of {text.running_words:,} words, fewer than two occur {min_count} times or more; "
                "add text or lower the minimum count"
            )
        origin = {
            "method": "skip-gram",
            "files": [_name(source) for source in sources if isinstance(source, str | PathLike)],
            "corpus_words": text.running_words,
            "dataset_config": reader.dataset_config,
            "min_count": min_count,
            "max_words": max_words,
            "lowercase": lowercase,
            "normalise": getattr(normalise, "__name__", "custom") if normalise else None,
        }
        yield text, origin


def _name(source: str | PathLike[str]) -> str:
    return Path(source).name if archive_around(Path(source)) else name_source(source)["name"]


def _with_card(model: SkipGramModel, began: float) -> SkipGramModel:
    model.card = vectors_card(model, "Word vectors", time.perf_counter() - began)
    return model


def load_vectors(
    source: str | Path,
    max_words: int | None = None,
    also: Collection[str] = (),
    *,
    encoding: str | None = None,
    skip_undecodable: bool = False,
) -> SkipGramModel:
    """Load a `SkipGramModel` from a folder or the Hub, or import a file of GloVe, word2vec or fastText.

    Args:
        source: A model's folder or Hub id, a file, `ARCHIVE/MEMBER`, or a file on the Hub as `hf://OWNER/REPO/FILE`.
        max_words: Keep only this many words from the start, where the most frequent ones stand.
        also: Words to keep wherever they stand.
        encoding: That of a file, where it is not UTF-8, UTF-16 or Windows-1252.
        skip_undecodable: Drop a word with bytes that cannot be decoded, and do not keep it with U+FFFD for them.
    """
    check_least(1, max_words=max_words)
    began, path = time.perf_counter(), _download(str(source)) or Path(source).expanduser()
    if not path.is_dir() and (path.exists() or archive_around(path)):
        file, *others = files_in(path)
        if others:
            names = ", ".join(each.relative_to(path).as_posix() for each in (file, *others[:9]))
            raise InputError(f"{source} holds several files; name one as {source}/FILE: {names}")
        words, vectors = read_vectors(file, max_words, also, encoding, skip_undecodable)
        origin = {"method": "import", "file": file.name}
        return _with_card(SkipGramModel.from_vectors(words, torch.from_numpy(vectors), origin=origin), began)
    model = _load_folder(path) if path.is_dir() else _load_from_hub(str(source))
    if max_words is None or max_words >= len(model.words):
        return model
    also = set(also)
    rows = [row for row, word in enumerate(model.words) if row < max_words or word in also]
    context = model.context_embeddings
    return SkipGramModel.from_vectors(
        [model.words[row] for row in rows],
        model.vectors[rows],
        context_vectors=None if context is None else context.weight.detach()[rows],
        counts=None if context is None else model.counts[rows],
        origin=model.config.origin,
    )


def _download(name: str) -> Path | None:
    """Bring a file of a Hub repository into the cache, if `name` is one and does not start in a local folder."""
    found = _HUB_FILE.fullmatch(name)
    if not found or Path(name.partition("/")[0]).exists():
        return None
    kind, repo, revision, inside = *found.groups()[:3], Path(found[4])
    file = next(filter(is_archive, inside.parents), inside)
    try:
        local = hf_hub_download(repo, file.as_posix(), repo_type=kind, revision=revision)
    except Exception as error:  # the client lets its HTTP library's own errors through
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: no such file or folder, and from the Hub: {cause}") from error
    return local / inside.relative_to(file)


def _load_folder(folder: Path) -> SkipGramModel:
    if not (folder / "config.json").exists():
        raise InputError(f"{folder} is a folder with no model in it; give a folder of saved vectors, or a vector file")
    return SkipGramModel.from_pretrained(folder)


def _load_from_hub(name: str) -> SkipGramModel:
    path = Path(name)
    if name.startswith((".", "~")) or path.is_absolute() or len(path.parts) != 2 or path.suffix in _FILE_SUFFIXES:
        raise InputError(f"{name}: no such file or folder")
    return SkipGramModel.from_pretrained(name)


def check_least(least: int, **settings: float | None) -> None:
    """Refuse a setting that is given and is below `least`."""
    for name, value in settings.items():
        if value is not None and not value >= least:
            raise InputError(f"{name} must be at least {least}, not {value}")
