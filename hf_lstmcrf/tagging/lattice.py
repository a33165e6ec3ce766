"""The CRF's lattice over a chunk of sentences: decoding, span probabilities, n-best lists and calibration."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from math import prod

import numpy as np
import torch
from torch import Tensor

from ..data.tags import known_spans, touches_unknown
from ..messages import InputError
from ..models.batch import PackedBatch
from ..models.crf import best_path, best_paths, probabilities
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.ops import to_array
from ..models.schemes import OUTSIDE, Span, find_spans, marks_spans, states_of, types_of, write_iob2
from ..models.tokenization_lstmcrf import LstmCrfTokenizer

# For each sentence, one tag a word, or None where it is unknown.
PartialTags = Sequence[Sequence[str | None]]

# From this many words on the LSTM multiplies in int16, which is faster and slightly less precise.
_MIN_QUANTIZED_WORDS = 10_000
# A best path with a smaller margin over the second best may owe it to quantization, and is decoded again in float32.
_MIN_MARGIN = 0.02
# A longer sentence often has such a near tie, and would be run twice.
_MAX_QUANTIZED_LENGTH = 2_000

# The temperatures that calibration tries, outwards from 1.
_HIGHER_TEMPERATURES = np.geomspace(1, 4, 25)[1:].round(2).tolist()
_LOWER_TEMPERATURES = np.geomspace(1, 0.5, 13)[1:].round(2).tolist()
# With fewer wrong entities, the evidence is too weak to make the model more confident.
_MIN_ERRORS_TO_SHARPEN = 100


def word_spans(tags: Sequence[str]) -> list[Span]:
    """Return each plain tag as a span of one word."""
    return [Span(index, index + 1, tag) for index, tag in enumerate(tags)]


class Lattice:
    """The emissions of one run of the network, with the CRF's scores.

    A path is a tensor `(words,)` of state indices, for all the sentences end to end.

    Args:
        model: A tagger in evaluation mode.
        tokenizer: Its tokenizer.
        sentences: One list of words a sentence.
        documents: Each sentence's document id, or None to tag sentence by sentence.
        exact: Whether to stay in float32, however many words there are.
    """

    @torch.inference_mode()
    def __init__(
        self,
        model: LstmCrfForTokenClassification,
        tokenizer: LstmCrfTokenizer,
        sentences: Sequence[Sequence[str]],
        documents: Sequence[int] | None = None,
        exact: bool = False,
    ) -> None:
        batch = PackedBatch.from_sentences(tokenizer, sentences, documents)
        self._model, self._tokenizer, self._sentences = model, tokenizer, sentences
        self.layout, self.labels, self.temperature = batch.layout, model.config.label_names, model.temperature
        is_large = len(batch.index) >= _MIN_QUANTIZED_WORDS
        self._is_quantized = not exact and is_large and self.layout.lengths.max() <= _MAX_QUANTIZED_LENGTH
        self._sentence_emissions, self.chain, _ = model.emissions(batch, quantized=self._is_quantized)
        self.emissions = model.apply_context(self._sentence_emissions, self.chain, batch)
        self._state_to_label = model.states.state_to_label
        self._state_tags = np.array(self.labels, object)[self._state_to_label]

    def check(self, tags: PartialTags) -> None:
        """Raise `InputError` unless `tags` has one name or None for each word."""
        types = set(map(type, chain.from_iterable(tags)))
        if list(map(len, tags)) != self.layout.lengths.tolist() or not types <= {str, np.str_, type(None)}:
            raise InputError("the tags must be, for each sentence, one tag name or None a word")

    @torch.inference_mode()
    def constrain(self, tags: PartialTags) -> None:
        """Keep only the paths with these tags. None leaves a word free.

        Raises:
            InputError: If a tag is not one of the model's labels, or the tags need a forbidden transition.
        """
        label_ids = {label: index for index, label in enumerate(self.labels)}
        if unknown := set(chain.from_iterable(tags)) - {None, *label_ids}:
            raise InputError(f"the model has no label {unknown.pop()!r}; it has {', '.join(self.labels)}")
        legal = states_of(self.labels).legal_labels
        for row in tags:
            for previous, tag in pairwise([OUTSIDE, *row]):
                if previous in label_ids and tag and not legal[label_ids[previous], label_ids[tag]]:
                    raise InputError(f"{tag} cannot follow {previous} or open a sentence, as in {list(row)[:20]}")
        ids = self._label_ids(tags)[:, None]
        forbidden = torch.as_tensor((ids != self._state_to_label) & (ids >= 0), device=self.emissions.device)
        self.emissions = self.emissions.masked_fill(forbidden, -torch.inf)

    def _label_ids(self, tags: PartialTags) -> np.ndarray:
        """Return the tags' label ids `(words,)`, with -1 for None and for a tag that the model lacks."""
        label_ids: dict[str | None, int] = {label: index for index, label in enumerate(self.labels)}
        return np.array([label_ids.get(tag, -1) for tag in chain.from_iterable(tags)], np.int64)

    def decode(self, recall_bias: float = 0.0) -> Tensor:
        """Return the Viterbi path, after subtracting `recall_bias` from the log-probability for each O."""
        emissions = self.emissions
        if recall_bias:
            is_outside = torch.as_tensor(self._state_tags == OUTSIDE, device=emissions.device)
            emissions = emissions - recall_bias * self.temperature * is_outside
        margins = np.full(len(emissions) if self._is_quantized else 0, np.inf, np.float32)
        path = best_path(emissions, self.chain, self.layout, margins)
        if self._is_quantized and len(near_ties := np.flatnonzero(margins < _MIN_MARGIN)):
            self._redecode(np.unique(self.layout.offsets.searchsorted(near_ties, "right") - 1), emissions, path)
        return path

    @torch.inference_mode()
    def _redecode(self, indices: np.ndarray, emissions: Tensor, path: Tensor) -> None:
        """Decode the sentences at `indices` again in float32, so that a large call gives the tags of a small one."""
        batch = PackedBatch.from_sentences(self._tokenizer, [self._sentences[index] for index in indices])
        offsets = self.layout.offsets
        rows = torch.cat([torch.arange(offsets[index], offsets[index + 1]) for index in indices])
        adjustments = emissions[rows] - self._sentence_emissions[rows]  # context, constraints and the recall bias
        path[rows] = best_path(adjustments + self._model.emissions(batch)[0], self.chain, batch.layout)

    def tags(self, path: Tensor) -> list[list[str]]:
        """Return each sentence's tags on `path`, with entities as IOB2."""
        tags = self._by_sentence(self._state_tags[to_array(path)].tolist())
        # Only IOB2 labels have more states than labels, so any other span labels need converting.
        if len(self._state_tags) == len(self.labels) and marks_spans(self.labels):
            return [write_iob2(find_spans(row), len(row)) for row in tags]
        return tags

    def spans(self, path: Tensor) -> Iterator[list[tuple[Span, float]]]:
        """Yield each sentence's spans on `path`, each with the probability of exactly that span and type."""
        marginals, conditionals = self._probabilities(path)
        first, following = marginals.gather(1, path[:, None])[:, 0].tolist(), conditionals.tolist()
        read_spans = find_spans if marks_spans(self.labels) else word_spans
        for tags, at in zip(self.tags(path), self.layout.offsets.tolist(), strict=False):
            yield [
                (span, min(1.0, first[at + span.start] * prod(following[at + span.start + 1 : at + span.end])))
                for span in read_spans(tags)
            ]

    def score_spans(self, tags: PartialTags) -> Iterator[list[tuple[Span, float]]]:
        """Yield the spans of each sentence's `tags`, of any scheme, with their probabilities: 0 for an unknown type."""
        if marks_spans(self.labels):
            requested, types = [known_spans(row) for row in tags], types_of(self.labels)
            tags = [
                write_iob2((span for span in spans if span.type in types), len(row))
                for spans, row in zip(requested, tags, strict=True)
            ]
        else:
            requested = [[span for span in word_spans(row) if span.type] for row in tags]  # type: ignore[arg-type]
        # Viterbi finds the states of these tags, given a reward that outweighs any transition score.
        agrees = torch.as_tensor(self._label_ids(tags)[:, None] == self._state_to_label)
        path = best_path(1e3 * agrees.to(self.emissions), self.chain, self.layout)
        for spans, scores in zip(requested, map(dict, self.spans(path)), strict=True):
            yield [(span, scores.get(span, 0.0)) for span in spans]

    def n_best(self, n: int) -> list[list[tuple[list[str], float]]]:
        """Return each sentence's `n` likeliest tag sequences, or all if it has fewer, with their probabilities."""
        results: list[list[tuple[list[str], float]]] = [[] if length else [([], 1.0)] for length in self.layout.lengths]
        if len(self.layout.rows):
            for path, exists in zip(*best_paths(self.emissions, self.chain, self.layout, n), strict=True):
                conditionals = self._by_sentence(self._probabilities(path)[1].tolist())
                candidates = zip(self.tags(path), map(prod, conditionals), strict=True)
                for result, candidate, is_path in zip(results, candidates, exists.tolist(), strict=True):
                    if is_path:
                        result.append(candidate)
        return results

    def outcomes(self, path: Tensor, gold: PartialTags) -> list[tuple[float, bool]]:
        """Return the score of each entity on `path` and whether it is right, where the known gold tags can tell."""
        has_spans, outcomes = marks_spans(self.labels), []
        for spans, tags in zip(self.spans(path), gold, strict=True):
            if has_spans:
                gold_spans = set(known_spans(tags))
                outcomes += [(score, span in gold_spans) for span, score in spans if not touches_unknown(span, tags)]
            else:
                outcomes += [(score, span.type == tag) for (span, score), tag in zip(spans, tags, strict=True) if tag]
        return outcomes

    @torch.inference_mode()
    def _probabilities(self, path: Tensor) -> tuple[Tensor, Tensor]:
        """Return the marginals `(words, states)`, and each state's probability given the one before it on `path`."""
        return probabilities(self.emissions, self.chain, self.layout, path, self.temperature)

    def _by_sentence(self, values: list) -> list[list]:
        return [values[start:end] for start, end in pairwise(self.layout.offsets.tolist())]


def fit_temperature(chunks: Sequence[tuple[Lattice, PartialTags]]) -> float:
    """Return the temperature at which the entities' scores have the least log loss, for lattices and gold tags."""
    decoded = [(lattice, lattice.decode(), gold) for lattice, gold in chunks]  # no temperature changes the paths

    def evaluate(temperature: float) -> tuple[float, int]:
        """Return the log loss and the number of wrong entities."""
        outcomes = []
        for lattice, path, gold in decoded:
            lattice.temperature = temperature
            outcomes += lattice.outcomes(path, gold)
        scores, is_right = np.array(outcomes).reshape(-1, 2).T
        return -np.log(np.where(is_right, scores, 1 - scores).clip(1e-7)).sum(), int((1 - is_right).sum())

    best_temperature, (best_loss, errors) = 1.0, evaluate(1.0)
    for temperatures in (_HIGHER_TEMPERATURES, _LOWER_TEMPERATURES if errors >= _MIN_ERRORS_TO_SHARPEN else []):
        for temperature in temperatures:
            if (loss := evaluate(temperature)[0]) >= best_loss:
                break
            best_temperature, best_loss = temperature, loss
    return best_temperature
