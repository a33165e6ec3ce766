"""Time `load_tagged` on CoNLL-2003, and see that time and memory keep in proportion at ten times its size.

    python scripts/benchmark_reading.py FOLDER

FOLDER holds the three column files. The same sentences are also written and read in the other formats.
"""

import argparse
import csv
import gc
import json
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table
from tqdm import tqdm

from hf_lstmcrf import load_tagged

TARGET_SECONDS = 1.0
TIMES = 10
# The larger file may cost this much more for each word.
TARGET_GROWTH = 1.5

Sentence = tuple[list[str], list[str]]


def copy(sentences: list[Sentence], times: int) -> Iterator[Sentence]:
    """Each copy has words of its own, since the column reader gains from lines that recur."""
    for number in range(times):
        for words, tags in sentences:
            yield [f"{word}{number}" for word in words], tags


def write(path: Path, sentences: Iterator[Sentence]) -> None:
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


def seconds(source: Path, repeats: int) -> float:
    taken = []
    for _ in range(repeats):
        gc.collect()
        began = time.perf_counter()
        load_tagged(source)
        taken.append(time.perf_counter() - began)
    return median(taken)


def megabytes(source: Path) -> float:
    """The peak of Python's and NumPy's memory, and the Arrow tables that result."""
    tracemalloc.start()
    splits = load_tagged(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak + sum(split.data.nbytes for split in splits.values())) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--formats", nargs="+", choices=["conll", "csv", "jsonl"], default=["conll", "csv", "jsonl"])
    parser.add_argument("--repeats", type=int, default=5, help="timed runs, but one at ten times the size")
    args = parser.parse_args()

    first, usual = seconds(args.folder, 1), seconds(args.folder, args.repeats)
    verdict = "met" if max(first, usual) < TARGET_SECONDS else "MISSED"
    print(f"{args.folder.name}: {first:.2f} s at first, then {usual:.2f} s; target {TARGET_SECONDS} s {verdict}")

    splits = [split.to_dict() for split in load_tagged(args.folder).values()]
    sentences = [pair for split in splits for pair in zip(split["tokens"], split["tags"], strict=True)]
    table = Table("format", "s", f"s at {TIMES}x", "MB", f"MB at {TIMES}x", "in proportion")
    with TemporaryDirectory() as folder:
        for format in tqdm(args.formats, leave=False, disable=None):
            small, large = Path(folder, f"small.{format}"), Path(folder, f"large.{format}")
            write(small, copy(sentences, 1))
            write(large, copy(sentences, TIMES))
            times, sizes = (seconds(small, args.repeats), seconds(large, 1)), (megabytes(small), megabytes(large))
            is_met = all(more < TARGET_GROWTH * TIMES * less for less, more in (times, sizes))
            figures = [*(f"{one:.2f}" for one in times), *(f"{one:.0f}" for one in sizes)]
            table.add_row(format, *figures, "met" if is_met else "MISSED")
    Console().print(table)


if __name__ == "__main__":
    main()
