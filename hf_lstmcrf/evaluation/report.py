"""The evaluation report: one self-contained HTML page of scores and errors."""

import os
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from ..atomic_files import staged_files
from ..data.tagged import TaggedText
from ..data.tags import PLAIN, known_spans
from ..messages import InputError, escape_controls, get_logger
from ..models.schemes import Span
from ..sources import name_source
from ..tagging.highlight import STYLE, highlight_html
from .analysis import BOOTSTRAP_SAMPLES, TaggingError, f1_intervals, find_errors, mentions, score_seen_and_unseen
from .runner import Evaluation, LoadedSplit
from .terminal import describe_left_out, describe_mode

logger = get_logger(__name__)

_MAX_LISTED_ERRORS = 200  # of each kind
_MAX_MATRIX_TAGS = 50
_CONTEXT_WORDS = 8  # on either side of an error
_MIN_BOOTSTRAP_GROUPS = 10  # with fewer documents or sentences, an interval means little
_DOCTYPE = b"<!doctype html"

_TEMPLATES = Environment(
    loader=PackageLoader("hf_lstmcrf", "evaluation"),
    autoescape=True,
    finalize=lambda value: escape_controls(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": lambda fraction: f"{100 * fraction:.2f}"}


def check_report_path(path: Path) -> None:
    """Raise `InputError` unless a report can be written to `path`. It replaces only HTML, and so never an input."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: --report needs the name of a file in a folder that exists")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_DOCTYPE)).lower() not in (b"", _DOCTYPE):
                raise InputError(f"{path}: is not an HTML page, and --report would overwrite it; choose another name")
    if (path.is_file() or not path.exists()) and not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: --report cannot write to this folder")


def write_report(path: Path, evaluation: Evaluation, *, system: str, recall_bias: float = 0.0) -> None:
    """Write the page. It names the model and the data, but none of the folders that they are in.

    Args:
        path: The file to write. If writing fails, an earlier page there stays as it was.
        evaluation: What to report.
        system: The path or Hub id of the model, or the path of the predictions.
        recall_bias: The bias that the model tagged with.

    Raises:
        OSError: If the page cannot be written.
    """
    page = _render(evaluation, name_source(system)["name"], recall_bias)
    with staged_files([path], overwrite=True) as (staged,):
        staged.write_text(page, "utf-8")
    logger.info("Wrote the report to %s", path)


def _render(evaluation: Evaluation, system: str, recall_bias: float) -> str:
    comparison, scores, gold, training = evaluation.comparison, evaluation.scores, evaluation.gold, evaluation.training
    is_plain, sentences, documents = comparison.mode == PLAIN, gold.sentences, gold.documents or []
    by_document = len(set(documents)) >= _MIN_BOOTSTRAP_GROUPS
    groups = documents if by_document else range(len(sentences))

    kinds = ["type"] if is_plain else ["missed", "spurious", "boundary", "type"]
    errors_by_kind: dict[str, list[TaggingError]] = {kind: [] for kind in kinds}
    for error in find_errors(comparison):
        errors_by_kind[error.kind].append(error)
    origins = [(part.text, index) for part in gold.parts for index in range(len(part.text.words))]

    return _TEMPLATES.get_template("report.html.jinja").render(
        system=system,
        data=gold.describe(with_path=False),
        train_data=training and training.describe(with_path=False),
        recall_bias=recall_bias,
        style=STYLE,
        scores=scores,
        is_plain=is_plain,
        mode=describe_mode(scores),
        left_out="left_out" in scores and describe_left_out(scores),
        sizes={"documents": len(set(documents)), "sentences": len(sentences), "words": sum(map(len, sentences))},
        intervals=f1_intervals(comparison, groups) if len(sentences) >= _MIN_BOOTSTRAP_GROUPS else {},
        unit="documents" if by_document else "sentences",
        resamples=BOOTSTRAP_SAMPLES,
        novelty=training and score_seen_and_unseen(comparison, sentences, _training_mentions(training, is_plain)),
        calibration=comparison.calibration(),
        matrix=_heat_map(scores),
        errors={
            kind: (len(errors), [_error_row(error, *origins[error.sentence]) for error in errors[:_MAX_LISTED_ERRORS]])
            for kind, errors in errors_by_kind.items()
        },
    )


def _training_mentions(training: LoadedSplit, is_plain: bool) -> set[tuple[str, ...]]:
    """Return the words of every training entity, or for plain tags every training word."""
    if is_plain:
        return {(word,) for words in training.sentences for word in words}
    return set(mentions(training.sentences, (known_spans(tags) for part in training.parts for tags in part.text.tags)))


def _error_row(error: TaggingError, text: TaggedText, sentence: int) -> dict[str, Any]:
    """Return the template's values for an error in the sentence of `text` with this index."""
    words, spans = text.words[sentence], error.gold + error.predicted
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    context_start, context_end = max(0, start - _CONTEXT_WORDS), end + _CONTEXT_WORDS
    return {
        "confidence": error.confidence,
        "location": name_source(Path(text.name))["name"] + text.where(sentence, start).removeprefix(text.name),
        "before": " ".join(["…"] * (context_start > 0) + words[context_start:start]),
        "after": " ".join(words[end:context_end] + ["…"] * (context_end < len(words))),
        "gold": _highlight(words, start, end, error.gold),
        "predicted": _highlight(words, start, end, error.predicted),
    }


def _highlight(words: Sequence[str], start: int, end: int, spans: Sequence[Span]) -> Markup:
    """Return `words[start:end]` as HTML, with the spans marked."""
    offsets = [0, *accumulate(len(word) + 1 for word in words[start:end])]
    entities = [
        {"start": offsets[span.start - start], "end": offsets[span.end - start] - 1, "entity_group": span.type}
        for span in spans
    ]
    return highlight_html(" ".join(words[start:end]), entities)


def _heat_map(scores: Mapping[str, Any]) -> dict[str, list[tuple[str, int, float]]]:
    """Return the most frequent tags' confusion matrix as `{gold tag: [(predicted tag, count, shade), ...]}`.

    The shade is the recall on the diagonal, and elsewhere the count relative to the largest confusion.
    """
    confusion, tag_scores = scores["confusion"], scores["tags"]
    most_frequent = set(sorted(tag_scores, key=lambda tag: -tag_scores[tag]["support"])[:_MAX_MATRIX_TAGS])
    tags = [tag for tag in tag_scores if tag in most_frequent]
    largest = max([1, *(confusion[gold][tag] for gold in tags for tag in tags if tag != gold)])
    return {
        gold: [
            (tag, confusion[gold][tag], tag_scores[tag]["recall"] if tag == gold else confusion[gold][tag] / largest)
            for tag in tags
        ]
        for gold in tags
    }
