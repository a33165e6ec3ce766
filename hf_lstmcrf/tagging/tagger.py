"""Tagging texts and words with a trained model."""

import pickle
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import islice
from os import PathLike
from typing import Any, NamedTuple, Self, TypedDict

import torch
from xxhash import xxh3_64

from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.schemes import Span
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from .calibration import fit_temperature
from .chunks import CHARACTERS_PER_CHUNK, WORDS_PER_CHUNK, document_ids, in_chunks, whole_documents
from .highlight import Results, TextEntities
from .lattice import Lattice
from .raw_text import split_texts

Sentences = Iterable[Sequence[str]]
Tags = Iterable[Sequence[str | None]]
Documents = Iterable[Hashable] | None

_MOST_SEQUENCES = 1000


class Entity(TypedDict):
    """A tagged piece of a text, with the keys of the stock pipeline."""

    entity_group: str
    score: float
    word: str
    start: int
    end: int


class Sentence(NamedTuple):
    """The words of one sentence of a text, and where each starts and ends in the text."""

    words: Sequence[str]
    places: Sequence[tuple[int, int]]


def _listed(items: Any, expected: str) -> Any:
    """Refuse what iterates over something other than its rows: a text, a dictionary, a data frame."""
    if type(items) is not list and (isinstance(items, str | Mapping) or hasattr(items, "columns")):
        raise TypeError(f"expected {expected}, not a {type(items).__name__}")
    return items


