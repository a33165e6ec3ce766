"""Where a training job keeps its checkpoints, and which one it can resume from."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers.trainer import TRAINER_STATE_NAME


class Checkpoints:
    """A folder beside the model's, since checkpoints hold pickles, with a place in it for each distinct job.

    Args:
        output: The model's folder.
        settings: All that defines the job, as values with a stable `repr`.
        sources: The paths or Hub ids that it reads too. A file that has changed makes it another job.
    """

    def __init__(self, output: Path, settings: Any, sources: Iterable[str | None]) -> None:
        output = output.resolve()
        identity = repr((settings, [(source, _changed(Path(source))) for source in sources if source]))
        self.folder = (
            output.with_name(f"{output.name}.checkpoints") / hashlib.sha256(identity.encode()).hexdigest()[:12]
        )

    def last_whole(self) -> Path | None:
        """Give the latest checkpoint that was written to its end, and delete any later one."""
        for found in sorted(self.folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
            try:
                json.loads((found / TRAINER_STATE_NAME).read_bytes())  # Trainer writes this file last
            except (FileNotFoundError, ValueError):
                shutil.rmtree(found, ignore_errors=True)
            else:
                return found
        return None

    def remove(self) -> None:
        """Delete the checkpoints of every job for this model's folder."""
        for job in list(self.folder.parent.glob("[0-9a-f]" * len(self.folder.name))):
            # These go first, so that a half-deleted checkpoint is never taken for a whole one.
            for state in list(job.glob(f"*/{TRAINER_STATE_NAME}")):
                state.unlink()
            shutil.rmtree(job)
        with suppress(OSError):  # it holds something that is not ours
            self.folder.parent.rmdir()


def _changed(path: Path) -> list[tuple[int, int]]:
    files = sorted(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
