"""spaCy's entity recogniser alone, with its tokenizer. It runs in the peers' environment, from JSON to JSON."""

import json
import sys
from functools import partial
from typing import Any

import spacy

from .timing import Timing, time_call, with_peak_memory

UNUSED_COMPONENTS = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]


def time_pipeline(nlp: spacy.Language, warm_up: list[str], texts: list[str], one_by_one: bool) -> Timing:
    def tag(texts: list[str]) -> list:
        documents = map(nlp, texts) if one_by_one else nlp.pipe(texts)
        return [[(span.label_, span.start_char, span.end_char) for span in document.ents] for document in documents]

    tag(warm_up)
    return Timing(time_call(tag, texts), sum(len(text.split()) for text in texts))


def time_model(model: str, **inputs: Any) -> Timing:
    return time_pipeline(spacy.load(model, exclude=UNUSED_COMPONENTS), **inputs)


if __name__ == "__main__":
    print(json.dumps(with_peak_memory(partial(time_model, **json.load(sys.stdin)))))
