"""The layout that CONTRIBUTING.md describes, checked on the source without importing it."""

import ast
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "hf_lstmcrf"
TREES = {path: ast.parse(path.read_text("utf-8")) for path in sorted(PACKAGE.rglob("*.py"))}
# Each may import only from those before it.
LAYERS = [
    "models",
    "messages",
    "sources",
    "atomic_files",
    "chunks",
    "kernels",
    "registration",
    "data",
    "tagging",
    "evaluation",
    "hub",
    "vectors",
    "training",
    "cli",
]


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_names(path):
    """Yield the absolute dotted name of all that a file imports, inside functions too."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(TREES[path]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_of(layer):
    """Return the file name and the dotted name of each import in a layer."""
    return [(path.name, name) for path in TREES if layer_of(path) == layer for name in imported_names(path)]


def duplicates(names_and_paths):
    paths = defaultdict(list)
    for name, path in names_and_paths:
        paths[name].append(path.relative_to(PACKAGE).as_posix())
    return {name: places for name, places in paths.items() if len(places) > 1}


def test_every_folder_has_a_layer():
    assert {layer_of(path) for path in TREES} == {*LAYERS, "__init__"}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    internal = [(file, name) for file, name in imports_of(layer) if name.startswith("hf_lstmcrf.")]
    assert [(file, name) for file, name in internal if name.split(".")[1] not in allowed] == []


def test_models_need_no_compiler():
    forbidden = {"numba", "llvmlite", "ctypes"}
    assert [(file, name) for file, name in imports_of("models") if name.split(".")[0] in forbidden] == []


def test_models_are_a_few_flat_files():
    files = [path for path in TREES if layer_of(path) == "models"]
    assert len(files) <= 14
    assert {path.parent for path in files} == {PACKAGE / "models"}


def test_no_module_name_is_used_twice():
    assert duplicates((path.name, path) for path in TREES if path.name != "__init__.py") == {}


def test_no_class_name_is_used_twice():
    classes = [(node, path) for path, tree in TREES.items() for node in ast.walk(tree)]
    assert duplicates((node.name, path) for node, path in classes if isinstance(node, ast.ClassDef)) == {}
