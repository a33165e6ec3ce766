"""Set up .venv with the pinned versions, then run the demo, the tests or the linters. Needs only Python."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
DEMO_TEXT = "Ida flew to Riga.\nOn Monday, Tomas Lindqvist of Norvik Shipping met the Brazilian minister in Lisbon.\n"


def run(program: str, *args: str, text: str | None = None) -> None:
    """Run a program of the environment, and stop if it fails."""
    print("$", program, *args, file=sys.stderr, flush=True)
    if status := subprocess.run([PROGRAMS / program, *args], cwd=ROOT, input=text, text=True).returncode:
        sys.exit(status)


def set_up() -> None:
    """Install the project, unless that has been done for this folder and these requirements."""
    requirements = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / hashlib.sha256(requirements + bytes(ROOT)).hexdigest()
    if not stamp.exists():
        venv.create(VENV, with_pip=True)
        run("python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", ".[dev]")
        stamp.touch()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task", choices=["demo", "test", "lint"])
parser.add_argument("options", nargs=argparse.REMAINDER, help="passed to pytest")
args = parser.parse_args()
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("hf-lstmcrf needs Python 3.11 or newer")
set_up()
if args.task == "demo":
    run("hf-lstmcrf", "train", "sample", "--output", "runs/demo", "--overwrite")
    run("hf-lstmcrf", "tag", "runs/demo", text=DEMO_TEXT)
elif args.task == "test":
    run("pytest", *args.options)
else:
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("mypy")
