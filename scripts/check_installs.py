"""Follow the light install and the ONNX page in empty environments. `dev.py installs` runs it; it needs pip's index."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from hf_lstmcrf import Tagger
from hf_lstmcrf.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
# It has subword vectors and document context.
MODEL = ROOT / "tests" / "fixtures" / "tagger-format-4"
TEXT = "Ida flew to Riga. Riga was cold."


def install(page: str, folder: Path, block: int) -> Path:
    """Run the pip lines of a page's console block in a new environment, and return its folder of programs."""
    venv.create(folder / page, with_pip=True)
    programs = folder / page / ("Scripts" if sys.platform == "win32" else "bin")
    for line in code_blocks(page, "console")[block].splitlines():
        arguments = shlex.split(line.removeprefix("$ pip "))
        subprocess.run([programs / "pip", *arguments, "-q", "-c", "constraints.txt"], cwd=folder / "clone", check=True)
    if subprocess.run([programs / "python", "-c", "import torch"], capture_output=True).returncode == 0:
        sys.exit(f"{page}: installs torch")
    return programs


def code_blocks(page: str, language: str) -> list[str]:
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))


def output_of(folder: Path, *command: str | Path, text: str = "") -> str:
    return subprocess.run(command, cwd=folder, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def check_light_install(folder: Path, tagger: Tagger) -> None:
    programs = install("deploying.md", folder, 0)
    (warm_up,) = re.findall(r'RUN python -c "(.*)"', code_blocks("deploying.md", "dockerfile")[0].replace("\\\n", ""))
    output_of(folder, programs / "python", "-c", warm_up)
    compiled = set(folder.rglob("*.nbc"))
    lines = output_of(folder, programs / "hf-lstmcrf", "tag", "my-tagger", text=f"{TEXT}\n" * 2000).splitlines()
    assert [json.loads(line)["entities"] for line in lines] == [tagger(TEXT)] * 2000
    assert output_of(folder, programs / "hf-lstmcrf", "suggest", "my-tagger", "-", "--count", "1", text=TEXT)
    assert compiled and set(folder.rglob("*.nbc")) == compiled, "the Dockerfile leaves a kernel to compile"


def check_onnx(folder: Path, tagger: Tagger) -> None:
    assert main(["export", str(MODEL), "--output", str(folder / "my-onnx")]) == 0
    printed = output_of(folder, install("onnx.md", folder, 1) / "python", "-c", code_blocks("onnx.md", "python")[0])
    assert printed.strip() == str(tagger.tag_words([["Ida", "flew", "to", "Riga", "."], ["We", "stayed", "."]]))


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        shutil.copytree(MODEL, Path(name, "my-tagger"))
        # pip builds in the source folder, where it would find and leave stale files.
        ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs", "site", "tests")
        shutil.copytree(ROOT, Path(name, "clone"), ignore=ignored)
        for check in (check_light_install, check_onnx):
            check(Path(name), Tagger.from_pretrained(MODEL))
    print("The light install and the ONNX export work without torch.")
