"""`--push-to-hub`, for every command that makes a model."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from huggingface_hub import HfApi, get_token

from ..messages import InputError, get_logger

logger = get_logger(__name__)


def add_push_options(parser: ArgumentParser) -> None:
    parser.add_argument("--push-to-hub", metavar="REPO", help="upload the model to a private repository on the Hub")
    parser.add_argument("--public", action="store_true", help="let it be public: its vocabulary holds your words")


def open_repo(args: Namespace) -> str | None:
    """Make sure, before any work, that the push can succeed. Give the repository's full id, if there is to be one."""
    name = args.push_to_hub
    if name is None and args.public:
        raise InputError("--public goes with --push-to-hub")
    if name is None or os.environ.get("RANK", "0") != "0":  # under torchrun, the first process pushes
        return None
    if get_token() is None:
        raise InputError("--push-to-hub needs a token that can write: run `hf auth login`, or set HF_TOKEN")
    api = HfApi()
    try:
        repo = api.create_repo(name, private=not args.public, exist_ok=True).repo_id
        api.auth_check(repo, write=True)
        is_private = api.model_info(repo).private
    except Exception as error:  # the client lets its HTTP library's own errors through
        raise InputError(f"cannot push to {name}: {error}") from error
    if not is_private and not args.public:
        raise InputError(f"{repo} is public, and a model's vocabulary holds training words; pass --public to push")
    if is_private and args.public:
        logger.info(f"{repo} exists and stays private; its settings on the Hub can change that")
    return repo


def push(kind: Any, args: Namespace, repo: str | None) -> None:
    """Upload the saved model, which is of the class `kind`, and none of the other files in its folder."""
    if repo is None:
        return
    try:
        commit = kind.from_pretrained(args.output).push_to_hub(repo, private=not args.public)
    except Exception as error:
        call = f"{kind.__name__}.from_pretrained({str(args.output)!r}).push_to_hub({repo!r}, private={not args.public})"
        raise OSError(
            f"the model is saved, but the push failed ({error}). "
            f"To retry in Python: import hf_lstmcrf; hf_lstmcrf.{call}"
        ) from error
    logger.info(f"Pushed to {commit.repo_url}")
