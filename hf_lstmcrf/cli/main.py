"""The `hf-lstmcrf` command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import transformers

_COMMANDS = ("train", "evaluate", "tag", "inspect", "export", "vectors")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status. Results go to standard output, all else to standard error."""
    parser = argparse.ArgumentParser(prog="hf-lstmcrf", description="Train and run BiLSTM-CRF sequence taggers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"{__package__}.{name}").add_command(commands)
    args = parser.parse_args(argv)
    _set_up_messages()
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all it wants. Python would otherwise complain as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        print("hf-lstmcrf: error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hf-lstmcrf: interrupted", file=sys.stderr)
        return 130
    return 0


def _set_up_messages() -> None:
    ours = logging.getLogger("hf_lstmcrf")
    ours.handlers, ours.propagate = [logging.StreamHandler()], False
    ours.setLevel(logging.INFO)
    # Its bars and reports are for models that take long to load. What matters to ours is raised as an error.
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
