"""Measure a tagger's F1 on the validation split as it is, in upper case and in lower case."""

import argparse

from hf_lstmcrf import Tagger, TaggingMetric, load_tagged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a tagger's folder or Hub id")
    parser.add_argument("data", help="tagged data with a validation split")


def run(args: argparse.Namespace) -> None:
    tagger, data = Tagger.from_pretrained(args.model), load_tagged(args.data)["validation"][:]

    def f1(sentences: list[list[str]], documents: list[int] | None) -> float:
        predictions = tagger.tag_words(sentences, documents=documents)
        return TaggingMetric().compute(predictions=predictions, references=data["tags"])["f1"]

    for name, change_case in (("As it is", str), ("Upper case", str.upper), ("Lower case", str.lower)):
        sentences = [list(map(change_case, words)) for words in data["tokens"]]
        by_sentence, by_document = f1(sentences, None), f1(sentences, data.get("document_id"))
        print(f"{name}: {by_sentence:.2%} by sentence, {by_document:.2%} by document")
