"""`hf-lstmcrf train`: the options of `train_tagger`."""

import logging
from argparse import Namespace
from dataclasses import fields
from typing import Any

from ..training.recipe import Augmentation, ModelSize, Recipe
from .options import DATA_HELP, add_data_options, add_push_options


def add_command(commands: Any) -> None:
    """Add `train` to the command's subparsers."""
    parser = commands.add_parser("train", help="train a tagger", description="Train a tagger, save it and score it.")
    # With nargs="?", older Pythons would refuse an option before DATA.
    parser.add_argument(
        "data", metavar="[DATA]", help=f"{DATA_HELP}; without it, all labels are the teacher's"
    ).required = False
    parser.add_argument("--output", metavar="DIR", required=True, help="the folder for the model")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
    parser.add_argument("--validation", metavar="DATA", help="chooses the best epoch, in place of DATA's own split")
    text = "word vectors (a folder, a Hub id or a file), or an encoder such as FacebookAI/roberta-base; can be repeated"
    parser.add_argument("--vectors", metavar="SOURCE", action="append", help=text)
    text = "plain text: for --teacher to label, or else to train skip-gram vectors on; can be repeated"
    parser.add_argument("--corpus", metavar="TEXT", action="append", default=[], help=text)
    text = "a token classifier, or an encoder to fine-tune on DATA, whose labels for TEXT are learned too"
    parser.add_argument("--teacher", metavar="MODEL", help=text)
    parser.add_argument("--from", metavar="MODEL", dest="base", help="a trained tagger to fine-tune")
    text = "keep those entity types of --from that DATA is not labelled for; TEXT then rehearses them"
    parser.add_argument("--keep-labels", action="store_true", help=text)
    parser.add_argument("--quiet", action="store_true", help="print only warnings, progress bars and the final score")
    parser.add_argument("--device", help="cpu, cuda or mps (default: cuda if there is one, else cpu)")
    add_push_options(parser)
    for title, settings in (("training", Recipe), ("augmentation", Augmentation), ("the model", ModelSize)):
        group = parser.add_argument_group(title)
        for setting in fields(settings):
            option, about = "--" + setting.name.replace("_", "-"), setting.metadata
            if setting.type is bool:
                group.add_argument(option, action="store_true", help=about["help"])
            else:
                group.add_argument(option, type=about["type"], default=setting.default, metavar="N", help=about["help"])
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Call `train_tagger`, whose arguments have the options' names."""
    from ..training.api import train_tagger

    if args.quiet:
        logging.getLogger("hf_lstmcrf").setLevel(logging.WARNING)
    options = {name: value for name, value in vars(args).items() if name not in ("run", "quiet")}
    train_tagger(**options, print_scores="brief" if args.quiet else True)
