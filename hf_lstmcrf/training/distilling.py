"""Training sentences from plain text: the richest in names, labelled by a teacher."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

from datasets import Dataset

from ..data.labels import label_names
from ..data.plain_text import TextReader
from ..messages import InputError, get_logger
from ..models.schemes import find_spans, marks_spans, split_tag, types_of, write_iob2
from ..models.splitter import fit_word_pattern
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..tagging.chunks import CHARACTERS_PER_CHUNK, in_chunks
from ..tagging.raw_text import split_texts
from .teacher import Teacher

logger = get_logger(__name__)

# A label that the teacher is less sure of is unknown, and training sums over it.
_SURE = 0.8

Sentence = tuple[str, ...]


def load_teacher(name: str, train: Dataset) -> Teacher:
    """Give a teacher that knows all the data's types. Another would teach that some entities are none."""
    teacher, ours = Teacher(name), label_names(train)
    known, wanted = types_of(teacher.labels), types_of(ours)
    if wanted - known or marks_spans(teacher.labels) != marks_spans(ours):
        labels = (", ".join(each) for each in (ours, teacher.labels))
        raise InputError("{}: a teacher needs the data's labels, {}, but has {}".format(name, *labels))
    if extra := sorted(known - wanted):
        logger.info(f"The data lacks these types of the teacher, which are not learned: {', '.join(extra)}")
    return teacher


def distil(
    teacher: Teacher, corpus: Sequence[str], train: Dataset, others: Iterable[Dataset], words: int
) -> list[dict]:
    """Give rows of "tokens" and "tags" from `corpus`: about `words` words, or all if that is 0.

    No sentence of `train` or of the `others` splits is among them.
    """
    labels = label_names(train)
    kinds, has_spans = types_of(labels), marks_spans(labels)
    gold = train[:]["tokens"]
    splitter = LstmCrfTokenizer.from_words([], fit_word_pattern(Counter(chain.from_iterable(gold))))
    taken = set(map(tuple, chain(gold, *(split[:]["tokens"] for split in others))))
    found = [each for each in dict.fromkeys(_sentences(corpus, splitter)) if each not in taken]
    if not found:
        raise InputError("the corpus has no sentence for the teacher to label, beside those of the tagged data")
    ranked = _richest_first(found) if has_spans else found
    before = accumulate(map(len, ranked), initial=0)
    chosen = [each for each, count in zip(ranked, before, strict=False) if not words or count < words]
    counts = (f"{sum(map(len, each)):,}" for each in (chosen, found))
    logger.info("The teacher labels %s of the corpus's %s words; its answers are kept in %s", *counts, teacher.folder)
    return [
        {"tokens": list(sentence), "tags": _tags(*answer, kinds, has_spans)}
        for sentence, answer in zip(chosen, teacher.label(chosen), strict=True)
    ]


def _tags(labels: list[str], confidences: list[float], kinds: Collection[str], has_spans: bool) -> list[Any]:
    is_sure = [confidence >= _SURE for confidence in confidences]
    if has_spans:
        spans = [span for span in find_spans(labels) if span.type in kinds]
        for start, _, _ in spans:
            # That an inner label opens a span rests on the word before it.
            if start and (parts := split_tag(labels[start])) and parts[0] in "IE":
                is_sure[start] &= is_sure[start - 1]
        labels = write_iob2(spans, len(labels))
    return [
        label if sure and (has_spans or label in kinds) else None for label, sure in zip(labels, is_sure, strict=True)
    ]


def _lines(corpus: Sequence[str]) -> Iterator[str | Sentence]:
    """Give each line as a text or, where its source has it so, as words."""
    line: list[str] = []
    for items, ends, is_split in chain.from_iterable(map(TextReader().read, corpus)):
        line += items
        if ends and line:
            yield tuple(line) if is_split else " ".join(line)
            line = []


def _sentences(corpus: Sequence[str], splitter: LstmCrfTokenizer) -> Iterator[Sentence]:
    for lines in in_chunks(_lines(corpus), CHARACTERS_PER_CHUNK):
        yield from (line for line in lines if not isinstance(line, str))
        for sentence in split_texts(splitter, [line for line in lines if isinstance(line, str)]):
            yield tuple(map(sys.intern, sentence.words))


def _richest_first(sentences: list[Sentence]) -> list[Sentence]:
    """Order sentences by their density of capitalised words, among which a rare one counts for more."""

    def names(sentence: Sentence) -> set[str]:
        return {word for word in sentence[1:] if word.istitle() and word.lower() not in common}

    counts = Counter(chain.from_iterable(sentences))
    common = {word for word, count in counts.items() if word.islower() and count > counts[word.title()]}
    return sorted(sentences, key=lambda each: -sum(counts[word] ** -0.25 for word in names(each)) / (len(each) + 10))
