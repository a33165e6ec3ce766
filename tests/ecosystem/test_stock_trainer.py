"""The usual token-classification script, with nothing of ours but the folder."""

import os
import subprocess
import sys

import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import (
    AutoModel,
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    EarlyStoppingCallback,
    Trainer,
    TrainingArguments,
)

from hf_lstmcrf import Tagger

ROWS = [
    ("Ida flew to Riga .", [3, 0, 0, 1, 0]),
    ("Riga", [1]),
    ("Ida Berg flew to San José in Sept. 1996", [3, 4, 0, 0, 1, 2, 0, 0, 0]),
    ("to Oslo", [0, 1]),
]
NO_DROPOUT = {"dropout": 0.0, "word_dropout": 0.0}
# Adam and clipping would both hide a gradient of the wrong size.
ONE_PLAIN_STEP = {"max_steps": 1, "optim": "sgd", "max_grad_norm": 0, "learning_rate": 0.5}
QUIET = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no", "learning_rate": 0.05}


def accuracy(evaluation):
    kept = evaluation.label_ids != -100
    return {"accuracy": (evaluation.predictions.argmax(-1) == evaluation.label_ids)[kept].mean()}


def make_trainer(folder, output, callbacks=None, **options):
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def align(rows):
        batch = tokenizer(rows["tokens"], is_split_into_words=True, truncation=True)
        batch["labels"] = [
            [-100 if word is None else tags[word] for word in batch.word_ids(row)]
            for row, tags in enumerate(rows["ner_tags"])
        ]
        return batch

    data = Dataset.from_list([{"tokens": text.split(), "ner_tags": tags} for text, tags in ROWS])
    data = data.map(align, batched=True)
    return Trainer(
        AutoModelForTokenClassification.from_pretrained(folder),
        TrainingArguments(str(output), **QUIET | options),
        data_collator=DataCollatorForTokenClassification(tokenizer),
        train_dataset=data,
        eval_dataset=data,
        processing_class=tokenizer,
        compute_metrics=accuracy,
        callbacks=callbacks,
    )


def trained(trainer, **options):
    trainer.train(**options)
    return trainer.model.state_dict()


@pytest.mark.parametrize("precision", [{}, {"bf16": True}])
def test_it_learns_and_leaves_frozen_vectors_alone(saved, tmp_path, precision):
    folder, before, _ = saved(**NO_DROPOUT)
    trainer = make_trainer(folder, tmp_path, max_steps=30, weight_decay=0.1, **precision)
    first = trainer.evaluate()
    trainer.train()
    last = trainer.evaluate()
    assert first["eval_accuracy"] < last["eval_accuracy"] == 1 and last["eval_loss"] < first["eval_loss"] / 5
    torch.testing.assert_close(trainer.model.encoder.vectors.state_dict(), before.encoder.vectors.state_dict())


def test_accumulation_equals_the_large_batch(saved, tmp_path):
    folder, before, _ = saved(**NO_DROPOUT)
    large = trained(make_trainer(folder, tmp_path, per_device_train_batch_size=4, **ONE_PLAIN_STEP))
    small = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 4}
    torch.testing.assert_close(trained(make_trainer(folder, tmp_path, **small, **ONE_PLAIN_STEP)), large)
    assert (large["crf.transitions"] - before.crf.transitions).abs().max() > 0.01


def test_accumulation_equals_the_large_batch_for_vectors(saved_vectors, tmp_path):
    pairs = [{"centre": word, "context": word + 1, "negatives": [0, 4]} for word in range(4)]

    def update(size):
        batches = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 4 // size}
        arguments = TrainingArguments(tmp_path, **QUIET | ONE_PLAIN_STEP | batches)
        return trained(Trainer(AutoModel.from_pretrained(saved_vectors[0]), arguments, train_dataset=pairs))

    torch.testing.assert_close(update(1), update(4))
    assert not torch.equal(update(4)["embeddings.weight"], saved_vectors[1].vectors)


@pytest.mark.parametrize("step", [2, 3])
def test_a_resumed_run_ends_as_an_unbroken_one(saved, tmp_path, step):
    folder = saved()[0]
    options = {"max_steps": 5, "per_device_train_batch_size": 2}
    whole = trained(make_trainer(folder, tmp_path, save_strategy="steps", save_steps=step, **options))
    resumed = trained(make_trainer(folder, tmp_path, **options), resume_from_checkpoint=f"{tmp_path}/checkpoint-{step}")
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_early_stopping_ends_with_the_best_model(saved, tmp_path):
    best = {"load_best_model_at_end": True, "metric_for_best_model": "loss", "greater_is_better": True}
    each_epoch = {"eval_strategy": "epoch", "save_strategy": "epoch", "num_train_epochs": 20}
    trainer = make_trainer(saved(**NO_DROPOUT)[0], tmp_path, [EarlyStoppingCallback(2)], **best, **each_epoch)
    torch.testing.assert_close(trained(trainer), load_file(tmp_path / "checkpoint-1" / "model.safetensors"))
    assert trainer.state.global_step == 3


