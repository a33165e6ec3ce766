import pytest
from transformers import Trainer

from hf_lstmcrf.cli.main import main
from hf_lstmcrf.training.callbacks import WeightAveraging
from hf_lstmcrf.training.checkpoints import checkpoint_root, last_complete_checkpoint, remove_checkpoints, run_key


def test_only_a_checkpoint_written_to_its_end_counts(tmp_path):
    assert last_complete_checkpoint(tmp_path) is None
    for step, state in ((9, "{}"), (10, "{}"), (20, '{"epoch'), (30, None)):
        (folder := tmp_path / f"checkpoint-{step}").mkdir()
        if state:
            (folder / "trainer_state.json").write_text(state)
    assert last_complete_checkpoint(tmp_path).name == "checkpoint-10"
    assert {path.name for path in tmp_path.iterdir()} == {"checkpoint-9", "checkpoint-10"}
    (tmp_path / "checkpoint-9" / "more").touch()
    assert last_complete_checkpoint(tmp_path, ["more"]).name == "checkpoint-9"


def test_other_settings_or_a_changed_source_make_another_run(tmp_path, tiny):
    sources = [None, str(tmp_path / "vectors.txt"), model := tiny()[0]]
    (tmp_path / "vectors.txt").write_text("a 1")
    keys = [run_key(1, sources), run_key(1, sources), run_key(2, sources)]
    (tmp_path / "vectors.txt").write_text("a 1.5")
    keys.append(run_key(1, sources))
    model.classifier.bias.data += 1
    assert keys[0] == keys[1] and len({*keys, run_key(1, sources)}) == 4


def test_removing_spares_the_users_files(tmp_path):
    root = checkpoint_root(tmp_path / "model")
    for name in (run_key(1, []), "mine"):
        (root / name / "checkpoint-1").mkdir(parents=True)
    remove_checkpoints(root)
    assert [path.name for path in root.iterdir()] == ["mine"]


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Run `train` for three epochs, from fixed vectors, and give its status."""
    data = tmp_path_factory.mktemp("data")
    names = [("Ida", "Riga"), ("Omar", "Oslo"), ("Li", "Lima"), ("Eve", "Rome")] * 5
    (data / "train.txt").write_text("".join(f"{who} B-PER\nflew O\nto O\n{where} B-LOC\n\n" for who, where in names))
    (data / "vectors.txt").write_text("flew 1 0 2\nto 0 1 1\nRiga 2 1 0\n")
    command = ["train", f"{data}/train.txt", "--vectors", f"{data}/vectors.txt", "--epochs", "3", "--batch-size", "2"]
    return lambda output: main([*command, "--hidden-size", "8", "--output", str(output)])


@pytest.fixture(scope="module")
def unbroken(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert train(folder) == 0
    return [(folder / name).read_bytes() for name in ("model.safetensors", "training.svg")]


@pytest.mark.parametrize(
    ("method", "call", "resumes"),
    [
        ("training_step", 2, False),
        ("training_step", 13, True),
        ("_save_rng_state", 3, True),
        ("on_save", 3, True),
        ("_load_best_model", 1, True),
    ],
)
def test_a_stopped_run_goes_on_to_the_same_model(train, unbroken, tmp_path, capsys, method, call, resumes):
    owner = WeightAveraging if method == "on_save" else Trainer
    original, calls = getattr(owner, method), []

    def stopping(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            raise KeyboardInterrupt
        return original(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, stopping)
        assert train(tmp_path / "model") == 130
    assert train(tmp_path / "model") == 0
    assert ("Resuming" in capsys.readouterr().err) == resumes
    assert [(tmp_path / "model" / name).read_bytes() for name in ("model.safetensors", "training.svg")] == unbroken
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
