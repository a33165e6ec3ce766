import copy

import pytest
import torch
from datasets import Dataset
from transformers import TrainingArguments

from hf_lstmcrf import LstmCrfTrainer, Tagger, TaggingMetric, build_tagger, load_tagged
from hf_lstmcrf.training.callbacks import WeightAveraging

ROWS = [
    {"tokens": ["Riga"], "tags": ["B-LOC"]},
    {"tokens": ["Ida", "flew", "to", "Riga", "."], "tags": ["B-PER", "O", "O", "B-LOC", "O"]},
    {"tokens": ["to", "Oslo"], "tags": ["O", "B-LOC"]},
    {"tokens": ["Ida", "Berg", "flew"], "tags": ["B-PER", "I-PER", "O"]},
]


@pytest.fixture
def make(tiny, tmp_path):
    def make(compute_loss_func=None, train_vectors=False, **options):
        model, tokenizer = tiny(dropout=0.0, word_dropout=0.0, train_vectors=train_vectors)
        arguments = TrainingArguments(tmp_path, max_steps=1, save_strategy="no", use_cpu=True, **options)
        return LstmCrfTrainer(
            model,
            arguments,
            train_dataset=Dataset.from_list(ROWS),
            processing_class=tokenizer,
            compute_loss_func=compute_loss_func,
            mention_swap=0,
            recase=0,
            run_on=0,
        )

    return make


