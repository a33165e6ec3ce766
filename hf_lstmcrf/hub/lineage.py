"""Where a tagger comes from, in words that can be published: Hub ids and file names, never a path."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from ..sources import name_source


def lineage_of(model: Any) -> dict[str, Any]:
    """Give those of `vectors` (their origin), `vectors_source`, `teacher` and `base` that a tagger's config records."""
    return getattr(model.config, "lineage", None) or {}


def note_vectors(model: Any, vectors: Any, given: Any) -> None:
    """Record a new tagger's vectors. `given` is what named them: a path, a Hub id, a model, or None."""
    model.config.lineage = {"vectors": vectors.config.origin, "own_vectors": given is None}
    place = given if isinstance(given, str | PathLike) else vectors.source and vectors.source[0]
    if place:
        model.config.lineage["vectors_source"] = name_source(place)


def note_teacher(model: Any, teacher: Any, corpus: Iterable[str], words: int) -> None:
    """Record that a tagger has also learned from `words` words of `corpus`, as `teacher` labelled them."""
    taught = {"name": name_source(teacher)["name"], "files": [name_source(each)["name"] for each in corpus]}
    model.config.lineage = {**lineage_of(model), "teacher": {**taught, "words": words}}


def note_base(model: Any) -> None:
    """Record that a loaded tagger is about to be fine-tuned."""
    if model.source:
        model.config.lineage = {**lineage_of(model), "base": name_source(model.source[0])}
