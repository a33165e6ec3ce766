"""Tagging texts and words with a trained model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from math import prod
from os import PathLike
from typing import Any, Self, TypedDict

import numpy as np
import torch

from ..models.backend import to_array
from ..models.crf_ops import best_path, probabilities
from ..models.layout import Layout
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.schemes import Span, find_spans, marks_spans
from ..models.tokenization_lstmcrf import LstmCrfTokenizer, number_words

# Words a pass. More of them share more of the work on distinct words, and take more memory (about 2 kB each).
_WORDS_A_PASS = 50_000


class Entity(TypedDict):
    """A tagged piece of a text, with the keys of the stock pipeline."""

    entity_group: str
    score: float
    word: str
    start: int
    end: int


def in_passes(items: Iterable[Sequence[Any]], size: int = _WORDS_A_PASS) -> Iterator[list[Any]]:
    """Gather whole items into lists of about `size` elements."""
    group: list[Any] = []
    count = 0
    for item in items:
        group.append(item)
        count += len(item) + 1
        if count >= size:
            yield group
            group, count = [], 0
    if group:
        yield group


def _listed(items: Any, expected: str) -> Any:
    """Refuse what iterates over something other than its rows: a text, a dictionary, a data frame."""
    if type(items) is not list and (isinstance(items, str | Mapping) or hasattr(items, "columns")):
        raise TypeError(f"expected {expected}, not a {type(items).__name__}")
    return items


class Tagger:
    """The quickest way to run a model: no padding, and each distinct word encoded once."""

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
        try:
            tokenizer = LstmCrfTokenizer.from_pretrained(name, **hub_options)
        except Exception as error:  # the tokenizers library raises no narrower class
            raise OSError(f"{name}: tokenizer.json or tokenizer_config.json is missing or damaged") from error
        return cls(model.to(device), tokenizer)

    def __call__(self, texts: str | Iterable[str]) -> Any:
        """Give a list of entities for each text, or just the list for one string.

        An entity's `score` is the probability of exactly that span with that type. A model of plain tags, such as
        parts of speech, gives one entry a word.
        """
        if isinstance(texts, str):
            return self([texts])[0]
        texts = list(_listed(texts, "a list of texts"))
        results: list[list[Entity]] = []
        for group in in_passes(map(self.tokenizer.split_words, texts)):
            sentences = [[word for word, _ in words] for words in group]
            for words, spans in zip(group, self._find(sentences), strict=True):
                text, entities = texts[len(results)], []
                for span, score in spans:
                    start, end = words[span.start][1][0], words[span.end - 1][1][1]
                    entities.append(
                        Entity(entity_group=span.type, score=score, word=text[start:end], start=start, end=end)
                    )
                results.append(entities)
        return results

    def tag_words(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """Give one tag a word for each sentence, with entities as IOB2."""
        results: list[list[str]] = []
        checked = (
            _listed(each, "each sentence as a list of words") for each in _listed(sentences, "a list of sentences")
        )
        for group in in_passes(checked):
            results += self._decode(group, scored=False)[0]
        return results

    def _find(self, sentences: Sequence[Sequence[str]]) -> Iterator[list[tuple[Span, float]]]:
        """Give each sentence's spans, with their probabilities."""
        tags, opening, following = self._decode(sentences, scored=True)
        grouped, at = marks_spans(self.model.config.label_names), 0
        for own in tags:
            spans = find_spans(own) if grouped else [Span(n, n + 1, tag) for n, tag in enumerate(own)]
            yield [
                (s, min(1.0, prod(following[at + s.start + 1 : at + s.end], start=opening[at + s.start])))
                for s in spans
            ]
            at += len(own)

    @torch.inference_mode()
    def _decode(self, sentences: Sequence[Sequence[str]], scored: bool) -> tuple[list[list[str]], list, list]:
        """Give the tags and, if `scored`, each word's probability of its state: outright, and given the one before."""
        model = self.model.eval() if self.model.training else self.model
        layout = Layout.from_lengths(np.fromiter(map(len, sentences), np.int64, len(sentences)))
        distinct, index = number_words(chain.from_iterable(sentences))
        ids, device = self.tokenizer.encode_words(distinct), model.classifier.weight.device
        inputs = (torch.as_tensor(each, device=device) for each in (ids["vector_ids"], ids["char_ids"], index))
        emissions, scores = model.score(model.encoder(*inputs, layout)[-1])
        path, states = best_path(emissions, scores, layout), model.states

        flat = np.array(states.label_names, object)[states.labels[to_array(path)]].tolist()
        tags = [flat[start:end] for start, end in pairwise(layout.offsets.tolist())]
        if not scored:
            return tags, [], []
        marginals, following = probabilities(emissions, scores, layout, path)
        return tags, marginals.gather(1, path[:, None])[:, 0].tolist(), following.tolist()
