"""transformers' own pipeline and Trainer.predict, with our model and with BERT."""

import tempfile
from collections.abc import Iterator, Sequence

from datasets import Dataset
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    pipeline,
)

from ..harness import Row, Setup, count_words, in_new_process, interleaved_medians
from ..timing import Timing, time_call

BATCH_SIZE = 32
# BERT takes minutes for all of the test split.
BERT_SENTENCES = 192

Sentences = Sequence[Sequence[str]]


def time_pipeline(model: str, warm_up: Sentences, sentences: Sentences) -> Timing:
    pipe = pipeline("token-classification", model, aggregation_strategy="simple", batch_size=BATCH_SIZE, device="cpu")
    pipe([*map(" ".join, warm_up), "One. Two."])
    return Timing(time_call(pipe, list(map(" ".join, sentences))), count_words(sentences))


def time_predict(model: str, warm_up: Sentences, sentences: Sentences) -> Timing:
    tokenizer = AutoTokenizer.from_pretrained(model)

    def encoded(sentences: Sentences) -> Dataset:
        inputs = tokenizer(sentences, is_split_into_words=True)
        return Dataset.from_dict({**inputs, "labels": [[0] * len(ids) for ids in inputs["input_ids"]]})

    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(folder, per_device_eval_batch_size=BATCH_SIZE, use_cpu=True, disable_tqdm=True)
        collator = DataCollatorForTokenClassification(tokenizer)
        trainer = Trainer(AutoModelForTokenClassification.from_pretrained(model), args, collator)
        trainer.predict(encoded(warm_up))
        return Timing(time_call(trainer.predict, encoded(sentences)), count_words(sentences))


def rows(setup: Setup) -> Iterator[Row]:
    warm_up, sentences = setup.train["tokens"][:4], setup.test["tokens"]
    starts = range(0, len(sentences), BATCH_SIZE)
    step = max(1, len(sentences) // (BATCH_SIZE if setup.quick else BERT_SENTENCES))
    subset = [sentence for start in starts[step // 2 :: step] for sentence in sentences[start : start + BATCH_SIZE]]
    note = f"Stock tools: batches of {BATCH_SIZE}. BERT gets evenly spread batches, {len(subset)} sentences in all."
    for work, function in (("Stock pipeline", time_pipeline), ("Trainer.predict", time_predict)):
        runners = {
            "ours": in_new_process(function, setup.model, warm_up, sentences),
            "peer": in_new_process(function, setup.bert, warm_up, subset),
        }
        timings = interleaved_medians(work, runners, setup.repeats)
        yield Row(work, "BERT", timings["ours"], timings["peer"], 40, note)
