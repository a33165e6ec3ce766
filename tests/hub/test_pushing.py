"""Pushes by the real client, to the stand-in for the Hub."""

import copy
import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import HfApi, ModelCard, constants
from transformers import (
    AutoModelForTokenClassification,
    DataCollatorForTokenClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

import hf_lstmcrf
from hf_lstmcrf import LstmCrfTokenizer, LstmCrfTrainer, SkipGramModel, Tagger, adapt_tagger, build_tagger, load_tagged
from hf_lstmcrf.cli.main import main

TEXT = "Ida flew to Riga with Anna Berg."
TRAIN = ["train", "sample", "--epochs", "1", "--hidden-size", "8", "--batch-size", "200"]


@pytest.fixture(scope="module")
def rows():
    return load_tagged("sample")["train"].select(range(40))


@pytest.fixture
def built(rows):
    return build_tagger(rows, SkipGramModel.from_vectors(["the", "to", "in"], torch.randn(3, 4)), hidden_size=4)


def check(hub, name, model, tokenizer):
    """The repository tags as the model does, and no commit held a pickle, a path or a sentence."""
    pushed, local = Tagger.from_pretrained(name), Tagger(model, tokenizer)
    assert pushed(TEXT) == local(TEXT) and pushed.tokenizer.get_vocab() == tokenizer.get_vocab()
    assert all(torch.equal(value, pushed.model.state_dict()[key]) for key, value in model.state_dict().items())
    data = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    code = {path.name for path in Path(hf_lstmcrf.__file__).with_name("models").glob("*.py")}
    sentence = " ".join(load_tagged("sample")["train"][0]["tokens"][:5]).encode()
    for files in hub.repos[name].commits[1:]:
        assert data <= files.keys() <= data | code
        for content in files.values():
            assert b"pytest-of-" not in content and constants.HF_HOME.encode() not in content
            assert sentence not in content


def run_snippet(card):
    names = {}
    exec(re.search(r"```python\n(.*?)```", card, re.S)[1], names)
    return names


def arguments(folder, **more):
    return TrainingArguments(str(folder), per_device_train_batch_size=20, num_train_epochs=2, use_cpu=True, **more)


def test_a_built_copied_or_adapted_model_brings_its_tokenizer(hub, built, rows):
    model, tokenizer = built
    pickle.loads(pickle.dumps(copy.deepcopy(model))).push_to_hub("built", tags="mine")
    check(hub, "ida/built", model, tokenizer)
    card = hub.repos["ida/built"].card
    assert run_snippet(card)["model_id"] == "ida/built" and "mine" in ModelCard(card).data.tags

    model, tokenizer = adapt_tagger("ida/built", load_tagged("sample")["test"])
    model.push_to_hub("adapted")
    check(hub, "ida/adapted", model, tokenizer)
    assert model.config.lineage["base"] == {"name": "ida/built", "kind": "hub"}


def test_a_missing_or_wrong_tokenizer_pushes_nothing(hub, tiny):
    model, tokenizer = tiny()
    for wrong in (None, LstmCrfTokenizer.from_words("ab"), LstmCrfTokenizer.from_words("abcdefghijk")):
        with pytest.raises(ValueError, match="tokenizer="):
            model.push_to_hub("tiny", tokenizer=wrong)
    assert "ida/tiny" not in hub.repos
    model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=16)
    model.push_to_hub("tiny", tokenizer=tokenizer, private=True)
    check(hub, "ida/tiny", model, tokenizer)
    assert hub.repos["ida/tiny"].private


def test_the_tokenizer_of_a_later_model_is_not_taken(hub, tiny, tmp_path):
    model, tokenizer = tiny()
    later = LstmCrfTokenizer.from_words("abcdefgh")
    assert len(later) == len(tokenizer)
    model.save_pretrained(tmp_path, push_to_hub=True, repo_id="moving", tokenizer=tokenizer)
    tokenizer.save_pretrained(tmp_path)
    from_hub, from_folder = map(AutoModelForTokenClassification.from_pretrained, ("ida/moving", tmp_path))
    later.save_pretrained(tmp_path)
    model.push_to_hub("moving", tokenizer=later)
    from_hub.push_to_hub("pinned")
    check(hub, "ida/pinned", model, tokenizer)
    with pytest.raises(ValueError, match="tokenizer="):
        from_folder.push_to_hub("pinned")


