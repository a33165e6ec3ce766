"""Showing a text with its entities marked. Whatever the text and the labels hold stays text."""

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

# A hue for pages, and the nearest of a terminal's 256 colours.
_COLOURS = [(275, 183), (140, 120), (205, 117), (45, 222), (0, 217), (175, 122), (320, 218), (80, 191), (25, 216)]
_USUAL = {"PER": 0, "PERSON": 0, "LOC": 1, "ORG": 2, "MISC": 3, "DATE": 4, "GPE": 5}


def highlight_html(text: str, entities: Entities) -> Markup:
    """Give inline HTML for `STYLE`. Entities are in order, with `start`, `end`, `entity_group` and perhaps `score`."""
    parts: list[str] = []
    for piece, entity in _pieces(text, entities):
        if entity is None:
            parts.append(escape(piece))
        else:
            label = entity["entity_group"]
            title = f' title="score {entity["score"]:.2f}"' if "score" in entity else ""
            opening = f'<mark class="lstmcrf" style="--hue:{_colour(label)[0]}"{title}>'
            parts.append(f"{opening}{escape(piece)}<small>{escape(escape_controls(label))}</small></mark>")
    return Markup("".join(parts))


def paragraph_html(text: str, entities: Entities) -> Markup:
    """Give `highlight_html` as a paragraph that keeps the text's spaces, line ends and direction."""
    return Markup(f'<p class="lstmcrf-text" dir="auto">{highlight_html(text, entities)}</p>\n')


def highlight_text(text: str, entities: Entities, *, colour: bool) -> str:
    """Give a text for a terminal. Without colour, an entity is written `[Riga LOC]`."""
    parts = []
    for piece, entity in _pieces(text, entities):
        if entity is not None:
            label = entity["entity_group"]
            if colour:
                on, off = f"\x1b[38;5;16;48;5;{_colour(label)[1]}m", "\x1b[0m"
                # A colour that is on at a line end would fill the rest of the row.
                piece = on + re.sub(r"\r?\n", f"{off}\n{on}", piece) + f" \x1b[1m{escape_controls(label)}{off}"
            else:
                piece = f"[{piece} {escape_controls(label)}]"
        parts.append(piece)
    return "".join(parts)


def _pieces(text: str, entities: Entities) -> Iterator[tuple[str, Mapping[str, Any] | None]]:
    done = 0
    for entity in entities:
        yield escape_controls(text[done : entity["start"]]), None
        yield escape_controls(text[max(done, entity["start"]) : entity["end"]]), entity
        done = max(done, entity["end"])
    yield escape_controls(text[done:]), None


def _colour(label: str) -> tuple[int, int]:
    """A type has the same colour in every run and display."""
    return _COLOURS[_USUAL.get(label, crc32(ascii(label).encode()) % len(_COLOURS))]


# What a Tagger gives: lists that a notebook shows as highlighted text.


# A notebook keeps its output, and grows slow with more.
_MOST_TEXTS, _MOST_CHARACTERS = 50, 20_000
_MORE = "<p><i>Only the start is shown. The list holds all the entities.</i></p>"


class Results(list):
    """The entities of each of some texts."""

    __slots__ = ()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle and copy as a plain list, which loads without this package and leaves the texts behind."""
        return list, (), None, iter(self)

    def _repr_html_(self) -> str | None:
        return _show(self)


class TextEntities(list):
    """The entities of one text."""

    __slots__ = ("_text",)
    __reduce_ex__ = Results.__reduce_ex__

    def __init__(self, entities: Any = (), text: str = "") -> None:
        self.extend(entities)
        self._text = text

    def _repr_html_(self) -> str | None:
        return _show([self])


def _show(results: list) -> str | None:
    parts: list[str] = []
    room = _MOST_CHARACTERS
    try:
        for entities in results[:_MOST_TEXTS]:
            shown = sorted((entity for entity in entities if entity["end"] <= room), key=itemgetter("start"))
            parts.append(paragraph_html(entities._text[:room], shown))
            if (room := room - len(entities._text)) < 0:
                break
    except (AttributeError, KeyError, TypeError):  # the caller has changed the list, which is then shown as any other
        return None
    if room < 0 or len(parts) < len(results):
        parts.append(_MORE)
    return f"<style>{STYLE}</style>\n{''.join(parts)}" if parts else None
