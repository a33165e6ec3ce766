"""The options that say how to read tagged data, for every command that reads some."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

from ..data.tagged import ReadOptions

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
