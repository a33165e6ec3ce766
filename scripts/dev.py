"""Set up a virtual environment with pinned versions, then run a development task. Needs only Python.

demo             train a tagger on the built-in sample, and tag two lines
test [OPTIONS]   run the tests; other options go to pytest (-n0 runs them in one process)
test --oldest    run the tests on the oldest supported versions, in an environment of their own
lint             run ruff and mypy
installs         follow the light install and the ONNX page, each in an empty environment
docs             build the manual and the API reference into site/, failing on any warning
"""

from __future__ import annotations  # so that an older Python gets as far as the version check

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEMO_TEXT = "Ida flew to Riga.\nOn Monday, Tomas Lindqvist of Norvik Shipping met the Brazilian minister in Lisbon.\n"
# A file's tests stay on one worker, so that its fixtures are built once. The workers share numba's disk cache, but
# each imports torch and trains the session's models, so more than four gain little. Reordering would start the
# files with few but slow tests last.
PYTEST_WORKERS = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


class Environment:
    """A virtual environment for this checkout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def run(self, program: str, *args: str, stdin: str | None = None) -> None:
        """Run one of the environment's programs in the repository's root, and exit if it fails."""
        print("$", program, *args, file=sys.stderr, flush=True)
        path = self.folder / ("Scripts" if os.name == "nt" else "bin") / program
        if status := subprocess.run([path, *args], cwd=ROOT, input=stdin, text=True).returncode:
            sys.exit(status)

    def install(self, extra: str | None, constraints: str) -> None:
        """Install the project with an optional extra, unless it is installed from the same requirements."""
        requirements = (ROOT / "pyproject.toml").read_bytes() + (ROOT / constraints).read_bytes()
        digest = hashlib.sha256(requirements + bytes(ROOT)).hexdigest()
        stamp = self.folder / "installed.txt"
        # The dev extra includes all the others.
        if stamp.exists() and stamp.read_text() in (f"{digest} {extra}", f"{digest} dev"):
            return
        stamp.unlink(missing_ok=True)
        if not any(self.folder.glob("*/pip*")):
            venv.create(self.folder, with_pip=True)
        project = f".[{extra}]" if extra else "."
        self.run("python", "-m", "pip", "install", "--quiet", "--constraint", constraints, "--editable", project)
        stamp.write_text(f"{digest} {extra}")


def main(arguments: list[str] | None = None) -> None:
    """Run the task that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("task", choices=["demo", "test", "lint", "installs", "docs"])
    parser.add_argument("--oldest", action="store_true", help="use the versions in constraints-oldest.txt")
    parser.add_argument("--venv", type=Path, metavar="DIR", help="the environment (default: .venv, or .venv-oldest)")
    args, pytest_options = parser.parse_known_args(arguments)
    if pytest_options and args.task != "test":
        parser.error(f"unrecognized arguments: {' '.join(pytest_options)}")
    if args.oldest and args.task not in ("test", "demo"):
        parser.error("--oldest is for test and demo")
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("hf-lstmcrf needs Python 3.11 or newer")

    suffix = "-oldest" if args.oldest else ""
    environment = Environment(args.venv or ROOT / f".venv{suffix}")
    extra = None if args.task == "demo" else "test" if args.oldest else "dev"
    environment.install(extra, f"constraints{suffix}.txt")
    if args.task == "demo":
        environment.run("hf-lstmcrf", "train", "sample", "--output", "runs/demo", "--overwrite", "--quiet")
        environment.run("hf-lstmcrf", "tag", "runs/demo", "--format", "text", stdin=DEMO_TEXT)
    elif args.task == "test":
        os.environ.update(ONE_THREAD)
        environment.run("pytest", *PYTEST_WORKERS, *pytest_options)
    elif args.task == "lint":
        environment.run("ruff", "check", ".")
        environment.run("ruff", "format", "--check", ".")
        environment.run("mypy")
    elif args.task == "installs":
        environment.run("python", "scripts/check_installs.py")
    else:
        environment.run("mkdocs", "build", "--strict")


if __name__ == "__main__":
    main()
