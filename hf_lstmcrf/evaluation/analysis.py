"""Error analysis for the report: bootstrap intervals, seen and unseen entities, and the errors by kind."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..models.schemes import Span
from .scores import Comparison, score_counts

BOOTSTRAP_SAMPLES = 2000


class TaggingError(NamedTuple):
    """A group of overlapping, mismatched spans in one sentence. `kind` is missed, spurious, boundary or type."""

    kind: str
    sentence: int
    gold: list[Span]
    predicted: list[Span]
    confidence: float | None


def f1_intervals(comparison: Comparison, groups: Sequence[Hashable]) -> dict[str | None, tuple[float, float]]:
    """Return the 95% percentile bootstrap interval of each type's F1, and of the overall F1 under the key None.

    `groups` has an id per sentence, such as its document's. Sentences with the same id are resampled together.
    """
    # F1 is 2 * correct / (gold + predicted), so two counts per type and group are enough.
    correct, total = Counter[tuple](), Counter[tuple]()
    for group, gold, predicted in zip(groups, comparison.gold_spans, comparison.predicted_spans, strict=True):
        correct.update((entity_type, group) for span in gold & predicted for entity_type in (None, span.type))
        total.update((entity_type, group) for span in (*gold, *predicted) for entity_type in (None, span.type))
    # Groups with equal counts form one multinomial category, so that the cost does not grow with the data.
    histograms: dict[str | None, Counter[tuple[int, int]]] = {}
    for (entity_type, group), count in total.items():
        histograms.setdefault(entity_type, Counter())[correct[entity_type, group], count] += 1
    num_groups, intervals = len(set(groups)), {}
    for entity_type, histogram in histograms.items():
        histogram[0, 0] = num_groups - histogram.total()
        categories, frequencies = zip(*sorted(histogram.items()), strict=True)
        draws = np.random.default_rng(0).multinomial(num_groups, np.array(frequencies) / num_groups, BOOTSTRAP_SAMPLES)
        samples = draws @ np.array(categories)  # (samples, 2)
        sampled_correct, sampled_total = samples[samples[:, 1] > 0].T
        low, high = np.quantile(2 * sampled_correct / sampled_total, [0.025, 0.975]).tolist()
        intervals[entity_type] = low, high
    return intervals


def mentions(sentences: Iterable[Sequence[str]], spans: Iterable[Iterable[Span]]) -> Iterator[tuple[str, ...]]:
    """Yield the words of every span, given each sentence's words and spans."""
    for words, sentence_spans in zip(sentences, spans, strict=True):
        yield from (tuple(words[start:end]) for start, end, _ in sentence_spans)


def score_seen_and_unseen(
    comparison: Comparison, sentences: Sequence[Sequence[str]], seen: set[tuple[str, ...]]
) -> dict[str, Any]:
    """Return the scores of the spans whose words are in `seen` under "seen", and of the others under "unseen"."""
    sides = comparison.correct_spans, comparison.gold_spans, comparison.predicted_spans
    counts = [Counter(mention in seen for mention in mentions(sentences, spans)) for spans in sides]
    return {name: score_counts(*(count[name == "seen"] for count in counts)) for name in ("seen", "unseen")}


def find_errors(comparison: Comparison) -> list[TaggingError]:
    """Return the errors, the most confident first if the comparison has probabilities.

    An error's confidence is the highest probability of its predicted spans. For a missed entity it is 1 minus the
    probability of the gold span.
    """
    errors, probabilities = [], comparison.probabilities
    for sentence, sides in enumerate(zip(comparison.gold_spans, comparison.predicted_spans, strict=True)):
        for group in _group_overlapping(sorted(sides[0] ^ sides[1])):
            gold, predicted = ([span for span in group if span in side] for side in sides)
            if gold and predicted:
                kind = "type" if len({(span.start, span.end) for span in group}) == 1 else "boundary"
            else:
                kind = "missed" if gold else "spurious"
            if probabilities is None:
                confidence = None
            elif predicted:
                confidence = max(probabilities.get(sentence, span) for span in predicted)
            else:
                confidence = 1 - probabilities.get(sentence, gold[0])
            errors.append(TaggingError(kind, sentence, gold, predicted, confidence))
    return sorted(errors, key=lambda error: -(error.confidence or 0))


def group_repeats(errors: Iterable[TaggingError], sentences: Sequence[Sequence[str]]) -> list[list[TaggingError]]:
    """Group the errors that have the same words and types, the most frequent first. Ties keep their order."""
    groups: dict[Hashable, list[TaggingError]] = {}
    for error in errors:
        words = sentences[error.sentence]
        key = tuple(
            tuple((span.type, *words[span.start : span.end]) for span in spans)
            for spans in (error.gold, error.predicted)
        )
        groups.setdefault(key, []).append(error)
    return sorted(groups.values(), key=lambda group: -len(group))


def _group_overlapping(spans: Sequence[Span]) -> list[list[Span]]:
    """Split sorted spans into groups that are connected by overlap."""
    groups: list[list[Span]] = []
    group_end = 0
    for span in spans:
        if span.start >= group_end:
            groups.append([])
        groups[-1].append(span)
        group_end = max(group_end, span.end)
    return groups
