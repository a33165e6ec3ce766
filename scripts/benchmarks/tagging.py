"""Tagging the test split from strings to tags, against python-crfsuite with its features and against plain torch."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

from hf_lstmcrf import Tagger
from hf_lstmcrf.evaluation.scores import score_tags
from hf_lstmcrf.models.word_ids import encode
from hf_lstmcrf.tagging.onnx_export import export

from . import peer_torch
from .clock import Pass, seconds
from .measure import Row, Setup, apart, count_words, take_turns
from .peer_crfsuite import CrfsuiteTagger, train_once
from .training import save_classic


class OnnxTagger:
    """The documented snippet, on batches of like length."""

    def __init__(self, folder: str, labels: Sequence[str]) -> None:
        options = SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session, self.labels = InferenceSession(f"{folder}/model.onnx", options), labels
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")

    def tag_words(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        order, found = sorted(range(len(sentences)), key=lambda number: len(sentences[number])), {}
        for start in range(0, len(order), 32):
            batch = order[start : start + 32]
            (tags,) = self.session.run(None, encode(self.tokenizer, [sentences[number] for number in batch]))
            found.update(zip(batch, tags.tolist(), strict=True))
        return [[self.labels[tag] for tag in found[number] if tag >= 0] for number in range(len(order))]


def time_pass(load: Callable[[], Any], setup: Setup, **options: Any) -> Pass:
    tagger, sentences = load(), setup.test["tokens"]
    warm_up = setup.train["tokens"][: len(sentences)]
    tagger.tag_words(warm_up, **({"documents": setup.train["document_id"][: len(warm_up)]} if options else {}))
    return Pass(seconds(tagger.tag_words, sentences, **options), count_words(sentences))


def rows(setup: Setup) -> Iterator[Row]:
    ours, peer = (
        partial(Tagger.from_pretrained, setup.model),
        partial(CrfsuiteTagger, train_once(setup.train, setup.cache)),
    )
    tagger, sentences, documents = ours(), setup.test["tokens"], setup.test.get("document_id")
    with tempfile.TemporaryDirectory() as folder:
        export(tagger, Path(folder))
        save_classic(setup, f"{folder}/classic")
        graph = partial(OnnxTagger, folder, tagger.model.config.label_names)
        sides = {
            "all": apart(time_pass, ours, setup),
            "crfsuite": apart(time_pass, peer, setup, threads=1),
            "one": apart(time_pass, ours, setup, threads=1),
            **(
                {"context": apart(time_pass, ours, setup, documents=documents)}
                if tagger.uses_context(documents)
                else {}
            ),
            "onnx": apart(time_pass, graph, setup),
            "classic": apart(time_pass, partial(Tagger.from_pretrained, f"{folder}/classic"), setup),
            "plain": apart(time_pass, partial(peer_torch.PlainTagger, setup.train), setup),
        }
        # A pass is short, and so more of them are needed for a steady median.
        taken = take_turns("Tagging", sides, 2 * setup.repeats - 1)
        alone, exported = tagger.tag_words(sentences), graph().tag_words(sentences)

    found = alone, tagger.tag_words(sentences, documents=documents), peer().tag_words(sentences)
    scores = (score_tags(setup.test["tags"], tags)["f1"] for tags in found)
    differing = sum(own != other for own, other in zip(alone, exported, strict=True))
    note = "Tagging: F1 is {:.2%} by sentence and {:.2%} by document, and python-crfsuite's {:.2%}.".format(*scores)
    note += f" ONNX differs from Tagger in {differing} of {len(sentences):,} sentences."
    for work, side, target in (
        ("Tagger.tag_words", "all", 2),
        ("Tagger.tag_words, one thread", "one", None),
        ("Tagger.tag_words, with documents", "context", None),
        ("ONNX", "onnx", None),
    ):
        if side in taken:
            yield Row(work, "python-crfsuite", taken[side], taken["crfsuite"], target, note)
    yield Row("Tagger.tag_words, classic model", "plain torch", taken["classic"], taken["plain"], 2)
