import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent


def run_with_a_hub(name):
    command = [sys.executable, HERE / "loopback.py", HERE / name, "-q", "-p", "no:cacheprovider"]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, capture_output=True, text=True, timeout=900, env=one_thread)


def test_pushing_loading_and_the_manuals_snippets_through_a_loopback_hub():
    with ThreadPoolExecutor() as pool:  # side by side, as each takes most of a minute
        for run in pool.map(run_with_a_hub, ["scenarios.py", "snippets.py"]):
            assert run.returncode == 0, run.stdout + run.stderr
