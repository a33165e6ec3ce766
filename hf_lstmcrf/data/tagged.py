"""What every reader of tagged data takes and gives."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..messages import InputError

MAX_LINE_CHARACTERS = 1_000_000
MAX_SENTENCE_WORDS = 100_000
# Among span tags, this stands for a tag that is not known.
UNKNOWN_TAG = "?"

# The usual names of columns, the likeliest first.
WORD_COLUMNS = ("tokens", "words", "token", "word", "form", "text", "sentence", "text_a")
POS_COLUMNS = ("upos", "pos_tags", "pos_tag", "pos", "xpos")
TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner_tag", "ner", "tag", "label", "bio", "iob", "entity", *POS_COLUMNS)
DOCUMENT_COLUMNS = ("document_id", "doc_id")
GOLD_COLUMN = re.compile(r"(.+_)?(gold|true|truth|references)(_.+)?", re.IGNORECASE)
PREDICTED_COLUMN = re.compile(r"(.+_)?(pred|preds|predict(ed|ions?)|guess)(_.+)?", re.IGNORECASE)


class UntaggedError(InputError):
    """A file has no tags at all."""


def number_documents(ids: Iterable[Hashable]) -> list[int]:
    """Count documents from 0, in the order in which they first appear."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(one, len(numbers)) for one in ids]


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about a source. Whatever is None is inferred."""

    encoding: str | None = None
    token_column: str | int | None = None
    tag_column: str | int | None = None
    label_names: Sequence[str] | None = None
    dataset_config: str | None = None
    scheme: str | None = None
    unknown_tag: str | None = None


@dataclass
class TaggedText:
    """The sentences of one file or table, with their tags as they were written."""

    name: str
    format: str
    token_column: str
    tag_column: str
    words: list[list[str]]
    # Each is a name, or None if it is unknown.
    tags: list[list[Any]]
    # For each sentence, an array with the line of each word, or one int: the line or row of them all.
    places: Sequence[Any]
    # For each sentence, its document, counted from 0.
    documents: list[int] | None = None
    # The other columns that the reader might have taken for the tags.
    other_tag_columns: Sequence[str] = ()
    has_lines: bool = True

    def __post_init__(self) -> None:
        if not self.words:
            raise InputError(f"{self.name}: holds no tagged words")
        for sentence, (words, tags) in enumerate(zip(self.words, self.tags, strict=True)):
            if len(words) != len(tags):
                raise InputError(f"{self.where(sentence)}: {len(words)} words but {len(tags)} tags")
            if len(words) > MAX_SENTENCE_WORDS:
                raise InputError(f"{self.where(sentence)}: a sentence of more than {MAX_SENTENCE_WORDS:,} words")

    def where(self, sentence: int, word: int = 0) -> str:
        """Name the place of a word, for a message."""
        place = self.places[sentence]
        number = place if isinstance(place, int) else place[word]
        return f"{self.name}:{number}" if self.has_lines else f"{self.name}, row {number}"

    def find_tag(self, tag: str | None) -> str | None:
        """Name the first place where a tag stands, if it does."""
        return next((self.where(number, tags.index(tag)) for number, tags in enumerate(self.tags) if tag in tags), None)
