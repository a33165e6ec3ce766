"""What dev.py installs and runs. The programs are recorded, not started."""

import os
import runpy
from pathlib import Path
from subprocess import CompletedProcess

import pytest

DEV = Path(__file__).parents[2] / "scripts" / "dev.py"


@pytest.fixture
def run_dev(tmp_path, monkeypatch):
    """Return a function that runs dev.py and returns its commands."""
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr("venv.create", lambda *args, **options: None)

    def run(*arguments, status=0):
        commands = []

        def record(command, **options):
            assert command[0].parents[1] == tmp_path.resolve()
            commands.append([command[0].name, *command[1:]])
            return CompletedProcess(command, status)

        monkeypatch.setattr("subprocess.run", record)
        runpy.run_path(str(DEV))["main"]([*arguments, "--venv", str(tmp_path)])
        return commands

    return run


def test_the_demo_installs_no_extra_and_the_tests_then_add_theirs(run_dev):
    assert run_dev("demo")[0][-3:] == ["constraints.txt", "--editable", "."]
    assert run_dev("test")[0][-1] == ".[dev]"
    assert [command[0] for command in run_dev("demo")] == ["hf-lstmcrf", "hf-lstmcrf"]


def test_oldest_has_its_own_constraints_and_other_options_reach_pytest(run_dev):
    install, test = run_dev("test", "-k", "crf", "--oldest", "tests/models")
    assert install[-3:] == ["constraints-oldest.txt", "--editable", ".[test]"]
    assert test[0] == "pytest" and test[-3:] == ["-k", "crf", "tests/models"]
    assert os.environ["OMP_NUM_THREADS"] == "1"


def test_a_failed_install_stops_the_task_and_is_tried_again(run_dev):
    with pytest.raises(SystemExit, match="3"):
        run_dev("docs", status=3)
    assert [command[0] for command in run_dev("docs")] == ["python", "mkdocs"]
