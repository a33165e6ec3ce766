"""The files that `evaluate` writes: a self-contained HTML page of scores and errors, and the errors as JSON Lines."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from ..atomic_files import staged_files
from ..data.tagged import TaggedText
from ..data.tags import PLAIN, known_spans
from ..messages import InputError, escape_controls, get_logger, to_json_line
from ..models.schemes import Span
from ..sources import name_source
from ..tagging.highlight import STYLE, highlight_html
from ..tagging.lattice import RecallBias
from .analysis import (
    BOOTSTRAP_SAMPLES,
    TaggingError,
    f1_intervals,
    find_errors,
    group_repeats,
    mentions,
    score_seen_and_unseen,
)
from .runner import Evaluation, LoadedSplit
from .terminal import describe_left_out, describe_mode

logger = get_logger(__name__)

_MAX_LISTED_ERRORS, _MIN_LISTED_OF_TYPE = 200, 20  # of each kind
_MAX_MATRIX_TAGS = 50
_CONTEXT_WORDS = 8  # on either side of an error
_MIN_BOOTSTRAP_GROUPS = 10  # with fewer documents or sentences, an interval means little
# How the file of each option opens, and what it is.
_OUTPUTS = {"report": (b"<!doctype html", "an HTML page"), "errors": (b'{"kind": "', "a list of errors")}

_TEMPLATES = Environment(
    loader=PackageLoader("hf_lstmcrf", "evaluation"),
    autoescape=True,
    finalize=lambda value: escape_controls(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": lambda fraction: f"{100 * fraction:.2f}"}


def check_output_path(path: Path, option: str) -> None:
    """Raise `InputError` unless `--report` or `--errors` can write to `path`. It replaces only its own kind of file."""
    if path.is_dir() or str(path) == "-" or not path.parent.is_dir():
        raise InputError(f"{path}: --{option} needs the name of a file in a folder that exists")
    if path.is_file():
        opening, kind = _OUTPUTS[option]
        with path.open("rb") as file:
            if file.read(len(opening)).lower() not in (b"", opening):
                raise InputError(f"{path}: is not {kind}, and --{option} would overwrite it; choose another name")
    if (path.is_file() or not path.exists()) and not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: --{option} cannot write to this folder")


def write_errors(path: Path, evaluation: Evaluation) -> None:
    """Write each error as a line of JSON, the most confident first. Positions are in words."""
    origins = _origins(evaluation.gold)
    with staged_files([path], overwrite=True) as (staged,), staged.open("w", encoding="utf-8") as file:
        for error in find_errors(evaluation.comparison):
            text, sentence = origins[error.sentence]
            record, words = error._asdict(), text.words[sentence]
            for side in ("gold", "predicted"):
                record[side] = [
                    span._asdict() | {"text": " ".join(words[span.start : span.end])} for span in record[side]
                ]
            print(to_json_line(record | {"location": _location(error, text, sentence), "tokens": words}), file=file)
    logger.info("Wrote the errors to %s", path)


def write_report(path: Path, evaluation: Evaluation, *, system: str, recall_bias: RecallBias = 0.0) -> None:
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


def _render(evaluation: Evaluation, system: str, recall_bias: RecallBias) -> str:
    comparison, scores, gold, training = evaluation.comparison, evaluation.scores, evaluation.gold, evaluation.training
    is_plain, sentences, documents = comparison.mode == PLAIN, gold.sentences, gold.documents or []
    by_document = len(set(documents)) >= _MIN_BOOTSTRAP_GROUPS
    groups = documents if by_document else range(len(sentences))

    kinds = ["type"] if is_plain else ["missed", "spurious", "boundary", "type"]
    origins, errors = _origins(gold), find_errors(comparison)
    types = sorted({span.type for error in errors for span in error.gold + error.predicted})
    type_ids = {name: index for index, name in enumerate(types)}
    sections = {}
    for kind in kinds:
        repeats = group_repeats([error for error in errors if error.kind == kind], sentences)
        rows = [_error_row(group, origins, type_ids) for group in _limit_by_type(repeats)]
        sections[kind] = {"count": sum(map(len, repeats)), "distinct": len(repeats), "rows": rows}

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
        errors=sections,
        error_types=types,
    )


def _origins(gold: LoadedSplit) -> list[tuple[TaggedText, int]]:
    """Return each sentence's file, and its index in that."""
    return [(part.text, index) for part in gold.parts for index in range(len(part.text.words))]


def _location(error: TaggingError, text: TaggedText, sentence: int) -> str:
    """Return the file, without its folder, and the line of an error in the sentence of `text` with this index."""
    start = min(span.start for span in error.gold + error.predicted)
    return name_source(Path(text.name))["name"] + text.where(sentence, start).removeprefix(text.name)


def _limit_by_type(repeats: Sequence[list[TaggingError]]) -> Iterator[list[TaggingError]]:
    """Yield the first groups, and later ones of rarer types, so that the filter finds some of every type."""
    listed = Counter[str]()
    for index, group in enumerate(repeats):
        types = {span.type for span in group[0].gold + group[0].predicted}
        if index < _MAX_LISTED_ERRORS or any(listed[name] < _MIN_LISTED_OF_TYPE for name in types):
            listed.update(types)
            yield group


def _training_mentions(training: LoadedSplit, is_plain: bool) -> set[tuple[str, ...]]:
    """Return the words of every training entity, or for plain tags every training word."""
    if is_plain:
        return {(word,) for words in training.sentences for word in words}
    return set(mentions(training.sentences, (known_spans(tags) for part in training.parts for tags in part.text.tags)))


def _error_row(
    repeats: Sequence[TaggingError], origins: Sequence[tuple[TaggedText, int]], type_ids: Mapping[str, int]
) -> dict[str, Any]:
    """Return the template's values for the repeats of one error. The first is shown in its context."""
    error = repeats[0]
    text, sentence = origins[error.sentence]
    words, spans = text.words[sentence], error.gold + error.predicted
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    context_start, context_end = max(0, start - _CONTEXT_WORDS), end + _CONTEXT_WORDS
    return {
        "confidence": error.confidence,
        "count": len(repeats),
        "type_ids": sorted({type_ids[span.type] for span in spans}),
        "location": _location(error, text, sentence),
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
