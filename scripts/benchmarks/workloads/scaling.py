"""One very long text and one very long sentence, each against a tenth of itself."""

from collections.abc import Iterator
from itertools import chain, count, cycle, islice

from hf_lstmcrf import Tagger

from ..harness import Row, Setup, in_new_process, interleaved_medians
from ..timing import Timing, time_call


def time_long_input(setup: Setup, length: int, as_text: bool) -> Timing:
    tagger, words = Tagger.from_pretrained(setup.model), list(chain.from_iterable(setup.test["tokens"]))
    tag = (lambda words: tagger(" ".join(words))) if as_text else (lambda words: tagger.tag_words([words]))
    tag(list(islice(cycle(chain.from_iterable(setup.train["tokens"])), 20_000)))
    # Names differ in each repeat of the split, or the longer input would gain more from repeated words.
    repeats = (word + "x" * number if word.istitle() else word for number in count() for word in words)
    return Timing(time_call(tag, list(islice(repeats, length))), length)


def rows(setup: Setup) -> Iterator[Row]:
    for work, length in (("text", 1_000_000), ("sentence", 100_000)):
        length //= 100 if setup.quick else 1
        runners = {
            size: in_new_process(time_long_input, setup, size, work == "text") for size in (length, length // 10)
        }
        yield Row(
            f"One {work} of {length:,} words",
            "a tenth of it",
            *interleaved_medians(work, runners, setup.repeats).values(),
        )
