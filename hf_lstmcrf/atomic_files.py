"""Writing single files so that a failure leaves the earlier ones as they were."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory


@contextmanager
def staged_files(paths: Sequence[Path], *, overwrite: bool) -> Iterator[list[Path]]:
    """Yield a temporary path for each of `paths`. When the block ends, all the files take their places, or none does.

    A temporary path has the same file name. Symbolic links and permissions are kept. A pipe or a device cannot be
    replaced, so its own path is yielded.

    Raises:
        FileExistsError: Without `overwrite`, if a file exists, even one that appeared during the block.
        PermissionError: If a file is read-only.
    """
    with ExitStack() as cleanup:
        staged, moves = [], []
        for path in paths:
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            if path.exists() and not path.is_file():
                staged.append(path)
                continue
            target = path.resolve()
            folder = cleanup.enter_context(TemporaryDirectory(prefix=".lstmcrf-", dir=target.parent))
            staged.append(Path(folder, path.name))
            moves.append((staged[-1], target))
        yield staged
        _move_all(moves, overwrite)


def _move_all(moves: Sequence[tuple[Path, Path]], overwrite: bool) -> None:
    """Rename each source to its target, and undo the earlier renames if one fails."""
    for source, _ in moves:
        with source.open("rb+") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only now
    with ExitStack() as rollback:
        for source, target in moves:
            if overwrite and target.exists():
                copymode(target, source)
                if source != moves[-1][0]:  # nothing can fail after the last rename
                    backup = target.replace(source.with_name(f"{source.name}~"))
                    rollback.callback(backup.replace, target)
            else:
                target.touch(exist_ok=overwrite)  # claims the name atomically
                rollback.callback(target.unlink)
            source.replace(target)
        rollback.pop_all()
