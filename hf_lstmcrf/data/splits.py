"""Setting validation data aside."""

import logging
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable

from datasets import Dataset

from ..errors import InputError

logger = logging.getLogger(__name__)

_MIN_DOCUMENTS = 10


def hold_out(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Split into training data and about a tenth for validation, each in its original order.

    Whole documents are held out where there are enough, since names recur within one. Otherwise sentences are, and
    the copies of a sentence stay together.
    """
    columns = dataset.with_format(None)[:]
    wanted = max(1, round(len(dataset) / 10))
    documents = columns.get("document_id", [])
    unit, held = "document", _draw(documents, wanted, seed) if len(set(documents)) >= _MIN_DOCUMENTS else []
    if 2 * len(held) < wanted:
        unit, held = "sentence", _draw(map(tuple, columns["tokens"]), wanted, seed)
    if not held:
        raise InputError("too few different sentences to hold some out; give validation data with --validation")
    logger.info("No validation split: holding out %d of %d sentences, by %s", len(held), len(dataset), unit)
    kept = sorted(set(range(len(dataset))).difference(held))
    return dataset.select(kept, keep_in_memory=True), dataset.select(held, keep_in_memory=True)


def _draw(keys: Iterable[Hashable], wanted: int, seed: int) -> list[int]:
    """Draw whole groups of rows with equal keys, until there are about `wanted` rows. One group always remains."""
    by_key = defaultdict(list)
    for row, key in enumerate(keys):
        by_key[key].append(row)
    groups = list(by_key.values())
    random.Random(seed).shuffle(groups)
    if len(groups) < 2:
        return []
    held: list[int] = []
    for rows in groups[1:]:
        if len(held) < wanted and len(held) + len(rows) <= 1.5 * wanted:
            held += rows
    smallest = min(groups, key=len)
    return sorted(held or smallest)
