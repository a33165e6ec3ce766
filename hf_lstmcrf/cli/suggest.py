"""`hf-lstmcrf suggest`: choose the sentences of a text that are most worth labelling."""

import sys
from argparse import Namespace
from typing import Any

from ..data.tagged import ReadOptions
from ..messages import InputError, get_logger
from .options import DATA_HELP, add_device_options, add_input_options, load_tagger

logger = get_logger(__name__)

_MAX_COUNT = 100_000


def add_command(commands: Any) -> None:
    """Add `suggest` to the subparsers."""
    about = "Write the sentences of TEXT that are most worth labelling, with the model's entities filled in."
    parser = commands.add_parser("suggest", help="choose sentences to label", description=about)
    parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id")
    parser.add_argument("file", metavar="TEXT", help="plain text or JSON Lines of any size, or - for standard input")
    parser.add_argument("--count", metavar="N", type=int, required=True, help="how many sentences to write")
    text = "the annotation tool that will import them (default: doccano)"
    parser.add_argument("--format", choices=("doccano", "label-studio"), default="doccano", help=text)
    text = f"sentences that are labelled already: {DATA_HELP}; can be repeated"
    parser.add_argument("--exclude", metavar="DATA", action="append", default=[], help=text)
    add_device_options(parser)
    add_input_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Stream the text, and then write the suggestions to standard output."""
    from ..tagging.streams import FieldNames, open_items
    from ..tagging.suggestions import format_suggestions, suggest

    if not 1 <= args.count <= _MAX_COUNT:
        raise InputError(f"--count must be between 1 and {_MAX_COUNT:,}, not {args.count}")
    tagger, labelled = load_tagger(args), []
    for source in args.exclude:
        from ..data.loading import read_splits  # it needs datasets, which the light install lacks

        splits = read_splits(source, ReadOptions(), tagger.splitter)
        labelled += [words for parts in splits.values() for part in parts for words in part.text.words]
    fields = FieldNames(args.text_field, adds_output=False)
    with open_items(args.file, args.input, args.encoding, fields, progress=True) as (_, _, batches):
        suggestions = suggest(tagger, ([item.text for item in items] for items in batches), args.count, labelled)
    if not suggestions:
        raise InputError(f"{args.file}: has no sentence to suggest")
    if len(suggestions) < args.count:
        logger.warning(
            f"Only {len(suggestions):,} of {args.count:,}: the other sentences are excluded or near-duplicates"
        )
    sys.stdout.write(format_suggestions(suggestions, args.format))
