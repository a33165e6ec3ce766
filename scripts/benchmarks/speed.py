"""Measure speed and memory beside other libraries (the peers), in one run. Needs Linux.

    python scripts/benchmark.py speed conll-tagger conll2003 --text corpus.txt.gz --peers peers/bin/python
    python scripts/benchmark.py speed conll-tagger conll2003 --only tagging crf

Each run has a new process, and is warmed up on other text than it is timed on. A figure is the median of runs that
are interleaved with the peer's. Use an idle machine.
The peers can have an environment of their own; flair is optional:

    python -m venv peers && peers/bin/pip install flair spacy && peers/bin/python -m spacy download en_core_web_sm
"""

import argparse
import platform
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import torch
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from transformers import logging

from hf_lstmcrf import InputError, load_tagged

from .harness import Row, Setup
from .timing import Timing

# Modules of workloads/. Only the chosen ones are imported, so the others' peers need not be installed.
WORKLOADS = ("tagging", "text", "stock", "training", "crf", "scaling", "start", "generic", "features")
REQUIRED_OPTIONS = {"text": ("text", "peers")}


def format_row(row: Row) -> list[str]:
    """Return the text of a row's cells."""

    def both(template: str) -> str:
        return " : ".join(template.format(side) for side in (row.ours, row.peer))

    def figure(side: Timing) -> str:
        return f"{side.speed:,.0f}" if side.words else f"{side.seconds:.2f} s"

    gain = row.ours.speed / row.peer.speed if row.ours.words else row.peer.seconds / row.ours.seconds
    result, target = f"{gain:.2f}x", row.target and f"{row.target:g}x {'met' if gain >= row.target else 'MISSED'}"
    sides = figure(row.ours), figure(row.peer)
    return [row.work, row.against, *sides, result, target or "", both("{0.threads}"), both("{0.megabytes:,.0f}")]


def tabulate(rows: Sequence[Row]) -> Table:
    names = ("Ours", "Peer", "Ratio", "Target", "Threads", "Peak MB")
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    title = Text(f"Words a second on {cpu[1] if cpu else platform.machine()}, with torch {torch.__version__}")
    table = Table("Work", "Against", *(Column(name, justify="right", no_wrap=True) for name in names), title=title)
    for row in rows:
        table.add_row(*map(Text, format_row(row)))
    notes = [
        "Memory is what a side adds to its imports; for a command, the whole process.",
        *(row.note for row in rows),
    ]
    table.caption = Text("\n".join(filter(None, dict.fromkeys(notes))), justify="left")
    return table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a tagger that was trained on DATA")
    parser.add_argument("data", metavar="DATA", help="tagged data with a training and a test split")
    parser.add_argument("--text", metavar="FILE", help="a large plain text, a line a text")
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has spaCy and flair")
    parser.add_argument("--spacy", metavar="MODEL", default="en_core_web_sm", help="(default: %(default)s)")
    parser.add_argument("--bert", metavar="MODEL", default="dslim/bert-base-NER", help="(default: %(default)s)")
    parser.add_argument("--device", default="cpu", help="for training and the CRF, such as cuda (default: cpu)")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="the workloads to time")
    parser.add_argument("--quick", action="store_true", help="one short run of each, for an approximate figure")
    cache = Path.home() / ".cache" / "hf-lstmcrf" / "benchmark"
    parser.add_argument("--cache", type=Path, default=cache, help="a folder for the peers' models (%(default)s)")


def run(args: argparse.Namespace) -> None:
    options = dict(vars(args))
    try:
        data = load_tagged(options["data"])
    except InputError as error:
        sys.exit(str(error))
    if not {"train", "test"} <= set(data):
        sys.exit(f"{options['data']} needs a training and a test split, but has: {', '.join(data)}")
    logging.disable_progress_bar()
    chosen, splits = options.pop("only"), {name: data[name][:] for name in ("train", "test")}
    setup, rows = Setup(**options, **splits), []
    for work in chosen:
        if missing := [f"--{name}" for name in REQUIRED_OPTIONS.get(work, ()) if not options[name]]:
            print(f"Not timed: {work}, which needs {' and '.join(missing)}", file=sys.stderr)
        else:
            rows += import_module(f"benchmarks.workloads.{work}").rows(setup)
    console = Console()
    if not console.is_terminal:
        console.width = 180  # a file or a pipe gets one line a row
    console.print(tabulate(rows))