def test_predictions_keep_the_order_of_the_data(saved, tmp_path):
    folder, model, tokenizer = saved()
    trainer = make_trainer(folder, tmp_path, per_device_eval_batch_size=3)
    for (text, _), found in zip(ROWS, trainer.predict(trainer.eval_dataset).predictions, strict=True):
        alone = model(**tokenizer(text.split(), is_split_into_words=True, return_tensors="pt")).logits[0]
        torch.testing.assert_close(torch.tensor(found[: len(alone)]), alone, rtol=0, atol=1e-4)


@pytest.fixture
def fitted(saved):
    """A saved tagger with a temperature, and with document context that tags every word O."""
    folder, model, _ = saved(context_size=3, temperature=2.0, **NO_DROPOUT)
    model.context.out_bias[0] = 100
    model.save_pretrained(folder)
    return folder


def test_the_model_that_ships_is_the_one_that_was_validated(fitted, tmp_path):
    trainer = make_trainer(fitted, tmp_path, max_steps=10)
    trainer.train()
    trainer.save_model(tmp_path / "tuned")
    logits = torch.tensor(trainer.predict(trainer.eval_dataset).predictions)
    sentences, names = [text.split() for text, _ in ROWS], trainer.model.config.label_names
    validated = [[names[i] for i in row.argmax(-1)[: len(words)]] for row, words in zip(logits, sentences, strict=True)]
    assert validated[1] == ["B-LOC"]
    loaded = Tagger.from_pretrained(tmp_path / "tuned")
    assert (loaded.model.config.context_size, loaded.model.config.temperature) == (0, 1)
    for tagger in (loaded, Tagger(trainer.model, trainer.processing_class)):
        assert tagger.tag_words(sentences, documents=[0] * 4) == validated
        assert tagger.find_spans(sentences)[1][0][1] == pytest.approx(logits[1, 0, 1].exp().item(), abs=1e-4)


def test_context_and_temperature_count_again_once_they_are_set(fitted, tmp_path):
    trainer = make_trainer(fitted, tmp_path, max_steps=1)
    trainer.evaluate()
    model = trainer.model
    assert model.has_context and model.temperature == 2
    trainer.train()
    assert not model.has_context and model.temperature == 1
    model.set_context(model.context)
    temperature = Tagger(model, trainer.processing_class).calibrate([["Ida", "flew"]] * 9, [["O", "B-PER"]] * 9)
    trainer.save_model(tmp_path / "tuned")
    loaded = Tagger.from_pretrained(tmp_path / "tuned").model
    assert loaded.has_context and loaded.temperature == temperature


def test_the_weights_of_a_checkpoint_do_not_get_the_old_context(fitted, tmp_path):
    make_trainer(fitted, tmp_path, max_steps=1, save_strategy="steps", save_steps=1).train()
    model = AutoModelForTokenClassification.from_pretrained(fitted)
    model.load_state_dict(load_file(tmp_path / "checkpoint-1" / "model.safetensors"))
    assert not model.has_context and model.temperature == 1


def test_neftune_adds_noise_to_the_word_vectors(saved, tmp_path):
    folder = saved(**NO_DROPOUT)[0]
    plain, noisy = (trained(make_trainer(folder, tmp_path, max_steps=2, neftune_noise_alpha=a)) for a in (None, 5.0))
    assert not torch.equal(plain["classifier.weight"], noisy["classifier.weight"])


def test_two_processes_give_the_update_of_one(saved, tmp_path, monkeypatch):
    folder = saved(train_vectors=True, **NO_DROPOUT)[0]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *loopback]
    subprocess.run([*torchrun, __file__, folder, tmp_path / "two"], check=True, timeout=300)
    one = trained(make_trainer(folder, tmp_path, per_device_train_batch_size=4, **ONE_PLAIN_STEP))
    torch.testing.assert_close(load_file(tmp_path / "two" / "model.safetensors"), one)


if __name__ == "__main__":  # each process of the test above
    worker = make_trainer(*sys.argv[1:], per_device_train_batch_size=2, **ONE_PLAIN_STEP)
    assert worker.args.world_size == 2
    worker.train()
    worker.save_model()
    worker.accelerator.wait_for_everyone()
    os._exit(0)  # a gloo thread that is still freeing tensors can abort an interpreter that shuts down
