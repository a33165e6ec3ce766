"""python-crfsuite with the usual features: the word, its affixes and case, and two neighbours a side."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pycrfsuite

PARAMETERS = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True}


def case_of(word: str) -> str:
    return "title" if word.istitle() else "upper" if word.isupper() else "digit" if word.isdigit() else "other"


def features(words: Sequence[str]) -> list[list[str]]:
    """Return each word's features as a list of strings, which the library reads faster than a dictionary."""
    lower = ["<s>", "<s>", *map(str.lower, words), "</s>", "</s>"]
    case = ["edge", "edge", *map(case_of, words), "edge", "edge"]
    return [
        [
            "bias",
            "w=" + word,
            "p3=" + word[:3],
            "s2=" + word[-2:],
            "s3=" + word[-3:],
            "c=" + case[index],
            "w-2=" + lower[index - 2],
            "w-1=" + lower[index - 1],
            "w+1=" + lower[index + 1],
            "w+2=" + lower[index + 2],
            "c-2=" + case[index - 2],
            "c-1=" + case[index - 1],
            "c+1=" + case[index + 1],
            "c+2=" + case[index + 2],
        ]
        for index, word in enumerate(lower[2:-2], 2)
    ]


def train_once(columns: Mapping[str, list], cache: Path) -> Path:
    """Return the path of a model trained on a split. It is cached under a hash of the data and of this module."""
    key = json.dumps([columns["tokens"], columns["tags"]]).encode() + Path(__file__).read_bytes()
    path = cache / f"{hashlib.sha256(key).hexdigest()[:16]}.crfsuite"
    if not path.exists():
        print(f"Training python-crfsuite, once, into {path}", file=sys.stderr)
        trainer = pycrfsuite.Trainer(params=PARAMETERS, verbose=False)
        for words, tags in zip(columns["tokens"], columns["tags"], strict=True):
            trainer.append(features(words), tags)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            trainer.train(f"{folder}/model")
            Path(folder, "model").replace(path)
    return path


class CrfsuiteTagger:
    def __init__(self, path: Path) -> None:
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open(str(path))

    def tag_words(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        return [self.tagger.tag(features(words)) for words in sentences]
