"""Options that several commands share: how to read tagged data, to push a model and to run a tagger."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from ..data.tagged import ReadOptions
from ..messages import InputError, get_logger

if TYPE_CHECKING:
    from ..tagging.tagger import Tagger

logger = get_logger(__name__)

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


def _parse_names(value: str) -> list[str]:
    """Return the names in a list such as `PER,LOC`."""
    if not all(names := [name.strip() for name in value.split(",")]):
        raise ArgumentTypeError(f"expected names with commas between them, not {value!r}")
    return names


def _parse_recall_bias(value: str) -> float | dict[str, float]:
    try:
        if "=" not in value:
            return float(value)
        return {name.strip(): float(bias) for name, bias in (pair.rsplit("=", 1) for pair in value.split(","))}
    except ValueError:
        raise ArgumentTypeError(f"expected a number, or one for each type as in PER=2,LOC=1, not {value!r}") from None


class _MergeBiases(Action):
    """Lets `--recall-bias PER=2 --recall-bias LOC=1` mean both."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, option: str | None = None) -> None:
        if args.recall_bias and not (isinstance(args.recall_bias, dict) and isinstance(value, dict)):
            parser.error("--recall-bias takes either one number, or numbers for types")
        args.recall_bias = args.recall_bias | value if args.recall_bias else value


def add_tagging_options(parser: ArgumentParser, types_help: str) -> None:
    """Add the options of the commands that decode tags."""
    text = "above 0 finds more entities, and below 0 fewer but surer ones; try 1 or -1, or by type PER=2,LOC=1"
    parser.add_argument(
        "--recall-bias", metavar="X", type=_parse_recall_bias, action=_MergeBiases, default=0.0, help=text
    )
    parser.add_argument("--types", metavar="A,B", type=_parse_names, action="extend", help=types_help)
    parser.add_argument("--no-context", action="store_true", help="tag sentence by sentence, even in documents")
    add_device_options(parser)


def read_types(args: Namespace, labels: Sequence[str]) -> tuple[list[str] | None, Any]:
    """Return `--types` and `--recall-bias`, with each name in the case that the model's `labels` give it.

    With `--types`, one number is the bias of those types alone: other types would take their words away.
    """
    from ..models.schemes import marks_spans, types_of

    known = types_of(labels)
    spellings = {name.casefold(): name for name in known}

    def respell(name: str) -> str:
        return name if name in known else spellings.get(name.casefold(), name)

    types, bias = args.types and list(map(respell, args.types)), args.recall_bias
    if types and not marks_spans(labels):
        raise InputError("--types chooses among entity types, but the model has plain tags")
    if isinstance(bias, dict):
        bias = {respell(name): value for name, value in bias.items()}
        if types and (rivals := [name for name, value in bias.items() if value > 0 and name not in types]):
            logger.warning(f"--recall-bias {rivals[0]} takes words away from the types of --types")
    elif types and bias:
        bias = {name: bias for name in types if name in known}
    return types, bias


def add_device_options(parser: ArgumentParser) -> None:
    """Add the options that `load_tagger` reads."""
    text = "how the CPU multiplies; float32 is slower, and gives the scores of the model's own code (default: int16)"
    parser.add_argument("--precision", choices=("int16", "float32"), default="int16", help=text)
    parser.add_argument("--device", default="cpu", help="where the model runs, such as cuda (default: cpu)")


def add_input_options(parser: ArgumentParser) -> None:
    """Add the options of the commands that stream text."""
    group = parser.add_argument_group("reading the input")
    text = "a text a line, a text between blank lines, one text, JSON Lines, or a word a line (default: inferred)"
    group.add_argument("--input", choices=("lines", "paragraphs", "whole", "jsonl", "columns"), help=text)
    text = "the JSON field with a text or a list of words; or the column of the words, counted from 1"
    group.add_argument("--text-field", "--token-column", metavar="NAME", help=text)
    group.add_argument("--encoding", help="the text's encoding (default: detected for a file, UTF-8 for a pipe)")


def load_tagger(args: Namespace) -> "Tagger":
    """Load `args.model` onto `args.device`."""
    from ..tagging.tagger import Tagger

    return Tagger.from_pretrained(args.model, device=args.device, precision=args.precision)
