"""`hf-lstmcrf evaluate`: score a tagger on tagged data."""

import json
import logging
from argparse import Namespace
from collections.abc import Collection
from typing import Any

from ..errors import InputError
from .data_options import DATA_HELP, add_data_options, load

logger = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    about = "Score a tagger: entities overall and by type, each tag, and the confusion matrix."
    parser = commands.add_parser("evaluate", help="score a tagger on tagged data", description=about)
    parser.add_argument("model", metavar="MODEL", help="a tagger's folder, or its id on the Hub")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--split", metavar="NAME", help="the split to score (default: test, else validation)")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores as fractions")
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    splits = load(args.data, args)
    split = _choose_split(args.data, splits, args.split)

    from ..data.labels import check_labels
    from ..evaluation.scores import score_tags
    from ..evaluation.tables import print_scores
    from ..tagging.tagger import Tagger

    tagger = Tagger.from_pretrained(args.model)
    check_labels(splits[split], tagger.model.config.id2label.values(), args.data)
    data = splits[split].to_dict()
    what = args.data if len(splits) == 1 and split == "train" else f"the {split} split of {args.data}"
    logger.info("Scoring %s: %s sentences", what, f"{len(data['tokens']):,}")
    scores = score_tags(data["tags"], tagger.tag_words(data["tokens"]))
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)


def _choose_split(source: str, splits: Collection[str], wanted: str | None) -> str:
    from ..data.folders import split_named

    names = [wanted, split_named(wanted)] if wanted else ["test", "validation", *(splits if len(splits) == 1 else ())]
    for name in names:
        if name and name in splits:
            return name
    raise InputError(f"{source}: has no {wanted or 'test'} split; --split can name {', '.join(splits)}")
