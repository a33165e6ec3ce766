import ast
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"]]
OPTIONAL = [Requirement(line) for extra in PROJECT["optional-dependencies"].values() for line in extra]


def read_pins(name):
    lines = (ROOT / name).read_text("utf-8").splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    return {canonicalize_name(package): version for package, version in pins}


def test_the_dependencies_are_what_the_package_imports():
    imported = set()
    for path in (ROOT / "hf_lstmcrf").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    libraries = imported - sys.stdlib_module_names - {"hf_lstmcrf"}
    libraries = {{"yaml": "pyyaml", "sklearn": "scikit-learn"}.get(name, canonicalize_name(name)) for name in libraries}
    required, optional = ({requirement.name for requirement in group} for group in (REQUIRED, OPTIONAL))
    assert libraries - required - optional == set()
    assert required - libraries <= {"accelerate", "scipy"}  # Trainer needs the first, and numba's BLAS the second


def test_the_floors_are_the_oldest_tested_versions():
    pins = read_pins("constraints-oldest.txt")
    for requirement in REQUIRED + OPTIONAL:
        floors = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        if floors or requirement in REQUIRED:
            assert floors == [pins[requirement.name]], requirement


def test_every_requirement_has_a_pin_that_satisfies_it():
    pins = read_pins("constraints.txt")
    for requirement in REQUIRED + OPTIONAL:
        if requirement.name != PROJECT["name"]:
            assert pins[requirement.name] in requirement.specifier, requirement


def test_the_wheel_holds_every_file_of_the_package_and_the_command(tmp_path):
    pytest.importorskip("setuptools", "77")
    shutil.copytree(ROOT / "hf_lstmcrf", tmp_path / "hf_lstmcrf", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == files
        (entry_points,) = (name for name in wheel.namelist() if name.endswith("entry_points.txt"))
        assert b"hf-lstmcrf = hf_lstmcrf.cli.main:main" in wheel.read(entry_points)


def test_the_light_requirements_are_among_the_dependencies():
    lines = [line for line in (ROOT / "requirements-light.txt").read_text("utf-8").splitlines() if line[0] != "#"]
    assert set(map(Requirement, lines)) < set(REQUIRED)
