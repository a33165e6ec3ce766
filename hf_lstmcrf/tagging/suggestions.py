"""Active learning: choosing the sentences of a text that are most worth labelling, and writing them for a tool."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

from ..messages import to_json_line
from ..models.word_ids import normalize_word
from .tagger import Tagger

# A sentence costs the annotator its words, and this many more for opening it.
_SENTENCE_COST = 4
# The worth of an uncertain word falls by this factor with each chosen sentence that has it.
_REPEAT_DISCOUNT = 0.3
# Two sentences are near-duplicates if their sets of words have this Jaccard similarity.
_MAX_SIMILARITY = 0.7
# While the text streams, this many candidates are kept for each sentence that is wanted.
_CANDIDATES_PER_SUGGESTION = 2
_WORD = re.compile(r"\w")


class Suggestion(NamedTuple):
    """A sentence to label.

    Attributes:
        text: The sentence as it was written.
        entities: The model's entities in `text`, as `(start, end, type)`.
        uncertainty: For each distinct word, the probability that its tag is wrong, divided by the sentence's cost.
    """

    text: str
    entities: list[tuple[int, int, str]]
    uncertainty: dict[str, float]


def suggest(
    tagger: Tagger, batches: Iterable[Sequence[str]], count: int, labelled: Iterable[Sequence[str]] = ()
) -> list[Suggestion]:
    """Return up to `count` sentences with many uncertain words for their length, the most useful first.

    Args:
        tagger: The present model.
        batches: Lists of raw texts. Memory follows `count` and the size of a batch.
        count: How many sentences to choose.
        labelled: Sentences, as words, that are not to be suggested again. Nor are their near-duplicates.
    """
    excluded = _NearDuplicates()
    for words in labelled:
        excluded.add(_word_set(map(_normalize, words)))
    size, floor = _CANDIDATES_PER_SUGGESTION * count, 0.0
    candidates: list[Suggestion] = []
    for texts in batches:
        candidates += (
            candidate for candidate in _score(tagger, texts, floor) if _word_set(candidate.uncertainty) not in excluded
        )
        if len(candidates) >= 2 * size:
            candidates, last_gain = _select(candidates, size)
            floor = last_gain if len(candidates) == size else 0.0
    return _select(candidates, count)[0]


def _score(tagger: Tagger, texts: Sequence[str], floor: float) -> Iterator[Suggestion]:
    """Yield the sentences of `texts` whose uncertainty is at least `floor`."""
    sentences = list(tagger.splitter(texts))
    chosen = []
    for sentence, confidences in zip(sentences, tagger.confidences([row.words for row in sentences]), strict=True):
        cost = len(confidences) + _SENTENCE_COST
        if len(confidences) - sum(confidences) >= floor * cost and any(map(_WORD.search, sentence.words)):
            uncertainty: dict[str, float] = {}
            for word, confidence in zip(map(_normalize, sentence.words), confidences, strict=True):
                uncertainty[word] = max(uncertainty.get(word, 0.0), (1 - confidence) / cost)
            chosen.append((sentence, uncertainty))
    all_spans = tagger.find_spans([sentence.words for sentence, _ in chosen])
    for ((index, _, starts, ends), uncertainty), spans in zip(chosen, all_spans, strict=True):
        entities = [(starts[first] - starts[0], ends[stop - 1] - starts[0], name) for (first, stop, name), _ in spans]
        yield Suggestion(texts[index][starts[0] : ends[-1]], entities, uncertainty)


def _select(candidates: Sequence[Suggestion], count: int) -> tuple[list[Suggestion], float]:
    """Return a greedy choice, and the gain of its last sentence.

    A gain only falls as others are chosen, so it is recomputed only for the top of the heap (Minoux, 1978).
    """
    heap = [(-sum(candidate.uncertainty.values()), index) for index, candidate in enumerate(candidates)]
    heapq.heapify(heap)
    chosen: list[Suggestion] = []
    repeats, near_chosen, gain = Counter[str](), _NearDuplicates(), 0.0
    while heap and len(chosen) < count:
        index = heapq.heappop(heap)[1]
        uncertainty = candidates[index].uncertainty
        gain = sum(value * _REPEAT_DISCOUNT ** repeats[word] for word, value in uncertainty.items())
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, index))
        elif (words := _word_set(uncertainty)) not in near_chosen:
            chosen.append(candidates[index])
            near_chosen.add(words)
            # A word that the model is sure of here teaches nothing about its hard uses.
            threshold = max(uncertainty.values()) / 10
            repeats.update(word for word, value in uncertainty.items() if value >= threshold)
    return chosen, gain


def _normalize(word: str) -> str:
    return normalize_word(word).casefold()


def _word_set(words: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(_WORD.search, words))


class _NearDuplicates:
    """Sets of words, in which `in` finds a similar set.

    In any fixed order of words, two similar sets share one of their first few (prefix filtering), so only those are
    indexed. The order is longest first, as long words are rare.
    """

    def __init__(self) -> None:
        self._sets_by_word: dict[str, list[frozenset[str]]] = defaultdict(list)

    def add(self, words: frozenset[str]) -> None:
        for word in self._prefix(words):
            self._sets_by_word[word].append(words)

    def __contains__(self, words: frozenset[str]) -> bool:
        others = (other for word in self._prefix(words) for other in self._sets_by_word.get(word, ()))
        return any(len(words & other) >= _MAX_SIMILARITY * len(words | other) for other in others)

    @staticmethod
    def _prefix(words: frozenset[str]) -> list[str]:
        ordered = sorted(words, key=lambda word: (-len(word), word))
        return ordered[: len(words) - ceil(_MAX_SIMILARITY * len(words) - 1e-9) + 1]


def format_suggestions(suggestions: Sequence[Suggestion], tool: str) -> str:
    """Return a file for `tool` to import: JSON Lines for "doccano", or a JSON list of tasks for "label-studio"."""
    if tool == "doccano":
        return "".join(to_json_line({"text": text, "label": entities}) + "\n" for text, entities, _ in suggestions)
    return "[\n" + ",\n".join(to_json_line(_label_studio_task(text, spans)) for text, spans, _ in suggestions) + "\n]\n"


def _label_studio_task(text: str, entities: Sequence[tuple[int, int, str]]) -> dict[str, Any]:
    """Return a task for the stock named-entity template. Predictions, unlike annotations, leave the task to do."""
    values = [{"start": start, "end": end, "text": text[start:end], "labels": [name]} for start, end, name in entities]
    results = [{"from_name": "label", "to_name": "text", "type": "labels", "value": value} for value in values]
    return {"data": {"text": text}, "predictions": [{"model_version": "hf-lstmcrf", "result": results}]}
