"""Measure what raw text costs in F1, against the same data with its gold words and sentences."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from transformers import pipeline

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.models.schemes import find_spans

Entities = set[tuple[int, int, int, str]]


def locate(texts: Sequence[str], words: Iterable[Iterable[str]], tags: Iterable[Iterable[str]]) -> Entities:
    """Give the entities that tags mark, as text number, start, end and type."""
    found = set()
    for number, (text, own_words, own_tags) in enumerate(zip(texts, words, tags, strict=True)):
        places, end = [], 0
        for word in own_words:
            start = text.index(word, end)
            places.append((start, end := start + len(word)))
        found |= {(number, places[a][0], places[b - 1][1], kind) for a, b, kind in find_spans(list(own_tags))}
    return found


def tag_raw(tag: Callable, texts: Sequence[str]) -> Entities:
    return {(n, e["start"], e["end"], e["entity_group"]) for n, entities in enumerate(tag(texts)) for e in entities}


def report(name: str, gold: Entities, found: Entities) -> None:
    """Print F1 over the types that the gold data has."""
    kinds = {entity[3] for entity in gold}
    found = {entity for entity in found if entity[3] in kinds}
    print(f"{200 * len(gold & found) / (len(gold) + len(found)):6.2f}  {name}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("documents", help="data whose validation split has documents, such as CoNLL-2003")
parser.add_argument("raw", type=Path, help="a column file with a '# text =' line for each sentence")
args = parser.parse_args()
tagger = Tagger.from_pretrained(args.model)
pipe = pipeline("token-classification", args.model, aggregation_strategy="simple")

data = next(iter(load_tagged(args.raw).values()))[:]
texts = [line[9:] for line in args.raw.read_text("utf-8").split("\n") if line.startswith("# text = ")]
gold = locate(texts, data["tokens"], data["tags"])
report("gold words", gold, locate(texts, data["tokens"], tagger.tag_words(data["tokens"])))
report("raw lines", gold, tag_raw(tagger, texts))

data = load_tagged(args.documents)["validation"][:]
data["predicted"] = tagger.tag_words(data["tokens"], documents=data["document_id"])
rows = defaultdict(list)
for row, document in enumerate(data["document_id"]):
    rows[document].append(row)
words, tags, predicted = (
    [list(chain.from_iterable(data[column][row] for row in own)) for own in rows.values()]
    for column in ("tokens", "tags", "predicted")
)
for joint, name in ((" ", "a space"), ("\n", "a line break")):
    texts = [joint.join(" ".join(data["tokens"][row]) for row in own) for own in rows.values()]
    gold = locate(texts, words, tags)
    if joint == " ":
        report("gold sentences", gold, locate(texts, words, predicted))
    report(f"documents, sentences joined by {name}: Tagger", gold, tag_raw(tagger, texts))
    report(f"documents, sentences joined by {name}: pipeline", gold, tag_raw(pipe, texts))
