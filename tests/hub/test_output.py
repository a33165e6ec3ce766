import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from hf_lstmcrf.hub.output import check_output, replacing
from hf_lstmcrf.messages import InputError

OLD = {"config.json": '"model_type": "ours", old', "weights": "old", "notes/mine.txt": "mine"}
NEW = {**OLD, "config.json": '"model_type": "ours", new', "weights": "new"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def save(folder):
    with replacing(folder) as fresh:
        write(fresh, {"config.json": '"model_type": "ours", new', "weights": "new"})


def save_until(folder, step, stop):
    """Save in a child that gets the signal `stop` before its `step`th change to the disk. Say whether it finished."""
    if (child := os.fork()) == 0:
        steps = count()

        def counted(function):
            def call(*args, **kwargs):
                if next(steps) == step:
                    signal.raise_signal(stop)
                return function(*args, **kwargs)

            return call

        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for owner, names in ((os, "mkdir rename rmdir unlink"), (shutil, "copyfile"), (Path, "write_text")):
                for name in names.split():
                    setattr(owner, name, counted(getattr(owner, name)))
            save(folder)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_save_stopped_at_any_step_loses_nothing(tmp_path, stop):
    outcomes = []
    for step in range(40):
        folder = tmp_path / str(step) / "model"
        write(folder, OLD)
        if save_until(folder, step, stop):
            break
        outcomes.append(read(folder))
        check_output(folder, overwrite=True, model_type="ours")
        assert read(folder) == (outcomes[-1] or NEW) in (OLD, NEW)
        assert list(folder.parent.iterdir()) == [folder]
    assert read(folder) == NEW and OLD in outcomes and NEW in outcomes
    # Only a kill between the two renames leaves the folder to be put back by the next run.
    assert outcomes.count({}) == (stop == signal.SIGKILL)


def test_a_failed_save_leaves_the_old_model_and_no_litter(tmp_path):
    write(tmp_path / "model", OLD)
    with pytest.raises(OSError, match="disk full"), replacing(tmp_path / "model") as fresh:
        write(fresh, {"config.json": '"model_type": "ours", new'})
        raise OSError("disk full")
    assert read(tmp_path / "model") == OLD and len(list(tmp_path.iterdir())) == 1


def test_a_link_keeps_pointing_at_the_model(tmp_path):
    write(tmp_path / "model", OLD)
    (tmp_path / "link").symlink_to("model")
    save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and read(tmp_path / "model") == NEW


@pytest.mark.parametrize(
    ("name", "cause"),
    [("../model", "--overwrite"), ("../model/notes", "not a model"), ("../model/weights", "a file"), (".", "current")],
)
def test_a_bad_place_is_refused_before_any_work(tmp_path, monkeypatch, name, cause):
    write(tmp_path / "model", OLD)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(InputError, match=cause):
        check_output(Path(name), overwrite=False, model_type="ours")
