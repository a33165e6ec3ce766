"""spaCy's entity recogniser alone, with its tokenizer. It runs in the peers' environment, from JSON to JSON."""

import json
import sys
from functools import partial

import spacy

from .timing import Timing, time_call, with_peak_memory

UNUSED_COMPONENTS = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]


def time_texts(model: str, warm_up: list[str], texts: list[str], one_by_one: bool) -> Timing:
    nlp = spacy.load(model, exclude=UNUSED_COMPONENTS)

    def tag(texts: list[str]) -> list:
        documents = map(nlp, texts) if one_by_one else nlp.pipe(texts)
        return [[(span.label_, span.start_char, span.end_char) for span in document.ents] for document in documents]

    tag(warm_up)
    return Timing(time_call(tag, texts), sum(len(text.split()) for text in texts))


print(json.dumps(with_peak_memory(partial(time_texts, **json.load(sys.stdin)))))
