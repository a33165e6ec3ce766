"""spaCy's entity recogniser alone, with its tokenizer. It runs in the peers' environment, from JSON to JSON."""

import json
import sys
from functools import partial

import spacy

from .clock import Pass, seconds, with_memory

OTHER_PARTS = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]


def time_texts(model: str, warm_up: list[str], texts: list[str], one_by_one: bool) -> Pass:
    nlp = spacy.load(model, exclude=OTHER_PARTS)

    def tag(texts: list[str]) -> list:
        documents = map(nlp, texts) if one_by_one else nlp.pipe(texts)
        return [[(each.label_, each.start_char, each.end_char) for each in document.ents] for document in documents]

    tag(warm_up)
    return Pass(seconds(tag, texts), sum(len(text.split()) for text in texts))


print(json.dumps(with_memory(partial(time_texts, **json.load(sys.stdin)))))
