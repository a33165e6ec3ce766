import subprocess
import sys
from pathlib import Path


def test_pushing_and_loading_through_a_loopback_hub():
    here = Path(__file__).parent
    command = [sys.executable, here / "loopback.py", here / "scenarios.py", "-q", "-p", "no:cacheprovider"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stdout + run.stderr
