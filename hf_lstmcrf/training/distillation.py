"""Distillation: from a teacher and plain text to pseudo-labelled rows, and the final comparison of the two models."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict

from ..chunks import in_chunks
from ..data.plain_text import TextReader, TextSource
from ..data.splitter_fitting import splitter_for
from ..evaluation.model_scores import score_model
from ..evaluation.terminal import print_table
from ..hub.cards import record_teacher
from ..hub.run_summary import SplitSummary
from ..messages import InputError, get_logger
from ..models.schemes import marks_spans
from ..models.splitter import Splitter
from ..sources import name_source
from ..tagging.tagger import Tagger
from .callbacks import metric_name
from .teacher import Teacher
from .unlabelled import Document, UnlabelledText, Words, held_out_sentences

logger = get_logger(__name__)

# Without labelled data, this share of the teacher's words is whole documents, drawn at random. They teach document
# context, and up to `_VALIDATION_WORDS` of them validate.
_DOCUMENT_SHARE, _VALIDATION_WORDS = 1 / 8, 20_000
# A teacher that is unsure of more of the words cannot be the only source of labels.
_MAX_UNKNOWN_SHARE = 0.9
# The words on which each model's speed is measured.
_TEACHER_TIMING_WORDS, _STUDENT_TIMING_WORDS = 3_000, 50_000


class Distillation:
    """The teacher and the sentences selected for pseudo-labelling. It is quick to make, so bad input is found early.

    Args:
        teacher: The folder or Hub id of a token classifier or, with labelled data, of a plain encoder.
        corpus: The plain text.
        splits: The labelled data, if there is any. None of its sentences is chosen.
        words: About how many words to choose, or 0 for all.
        device: Where the teacher runs.
        reader: How to read the corpus.

    Attributes:
        sentences: The chosen sentences that the student will train on.
        splitter: What split them into words.

    Raises:
        InputError: If the teacher is unsuitable, or the corpus cannot be read or is too small.
    """

    def __init__(
        self,
        teacher: str | PathLike,
        corpus: Sequence[TextSource],
        splits: Mapping[str, Dataset],
        words: int,
        device: str,
        reader: TextReader,
    ) -> None:
        self.teacher, self._corpus, self._has_gold = Teacher(teacher, splits.get("train"), device), corpus, bool(splits)
        self._splits = splits
        self.splitter = splitter_for(splits["train"][:]) if splits else Splitter()
        held_out = held_out_sentences(splits)
        self._text = UnlabelledText(corpus, self.splitter, held_out, reader)
        if not self._text.words:
            self.close()
            raise InputError(
                "the corpus has no text" + (", beside the validation and test sentences" if held_out else "")
            )
        words = min(words or self._text.words, self._text.words)

        self._validation: list[Document] = []
        self._documents: list[Document] = []
        if not splits:
            documents = self._text.random_documents(round(words * _DOCUMENT_SHARE))
            self._validation = next(in_chunks(documents, min(_VALIDATION_WORDS, words // 10), _count_words), [])
            validation = set(chain.from_iterable(self._validation))
            self._documents = [[words for words in document if words not in validation] for document in documents]
        taken = [*chain.from_iterable([*self._validation, *self._documents])]
        skip = chain(taken, map(tuple, splits["train"][:]["tokens"]) if splits else ())
        remaining = max(1, words - _count_words(taken))
        self._selected = self._text.best_sentences(remaining, prefer_names=marks_spans(self.teacher.labels), skip=skip)
        if not self._selected:
            cause = "beside those of the tagged data" if splits else "beside those held out for validation"
            raise InputError(f"the corpus has no sentence for the teacher to label, {cause}")
        self.sentences = [*chain.from_iterable(self._documents), *self._selected]

    def close(self) -> None:
        """Delete the temporary copy of the corpus."""
        self._text.close()

    def all_sentences(self) -> Iterator[Words]:
        """Yield the whole corpus, except for validation and test sentences."""
        validation = set(chain.from_iterable(self._validation))
        return (words for words in chain.from_iterable(self._text.documents()) if words not in validation)

    def label(self, student: Any) -> list[dict[str, Any]]:
        """Return the rows of `sentences`, after any fine-tuning, and record them in `student`'s lineage."""
        teacher, words = self.teacher, _count_words(self.sentences)
        if teacher.needs_fine_tuning:
            teacher.fine_tune()
        if self._has_gold:
            validation = self._splits["validation"][:]
            score = score_model(teacher, validation["tokens"], validation["tags"])["f1"]
            logger.info(f"The teacher's validation {metric_name(student)} is {score:.2%}")
        logger.info(
            f"The teacher labels {words:,} of the corpus's {self._text.words:,} words; "
            f"its labels are kept in {teacher.cache_folder}"
        )
        record_teacher(student, teacher.name, self._corpus, words, teacher.needs_fine_tuning, self._has_gold)
        rows = _rows([*self._documents, *([sentence] for sentence in self._selected)], teacher.pseudo_labels)
        unknown = sum(row["tags"].count(None) for row in rows) / words
        logger.info(f"The teacher is unsure of {unknown:.1%} of those words, whose labels stay unknown")
        if unknown > _MAX_UNKNOWN_SHARE and not self._has_gold:
            raise InputError(
                f"{teacher.name}: is unsure of {unknown:.0%} of the corpus's words, and has little to teach"
            )
        return rows

    def label_splits(self, student: Any) -> DatasetDict:
        """Return a training and a validation split of the teacher's labels, for a run without labelled data."""
        train, validation = self.label(student), _rows(self._validation, self.teacher.tag_words)
        return DatasetDict(train=Dataset.from_list(train), validation=Dataset.from_list(validation))

    def print_comparison(self, student: Tagger, folder: Path, split: Dataset, summary: SplitSummary) -> None:
        """Print the score on `split`, the size and the speed of the teacher and of the student saved in `folder`."""
        sentences, tags = split[:]["tokens"], split[:]["tags"]
        teacher_score = score_model(self.teacher, sentences, tags)["f1"] if self._has_gold else 1
        teacher_speed = self.teacher.words_per_second(next(in_chunks(sentences, _TEACHER_TIMING_WORDS)))
        sample, start = next(in_chunks(sentences, _STUDENT_TIMING_WORDS)), time.perf_counter()
        student.tag_words(sample)
        student_speed = _count_words(sample) / (time.perf_counter() - start)
        student_size = sum(file.stat().st_size for file in [*folder.glob("*.safetensors"), *folder.glob("*tokenizer*")])

        rows = [
            (
                f"teacher ({name_source(self.teacher.name)['name']})",
                teacher_score,
                self.teacher.classifier.size,
                teacher_speed,
            ),
            ("student", summary.scores["f1"], student_size, student_speed),
        ]
        cells = [
            [name, f"{100 * score:.2f}", f"{size / 1e6:,.0f} MB", round(speed)] for name, score, size, speed in rows
        ]
        data = f"the {summary.name} split" if self._has_gold else "held-out text of the corpus"
        print_table(f"Teacher and student on {data}", ["", metric_name(student.model), "size", "words/s"], cells)
        if not self._has_gold:
            print("Agreement holds only for text like the corpus. For the accuracy, run `evaluate` on labelled data.")


def _count_words(sentences: Sequence[Sequence[str]]) -> int:
    return sum(map(len, sentences))


def _rows(documents: Sequence[Document], label: Any) -> list[dict[str, Any]]:
    """Return rows of "tokens", "tags" and "document_id", with the tags that `label` gives for a list of sentences."""
    numbered = [(number, words) for number, document in enumerate(documents) for words in document]
    return [
        {"tokens": list(words), "tags": tags, "document_id": number}
        for (number, words), tags in zip(numbered, label([words for _, words in numbered]), strict=True)
    ]
