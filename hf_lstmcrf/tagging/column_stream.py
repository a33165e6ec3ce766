"""Tag a column file as a stream: its first lines give the layout, tags are optional, and every line is written back."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ..data.readers import conllu
from ..data.readers.columns import BOUNDARY, ColumnParser, LineSplitter, LineType, has_span_tags, opens_document
from ..data.readers.csv_rows import Row
from ..data.tagged import MAX_SENTENCE_WORDS, ReadOptions
from ..messages import InputError
from ..models.schemes import OUTSIDE

_SAMPLE_LINES = 1000


class ColumnSentence(NamedTuple):
    """A sentence of a column file, with the comments before it and the boundary after it.

    Attributes:
        words: The words. There are none between two boundaries.
        with_tags: Takes a tag for each word, and returns the original lines with the tags added.
        document: A number that the sentences of one document share, if the file marks documents.
    """

    words: list[str]
    with_tags: Callable[[list[str]], str]
    document: int | None


def is_column_file(name: str, lines: list[str]) -> bool:
    """Return whether the first lines of a file are columns, as their tags or document markers show.

    Raises:
        InputError: If the lines have the shape of columns but no tags, so that they might also be short texts.
    """
    lines = [line[:1000] for line in lines[:_SAMPLE_LINES]]
    boundaries = list(filter(None, map(BOUNDARY.match, lines)))
    if conllu.declared_titles(lines[:1]) or any(boundary["blank"] is None for boundary in boundaries):
        return True
    sample = list(filter(_is_content, lines))
    rows = list(map(LineSplitter(sample).rows.__getitem__, sample))
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    rows = [row for row in rows if len(row) == width]
    if len(rows) < max(2, 0.6 * len(sample)):
        return False
    columns = [Counter(column) for column in zip(*rows, strict=True)]
    has_tags = any(len(counts) > 1 and has_span_tags(counts) for counts in columns) or columns[-1].keys() == {OUTSIDE}
    if conllu.infer_titles(columns) or (width > 1 and has_tags):
        return True
    # Unlike lines of prose, these are all of one width, hold short words, and come in runs.
    has_short_words = sum(map(len, sample)) < 10 * width * len(rows)
    if has_short_words and len(rows) == len(sample) >= 20 and 1 < len(boundaries) < len(rows) / 3:
        raise InputError(f"{name}: may hold a word or a text a line; give --input columns or --input lines")
    return False


def _is_content(line: str) -> bool:
    """Return whether a line is neither a boundary nor possibly a comment."""
    return not BOUNDARY.match(line) and line[0] != "#"


class ColumnStream:
    """Groups the lines of a column file into sentences as they arrive.

    The predicted tag becomes a last column, or a key of MISC in CoNLL-U, which must keep its ten columns.

    Args:
        name: The file's name, for messages.
        token_column: The title or number of the column of the words, if the user chose one.
        title: The title of the new column, or the new key of MISC.
    """

    def __init__(self, name: str, token_column: str | None, title: str) -> None:
        self._name, self._token_column, self._title = name, token_column, title
        self._parser: ColumnParser | None = None
        self._unparsed: list[str] = []
        self._line_number = 0
        self._after_word = False
        self._document: int | None = None
        self._separator, self._uses_misc = "\t", False
        # The current sentence: its lines, and its words by their index among those lines.
        self._lines: list[str] = []
        self._words: dict[int, str] = {}

    def add(self, lines: list[str]) -> Iterator[ColumnSentence]:
        """Take more lines, and yield the sentences that they complete. A malformed line raises `InputError`."""
        self._unparsed += lines
        # The layout is inferred from at least one whole sentence.
        has_sentence = "" in lines and any(map(_is_content, self._unparsed))
        if self._parser or len(self._unparsed) >= _SAMPLE_LINES or has_sentence:
            yield from self._parse()

    def close(self) -> Iterator[ColumnSentence]:
        """Yield the sentences that remain at the end of the input."""
        yield from self._parse()
        yield self._pop_sentence()

    def _create_parser(self, lines: list[str]) -> ColumnParser:
        first_numbers: dict[str, int] = {}
        for number, line in enumerate(lines, 1):
            first_numbers.setdefault(line, number)
        parser = ColumnParser(
            self._name, first_numbers, ReadOptions(token_column=self._token_column), require_tags=False
        )
        self._separator, self._uses_misc = parser.separator, parser.titles == conllu.STANDARD_TITLES
        if any(map(opens_document, first_numbers)):
            self._document = 0  # in some files the marker follows each document
        return parser

    def _parse(self) -> Iterator[ColumnSentence]:
        lines, self._unparsed = self._unparsed, []
        parser = self._parser = self._parser or self._create_parser(lines)
        for line in lines:
            self._line_number += 1
            line_type, row = parser.parse(line, self._line_number, self._after_word)
            self._after_word = bool(row)
            if row:
                self._add_word(row, row[parser.roles.words])
                self._lines.append(line)
                continue
            self._lines.append(self._extend_non_word(line, line_type))
            if line_type >= LineType.BLANK:
                yield self._pop_sentence()
            if line_type >= LineType.DOCSTART:
                self._document = self._line_number

    def _add_word(self, row: Row, word: str) -> None:
        if not word:
            cause = "the word is missing"
        elif len(self._words) == MAX_SENTENCE_WORDS:
            cause = f"a sentence of more than {MAX_SENTENCE_WORDS:,} words; put a blank line after each"
        elif self._uses_misc and f"|{self._title}=" in f"|{row[-1]}":
            cause = f"already has a MISC key {self._title!r}; name another with --output-field"
        else:
            self._words[len(self._lines)] = word
            return
        raise InputError(f"{self._name}:{self._line_number}: {cause}")

    def _extend_non_word(self, line: str, line_type: LineType) -> str:
        """Return a line that is not a word, with a cell or a title for the new column if it needs one."""
        if line_type == LineType.DOCSTART:  # conlleval wants as many columns here as in any other line
            return line + self._separator + OUTSIDE
        if line_type == LineType.HEADER:
            return line + self._separator + self._title
        if line_type == LineType.NON_WORD and not self._uses_misc:
            return line + self._separator + "_"
        if line_type == LineType.COMMENT and not self._uses_misc and conllu.GLOBAL_COLUMNS.match(line):
            return f"{line} {self._title}"
        return line

    def _pop_sentence(self) -> ColumnSentence:
        lines, words, self._lines, self._words = self._lines, self._words, [], {}
        return ColumnSentence(list(words.values()), partial(self._add_tags, lines, list(words)), self._document)

    def _add_tags(self, lines: list[str], word_indices: list[int], tags: list[str]) -> str:
        for index, tag in zip(word_indices, tags, strict=True):
            if self._uses_misc:  # an empty MISC is an underscore, which the key replaces
                lines[index] = re.sub(r"(?<=\t)_\|$", "", lines[index] + "|") + f"{self._title}={tag}"
            else:
                lines[index] += self._separator + tag.replace(self._separator, "_")
        return "".join(line + "\n" for line in lines)
