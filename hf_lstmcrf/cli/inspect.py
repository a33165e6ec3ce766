"""`hf-lstmcrf inspect`: show how tagged data is read."""

import json
from argparse import Namespace
from typing import Any

from .options import DATA_HELP, add_data_options, read_options

_MAX_LISTED_SPANS = 20


def add_command(commands: Any) -> None:
    """Add the `inspect` command to argparse's subparsers."""
    description = (
        "Show how tagged data is read: its columns, tag scheme, sizes, labels, ill-formed spans and shared sentences."
    )
    parser = commands.add_parser("inspect", help="show how tagged data is read", description=description)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--json", action="store_true", help="print JSON, with one object a split")
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Read the data, and print its statistics as tables or JSON."""
    from ..data.loading import read_splits
    from ..data.summary import summarize

    splits = summarize(read_splits(args.data, read_options(args)))
    if args.json:
        print(json.dumps(splits, indent=2))
    else:
        _print_summaries(splits)


def _print_summaries(splits: dict[str, dict[str, Any]]) -> None:
    from ..evaluation.terminal import print_table

    summaries = splits.values()
    files = [[split, *file.values()] for split, summary in splits.items() for file in summary["files"]]
    print_table("Sources", ["split", "name", "format", "word column", "tag column"], files, labels=5)
    sizes = [[key, *(summary[key] for summary in summaries)] for key in ("scheme", "documents", "sentences", "words")]
    if any(summary["unknown"] for summary in summaries):
        sizes.append(["unknown tags", *(summary["unknown"] for summary in summaries)])
    sizes += [
        [f"{key} sentence", *(round(summary["lengths"][key]) for summary in summaries)]
        for key in ("shortest", "median", "longest")
    ]
    print_table("Sizes", ["", *splits], sizes)
    for key in ("entities", "tags"):
        names = dict.fromkeys(name for summary in summaries for name in summary[key])
        rows = [[name or "(untyped)", *(summary[key].get(name, 0) for summary in summaries)] for name in names]
        print_table(key.capitalize(), ["", *splits], rows)
    spans = [list(span.values()) for summary in summaries for span in summary["ill_formed"]]
    title = f"Ill-formed spans: {len(spans):,}" + (" (--json lists all)" if spans[_MAX_LISTED_SPANS:] else "")
    print_table(title, ["place", "words", "tags"], spans[:_MAX_LISTED_SPANS], labels=3)
    shared = [
        [split, other, share["first"], share["sentences"], share["words"]]
        for split, summary in splits.items()
        for other, share in summary["shared"].items()
        if share["sentences"]
    ]
    print_table("Shared sentences", ["split", "also in", "first at", "sentences", "words"], shared, labels=3)
