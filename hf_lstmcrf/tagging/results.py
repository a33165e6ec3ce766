"""What a Tagger gives: lists that a notebook shows as highlighted text."""

from operator import itemgetter
from typing import Any

from .highlight import STYLE, paragraph_html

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
