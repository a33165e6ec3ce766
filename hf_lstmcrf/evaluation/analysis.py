"""What lies behind the scores: how sure they are, how well calibrated, and which errors make them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..models.schemes import Span
from .scores import Comparison, score_counts

RESAMPLES = 2000
_BINS = 10

# For each sentence, the probability that a model gives to some spans, as `chances_of` keeps them.
Chances = Sequence[Mapping[Span, float]]


class Error(NamedTuple):
    """Gold and predicted spans of one sentence that overlap each other and do not match."""

    kind: str
    sentence: int
    true: list[Span]
    found: list[Span]
    confidence: float | None


def chances_of(spans: Iterable[tuple[Span, float]]) -> dict[Span, float]:
    """Keep one sentence's probabilities, whatever the case in which the gold data spells a type."""
    return {Span(start, end, kind.casefold()): chance for (start, end, kind), chance in spans}


def f1_intervals(comparison: Comparison, units: Sequence[Hashable]) -> dict[str | None, tuple[float, float]]:
    """Give 95% bootstrap intervals for the F1 of each type, and under None of all. `units` groups the sentences."""
    right, both = Counter[tuple](), Counter[tuple]()
    for unit, true, found in zip(units, comparison.true, comparison.found, strict=True):
        right.update((kind, unit) for span in true & found for kind in (None, span.type))
        both.update((kind, unit) for span in (*true, *found) for kind in (None, span.type))
    # Units with equal counts are drawn as one, so that the cost does not grow with the data.
    rows: dict[str | None, Counter[tuple[int, int]]] = {}
    for key, count in both.items():
        rows.setdefault(key[0], Counter())[right[key], count] += 1
    size, intervals = len(set(units)), {}
    for kind, counts in rows.items():
        counts[0, 0] = size - counts.total()
        pairs, times = zip(*sorted(counts.items()), strict=True)
        sums = np.random.default_rng(0).multinomial(size, np.array(times) / size, RESAMPLES) @ np.array(pairs)
        hits, spans = sums[sums[:, 1] > 0].T
        low, high = np.quantile(2 * hits / spans, [0.025, 0.975]).tolist()
        intervals[kind] = low, high
    return intervals


def calibration(comparison: Comparison, chances: Chances) -> tuple[float, list[dict[str, float]]]:
    """Give the expected calibration error of the found entities' scores, and the equal-width bins that hold any."""
    sentences = zip(comparison.true, comparison.found, chances, strict=True)
    judged = [(_chance(span, own), span in true) for true, found, own in sentences for span in sorted(found)]
    scores, right = np.array(judged).reshape(-1, 2).T
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    rows = [
        {
            "low": number / _BINS,
            "high": (number + 1) / _BINS,
            "count": int((bins == number).sum()),
            "score": float(scores[bins == number].mean()),
            "right": float(right[bins == number].mean()),
        }
        for number in np.unique(bins).tolist()
    ]
    return sum(row["count"] * abs(row["score"] - row["right"]) for row in rows) / max(1, len(judged)), rows


def mentions(words: Iterable[Sequence[str]], spans: Iterable[Iterable[Span]]) -> Iterator[tuple[str, ...]]:
    """Give the words of each span."""
    return (tuple(row[start:end]) for row, own in zip(words, spans, strict=True) for start, end, _ in own)


def by_novelty(comparison: Comparison, words: Sequence[Sequence[str]], seen: set[tuple[str, ...]]) -> dict[str, Any]:
    """Score apart the spans whose words are among `seen`, and the others."""
    sides = (map(set.intersection, comparison.true, comparison.found), comparison.true, comparison.found)
    counts = [Counter(mention in seen for mention in mentions(words, side)) for side in sides]
    return {name: score_counts(*(count[name == "seen"] for count in counts)) for name in ("seen", "unseen")}


def find_errors(comparison: Comparison, chances: Chances | None = None) -> list[Error]:
    """Give the errors, the most confident first. A model is as sure of a miss as it finds the gold span unlikely."""
    errors = []
    for sentence, (true, found) in enumerate(zip(comparison.true, comparison.found, strict=True)):
        for group in _overlapping(sorted(true ^ found)):
            gold, predicted = ([span for span in group if span in side] for side in (true, found))
            if gold and predicted:
                kind = "type" if len({span[:2] for span in group}) == 1 else "boundary"
            else:
                kind = "missed" if gold else "spurious"
            confidence = None
            if chances is not None:
                own = [_chance(span, chances[sentence]) for span in predicted or gold]
                confidence = max(own) if predicted else 1 - own[0]
            errors.append(Error(kind, sentence, gold, predicted, confidence))
    return sorted(errors, key=lambda error: -(error.confidence or 0))


def _chance(span: Span, chances: Mapping[Span, float]) -> float:
    return chances.get(Span(span.start, span.end, span.type.casefold()), 0.0)


def _overlapping(spans: Sequence[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    reach = 0
    for span in spans:
        if span.start >= reach:
            groups.append([])
        groups[-1].append(span)
        reach = max(reach, span.end)
    return groups
