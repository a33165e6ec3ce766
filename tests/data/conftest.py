from pathlib import Path

import pytest

from hf_lstmcrf.data.loading import load_tagged


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as a file whose name says nothing about its format."""
    path = tmp_path_factory.mktemp("read") / "data.txt"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_tagged(path, **options)["train"].to_dict()

    return read


@pytest.fixture(scope="session")
def inputs():
    """The folder of small, made-up files in the shapes of real exports."""
    return Path(__file__).parent / "inputs"
