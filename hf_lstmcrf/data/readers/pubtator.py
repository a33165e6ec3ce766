"""PubTator: for each article a title, an abstract, and a line for each entity."""

import re

from ..tagged import CharSpan, Notes, SpanRecord, TaggedText
from .spans import read_spans

PUBTATOR_START = re.compile(r"\s*[\w.-]+\|t\|")

_TEXT = re.compile(r"(?P<id>[\w.-]+)\|(?P<part>\w+)\|(?P<text>.*)")
_ENTITY = re.compile(r"(?P<id>[^\t]+)\t(?P<start>\d+)\t(?P<end>\d+)\t(?P<quote>[^\t]*)\t(?P<label>[^\t]+)(\t.*)?")
_RELATION = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t.*")


def read_pubtator(name: str, lines: list[str]) -> TaggedText:
    """Read each article as a document. Relations are ignored."""
    notes, records, article = Notes(name), list[SpanRecord](), None
    for notes.line, line in enumerate(lines, 1):
        if (part := _TEXT.fullmatch(line.lstrip())) and part["part"] == "t":
            article = part["id"]
            records.append(SpanRecord(part["text"], [], notes.line))
        elif part and part["id"] == article:
            records[-1].text += "\u2029" + part["text"]  # one character, which also ends the title's sentence
        elif (entity := _ENTITY.fullmatch(line.strip())) and entity["id"] == article:
            records[-1].spans.append(
                CharSpan(int(entity["start"]), int(entity["end"]), *entity.group("label", "quote"))
            )
        elif line.strip() and not _RELATION.fullmatch(line):
            raise notes.error(f"neither a text nor an entity of the article {article}: {line!r:.60}")
    return read_spans(records, notes, "PubTator")
