"""Scoring a tagger on tagged sentences as raw text, where it must first find their words itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..data.splitter_fitting import join_words, spaces_of
from ..data.tagged import SPACE_COLUMN
from ..models.schemes import find_spans, marks_spans, word_spans
from ..tagging.tagger import Tagger

# A gap is clear from this many points of F1 and this many lost entities on.
_MIN_GAP, _MIN_LOST = 0.03, 3

# For each sentence, its entities as a start and an end in characters, and a type.
_Entities = list[set[tuple[int, int, str]]]


def raw_text_scores(tagger: Tagger, columns: Mapping[str, Any]) -> tuple[float, float, int, int | None]:
    """Score the fully labelled sentences of a split one by one, as words and as raw text.

    Returns:
        The F1 as words and as raw text, the number of entities that only the words find, and the row of the shortest
        sentence that loses one.
    """
    spaces = spaces_of(columns["tokens"], columns.get(SPACE_COLUMN))
    rows = [row for row, tags in enumerate(columns["tags"]) if None not in tags]
    sentences = [columns["tokens"][row] for row in rows]
    joined = [join_words(columns["tokens"][row], spaces[row]) for row in rows]

    def entities(tag_lists: Sequence[Sequence[str]]) -> _Entities:
        read_spans = find_spans if marks_spans(tagger.labels) else word_spans
        return [
            {(starts[first], starts[stop - 1] + len(words[stop - 1]), kind) for first, stop, kind in read_spans(tags)}
            for words, (_, starts), tags in zip(sentences, joined, tag_lists, strict=True)
        ]

    gold, from_words = entities([columns["tags"][row] for row in rows]), entities(tagger.tag_words(sentences))
    found = tagger([text for text, _ in joined], context=False)
    from_text = [{(entity["start"], entity["end"], entity["entity_group"]) for entity in each} for each in found]
    lost = {
        row: len(right & words - text)
        for row, right, words, text in zip(rows, gold, from_words, from_text, strict=True)
    }
    example = min(filter(lost.get, rows), key=lambda row: len(columns["tokens"][row]), default=None)
    return _f1(gold, from_words), _f1(gold, from_text), sum(lost.values()), example


def describe_raw_text_gap(tagger: Tagger, columns: Mapping[str, Any]) -> str | None:
    """Return a note with an example if validation sentences score clearly lower as raw text than as words."""
    as_words, as_text, lost, row = raw_text_scores(tagger, columns)
    if as_words - as_text < _MIN_GAP or lost < _MIN_LOST or row is None:
        return None
    words = columns["tokens"][row]
    text = join_words(words, spaces_of(columns["tokens"], columns.get(SPACE_COLUMN))[row])[0]
    split = [word for sentence in tagger.split(text) for word in sentence.words]
    return (
        f"As raw text the validation sentences score {as_text:.2%}, against {as_words:.2%} as words, because the "
        f"tagger splits text otherwise than the data. If you can split your text as the data is, use tag_words.\n"
        f"  In the data: {' | '.join(words):.300}\n  As raw text: {' | '.join(split):.300}"
    )


def _f1(gold: _Entities, predicted: _Entities) -> float:
    correct = sum(len(right & found) for right, found in zip(gold, predicted, strict=True))
    return 2 * correct / max(1, sum(map(len, gold)) + sum(map(len, predicted)))
