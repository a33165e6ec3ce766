"""The options that say how to read tagged data, for every command that reads some."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

import torch

from ..data.tagged import ReadOptions
from ..messages import InputError
from ..tagging.tagger import Tagger

if TYPE_CHECKING:
    from datasets import DatasetDict

DATA_HELP = "a file, a folder of splits, a data set on the Hub, conll2003 or sample"


def add_data_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading tagged data", "Each is inferred where only one reading makes sense.")
    group.add_argument("--token-column", metavar="COLUMN", help="the column of the words: a name, or a number from 1")
    group.add_argument("--tag-column", metavar="COLUMN", help="the column of the tags; -1 is the last")
    group.add_argument(
        "--label-names",
        metavar="NAMES",
        type=lambda names: names.replace(",", " ").split(),
        help="the names of tags that are bare numbers, in order: O,B-PER,I-PER",
    )
    group.add_argument("--scheme", metavar="NAME", help="IOB1, IOB2, IO, IOE1, IOE2, BIOES, BILOU, BMES or plain")
    group.add_argument("--unknown-tag", metavar="TAG", help="marks an unlabelled word (default: ? among span tags)")
    group.add_argument("--dataset-config", metavar="NAME", help="the configuration of a Hub data set that has several")
    group.add_argument("--encoding", help="the encoding of text files, if not UTF-8, UTF-16 or Windows-1252")


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(args, field.name) for field in fields(ReadOptions)})


def load(source: str, args: Namespace) -> "DatasetDict":
    """Load tagged data with the options that `add_data_options` added."""
    from ..data.loading import load_tagged

    return load_tagged(source, **vars(read_options(args)))


# The options of the commands that run a tagger.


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
