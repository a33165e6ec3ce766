"""Tagging the test split from strings to tags, against python-crfsuite with its features and against plain torch."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import torch
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

from hf_lstmcrf import Tagger, TaggingMetric

from .. import peer_torch
from ..harness import Row, Setup, count_words, export_onnx, in_new_process, interleaved_medians
from ..peer_crfsuite import CrfsuiteTagger, train_once
from ..timing import Timing, time_call
from .training import save_classic


class OnnxTagger:
    """The documented snippet, on batches of similar length."""

    def __init__(self, folder: str, labels: Sequence[str]) -> None:
        options = SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session, self.labels = InferenceSession(f"{folder}/model.onnx", options), labels
        sys.path.insert(0, folder)
        self.encode = import_module("lstmcrf_inputs").encode
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")

    def tag_words(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        order, predictions = sorted(range(len(sentences)), key=lambda index: len(sentences[index])), {}
        for start in range(0, len(order), 32):
            batch = order[start : start + 32]
            (tags,) = self.session.run(None, self.encode(self.tokenizer, [sentences[index] for index in batch]))
            predictions.update(zip(batch, tags.tolist(), strict=True))
        return [[self.labels[tag] for tag in predictions[index] if tag >= 0] for index in range(len(order))]


def time_tagging(
    load: Callable[[], Any], setup: Setup, call_size: int = 0, warm: bool = True, **options: Any
) -> Timing:
    """Time the test split in calls of `call_size` sentences, or in one, after as many training sentences if `warm`."""
    tagger, sentences = load(), setup.test["tokens"]

    def tag(sentences: list, **options: Any) -> None:
        for start in range(0, len(sentences), size := call_size or len(sentences)):
            tagger.tag_words(sentences[start : start + size], **options)

    if warm:
        warm_up = setup.train["tokens"][: len(sentences)]
        tag(warm_up, **({"documents": setup.train["document_id"][: len(warm_up)]} if options else {}))
    return Timing(time_call(tag, sentences, **options), count_words(sentences))


def rows(setup: Setup) -> Iterator[Row]:
    ours, peer = (
        partial(Tagger.from_pretrained, setup.model),
        partial(CrfsuiteTagger, train_once(setup.train, setup.cache)),
    )
    tagger, sentences, documents = ours(), setup.test["tokens"], setup.test.get("document_id")
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(setup, f"{folder}/onnx")
        save_classic(setup, f"{folder}/classic")
        load_onnx = partial(OnnxTagger, f"{folder}/onnx", tagger.labels)
        runners = {
            "all": in_new_process(time_tagging, ours, setup),
            "crfsuite": in_new_process(time_tagging, peer, setup, threads=1),
            "one": in_new_process(time_tagging, ours, setup, threads=1),
            "first": in_new_process(time_tagging, ours, setup, warm=False),
            "float32": in_new_process(time_tagging, partial(ours, precision="float32"), setup, threads=1),
            **{size: in_new_process(time_tagging, ours, setup, size, threads=1) for size in (1, 32)},
            **(
                {"context": in_new_process(time_tagging, ours, setup, documents=documents)}
                if tagger.uses_context(documents)
                else {}
            ),
            "onnx": in_new_process(time_tagging, load_onnx, setup),
            "classic": in_new_process(time_tagging, partial(Tagger.from_pretrained, f"{folder}/classic"), setup),
            "plain": in_new_process(time_tagging, partial(peer_torch.PlainTagger, setup.train), setup),
        }
        # These runs are short, so a stable median needs more of them.
        timings = interleaved_medians("Tagging", runners, 2 * setup.repeats - 1)
        exact, from_onnx = ours(precision="float32").tag_words(sentences), load_onnx().tag_words(sentences)

    by_document = tagger.tag_words(sentences, documents=documents)
    predictions = tagger.tag_words(sentences), exact, by_document, peer().tag_words(sentences)
    scores = (TaggingMetric().compute(predictions=tags, references=setup.test["tags"])["f1"] for tags in predictions)
    differing = sum(tags != onnx_tags for tags, onnx_tags in zip(exact, from_onnx, strict=True))
    note = "Tagging: F1 is {:.2%} by sentence ({:.2%} in float32), {:.2%} by document, and python-crfsuite's {:.2%}."
    note = note.format(*scores)
    note += f" ONNX differs from Tagger in {differing} of {len(sentences):,} sentences."
    for work, runner, target in (
        ("Tagger.tag_words, one sentence a call", 1, 1.25),
        ("Tagger.tag_words, 32 sentences a call", 32, 2.5),
        ("Tagger.tag_words, one thread", "one", 3),
        ("Tagger.tag_words", "all", 5),
        ("Tagger.tag_words, a process's first call", "first", None),
        ("Tagger.tag_words, float32", "float32", None),
        ("Tagger.tag_words, with documents", "context", None),
        ("ONNX", "onnx", None),
    ):
        if runner in timings:
            yield Row(work, "python-crfsuite", timings[runner], timings["crfsuite"], target, note)
    yield Row("Tagger.tag_words, classic model", "plain torch", timings["classic"], timings["plain"], 2)
