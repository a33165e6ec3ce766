"""Time `load_tagged` on CoNLL-2003, and check that time and memory grow linearly up to ten times its size.

    python scripts/benchmark.py reading FOLDER

FOLDER holds the three column files. The same sentences are also written and read in the other formats.
"""

import argparse
import csv
import json
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table
from tqdm import tqdm

from hf_lstmcrf import load_tagged

from .timing import time_call

TARGET_SECONDS = 1.0
SCALE = 10
# The larger file may cost this much more for each word.
TARGET_GROWTH = 1.5

Sentence = tuple[list[str], list[str]]


def repeat_sentences(sentences: list[Sentence], times: int) -> Iterator[Sentence]:
    """Yield copies of the sentences. Each copy's words differ, since the column reader caches repeated lines."""
    for number in range(times):
        for words, tags in sentences:
            yield [f"{word}{number}" for word in words], tags


def write(path: Path, sentences: Iterator[Sentence]) -> None:
    """Write sentences in the format that the path's suffix names."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        if path.suffix == ".csv":
            table.writerow(["sentence_id", "word", "tag"])
        for number, (words, tags) in enumerate(sentences):
            pairs = list(zip(words, tags, strict=True))
            if path.suffix == ".csv":
                table.writerows((number, *pair) for pair in pairs)
            elif path.suffix == ".jsonl":
                print(json.dumps({"tokens": words, "tags": tags}), file=file)
            else:
                print("".join(f"{word} {tag}\n" for word, tag in pairs), file=file)


def loading_seconds(source: Path, repeats: int) -> float:
    """Return the median time to load the data."""
    return median(time_call(load_tagged, source) for _ in range(repeats))


def loading_megabytes(source: Path) -> float:
    """Return the peak of Python's and NumPy's memory while loading, plus the size of the Arrow tables."""
    tracemalloc.start()
    splits = load_tagged(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak + sum(split.data.nbytes for split in splits.values())) / 1e6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--formats", nargs="+", choices=["conll", "csv", "jsonl"], default=["conll", "csv", "jsonl"])
    parser.add_argument("--repeats", type=int, default=5, help="timed runs; the tenfold file gets one")


def run(args: argparse.Namespace) -> None:
    first, typical = loading_seconds(args.folder, 1), loading_seconds(args.folder, args.repeats)
    verdict = "met" if max(first, typical) < TARGET_SECONDS else "MISSED"
    print(f"{args.folder.name}: {first:.2f} s at first, then {typical:.2f} s; target {TARGET_SECONDS} s {verdict}")

    splits = [split.to_dict() for split in load_tagged(args.folder).values()]
    sentences = [pair for split in splits for pair in zip(split["tokens"], split["tags"], strict=True)]
    table = Table("format", "s", f"s at {SCALE}x", "MB", f"MB at {SCALE}x", "in proportion")
    with TemporaryDirectory() as folder:
        for format in tqdm(args.formats, leave=False, disable=None):
            small, large = Path(folder, f"small.{format}"), Path(folder, f"large.{format}")
            write(small, repeat_sentences(sentences, 1))
            write(large, repeat_sentences(sentences, SCALE))
            times, sizes = (
                (loading_seconds(small, args.repeats), loading_seconds(large, 1)),
                (loading_megabytes(small), loading_megabytes(large)),
            )
            is_met = all(more < TARGET_GROWTH * SCALE * less for less, more in (times, sizes))
            figures = [*(f"{seconds:.2f}" for seconds in times), *(f"{size:.0f}" for size in sizes)]
            table.add_row(format, *figures, "met" if is_met else "MISSED")
    Console().print(table)
