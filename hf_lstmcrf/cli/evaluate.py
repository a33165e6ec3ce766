"""`hf-lstmcrf evaluate`: score a tagger, or another tool's predictions, on tagged data."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..messages import InputError, get_logger
from .options import DATA_HELP, add_data_options, add_tagging_options, load_tagger, read_options, read_types

logger = get_logger(__name__)


def add_command(commands: Any) -> None:
    """Add `evaluate` to the subparsers."""
    about = "Score a tagger or a file of predictions: entities overall and by type, each tag, and the confusion matrix."
    parser = commands.add_parser("evaluate", help="score a tagger, or a file of predictions", description=about)
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="the folder or Hub id of a tagger or any token classifier, or a file of predictions",
    )
    text = f"{DATA_HELP}; omit it if the file of predictions has the gold tags in its second-to-last column"
    # With nargs="?", older Pythons would refuse an option between MODEL and DATA.
    parser.add_argument("data", metavar="[DATA]", help=text).required = False
    parser.add_argument("--split", metavar="NAME", help="the split to score (default: test, else validation)")
    parser.add_argument("--strict", action="store_true", help="count only spans that are well-formed in their scheme")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores as fractions")
    add_tagging_options(parser, "score only these entity types")
    text = "also write every error as a line of JSON"
    parser.add_argument("--errors", metavar="FILE", type=lambda name: Path(name).expanduser(), help=text)
    text = "also write an HTML page, with confidence intervals, calibration and the errors in context"
    parser.add_argument("--report", metavar="FILE", type=lambda name: Path(name).expanduser(), help=text)
    text = "for the page's seen and unseen entities (default: the training split of DATA)"
    parser.add_argument("--train-data", metavar="DATA", help=text)
    group = parser.add_argument_group("reading a file of predictions")
    group.add_argument("--predicted-column", metavar="COLUMN", help="its column of tags (default: the last with tags)")
    group.add_argument("--predicted-scheme", metavar="NAME", help="its tag scheme (default: inferred)")
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Print the scores, and write the report if one is asked for."""
    from ..evaluation.report import check_output_path, write_errors, write_report
    from ..evaluation.runner import evaluate_predictions, evaluate_tagger
    from ..evaluation.terminal import print_scores
    from ..models.schemes import types_of

    path = Path(args.model).expanduser()
    has_predictions = path.exists() and not path.is_dir()  # a pipe counts as a file
    _check_arguments(args, has_predictions)
    for option in ("report", "errors"):
        if getattr(args, option):
            check_output_path(getattr(args, option), option)
    common = {"options": read_options(args), "split": args.split, "strict": args.strict, "train_data": args.train_data}
    model = None if has_predictions else _load_model(args)
    types, recall_bias = (args.types, 0.0) if model is None else read_types(args, model.labels)
    if model is None:
        evaluation = evaluate_predictions(
            path, args.data, predicted_column=args.predicted_column, predicted_scheme=args.predicted_scheme, **common
        )
    else:
        evaluation = evaluate_tagger(
            model,
            args.data,
            use_context=not args.no_context,
            recall_bias=recall_bias,
            probabilities="all" if args.report or args.errors else "predicted",
            **common,
        )
    if types:
        evaluation = evaluation.only(types, types_of(model.labels) if model else ())
    elif unlabelled := ", ".join(sorted(evaluation.comparison.unlabelled_types)):
        logger.warning(f"The data has no entity of these types, so all that are found are errors: {unlabelled}")
        logger.warning("If it was not labelled for them, name its own types with --types")
    if args.errors:
        write_errors(args.errors, evaluation)
    if args.report:
        write_report(args.report, evaluation, system=args.model, recall_bias=recall_bias)
    if args.json:
        print(json.dumps(evaluation.scores, indent=2))
    else:
        print_scores(evaluation.scores)


def _load_model(args: Namespace) -> Any:
    """Return a `Tagger`, or a wrapper around any other token classifier."""
    from ..tagging.token_classifier import PretrainedClassifier, model_type_of

    if model_type_of(args.model) in ("lstmcrf", "skipgram", None):
        return load_tagger(args)  # which says what is wrong with the last two
    classifier = PretrainedClassifier(args.model, args.device)
    if not classifier.is_trained:
        raise InputError(f"{args.model}: is a plain encoder or a sentence classifier, not a token classifier")
    return classifier


def _check_arguments(args: Namespace, has_predictions: bool) -> None:
    """Refuse options that would have no effect."""
    if args.report and args.errors and args.report.resolve() == args.errors.resolve():
        raise InputError("--report and --errors need different files")
    if args.train_data and not args.report:
        raise InputError("--train-data is only for the page that --report writes")
    if has_predictions:
        if args.recall_bias or args.no_context:
            raise InputError(f"{args.model}: is not a model, as --recall-bias and --no-context need")
    elif args.data is None:
        raise InputError(f"{args.model}: is not a file of predictions, and a model needs DATA to be scored on")
    elif args.predicted_column or args.predicted_scheme:
        raise InputError(f"{args.model}: is not a file, as --predicted-column and --predicted-scheme need")
