import errno
import io
import json
import os
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

from hf_lstmcrf import InputError
from hf_lstmcrf.cli import export
from hf_lstmcrf.cli.main import main


@pytest.fixture
def run(monkeypatch):
    """Call `main` with a function in place of a command's work, and return the exit status."""

    def run(work):
        monkeypatch.setattr(export, "run", lambda args: work())
        return main(["export", "model", "--output", "unused"])

    return run


def raising(error):
    def work():
        raise error

    return work


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("bad\ntag \x1b[2J"), "bad tag \\x1b[2J"),
        (OSError("a\r\nb\x1b]0;title\x07\u202e"), "a b\\x1b]0;title\\x07\\u202e"),
        (OSError(errno.ENOSPC, "No space left on device"), f"[Errno {errno.ENOSPC}] No space left on device"),
        (MemoryError(), "out of memory"),
    ],
)
def test_bad_input_and_system_failures_are_one_escaped_line(run, capsys, error, message):
    assert run(raising(error)) == 1
    assert capsys.readouterr().err == f"hf-lstmcrf: error: {message}\n"


@pytest.mark.parametrize("error", [ValueError("a bug"), KeyError("a bug"), RuntimeError("a bug")])
def test_a_bug_keeps_its_traceback(run, error):
    with pytest.raises(type(error), match="a bug"):
        run(raising(error))


@pytest.mark.parametrize(
    "save", [lambda path: save_file({"a": np.ones(2)}, path), lambda path: Tokenizer(models.BPE()).save(path)]
)
def test_a_failed_write_in_a_native_library_is_one_line(run, tmp_path, capsys, save):
    assert run(lambda: save(str(tmp_path / "absent" / "file"))) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_ctrl_c_has_the_usual_status(run):
    assert run(raising(KeyboardInterrupt())) == 130


def test_a_closed_pipe_is_no_error_now_or_at_exit(run, monkeypatch):
    if os.name == "nt":
        pytest.skip("Windows reports a closed pipe as an invalid argument")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as output:  # closing it flushes, as Python does at exit
        monkeypatch.setattr(sys, "stdout", output)
        assert run(lambda: print("scores")) == 0


def test_usage_errors_escape_what_they_quote(capsys):
    with pytest.raises(SystemExit):
        main(["export", "model", "--output", "unused", "\x1b[2J"])
    assert "unrecognized arguments: \\x1b[2J" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_streams_redirected_in_a_legacy_code_page_take_any_label(tmp_path, monkeypatch, options):
    (path := tmp_path / "新闻.txt").write_text("李 B-人名 B-人名\n来 O O\n", "utf-8")
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["evaluate", str(path), *options]) == 0
    output = sys.stdout.buffer.getvalue().decode()
    assert "人名" in (json.loads(output)["entities"] if options else output)
    assert "新闻.txt" in sys.stderr.buffer.getvalue().decode()
