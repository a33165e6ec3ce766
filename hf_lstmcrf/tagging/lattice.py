"""All the tag sequences of some sentences, with their scores, and the questions that one can ask of them."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from math import isfinite, prod

import numpy as np
import torch
from torch import Tensor

from ..data.tagged import number_documents
from ..data.tags import known_spans
from ..models.batch import DocumentWords, Packing
from ..models.crf import ChainScores, best_path, best_paths, probabilities
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.ops import to_array
from ..models.schemes import OUTSIDE, Span, find_spans, legal_transitions, marks_spans, types_of, write_iob2
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..models.word_ids import index_words

# From here on the LSTM multiplies in integers, which halves its time and moves a probability by about 1e-4.
_MANY_WORDS = 10_000
# A best path that leads by less may owe that to the rounding.
_CLOSE = 0.02
# A longer sentence often has such a near tie, and would be run twice.
_LONGEST = 2_000


class Encoded:
    """Sentences as the network takes them: the distinct words' ids, and each word's place among those."""

    def __init__(self, tokenizer: LstmCrfTokenizer, sentences: Sequence[Sequence[str]]) -> None:
        self.layout = Packing.from_lengths(np.fromiter(map(len, sentences), np.int64, len(sentences)))
        distinct, self.index = index_words(chain.from_iterable(sentences))
        self.ids = tokenizer.encode_words(distinct)

    def score(self, model: LstmCrfForTokenClassification, rough: bool) -> tuple[Tensor, ChainScores]:
        """Give the emissions, sentence by sentence, and their chain."""
        weight, bias, scores = model.head()
        arrays = self.ids["vector_ids"], self.ids["char_ids"], self.index
        inputs = (torch.from_numpy(each).to(weight.device) for each in arrays)
        return model.encoder(*inputs, self.layout, rough, weight)[-1].add_(bias), scores

    def words(self, documents: np.ndarray) -> DocumentWords:
        """Give what document context needs, for a number for each sentence's document."""
        return DocumentWords(self.ids["char_ids"], self.index, self.layout, documents)


