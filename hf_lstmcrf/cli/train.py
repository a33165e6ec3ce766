"""`hf-lstmcrf train`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..hub.output import check_output
from ..messages import InputError
from ..training.recipe import Recipe, Shape
from .options import DATA_HELP, add_data_options, load
from .push_options import add_push_options, open_repo, push


def add_command(commands: Any) -> None:
    parser = commands.add_parser("train", help="train a tagger", description="Train a tagger, save it and score it.")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--output", metavar="DIR", type=Path, required=True, help="the folder for the model")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
    parser.add_argument("--validation", metavar="DATA", help="chooses the best epoch, in place of DATA's own split")
    parser.add_argument(
        "--vectors", metavar="SOURCE", help="word vectors: a folder, a Hub id, or a vector file (also hf://)"
    )
    text = "plain text: for --teacher to label and, without --vectors, to learn them from"
    parser.add_argument("--corpus", metavar="TEXT", action="append", default=[], help=text)
    parser.add_argument("--teacher", metavar="MODEL", help="a token classifier whose labels for TEXT are learned too")
    parser.add_argument("--from", metavar="MODEL", dest="base", help="a trained tagger to fine-tune")
    add_push_options(parser)
    for title, settings in (("training", Recipe), ("the model", Shape)):
        group = parser.add_argument_group(title)
        for each in fields(settings):
            option, text = "--" + each.name.replace("_", "-"), each.metadata["help"]
            if each.type is bool:
                group.add_argument(option, action="store_true", help=text)
            else:
                group.add_argument(option, type=each.metadata["type"], default=each.default, metavar="N", help=text)
    add_data_options(parser)
    parser.set_defaults(run=run)


def _settings(kind: Any, args: Namespace) -> Any:
    return kind(**{each.name: getattr(args, each.name) for each in fields(kind)})


def run(args: Namespace) -> None:
    from accelerate import PartialState

    from ..evaluation.terminal import print_scores
    from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
    from ..training.job import Job

    recipe, shape = _settings(Recipe, args), _settings(Shape, args)
    check_output(args.output, args.overwrite, "lstmcrf")
    data = load(args.data, args)
    if args.validation:
        given = load(args.validation, args)
        if len(given) > 1 and "validation" not in given:
            raise InputError(f"{args.validation} has several splits, and none is a validation split")
        data["validation"] = given.get("validation", next(iter(given.values())))
    repo = open_repo(args)
    sources = (args.vectors, tuple(args.corpus), args.base, args.teacher, args.data, args.validation)
    split, scores = Job(data, args.output, recipe, shape, *sources).run()
    if PartialState().is_main_process:  # under torchrun, the one that has saved the model
        print(f"Scores on the {split} split")
        print_scores(scores)
        push(LstmCrfForTokenClassification, args, repo)
