import errno
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
import torch
from transformers import TrainingArguments

from hf_lstmcrf import InputError, LstmCrfForTokenClassification, LstmCrfTrainer, SkipGramModel, Tagger
from hf_lstmcrf.hub.cards import card_file
from hf_lstmcrf.hub.model_files import fingerprint_comment, with_checksum
from hf_lstmcrf.hub.output import claim_output, replacing
from hf_lstmcrf.models.pretrained import fingerprint

CONFIG = '{"model_type": "lstmcrf", "name": "%s"}'
USERS = {"notes/mine.txt": "mine", "scores.txt": "mine", "words.py": "mine", "README.md": "mine"}
OLD = {"config.json": CONFIG % "old", "model.safetensors": "old", "tokenizer.json": "old", "added_tokens.json": "old"}
NEW = {"config.json": CONFIG % "new", "model.safetensors": "new", "tokenizer.json": "new"}
# An earlier version's tagger, with what other tools may have left beside it.
EARLIER = {
    "config.json": CONFIG % "old",
    "modeling_lstmcrf.py": "from .lstm import Lstm",
    "lstm.py": "def run():\n    from .simd import LANES",
    "tokenization_lstmcrf.py": "from .sentences import split",
    "model_card.md": "<!-- hf-lstmcrf wrote this card for the weights 0 -->",
    "training.svg": "<svg><title>Training loss; Validation F1",
    **dict.fromkeys(["simd.py", "sentences.py", "special_tokens_map.json", "added_tokens.json"], "old"),
    **dict.fromkeys(["model-00001-of-00002.safetensors", "model.safetensors.index.json", "training_args.bin"], "old"),
    "model.fp16.safetensors": "old",
    **dict.fromkeys(["model.onnx", "lstmcrf_inputs/__init__.py", "lstmcrf_inputs/splitter.py"], "old"),
}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, links or resource limits")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("latin-1") for path in files}


def save(folder):
    with claim_output(folder, True, "lstmcrf"), replacing(folder) as staging:
        write(staging, NEW)


def save_until(folder, step, signal_number):
    """Save in a child that gets a signal before its `step`th change to the disk. Return whether it finished."""
    if (child := os.fork()) == 0:
        steps = count()

        def counted(function):
            def call(*args, **kwargs):
                if next(steps) == step:
                    signal.raise_signal(signal_number)
                return function(*args, **kwargs)

            return call

        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for owner, names in ((os, "mkdir rename replace rmdir unlink"), (Path, "write_text")):
                for name in names.split():
                    setattr(owner, name, counted(getattr(owner, name)))
            save(folder)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_a_save_stopped_at_any_step_never_mixes_two_models(tmp_path, signal_name):
    outcomes = []
    for step in range(60):
        folder = tmp_path / str(step)
        write(folder, OLD | USERS)
        if save_until(folder, step, getattr(signal, signal_name)):
            break
        left = {name: text for name, text in read(folder).items() if name in OLD}
        assert left.items() <= OLD.items() or left.items() <= NEW.items()
        assert left in (OLD, NEW) or "config.json" not in left
        with claim_output(folder, True, "lstmcrf"):
            pass
        outcomes.append(read(folder))
        assert outcomes[-1] in (OLD | USERS, NEW | USERS) and not list(folder.glob(".*"))
    assert read(folder) == NEW | USERS and OLD | USERS in outcomes and NEW | USERS in outcomes


def test_a_failed_save_leaves_the_old_model_and_no_temporary_files(tmp_path):
    write(tmp_path, OLD)
    with pytest.raises(OSError, match="disk full"), replacing(tmp_path) as staging:
        write(staging, NEW)
        raise OSError("disk full")
    assert read(tmp_path) == OLD and not list(tmp_path.glob(".*"))


