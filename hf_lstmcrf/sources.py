"""Telling a path from a Hub id, and naming either in words that can be published."""

from os import PathLike
from pathlib import Path
from typing import TypedDict

from .models.saved_format import HUB_ID

_FILE_SUFFIXES = {".txt", ".vec", ".bin", ".gz", ".bz2", ".xz", ".zip", ".zst"}


def is_hub_id(source: object) -> bool:
    """Return whether `source` is a string `OWNER/NAME` that is not a local path, nor a mistyped one."""
    if not isinstance(source, str) or not HUB_ID.fullmatch(source):
        return False
    path = Path(source)
    return not path.parent.is_dir() and path.suffix not in _FILE_SUFFIXES


class NamedSource(TypedDict):
    """Data or a model. `kind` is "hub", "local", or "sample" for the data that comes with the package."""

    name: str
    kind: str


def name_source(source: str | PathLike) -> NamedSource:
    """Return the Hub id or the last part of the path. A whole path would give away the user's folders."""
    path = Path(source).expanduser()
    if isinstance(source, str) and not path.exists():
        if source == "sample":
            return NamedSource(name=source, kind="sample")
        if source == "conll2003" or is_hub_id(source.partition("@")[0]):
            return NamedSource(name=source, kind="hub")
    name = (path.resolve() if path.name in ("", "..") else path).name
    return NamedSource(name=" ".join(name.encode(errors="replace").decode().split()), kind="local")
