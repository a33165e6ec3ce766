import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["scenarios.py", "snippets.py"])
def test_through_a_loopback_hub(name):
    here = Path(__file__).parent
    command = [sys.executable, here / "loopback.py", here / name, "-q", "-p", "no:cacheprovider"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stdout + run.stderr
