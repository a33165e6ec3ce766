"""`Tagger`: tagging texts and words with a trained model."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from math import isfinite
from os import PathLike
from typing import Any, NamedTuple, Self, TypedDict

import torch

from ..chunks import CHARACTERS_PER_CHUNK, document_chunks, in_chunks, words_per_chunk
from ..data.tagged import number_documents
from ..messages import InputError
from ..models.batch import has_other_sentences
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.pretrained import fingerprint
from ..models.schemes import Span
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from .highlight import Results, TextEntities
from .lattice import Lattice, fit_temperature

Sentences = Iterable[Sequence[str]]
Tags = Iterable[Sequence[str | None]]
Documents = Iterable[Hashable] | None

_MAX_N_BEST = 1000


class Entity(TypedDict):
    """An entity in a text, with the keys of the stock pipeline. `word` is `text[start:end]`."""

    entity_group: str
    score: float
    word: str
    start: int
    end: int


class Sentence(NamedTuple):
    """The words of one sentence of a text, and each word's `(start, end)` offsets in the text."""

    words: Sequence[str]
    offsets: Sequence[tuple[int, int]]


class Tagger:
    """The fastest way to run a model: without padding, and with each distinct word encoded once.

    Args:
        model: A trained model. It is put in evaluation mode, and is not copied.
        tokenizer: The model's tokenizer.

    Raises:
        InputError: If the tokenizer is not this model's.
    """

    # Whether `model.source` says all that is needed to load the tagger again, and the `_identity` of what is there.
    _is_reloadable = False
    _source_identity: str | None = None

    def __init__(self, model: LstmCrfForTokenClassification, tokenizer: LstmCrfTokenizer) -> None:
        try:
            model.check_tokenizer(tokenizer)
        except ValueError as error:
            raise InputError(str(error)) from error
        self.model, self.tokenizer = model.eval(), tokenizer

    @classmethod
    def from_pretrained(cls, name: str | PathLike, *, device: str | torch.device = "cpu", **hub_options: Any) -> Self:
        """Load a tagger.

        Args:
            name: A folder or a Hub id.
            device: Where the model runs.
            **hub_options: Options of transformers' `from_pretrained`, such as `revision` and `token`.

        Returns:
            The tagger.

        Raises:
            InputError: If the config is invalid or another kind of model's, the tokenizer is not the model's, the
                weights hold NaN, or the device is not available.
            OSError: If a file is missing or damaged.
        """
        try:
            torch.zeros(1, device=device).item()
        except (AssertionError, ImportError, RuntimeError) as error:  # the class depends on the backend
            raise InputError(f"the device {str(device)!r} is not available") from error
        try:
            model = LstmCrfForTokenClassification.from_pretrained(name, **hub_options)
            if any(weight.isnan().any() for weight in model.state_dict().values() if weight.is_floating_point()):
                raise ValueError("the weights hold NaN, as after a training run that diverged")
            tagger = cls(model.to(device), LstmCrfTokenizer.from_pretrained(name, **hub_options))
        except ValueError as error:  # models/ is remote code, and so cannot raise InputError itself
            raise InputError(f"{name}: {' '.join(str(error).split())}") from error
        tagger._is_reloadable = hub_options.keys() <= {"cache_dir", "revision", "subfolder"}
        return tagger

    def __call__(self, texts: str | Iterable[str], *, context: bool = True, recall_bias: float = 0.0) -> Any:
        """Find the entities in raw texts of any length.

        Args:
            texts: One text, or several.
            context: Whether each text is one document. If not, it is tagged sentence by sentence.
            recall_bias: Above 0 finds more entities, and below 0 fewer.

        Returns:
            A list of `Entity` for each text, or just that list for one string. An entity's `score` is the probability
            of exactly that span with that type. A model of plain tags, such as parts of speech, gives one entry a word.

        Raises:
            InputError: If `recall_bias` is not finite.
            TypeError: If a text is not a string.
        """
        if isinstance(texts, str):
            return self([texts], context=context, recall_bias=recall_bias)[0]
        _check_recall_bias(recall_bias)
        texts = list(map(_require_text, _require_rows(texts, "a list of texts")))
        results = Results(TextEntities(text=text) for text in texts)
        for indices in in_chunks(range(len(texts)), CHARACTERS_PER_CHUNK, lambda index: len(texts[index])):
            sentences = list(self.tokenizer.splitter(texts[indices[0] : indices[-1] + 1]))
            words = [sentence.words for sentence in sentences]
            documents = [sentence.text for sentence in sentences] if context and len(sentences) > 1 else None
            all_spans = self.find_spans(words, documents=documents, recall_bias=recall_bias)
            for (index_in_chunk, _, starts, ends), spans in zip(sentences, all_spans, strict=True):
                for (first, stop, entity_type), score in spans:
                    start, end, index = starts[first], ends[stop - 1], indices[index_in_chunk]
                    word = texts[index][start:end]
                    results[index].append(
                        Entity(entity_group=entity_type, score=score, word=word, start=start, end=end)
                    )
        return results

    def split(self, text: str) -> list[Sentence]:
        """Split a text as calling the tagger does.

        Args:
            text: A raw text.

        Returns:
            Its sentences, each with its words and their offsets.

        Raises:
            TypeError: If `text` is not a string.
        """
        sentences = self.tokenizer.splitter([_require_text(text)])
        return [Sentence(tuple(words), tuple(zip(starts, ends, strict=True))) for _, words, starts, ends in sentences]

    def uses_context(self, documents: Documents) -> bool:
        """Say whether document ids can change any tag.

        Args:
            documents: Each sentence's document id, or None.

        Returns:
            True if the model has document context and some sentences share a document.
        """
        if documents is None or not self.model.has_context:
            return False
        return bool(has_other_sentences(_document_numbers(documents)).any())

    def tag_words(
        self, sentences: Sentences, *, documents: Documents = None, fixed: Tags | None = None, recall_bias: float = 0.0
    ) -> list[list[str]]:
        """Tag sentences that are already split into words.

        Args:
            sentences: One list of words a sentence.
            documents: Each sentence's document id. Sentences with the same id are tagged in each other's context.
            fixed: For each sentence, one tag or None a word. The result is the best sequence with those tags.
            recall_bias: Above 0 finds more entities, and below 0 fewer.

        Returns:
            For each sentence, one tag a word, with entities as IOB2.

        Raises:
            InputError: If `documents` or `fixed` does not line up with the sentences, the fixed tags are unknown or
                ill-formed, or `recall_bias` is not finite.
            TypeError: If a sentence is a string, a mapping or a data frame.
        """
        _check_recall_bias(recall_bias)
        lattices = self._lattices(sentences, documents, fixed, constrain=True)
        return [tags for lattice, _ in lattices for tags in lattice.tags(lattice.decode(recall_bias))]

    def find_spans(
        self, sentences: Sentences, *, documents: Documents = None, recall_bias: float = 0.0
    ) -> list[list[tuple[Span, float]]]:
        """Find the entities in sentences that are already split into words.

        Args:
            sentences: One list of words a sentence.
            documents: Each sentence's document id.
            recall_bias: Above 0 finds more entities, and below 0 fewer. The probabilities stay unbiased.

        Returns:
            For each sentence, its entities as `(Span(start, end, type), probability)`, with positions in words.

        Raises:
            InputError: If `documents` does not line up with the sentences, or `recall_bias` is not finite.
        """
        _check_recall_bias(recall_bias)
        lattices = self._lattices(sentences, documents)
        return [spans for lattice, _ in lattices for spans in lattice.spans(lattice.decode(recall_bias))]

    def score_spans(
        self, sentences: Sentences, tags: Tags, *, documents: Documents = None
    ) -> list[list[tuple[Span, float]]]:
        """Compute the probability of each entity that your own tags mark.

        Args:
            sentences: One list of words a sentence.
            tags: For each sentence, one tag of any scheme, or None, a word.
            documents: Each sentence's document id.

        Returns:
            The entities of `tags`, in the form of `find_spans`. One of a type that the model lacks has probability 0.

        Raises:
            InputError: If `tags` or `documents` does not line up with the sentences.
        """
        lattices = self._lattices(sentences, documents, tags)
        return [spans for lattice, chunk_tags in lattices for spans in lattice.score_spans(chunk_tags)]

    def n_best(
        self, sentences: Sentences, n: int, *, documents: Documents = None, fixed: Tags | None = None
    ) -> list[list[tuple[list[str], float]]]:
        """Find the likeliest tag sequences of each sentence.

        Args:
            sentences: One list of words a sentence.
            n: How many sequences to find, from 1 to 1,000.
            documents: Each sentence's document id.
            fixed: As for `tag_words`. The probabilities are then conditional on these tags.

        Returns:
            For each sentence, up to `n` pairs `(tags, probability)`, the likeliest first.

        Raises:
            InputError: If `n` is out of range, or for the reasons of `tag_words`.
        """
        if not 1 <= n <= _MAX_N_BEST:
            raise InputError(f"n must be between 1 and {_MAX_N_BEST}, not {n}")
        lattices = self._lattices(sentences, documents, fixed, constrain=True, n_best=n)
        return [ranking for lattice, _ in lattices for ranking in lattice.n_best(n)]

    def calibrate(self, sentences: Sentences, tags: Tags, *, documents: Documents = None) -> float:
        """Fit the model's temperature to validation data. That changes the scores, and never the tags.

        Args:
            sentences: One list of words a sentence.
            tags: For each sentence, one gold tag or None a word.
            documents: Each sentence's document id.

        Returns:
            The temperature, which the model now uses and saves.

        Raises:
            InputError: If `tags` or `documents` does not line up with the sentences.
        """
        self.model.set_temperature(fit_temperature(list(self._lattices(sentences, documents, tags))))
        return self.model.temperature

    def _lattices(
        self,
        sentences: Sentences,
        documents: Documents,
        tags: Tags | None = None,
        constrain: bool = False,
        n_best: int | None = None,
    ) -> Iterator[tuple[Lattice, list]]:
        """Yield each chunk's lattice and its rows of `tags`. With `constrain`, only paths with those tags remain."""
        model, tag_rows = self.model.eval() if self.model.training else self.model, iter(() if tags is None else tags)
        for chunk, chunk_documents in self._chunks(sentences, documents, n_best):
            lattice = Lattice(model, self.tokenizer, chunk, chunk_documents, exact=n_best is not None)
            chunk_tags = list(islice(tag_rows, len(chunk)))
            if tags is not None:
                lattice.check(chunk_tags)
                if constrain:
                    lattice.constrain(chunk_tags)
            yield lattice, chunk_tags
        if next(tag_rows, None) is not None:
            raise InputError("the tags have more rows than there are sentences")

    def _chunks(
        self, sentences: Sentences, documents: Documents, n_best: int | None
    ) -> Iterator[tuple[list[Sequence[str]], list[int] | None]]:
        """Yield chunks of sentences of bounded memory, with their document numbers if the model uses those."""
        rows: Iterable = _require_rows(sentences, "a list of sentences")
        rows = (_require_rows(row, "a sentence as a list of words") for row in rows)
        max_states = self.model.crf.num_tags
        size = words_per_chunk(max_states) // (n_best or 1)
        # An n-best step also holds states x states x n scores for each sentence, which counts as extra words.
        extra_words = max_states // 8 if n_best else 0
        if documents is not None:
            rows, numbers = list(rows), _document_numbers(_require_rows(documents, "a document's id for each sentence"))
            if len(numbers) != len(rows):
                raise InputError(f"documents needs one id a sentence, but has {len(numbers):,} for {len(rows):,}")
            if self.model.has_context:
                parts = document_chunks([len(row) + extra_words for row in rows], numbers, size)
                return ((rows[part], numbers[part]) for part in parts)
        return ((chunk, None) for chunk in in_chunks(rows, size, lambda row: len(row) + extra_words))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as a reference to the folder or repository, if that holds this very tagger, or else in full."""
        source = self.model.source if self._is_reloadable else None
        if source and self._source_identity is None:
            with suppress(InputError, OSError):  # the files may be gone
                self._source_identity = self.from_pretrained(source[0], **source[1])._identity()
        if not source or self._source_identity != self._identity():
            return super().__reduce_ex__(protocol)
        return _reload, (type(self), source, str(self.model.device), self._source_identity)

    def __deepcopy__(self, memo: dict) -> Self:
        return type(self)(deepcopy(self.model, memo), deepcopy(self.tokenizer, memo))

    def _identity(self) -> str:
        """Return the model's fingerprint, followed by a hash of everything else that the results depend on."""
        tokenizer = self.tokenizer
        settings = repr((self.model.temperature, tokenizer.vocab_hash(), tokenizer.get_added_vocab())).encode()
        word_pattern = repr(tokenizer.splitter.settings()).encode()
        return fingerprint(self.model) + hashlib.sha256(settings + word_pattern).hexdigest()[:16]


