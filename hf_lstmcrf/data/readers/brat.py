"""brat's standoff files: a text in NAME.txt, and its annotations in NAME.ann."""

import re
from itertools import pairwise
from pathlib import Path

from ...messages import InputError
from ..files import open_text
from ..tagged import CharSpan, Notes, ReadOptions, SpanRecord, TaggedText
from .spans import read_spans

_ENTITY = re.compile(r"T\w+\t(?P<label>\S+) (?P<ranges>\d+ \d+(?:;\d+ \d+)*)(?:\t(?P<quote>.*))?")
# Relations, events, attributes, normalisations, equivalences and comments.
_OTHER = re.compile(r"([REAMN#]\w*|\*)\t")


def annotations_of(path: Path) -> Path | None:
    """Return the .ann file of a brat document, given either of its two files."""
    annotations = path.with_suffix(".ann") if path.suffix in (".ann", ".txt") else None
    return annotations if annotations and annotations.is_file() else None


def read_brat(path: Path, options: ReadOptions) -> TaggedText:
    """Read the document of the .ann file `path`. Each fragment of a discontinuous entity is a span."""
    if not (text_path := path.with_suffix(".txt")).is_file():
        raise InputError(f"{path}: brat's annotations need their text, {text_path.name}, beside them")
    with open_text(text_path, options.encoding) as file:
        file.reconfigure(newline="")  # type: ignore[attr-defined]  # the offsets count a \r too
        text = file.read()
    with open_text(path, options.encoding) as file:
        lines = file.read().split("\n")
    notes, spans = Notes(str(path)), []
    for notes.line, line in enumerate(lines, 1):
        if entity := _ENTITY.fullmatch(line.strip()):
            ranges = [tuple(map(int, pair.split())) for pair in entity["ranges"].split(";")]
            # brat also writes a span that crosses a line end as fragments.
            if any(text[end:start].strip() or start < end for (_, end), (start, _) in pairwise(ranges)):
                notes("discontinuous entities, read as one span for each part")
                spans += [CharSpan(start, end, entity["label"]) for start, end in ranges]
            else:
                spans.append(CharSpan(ranges[0][0], ranges[-1][1], entity["label"], entity["quote"]))
        elif line.strip() and not _OTHER.match(line):
            raise notes.error(f"expected an annotation such as 'T1\\tPER 0 3\\tIda', not {line!r:.60}")
    return read_spans([SpanRecord(text, spans, 1, document="")], notes, "brat")
