"""Hide half of the training labels, and train twice: with them unknown, and with O in their place.

python scripts/examples/partial_labels.py conll2003 --output partial --vectors glove.840B.300d.txt
"""

import argparse
import json
import random
import sys
from contextlib import redirect_stdout
from pathlib import Path

from hf_lstmcrf import Tagger, TaggingMetric, load_tagged
from hf_lstmcrf.cli.main import main

parser = argparse.ArgumentParser(description=__doc__, epilog="Any other option goes to `hf-lstmcrf train`.")
parser.add_argument("data", help="a Hub data set or a folder, with a training and a validation split of entities")
parser.add_argument("--output", type=Path, required=True, help="a folder for the two files and the two models")
parser.add_argument("--share", type=float, default=0.5, help="the probability that a word's label is hidden")
parser.add_argument("--seed", type=int, default=0)
args, options = parser.parse_known_args()
data = load_tagged(args.data)
args.output.mkdir(parents=True, exist_ok=True)

for name, replacement in (("unknown", "?"), ("outside", "O")):
    rng = random.Random(args.seed)  # both runs hide the same labels
    file, model = args.output / f"{name}.jsonl", args.output / name
    with file.open("w", encoding="utf-8") as lines:
        for row in data["train"].to_list():
            tags = [replacement if rng.random() < args.share else tag for tag in row["tags"]]
            print(json.dumps(row | {"tags": tags}), file=lines)
    command = ["train", str(file), "--validation", args.data, "--output", str(model), "--seed", str(args.seed)]
    with redirect_stdout(sys.stderr):
        if status := main([*command, *options]):
            sys.exit(status)
    tagger = Tagger.from_pretrained(model)
    for split in ("validation", "test"):
        if split in data:
            rows = data[split].to_dict()
            scores = TaggingMetric().compute(predictions=tagger.tag_words(rows["tokens"]), references=rows["tags"])
            figures = "F1 {f1:.2%}, precision {precision:.2%}, recall {recall:.2%}".format_map(scores)
            print(f"Hidden labels as {replacement}, {split}: {figures}")
