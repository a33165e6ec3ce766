"""`hf-lstmcrf tag`: tag a file or a pipe, a block at a time."""

import gc
import sys
from argparse import Namespace
from typing import Any

from ..messages import InputError
from .options import add_input_options, add_tagging_options, load_tagger, read_types


def add_command(commands: Any) -> None:
    """Add the `tag` command to argparse's subparsers."""
    description = "Tag plain text, JSON Lines or a column file of any size."
    parser = commands.add_parser("tag", help="tag text", description=description)
    parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id")
    # With nargs="?", older Pythons would refuse an option between MODEL and FILE.
    parser.add_argument("file", metavar="[FILE]", default="-", help="(default: standard input)").required = False
    help_text = (
        "default: text (highlighted) in a terminal, else jsonl or conll; redacted replaces entities by their type"
    )
    parser.add_argument("--format", choices=("text", "jsonl", "conll", "html", "redacted"), help=help_text)
    help_text = "the JSON field to add (default: entities, or predicted_tags for a list of words)"
    parser.add_argument("--output-field", metavar="NAME", help=help_text)
    add_tagging_options(parser, "report, or redact, only these entity types")
    add_input_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Tag the input block by block, and write each block's results at once."""
    from rich.console import Console

    from ..tagging import streams
    from ..tagging.writers import PAGE_END, OutputFormatter, page_start

    if args.output_field in ("text", "tokens"):
        raise InputError(f"--output-field {args.output_field} would hide the input: choose another name")
    adds_output = args.format in (None, "jsonl", "conll")
    if args.output_field and not adds_output:
        raise InputError(f"--format {args.format} adds no field, so it takes no --output-field")
    tagger = load_tagger(args)
    gc.freeze()  # otherwise a fifth of the time goes on scanning the objects of numba and the tokenizer for garbage
    out, console = sys.stdout, Console()
    fields = streams.FieldNames(args.text_field, args.output_field, adds_output)
    colour = console.color_system is not None and not console.no_color
    context = tagger.has_context and not args.no_context
    types, recall_bias = read_types(args, tagger.labels)
    formatter = OutputFormatter(tagger, fields, context, recall_bias, types, out.isatty(), colour)

    # In a terminal the results show the progress themselves, and a bar would be drawn among them.
    with streams.open_items(args.file, args.input, args.encoding, fields, progress=not out.isatty()) as source:
        path, input_format, batches = source
        formatter.has_paragraphs = input_format == "paragraphs"
        output_format = args.format or ("text" if out.isatty() else "conll" if input_format == "columns" else "jsonl")
        if output_format == "html":
            out.write(page_start(path.name if path else streams.STANDARD_INPUT))
        batches = streams.batch_by_document(batches) if context else batches
        # A pipe is answered at once, and so is not read ahead.
        for text in formatter.format_batches(output_format, batches, read_ahead=path is not None and path.is_file()):
            out.write(text)
            out.flush()
        if output_format == "html":
            out.write(PAGE_END)
