"""Measure a tagger's F1 on raw text, beside its F1 on the same data with gold words and sentences."""

import argparse
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from pathlib import Path

from transformers import pipeline

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.models.schemes import find_spans

TEXT_COMMENT = "# text = "

# The index of the text, the start and end offsets in characters, and the type.
Entities = set[tuple[int, int, int, str]]


def entities_from_tags(texts: Sequence[str], words: Iterable[Iterable[str]], tags: Iterable[Iterable[str]]) -> Entities:
    """Return the entities that the tags mark, located by finding each word in its text."""
    entities = set()
    for index, (text, text_words, text_tags) in enumerate(zip(texts, words, tags, strict=True)):
        offsets, end = [], 0
        for word in text_words:
            start = text.index(word, end)
            end = start + len(word)
            offsets.append((start, end))
        for first, stop, entity_type in find_spans(list(text_tags)):
            entities.add((index, offsets[first][0], offsets[stop - 1][1], entity_type))
    return entities


def predict_entities(tag: Callable, texts: Sequence[str]) -> Entities:
    """Return the entities that a Tagger or a pipeline finds in raw texts."""
    return {
        (index, entity["start"], entity["end"], entity["entity_group"])
        for index, entities in enumerate(tag(texts))
        for entity in entities
    }


def print_f1(name: str, gold: Entities, predicted: Entities) -> None:
    """Print F1 over the types that the gold data has."""
    gold_types = {entity[3] for entity in gold}
    predicted = {entity for entity in predicted if entity[3] in gold_types}
    print(f"{200 * len(gold & predicted) / (len(gold) + len(predicted)):6.2f}  {name}")


def measure_word_splitting(tagger: Tagger, path: Path) -> None:
    """Print F1 on a file's gold words, and on its sentences as they were written."""
    data = next(iter(load_tagged(path).values()))[:]
    lines = path.read_text("utf-8").split("\n")
    texts = [line.removeprefix(TEXT_COMMENT) for line in lines if line.startswith(TEXT_COMMENT)]
    gold = entities_from_tags(texts, data["tokens"], data["tags"])
    print_f1("gold words", gold, entities_from_tags(texts, data["tokens"], tagger.tag_words(data["tokens"])))
    print_f1("raw lines", gold, predict_entities(tagger, texts))


def measure_sentence_splitting(tagger: Tagger, pipe: Callable, source: str) -> None:
    """Print F1 on the validation split's gold sentences, and on each of its documents as one text."""
    data = load_tagged(source)["validation"][:]
    data["predicted"] = tagger.tag_words(data["tokens"], documents=data["document_id"])
    document_rows = defaultdict(list)
    for row, document in enumerate(data["document_id"]):
        document_rows[document].append(row)
    words, tags, predicted = (
        [list(chain.from_iterable(data[column][row] for row in rows)) for rows in document_rows.values()]
        for column in ("tokens", "tags", "predicted")
    )
    for separator, name in ((" ", "a space"), ("\n", "a line break")):
        texts = [separator.join(" ".join(data["tokens"][row]) for row in rows) for rows in document_rows.values()]
        gold = entities_from_tags(texts, words, tags)
        if separator == " ":
            print_f1("gold sentences", gold, entities_from_tags(texts, words, predicted))
        print_f1(f"documents, sentences joined by {name}: Tagger", gold, predict_entities(tagger, texts))
        print_f1(f"documents, sentences joined by {name}: pipeline", gold, predict_entities(pipe, texts))


def wrap(text: str, width: int = 60) -> str:
    """Return `text` in full lines, for which any word of six letters or more is hyphenated."""
    lines, line = [], ""
    for word in text.split():
        room = width - len(line) - 1  # for the start of a word, before its hyphen
        if len(line) + len(word) > width:
            if word.isalpha() and room >= 3 and len(word) >= 6:
                cut = min(room, len(word) - 3)
                line, word = f"{line}{word[:cut]}-", word[cut:]
            elif hyphenated := re.match(rf"(\w.{{0,{max(room - 1, 0)}}}-)(\w.*)", word):
                line, word = line + hyphenated[1], hyphenated[2]
            lines.append(line.rstrip())
            line = ""
        line += word + " "
    return "\n".join([*lines, line.rstrip()])


def measure_messy_text(tagger: Tagger, source: str, split: str) -> None:
    """Print F1 on a split's documents as plain text, wrapped and hyphenated, and with typographic hyphens."""
    documents = defaultdict(list)
    for row in load_tagged(source)[split]:
        documents[row["document_id"]].append(row)
    words, tags = ([[x for row in rows for x in row[key]] for rows in documents.values()] for key in ("tokens", "tags"))
    texts = list(map(" ".join, words))

    def in_letters(texts: Sequence[str], entities: Entities) -> Entities:
        """Count offsets without spaces and hyphens, so that all versions of a text have the same."""
        counts = [list(accumulate((char not in " \n-‐‑" for char in text), initial=0)) for text in texts]
        return {(index, counts[index][start], counts[index][end], kind) for index, start, end, kind in entities}

    gold = in_letters(texts, entities_from_tags(texts, words, tags))
    versions = {
        "plain text": texts,
        "wrapped and hyphenated at 60 columns": list(map(wrap, texts)),
        "typographic hyphens": [text.replace("-", "‐‑"[index % 2]) for index, text in enumerate(texts)],
    }
    for name, version in versions.items():
        print_f1(f"the {split} split, {name}", gold, in_letters(version, predict_entities(tagger, version)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a tagger's folder or Hub id")
    parser.add_argument("documents", help="data whose validation split has documents, such as CoNLL-2003")
    parser.add_argument("--messy-split", default="test", help="the split to hyphenate (default: %(default)s)")
    parser.add_argument("raw", type=Path, help="a column file with a '# text =' line for each sentence")


def run(args: argparse.Namespace) -> None:
    tagger = Tagger.from_pretrained(args.model)
    pipe = pipeline("token-classification", args.model, aggregation_strategy="simple")
    measure_word_splitting(tagger, args.raw)
    measure_sentence_splitting(tagger, pipe, args.documents)
    measure_messy_text(tagger, args.documents, args.messy_split)
