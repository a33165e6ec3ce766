"""The other ways to run a tagger, each on the training split against a tenth of it."""

import io
import json
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from hf_lstmcrf import Tagger
from hf_lstmcrf.cli.main import main

from ..harness import Row, Setup, count_words, in_new_process, interleaved_medians
from ..timing import Timing, time_call

METHODS = {
    "Tagger.find_spans": lambda tagger, words, tags: tagger.find_spans(words),
    "Tagger.n_best, 5": lambda tagger, words, tags: tagger.n_best(words, 5),
    "Tagger.tag_words, fixed tags": lambda tagger, words, tags: tagger.tag_words(words, fixed=tags),
    "Tagger.score_spans": lambda tagger, words, tags: tagger.score_spans(words, tags),
}
COMMANDS = {
    "evaluate --report": "evaluate {model} {folder}/data.jsonl --report {folder}/report.html",
    "tag --format redacted": "tag {model} {folder}/text.txt --format redacted",
    "suggest --count 100": "suggest {model} {folder}/text.txt --count 100",
}


def time_feature(setup: Setup, name: str, size: int) -> Timing:
    tagger = Tagger.from_pretrained(setup.model)
    for split, count in ((setup.test, 100), (setup.train, size)):  # the first is a warm-up
        words, tags = split["tokens"][:count], split["tags"][:count]
        seconds = (
            time_call(METHODS[name], tagger, words, tags) if name in METHODS else time_command(setup, name, words, tags)
        )
    return Timing(seconds, count_words(words))


def time_command(setup: Setup, name: str, words: list, tags: list) -> float:
    """Return the seconds that a command takes in this process, with the loading of its model."""
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        records = ({"tokens": row, "tags": row_tags} for row, row_tags in zip(words, tags, strict=True))
        Path(folder, "data.jsonl").write_text("\n".join(map(json.dumps, records)), "utf-8")
        Path(folder, "text.txt").write_text("\n".join(map(" ".join, words)), "utf-8")
        arguments, statuses = [word.format(model=setup.model, folder=folder) for word in COMMANDS[name].split()], []
        seconds = time_call(lambda: statuses.append(main(arguments)))
    if any(statuses):
        raise RuntimeError(messages.getvalue())
    return seconds


def rows(setup: Setup) -> Iterator[Row]:
    sentences = len(setup.train["tokens"])
    for name in (*METHODS, *COMMANDS):
        runners = {size: in_new_process(time_feature, setup, name, size) for size in (sentences, sentences // 10)}
        yield Row(name, "a tenth of it", *interleaved_medians(name, runners, setup.repeats).values())
