"""Time training and tagging with 401 span tags, against 9. The aim is a tenth of the speed or more.

DATA's entities get one of 200 types, or of 4, by a hash of their first word. Training is a whole `train_tagger` run,
with validation and, if DATA has documents, document context.
"""

import argparse
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from datasets import Dataset, DatasetDict

from hf_lstmcrf import load_tagged, train_tagger
from hf_lstmcrf.models.schemes import find_spans, write_iob2


def with_types(split: Dataset, types: int) -> Dataset:
    """Return a split whose entities have `types` types. The first ones take each type once, so that all occur."""
    rows, numbers = split.to_list(), count()
    for row in rows:
        spans = []
        for span in find_spans(row["tags"]):
            number = next(numbers)
            type_id = number if number < types else crc32(row["tokens"][span.start].encode()) % types
            spans.append(span._replace(type=f"T{type_id}"))
        row["tags"] = write_iob2(spans, len(row["tags"]))
    return Dataset.from_list(rows)


def measure(data: DatasetDict, types: int, sentences: int, epochs: int) -> dict[str, float]:
    """Return the words a second of each kind of work."""
    train = with_types(data["train"].take(sentences), types)
    test = data["test"][: 4 * sentences]["tokens"]
    splits = DatasetDict(train=train, validation=train.take(sentences // 10))
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        tagger = train_tagger(splits, Path(folder, "model"), epochs=epochs, print_scores=False)
        speeds = {"train_tagger": epochs * sum(map(len, train[:]["tokens"])) / (time.perf_counter() - start)}
    for name, tag in (("Tagger.tag_words", tagger.tag_words), ("Tagger.find_spans", tagger.find_spans)):
        tag(train[:]["tokens"])
        start = time.perf_counter()
        tag(test)
        speeds[name] = sum(map(len, test)) / (time.perf_counter() - start)
    return speeds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="data with entities, and a training and a test split")
    parser.add_argument("--sentences", type=int, default=600, help="of the training split (default: %(default)s)")
    parser.add_argument("--epochs", type=int, default=10, help="(default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    data = load_tagged(args.data)
    measure(data, 4, args.sentences, 1)  # loads the kernels
    few, many = (measure(data, types, args.sentences, args.epochs) for types in (4, 200))
    for name, speed in few.items():
        print(
            f"{name}: {speed:,.0f} words/s with 9 tags, {many[name]:,.0f} with 401, a ratio of {speed / many[name]:.1f}"
        )
