"""Tagging texts and words with a trained model."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import islice, pairwise
from os import PathLike
from typing import Any, NamedTuple, Self, TypedDict

import torch
from xxhash import xxh3_64

from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.schemes import Span
from ..models.sentences import sentence_starts
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from .calibration import fit_temperature
from .lattice import Lattice
from .passes import WORDS_A_PASS, in_passes
from .results import Results, TextEntities

Fixed = Iterable[Sequence[str | None]]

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

    def __call__(self, texts: str | Iterable[str], *, recall_bias: float = 0.0) -> Any:
        """Give a list of entities for each text, or just the list for one string.

        An entity's `score` is the probability of exactly that span with that type. A model of plain tags, such as
        parts of speech, gives one entry a word. A `recall_bias` above 0 finds more entities, and one below 0 fewer.
        """
        if isinstance(texts, str):
            return self([texts], recall_bias=recall_bias)[0]
        texts = list(_listed(texts, "a list of texts"))
        results = Results(TextEntities(text=text) for text in texts)
        sentences = ((number, sentence) for number, text in enumerate(texts) for sentence in self.split(text))
        for group in in_passes(sentences, length=lambda item: len(item[1].words)):
            lattice = self._lattice([sentence.words for _, sentence in group])
            for (number, (_, places)), spans in zip(group, lattice.spans(lattice.best(recall_bias)), strict=True):
                for (first, after, kind), score in spans:
                    start, end = places[first][0], places[after - 1][1]
                    word = texts[number][start:end]
                    results[number].append(Entity(entity_group=kind, score=score, word=word, start=start, end=end))
        return results

    def split(self, text: str) -> list[Sentence]:
        """Give the sentences of a text, as calling the tagger finds them."""
        if not isinstance(text, str):
            raise TypeError(f"expected a text, not a {type(text).__name__}; tag_words takes lists of words")
        words, places = tuple(zip(*self.tokenizer.split_words(text), strict=True)) or ((), ())
        bounds = [*sentence_starts(text, [start for start, _ in places]), len(words)]
        return [Sentence(words[first:after], places[first:after]) for first, after in pairwise(bounds)]

    def tag_words(
        self, sentences: Iterable[Sequence[str]], *, fixed: Fixed | None = None, recall_bias: float = 0.0
    ) -> list[list[str]]:
        """Give one tag a word for each sentence, with entities as IOB2.

        `fixed` has, for each sentence, a tag or None a word. The result is the best sequence with those tags.
        """
        lattices = self._lattices(sentences, fixed, rough=True)
        return [tags for each in lattices for tags in each.tags(each.best(recall_bias))]

    def find_spans(
        self, sentences: Iterable[Sequence[str]], *, recall_bias: float = 0.0
    ) -> list[list[tuple[Span, float]]]:
        """Give each sentence's entities as `(start, end, type)` in words, each with its probability."""
        return [spans for each in self._lattices(sentences) for spans in each.spans(each.best(recall_bias))]

    def score_spans(self, sentences: Iterable[Sequence[str]], tags: Fixed) -> list[list[tuple[Span, float]]]:
        """Give the entities of your own `tags` as `find_spans` would, however unlikely they are."""
        return [spans for each, own in self._beside(sentences, tags) for spans in each.score(own)]

    def n_best(
        self, sentences: Iterable[Sequence[str]], n: int, *, fixed: Fixed | None = None
    ) -> list[list[tuple[list[str], float]]]:
        """Give each sentence's `n` likeliest tag sequences, the best first, each with its probability."""
        if not 1 <= n <= _MOST_SEQUENCES:
            raise ValueError(f"n must be between 1 and {_MOST_SEQUENCES}, not {n}")
        return [found for each in self._lattices(sentences, fixed, WORDS_A_PASS // n) for found in each.ranked(n)]

    def calibrate(self, sentences: Iterable[Sequence[str]], tags: Fixed) -> float:
        """Fit the model's temperature to validation data, and give it. It changes the scores, and never the tags."""
        self.model.config.temperature = fit_temperature(list(self._beside(sentences, tags)))
        return self.model.config.temperature

    def _lattices(
        self,
        sentences: Iterable[Sequence[str]],
        fixed: Fixed | None = None,
        size: int = WORDS_A_PASS,
        rough: bool = False,
    ) -> Iterator[Lattice]:
        if fixed is None:
            rows = _listed(sentences, "a list of sentences")
            for group in in_passes((_listed(row, "a sentence as a list of words") for row in rows), size):
                yield self._lattice(group, rough)
        else:
            for lattice, tags in self._beside(sentences, fixed, size):
                lattice.fix(tags)
                yield lattice

    def _beside(
        self, sentences: Iterable[Sequence[str]], tags: Fixed, size: int = WORDS_A_PASS
    ) -> Iterator[tuple[Lattice, list]]:
        """Give each lattice with its share of `tags`."""
        given = iter(tags)
        for lattice in self._lattices(sentences, None, size):
            own = list(islice(given, len(lattice.layout.lengths)))
            lattice.check(own)
            yield lattice, own
        if next(given, None) is not None:
            raise ValueError("the tags have more rows than there are sentences")

    def _lattice(self, sentences: Sequence[Sequence[str]], rough: bool = False) -> Lattice:
        return Lattice(self.model.eval() if self.model.training else self.model, self.tokenizer, sentences, rough)


def _reload(cls: type[Tagger], source: tuple[str, dict[str, Any]], device: str, digest: str) -> Tagger:
    tagger = cls.from_pretrained(source[0], device=device, **source[1])
    if tagger._loaded_as != digest:
        raise OSError(f"{source[0]} no longer holds the model that this Tagger was pickled with")
    return tagger
