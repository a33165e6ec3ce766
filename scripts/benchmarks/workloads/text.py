"""Raw text to entities with offsets and scores, against spaCy's small entity recogniser."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import fsspec
import spacy

from hf_lstmcrf import Tagger

from ..harness import Row, Setup, in_new_process, in_peer_environment, interleaved_medians, tag_command
from ..peer_spacy import time_pipeline
from ..timing import Timing, time_call

SAMPLE_WORDS, SENTENCE_WORDS = 100_000, 15


def count_text_words(texts: list[str]) -> int:
    return sum(len(text.split()) for text in texts)


def time_texts(model: str, warm_up: list[str], texts: list[str], one_by_one: bool, in_spacy: bool = False) -> Timing:
    if in_spacy:
        nlp = spacy.blank("en")
        nlp.add_pipe("hf_lstmcrf", config={"model": model})
        return time_pipeline(nlp, warm_up, texts, one_by_one)
    tagger = Tagger.from_pretrained(model)
    tag = (lambda texts: list(map(tagger, texts))) if one_by_one else tagger
    tag(warm_up)
    return Timing(time_call(tag, texts), count_text_words(texts))


def rows(setup: Setup) -> Iterator[Row]:
    with fsspec.open(setup.text, "rt", compression="infer", encoding="utf-8") as file:
        lines = file.read().splitlines()
    total = count_text_words(lines)
    step = max(2, total // (SAMPLE_WORDS // (10 if setup.quick else 1)))
    sample, warm_up = lines[::step], lines[1 :: 5 * step]
    short = [" ".join(words) for words in setup.test["tokens"] if len(words) == SENTENCE_WORDS]
    sampled = count_text_words(sample)
    note = f"Raw text: Tagger and spaCy get the same evenly spread {sampled:,} of the text's {total:,} words."

    peers = {}
    for work, texts, threads in (("raw text", sample, 0), ("one sentence a call", short, 1)):
        inputs = {"warm_up": warm_up, "texts": texts, "one_by_one": texts is short}
        model = str(Path(setup.spacy).absolute()) if Path(setup.spacy).exists() else setup.spacy
        runners = {
            "Tagger": in_new_process(time_texts, setup.model, threads=threads, **inputs),
            "component": in_new_process(time_texts, setup.model, threads=threads, in_spacy=True, **inputs),
            "peer": in_peer_environment(setup, "peer_spacy", model=model, **inputs),
        }
        timings = interleaved_medians(work, runners, setup.repeats)
        peers[work] = timings["peer"]
        yield Row(f"Tagger, {work}", "spaCy", timings["Tagger"], timings["peer"], 15, note)
        yield Row(f"spaCy component, {work}", "spaCy", timings["component"], timings["peer"], 10, note)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tenth.txt").write_text("\n".join(lines[::10]), "utf-8")
        tenth = tag_command(setup, Path(folder, "tenth.txt"), count_text_words(lines[::10]))()
    yield Row("tag, a tenth of the text", "spaCy", tenth, peers["raw text"])
    if not setup.quick:
        yield Row("tag, the whole text", "spaCy", tag_command(setup, setup.text, total)(), peers["raw text"], 30)