def test_a_card_goes_along_only_with_its_weights(hub, trained_folder, tmp_path):
    local = Tagger.from_pretrained(trained_folder)
    AutoModelForTokenClassification.from_pretrained(trained_folder).save_pretrained(tmp_path / "a", push_to_hub=True)
    model = AutoModelForTokenClassification.from_pretrained("ida/a")
    model.push_to_hub("b")
    for name in ("ida/a", "ida/b"):
        check(hub, name, local.model, local.tokenizer)
        card = hub.repos[name].card
        assert ModelCard(card).data.eval_results and run_snippet(card)["model_id"] == name
    model.classifier.bias.data += 1
    model.push_to_hub("b")
    assert not ModelCard(hub.repos["ida/b"].card).data.eval_results and "F1" not in hub.repos["ida/b"].card


def test_a_readme_that_someone_wrote_on_the_hub_stays(hub, built):
    hub.add("ida/written", private=True, **{"README.md": b"---\nlicense: mit\n---\nMy words\n"})
    built[0].push_to_hub("written")
    assert hub.repos["ida/written"].card == "---\nlicense: mit\n---\nMy words\n"
    assert "model_card.md" in hub.repos["ida/written"].files


def test_our_trainer_pushes_during_and_after_training(hub, built, rows, tmp_path):
    model, tokenizer = built
    (tmp_path / "notes.txt").write_text("mine")
    args = arguments(tmp_path, push_to_hub=True, hub_model_id="ours", save_strategy="epoch")
    trainer = LstmCrfTrainer(model, args, train_dataset=rows, eval_dataset=rows, processing_class=tokenizer)
    trainer.train()
    assert len(hub.repos["ida/ours"].commits) == 3
    trainer.push_to_hub(blocking=False, license="mit", dataset="sample").result()
    check(hub, "ida/ours", model, tokenizer)
    card = ModelCard(hub.repos["ida/ours"].card)
    assert card.data.license == "mit" and card.data.eval_results and "model-labelled" in card.text
    assert not list(tmp_path.glob("checkpoint-*/README.md")) and not list(tmp_path.rglob("training_args.bin"))
    assert hub.repos["ida/ours"].private and args.hub_strategy == "every_save"


def test_a_failed_push_does_not_stop_training(hub, built, rows, tmp_path):
    hub.full.add("ida/stopped")
    args = arguments(tmp_path, push_to_hub=True, hub_model_id="stopped", save_strategy="epoch")
    trainer = LstmCrfTrainer(built[0], args, train_dataset=rows, processing_class=built[1])
    assert trainer.train().global_step == 4
    with pytest.raises(OSError, match="Storage limit"):
        trainer.save_model()
    assert Tagger.from_pretrained(tmp_path)(TEXT) == Tagger(*built)(TEXT)


@pytest.mark.parametrize("strategy", ["checkpoint", "all_checkpoints"])
def test_checkpoints_are_never_pushed(hub, built, tmp_path, strategy):
    args = arguments(tmp_path, push_to_hub=True, hub_model_id="never", hub_strategy=strategy)
    with pytest.raises(ValueError, match="pickles"):
        LstmCrfTrainer(built[0], args, processing_class=built[1])
    assert "ida/never" not in hub.repos


def test_the_stock_trainer_pushes_a_model_that_tags(hub, built, rows, tmp_path):
    model, tokenizer = built
    args, ids = arguments(tmp_path, hub_model_id="stock", save_strategy="no"), model.config.label2id
    data = [
        {**tokenizer(row["tokens"], is_split_into_words=True), "labels": [ids[tag] for tag in row["tags"]]}
        for row in rows
    ]
    trainer = Trainer(model, args, DataCollatorForTokenClassification(tokenizer), data, processing_class=tokenizer)
    trainer.train()
    trainer.push_to_hub()
    assert Tagger.from_pretrained("ida/stock")(TEXT) == Tagger(model, tokenizer)(TEXT)
    assert "training_args.bin" in hub.repos["ida/stock"].files  # as docs/hub.md warns


def test_the_commands_push_and_start_from_the_hub(hub, tmp_path):
    text, glove, output = tmp_path / "text.txt", tmp_path / "glove.txt", tmp_path / "tagger"
    text.write_text("Ida flew to Riga and back .\n" * 50)
    glove.write_text("the 1 2\nto 2 1\n")
    for name, source, more in (("train", text, ["--dim", "4"]), ("import", glove, ["--public"])):
        assert main(["vectors", name, str(source), "--output", str(tmp_path / name), "--push-to-hub", name, *more]) == 0
        repo = hub.repos[f"ida/{name}"]
        assert repo.private == (name == "train") and source.name in repo.card
        assert torch.equal(
            run_snippet(repo.card)["model"].vectors, SkipGramModel.from_pretrained(tmp_path / name).vectors
        )

    output.mkdir()
    for name in ("secrets.py", "README.md"):
        (output / name).write_text("my own")
    (output / "config.json").write_text('{"model_type": "lstmcrf"}')
    assert main([*TRAIN, "--vectors", "ida/train", "--output", str(output), "--overwrite", "--push-to-hub", "cli"]) == 0
    local, repo = Tagger.from_pretrained(output), hub.repos["ida/cli"]
    check(hub, "ida/cli", local.model, local.tokenizer)
    assert repo.private and "come from ida/train" in repo.card and ModelCard(repo.card).data.eval_results
    assert (output / "README.md").read_text() == "my own"


