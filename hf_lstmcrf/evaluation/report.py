"""The scores and the errors as one HTML page that needs nothing else."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from ..data.conversion import Converted
from ..data.loading import join_documents
from ..data.tags import PLAIN, known_spans
from ..messages import InputError, escape_controls
from ..models.schemes import Span
from ..tagging.highlight import STYLE, highlight_html
from .analysis import RESAMPLES, Chances, Error, by_novelty, calibration, f1_intervals, find_errors, mentions
from .scores import Comparison
from .terminal import describe_left_out, describe_mode

_LISTED_ERRORS = 200
_MATRIX_TAGS = 50
_CONTEXT_WORDS = 8
# Fewer documents or sentences than this say too little about chance.
_MIN_UNITS = 10

_TEMPLATES = Environment(
    loader=PackageLoader("hf_lstmcrf", "evaluation"),
    autoescape=True,
    finalize=lambda value: escape_controls(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": lambda share: f"{100 * share:.2f}"}


def check_report(path: Path) -> None:
    """Refuse, before any work, a place where a page cannot go. Only a page is replaced, and no input is one."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: --report needs the name of a file in a folder that exists")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(14).lower() not in (b"", b"<!doctype html"):
                raise InputError(f"{path}: is not an HTML page, and --report would overwrite it; choose another name")


def render_report(
    comparison: Comparison,
    scores: Mapping[str, Any],
    gold: Sequence[Converted],
    training: Sequence[Converted],
    chances: Chances | None,
    **about: Any,
) -> str:
    """Give the page. `about` has the names of the `system`, the `data` and the `train_data`, and the `recall_bias`."""
    texts, is_plain = [part.text for part in gold], comparison.mode == PLAIN
    words = [row for text in texts for row in text.words]
    places = [(text, number) for text in texts for number in range(len(text.words))]
    documents = join_documents(texts) or []
    unit, units = ("documents", documents) if len(set(documents)) >= _MIN_UNITS else ("sentences", range(len(words)))

    def show(error: Error) -> dict[str, Any]:
        (text, number), spans = places[error.sentence], error.true + error.found
        start, end = min(span.start for span in spans), max(span.end for span in spans)
        row = words[error.sentence]
        first, last = max(0, start - _CONTEXT_WORDS), end + _CONTEXT_WORDS
        return {
            "confidence": error.confidence,
            "place": text.where(number, start).replace(text.name, Path(text.name).name, 1),
            "before": " ".join(["…"] * (first > 0) + row[first:start]),
            "after": " ".join(row[end:last] + ["…"] * (last < len(row))),
            "sides": [_highlight(row, start, end, side) for side in (error.true, error.found)],
        }

    kinds = ["type"] if is_plain else ["missed", "spurious", "boundary", "type"]
    errors: dict[str, list[Error]] = {kind: [] for kind in kinds}
    for error in find_errors(comparison, chances):
        errors[error.kind].append(error)
    return _TEMPLATES.get_template("report.html.jinja").render(
        **about,
        style=STYLE,
        scores=scores,
        is_plain=is_plain,
        mode=describe_mode(scores),
        left_out="left_out" in scores and describe_left_out(scores),
        sizes={"documents": len(set(documents)), "sentences": len(words), "words": sum(map(len, words))},
        intervals=f1_intervals(comparison, units) if len(words) >= _MIN_UNITS else {},
        unit=unit,
        resamples=RESAMPLES,
        novelty=training and by_novelty(comparison, words, _seen(training, is_plain)),
        calibration=chances and calibration(comparison, chances),
        matrix=_heat_map(scores),
        errors={kind: (len(own), list(map(show, own[:_LISTED_ERRORS]))) for kind, own in errors.items()},
    )


def _seen(training: Sequence[Converted], is_plain: bool) -> set[tuple[str, ...]]:
    if is_plain:
        return {(word,) for part in training for row in part.text.words for word in row}
    return {mention for part in training for mention in mentions(part.text.words, map(known_spans, part.text.tags))}


def _highlight(words: Sequence[str], start: int, end: int, spans: Sequence[Span]) -> Markup:
    at = [0, *accumulate(len(word) + 1 for word in words[start:end])]
    entities = [{"start": at[a - start], "end": at[b - start] - 1, "entity_group": kind} for a, b, kind in spans]
    return highlight_html(" ".join(words[start:end]), entities)


def _heat_map(scores: Mapping[str, Any]) -> dict[str, list[tuple[str, int, float]]]:
    """Give the commonest tags' counts with shades: recall on the diagonal, elsewhere the share of the largest."""
    confusion, own = scores["confusion"], scores["tags"]
    commonest = set(sorted(own, key=lambda tag: -own[tag]["support"])[:_MATRIX_TAGS])
    tags = [tag for tag in own if tag in commonest]
    worst = max([1, *(confusion[row][tag] for row in tags for tag in tags if tag != row)])
    return {
        row: [
            (tag, confusion[row][tag], own[tag]["recall"] if tag == row else confusion[row][tag] / worst)
            for tag in tags
        ]
        for row in tags
    }
