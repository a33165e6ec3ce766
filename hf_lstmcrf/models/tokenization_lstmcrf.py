"""The tagger's tokenizer: one token a word, with the word's characters."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Encoding, NormalizedString, Tokenizer, models
from tokenizers.pre_tokenizers import PreTokenizer
from transformers import BatchEncoding, TokenizersBackend
from transformers.utils import cached_file, is_torch_tensor, to_py_obj

from .pretrained import PrivatePushMixin, hub_options
from .splitter import WORD_PATTERN, Splitter, index_words, replace_surrogates
from .word_ids import (
    CHAR_WIDTH,
    CUTS_KEY,
    PAD,
    PAD_ID,
    PIECE_WIDTH,
    SUBWORDS_NAME,
    UNK,
    SubwordTokenizer,
    check_special_tokens,
    encode_words,
    read_subword_tokenizers,
    vocab_hash,
    write_subword_tokenizers,
)


class _SubwordFileMixin:
    """Saves the subword tokenizers too. It stands below `PrivatePushMixin`, which saves into a temporary folder."""

    def save_pretrained(self: Any, save_directory: str | PathLike, *args: Any, **kwargs: Any) -> tuple[str, ...]:
        files = super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
        if not self.subword_tokenizers:
            return files
        write_subword_tokenizers(file := Path(save_directory, SUBWORDS_NAME), self.subword_tokenizers)
        return (*files, str(file))


class LstmCrfTokenizer(PrivatePushMixin, _SubwordFileMixin, TokenizersBackend):
    """A tokenizer with one token a word, whether it splits a text itself or is given the words.

    It returns `input_ids` (the exact spelling, or the unknown token), `vector_ids` (the first spelling that the
    vocabulary has: exact, lower case, or lower case with digits as 0) and `char_ids`. The first two are separate
    because the stock pipeline decodes an entity's text from `input_ids`. A raw text also gets `position_ids`, which
    restart at each sentence, and `document_ids`, which make it one document. For a tagger with subword vectors there
    are `piece_ids` too: each word's pieces by the `subword_tokenizers`.
    """

    # No __init__: transformers reloads a subclass that has one as an empty tokenizer.
    model_input_names = ["input_ids", "vector_ids", "char_ids", "attention_mask"]
    subword_tokenizers: tuple[SubwordTokenizer, ...] = ()

    @classmethod
    def from_words(
        cls,
        words: Iterable[str],
        pattern: str | Splitter = WORD_PATTERN,
        subword_tokenizers: Sequence[SubwordTokenizer] = (),
    ) -> Self:
        """Build a tokenizer.

        Args:
            words: The vocabulary, which follows the padding and unknown tokens. Repeats are ignored.
            pattern: A regular expression that matches each word of a raw text, or a whole splitter.
            subword_tokenizers: The tokenizers of the model's subword vectors, if it has any.

        Returns:
            The tokenizer.
        """
        vocabulary = {word: index for index, word in enumerate(dict.fromkeys(chain([PAD, UNK], words)))}
        # No piece starts with this prefix, so WordPiece keeps words whole. With WordLevel the pipeline would
        # take a word that touches the one before it for a subword.
        backend = Tokenizer(models.WordPiece(vocabulary, unk_token=UNK, continuing_subword_prefix="\n"))
        splitter = Splitter(pattern) if isinstance(pattern, str) else pattern
        backend.pre_tokenizer = splitter.pre_tokenizer
        options: dict[str, Any] = {CUTS_KEY: splitter.cuts} if splitter.cuts else {}
        if subword_tokenizers:
            options["model_input_names"] = [*cls.model_input_names, "piece_ids"]
        tokenizer = cls(tokenizer_object=backend, pad_token=PAD, unk_token=UNK, split_special_tokens=True, **options)
        tokenizer.subword_tokenizers = tuple(subword_tokenizers)
        return tokenizer

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load a tokenizer from a folder or a Hub repository. The arguments are those of transformers.

        Returns:
            The tokenizer.

        Raises:
            OSError: If a file is missing or damaged, or holds another kind of tokenizer.
        """
        name = pretrained_model_name_or_path
        try:
            tokenizer = super().from_pretrained(name, *args, **kwargs)
            check_special_tokens(tokenizer.backend_tokenizer, tokenizer.pad_token)
            if "piece_ids" in tokenizer.model_input_names:
                file = cached_file(name, SUBWORDS_NAME, **hub_options(kwargs))
                tokenizer.subword_tokenizers = read_subword_tokenizers(file)
        except OSError:
            raise
        except Exception as error:  # the tokenizers library raises no narrower class
            for file in ("tokenizer.json", "tokenizer_config.json"):
                cached_file(name, file, **hub_options(kwargs))  # raises an OSError that names a missing file
            cause = " ".join(str(error).split())
            raise OSError(f"{name}: a tokenizer file is cut short or damaged ({cause:.200})") from error
        return tokenizer

    def vocab_hash(self) -> str:
        """Return a hash of the words, and of any pieces, in the order of their ids. Added tokens do not change it."""
        return vocab_hash(self.backend_tokenizer, self.subword_tokenizers)

    @cached_property
    def splitter(self) -> Splitter:
        """What splits raw text into sentences and words."""
        return Splitter(self.backend_tokenizer.pre_tokenizer, self.init_kwargs.get(CUTS_KEY))

    def split_words(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """Split a text into words.

        Args:
            text: The raw text.

        Returns:
            Each word as `(word, (start, end))`.
        """
        return self.splitter.words(text)

    def encode_words(self, words: Sequence[str]) -> dict[str, np.ndarray]:
        """Encode words, without padding.

        Args:
            words: The words.

        Returns:
            `input_ids` and `vector_ids` `(words,)`, `char_ids` `(words, 20)` and any `piece_ids` `(words, pieces)`.
        """
        return encode_words(self.backend_tokenizer, words, self.subword_tokenizers)

    def _encode_plus(
        self, text: Any, text_pair: Any = None, *, is_split_into_words: bool = False, **options: Any
    ) -> BatchEncoding:
        # This hook is private, but is the only one that both `__call__` and `encode` go through.
        if text_pair is not None:
            raise ValueError("a tagger takes single texts, not pairs")
        tensor_type = options.pop("return_tensors", None)
        is_batch = not isinstance(text, str) and (not is_split_into_words or (text and not isinstance(text[0], str)))
        texts = list(text) if is_batch else [text]
        if not texts:
            return BatchEncoding({name: [] for name in self.model_input_names})

        # A backend for this call alone. It shares the vocabulary, but no added token or pre-tokenizer cuts a given
        # word, and no other thread changes its padding.
        local = copy.copy(self)
        local._tokenizer = Tokenizer(self.backend_tokenizer.model)
        if is_split_into_words:
            backend_input: list = [[word or " " for word in words] for words in texts]  # "" would give no token
        else:
            backend_input = list(map(replace_surrogates, texts))
            split = _SplitTexts(self.splitter, backend_input)
            local.backend_tokenizer.pre_tokenizer = PreTokenizer.custom(split)
        batch = TokenizersBackend._encode_plus(local, backend_input, is_split_into_words=is_split_into_words, **options)
        self._add_inputs(batch, texts, is_split_into_words, as_arrays=bool(tensor_type))
        if not is_split_into_words:
            rows = zip(batch.get("overflow_to_sample_mapping", range(len(texts))), batch.encodings, strict=True)
            batch["position_ids"] = [split.position_ids(index, encoding) for index, encoding in rows]
            batch["document_ids"] = [encoding.attention_mask for encoding in batch.encodings]

        if tensor_type:
            if "offset_mapping" in batch:  # an empty text must keep the last axis, or the pipeline cannot batch it
                batch["offset_mapping"] = [np.array(row, np.int64).reshape(-1, 2) for row in batch["offset_mapping"]]
            return batch.convert_to_tensors(tensor_type)
        if is_batch or "overflow_to_sample_mapping" in batch:
            return batch
        return BatchEncoding({name: rows[0] for name, rows in batch.items()}, batch.encodings)

    def _add_inputs(self, batch: BatchEncoding, texts: list, is_split_into_words: bool, as_arrays: bool) -> None:
        """Add the model's inputs to a batch that the backend has encoded, truncated and padded."""
        row_texts = [texts[index] for index in batch.get("overflow_to_sample_mapping", range(len(texts)))]
        words: list[str] = []
        for text, encoding in zip(row_texts, batch.encodings, strict=True):
            words += [
                text[word_id] if is_split_into_words else text[start:end]
                for word_id, (start, end) in zip(encoding.word_ids, encoding.offsets, strict=True)
                if word_id is not None
            ]
        is_word = np.array([flag for encoding in batch.encodings for flag in encoding.attention_mask], bool)
        row_bounds = np.cumsum([len(encoding) for encoding in batch.encodings])[:-1]
        distinct, index = index_words(words)
        for name, ids in self.encode_words(distinct).items():
            flat = np.zeros((len(is_word), *ids.shape[1:]), np.int64)
            flat[is_word] = ids[index]
            batch[name] = [row if as_arrays else row.tolist() for row in np.split(flat, row_bounds)]

    def pad(
        self,
        encoded_inputs: Any,
        padding: Any = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        *args: Any,
        **options: Any,
    ) -> BatchEncoding:
        """Pad one encoding or a batch, with the tagger's own inputs. The arguments are those of transformers.

        Returns:
            The padded inputs.
        """
        inputs = encoded_inputs
        if isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], Mapping):
            inputs = {name: [example[name] for example in inputs] for name in inputs[0]}
        # The inputs that transformers does not pad, each with its padding value.
        pad_values: dict[str, Any] = {"vector_ids": PAD_ID, "position_ids": 0, "document_ids": 0}
        pad_values |= {"char_ids": [0] * CHAR_WIDTH, "piece_ids": [0] * PIECE_WIDTH * len(self.subword_tokenizers)}
        extra = {name: inputs[name] for name in pad_values if name in inputs}
        stock = {name: inputs[name] for name in inputs if name not in extra} if extra else inputs
        batch = super().pad(stock, padding, max_length, pad_to_multiple_of, padding_side, *args, **options)

        input_ids = batch["input_ids"]
        tensor_type = "pt" if is_torch_tensor(input_ids) else "np" if isinstance(input_ids, np.ndarray) else None
        is_batch = len(input_ids) > 0 and np.ndim(input_ids[0]) > 0
        lengths = list(map(len, input_ids if is_batch else [input_ids]))
        on_left = (padding_side or self.padding_side) == "left"
        for name, values in extra.items():
            rows: Any = [row if isinstance(row, list) else to_py_obj(row) for row in (values if is_batch else [values])]
            if tensor_type:
                # torch would take longer to convert nested lists than the model takes to run on the batch.
                rows = _padded_array(rows, np.shape(pad_values[name]), max(lengths, default=0), on_left)
            else:
                fillers = ([pad_values[name]] * (length - len(row)) for row, length in zip(rows, lengths, strict=True))
                rows = [filler + row if on_left else row + filler for row, filler in zip(rows, fillers, strict=True)]
            batch[name] = rows if is_batch else rows[0]
        return batch.convert_to_tensors(tensor_type)


