"""One very long text and one very long sentence, each against a tenth of itself."""

from collections.abc import Iterator
from itertools import chain, count, cycle, islice

from hf_lstmcrf import Tagger

from .clock import Pass, seconds
from .measure import Row, Setup, apart, take_turns


def time_one(setup: Setup, length: int, as_text: bool) -> Pass:
    tagger, words = Tagger.from_pretrained(setup.model), list(chain.from_iterable(setup.test["tokens"]))
    tag = (lambda words: tagger(" ".join(words))) if as_text else (lambda words: tagger.tag_words([words]))
    tag(list(islice(cycle(chain.from_iterable(setup.train["tokens"])), 20_000)))
    # Each repeat of the split has other names, or the longer input would share more of its work.
    repeats = (word + "x" * number if word.istitle() else word for number in count() for word in words)
    return Pass(seconds(tag, list(islice(repeats, length))), length)


def rows(setup: Setup) -> Iterator[Row]:
    for work, length in (("text", 1_000_000), ("sentence", 100_000)):
        length //= 100 if setup.quick else 1
        sides = {size: apart(time_one, setup, size, work == "text") for size in (length, length // 10)}
        yield Row(f"One {work} of {length:,} words", "a tenth of it", *take_turns(work, sides, setup.repeats).values())
