"""Tagging the test split from strings to tags, against python-crfsuite with its feature extraction."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from hf_lstmcrf import Tagger
from hf_lstmcrf.evaluation.scores import score_tags

from .measure import Row, Setup, seconds, take_turns, torch_threads
from .peer_crfsuite import CrfsuiteTagger, train_once

WARM_UP_SENTENCES = 200


def time_pass(load: Callable[[], Any], threads: int, setup: Setup) -> float:
    """Time a new tagger on new strings, so that nothing is left of the last pass: not even a string's hash."""
    with torch_threads(threads):
        tagger = load()
        tagger.tag_words(setup.data["train"][:WARM_UP_SENTENCES]["tokens"])
        return seconds(tagger.tag_words, setup.data["test"][:]["tokens"])


def rows(setup: Setup) -> Iterator[Row]:
    ours = partial(Tagger.from_pretrained, setup.model)
    peer = partial(CrfsuiteTagger, train_once(setup.data["train"], setup.cache))
    counts = sorted({torch.get_num_threads(), 1}, reverse=True)
    sides = {f"ours {count}": partial(time_pass, ours, count, setup) for count in counts}
    # A pass is short, and so more of them are needed for a steady median.
    taken = take_turns("Tagging", {**sides, "peer": partial(time_pass, peer, 1, setup)}, 2 * setup.repeats - 1)

    test = setup.data["test"][:]
    words = sum(map(len, test["tokens"]))
    our_f1, peer_f1 = (score_tags(test["tags"], load().tag_words(test["tokens"]))["f1"] for load in (ours, peer))
    note = f"Tagging: the test split's {words:,} words. F1 is {our_f1:.2%}, and python-crfsuite's {peer_f1:.2%}."
    for count in counts:
        speeds, target = (words / taken[f"ours {count}"], words / taken["peer"]), 1 if count == counts[0] else None
        yield Row("Tagger.tag_words", "python-crfsuite", *speeds, target, note, threads=(count, 1))
