"""Highlighting a text's entities in HTML, terminals and notebooks. Markup and control characters are escaped."""

import re
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any
from zlib import crc32

from markupsafe import Markup, escape

from ..messages import escape_controls

Entities = Iterable[Mapping[str, Any]]

# The tints are translucent, and the text keeps the page's colour, so that dark notebooks work too.
STYLE = Markup("""
.lstmcrf-text { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.9; margin: 0 0 .6em; }
mark.lstmcrf { color: inherit; background: hsl(var(--hue) 85% 55% / .3); padding: .15em .3em; border-radius: .3em;
  -webkit-box-decoration-break: clone; box-decoration-break: clone; print-color-adjust: exact; }
mark.lstmcrf small { font-size: .7em; font-weight: 700; margin-inline-start: .5em; user-select: none;
  unicode-bidi: isolate; white-space: nowrap; }
""")

# Pairs of a CSS hue and the nearest of a terminal's 256 colours.
_COLOURS = [(275, 183), (140, 120), (205, 117), (45, 222), (0, 217), (175, 122), (320, 218), (80, 191), (25, 216)]
_COMMON_TYPE_COLOURS = {"PER": 0, "PERSON": 0, "LOC": 1, "ORG": 2, "MISC": 3, "DATE": 4, "GPE": 5}

# A notebook stores its output, and becomes slow with more than this.
_MAX_TEXTS, _MAX_CHARACTERS = 50, 20_000
_TRUNCATION_NOTE = "<p><i>Only the start is shown. The list holds all the entities.</i></p>"


def highlight_html(text: str, entities: Entities) -> Markup:
    """Return `text` as inline HTML with its entities marked, for a page that includes `STYLE`.

    The entities are in text order. Each has `start`, `end`, `entity_group` and, optionally, `score`.
    """
    parts: list[str] = []
    for segment, entity in _segments(text, entities):
        if entity is None:
            parts.append(escape(segment))
        else:
            label = entity["entity_group"]
            title = f' title="score {entity["score"]:.2f}"' if "score" in entity else ""
            opening = f'<mark class="lstmcrf" style="--hue:{_colour(label)[0]}"{title}>'
            parts.append(f"{opening}{escape(segment)}<small>{escape(escape_controls(label))}</small></mark>")
    return Markup("".join(parts))


def paragraph_html(text: str, entities: Entities) -> Markup:
    """Return `highlight_html` as a paragraph that keeps the text's spaces, line ends and direction."""
    return Markup(f'<p class="lstmcrf-text" dir="auto">{highlight_html(text, entities)}</p>\n')


def highlight_text(text: str, entities: Entities, *, colour: bool) -> str:
    """Return `text` with its entities marked for a terminal. Without colour, an entity is written `[Riga LOC]`."""
    parts = []
    for segment, entity in _segments(text, entities):
        if entity is not None:
            label = entity["entity_group"]
            if colour:
                on, off = f"\x1b[38;5;16;48;5;{_colour(label)[1]}m", "\x1b[0m"
                # A colour that is on at a line end would fill the rest of the row.
                segment = on + re.sub(r"\r?\n", f"{off}\n{on}", segment) + f" \x1b[1m{escape_controls(label)}{off}"
            else:
                segment = f"[{segment} {escape_controls(label)}]"
        parts.append(segment)
    return "".join(parts)


def _segments(text: str, entities: Entities) -> Iterator[tuple[str, Mapping[str, Any] | None]]:
    """Yield the text in escaped segments, each with its entity, or None between entities."""
    position = 0
    for entity in entities:
        yield escape_controls(text[position : entity["start"]]), None
        yield escape_controls(text[max(position, entity["start"]) : entity["end"]]), entity
        position = max(position, entity["end"])
    yield escape_controls(text[position:]), None


def _colour(label: str) -> tuple[int, int]:
    """Return a label's hue and terminal colour, which are the same in every run."""
    return _COLOURS[_COMMON_TYPE_COLOURS.get(label, crc32(ascii(label).encode()) % len(_COLOURS))]


class Results(list):
    """A list with the entities of each text, which a notebook shows as highlighted texts."""

    __slots__ = ()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle and copy as a plain list, which loads without this package and leaves the texts behind."""
        return list, (), None, iter(self)

    def _repr_html_(self) -> str | None:
        return _notebook_html(self)


class TextEntities(list):
    """A list of one text's entities, which a notebook shows as highlighted text."""

    __slots__ = ("_text",)
    __reduce_ex__ = Results.__reduce_ex__

    def __init__(self, entities: Any = (), text: str = "") -> None:
        self.extend(entities)
        self._text = text

    def text_length(self) -> int:
        """Return the length of the text."""
        return len(self._text)

    def _repr_html_(self) -> str | None:
        return _notebook_html([self])


def _notebook_html(results: list) -> str | None:
    """Return the start of the highlighted texts, or None to let the notebook show the plain list."""
    parts: list[str] = []
    remaining = _MAX_CHARACTERS
    try:
        for entities in results[:_MAX_TEXTS]:
            shown = sorted((entity for entity in entities if entity["end"] <= remaining), key=itemgetter("start"))
            parts.append(paragraph_html(entities._text[:remaining], shown))
            if (remaining := remaining - len(entities._text)) < 0:
                break
    except (AttributeError, KeyError, TypeError):  # the caller has put something else in the list
        return None
    if remaining < 0 or len(parts) < len(results):
        parts.append(_TRUNCATION_NOTE)
    return f"<style>{STYLE}</style>\n{''.join(parts)}" if parts else None
