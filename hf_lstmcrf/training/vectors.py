"""The two ways to word vectors: train them on text, or load them from a model or a file."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import torch

from ..data.corpus import Source, open_corpus
from ..data.vector_files import read_vectors
from ..errors import InputError
from ..models.modeling_skipgram import SkipGramModel
from .skipgram import Recipe, SkipGramRun

_FILE_SUFFIXES = {".txt", ".vec", ".bin", ".gz", ".bz2", ".xz", ".zip", ".zst"}
# A small corpus gets more epochs by default, up to about this many words in all.
_ENOUGH_WORDS, _FEWEST_EPOCHS, _MOST_EPOCHS = 20_000_000, 5, 50


def train_vectors(
    corpus: str | PathLike[str] | Sequence[Source],
    *,
    dim: int = 128,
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
) -> SkipGramModel:
    """Train skip-gram vectors with negative sampling.

    Args:
        corpus: A text file, or a list of text files and collections of sentences. A file has a sentence or a paragraph
            a line, and is split as the tagger splits text. A sentence is a list of words, which are kept whole.
        dim: The length of a vector.
        window: The most words on either side of a word that count as its context.
        negatives: Random words that each true context word is told apart from.
        epochs: Passes over the corpus. By default 5, and up to 50 for a small corpus.
        learning_rate: The first step size, which falls linearly to almost 0.
        min_count: Words that occur less often get no vector.
        max_words: The most words that get a vector.
        subsample: Words with more than about this share of the text are thinned out; 0 keeps them all.
        lowercase: Whether to lower-case every word.
        normalise: Respells every word, after `lowercase`.
        threads: By default `torch.get_num_threads()`.
        seed: With one thread, the same seed gives the same vectors.
        encoding: That of the files, where it is not UTF-8, UTF-16 or Windows-1252.
    """
    _check_least(1, dim=dim, window=window, negatives=negatives, epochs=epochs, max_words=max_words, threads=threads)
    _check_least(0, min_count=min_count, subsample=subsample, seed=seed)
    if not learning_rate > 0:
        raise InputError(f"learning_rate must be above 0, not {learning_rate}")

    def respell(word: str) -> str:
        word = word.lower() if lowercase else word
        return normalise(word) if normalise else word

    sources = [corpus] if isinstance(corpus, str | PathLike) else corpus
    with open_corpus(sources, normalise=respell, min_count=min_count, max_words=max_words, encoding=encoding) as text:
        if len(text.words) < 2:
            raise InputError(
                f"too little text: of {text.running_words:,} words, fewer than two occur {min_count} times or more; "
                "add text or lower the minimum count"
            )
        epochs = epochs or min(max(_ENOUGH_WORDS // text.running_words, _FEWEST_EPOCHS), _MOST_EPOCHS)
        recipe = Recipe(dim, window, negatives, epochs, learning_rate, subsample, seed)
        run = SkipGramRun(text, recipe)
        losses = run.train(threads or torch.get_num_threads())
    if not any(losses):
        raise InputError("no two words stand together in this text: a line must hold a sentence, not one word")
    return SkipGramModel.from_vectors(
        text.words,
        torch.from_numpy(run.vectors),
        context_vectors=torch.from_numpy(run.contexts),
        counts=torch.from_numpy(text.counts),
        origin={
            "method": "skip-gram",
            "files": [Path(source).name for source in sources if isinstance(source, str | PathLike)],
            "corpus_words": text.running_words,
            **asdict(recipe),
            "min_count": min_count,
            "max_words": max_words,
            "lowercase": lowercase,
            "normalise": getattr(normalise, "__name__", "custom") if normalise else None,
            "losses": [round(loss, 4) for loss in losses],
        },
    )


def load_vectors(
    source: str | Path, max_words: int | None = None, also: Collection[str] = (), *, encoding: str | None = None
) -> SkipGramModel:
    """Load a `SkipGramModel` from a folder or the Hub, or import a GloVe or word2vec text file.

    Args:
        source: The folder, the Hub id or the file.
        max_words: Keep only this many words from the start, where the most frequent ones stand.
        also: Words to keep wherever they stand.
        encoding: That of a file, where it is not UTF-8, UTF-16 or Windows-1252.
    """
    _check_least(1, max_words=max_words)
    path = Path(source).expanduser()
    if path.exists() and not path.is_dir():
        words, vectors = read_vectors(path, max_words, also, encoding)
        origin = {"method": "import", "file": path.name}
        return SkipGramModel.from_vectors(words, torch.from_numpy(vectors), origin=origin)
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


def _load_folder(folder: Path) -> SkipGramModel:
    if not (folder / "config.json").exists():
        raise InputError(f"{folder} is a folder with no model in it; give a folder of saved vectors, or a vector file")
    return SkipGramModel.from_pretrained(folder)


def _load_from_hub(name: str) -> SkipGramModel:
    path = Path(name)
    if name.startswith((".", "~")) or path.is_absolute() or len(path.parts) != 2 or path.suffix in _FILE_SUFFIXES:
        raise InputError(f"{name}: no such file or folder")
    return SkipGramModel.from_pretrained(name)


def _check_least(least: int, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not value >= least:
            raise InputError(f"{name} must be at least {least}, not {value}")
