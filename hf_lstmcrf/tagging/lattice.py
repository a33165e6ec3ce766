"""The CRF's lattice over a chunk of sentences: decoding, span probabilities, n-best lists and calibration."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from math import exp

import numpy as np

from ..data.tags import known_spans, touches_unknown
from ..kernels.crf_kernels import find_structure, posteriors, run_in_parallel
from ..kernels.decoding_kernels import n_best, path_spans, viterbi
from ..kernels.matrix_kernels import multiply_in_parallel, pack_right
from ..messages import InputError
from ..models.batch import context_features
from ..models.schemes import (
    NO_PATH,
    OUTSIDE,
    Span,
    States,
    find_spans,
    marks_spans,
    states_of,
    types_of,
    word_spans,
    write_iob2,
)
from .snapshot import Snapshot

# For each sentence, one tag a word, or None where it is unknown.
PartialTags = Sequence[Sequence[str | None]]
# One value for all entities, or one for each of some types.
RecallBias = float | Mapping[str, float]

# A larger one would round the scores away in float32.
_MAX_RECALL_BIAS = 1_000_000

_NO_PATH = np.empty(0, np.int64)

# The temperatures that calibration tries, outwards from 1.
_HIGHER_TEMPERATURES = np.geomspace(1, 4, 25)[1:].round(2).tolist()
_LOWER_TEMPERATURES = np.geomspace(1, 0.5, 13)[1:].round(2).tolist()
# With fewer wrong entities, the evidence is too weak to make the model more confident.
_MIN_ERRORS_TO_SHARPEN = 100


class Head:
    """What turns emissions into tags: a snapshot's CRF, labels, temperature and document context, as arrays."""

    def __init__(self, snapshot: Snapshot, quantized: bool) -> None:
        config, weights, self.labels = snapshot.config, snapshot.weights, snapshot.labels
        trained = config["trained_labels"] or ()
        self.states = states_of(tuple(trained) if len(trained) == len(self.labels) else self.labels)
        self.has_spans, count = marks_spans(self.labels), len(self.states.names)
        start, transitions, end = (weights[f"crf.{name}transitions"] for name in ("start_", "", "end_"))
        self.chain = start[:count], np.ascontiguousarray(transitions[:count, :count]), end[:count], self.states.legal
        self.structure = find_structure(self.states.legal)
        self.state_tags = np.array(self.labels, object)[self.states.state_to_label]
        # The labels may have been renamed since training, and their present names say what the spans are.
        self.types, self.continues = _span_roles(self.labels, self.states)
        self.has_type = np.array([entity_type is not None for entity_type in self.types])
        # Only IOB2 labels have more states than labels, so any other span labels need converting.
        self.converts_tags = self.has_spans and count == len(self.labels)
        self.context = None
        if config["context_size"]:
            hidden, out = weights["context.hidden_weight"], weights["context.out_weight"][:count]
            self.context = pack_right(hidden.T, quantized), pack_right(out.T, quantized)
            self.context_biases = weights["context.hidden_bias"], weights["context.out_bias"][:count]
        self.set_temperature(config["temperature"])

    def set_temperature(self, temperature: float) -> None:
        """Set what the scores are divided by before they become probabilities."""
        self.temperature, self._tempered_chain = temperature, self._divided_chain(temperature)

    def chain_at(self, temperature: float) -> tuple:
        """Return the CRF's scores at a temperature."""
        return self._tempered_chain if temperature == self.temperature else self._divided_chain(temperature)

    def _divided_chain(self, temperature: float) -> tuple:
        return *(scores / np.float32(temperature) for scores in self.chain[:3]), self.chain[3]

    def bias_by_state(self, recall_bias: RecallBias) -> np.ndarray | None:
        """Return what a recall bias adds to each state's score `(states,)`, or None if it is 0.

        Raises:
            InputError: If a value is not finite, or a type is not the model's.
        """
        for value in recall_bias.values() if isinstance(recall_bias, Mapping) else [recall_bias]:
            if not abs(value) <= _MAX_RECALL_BIAS:
                raise InputError(f"a recall bias must be a finite number of at most {_MAX_RECALL_BIAS:,}, not {value}")
        if not isinstance(recall_bias, Mapping):
            return np.float32(-recall_bias * self.temperature) * (self.state_tags == OUTSIDE) if recall_bias else None
        self.check_types(recall_bias)
        return np.array([recall_bias.get(name, 0) * self.temperature for name in self.types], np.float32)  # type: ignore[arg-type]

    def check_types(self, types: Iterable[str]) -> None:
        """Raise `InputError` for a name that is not one of the model's entity types or plain tags."""
        if unknown := [name for name in types if name is None or name not in self.types]:
            raise InputError(f"the model has no type {unknown[0]!r}; it has {', '.join(sorted(types_of(self.labels)))}")


