"""MkDocs hooks that add the files outside docs/ to the site, so that one link works there and in the repository."""

from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
LINKED_FILES = ("*.md", "LICENSE", "model_cards/*", "scripts/**/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the linked files beside the manual's pages. MkDocs makes README.md the home page."""
    for pattern in LINKED_FILES:
        for path in sorted(ROOT.glob(pattern)):
            files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Rewrite the links into and out of docs/, since the site merges that folder with the repository's root."""
    if Path(page.file.abs_src_path).parent == ROOT / "docs":
        return markdown.replace("](../", "](")
    return markdown.replace("](docs/", "](").replace("](../docs/", "](../")