class Lattice:
    """One run of the network. A path is a tensor of one state a word, for all the sentences.

    `documents` has an id for each sentence. `exact` keeps to float32, however many words there are.
    """

    @torch.inference_mode()
    def __init__(
        self,
        model: LstmCrfForTokenClassification,
        tokenizer: LstmCrfTokenizer,
        sentences: Sequence[Sequence[str]],
        documents: Sequence[Hashable] | None = None,
        exact: bool = False,
    ) -> None:
        text = Encoded(tokenizer, sentences)
        self.layout = text.layout
        self._given = model, tokenizer, sentences
        self._is_rough = not exact and len(text.index) >= _MANY_WORDS and self.layout.lengths.max() <= _LONGEST
        self._first, self.chain = text.score(model, self._is_rough)
        self.emissions = self._first
        if documents is not None and len(set(documents)) < len(sentences):
            words = text.words(np.array(number_documents(documents)))
            self.emissions = model.in_context(self.emissions, self.chain, words)
        self.temperature, states = model.config.temperature, model.states
        self.labels = model.config.label_names
        self._tags = np.array(self.labels, object)[states.labels]

    @cached_property
    def _barred(self) -> set[tuple[str, str]]:
        return {(self.labels[a], self.labels[b]) for a, b in np.argwhere(~legal_transitions(self.labels)[:-1, :-1])}

    @torch.inference_mode()
    def fix(self, tags: Sequence[Sequence[str | None]]) -> None:
        """Keep only the paths with these tags. None leaves a word free."""
        flat = np.array(list(chain.from_iterable(tags)), object)
        if unknown := set(flat) - {None, *self.labels}:
            raise ValueError(f"the model has no label {unknown.pop()!r}; it has {', '.join(self.labels)}")
        for own in tags:
            for before, tag in pairwise([OUTSIDE, *own]):
                if before and tag and (before, tag) in self._barred:
                    raise ValueError(f"{tag} cannot follow {before} or open a sentence, as it does in {list(own)[:20]}")
        barred = (flat[:, None] != self._tags) & flat.astype(bool)[:, None]
        self.emissions = self.emissions.masked_fill(torch.as_tensor(barred, device=self.emissions.device), -torch.inf)

    def best(self, recall_bias: float = 0.0) -> Tensor:
        """Give the best path, once each word outside an entity has lost `recall_bias`."""
        if not isfinite(recall_bias):
            raise ValueError(f"the recall bias must be a finite number, not {recall_bias}")
        emissions = self.emissions
        if recall_bias:
            outside = torch.as_tensor(self._tags == OUTSIDE, device=emissions.device)
            emissions = emissions - recall_bias * self.temperature * outside
        leads = np.full(len(emissions) * self._is_rough, np.inf, np.float32)
        path = best_path(emissions, self.chain, self.layout, leads)
        if self._is_rough and len(close := np.flatnonzero(leads < _CLOSE)):
            self._settle(np.unique(self.layout.offsets.searchsorted(close, "right") - 1), emissions, path)
        return path

    @torch.inference_mode()
    def _settle(self, numbers: np.ndarray, emissions: Tensor, path: Tensor) -> None:
        """Decode some sentences again in float32, so that a large call gives the tags of a small one."""
        (model, tokenizer, sentences), offsets = self._given, self.layout.offsets
        text = Encoded(tokenizer, [sentences[number] for number in numbers])
        rows = torch.cat([torch.arange(offsets[number], offsets[number + 1]) for number in numbers])
        exact = text.score(model, rough=False)[0]
        path[rows] = best_path(emissions[rows] - self._first[rows] + exact, self.chain, text.layout)

    def score(self, tags: Sequence[Sequence[str | None]]) -> Iterator[list[tuple[Span, float]]]:
        """Give the spans of each sentence's `tags`, of any scheme, with their probabilities: 0 for an unknown type."""
        if marks_spans(self.labels):
            asked = [known_spans(own) for own in tags]
            kinds = types_of(self.labels)
            tags = [
                write_iob2((span for span in spans if span.type in kinds), len(own))
                for spans, own in zip(asked, tags, strict=True)
            ]
        else:
            asked = [[span for span in word_spans(own) if span.type] for own in tags]  # type: ignore[arg-type]
        agrees = np.array(list(chain.from_iterable(tags)), object)[:, None] == self._tags
        # So large a reward outweighs any transition.
        path = best_path(1e3 * torch.as_tensor(agrees).to(self.emissions), self.chain, self.layout)
        for spans, found in zip(asked, map(dict, self.spans(path)), strict=True):
            yield [(span, found.get(span, 0.0)) for span in spans]

    def check(self, tags: Sequence[Sequence[str | None]]) -> None:
        """Refuse tags that are not, for each sentence, one name or None a word."""
        kinds = set(map(type, chain.from_iterable(tags)))
        if list(map(len, tags)) != self.layout.lengths.tolist() or not kinds <= {str, np.str_, type(None)}:
            raise ValueError("the tags must be, for each sentence, one tag name or None a word")

    def ranked(self, count: int) -> list[list[tuple[list[str], float]]]:
        """Give each sentence's `count` likeliest tag sequences, or all if it has fewer, with their probabilities."""
        results: list[list[tuple[list[str], float]]] = [[] if length else [([], 1.0)] for length in self.layout.lengths]
        if len(self.layout.rows):
            for path, exists in zip(*best_paths(self.emissions, self.chain, self.layout, count), strict=True):
                chances = self._by_sentence(self._probabilities(path)[1].tolist())
                for result, tags, own, real in zip(results, self.tags(path), chances, exists.tolist(), strict=True):
                    if real:
                        result.append((tags, prod(own)))
        return results

    def tags(self, path: Tensor) -> list[list[str]]:
        """Give each sentence's tags on `path`."""
        tags = self._by_sentence(self._tags[to_array(path)].tolist())
        # Only IOB2 labels have more states than labels.
        if len(self._tags) == len(self.labels) and marks_spans(self.labels):
            return [write_iob2(find_spans(own), len(own)) for own in tags]
        return tags

    def spans(self, path: Tensor) -> Iterator[list[tuple[Span, float]]]:
        """Give each sentence's spans on `path`, each with the probability of exactly that span and type."""
        marginals, following = self._probabilities(path)
        opens, follows = marginals.gather(1, path[:, None])[:, 0].tolist(), following.tolist()
        read = find_spans if marks_spans(self.labels) else word_spans
        for tags, at in zip(self.tags(path), self.layout.offsets.tolist(), strict=False):
            yield [
                (span, min(1.0, opens[at + span.start] * prod(follows[at + span.start + 1 : at + span.end])))
                for span in read(tags)
            ]

    @torch.inference_mode()
    def _probabilities(self, path: Tensor) -> tuple[Tensor, Tensor]:
        return probabilities(self.emissions, self.chain, self.layout, path, self.temperature)

    def _by_sentence(self, values: list) -> list[list]:
        return [values[start:end] for start, end in pairwise(self.layout.offsets.tolist())]


def word_spans(tags: Sequence[str]) -> list[Span]:
    """Take each plain tag as a span of its one word."""
    return [Span(number, number + 1, tag) for number, tag in enumerate(tags)]
