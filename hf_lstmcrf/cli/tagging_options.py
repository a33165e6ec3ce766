"""The options of the commands that run a tagger."""

from argparse import ArgumentParser, Namespace

import torch

from ..errors import InputError
from ..tagging.tagger import Tagger


def add_tagging_options(parser: ArgumentParser) -> None:
    text = "above 0 finds more entities, and below 0 fewer but surer ones; try 1 or -1"
    parser.add_argument("--recall-bias", metavar="X", type=float, default=0.0, help=text)
    parser.add_argument("--no-context", action="store_true", help="tag sentence by sentence, even in documents")
    parser.add_argument("--device", default="cpu", help="where the model runs, such as cuda (default: cpu)")


def load_tagger(args: Namespace) -> Tagger:
    try:
        torch.zeros(1, device=args.device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # by the kind of device
        raise InputError(f"--device {args.device}: {str(error).splitlines()[0]}") from error
    return Tagger.from_pretrained(args.model, device=args.device)
