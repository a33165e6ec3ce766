"""Options that several commands share: how to read tagged data, to push a model and to run a tagger."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

from ..data.tagged import ReadOptions

if TYPE_CHECKING:
    from ..tagging.tagger import Tagger

DATA_HELP = "a file, a folder of splits, a data set on the Hub, conll2003 or sample"


def add_data_options(parser: ArgumentParser) -> None:
    """Add one option for each field of `ReadOptions`."""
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
    group.add_argument("--revision", metavar="NAME", help="the branch, tag or commit of a Hub data set")
    group.add_argument(
        "--splits",
        metavar="SPLIT=NAME,...",
        type=_parse_splits,
        help="the splits to read, as in train=train_en,validation=val_en; a + joins several",
    )
    group.add_argument("--encoding", help="the encoding of text files (default: detected)")


def _parse_splits(value: str) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for pair in value.split(","):
        split, _, names = map(str.strip, pair.partition("="))
        if not split or split in splits or not all(names.split("+")):
            raise ArgumentTypeError(f"expected each split once, as in train=train_en,validation=val_en, not {pair!r}")
        splits[split] = names.split("+")
    return splits


def read_options(args: Namespace) -> ReadOptions:
    """Return the values of the options that `add_data_options` added."""
    return ReadOptions(**{field.name: getattr(args, field.name) for field in fields(ReadOptions)})


def add_push_options(parser: ArgumentParser) -> None:
    """Add the options of the commands that make a model."""
    parser.add_argument("--push-to-hub", metavar="REPO", help="upload the model to a private repository on the Hub")
    parser.add_argument("--public", action="store_true", help="let it be public: its vocabulary holds your words")


def add_tagging_options(parser: ArgumentParser) -> None:
    """Add the options of the commands that run a tagger."""
    help_text = "above 0 finds more entities, and below 0 fewer but surer ones; try 1 or -1"
    parser.add_argument("--recall-bias", metavar="X", type=float, default=0.0, help=help_text)
    parser.add_argument("--no-context", action="store_true", help="tag sentence by sentence, even in documents")
    help_text = (
        "how the CPU multiplies; float32 is slower, and gives the scores of the model's own code (default: int16)"
    )
    parser.add_argument("--precision", choices=("int16", "float32"), default="int16", help=help_text)
    parser.add_argument("--device", default="cpu", help="where the model runs, such as cuda (default: cpu)")


def load_tagger(args: Namespace) -> "Tagger":
    """Load `args.model` onto `args.device`."""
    from ..tagging.tagger import Tagger

    return Tagger.from_pretrained(args.model, device=args.device, precision=args.precision)