def _text(text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected a text, not a {type(text).__name__}; tag_words takes lists of words")
    return text


class Tagger:
    """The quickest way to run a model: no padding, and each distinct word encoded once."""

    _loaded_as: str | None = None

    def __init__(self, model: LstmCrfForTokenClassification, tokenizer: LstmCrfTokenizer) -> None:
        # A table may have been padded to a multiple, but never by this much.
        if not 0 <= model.config.vocab_size - len(tokenizer) < 128:
            sizes = f"it has {len(tokenizer):,} words, and the model {model.config.vocab_size:,}"
            raise ValueError(f"the tokenizer is not this model's: {sizes}")
        self.model, self.tokenizer = model.eval(), tokenizer

    @classmethod
    def from_pretrained(cls, name: str | PathLike, *, device: str | torch.device = "cpu", **hub_options: Any) -> Self:
        """Load a folder or a Hub repository. `hub_options` are those of transformers, such as `revision`."""
        model = LstmCrfForTokenClassification.from_pretrained(name, **hub_options)
        tagger = cls(model.to(device), LstmCrfTokenizer.from_pretrained(name, **hub_options))
        if hub_options.keys() <= {"cache_dir", "revision", "subfolder"}:  # all that the model's `source` keeps
            tagger._loaded_as = tagger._digest()
        return tagger

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as a reference to the folder or repository, as long as the model is what was loaded from there."""
        if self._loaded_as is None or self._loaded_as != self._digest():
            return super().__reduce_ex__(protocol)
        return _reload, (type(self), self.model.source, str(self.model.device), self._loaded_as)

    def __deepcopy__(self, memo: dict) -> Self:
        return type(self)(deepcopy(self.model, memo), deepcopy(self.tokenizer, memo))

    def _digest(self) -> str:
        config = self.model.config
        digest = xxh3_64(repr((config.label_names, config.temperature, len(self.tokenizer))).encode())
        digest.update(pickle.dumps(self.tokenizer.backend_tokenizer.pre_tokenizer))  # how it splits words
        for tensor in self.model.state_dict().values():
            digest.update(tensor.cpu().contiguous().view(torch.uint8).numpy())
        return digest.hexdigest()

    def __call__(self, texts: str | Iterable[str], *, context: bool = True, recall_bias: float = 0.0) -> Any:
        """Give a list of entities for each text, or just the list for one string.

        An entity's `score` is the probability of exactly that span with that type. A model of plain tags, such as
        parts of speech, gives one entry a word. Each text is one document, unless `context` is false. A `recall_bias`
        above 0 finds more entities, and one below 0 fewer.
        """
        if isinstance(texts, str):
            return self([texts], context=context, recall_bias=recall_bias)[0]
        texts = list(map(_text, _listed(texts, "a list of texts")))
        results = Results(TextEntities(text=text) for text in texts)
        for batch in in_chunks(range(len(texts)), CHARACTERS_PER_CHUNK, lambda number: len(texts[number])):
            sentences = list(split_texts(self.tokenizer, texts[batch[0] : batch[-1] + 1]))
            documents = [each.text for each in sentences] if context and len(sentences) > 1 else None
            found = self.find_spans([each.words for each in sentences], documents=documents, recall_bias=recall_bias)
            for (number, _, starts, ends), spans in zip(sentences, found, strict=True):
                for (first, after, kind), score in spans:
                    start, end, at = starts[first], ends[after - 1], batch[number]
                    word = texts[at][start:end]
                    results[at].append(Entity(entity_group=kind, score=score, word=word, start=start, end=end))
        return results

    def split(self, text: str) -> list[Sentence]:
        """Give the sentences of a text, as calling the tagger finds them."""
        sentences = split_texts(self.tokenizer, [_text(text)])
        return [Sentence(tuple(words), tuple(zip(starts, ends, strict=True))) for _, words, starts, ends in sentences]

    def uses_context(self, documents: Documents) -> bool:
        """Say whether `documents` can change a tag: the model has learned context, and some sentences share one."""
        ids = [] if documents is None else document_ids(documents)
        return self.model.context is not None and len(set(ids)) < len(ids)

    def tag_words(
        self, sentences: Sentences, *, documents: Documents = None, fixed: Tags | None = None, recall_bias: float = 0.0
    ) -> list[list[str]]:
        """Give one tag a word for each sentence, with entities as IOB2.

        `documents` has an id for each sentence, and those with the same id are tagged in each other's context.
        `fixed` has, for each sentence, a tag or None a word. The result is the best sequence with those tags.
        """
        lattices = self._lattices(sentences, documents, fixed, fix=True)
        return [tags for each, _ in lattices for tags in each.tags(each.best(recall_bias))]

    def find_spans(
        self, sentences: Sentences, *, documents: Documents = None, recall_bias: float = 0.0
    ) -> list[list[tuple[Span, float]]]:
        """Give each sentence's entities as `(start, end, type)` in words, each with its probability."""
        lattices = self._lattices(sentences, documents)
        return [spans for each, _ in lattices for spans in each.spans(each.best(recall_bias))]

    def score_spans(
        self, sentences: Sentences, tags: Tags, *, documents: Documents = None
    ) -> list[list[tuple[Span, float]]]:
        """Give the entities of your own `tags` as `find_spans` would, however unlikely they are."""
        return [spans for each, own in self._lattices(sentences, documents, tags) for spans in each.score(own)]

    def n_best(
        self, sentences: Sentences, n: int, *, documents: Documents = None, fixed: Tags | None = None
    ) -> list[list[tuple[list[str], float]]]:
        """Give each sentence's `n` likeliest tag sequences, the best first, each with its probability."""
        if not 1 <= n <= _MOST_SEQUENCES:
            raise ValueError(f"n must be between 1 and {_MOST_SEQUENCES}, not {n}")
        lattices = self._lattices(sentences, documents, fixed, fix=True, size=WORDS_PER_CHUNK // n, exact=True)
        return [found for each, _ in lattices for found in each.ranked(n)]

    def calibrate(self, sentences: Sentences, tags: Tags, *, documents: Documents = None) -> float:
        """Fit the model's temperature to validation data, and give it. It changes the scores, and never the tags."""
        self.model.config.temperature = fit_temperature(list(self._lattices(sentences, documents, tags)))
        return self.model.config.temperature

    def _lattices(
        self,
        sentences: Sentences,
        documents: Documents,
        tags: Tags | None = None,
        fix: bool = False,
        size: int = WORDS_PER_CHUNK,
        exact: bool = False,
    ) -> Iterator[tuple[Lattice, list]]:
        """Give each pass's lattice with its share of `tags`. With `fix`, it keeps only the paths with those tags."""
        rows: Iterable = (
            _listed(row, "a sentence as a list of words") for row in _listed(sentences, "a list of sentences")
        )
        passes: Iterable = ((group, None) for group in in_chunks(rows, size))
        if documents is not None:
            rows, ids = list(rows), document_ids(_listed(documents, "a document's id for each sentence"))
            if len(ids) != len(rows):
                raise ValueError(f"documents needs one id a sentence, but has {len(ids):,} for {len(rows):,}")
            passes = whole_documents(rows, ids if self.model.context is not None else range(len(rows)), size)
        model, given = self.model.eval() if self.model.training else self.model, iter(() if tags is None else tags)
        for group, own_ids in passes:
            lattice, own = Lattice(model, self.tokenizer, group, own_ids, exact), list(islice(given, len(group)))
            if tags is not None:
                lattice.check(own)
                if fix:
                    lattice.fix(own)
            yield lattice, own
        if next(given, None) is not None:
            raise ValueError("the tags have more rows than there are sentences")


def _reload(cls: type[Tagger], source: tuple[str, dict[str, Any]], device: str, digest: str) -> Tagger:
    tagger = cls.from_pretrained(source[0], device=device, **source[1])
    if tagger._loaded_as != digest:
        raise OSError(f"{source[0]} no longer holds the model that this Tagger was pickled with")
    return tagger