def _span_roles(labels: tuple[str, ...], states: States) -> tuple[list[str | None], np.ndarray]:
    """Return each state's type, and which states continue which, by the present names of the labels."""
    named, to_label = states_of(labels), states.state_to_label
    return [named.types[label] for label in to_label], np.ascontiguousarray(named.continues[np.ix_(to_label, to_label)])


class Lattice:
    """The emissions of one run of the network, with the CRF's scores.

    A path is an array `(words,)` of state indices, for all the sentences end to end.

    Args:
        head: The CRF.
        emissions: `(words, states)`, float32.
        offsets: `(sentences + 1,)`, where each sentence's words start.
    """

    __slots__ = ("_rows", "emissions", "head", "offsets", "temperature")

    def __init__(self, head: Head, emissions: np.ndarray, offsets: np.ndarray) -> None:
        self.head, self.emissions, self.offsets, self.temperature = head, emissions, offsets, head.temperature
        self._rows = np.arange(len(emissions))

    def apply_context(self, keys: np.ndarray, documents: np.ndarray) -> None:
        """Adjust the emissions by the rest of each sentence's document. The arguments are `context_features`'s."""
        head = self.head
        assert head.context is not None
        marginals = self._probabilities(_NO_PATH, 1.0)[0]
        rows, features = context_features(marginals, head.states, keys, np.diff(self.offsets), documents)
        hidden = multiply_in_parallel(features, head.context[0])
        hidden += head.context_biases[0]
        np.maximum(hidden, 0, out=hidden)
        self.emissions[rows] += multiply_in_parallel(hidden, head.context[1]) + head.context_biases[1]

    def check(self, tags: PartialTags) -> None:
        """Raise `InputError` unless `tags` has one name or None for each word."""
        types = set(map(type, chain.from_iterable(tags)))
        if list(map(len, tags)) != np.diff(self.offsets).tolist() or not types <= {str, np.str_, type(None)}:
            raise InputError("the tags must be, for each sentence, one tag name or None a word")

    def constrain(self, tags: PartialTags) -> None:
        """Keep only the paths with these tags. None leaves a word free.

        Raises:
            InputError: If a tag is not one of the model's labels, or the tags need a forbidden transition.
        """
        label_ids = {label: index for index, label in enumerate(self.head.labels)}
        if unknown := set(chain.from_iterable(tags)) - {None, *label_ids}:
            raise InputError(f"the model has no label {unknown.pop()!r}; it has {', '.join(self.head.labels)}")
        legal = states_of(self.head.labels).legal_labels
        for row in tags:
            for previous, tag in pairwise([OUTSIDE, *row]):
                if previous in label_ids and tag and not legal[label_ids[previous], label_ids[tag]]:
                    raise InputError(f"{tag} cannot follow {previous} or open a sentence, as in {list(row)[:20]}")
        ids = self._label_ids(tags)[:, None]
        self.emissions[(ids != self.head.states.state_to_label) & (ids >= 0)] = -np.inf

    def _label_ids(self, tags: PartialTags) -> np.ndarray:
        """Return the tags' label ids `(words,)`, with -1 for None and for a tag that the model lacks."""
        label_ids: dict[str | None, int] = {label: index for index, label in enumerate(self.head.labels)}
        return np.array([label_ids.get(tag, -1) for tag in chain.from_iterable(tags)], np.int64)

    def decode(self, bias: np.ndarray | None = None) -> np.ndarray:
        """Return the Viterbi path, after adding `bias` `(states,)` to each word's scores."""
        return self._viterbi(self.emissions if bias is None else self.emissions + bias)

    def _viterbi(self, emissions: np.ndarray) -> np.ndarray:
        path, inputs = np.empty(len(emissions), np.int64), (emissions, self.head.chain, self.head.structure, self._rows)
        if not run_in_parallel(viterbi, inputs, self.offsets, path):
            raise ValueError(NO_PATH)
        return path

    def tags(self, path: np.ndarray) -> list[list[str]]:
        """Return each sentence's tags on `path`, with entities as IOB2."""
        tags = self.head.state_tags[path].tolist()
        rows = [tags] if len(self.offsets) == 2 else [tags[start:end] for start, end in pairwise(self.offsets.tolist())]
        return [write_iob2(find_spans(row), len(row)) for row in rows] if self.head.converts_tags else rows

    def flat_spans(self, path: np.ndarray) -> Iterator[tuple[list[int], float]]:
        """Yield each span on `path` as its sentence, start, end and first state, with the probability of that span."""
        head, probabilities = self.head, self._probabilities(path, self.temperature)
        spans, scores = path_spans(path, self.offsets, head.has_type, head.continues, *probabilities)
        return zip(spans.tolist(), scores.tolist(), strict=True)

    def spans(self, path: np.ndarray) -> list[list[tuple[Span, float]]]:
        """Return each sentence's spans on `path`, each with the probability of exactly that span and type."""
        results: list[list] = [[] for _ in range(len(self.offsets) - 1)]
        for (sentence, start, end, state), score in self.flat_spans(path):
            results[sentence].append((Span(start, end, self.head.types[state]), score))  # type: ignore[arg-type]
        return results

    def score_spans(self, tags: PartialTags) -> Iterator[list[tuple[Span, float]]]:
        """Yield the spans of each sentence's `tags`, of any scheme, with their probabilities: 0 for an unknown type."""
        requested = list(map(known_spans if self.head.has_spans else word_spans, tags))
        if self.head.has_spans:
            types = types_of(self.head.labels)
            tags = [
                write_iob2((span for span in spans if span.type in types), len(row))
                for spans, row in zip(requested, tags, strict=True)
            ]
        # Viterbi finds the states of these tags, given a reward that outweighs any transition score.
        path = self._viterbi(np.float32(1e3) * (self._label_ids(tags)[:, None] == self.head.states.state_to_label))
        for spans, scores in zip(requested, map(dict, self.spans(path)), strict=True):
            yield [(span, scores.get(span, 0.0)) for span in spans]

    def n_best(self, n: int) -> list[list[tuple[list[str], float]]]:
        """Return each sentence's `n` likeliest tag sequences, or all if it has fewer, with their probabilities."""
        best = self.path_probabilities(path := self.decode()).tolist()
        paths, gaps = np.tile(path, (n, 1)), np.empty((len(best), n))
        n_best(self.emissions, self.head.chain, self.offsets, paths, gaps)
        by_sentence = zip(best, gaps.tolist(), zip(*map(self.tags, paths), strict=True), strict=True)
        return [
            [(tags, top * exp(-gap / self.temperature)) for gap, tags in zip(*ranked, strict=True) if gap < np.inf]
            for top, *ranked in by_sentence
        ]

    def path_probabilities(self, path: np.ndarray) -> np.ndarray:
        """Return the probability of each sentence's part of `path`, `(sentences,)`."""
        logs = np.log(self._probabilities(path, self.temperature)[1].astype(np.float64).clip(1e-300, 1))
        return np.exp(np.diff(np.concatenate([[0], logs.cumsum()])[self.offsets]))

    def confidences(self, path: np.ndarray) -> list[list[float]]:
        """Return, for each sentence, the marginal probability of each word's label on `path`."""
        labels, marginals = self.head.states.state_to_label, self._probabilities(_NO_PATH, self.temperature)[0]
        values = (marginals * (labels == labels[path, None])).sum(1).clip(max=1).tolist()
        return [values[start:end] for start, end in pairwise(self.offsets.tolist())]

    def outcomes(self, path: np.ndarray, gold: PartialTags, types: set[str]) -> list[tuple[float, bool]]:
        """Return the score of each entity of `types` on `path` and whether it is right, where `gold` can tell."""
        has_spans, outcomes = self.head.has_spans, []
        for spans, tags in zip(self.spans(path), gold, strict=True):
            if has_spans:
                gold_spans = set(known_spans(tags))
                known = [(span, score) for span, score in spans if not touches_unknown(span, tags)]
                outcomes += [(score, span in gold_spans) for span, score in known if span.type in types]
            else:
                outcomes += [(score, span.type == tag) for (span, score), tag in zip(spans, tags, strict=True) if tag]
        return outcomes

    def _probabilities(self, path: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the marginals `(words, states)`, and each state's probability given the one before it on `path`."""
        emissions, scores = self.emissions / np.float32(temperature), self.head.chain_at(temperature)
        results = np.empty_like(emissions), np.empty(len(emissions), np.float32)
        inputs = emissions, scores, self.head.structure, self._rows
        if not run_in_parallel(posteriors, inputs, self.offsets, path, *results):
            for index, (start, end) in enumerate(pairwise(self.offsets.tolist())):
                if not posteriors(*inputs, self.offsets[index : index + 2], path, *results):
                    _log_space_posteriors(
                        emissions[start:end], scores, path[start:end], *(x[start:end] for x in results)
                    )
        return results


def _log_space_posteriors(
    emissions: np.ndarray, chain_scores: tuple, path: np.ndarray, marginals: np.ndarray, conditionals: np.ndarray
) -> None:
    """Do the work of the `posteriors` kernel for one sentence whose scores lie too far apart for that."""
    start, transitions, end, legal = chain_scores
    transitions, log_sum = np.where(legal[:-1, :-1], transitions, -np.inf), np.logaddexp.reduce
    alpha, beta = np.empty((2, *emissions.shape))  # alpha[t] lacks the emissions of step t, and beta[t] has them
    alpha[0], beta[-1] = (
        np.where(legal[-1, :-1], start, -np.inf),
        np.where(legal[:-1, -1], end, -np.inf) + emissions[-1],
    )
    for t in range(1, len(emissions)):
        alpha[t] = log_sum((alpha[t - 1] + emissions[t - 1])[:, None] + transitions, 0)
        beta[-1 - t] = log_sum(transitions + beta[-t], 1) + emissions[-1 - t]
    if not np.isfinite(log_partition := log_sum(alpha[0] + beta[0])):
        raise ValueError(NO_PATH)
    marginals[:] = np.exp(alpha + beta - log_partition)
    if len(path):
        steps = np.vstack([alpha[0], transitions[path[:-1]]]) + beta
        conditionals[:] = np.exp(steps[np.arange(len(path)), path] - log_sum(steps, 1))


def fit_temperature(chunks: Sequence[tuple[Lattice, PartialTags]]) -> float:
    """Return the temperature at which the entities' scores have the least log loss, for lattices and gold tags."""
    decoded = [(lattice, lattice.decode(), gold) for lattice, gold in chunks]  # no temperature changes the paths
    # A type that the gold tags never have may not have been labelled, and then its entities are not errors.
    types = types_of(list({tag for _, gold in chunks for tags in gold for tag in tags if tag}))

    def evaluate(temperature: float) -> tuple[float, int]:
        """Return the log loss and the number of wrong entities."""
        outcomes = []
        for lattice, path, gold in decoded:
            lattice.temperature = temperature
            outcomes += lattice.outcomes(path, gold, types)
        scores, is_right = np.array(outcomes).reshape(-1, 2).T
        return -np.log(np.where(is_right, scores, 1 - scores).clip(1e-7)).sum(), int((1 - is_right).sum())

    best_temperature, (best_loss, errors) = 1.0, evaluate(1.0)
    for temperatures in (_HIGHER_TEMPERATURES, _LOWER_TEMPERATURES if errors >= _MIN_ERRORS_TO_SHARPEN else []):
        for temperature in temperatures:
            if (loss := evaluate(temperature)[0]) >= best_loss:
                break
            best_temperature, best_loss = temperature, loss
    return best_temperature