def _padded_array(rows: list[list], inner: tuple[int, ...], length: int, on_left: bool) -> np.ndarray:
    """Return rows of ids, or of lists of ids, as `(rows, length, *inner)` with zeros for padding."""
    mask = np.arange(length) < np.array(list(map(len, rows)))[:, None]
    ids = chain.from_iterable(chain.from_iterable(rows) if inner else rows)
    padded = np.zeros((*mask.shape, *inner), np.int64)
    padded[mask[:, ::-1] if on_left else mask] = np.fromiter(ids, np.int64).reshape(mask.sum(), *inner)
    return padded


class _SplitTexts:
    """A splitter's result for some texts, as a pre-tokenizer. Through it the backend's offsets are the splitter's."""

    def __init__(self, splitter: Splitter, texts: list[str]) -> None:
        offsets: list[list[tuple[int, int]]] = [[] for _ in texts]
        self._first_words: list[set[int]] = [set() for _ in texts]
        for index, _, starts, ends in splitter(texts):
            self._first_words[index].add(len(offsets[index]))
            offsets[index] += zip(starts, ends, strict=True)
        self._offsets = dict(zip(texts, offsets, strict=True))

    def pre_tokenize(self, text: Any) -> None:
        text.split(lambda _, whole: _slices(whole, self._offsets[str(whole)], 0))

    def position_ids(self, index: int, encoding: Encoding) -> list[int]:
        """Return each token's position in its sentence, and 0 for padding. `encoding` may be a window of its text."""
        positions, position = [], -1
        for word in encoding.word_ids:
            position = -1 if word is None else 0 if word in self._first_words[index] else position + 1
            positions.append(max(position, 0))
        return positions


def _slices(text: Any, offsets: list[tuple[int, int]], origin: int) -> list[NormalizedString]:
    """Return the parts at `offsets` of a text that starts at `origin`. Slicing is linear, so a long text is halved."""
    if len(offsets) <= 32:
        return [text[start - origin : end - origin] for start, end in offsets]
    halves = offsets[: len(offsets) // 2], offsets[len(offsets) // 2 :]
    return [
        part for half in halves for part in _slices(text[half[0][0] - origin : half[-1][1] - origin], half, half[0][0])
    ]
