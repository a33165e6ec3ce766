"""Score a peer as `hf-lstmcrf train` scores a tagger: on the test split, else the validation split or a held-out tenth.

python scripts/score_peers.py wnut17                                   # python-crfsuite, trained on the data
python scripts/score_peers.py wikigold.txt --model dslim/bert-base-NER # a token classifier; a lone split is all scored
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.peer_crfsuite import CrfsuiteTagger, train_once

from hf_lstmcrf import load_tagged
from hf_lstmcrf.data.splits import hold_out
from hf_lstmcrf.evaluation.scores import score_tags
from hf_lstmcrf.training.teacher import Teacher

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data")
parser.add_argument("--model", help="a trained token classifier, in place of python-crfsuite")
parser.add_argument("--seed", type=int, default=0, help="for the held-out tenth")
args = parser.parse_args()

data = load_tagged(args.data)
train, scored = data.get("train"), data.get("test", data.get("validation"))
if args.model:
    scored = (scored or train)[:]
    found = [labels for labels, _ in Teacher(args.model).label(scored["tokens"])]
else:
    train, scored = (split[:] for split in ((train, scored) if scored else hold_out(train, args.seed)))
    with tempfile.TemporaryDirectory() as folder:
        found = CrfsuiteTagger(train_once(train, Path(folder))).tag_words(scored["tokens"])
scores = score_tags(scored["tags"], found)
print(f"F1 {scores['f1']:.2%}, accuracy {scores['accuracy']:.2%}")
