"""`--push-to-hub` and `--public`, for every command that makes a model."""

from argparse import ArgumentParser, Namespace
from typing import Any


def add_push_options(parser: ArgumentParser) -> None:
    """Add the two options to a command."""
    parser.add_argument("--push-to-hub", metavar="REPO", help="upload the model to a private repository on the Hub")
    parser.add_argument("--public", action="store_true", help="let it be public: its vocabulary holds your words")


def open_repo(args: Namespace) -> str | None:
    """Check, before any work, that the push can succeed. Return the repository's full id, or None for no push."""
    from ..hub.pushing import prepare_repo

    return prepare_repo(args.push_to_hub, args.public)


def push(kind: Any, args: Namespace, repo: str | None) -> None:
    """Upload the model of class `kind` that is saved in `args.output`, unless `repo` is None."""
    from ..hub.pushing import push_folder

    push_folder(kind, args.output, repo, args.public)
