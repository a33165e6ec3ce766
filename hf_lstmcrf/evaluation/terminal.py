"""Scores as tables for the terminal, and the phrases that describe them in reports and cards."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..messages import escape_controls

_MAX_MATRIX_TAGS = 20
_MAX_LISTED_CONFUSIONS = 20
_UNTYPED = "(untyped)"


def print_scores(scores: Mapping[str, Any]) -> None:
    """Print the result of `score_tags` or `score_model`: overall, by entity type, by tag, and the confusions."""
    columns = {"precision": "precision", "recall": "recall", "F1": "f1", "token accuracy": "accuracy"}
    if scores["mode"] == "plain":
        columns = {"accuracy": "accuracy"}
    overall = [_percent(scores[key]) for key in columns.values()]
    print_table(f"{describe_mode(scores)}, in %", list(columns), [overall], labels=0)
    if "left_out" in scores:
        print(describe_left_out(scores), end="\n\n")
    if "calibration_error" in scores:
        print(f"Calibration error of the model's scores: {scores['calibration_error']:.4f}\n")
    for title, heading, key in (("By entity type", "type", "entities"), ("By tag", "tag", "tags")):
        rows = [
            [name or _UNTYPED, *(_percent(row[score]) for score in ("precision", "recall", "f1")), row["support"]]
            for name, row in scores[key].items()
        ]
        print_table(title, [heading, "precision", "recall", "F1", "support"], rows)
    _print_confusion(scores["confusion"])


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """Print a table to standard output. Nothing is truncated or read as markup, and control characters are escaped.

    Args:
        title: The line above the table.
        headings: The column headings.
        rows: The cells. Without any row, nothing is printed.
        labels: How many leading columns are aligned left. The others hold numbers, and are aligned right.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(_cell(heading), justify="left" if index < labels else "right")
    for row in rows:
        table.add_row(*map(_cell, row))
    if table.row_count:
        # At the terminal's width, or at 80 columns in a pipe, rich would truncate names and figures.
        Console(file=sys.stdout, width=1_000_000).print(Text(escape_controls(title), style="bold"), table, "")


def describe_mode(scores: Mapping[str, Any]) -> str:
    """Return a phrase for what was counted and, for a model, how it tagged."""
    if scores["mode"] == "plain":
        return "Plain tags, scored by word"
    counted = "Entities as conlleval counts them"
    if scores["mode"] == "strict":
        counted = "Entities in strict mode (gold as {gold}, predictions as {predicted})".format_map(scores["schemes"])
    counted += describe_types(scores)
    return f"{counted}, tagged {describe_context(scores)}" if "context" in scores else counted


def describe_types(scores: Mapping[str, Any]) -> str:
    """Return a phrase to append to a score's name, if not all entity types were scored."""
    return f", only {', '.join(scores['types'])}" if "types" in scores else ""


def describe_context(scores: Mapping[str, Any]) -> str:
    """Return a phrase for whether a model's scores were measured with document context."""
    return "with document context" if scores["context"] == "document" else "sentence by sentence"


def describe_left_out(scores: Mapping[str, Any]) -> str:
    """Return a sentence on the words and entities that unknown gold tags excluded from the scores."""
    template = "Left out of the scores: words whose tag is unknown, {words:,}"
    if scores["mode"] != "plain":
        template += "; entities that touch them, {gold:,} gold and {predicted:,} predicted"
    return template.format_map(scores["left_out"])


def _print_confusion(confusion: Mapping[str, Mapping[str, int]]) -> None:
    """Print the matrix, or the most frequent confusions if it would be too wide."""
    if len(confusion) <= _MAX_MATRIX_TAGS:
        matrix = [[gold, *(count or "." for count in row.values())] for gold, row in confusion.items()]
        print_table("Confusion matrix: gold tags down, predicted tags across", ["", *confusion], matrix)
        return
    errors = [
        (gold, predicted, count)
        for gold, row in confusion.items()
        for predicted, count in row.items()
        if count and predicted != gold
    ]
    errors.sort(key=lambda error: -error[2])
    title = "Most frequent confusions (evaluate --json has the whole matrix)"
    print_table(title, ["gold", "predicted", "words"], errors[:_MAX_LISTED_CONFUSIONS], labels=2)


def _cell(value: object) -> Text:
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return Text(text if text.isprintable() else repr(text))


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"
