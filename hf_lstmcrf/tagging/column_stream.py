"""Column files as a stream: the first lines give the layout, tags are optional, and every line is written back."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from ..data.readers.column_roles import chosen_column, infer_roles
from ..data.readers.columns import BOUNDARY, METADATA, NEWDOC, REMARK
from ..data.readers.conllu import is_conllu
from ..data.readers.fields import Row, split_lines
from ..data.tagged import MAX_SENTENCE_WORDS, TAG_COLUMNS, WORD_COLUMNS, ReadOptions
from ..data.tags import are_span_tags, parse_tag
from ..messages import InputError
from ..models.schemes import OUTSIDE

# The words of a sentence, a function that gives its lines with their tags, and its document if the file marks them.
_Sentence = tuple[list[str], Callable[[list[str]], str], int | None]

_SAMPLE = 1000


class _Sample:
    """The first lines that are certain to be words' lines."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = [line for line in lines[:_SAMPLE] if not BOUNDARY.match(line) and line[0] != "#"]
        by_line, self.tabbed = split_lines(self.lines, ())
        rows = [by_line[line] for line in self.lines]
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        self.rows = [row for row in rows if len(row) == self.width]
        self.columns = [Counter(column) for column in zip(*self.rows, strict=True)]


def is_column_file(name: str, lines: list[str]) -> bool:
    """Tell columns from plain text by their tags. Refuse lines that have only the shape of columns."""
    lines = [line[:1000] for line in lines[:_SAMPLE]]
    boundaries = list(filter(None, map(BOUNDARY.match, lines)))
    if any(boundary["blank"] is None for boundary in boundaries):
        return True
    sample = _Sample(lines)
    if len(sample.rows) < max(2, 0.6 * len(sample.lines)):
        return False
    has_tags = any(OUTSIDE in tags and len(tags) > 1 and are_span_tags(tags) for tags in sample.columns)
    if is_conllu(sample.columns) or (sample.width > 1 and (has_tags or sample.columns[-1].keys() == {OUTSIDE})):
        return True
    # Unlike lines of prose, these are all of one width, hold short words, and come in runs.
    is_short = sum(map(len, sample.lines)) < 10 * sample.width * len(sample.rows)
    if is_short and len(sample.rows) == len(sample.lines) >= 20 and 1 < len(boundaries) < len(sample.rows) / 3:
        raise InputError(f"{name}: may hold a word or a text a line; give --input columns or --input lines")
    return False


def _opens_document(line: str) -> bool:
    boundary = BOUNDARY.match(line)
    return boundary["blank"] is None if boundary else NEWDOC.match(line) is not None


class ColumnStream:
    """Gathers lines into sentences. The tag becomes a last column, or in CoNLL-U, which has ten, a MISC key."""

    def __init__(self, name: str, column: str | None, title: str) -> None:
        self.name, self.column, self.title = name, column, title
        self.sample: _Sample | None = None
        self.unread: list[str] = []
        self.count = 0
        self.document: int | None = None
        self.header: str | None = None
        self.lines: list[str] = []
        self.words: dict[int, str] = {}

    def add(self, lines: list[str]) -> Iterator[_Sentence]:
        """Take more lines, and give the sentences that they complete."""
        self.unread += lines
        # The layout takes a whole sentence to show.
        if self.sample or len(self.unread) >= _SAMPLE or ("" in lines and _Sample(self.unread).rows):
            yield from self._read()

    def close(self) -> Iterator[_Sentence]:
        yield from self._read()
        yield self._take()

    def _judge(self, lines: list[str]) -> _Sample:
        sample = _Sample(lines)
        if not sample.rows:  # then even `#Oslo` must show the layout
            sample = _Sample([line.lstrip("#") for line in lines if not REMARK.match(line)] or ["word"])
        self.is_conllu = is_conllu(sample.columns)
        self.separator = "\t" if sample.tabbed or sample.width == 1 else " "
        titles = [title.lower() for row in sample.rows[:1] for title in row]
        has_header = not set(titles).isdisjoint(WORD_COLUMNS) and not set(titles).isdisjoint(TAG_COLUMNS)
        self.header, titles = (sample.lines[0], titles) if has_header else (None, [])
        chosen = chosen_column(self.name, self.column or (2 if self.is_conllu else None), sample.width, titles)
        # Gold tags are blanked out, and the column that is yet to be added stands for the tags.
        columns = [Counter("_") if OUTSIDE in each and are_span_tags(each) else each for each in sample.columns]
        if chosen is None and sample.rows:
            chosen = infer_roles(self.name, [*columns, Counter()], titles, ReadOptions(tag_column=-1)).words
        self.word_column = chosen or 0
        return sample

    def _read(self) -> Iterator[_Sentence]:
        lines, self.unread = self.unread, []
        if self.sample is None and any(map(_opens_document, lines)):
            self.document = 0  # in some files the mark follows each document
        sample = self.sample = self.sample or self._judge(lines)
        rows = split_lines(sample.lines, set(lines))[0]
        for line in lines:
            self.count += 1
            if boundary := BOUNDARY.match(line):
                # conlleval wants as many columns in a -DOCSTART- line as in any other.
                self.lines.append(line if boundary["blank"] is not None else line + self.separator + OUTSIDE)
                yield self._take()
                self.document = self.count if _opens_document(line) else self.document
                continue
            row = (line.strip(" "),) if sample.width == 1 and "\t" not in line and line[0] != "#" else rows[line]
            if line == self.header:
                line += self.separator + self.title
            elif not self._is_comment(line, row, sample):
                self._add_word(line, row, sample.width)
            elif _opens_document(line):
                self.document = self.count
            self.lines.append(line)

    def _is_comment(self, line: str, row: Row, sample: _Sample) -> bool:
        if line[0] != "#":
            return self.is_conllu and len(row) == sample.width and not row[0].isdecimal()  # rows such as 1-2 and 1.1
        is_remark = REMARK.match(line) is not None
        if METADATA.match(line) or NEWDOC.match(line) or (is_remark and self.word_column):
            return True
        if len(row) != sample.width:
            return is_remark or " " in line.rstrip()
        is_tag = row[-1] in sample.columns[-1] or (len(row[-1]) > 2 and parse_tag(row[-1])) or self.separator == "\t"
        return is_remark and not is_tag and not self.words

    def _add_word(self, line: str, row: Row, width: int) -> None:
        if len(row) != width:
            cause = f"expected {width} columns as in the first lines, not {len(row)}: {line[:60]!r}"
        elif not row[self.word_column]:
            cause = "the word is missing"
        elif len(self.words) == MAX_SENTENCE_WORDS:
            cause = f"a sentence of more than {MAX_SENTENCE_WORDS:,} words; put a blank line after each"
        elif self.is_conllu and f"|{self.title}=" in f"|{row[-1]}":
            cause = f"already has a MISC key {self.title!r}; name another with --output-field"
        else:
            self.words[len(self.lines)] = row[self.word_column]
            return
        raise InputError(f"{self.name}:{self.count}: {cause}")

    def _take(self) -> _Sentence:
        lines, words, self.lines, self.words = self.lines, self.words, [], {}
        return list(words.values()), partial(self._write, lines, list(words)), self.document

    def _write(self, lines: list[str], places: list[int], tags: list[str]) -> str:
        for place, tag in zip(places, tags, strict=True):
            if self.is_conllu:
                lines[place] = re.sub(r"(?<=\t)_\|$", "", lines[place] + "|") + f"{self.title}={tag}"
            else:
                lines[place] += self.separator + tag.replace(self.separator, "_")
        return "".join(line + "\n" for line in lines)