def test_a_save_blocked_by_an_open_file_is_finished_by_the_next_run(tmp_path, monkeypatch):
    """Windows cannot delete a file that another program has open, nor tell a mount point on Python 3.11."""
    unlink = Path.unlink

    def unlink_unless_open(path, **options):
        if path == tmp_path / "model.safetensors":
            raise PermissionError(errno.EACCES, "The file is in use", str(path))
        unlink(path, **options)

    write(tmp_path, OLD)
    monkeypatch.setattr(Path, "is_mount", None)
    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(Path, "unlink", unlink_unless_open)
        save(tmp_path)
    assert not (tmp_path / "config.json").exists()
    with claim_output(tmp_path, True, "lstmcrf"):
        pass
    assert read(tmp_path) == NEW


def test_the_users_files_and_the_current_folder_stay_the_same_files(tmp_path, monkeypatch):
    write(tmp_path, OLD | USERS)
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path, tmp_path / "notes", *(tmp_path / name for name in USERS)]
    inodes = [path.stat().st_ino for path in paths]
    with open("scores.txt", "a") as redirected:
        save(Path())
        redirected.write(", and the scores")
    assert [path.stat().st_ino for path in paths] == inodes
    assert read(tmp_path) == NEW | USERS | {"scores.txt": "mine, and the scores"}


def test_a_new_volume_takes_a_model(tmp_path):
    (tmp_path / "lost+found").mkdir()
    save(tmp_path)
    assert read(tmp_path) == NEW


@posix_only
def test_a_link_keeps_pointing_at_the_model(tmp_path):
    write(tmp_path / "model", OLD)
    (tmp_path / "link").symlink_to("model")
    save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and read(tmp_path / "model") == NEW


def test_a_second_run_is_refused_at_once(tmp_path, monkeypatch):
    folder = tmp_path / "model"
    with claim_output(folder, False, "lstmcrf"), replacing(folder) as staging:
        write(staging, NEW)
        with pytest.raises(InputError, match="another run"):
            save(folder)
        with ThreadPoolExecutor() as pool, pytest.raises(InputError, match="another run"):
            pool.submit(save, folder).result()
        monkeypatch.setenv("RANK", "1")
        with pytest.raises(InputError, match="another run"):
            save(folder)
        monkeypatch.setenv("LOCAL_RANK", "1")  # now it is another process of the same run
        monkeypatch.setenv("WORLD_SIZE", "2")
        with claim_output(folder, False, "lstmcrf"):
            pass
    assert read(folder) == NEW


def test_a_run_that_saves_nothing_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), claim_output(tmp_path / "model", False, "lstmcrf"):
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "overwrite", "more", "cause"),
    [
        (".", False, {}, "--overwrite"),
        ("notes", True, {}, "not a model"),
        ("scores.txt", True, {}, "a file"),
        (".", True, {"crf.py": "mine"}, r"your own crf\.py"),
        (".", True, {"training.svg": "mine"}, r"your own training\.svg"),
    ],
)
def test_a_bad_folder_is_refused_before_any_work(tmp_path, name, overwrite, more, cause):
    write(tmp_path, OLD | USERS | more)
    with pytest.raises(InputError, match=cause), claim_output(tmp_path / name, overwrite, "lstmcrf"):
        pass
    assert read(tmp_path) == OLD | USERS | more


def test_a_card_takes_a_name_that_is_not_the_users(tmp_path):
    for name in ("README.md", "model_card.md", "lstmcrf_model_card.md"):
        assert card_file(tmp_path) == name
        write(tmp_path, {name: "mine"})


