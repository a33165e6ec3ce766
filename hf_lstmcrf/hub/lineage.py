"""Recording where a tagger comes from, in terms that can be published: Hub ids and file names, never a path."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from ..sources import name_source


def lineage_of(model: Any) -> dict[str, Any]:
    """Return a tagger's lineage. Its optional keys are vectors, own_vectors, vectors_source, teacher and base."""
    return getattr(model.config, "lineage", None) or {}


def note_vectors(model: Any, vectors: Any, given: Any) -> None:
    """Record a new tagger's `vectors`. `given` is what the caller passed: a path, a Hub id, a model or None."""
    model.config.lineage = {"vectors": vectors.config.origin, "own_vectors": given is None}
    location = given if isinstance(given, str | PathLike) else vectors.source and vectors.source[0]
    if location:
        model.config.lineage["vectors_source"] = name_source(location)


def note_teacher(model: Any, teacher: Any, corpus: Iterable[str], words: int) -> None:
    """Record that a tagger was also trained on `words` words of `corpus`, pseudo-labelled by `teacher`."""
    files = [name_source(source)["name"] for source in corpus]
    record = {"name": name_source(teacher)["name"], "files": files, "words": words}
    model.config.lineage = {**lineage_of(model), "teacher": record}


def note_base(model: Any) -> None:
    """Record the source of a loaded tagger as its base model, before it is fine-tuned."""
    if model.source:
        model.config.lineage = {**lineage_of(model), "base": name_source(model.source[0])}
