"""The `hf-lstmcrf` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

_COMMANDS = ("train", "evaluate", "tag", "inspect", "vectors")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status. Results go to standard output, all else to standard error."""
    parser = argparse.ArgumentParser(prog="hf-lstmcrf", description="Train and run BiLSTM-CRF sequence taggers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"{__package__}.{name}").add_command(commands)
    args = parser.parse_args(argv)
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all it wants. Python would otherwise complain as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError) as error:
        print("hf-lstmcrf: error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hf-lstmcrf: interrupted", file=sys.stderr)
        return 130
    return 0
