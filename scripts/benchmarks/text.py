"""Raw text to entities with offsets and scores, against spaCy's small entity recogniser."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from hf_lstmcrf import Tagger
from hf_lstmcrf.data.files import open_text

from .clock import Pass, seconds
from .measure import Row, Setup, apart, outside, tag_command, take_turns

SAMPLE_WORDS, SENTENCE_WORDS = 100_000, 15


def count(texts: list[str]) -> int:
    return sum(len(text.split()) for text in texts)


def time_texts(model: str, warm_up: list[str], texts: list[str], one_by_one: bool) -> Pass:
    tagger = Tagger.from_pretrained(model)
    tag = (lambda texts: list(map(tagger, texts))) if one_by_one else tagger
    tag(warm_up)
    return Pass(seconds(tag, texts), count(texts))


def rows(setup: Setup) -> Iterator[Row]:
    with open_text(Path(str(setup.text)), None) as file:
        lines = file.read().splitlines()
    total = count(lines)
    step = max(2, total // (SAMPLE_WORDS // (10 if setup.quick else 1)))
    sample, warm_up = lines[::step], lines[1 :: 5 * step]
    short = [" ".join(words) for words in setup.test["tokens"] if len(words) == SENTENCE_WORDS]
    note = f"Raw text: Tagger and spaCy get the same evenly spread {count(sample):,} of the text's {total:,} words."

    peers = {}
    for work, texts, target in (("Tagger, raw text", sample, 15), ("Tagger, one sentence a call", short, 5)):
        given = {"warm_up": warm_up, "texts": texts, "one_by_one": texts is short}
        model = str(Path(setup.spacy).absolute()) if Path(setup.spacy).exists() else setup.spacy
        sides = {
            "ours": apart(time_texts, setup.model, **given),
            "peer": outside(setup, "peer_spacy", model=model, **given),
        }
        taken = take_turns(work, sides, setup.repeats)
        peers[target] = taken["peer"]
        yield Row(work, "spaCy", taken["ours"], taken["peer"], target, note)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tenth.txt").write_text("\n".join(lines[::10]), "utf-8")
        tenth = tag_command(setup, Path(folder, "tenth.txt"), count(lines[::10]))()
    yield Row("tag, a tenth of the text", "spaCy", tenth, peers[15])
    if not setup.quick:
        yield Row("tag, the whole text", "spaCy", tag_command(setup, setup.text, total)(), peers[15], 15)
