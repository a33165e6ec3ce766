"""The tagger's tokenizer: one token a word, with the word's characters."""

import copy
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from json import JSONDecodeError
from typing import Any, Self

import numpy as np
from tokenizers import Encoding, Regex, Tokenizer, models, pre_tokenizers
from transformers import BatchEncoding, TokenizersBackend

from .splitter import WORD_PATTERN, replace_surrogates, sentence_starts
from .word_ids import CHAR_WIDTH, PAD, PAD_ID, UNK, encode_words, index_words


def _positions(text: str, encoding: Encoding) -> list[int]:
    """Give each token's place in its sentence, and 0 for padding."""
    mask = encoding.attention_mask
    starts = [start for (start, _), real in zip(encoding.offsets, mask, strict=True) if real]
    bounds = [*sentence_starts(text, starts), len(starts)]
    places = chain.from_iterable(range(after - first) for first, after in pairwise(bounds))
    return [next(places) if real else 0 for real in mask]


class LstmCrfTokenizer(TokenizersBackend):
    """Gives one token a word, whether it splits a text itself or takes words as they are.

    Beside `input_ids` (the exact spelling, or the unknown token) there are `vector_ids` (the nearest spelling that the
    vocabulary has: exact, else lower case, else with digits as 0) and `char_ids`. The two kinds of id are apart since
    the stock pipeline writes an entity's text from `input_ids`. A raw text also gets `position_ids`, which start
    again with each of its sentences, and `document_ids`, which make it one document.
    """

    # No __init__: transformers rebuilds a subclass that has one as an empty tokenizer.
    model_input_names = ["input_ids", "vector_ids", "char_ids", "attention_mask"]

    @classmethod
    def from_words(cls, words: Iterable[str], pattern: str = WORD_PATTERN) -> Self:
        """Build a tokenizer whose vocabulary is padding, the unknown token, then the distinct `words` in order.

        `pattern` matches each word of a raw text, and no space.
        """
        vocabulary = {word: number for number, word in enumerate(dict.fromkeys(chain([PAD, UNK], words)))}
        # No piece starts with this prefix, so WordPiece keeps words whole. With WordLevel the pipeline would
        # take a word that touches the one before it for a sub-word.
        backend = Tokenizer(models.WordPiece(vocabulary, unk_token=UNK, continuing_subword_prefix="\n"))
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
        return cls(tokenizer_object=backend, pad_token=PAD, unk_token=UNK, split_special_tokens=True)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load as any tokenizer does, but raise `OSError` for a file that is missing or cut short."""
        name = pretrained_model_name_or_path
        try:
            return super().from_pretrained(name, *args, **kwargs)
        except (JSONDecodeError, UnicodeDecodeError) as error:
            raise OSError(f"{name}: a tokenizer file is cut short or damaged ({error})") from error

    @classmethod
    def _from_pretrained(cls, files: dict[str, Any], name: Any, *args: Any, **kwargs: Any) -> Self:
        # transformers would ask for sentencepiece without the first file, and lose the padding without the second.
        for key, file in (("tokenizer_file", "tokenizer.json"), ("tokenizer_config_file", "tokenizer_config.json")):
            if not files.get(key):
                raise OSError(f"{name} has no {file}: save the tokenizer beside the model")
        return super()._from_pretrained(files, name, *args, **kwargs)

    def split_words(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """Give the words of a text, each with its start and end."""
        return self.backend_tokenizer.pre_tokenizer.pre_tokenize_str(replace_surrogates(text))

    def encode_words(self, words: Sequence[str]) -> dict[str, np.ndarray]:
        """Give the model's inputs for each word, with no batch axis."""
        return encode_words(self.backend_tokenizer, words)

    def _encode_plus(
        self, text: Any, text_pair: Any = None, *, is_split_into_words: bool = False, **options: Any
    ) -> BatchEncoding:
        if text_pair is not None:
            raise ValueError("a tagger takes single texts, not pairs")
        tensor_type = options.pop("return_tensors", None)
        batched = not isinstance(text, str) and (not is_split_into_words or (text and not isinstance(text[0], str)))
        texts = list(text) if batched else [text]
        if not texts:
            return BatchEncoding({name: [] for name in self.model_input_names})

        # A backend for this call alone: it shares the vocabulary, but no added token or pre-tokenizer cuts a given
        # word, and no other thread changes its padding.
        plain = copy.copy(self)
        plain._tokenizer = Tokenizer(self.backend_tokenizer.model)
        given = texts
        if is_split_into_words:
            given = [[word or " " for word in words] for words in texts]
        else:
            plain._tokenizer.pre_tokenizer = self.backend_tokenizer.pre_tokenizer
        batch = TokenizersBackend._encode_plus(plain, given, is_split_into_words=is_split_into_words, **options)

        words: list[str] = []
        sources = batch.get("overflow_to_sample_mapping", range(len(texts)))
        for source, encoding in zip(sources, batch.encodings, strict=True):
            own, places = texts[source], zip(encoding.word_ids, encoding.offsets, strict=True)
            words += [own[n] if is_split_into_words else own[a:b] for n, (a, b) in places if n is not None]
        real = np.array([flag for encoding in batch.encodings for flag in encoding.attention_mask], bool)
        bounds = np.cumsum([len(encoding) for encoding in batch.encodings])[:-1]
        distinct, index = index_words(words)
        for name, values in self.encode_words(distinct).items():
            flat = np.zeros((len(real), *values.shape[1:]), np.int64)
            flat[real] = values[index]
            batch[name] = [rows if tensor_type else rows.tolist() for rows in np.split(flat, bounds)]
        if not is_split_into_words:
            batch["position_ids"] = [
                _positions(texts[n], each) for n, each in zip(sources, batch.encodings, strict=True)
            ]
            batch["document_ids"] = [each.attention_mask for each in batch.encodings]

        if tensor_type:
            if "offset_mapping" in batch:  # an empty text must keep this axis, or the pipeline cannot batch it
                batch["offset_mapping"] = [np.array(each, np.int64).reshape(-1, 2) for each in batch["offset_mapping"]]
            return batch.convert_to_tensors(tensor_type)
        if batched or "overflow_to_sample_mapping" in batch:
            return batch
        return BatchEncoding({name: values[0] for name, values in batch.items()}, batch.encodings)

    def pad(self, encoded_inputs: Any, *args: Any, **options: Any) -> BatchEncoding:
        """Pad as any tokenizer does."""
        tensor_type = options.pop("return_tensors", None)
        if not tensor_type or not isinstance(encoded_inputs, list):
            return super().pad(encoded_inputs, *args, return_tensors=tensor_type, **options)
        # A collator's call. Torch would take longer over the nested lists of characters than the model over the batch.
        batch = super().pad(encoded_inputs, *args, **options)
        rows = batch.get("char_ids")
        if rows and isinstance(rows, list) and isinstance(rows[0], list):
            batch["char_ids"] = [
                np.fromiter(chain.from_iterable(row), np.int64, len(row) * CHAR_WIDTH).reshape(-1, CHAR_WIDTH)
                for row in rows
            ]
        return batch.convert_to_tensors(tensor_type)

    def _pad(self, encoded_inputs: Any, *, padding_side: str | None = None, **options: Any) -> dict:
        length = len(encoded_inputs["input_ids"])
        padded = super()._pad(encoded_inputs, padding_side=padding_side, **options)
        missing, on_left = len(padded["input_ids"]) - length, (padding_side or self.padding_side) == "left"
        for name, filler in (
            ("vector_ids", PAD_ID),
            ("position_ids", 0),
            ("document_ids", 0),
            ("char_ids", [0] * CHAR_WIDTH),
        ):
            if name in padded:
                rows, filling = list(padded[name]), [filler] * missing
                padded[name] = filling + rows if on_left else rows + filling
        return padded