def save_apart(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def save_by_trainer(model, tokenizer, folder):
    LstmCrfTrainer(model, TrainingArguments(folder, use_cpu=True), processing_class=tokenizer).save_model()


def save_vectors(model, tokenizer, folder):
    SkipGramModel.from_vectors(["a", "b"], torch.eye(2)).save_pretrained(folder)


@pytest.mark.parametrize("save_model", [save_apart, save_by_trainer, save_vectors])
def test_no_file_of_an_earlier_model_remains(tiny, tmp_path, save_model):
    write(tmp_path / "used", EARLIER | USERS)
    for name in ("used", "clean"):
        save_model(*tiny(), tmp_path / name)
    assert read(tmp_path / "used") == read(tmp_path / "clean") | USERS
    assert not (tmp_path / "used" / "lstmcrf_inputs").exists()


def test_shards_replace_a_single_file_and_a_tokenizer_saved_first_stays(tiny, tmp_path):
    model, tokenizer = tiny()
    save_apart(model, tokenizer, tmp_path)
    model.classifier.bias.data += 1
    model.save_pretrained(tmp_path, max_shard_size=1000)
    assert not (tmp_path / "model.safetensors").exists()
    assert fingerprint(Tagger.from_pretrained(tmp_path).model) == fingerprint(model)


def test_a_card_and_a_users_own_export_stay_beside_the_same_weights(tiny, tmp_path):
    model, _ = tiny()
    kept = {
        "README.md": f"Edited\n{fingerprint_comment(model)}",
        "training.svg": EARLIER["training.svg"],
        "model.onnx": "mine",
    }
    write(tmp_path, kept)
    model.save_pretrained(tmp_path)
    assert kept.items() <= read(tmp_path).items()


@pytest.mark.parametrize("name", ["crf.py", "config.json", "model.safetensors"])
def test_save_pretrained_does_not_overwrite_a_file_of_the_users(tiny, tmp_path, name):
    write(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match=f"your own {name}"):
        tiny()[0].save_pretrained(tmp_path)
    assert read(tmp_path) == {name: "mine"}


def test_weights_that_belong_to_no_config_are_the_users(tiny, tmp_path):
    write(tmp_path, mine := dict.fromkeys(["pytorch_model.bin", "training_args.bin", "added_tokens.json"], "mine"))
    tiny()[0].save_pretrained(tmp_path)
    assert mine.items() <= read(tmp_path).items()


@contextmanager
def file_size_limit(size):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@posix_only
def test_a_full_disk_is_an_os_error_and_keeps_the_old_model(tiny, tmp_path):
    model, tokenizer = tiny()
    save_apart(model, tokenizer, tmp_path / "model")
    before, large = read(tmp_path / "model"), tiny(hidden_size=200)[0]
    with pytest.raises(OSError, match="too large"), file_size_limit(100_000):
        large.save_pretrained(tmp_path / "model")
    with pytest.raises(OSError), file_size_limit(100), replacing(tmp_path / "model") as staging:
        tokenizer.backend_tokenizer.save(str(staging / "tokenizer.json"), pretty=False)
        large.save_pretrained(staging)
    with pytest.raises(OSError), file_size_limit(100_000), claim_output(tmp_path / "model", True, "lstmcrf"):
        torch.save(large.state_dict(), str(tmp_path / "optimizer.pt"))
    assert read(tmp_path / "model") == before


def test_a_loaded_model_does_not_change_with_its_file(tiny, tmp_path):
    model, _ = tiny()
    model.save_pretrained(tmp_path / "first")
    loaded, expected = LstmCrfForTokenClassification.from_pretrained(tmp_path / "first"), fingerprint(model)
    model.classifier.bias.data += 1
    model.save_pretrained(tmp_path / "second")
    shutil.copyfile(tmp_path / "second" / "model.safetensors", tmp_path / "first" / "model.safetensors")
    assert fingerprint(loaded) == expected


@pytest.mark.parametrize("edit", ["", "Ask Ida before you deploy this."])
def test_only_a_card_with_the_users_edits_outlives_its_weights(tmp_path, edit):
    card = edit + with_checksum(EARLIER["model_card.md"])
    write(tmp_path, OLD | {"README.md": card})
    save(tmp_path)
    assert [text for name, text in read(tmp_path).items() if name not in NEW] == [card] * bool(edit)


def test_a_variant_stays_beside_the_same_weights(tiny, tmp_path):
    model, _ = tiny()
    for options in ({}, {"variant": "fp16"}, {}):
        model.save_pretrained(tmp_path, **options)
    assert (tmp_path / "model.fp16.safetensors").exists()


@posix_only
def test_a_private_file_stays_private(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "tokenizer.json").chmod(0o600)
    save(tmp_path)
    assert (tmp_path / "tokenizer.json").stat().st_mode & 0o777 == 0o600
