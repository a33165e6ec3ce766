"""`hf-lstmcrf evaluate`: score a tagger, or another tool's predictions, on tagged data."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..data.tagged import ReadOptions
from ..data.tags import PLAIN, parse_scheme
from ..messages import InputError, get_logger
from ..models.schemes import marks_spans, write_iob2
from .options import DATA_HELP, add_data_options, add_tagging_options, load_tagger, read_options

if TYPE_CHECKING:
    from ..data.conversion import Converted
    from ..evaluation.analysis import Chances

logger = get_logger(__name__)


class _Split(NamedTuple):
    name: str
    parts: list["Converted"]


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
    add_tagging_options(parser)
    text = "also write an HTML page, with intervals, calibration and the errors in context"
    parser.add_argument("--report", metavar="FILE", type=lambda name: Path(name).expanduser(), help=text)
    text = "for the page's seen and unseen entities (default: the training split of DATA)"
    parser.add_argument("--train-data", metavar="DATA", help=text)
    group = parser.add_argument_group("reading a file of predictions")
    group.add_argument("--predicted-column", metavar="COLUMN", help="its column of tags (default: the last with tags)")
    group.add_argument("--predicted-scheme", metavar="NAME", help="its scheme, in place of the one inferred")
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from ..evaluation.analysis import calibration
    from ..evaluation.predictions import check_words, read_both_columns, read_predictions
    from ..evaluation.report import check_report, render_report
    from ..evaluation.scores import compare
    from ..evaluation.terminal import print_scores

    options, predicted_scheme = read_options(args), parse_scheme(args.predicted_scheme)
    path, chances, context = Path(args.model).expanduser(), None, None
    if args.report:
        check_report(args.report)
    elif args.train_data:
        raise InputError("--train-data is only for the page that --report writes")
    if path.exists() and not path.is_dir():
        if args.recall_bias or args.no_context:
            raise InputError(f"{args.model}: is not a model, as --recall-bias and --no-context need")
        if args.data is None:
            both, found = read_both_columns(path, options, args.predicted_column, predicted_scheme)
            gold, training = _Split("its own gold tags", [both]), None
        else:
            gold, training = _read_gold(args, options)
            found = read_predictions(path, gold.parts[0], options, args.predicted_column, predicted_scheme)
            check_words([part.text for part in gold.parts], found.text)
        predicted, predicted_scheme = found.written, "IO" if found.scheme == "IO" else predicted_scheme
    elif args.data is None:
        raise InputError(f"{args.model}: is not a file of predictions, and a model needs DATA to be scored on")
    elif args.predicted_column or predicted_scheme:
        raise InputError(f"{args.model}: is not a file, as --predicted-column and --predicted-scheme need")
    else:
        (gold, training, predicted, chances, context), predicted_scheme = _tag(args, options), "IOB2"
    scheme = gold.parts[0].scheme if gold.parts[0].scheme in (PLAIN, "IO") else options.scheme
    if args.train_data:
        training = _read_training(args.train_data, replace(options, scheme=PLAIN) if scheme == PLAIN else options)
        if (training.parts[0].scheme == PLAIN) != (scheme == PLAIN):
            raise InputError(f"{args.train_data}: has plain tags, but the data to score has entities")
    true = [tags for part in gold.parts for tags in part.written]
    comparison = compare(true, predicted, strict=args.strict, scheme=scheme, predicted_scheme=predicted_scheme)
    scores = comparison.scores() | ({"calibration_error": calibration(comparison, chances)[0]} if chances else {})
    if context:
        scores["context"] = context
    if args.report:
        train_data, seen = training or ("", [])
        about = {"system": args.model, "data": gold.name, "train_data": train_data, "recall_bias": args.recall_bias}
        args.report.write_text(render_report(comparison, scores, gold.parts, seen, chances, **about), "utf-8")
        logger.info("Wrote the report to %s", args.report)
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)


def _tag(args: Namespace, options: ReadOptions) -> tuple[_Split, _Split | None, list[list[str]], "Chances", str]:
    """Give what `_read_gold` does, the model's tags as IOB2 or plain, the spans' probabilities, and the context."""
    from ..data.labels import check_tags
    from ..data.loading import join_documents
    from ..evaluation.analysis import chances_of

    tagger = load_tagger(args)
    labels = tagger.model.config.label_names
    has_spans = marks_spans(labels)
    gold, training = _read_gold(args, options if has_spans or options.scheme else replace(options, scheme=PLAIN))
    words = [row for part in gold.parts for row in part.text.words]
    true = [row for part in gold.parts for row in part.text.tags]
    check_tags({tag for tags in true for tag in tags if tag}, labels, args.data)
    documents = None if args.no_context else join_documents([part.text for part in gold.parts])
    found = tagger.find_spans(words, documents=documents, recall_bias=args.recall_bias)
    predicted = [
        write_iob2(dict(spans), len(row)) if has_spans else [span.type for span, _ in spans]
        for row, spans in zip(words, found, strict=True)
    ]
    if args.report and has_spans:  # it ranks the missed entities too
        missed = tagger.score_spans(words, true, documents=documents)
        found = [others + own for others, own in zip(missed, found, strict=True)]
    if (context := "document" if tagger.uses_context(documents) else "sentence") == "document":
        logger.info("Documents that give context: %s", f"{len(set(documents or ())):,}")
    return gold, training, predicted, list(map(chances_of, found)), context


def _read_gold(args: Namespace, options: ReadOptions) -> tuple[_Split, _Split | None]:
    """Give the split to score, and the training split if that is another."""
    from ..data.loading import read_splits
    from ..data.splits import split_of_name

    splits, wanted = read_splits(args.data, options), args.split
    names = [wanted, split_of_name(wanted)] if wanted else ["test", "validation", *(splits if len(splits) == 1 else ())]
    split = next((name for name in names if name and name in splits), None)
    if split is None:
        raise InputError(f"{args.data}: has no {wanted or 'test'} split; --split can name {', '.join(splits)}")
    gold = _choose(args.data, splits, split)
    if not any(any(tags) for part in gold.parts for tags in part.written):
        raise InputError(f"{gold.name} has only unknown tags, so there is nothing to score")
    logger.info("Scoring %s: %s sentences", gold.name, f"{sum(len(part.written) for part in gold.parts):,}")
    return gold, _choose(args.data, splits, "train") if "train" in splits and split != "train" else None


def _read_training(source: str, options: ReadOptions) -> _Split:
    from ..data.loading import read_splits

    splits = read_splits(source, options)
    if "train" not in splits:
        raise InputError(f"{source}: has no training split, only: {', '.join(splits)}")
    return _choose(source, splits, "train")


def _choose(source: str, splits: dict[str, list["Converted"]], split: str) -> _Split:
    return _Split(source if list(splits) == ["train"] else f"the {split} split of {source}", splits[split])
