"""Showing a text with its entities marked. Whatever the text and the labels hold stays text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zlib import crc32

from markupsafe import Markup, escape

Entities = Iterable[Mapping[str, Any]]

# What steers a terminal or the direction of writing, and halves of characters. Tabs and line ends are spared.
CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff](?<!\r(?=\n))"
)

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


def visible(text: str) -> str:
    """Spell out control characters, as `\\x1b` or `\\u202e`."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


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
            parts.append(f"{opening}{escape(piece)}<small>{escape(visible(label))}</small></mark>")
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
                piece = on + re.sub(r"\r?\n", f"{off}\n{on}", piece) + f" \x1b[1m{visible(label)}{off}"
            else:
                piece = f"[{piece} {visible(label)}]"
        parts.append(piece)
    return "".join(parts)


def _pieces(text: str, entities: Entities) -> Iterator[tuple[str, Mapping[str, Any] | None]]:
    done = 0
    for entity in entities:
        yield visible(text[done : entity["start"]]), None
        yield visible(text[max(done, entity["start"]) : entity["end"]]), entity
        done = max(done, entity["end"])
    yield visible(text[done:]), None


def _colour(label: str) -> tuple[int, int]:
    """A type has the same colour in every run and display."""
    return _COLOURS[_USUAL.get(label, crc32(ascii(label).encode()) % len(_COLOURS))]
