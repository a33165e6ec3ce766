"""`Tagger`: tagging texts and words with a trained model."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from functools import cached_property
from itertools import islice
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict

import numpy as np

from ..chunks import CHARACTERS_PER_CHUNK, document_chunks, in_chunks, words_per_chunk
from ..data.tagged import number_documents
from ..messages import InputError
from ..models.batch import has_other_sentences
from ..models.saved_format import HUB_OPTIONS, tokenizer_stamp
from ..models.schemes import Span
from ..models.splitter import Splitter
from ..models.word_ids import CUTS_KEY
from .highlight import Results, TextEntities
from .lattice import Head, Lattice, RecallBias, fit_temperature
from .runtime import CpuRuntime, TorchRuntime
from .snapshot import Snapshot, no_progress_bars

if TYPE_CHECKING:
    from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
    from ..models.tokenization_lstmcrf import LstmCrfTokenizer

Sentences = Iterable[Sequence[str]]
Tags = Iterable[Sequence[str | None]]
Documents = Iterable[Hashable] | None

_MAX_N_BEST = 1000
_PRECISIONS = ("int16", "float32")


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
    """The fastest way to run a model: a snapshot of it, with its weights packed and its words cached.

    On the CPU it needs neither torch nor transformers. Later changes to the model do not reach it: make a new one.

    Args:
        model: A trained model. It is put in evaluation mode.
        tokenizer: The model's tokenizer.
        precision: How the CPU multiplies: in "int16" where it has those instructions, or in "float32".

    Attributes:
        labels: The model's labels, in the order of their ids.
        has_context: Whether the model has document context.

    Raises:
        InputError: If the tokenizer is not this model's.
    """

    # The hash of the snapshot, once it is known that its source still holds the same.
    _source_digest: str | None = None

    def __init__(
        self, model: "LstmCrfForTokenClassification", tokenizer: "LstmCrfTokenizer", *, precision: str = "int16"
    ) -> None:
        try:
            snapshot = Snapshot.from_model(model.eval(), tokenizer)
        except ValueError as error:
            raise InputError(str(error)) from error
        vars(self).update(model=model, tokenizer=tokenizer)
        self._prepare(snapshot, str(model.device), precision)

    def _prepare(self, snapshot: Snapshot, device: str, precision: str) -> Self:
        if precision not in _PRECISIONS:
            raise InputError(f"the precision must be {' or '.join(_PRECISIONS)}, not {precision!r}")
        self._snapshot, self._device, self._precision = snapshot, device, precision
        self._head = head = Head(snapshot, precision == "int16")
        self.labels, self.has_context = head.labels, head.context is not None
        self.splitter = Splitter(snapshot.tokenizer.pre_tokenizer, snapshot.tokenizer_config.get(CUTS_KEY))
        self._chunk_words = words_per_chunk(2 * len(self.labels))
        self._runtime: CpuRuntime | TorchRuntime
        if device == "cpu":
            self._runtime = CpuRuntime(snapshot, len(head.types), precision == "int16")
        else:
            self._runtime = TorchRuntime(snapshot.to_model().to(device), self.tokenizer)
        return self

    @classmethod
    def from_pretrained(
        cls, name: str | PathLike, *, device: Any = "cpu", precision: str = "int16", **hub_options: Any
    ) -> Self:
        """Load a tagger.

        Args:
            name: A folder or a Hub id.
            device: Where the model runs.
            precision: As for `Tagger`.
            **hub_options: Options of transformers' `from_pretrained`, such as `revision` and `token`. One that does
                not say where the files are, such as `dtype`, needs transformers.

        Returns:
            The tagger.

        Raises:
            InputError: If the config is invalid or another kind of model's, the tokenizer is not the model's, the
                weights hold NaN, or the device is not available.
            OSError: If a file is missing or damaged.
        """
        device = "cpu" if str(device) in ("None", "cpu:0") else str(device)
        if device != "cpu":
            try:
                import torch

                torch.zeros(1, device=device).item()
            except (AssertionError, ImportError, RuntimeError) as error:  # the class depends on the backend
                raise InputError(f"the device {device!r} is not available") from error
        tagger = cls.__new__(cls)
        try:
            if hub_options.keys() <= set(HUB_OPTIONS):
                snapshot = Snapshot.read(name, **hub_options)
            else:
                from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
                from ..models.tokenization_lstmcrf import LstmCrfTokenizer

                with no_progress_bars():
                    model = LstmCrfForTokenClassification.from_pretrained(name, **hub_options).to(device)
                vars(tagger).update(model=model, tokenizer=LstmCrfTokenizer.from_pretrained(name, **hub_options))
                snapshot = Snapshot.from_model(model, tagger.tokenizer)
            if any(array.dtype != np.int8 and np.isnan(array).any() for array in snapshot.weights.values()):
                raise ValueError("the weights hold NaN, as after a training run that diverged")
        except ValueError as error:  # models/ is remote code, and so cannot raise InputError itself
            raise InputError(f"{name}: {' '.join(str(error).split())}") from error
        return tagger._prepare(snapshot, device, precision)

    @cached_property
    def model(self) -> "LstmCrfForTokenClassification":
        """The model, for saving or training. That of a loaded tagger is made on first use, which imports torch."""
        model = self._snapshot.to_model().to(self._device)
        model._known_tokenizer = self.tokenizer  # for a push
        return model

    @cached_property
    def tokenizer(self) -> "LstmCrfTokenizer":
        """The tokenizer. That of a loaded tagger is made on first use, which imports transformers."""
        return self._snapshot.to_tokenizer()

    def save_pretrained(self, folder: str | PathLike) -> None:
        """Save `model` and `tokenizer`, as after `calibrate`.

        Args:
            folder: Where to save them.
        """
        with no_progress_bars():
            self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def __call__(
        self, texts: str | Iterable[str | None] | None, *, context: bool = True, recall_bias: RecallBias = 0.0
    ) -> Any:
        """Find the entities in raw texts of any length.

        Args:
            texts: One text, or several. A missing value, such as None or NaN, has no entities.
            context: Whether each text is one document. If not, it is tagged sentence by sentence.
            recall_bias: Above 0 finds more entities, and below 0 fewer. A mapping has a value for each of some types.

        Returns:
            A list of `Entity` for each text, or just that list for one string. An entity's `score` is the probability
            of exactly that span with that type. A model of plain tags, such as parts of speech, gives one entry a word.

        Raises:
            InputError: If `recall_bias` is not finite.
            TypeError: If a text is not a string.
        """
        if isinstance(texts, str) or _is_missing(texts):
            return self([texts], context=context, recall_bias=recall_bias)[0]  # type: ignore[list-item]
        bias, types = self._head.bias_by_state(recall_bias), self._head.types
        rows = _require_rows(texts, "a list of texts")
        results = Results([TextEntities(text=text if type(text) is str else _as_text(text)) for text in rows])
        for chunk in in_chunks(results, CHARACTERS_PER_CHUNK, TextEntities.text_length):
            sentences, done = list(self.splitter([entities._text for entities in chunk])), 0
            has_context = context and self.has_context and len(sentences) > 1
            documents = [sentence.text for sentence in sentences] if has_context else None
            for lattice, _ in self._lattices([sentence.words for sentence in sentences], documents):
                for (sentence, first, stop, state), score in lattice.flat_spans(lattice.decode(bias)):
                    index, _, starts, ends = sentences[done + sentence]
                    start, end, entities = starts[first], ends[stop - 1], chunk[index]
                    word = entities._text[start:end]
                    entities.append(
                        {"entity_group": types[state], "score": score, "word": word, "start": start, "end": end}
                    )
                done += len(lattice.offsets) - 1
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
        sentences = self.splitter([_as_text(text)])
        return [Sentence(tuple(words), tuple(zip(starts, ends, strict=True))) for _, words, starts, ends in sentences]

    def uses_context(self, documents: Documents) -> bool:
        """Say whether document ids can change any tag.

        Args:
            documents: Each sentence's document id, or None.

        Returns:
            True if the model has document context and some sentences share a document.
        """
        if documents is None or not self.has_context:
            return False
        return bool(has_other_sentences(_document_numbers(documents)).any())

    def tag_words(
        self,
        sentences: Sentences,
        *,
        documents: Documents = None,
        fixed: Tags | None = None,
        recall_bias: RecallBias = 0.0,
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
        bias = self._head.bias_by_state(recall_bias) if recall_bias else None
        lattices = self._lattices(sentences, documents, fixed, constrain=True)
        return [tags for lattice, _ in lattices for tags in lattice.tags(lattice.decode(bias))]

    def find_spans(
        self, sentences: Sentences, *, documents: Documents = None, recall_bias: RecallBias = 0.0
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
        bias, lattices = self._head.bias_by_state(recall_bias), self._lattices(sentences, documents)
        return [spans for lattice, _ in lattices for spans in lattice.spans(lattice.decode(bias))]

    def confidences(self, sentences: Sentences, *, documents: Documents = None) -> list[list[float]]:
        """Compute the probability of each tag that `tag_words` gives.

        Args:
            sentences: One list of words a sentence.
            documents: Each sentence's document id.

        Returns:
            For each sentence, one marginal probability a word.

        Raises:
            InputError: If `documents` does not line up with the sentences.
        """
        lattices = self._lattices(sentences, documents)
        return [values for lattice, _ in lattices for values in lattice.confidences(lattice.decode())]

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
            The temperature, which the tagger now uses, and `save_pretrained` saves.

        Raises:
            InputError: If `tags` or `documents` does not line up with the sentences.
        """
        temperature = fit_temperature(list(self._lattices(sentences, documents, tags)))
        self._head.set_temperature(temperature)
        self._snapshot.config["temperature"], self._source_digest = temperature, None
        if "model" in vars(self):
            self.model.set_temperature(temperature)
        return temperature

    def _lattices(
        self,
        sentences: Sentences,
        documents: Documents,
        tags: Tags | None = None,
        constrain: bool = False,
        n_best: int | None = None,
    ) -> Iterator[tuple[Lattice, list]]:
        """Yield each chunk's lattice and its rows of `tags`. With `constrain`, only paths with those tags remain."""
        tag_rows = iter(() if tags is None else tags)
        for chunk, numbers in self._chunks(sentences, documents, n_best):
            has_context = numbers is not None and len(set(numbers)) < len(numbers)
            emissions, offsets, keys = self._runtime(chunk, has_context)
            lattice = Lattice(self._head, emissions, offsets)
            if keys is not None:
                lattice.apply_context(keys, np.array(numbers))
            chunk_tags = [] if tags is None else list(islice(tag_rows, len(chunk)))
            if tags is not None:
                lattice.check(chunk_tags)
                if constrain:
                    lattice.constrain(chunk_tags)
            yield lattice, chunk_tags
        if next(tag_rows, None) is not None:
            raise InputError("the tags have more rows than there are sentences")

    def _chunks(
        self, sentences: Sentences, documents: Documents, n_best: int | None
    ) -> Iterable[tuple[list[Sequence[str]], list[int] | None]]:
        """Return chunks of sentences of bounded memory, with their document numbers if the model uses those."""
        size = self._chunk_words // (1 + (n_best or 0) // 8)  # an n-best list holds n tags a word
        is_plain = documents is None and type(sentences) is list and set(map(type, sentences)) == {list}
        if is_plain and len(sentences) + sum(map(len, sentences)) <= size:  # type: ignore[arg-type]
            return [(sentences, None)]  # type: ignore[list-item]  # the usual call, which must not pay for the rest
        rows: Iterable = _require_rows(sentences, "a list of sentences")
        rows = (() if _is_missing(row) else _require_rows(row, "a sentence as a list of words") for row in rows)
        if documents is not None:
            rows, numbers = list(rows), _document_numbers(_require_rows(documents, "a document's id for each sentence"))
            if len(numbers) != len(rows):
                raise InputError(f"documents needs one id a sentence, but has {len(numbers):,} for {len(rows):,}")
            if self.has_context:
                return ((rows[part], numbers[part]) for part in document_chunks(list(map(len, rows)), numbers, size))
        return ((chunk, None) for chunk in in_chunks(rows, size))

    def __reduce__(self) -> tuple:
        """Pickle as a reference to the folder or repository, if that holds this very tagger, or else in full."""
        source = self._snapshot.source and self._snapshot.source[0]
        if self._snapshot.source and tokenizer_stamp(*self._snapshot.source[0]) != self._snapshot.source[1]:
            self._source_digest = None  # the folder has changed since the last check
        if source and self._source_digest is None:
            with suppress(ValueError, OSError):  # the files may be gone
                if Snapshot.read(source[0], **source[1]).digest() == (digest := self._snapshot.digest()):
                    self._source_digest = digest
        stored = (source, self._source_digest) if self._source_digest else self._snapshot
        return _unpickle, (type(self), stored, self._device, self._precision)

    def __copy__(self) -> Self:
        return deepcopy(self)

    def __deepcopy__(self, memo: dict) -> Self:
        snapshot = copy(self._snapshot)
        snapshot.config, tagger = deepcopy(snapshot.config), type(self).__new__(type(self))
        vars(tagger).update(
            {name: deepcopy(vars(self)[name], memo) for name in {"model", "tokenizer"} & vars(self).keys()}
        )
        return tagger._prepare(snapshot, self._device, self._precision)


