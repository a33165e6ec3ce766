"""The output of the `tag` command: tag items, and format them as JSON Lines, columns, HTML or text."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

from markupsafe import Markup

from ..kernels.threads import max_threads
from ..messages import InputError, escape_controls, escape_json, to_json_line
from ..models.schemes import OUTSIDE, find_spans, marks_spans, states_of, word_spans
from .highlight import STYLE, highlight_text, paragraph_html
from .lattice import RecallBias
from .streams import FieldNames, InputItem
from .tagger import Tagger

_PAGE = Markup("""<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 16px system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em; }}{style}</style>
</head><body>
""")
PAGE_END = "</body></html>\n"

# An item, the words of one of its sentences, and a number for their document.
_ItemSentence = tuple[InputItem, Sequence[str], int]

_HTML_TAG = re.compile(r"""<[A-Za-z](?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+>""")
_QUOTED = re.compile(r"""(["']).*?\1""", re.DOTALL)

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def page_start(title: str) -> str:
    """Return the HTML that precedes the tagged paragraphs."""
    return _PAGE.format(title=escape_controls(title), style=STYLE)


@dataclass
class OutputFormatter:
    """Tags batches of items. Each value of `--format` has a method of its name, which yields the text to write.

    Attributes:
        tagger: The tagger.
        fields: The names of the fields to read and to add.
        context: Whether to use document context.
        recall_bias: As for `Tagger`.
        types: The entity types to report, or None for all.
        in_terminal: Whether the output goes to a terminal, where even a column file's own lines are escaped.
        colour: Whether `text` highlights entities with colours, in place of brackets.
        has_paragraphs: Whether blank lines set the texts apart in the input, and so should in the output.

    Raises:
        InputError: If `types` or `recall_bias` names a type that the model lacks.
    """

    tagger: Tagger
    fields: FieldNames
    context: bool = True
    recall_bias: RecallBias = 0.0
    types: Sequence[str] | None = None
    in_terminal: bool = False
    colour: bool = False
    has_paragraphs: bool = False

    def __post_init__(self) -> None:
        # The tagger checks the names of a bias, before any input is read.
        for bias in (dict.fromkeys(self.types or (), 0.0), self.recall_bias):
            self.tagger([], recall_bias=bias)

    def format_batches(self, format: str, batches: Iterable[list[InputItem]], read_ahead: bool) -> Iterator[str]:
        """Yield the output for each batch. With `read_ahead`, one batch's Python overlaps another's kernels."""

        def format_batch(items: list[InputItem]) -> str:
            if format != "conll":  # only columns can show comments and boundaries
                items = [item for item in items if item.content or not item.with_tags]
            return "".join(getattr(self, format)(items))

        if not read_ahead or max_threads() == 1:
            yield from map(format_batch, batches)
            return
        with ThreadPoolExecutor(2) as pool:
            pending: deque[Future[str]] = deque()
            try:
                for items in batches:
                    pending.append(pool.submit(format_batch, items))
                    if len(pending) > 2:
                        yield pending.popleft().result()
            except InputError:  # all that is before a bad line is still written
                yield from map(Future.result, pending)
                raise
            yield from map(Future.result, pending)

    def jsonl(self, items: list[InputItem]) -> Iterator[str]:
        """Yield each item as a line of JSON, with a field for its entities or tags."""
        for item, result in zip(items, self._predict(items), strict=True):
            # The record is not serialised again, so its numbers and escapes stay exactly as they were.
            record = item.record or _to_json({"text" if isinstance(item.content, str) else "tokens": item.content})
            added = f"{_to_json(self.fields.output_for(item.content))}: {_to_json(result)}"
            yield escape_json(f"{record[:-1]}, {added}}}") + "\n"

    def conll(self, items: list[InputItem]) -> Iterator[str]:
        """Yield each sentence with one word and its tag a line. A column file keeps its own lines."""
        sentences = list(self._split_sentences(items))
        cells = {label: _escape_cell(label) for label in self.tagger.labels}
        for (item, words, _), labels in zip(sentences, self._tag_sentences(sentences), strict=True):
            tags = [cells[label] for label in labels]
            if item.with_tags:
                yield escape_controls(item.with_tags(tags)) if self.in_terminal else item.with_tags(tags)
            elif words:
                yield "".join(f"{_escape_cell(word)}\t{tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n"

    def html(self, items: list[InputItem]) -> Iterator[str]:
        """Yield each item as an HTML paragraph with highlighted entities."""
        return (paragraph_html(text, entities) for text, entities in self._texts_with_entities(items))

    def text(self, items: list[InputItem]) -> Iterator[str]:
        """Yield each item as text with highlighted entities."""
        for text, entities in self._texts_with_entities(items):
            yield highlight_text(text, entities, colour=self.colour) + self._end_of(text)

    def redacted(self, items: list[InputItem]) -> Iterator[str]:
        """Yield each item's text with each entity replaced by its type. A record's other fields may leak, and go."""
        for item, (text, entities) in zip(items, self._texts_with_entities(items), strict=True):
            parts: list[str] = []
            position = 0
            for entity in sorted([*entities, *self._entities_in_attributes(text)], key=itemgetter("start")):
                parts += text[position : entity["start"]], f"[{escape_controls(entity['entity_group'])}]"
                position = max(position, entity["end"])
            redacted = "".join(parts) + text[position:]
            if item.record:
                yield to_json_line({"text": redacted}) + "\n"
            else:
                yield (escape_controls(redacted) if self.in_terminal else redacted) + self._end_of(text)

    def _entities_in_attributes(self, text: str) -> Iterator[dict[str, Any]]:
        """Yield the entities in the quoted values of HTML tags, which the tagger skips as markup."""
        if values := [value for tag in _HTML_TAG.finditer(text) for value in _QUOTED.finditer(text, *tag.span())]:
            for value, entities in zip(
                values, self._predict([InputItem(value[0][1:-1]) for value in values]), strict=True
            ):
                shift = value.start() + 1
                yield from (entity | {key: entity[key] + shift for key in ("start", "end")} for entity in entities)

    def _end_of(self, text: str) -> str:
        return "\n\n" if self.has_paragraphs or "\n" in text else "\n"

    def _predict(self, items: list[InputItem]) -> list[Any]:
        """Return the entities of each text, and the tags of each list of words."""
        texts = [item.content for item in items if isinstance(item.content, str)]
        entities = iter(self.tagger(texts, context=self.context, recall_bias=self.recall_bias))
        if (types := self.types) is not None:
            entities = ([entity for entity in found if entity["entity_group"] in types] for found in entities)
        word_lists = [
            (item, item.content, number)
            for item, number in _number_document_runs(items)
            if not isinstance(item.content, str)
        ]
        tags = iter(self._tag_sentences(word_lists))
        return [next(entities if isinstance(item.content, str) else tags) for item in items]

    def _tag_sentences(self, sentences: Sequence[_ItemSentence]) -> list[list[str]]:
        words = [words for _, words, _ in sentences]
        documents = [document for _, _, document in sentences] if self.context else None
        tag_lists = self.tagger.tag_words(words, documents=documents, recall_bias=self.recall_bias)
        if self.types is None:
            return tag_lists
        labels = self.tagger.labels
        kept = {label for label, name in zip(labels, states_of(labels).types, strict=False) if name in self.types}
        return [[tag if tag in kept else OUTSIDE for tag in tags] for tags in tag_lists]

    def _split_sentences(self, items: list[InputItem]) -> Iterator[_ItemSentence]:
        """Yield the sentences of the items. Texts are split, and lists of words are one sentence each."""
        texts, split = [item.content if isinstance(item.content, str) else "" for item in items], defaultdict(list)
        for sentence in self.tagger.splitter(texts):
            split[sentence.text].append(sentence.words)
        for index, (item, document) in enumerate(_number_document_runs(items)):
            for words in split[index] if isinstance(item.content, str) else [item.content]:
                yield item, words, document

    def _texts_with_entities(self, items: list[InputItem]) -> Iterator[tuple[str, list]]:
        """Yield the text and the entities of each item. Words are joined with spaces."""
        spans = find_spans if marks_spans(self.tagger.labels) else word_spans
        for item, result in zip(items, self._predict(items), strict=True):
            if isinstance(item.content, str):
                yield item.content, result
            else:
                starts = [0, *accumulate(len(word) + 1 for word in item.content)]
                entities = [
                    {"entity_group": entity_type, "start": starts[first], "end": starts[last] - 1}
                    for first, last, entity_type in spans(result)
                ]
                yield item.text, entities


def _number_document_runs(items: list[InputItem]) -> Iterator[tuple[InputItem, int]]:
    """Yield each item with a number that only consecutive sentences of one document share."""
    number = 0
    for previous, item in pairwise([InputItem(""), *items]):
        number += item.document is None or item.document != previous.document
        yield item, number


def _escape_cell(text: str) -> str:
    """Return `text` with tabs, line ends and control characters spelled out, so that it fills one cell."""
    return text if text.isprintable() else escape_controls(text.replace("\t", "\\t").replace("\n", "\\n"))
