"""Measure what upper-cased and lower-cased validation text costs a tagger in F1."""

import argparse

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.evaluation.scores import score_tags

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("data")
args = parser.parse_args()

tagger, data = Tagger.from_pretrained(args.model), load_tagged(args.data)["validation"][:]
for name, change in (("As it is", str), ("Upper case", str.upper), ("Lower case", str.lower)):
    sentences = [list(map(change, words)) for words in data["tokens"]]
    scores = (
        score_tags(data["tags"], tagger.tag_words(sentences, documents=ids)) for ids in (None, data.get("document_id"))
    )
    print("{}: {:.2%} by sentence, {:.2%} by document".format(name, *(each["f1"] for each in scores)))