def _reload(cls: type[Tagger], source: tuple[str, dict[str, Any]], device: str, identity: str) -> Tagger:
    """Unpickle a tagger that was pickled as a reference."""
    name, hub_options = source
    tagger = cls.from_pretrained(name, device=device, **hub_options)
    tagger._source_identity = tagger._identity()
    if tagger._source_identity != identity:
        raise OSError(f"{name} no longer holds the model that this Tagger was pickled with")
    return tagger


def _document_numbers(documents: Any) -> list[int]:
    """Return a number for each document id. A sentence whose id is missing is a document of its own."""
    ids = (value.item() if hasattr(value, "item") else value for value in documents)  # tensors hash by identity
    # NaN is not equal to itself, and comparing pandas' NA gives NA.
    return number_documents(value if value is not None and (value == value) is True else object() for value in ids)


def _require_rows(items: Any, expected: str) -> Any:
    """Return `items`, unless iterating over them would not give rows: a string, a mapping or a data frame."""
    if type(items) is not list and (isinstance(items, str | Mapping) or hasattr(items, "columns")):
        raise TypeError(f"expected {expected}, not a {type(items).__name__}")
    return items


def _require_text(text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected a text, not a {type(text).__name__}; tag_words takes lists of words")
    return text


def _check_recall_bias(recall_bias: float) -> None:
    if not isfinite(recall_bias):
        raise InputError(f"the recall bias must be a finite number, not {recall_bias}")