@pytest.mark.parametrize(
    ("token", "repo", "cause"),
    [
        ("", "new", "hf auth login"),
        ("hf_wrong", "new", "401"),
        (None, "other/new", "403"),
        (None, "other/theirs", "403"),
        (None, "open", "--public"),
        (None, "not a name", "not a name"),
    ],
)
@pytest.mark.parametrize("command", [TRAIN, ["vectors", "train", __file__]])
def test_a_push_that_cannot_work_is_refused_before_training(
    hub, command, token, repo, cause, tmp_path, monkeypatch, capsys
):
    hub.add("ida/open")
    hub.add("other/theirs", private=True)
    if token is not None:
        monkeypatch.setenv("HF_TOKEN", token)
    assert main([*command, "--output", str(tmp_path / "m"), "--push-to-hub", repo]) == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert cause in line and not any(tmp_path.iterdir())


def test_a_failed_push_keeps_the_model_and_says_how_to_retry(hub, tmp_path, capsys):
    hub.full.add("ida/retried")
    assert main([*TRAIN, "--output", str(tmp_path / "m"), "--push-to-hub", "retried"]) == 1
    output = capsys.readouterr()
    assert output.out.startswith("Scores on the test split") and "Storage limit" in output.err
    hub.full.clear()
    exec(output.err.rpartition("To retry in Python: ")[2], {})
    local = Tagger.from_pretrained(tmp_path / "m")
    check(hub, "ida/retried", local.model, local.tokenizer)
    assert ModelCard(hub.repos["ida/retried"].card).data.eval_results


def trainer_for(built, folder, **options):
    return LstmCrfTrainer(built[0], arguments(folder, hub_model_id="repo", **options), processing_class=built[1])


def tokenizer_of(built):
    return built[1]


def vectors():
    return SkipGramModel.from_vectors(["a", "b"], torch.eye(2))


PUSHES = {
    "tagger": lambda built, _, private: built[0].push_to_hub("repo", private=private),
    "vectors": lambda _, __, private: vectors().push_to_hub("repo", private=private),
    "save_pretrained": lambda built, folder, private: built[0].save_pretrained(
        folder, push_to_hub=True, repo_id="repo", private=private
    ),
    "tokenizer": lambda built, _, private: tokenizer_of(built).push_to_hub("repo", private=private),
    "tokenizer.save_pretrained": lambda built, folder, private: tokenizer_of(built).save_pretrained(
        folder, push_to_hub=True, repo_id="repo", private=private
    ),
    "trainer": lambda built, folder, private: trainer_for(built, folder).push_to_hub(private=private),
    "in the background": lambda built, folder, private: (
        trainer_for(built, folder).push_to_hub(blocking=False, private=private).result()
    ),
    "hub_private_repo": lambda built, folder, private: trainer_for(
        built, folder, hub_private_repo=private
    ).push_to_hub(),
    "save_model": lambda built, folder, private: trainer_for(
        built, folder, push_to_hub=True, hub_private_repo=private
    ).save_model(),
}


@pytest.mark.parametrize("push", PUSHES.values(), ids=PUSHES)
def test_a_push_is_private_unless_the_caller_says_otherwise(hub, built, tmp_path, push):
    for private in (None, False):
        hub.clear()
        push(built, tmp_path, private)
        assert hub.repos["ida/repo"].private == (private is None) and hub.repos["ida/repo"].files
    hub.clear()
    hub.add("ida/repo")
    for private in (None, True):
        with pytest.raises(ValueError, match="is public"):
            push(built, tmp_path, private)
    assert hub.repos["ida/repo"].commits == [{}] and not hub.large


def test_a_private_push_is_refused_for_the_trainers_own_public_repository(hub, built, tmp_path):
    trainer = trainer_for(built, tmp_path, push_to_hub=True, hub_private_repo=False)
    with pytest.raises(ValueError, match="is public"):
        trainer.push_to_hub(private=True)
    assert hub.repos["ida/repo"].commits == [{}] and not hub.large


def test_nothing_is_uploaded_once_the_repository_turns_public_during_training(hub, built, rows, tmp_path):
    class Publish(TrainerCallback):
        def on_step_end(self, *_, **__):
            hub.repos["ida/repo"].private = False

    trainer = trainer_for(built, tmp_path, push_to_hub=True, save_strategy="epoch")
    trainer.train_dataset = rows
    trainer.add_callback(Publish())
    assert trainer.train().global_step == 4
    assert hub.repos["ida/repo"].commits == [{}] and not hub.large


