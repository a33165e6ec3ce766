"""Scores as tables for the terminal."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_MAX_MATRIX_TAGS = 20
_LISTED_CONFUSIONS = 20
_UNTYPED = "(untyped)"


def print_scores(scores: Mapping[str, Any]) -> None:
    """Print what `score_tags` gives: overall, by type, by tag, and the confusions."""
    if scores["mode"] == "plain":
        print_table(f"{describe_mode(scores)}, in %", ["accuracy"], [[_percent(scores["accuracy"])]], labels=0)
    else:
        overall = [[_percent(scores[name]) for name in ("precision", "recall", "f1", "accuracy")]]
        print_table(
            f"{describe_mode(scores)}, in %", ["precision", "recall", "F1", "token accuracy"], overall, labels=0
        )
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


def describe_mode(scores: Mapping[str, Any]) -> str:
    """Say what was counted and, for a model, how it tagged."""
    if scores["mode"] == "plain":
        return "Plain tags, scored by word"
    counted = "Entities as conlleval counts them"
    if scores["mode"] == "strict":
        counted = "Entities in strict mode (gold as {gold}, predictions as {predicted})".format_map(scores["schemes"])
    return f"{counted}, tagged {describe_context(scores)}" if "context" in scores else counted


def describe_context(scores: Mapping[str, Any]) -> str:
    """Say which of a model's two figures these are."""
    return "with document context" if scores["context"] == "document" else "sentence by sentence"


def describe_left_out(scores: Mapping[str, Any]) -> str:
    """Say what unknown gold tags kept from being scored."""
    entities = "; entities that touch them, {gold:,} gold and {predicted:,} predicted" * (scores["mode"] != "plain")
    return ("Left out of the scores: words whose tag is unknown, {words:,}" + entities).format_map(scores["left_out"])


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """Print a table, if it has rows, whole and with its text as it stands. The first `labels` columns align left."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, heading in enumerate(headings):
        table.add_column(_cell(heading), justify="left" if number < labels else "right")
    for row in rows:
        table.add_row(*map(_cell, row))
    if table.row_count:
        # At the terminal's width, or at 80 columns in a pipe, rich would cut names and figures short.
        Console(file=sys.stdout, width=1_000_000).print(Text(title, style="bold"), table, "")


def _print_confusion(confusion: Mapping[str, Mapping[str, int]]) -> None:
    if len(confusion) <= _MAX_MATRIX_TAGS:
        matrix = [[gold, *(count or "." for count in row.values())] for gold, row in confusion.items()]
        print_table("Confusion matrix: gold tags down, predicted tags across", ["", *confusion], matrix)
        return
    errors = [(gold, tag, n) for gold, row in confusion.items() for tag, n in row.items() if n and tag != gold]
    errors.sort(key=lambda error: -error[2])
    title = "Most frequent confusions (evaluate --json has the whole matrix)"
    print_table(title, ["gold", "predicted", "words"], errors[:_LISTED_CONFUSIONS], labels=2)


def _cell(value: object) -> Text:
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return Text(text if text.isprintable() else repr(text))


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"
