"""`hf-lstmcrf evaluate`: score a tagger, or another tool's predictions, on tagged data."""

import json
import logging
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.span_rules import PLAIN, scheme_named
from ..data.tagged import ReadOptions
from ..errors import InputError
from ..models.schemes import find_spans, marks_spans, write_iob2
from .data_options import DATA_HELP, add_data_options, read_options

if TYPE_CHECKING:
    from ..data.conversion import Converted

logger = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    about = "Score a tagger or a file of predictions: entities overall and by type, each tag, and the confusion matrix."
    parser = commands.add_parser("evaluate", help="score a tagger, or a file of predictions", description=about)
    parser.add_argument("model", metavar="MODEL", help="a tagger's folder or id on the Hub, or a file of predictions")
    text = f"{DATA_HELP}; leave it out if the file of predictions has the gold tags in its last column but one"
    # With nargs="?", older Pythons would refuse an option between MODEL and DATA.
    parser.add_argument("data", metavar="[DATA]", help=text).required = False
    parser.add_argument("--split", metavar="NAME", help="the split to score (default: test, else validation)")
    parser.add_argument("--strict", action="store_true", help="count only spans that keep their scheme's rules")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores as fractions")
    group = parser.add_argument_group("reading a file of predictions")
    group.add_argument("--predicted-column", metavar="COLUMN", help="its column of tags (default: the last with tags)")
    group.add_argument("--predicted-scheme", metavar="NAME", help="its scheme, in place of the one inferred")
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from ..evaluation.predictions import check_words, read_both_columns, read_predictions
    from ..evaluation.scores import score_tags
    from ..evaluation.tables import print_scores

    options, predicted_scheme = read_options(args), scheme_named(args.predicted_scheme)
    path = Path(args.model).expanduser()
    if path.exists() and not path.is_dir():
        if args.data is None:
            both, found = read_both_columns(path, options, args.predicted_column, predicted_scheme)
            gold = [both]
        else:
            gold = _read_gold(args, options)
            found = read_predictions(path, gold[0], options, args.predicted_column, predicted_scheme)
            check_words([part.text for part in gold], found.text)
        predicted, predicted_scheme = found.written, "IO" if found.scheme == "IO" else predicted_scheme
    elif args.data is None:
        raise InputError(f"{args.model}: is not a file of predictions, and a model needs DATA to be scored on")
    elif args.predicted_column or predicted_scheme:
        raise InputError(f"{args.model}: is not a file, as --predicted-column and --predicted-scheme need")
    else:
        (gold, predicted), predicted_scheme = _tag(args, options), "IOB2"
    scheme = gold[0].scheme if gold[0].scheme in (PLAIN, "IO") else options.scheme
    true = [tags for part in gold for tags in part.written]
    scores = score_tags(true, predicted, strict=args.strict, scheme=scheme, predicted_scheme=predicted_scheme)
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)


def _tag(args: Namespace, options: ReadOptions) -> tuple[list["Converted"], list[list[str]]]:
    """Give the gold split, and the model's tags for it: IOB2 or plain."""
    from ..data.labels import check_tags
    from ..tagging.tagger import Tagger

    tagger = Tagger.from_pretrained(args.model)
    labels = tagger.model.config.label_names
    has_spans = marks_spans(labels)
    gold = _read_gold(args, options if has_spans or options.scheme else replace(options, scheme=PLAIN))
    check_tags({tag for part in gold for tags in part.text.tags for tag in tags}, labels, args.data)
    predicted = tagger.tag_words(words for part in gold for words in part.text.words)
    return gold, [write_iob2(find_spans(tags), len(tags)) for tags in predicted] if has_spans else predicted


def _read_gold(args: Namespace, options: ReadOptions) -> list["Converted"]:
    from ..data.folders import split_named
    from ..data.loading import read_splits

    splits, wanted = read_splits(args.data, options), args.split
    names = [wanted, split_named(wanted)] if wanted else ["test", "validation", *(splits if len(splits) == 1 else ())]
    split = next((name for name in names if name and name in splits), None)
    if split is None:
        raise InputError(f"{args.data}: has no {wanted or 'test'} split; --split can name {', '.join(splits)}")
    what = args.data if len(splits) == 1 and split == "train" else f"the {split} split of {args.data}"
    logger.info("Scoring %s: %s sentences", what, f"{sum(len(part.written) for part in splits[split]):,}")
    return splits[split]
