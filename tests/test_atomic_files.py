import os
from pathlib import Path

import pytest

from hf_lstmcrf.atomic_files import staged_files

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, modes and pipes")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("existing", [{}, {"a": "old a", "b": "old b"}])
def test_if_the_second_rename_fails_the_first_is_undone(tmp_path, monkeypatch, existing):
    for name, text in existing.items():
        (tmp_path / name).write_text(text)
    rename = Path.replace

    def fail_for_b(source, target):
        if target.name == "b":
            raise OSError("in use")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", fail_for_b)
    with (
        pytest.raises(OSError, match="in use"),
        staged_files([tmp_path / "a", tmp_path / "b"], overwrite=True) as paths,
    ):
        for path in paths:
            path.write_text("new")
    assert contents(tmp_path) == existing


def test_a_file_that_appears_meanwhile_is_not_replaced_unasked(tmp_path):
    with pytest.raises(FileExistsError), staged_files([tmp_path / "a"], overwrite=False) as (path,):
        path.write_text("new")
        (tmp_path / "a").write_text("another run's")
    assert contents(tmp_path) == {"a": "another run's"}


@posix_only
def test_links_and_permissions_are_kept(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    with staged_files([tmp_path / "link"], overwrite=True) as (path,):
        path.write_text("new")
    assert (tmp_path / "link").is_symlink() and contents(tmp_path) == {"private": "new", "link": "new"}
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with staged_files([tmp_path / "pipe"], overwrite=True) as (path,):
        assert path == tmp_path / "pipe"
    assert path.is_fifo()