def test_the_trainer_still_marks_checkpoints_with_the_argument_that_we_override():
    # The only underscored name of Trainer's that saving and pushing rely on.
    assert list(inspect.signature(Trainer.save_model).parameters) == ["self", "output_dir", "_internal_call"]


def test_one_commit_replaces_an_earlier_model_and_keeps_the_users_files(hub, built):
    users = {"demo.py": b"from .crf import CRF", "words.py": b"mine", "model.onnx": b"mine", "data/a.txt": b"mine"}
    earlier = {
        "config.json": b'{"model_type": "lstmcrf"}',
        "modeling_lstmcrf.py": b"from .lstm import Lstm",
        "lstm.py": b"def run():\n    from .simd import LANES",
        "model_card.md": b"---\nlicense: mit\n---\n<!-- hf-lstmcrf wrote this card for the weights 0 -->",
        **dict.fromkeys(["simd.py", "special_tokens_map.json", "added_tokens.json", "training_args.bin"], b"old"),
        **dict.fromkeys(["model-00001-of-00002.safetensors", "model.safetensors.index.json"], b"old"),
    }
    built[0].push_to_hub("clean")
    hub.add("ida/used", private=True, **users, **earlier)
    built[0].push_to_hub("used")
    used = hub.repos["ida/used"]
    assert len(used.commits) == 2 and used.files.keys() == hub.repos["ida/clean"].files.keys() | users.keys()
    assert users.items() <= used.files.items() and ModelCard(used.card).data.license == "mit"
    assert Tagger.from_pretrained("ida/used")(TEXT) == Tagger(*built)(TEXT)

    vectors().push_to_hub("clean-vectors")
    vectors().push_to_hub("used")
    assert used.files.keys() == hub.repos["ida/clean-vectors"].files.keys() | users.keys()


def test_a_push_does_not_overwrite_a_script_of_the_users(hub, built):
    hub.add("ida/repo", private=True, **{"crf.py": b"mine"})
    with pytest.raises(ValueError, match=r"your own crf\.py"):
        built[0].push_to_hub("repo")
    assert len(hub.repos["ida/repo"].commits) == 1


@pytest.mark.parametrize("name", ["my data (v2).txt", "données[1].conll", "数据"])
def test_any_data_name_gives_metadata_that_the_hub_accepts(hub, built, rows, tmp_path, name):
    trainer = trainer_for(built, tmp_path)
    trainer.eval_dataset = rows
    trainer.push_to_hub(dataset=name, dataset_tags=name)
    card = ModelCard(hub.repos["ida/repo"].card)
    assert card.data.eval_results[0].dataset_name == name
    for result in card.data.eval_results:
        result.dataset_type = name
    with pytest.raises(ValueError, match="no data set id"):  # so the stand-in does check
        HfApi().upload_file(path_or_fileobj=str(card).encode(), path_in_repo="README.md", repo_id="ida/repo")


WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["hf_lstmcrf"] = sys.modules["numba"] = None
from transformers import AutoModel, pipeline
tag = pipeline("token-classification", "ida/remote", trust_remote_code=True, ignore_labels=[])
words = AutoModel.from_pretrained("ida/remote-vectors", trust_remote_code=True).words
tag.model.push_to_hub("again")
tag.tokenizer.push_to_hub("again")
again = pipeline("token-classification", "ida/again", trust_remote_code=True, ignore_labels=[])
try:
    tag.model.save_pretrained("open", push_to_hub=True)
except ValueError as error:
    assert "is public" in str(error)
print(json.dumps([words, *([word["entity"] for word in run(sys.argv[1])] for run in (tag, again))]))
"""


def test_repositories_load_and_push_without_the_package(hub, trained_folder, tmp_path):
    local = Tagger.from_pretrained(trained_folder)
    local.model.push_to_hub("remote")
    vectors().push_to_hub("remote-vectors")
    hub.add("ida/open")
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_PACKAGE, TEXT], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.returncode == 0, run.stderr
    (tags,) = local.tag_words([[word for word, _ in local.tokenizer.split_words(TEXT)]])
    assert json.loads(run.stdout) == [["a", "b"], tags, tags] and set(tags) != {"O"}
    assert hub.repos["ida/again"].private and not hub.repos["ida/open"].files


def test_a_command_does_not_replace_a_model_of_another_kind(hub, tmp_path, capsys):
    hub.add("ida/bert", private=True, **{"config.json": b'{"model_type": "bert"}', "model.safetensors": b"mine"})
    assert main(["train", "sample", "--output", str(tmp_path / "m"), "--push-to-hub", "ida/bert"]) == 1
    assert "another kind (bert)" in capsys.readouterr().err and len(hub.repos["ida/bert"].commits) == 1
