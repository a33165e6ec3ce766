"""Simulate labelling with `suggest`, against sentences drawn at random. POOL's own tags play the annotator.

    python scripts/benchmark.py active-learning START POOL --vectors FacebookAI/roberta-base

START has the first labelled sentences, a validation split and a test split. After the rounds, random sentences are
added to START until `suggest` has labelled 35% fewer words: counting only the added words, and counting all.
"""

import argparse
from collections import defaultdict
from itertools import accumulate, takewhile
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

from hf_lstmcrf import Tagger, load_tagged, train_tagger
from hf_lstmcrf.evaluation.model_scores import score_model
from hf_lstmcrf.tagging.suggestions import suggest

TARGET_SAVING = 0.35


def count_words(rows: list[dict]) -> int:
    return sum(len(row["tokens"]) for row in rows)


def read_rows(source: str | Path) -> dict[str, list[dict]]:
    """Return each split's sentences, without their documents."""
    return {name: split.select_columns(["tokens", "tags"]).to_list() for name, split in load_tagged(source).items()}


def annotate(tagger: Tagger, pool: list[dict], labelled: list[dict], count: int) -> list[dict]:
    """Return the rows of `pool` that hold the suggested sentences. A row counts whole even if only a part was."""
    lines = [" ".join(row["tokens"]) for row in pool]
    rows = {}
    for index, _, starts, ends in tagger.splitter(lines):
        rows.setdefault(lines[index][starts[0] : ends[-1]], index)
    suggestions = suggest(tagger, [lines], count, [row["tokens"] for row in labelled])
    return [pool[index] for index in dict.fromkeys(rows[suggestion.text] for suggestion in suggestions)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("start", metavar="START", help="tagged data with three splits")
    parser.add_argument("pool", metavar="POOL", help="tagged data, whose training split is the text to choose from")
    parser.add_argument("--vectors", action="append", help="as for `train`")
    parser.add_argument("--count", type=int, default=200, help="sentences a round (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="(default: %(default)s)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="(default: %(default)s)")
    parser.add_argument("--epochs", type=int, help="(default: the recipe's)")


def run(args: argparse.Namespace) -> None:
    data, results = read_rows(args.start), defaultdict(list)
    start, test = data["train"], data["test"]
    taken = {tuple(row["tokens"]) for split in data.values() for row in split}
    pool = [row for row in read_rows(args.pool)["train"] if tuple(row["tokens"]) not in taken]

    def train(name: str, rows: list[dict], seed: int) -> Tagger:
        with TemporaryDirectory() as folder:
            splits, options = {"train": rows, "validation": data["validation"]}, {"seed": seed, "epochs": args.epochs}
            tagger = train_tagger(splits, Path(folder, "model"), vectors=args.vectors, print_scores=False, **options)
        f1 = score_model(tagger, [row["tokens"] for row in test], [row["tags"] for row in test])["f1"]
        results[name].append((count_words(rows), f1))
        print(f"Seed {seed}, {name}: {count_words(rows):,} words, F1 {f1:.2%}", flush=True)
        return tagger

    for seed in args.seeds:
        labelled, tagger = list(start), train("start", start, seed)
        for number in range(1, args.rounds + 1):
            labelled += annotate(tagger, pool, labelled, args.count)
            tagger = train(f"suggest, round {number}", labelled, seed)
        shuffled, total, first = Random(seed).sample(pool, len(pool)), count_words(labelled), count_words(start)
        budgets = {
            "added words": (total - first) / (1 - TARGET_SAVING),
            "all words": total / (1 - TARGET_SAVING) - first,
        }
        for name, budget in budgets.items():
            sizes = accumulate(len(row["tokens"]) for row in shuffled)
            size = len(list(takewhile(budget.__ge__, sizes))) + 1
            train(f"random, by {name}", start + shuffled[:size], seed)
    for name, runs in results.items():
        words, f1 = map(mean, zip(*runs, strict=True))
        print(f"Mean, {name}: {words:,.0f} words, F1 {f1:.2%}")
