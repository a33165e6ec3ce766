"""Speed beside the peers', side by side in one run, on the CPU. Needs the `benchmark` extra.

    python scripts/benchmark.py conll-tagger conll2003
    python scripts/benchmark.py conll-tagger conll2003 --only tagging crf

Each figure is the median of passes that take turns with the peer's. Run it on an idle machine.
"""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import torch
from benchmarks.measure import Row, Setup
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from transformers.utils.logging import disable_progress_bar

from hf_lstmcrf import load_tagged
from hf_lstmcrf.errors import InputError

# Each is a module of benchmarks/ with `rows(setup)`. It is imported only if chosen, and so are its peers.
WORK = ("training", "tagging", "crf")


def tabulate(rows: Sequence[Row]) -> Table:
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Ours", "Peer", "Ratio", "Target", "Threads"))
    title = Text(f"Words a second on {torch.cpu.get_capabilities()['cpu_name']}, with torch {torch.__version__}")
    table = Table("Work", "Against", *figures, title=title)
    for row in rows:
        ratio = row.ours / row.peer
        target = "" if row.target is None else f"{row.target:g}x {'met' if ratio >= row.target else 'MISSED'}"
        threads = " : ".join(map(str, row.threads))
        table.add_row(row.work, row.against, f"{row.ours:,.0f}", f"{row.peer:,.0f}", f"{ratio:.2f}x", target, threads)
    table.caption = Text("\n".join(dict.fromkeys(row.note for row in rows if row.note)), justify="left")
    return table


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", metavar="MODEL", help="a tagger that was trained on DATA")
    parser.add_argument("data", metavar="DATA", help="tagged data with a training and a test split")
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK, help="the kinds of work to time")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="one short pass of each, for a rough figure")
    size.add_argument("--full", action="store_true", help="train on the whole split, not on 60,000 of its words")
    cache = Path.home() / ".cache" / "hf-lstmcrf" / "benchmark"
    parser.add_argument("--cache", type=Path, default=cache, help="a folder for the peers' models (%(default)s)")
    args = parser.parse_args(arguments)

    try:
        data = load_tagged(args.data)
    except InputError as error:
        parser.error(str(error))
    if not {"train", "test"} <= set(data):
        parser.error(f"{args.data} needs a training and a test split, but has: {', '.join(data)}")
    repeats, epoch_words = (1, 3_000) if args.quick else (3, None if args.full else 60_000)
    setup = Setup(args.model, data, args.cache, repeats, epoch_words)
    disable_progress_bar()  # every pass loads the model anew
    modules = [import_module(f"benchmarks.{name}") for name in args.only]
    table = tabulate([row for module in modules for row in module.rows(setup)])
    console = Console()
    if not console.is_terminal:
        console.width = 160  # a file or a pipe gets one line a row
    console.print(table)


if __name__ == "__main__":
    main()
