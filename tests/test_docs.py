"""The manual's Python snippets run as written, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("model", "scores", "tagging", "training", "transformers"))]
)
def test_the_snippets_run(page, trained_folder, tmp_path, monkeypatch):
    shutil.copytree(trained_folder, tmp_path / "my-tagger")
    monkeypatch.chdir(tmp_path)
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert snippets
    exec("\n".join(snippets), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_local_links_exist(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
