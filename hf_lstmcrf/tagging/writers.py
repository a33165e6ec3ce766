"""Tagging items, and writing them as JSON Lines, columns, a page or text for a terminal."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from markupsafe import Markup

from ..messages import CONTROLS, escape_controls
from ..models.schemes import find_spans, marks_spans
from .highlight import STYLE, highlight_text, paragraph_html
from .lattice import word_spans
from .raw_text import split_texts
from .streams import Fields, Item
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
_Sentence = tuple[Item, Sequence[str], int]

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def page_start(title: str) -> str:
    return _PAGE.format(title=escape_controls(title), style=STYLE)


@dataclass
class Formats:
    """Each format is a method that gives the output for some items."""

    tagger: Tagger
    fields: Fields
    context: bool = True
    recall_bias: float = 0.0
    in_terminal: bool = False
    colour: bool = False

    def jsonl(self, items: list[Item]) -> Iterator[str]:
        for item, result in zip(items, self._results(items), strict=True):
            # The record is not written anew, so its numbers and its spelling stay exactly as they were.
            record = item.record or _to_json({"text" if isinstance(item.content, str) else "tokens": item.content})
            line = f"{record[:-1]}, {_to_json(self.fields.added_to(item.content))}: {_to_json(result)}}}\n"
            yield CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)

    def conll(self, items: list[Item]) -> Iterator[str]:
        sentences = list(self._sentences(items))
        cells = {label: _cell(label) for label in self.tagger.model.config.label_names}
        for (item, words, _), found in zip(sentences, self._tags(sentences), strict=True):
            tags = [cells[tag] for tag in found]
            if item.with_tags:
                yield escape_controls(item.with_tags(tags)) if self.in_terminal else item.with_tags(tags)
            elif words:
                yield "".join(f"{_cell(word)}\t{tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n"

    def html(self, items: list[Item]) -> Iterator[str]:
        return (paragraph_html(text, entities) for text, entities in self._shown(items))

    def text(self, items: list[Item]) -> Iterator[str]:
        for text, entities in self._shown(items):
            yield highlight_text(text, entities, colour=self.colour) + ("\n\n" if "\n" in text else "\n")

    def _results(self, items: list[Item]) -> list[Any]:
        """Give entities for a text, and tags for words."""
        texts = [item.content for item in items if isinstance(item.content, str)]
        entities = iter(self.tagger(texts, context=self.context, recall_bias=self.recall_bias))
        given = [(item, item.content, number) for item, number in _numbered(items) if not isinstance(item.content, str)]
        tags = iter(self._tags(given))
        return [next(entities if isinstance(item.content, str) else tags) for item in items]

    def _tags(self, sentences: Sequence[_Sentence]) -> list[list[str]]:
        words, documents = [each[1] for each in sentences], [each[2] for each in sentences] if self.context else None
        return self.tagger.tag_words(words, documents=documents, recall_bias=self.recall_bias)

    def _sentences(self, items: list[Item]) -> Iterator[_Sentence]:
        texts, split = [item.content if isinstance(item.content, str) else "" for item in items], defaultdict(list)
        for sentence in split_texts(self.tagger.tokenizer, texts):
            split[sentence.text].append(sentence.words)
        for place, (item, document) in enumerate(_numbered(items)):
            for words in split[place] if isinstance(item.content, str) else [item.content]:
                yield item, words, document

    def _shown(self, items: list[Item]) -> Iterator[tuple[str, list]]:
        spans = find_spans if marks_spans(self.tagger.model.config.label_names) else word_spans
        for item, result in zip(items, self._results(items), strict=True):
            if isinstance(item.content, str):
                yield item.content, result
            else:
                at = [0, *accumulate(len(word) + 1 for word in item.content)]
                found = [{"entity_group": kind, "start": at[a], "end": at[b] - 1} for a, b, kind in spans(result)]
                yield " ".join(item.content), found


def _numbered(items: list[Item]) -> Iterator[tuple[Item, int]]:
    """Give each item a number, which only a run of sentences of one document shares."""
    number = 0
    for before, item in pairwise([Item(""), *items]):
        number += item.document is None or item.document != before.document
        yield item, number


def _cell(text: str) -> str:
    return text if text.isprintable() else escape_controls(text.replace("\t", "\\t").replace("\n", "\\n"))
