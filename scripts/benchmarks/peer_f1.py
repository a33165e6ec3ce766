"""Score python-crfsuite on the split that `hf-lstmcrf train` scores: test, else validation, else a held-out tenth.

python scripts/benchmark.py peers wnut17
"""

import argparse
import tempfile
from pathlib import Path

from hf_lstmcrf import TaggingMetric, load_tagged
from hf_lstmcrf.data.splits import hold_out

from .peer_crfsuite import CrfsuiteTagger, train_once


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="tagged data")
    parser.add_argument("--seed", type=int, default=0, help="for the held-out tenth")


def run(args: argparse.Namespace) -> None:
    data = load_tagged(args.data)
    train, test = data.get("train"), data.get("test", data.get("validation"))
    train, test = (split[:] for split in ((train, test) if test else hold_out(train, args.seed)))
    with tempfile.TemporaryDirectory() as folder:
        predictions = CrfsuiteTagger(train_once(train, Path(folder))).tag_words(test["tokens"])
    scores = TaggingMetric().compute(predictions=predictions, references=test["tags"])
    print(f"F1 {scores['f1']:.2%}, accuracy {scores['accuracy']:.2%}")