def _unpickle(cls: type[Tagger], stored: Any, device: str, precision: str) -> Tagger:
    """Return a tagger from a snapshot, or from its source and its hash."""
    tagger = cls.__new__(cls)
    if not isinstance(stored, Snapshot):
        (name, hub_options), tagger._source_digest = stored
        stored = Snapshot.read(name, **hub_options)
        if stored.digest() != tagger._source_digest:
            raise OSError(f"{name} no longer holds the model that this Tagger was pickled with")
    return tagger._prepare(stored, device, precision)


def _document_numbers(documents: Any) -> list[int]:
    """Return a number for each document id. A sentence whose id is missing is a document of its own."""
    ids = (value.item() if hasattr(value, "item") else value for value in documents)  # tensors hash by identity
    return number_documents(object() if _is_missing(value) else value for value in ids)


def _is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, or pandas' NA or NaT."""
    return type(value) is not list and (
        value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Real) and value != value)
    )


def _require_rows(items: Any, expected: str) -> Any:
    """Return `items`, unless iterating over them would not give rows: a string, a mapping or a data frame."""
    if type(items) is not list and (isinstance(items, str | Mapping) or hasattr(items, "columns")):
        raise TypeError(f"expected {expected}, not a {type(items).__name__}")
    return items


def _as_text(text: Any) -> str:
    if not isinstance(text, str) and not _is_missing(text):
        raise TypeError(f"expected a text, not a {type(text).__name__}; tag_words takes lists of words")
    return text if isinstance(text, str) else ""
