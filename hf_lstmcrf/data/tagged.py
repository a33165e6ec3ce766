"""The input and the output of every reader of tagged data, and the usual names of columns."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..messages import InputError, get_logger

logger = get_logger(__name__)

MAX_LINE_CHARACTERS = 1_000_000
MAX_SENTENCE_WORDS = 100_000
# Among span tags, this marks an unlabelled word.
UNKNOWN_TAG = "?"

# The usual names of columns, the likeliest first.
WORD_COLUMNS = ("tokens", "words", "token", "word", "form", "text", "sentence", "text_a")
POS_COLUMNS = ("upos", "pos_tags", "pos_tag", "pos", "xpos")
TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner_tag", "ner", "tag", "label", "bio", "iob", "entity", *POS_COLUMNS)
DOCUMENT_COLUMNS = ("document_id", "doc_id")
SPACE_COLUMN = "space_after"
GOLD_COLUMN = re.compile(r"(.+_)?(gold|true|truth|references)(_.+)?", re.IGNORECASE)
PREDICTED_COLUMN = re.compile(r"(.+_)?(pred|preds|predict(ed|ions?)|guess)(_.+)?", re.IGNORECASE)

# How JSON data starts: an object, an array of objects, spaCy's `[text, {...}]` pairs, or nested arrays of strings.
JSON_START = re.compile(
    r'[\s\[]*\{\s*"[^"\n]*"\s*:|\s*(\[\s*){1,2}"([^"\\\n]|\\.)*+"\s*,\s*(\{|\[\s*[\[\]{])|\s*(\[\s*){2,3}"'
)


class UntaggedError(InputError):
    """A file or split has no tags at all."""


def number_documents(ids: Iterable[Hashable]) -> list[int]:
    """Return document numbers from 0, in the order in which the ids first appear."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(document_id, len(numbers)) for document_id in ids]


def format_location(name: str, number: int, *, is_line: bool = True) -> str:
    """Return `name:line` for a message, or `name, row n` for a source that has no lines."""
    return f"{name}:{number}" if is_line else f"{name}, row {number}"


def list_names(names: Iterable[object], limit: int = 10) -> str:
    """Return the first names with commas between them, and a count of the others, for a message."""
    spelled = list(map(str, names))
    return ", ".join(spelled[:limit]) + (f" and {len(spelled) - limit:,} more" if spelled[limit:] else "")


class Notes:
    """Collects what a reader changes or leaves out, to give one warning for each reason.

    Attributes:
        line: The line or row that is being read.
        lines_by_reason: Where each reason came up.
    """

    def __init__(self, name: str, has_lines: bool = True) -> None:
        self.name, self.has_lines, self.line = name, has_lines, 0
        self.lines_by_reason: dict[str, list[int]] = defaultdict(list)

    def __call__(self, reason: str) -> None:
        """Note something about the present line."""
        self.lines_by_reason[reason].append(self.line)

    def error(self, cause: object) -> InputError:
        """Return an error at the present line."""
        return InputError(f"{format_location(self.name, self.line, is_line=self.has_lines)}: {cause}")

    def warn(self) -> None:
        """Log each reason with its first place and its count."""
        for reason, lines in self.lines_by_reason.items():
            place = format_location(self.name, lines[0], is_line=self.has_lines)
            logger.warning("%s: %s (%d in all)", place, reason, len(lines))


class CharSpan(NamedTuple):
    """A range of characters. A `label` of None is unknown. `quote` is the text that the tool recorded, if any."""

    start: int
    end: int
    label: str | None
    quote: str | None = None


@dataclass
class SpanRecord:
    """An annotated text.

    Attributes:
        text: The text.
        spans: Its spans.
        line: Its line or row in the source.
        words: The offsets of the words that the annotator saw, if the source has them.
        sentence_starts: The offset of each sentence, if the source has them.
        document: The source's id for the document, if several records can make one.
    """

    text: str
    spans: list[CharSpan]
    line: int
    words: list[tuple[int, int]] | None = None
    sentence_starts: list[int] | None = None
    document: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `load_tagged`, which describes them. Whatever is None is inferred."""

    encoding: str | None = None
    token_column: str | int | None = None
    tag_column: str | int | None = None
    label_names: Sequence[str] | None = None
    dataset_config: str | None = None
    scheme: str | None = None
    unknown_tag: str | None = None
    revision: str | None = None
    splits: Mapping[str, str | Sequence[str]] | None = None


@dataclass
class TaggedText:
    """The sentences of one file or table, with their tags as they were written.

    Attributes:
        name: The file or split, for messages.
        format: The format, as `inspect` shows it.
        token_column: The title or number of the column of the words.
        tag_column: The title or number of the column of the tags.
        words: The words of each sentence.
        tags: The tags of each sentence. None is an unknown tag.
        line_numbers: For each sentence, the line of each word, or one int: the line or row of the whole sentence.
        documents: For each sentence, its document, counted from 0; None if the source marks no documents.
        other_tag_columns: The other columns that could hold the tags.
        has_lines: False if `line_numbers` count rows from 0, because the source has no lines.
        records: The annotated texts that the sentences were cut from, if any.
        spaces: For those, whether white space follows each word. None if the default splitter gives the same words.
    """

    name: str
    format: str
    token_column: str
    tag_column: str
    words: list[list[str]]
    tags: list[list[Any]]
    line_numbers: Sequence[Any]
    documents: list[int] | None = None
    other_tag_columns: Sequence[str] = ()
    has_lines: bool = True
    records: list[SpanRecord] | None = None
    spaces: list[list[bool]] | None = None

    def __post_init__(self) -> None:
        if not self.words:
            raise InputError(f"{self.name}: holds no tagged words")
        for sentence, (words, tags) in enumerate(zip(self.words, self.tags, strict=True)):
            if len(words) != len(tags):
                raise InputError(f"{self.where(sentence)}: {len(words)} words but {len(tags)} tags")
            if len(words) > MAX_SENTENCE_WORDS:
                raise InputError(f"{self.where(sentence)}: a sentence of more than {MAX_SENTENCE_WORDS:,} words")

    def where(self, sentence: int, word: int = 0) -> str:
        """Return the file and line of a word, for a message."""
        numbers = self.line_numbers[sentence]
        number = numbers if isinstance(numbers, int) else numbers[word]
        return format_location(self.name, number, is_line=self.has_lines)

    def find_tag(self, tag: str | None) -> str | None:
        """Return the file and line of the first occurrence of a tag, or None if there is none."""
        return next((self.where(index, tags.index(tag)) for index, tags in enumerate(self.tags) if tag in tags), None)