@pytest.mark.parametrize("option", [{"label_smoothing_factor": 0.1}, {"compute_loss_func": print}])
def test_an_option_that_bypasses_the_crf_is_refused(make, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        make(**option)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_unpadded_and_accumulated_batches_give_the_gradient_of_one_padded_batch(make, size):
    plain = {"optim": "sgd", "max_grad_norm": 0, "learning_rate": 1.0}
    trainer = make(per_device_train_batch_size=size, gradient_accumulation_steps=4 // size, **plain)
    weights = list(trainer.model.parameters())
    gradients = torch.autograd.grad(trainer.model(**trainer.data_collator(ROWS)).loss, weights)
    expected = [weight - gradient for weight, gradient in zip(weights, gradients, strict=True)]
    trainer.train()
    torch.testing.assert_close(weights, expected)


def test_weight_decay_spares_the_crf(make):
    plain, decayed = make(learning_rate=0.1), make(learning_rate=0.1, weight_decay=0.5)
    for trainer in (plain, decayed):
        trainer.train()
    assert torch.equal(plain.model.crf.transitions, decayed.model.crf.transitions)
    assert not torch.equal(plain.model.classifier.weight, decayed.model.classifier.weight)


@pytest.mark.parametrize("sampling", ["random", "group_by_length"])
def test_predictions_keep_the_order_of_the_data(make, sampling):
    trainer = make(train_sampling_strategy=sampling, per_device_eval_batch_size=3)
    trainer.train()
    found, names = trainer.predict(Dataset.from_list(ROWS)).predictions.argmax(-1), trainer.model.config.label_names
    tags = [[names[tag] for tag in ids[: len(row["tokens"])]] for ids, row in zip(found, ROWS, strict=True)]
    assert tags == Tagger(trainer.model, trainer.processing_class).tag_words(row["tokens"] for row in ROWS)


def test_the_saved_model_has_its_tokenizer_and_no_pickle(make, tmp_path):
    make().save_model()
    assert {path.suffix for path in tmp_path.iterdir()} <= {".json", ".md", ".py", ".safetensors"}
    assert len(Tagger.from_pretrained(tmp_path).tag_words([["Ida", "flew"]])[0]) == 2


@pytest.mark.parametrize("size", [2, 4])
def test_a_trainable_table_takes_adamws_step_in_the_rows_that_were_used(make, size):
    settings = {"learning_rate": 0.1, "weight_decay": 0.5, "max_grad_norm": 0, "train_vectors": True}
    trainer = make(per_device_train_batch_size=size, gradient_accumulation_steps=4 // size, **settings)
    model, batch = copy.deepcopy(trainer.model), trainer.data_collator(ROWS)
    before, table = model.get_input_embeddings().weight.clone(), model.get_input_embeddings().weight
    model(**batch).loss.backward()
    torch.optim.AdamW([table], 0.1, weight_decay=0.5).step()
    used = torch.isin(torch.arange(len(table)), batch["vector_ids"][batch["attention_mask"] == 1])
    trainer.train()
    trained = trainer.model.get_input_embeddings()
    torch.testing.assert_close(trained.weight, torch.where(used[:, None], table, before), rtol=0, atol=1e-3)
    assert not trained.sparse and not used.all()


def test_default_arguments_train_a_good_model(tmp_path):
    torch.manual_seed(0)
    data = load_tagged("sample")
    model, tokenizer = build_tagger(train := data["train"].take(200), hidden_size=32)
    arguments = TrainingArguments(tmp_path)
    LstmCrfTrainer(model, arguments, train_dataset=train, processing_class=tokenizer).train()
    predicted = Tagger(model, tokenizer).tag_words(data["test"][:]["tokens"])
    assert TaggingMetric().compute(predictions=predicted, references=data["test"][:]["tags"])["f1"] > 0.5
    assert arguments.learning_rate == 5e-5  # the caller's object is left alone


def test_what_the_caller_sets_is_kept_even_at_trainers_default(make):
    assert make(learning_rate=5e-5).args.learning_rate == 5e-5
    arguments = make(num_train_epochs=3.0, weight_decay=0.0).args
    assert (arguments.num_train_epochs, arguments.weight_decay, arguments.learning_rate) == (3, 0, 6e-3)


def test_several_gpus_do_not_mean_data_parallel(tiny, tmp_path):
    """This also guards our use of the private `TrainingArguments._n_gpu`."""
    model, tokenizer = tiny()
    arguments = TrainingArguments(tmp_path, max_steps=1, learning_rate=0.1, use_cpu=True)
    arguments._n_gpu = 2
    assert arguments.n_gpu == 2
    trainer = LstmCrfTrainer(model, arguments, train_dataset=Dataset.from_list(ROWS), processing_class=tokenizer)
    trainer.train()
    assert trainer.args.n_gpu == 1 and trainer.model_wrapped is model


def test_of_several_splits_only_validation_is_used_to_choose(tiny, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(Tagger, "calibrate", lambda self, sentences, *_, **__: seen.append(sentences))
    splits = {"test": Dataset.from_list(ROWS[:1]), "dev": Dataset.from_list(ROWS[2:3])}
    arguments = TrainingArguments(tmp_path, max_steps=1, save_strategy="no", use_cpu=True)
    for chosen in (splits, {"test": splits["test"]}):
        model, tokenizer = tiny()
        LstmCrfTrainer(model, arguments, None, Dataset.from_list(ROWS), chosen, tokenizer).train()
    assert seen == [[["to", "Oslo"]]]


def choosing(tiny, folder, validation, metric, **options):
    model, tokenizer = tiny()
    schedule = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    arguments = TrainingArguments(
        folder, num_train_epochs=3, learning_rate=1e-9, metric_for_best_model=metric, **schedule
    )
    options |= {"train_dataset": Dataset.from_list(ROWS), "eval_dataset": validation, "processing_class": tokenizer}
    return LstmCrfTrainer(model, arguments, **options)


@pytest.mark.parametrize("repeats", [1, 10])
def test_ties_go_to_the_later_weights_with_compute_metrics_too(tiny, tmp_path, repeats):
    compute_metrics = TaggingMetric.for_trainer(tiny()[0].config.label_names)
    trainer = choosing(tiny, tmp_path, Dataset.from_list(ROWS * repeats), "f1", compute_metrics=compute_metrics)
    trainer.train()
    assert trainer.state.best_global_step == trainer.state.global_step == 3


@pytest.mark.parametrize(("average_f1", "keeps_average"), [(0.75, True), (0.7, False)])
def test_the_average_is_kept_within_two_standard_errors_of_the_best_epoch(tiny, tmp_path, average_f1, keeps_average):
    trainer = choosing(tiny, tmp_path, Dataset.from_list(ROWS), "f1")
    averaging = WeightAveraging(trainer.model)
    averaging.means, averaging.count = {"classifier.bias": trainer.model.classifier.bias.detach() + 1}, 1
    average, f1 = averaging.means["classifier.bias"], iter([0.8, average_f1])
    trainer._score = lambda rows: {"f1": next(f1), "entities": {"PER": {"support": 100}}}  # a standard error of 0.04
    trainer._choose_weights(averaging, ROWS)
    assert torch.equal(trainer.model.classifier.bias, average) == keeps_average


def test_of_several_splits_validation_chooses_and_test_may_not(tiny, tmp_path):
    splits = dict.fromkeys(["test", "dev"], Dataset.from_list(ROWS * 10))
    trainer = choosing(tiny, tmp_path, splits, "f1")
    trainer.train()
    assert trainer.args.metric_for_best_model == "eval_dev_f1"
    assert trainer.state.best_metric == trainer.evaluate()["eval_dev_f1"]
    with pytest.raises(ValueError, match="by the test split"):
        choosing(tiny, tmp_path, splits, "eval_test_loss")


def test_default_arguments_on_a_mac_train_on_the_cpu(tiny, tmp_path, monkeypatch):
    model, tokenizer = tiny()
    device = property(lambda args: torch.device("cpu" if args.use_cpu else "mps"))
    monkeypatch.setattr(TrainingArguments, "device", device)
    trainer = LstmCrfTrainer(model, TrainingArguments(tmp_path), processing_class=tokenizer)
    assert trainer.args.use_cpu and model.device.type == "cpu"


@pytest.mark.parametrize("handicap", [0, 1.5])
def test_a_recall_bias_is_built_in_only_where_it_clearly_helps(trained_folder, tmp_path, handicap):
    tagger, rows = Tagger.from_pretrained(trained_folder), load_tagged("sample")["validation"].to_list()
    trainer = LstmCrfTrainer(tagger.model, TrainingArguments(tmp_path), processing_class=tagger.tokenizer)
    trainer.model.classifier.bias.data[0] += handicap  # O
    before = trainer._score(rows)
    trainer._balance_recall(rows)
    after = trainer._score(rows)
    assert (after["f1"] > before["f1"] + 0.02, after == before) == (handicap > 0, handicap == 0), (before, after)
