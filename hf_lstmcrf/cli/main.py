"""The `hf-lstmcrf` command: argument parsing, the standard streams, and how failures are reported."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from wrapt import register_post_import_hook

from ..messages import InputError, escape_controls

_COMMANDS = ("train", "evaluate", "tag", "suggest", "inspect", "export", "vectors")

# Native libraries report a full disk or exhausted memory with their own exception types, or with plain `Exception`.
_NATIVE_SYSTEM_ERROR = re.compile(
    r"\(os error \d+\)"  # safetensors and tokenizers
    r"|PytorchStreamWriter failed|unexpected pos \d+ vs \d+"  # torch.save
    r"|DefaultCPUAllocator: |(CUDA|MPS backend) out of memory"
)


class _Parser(argparse.ArgumentParser):
    """A parser that escapes the arguments which its usage errors quote."""

    def error(self, message: str) -> NoReturn:
        super().error(escape_controls(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Results go to standard output, and everything else to standard error.

    Bad input and failures of the system, such as a full disk, are reported in one line. Any other exception is a bug,
    and propagates with its traceback.

    Args:
        argv: The arguments, by default those of the process.

    Returns:
        The exit status: 0 for success, 1 for an error, 130 after Ctrl-C.
    """
    _configure_streams()
    parser = _Parser(prog="hf-lstmcrf", description="Train and run BiLSTM-CRF sequence taggers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"{__package__}.{name}").add_command(commands)
    args = parser.parse_args(argv)
    try:
        _configure_logging()
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        _flush_or_discard_output()
    except KeyboardInterrupt:
        print("hf-lstmcrf: interrupted", file=sys.stderr)
        return 130
    except ModuleNotFoundError as error:  # the light install has only what tagging needs
        if (error.name or "").startswith("hf_lstmcrf"):
            raise
        print(f"hf-lstmcrf: error: this needs {error.name}; run `pip install .` in the clone", file=sys.stderr)
        return 1
    except Exception as error:
        if not isinstance(error, InputError | OSError | MemoryError) and not _NATIVE_SYSTEM_ERROR.search(str(error)):
            raise
        _flush_or_discard_output()
        message = str(error) or ("out of memory" if isinstance(error, MemoryError) else type(error).__name__)
        print("hf-lstmcrf: error:", *escape_controls(message).splitlines(), file=sys.stderr)
        return 1
    return 0


def _configure_streams() -> None:
    """Make every label printable. Redirected streams become UTF-8, where Windows would use a legacy code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def _configure_logging() -> None:
    logger = logging.getLogger("hf_lstmcrf")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    register_post_import_hook(_quiet_transformers, "transformers")


def _quiet_transformers(_: Any) -> None:
    # Its progress bars and loading reports suit large models. Whatever matters for ours is raised as an error.
    from transformers.utils import logging as transformers_logging

    transformers_logging.disable_progress_bar()
    transformers_logging.set_verbosity_error()


def _flush_or_discard_output() -> None:
    """Drop output that cannot be written. Otherwise Python would fail on it again at exit, with a second message."""
    try:
        sys.stdout.flush()
    except OSError:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), sys.stdout.fileno())
