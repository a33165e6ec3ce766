"""`hf-lstmcrf tag`: tag a file or a pipe, a block at a time."""

import gc
import io
import sys
from argparse import Namespace
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from ..messages import InputError
from .options import add_tagging_options, load_tagger


def add_command(commands: Any) -> None:
    """Add the `tag` command to argparse's subparsers."""
    description = "Tag plain text, JSON Lines or a column file of any size."
    parser = commands.add_parser("tag", help="tag text", description=description)
    parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id")
    # With nargs="?", older Pythons would refuse an option between MODEL and FILE.
    parser.add_argument("file", metavar="[FILE]", default="-", help="(default: standard input)").required = False
    help_text = "text is highlighted, and the default in a terminal; otherwise it is jsonl, or conll for a column file"
    parser.add_argument("--format", choices=("text", "jsonl", "conll", "html"), help=help_text)
    add_tagging_options(parser)
    group = parser.add_argument_group("reading the input")
    help_text = "a text a line, a text between blank lines, one text, JSON Lines, or a word a line (default: inferred)"
    group.add_argument("--input", choices=("lines", "paragraphs", "whole", "jsonl", "columns"), help=help_text)
    help_text = "the JSON field with a text or a list of words; or the column of the words, counted from 1"
    group.add_argument("--text-field", "--token-column", metavar="NAME", help=help_text)
    help_text = "the JSON field to add (default: entities, or predicted_tags for a list of words)"
    group.add_argument("--output-field", metavar="NAME", help=help_text)
    group.add_argument("--encoding", help="the text's encoding (default: detected for a file, UTF-8 for a pipe)")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Tag the input block by block, and write each block's results at once."""
    from rich.console import Console

    from ..data.files import STANDARD_INPUT
    from ..tagging import streams
    from ..tagging.writers import PAGE_END, OutputFormatter, page_start

    if args.output_field in ("text", "tokens"):
        raise InputError(f"--output-field {args.output_field} would hide the input: choose another name")
    path = None if args.file == "-" else Path(args.file).expanduser()
    name = str(path or STANDARD_INPUT)
    input_format = args.input or (streams.input_format_from_suffix(path) if path else None)
    tagger = load_tagger(args)
    gc.freeze()  # otherwise a fifth of the time goes on scanning the objects of numba and the tokenizer for garbage
    out, console = sys.stdout, Console()
    if isinstance(out, io.TextIOWrapper) and not out.isatty():
        out.reconfigure(encoding="utf-8")
    fields = streams.FieldNames(args.text_field, args.output_field)
    colour = console.color_system is not None and not console.no_color
    context = tagger.has_context and not args.no_context
    formatter = OutputFormatter(tagger, fields, context, args.recall_bias, out.isatty(), colour)

    # In a terminal the results show the progress themselves, and a bar would be drawn among them.
    with closing(streams.read_blocks(path, args.encoding, progress=not out.isatty())) as blocks:
        first_block = next(blocks, [])
        input_format = input_format or streams.input_format_from_lines(name, first_block)
        if first_block and args.text_field and input_format not in ("jsonl", "columns"):
            raise InputError(f"{name}: is read as plain text, which has no fields; see --input")
        output_format = args.format or ("text" if out.isatty() else "conll" if input_format == "columns" else "jsonl")
        if output_format == "html":
            out.write(page_start(Path(name).name))
        batches = streams.read_items(name, chain([first_block], blocks), input_format, fields)
        batches = streams.batch_by_document(batches) if context else batches
        # A pipe is answered at once, and so is not read ahead.
        for text in formatter.format_batches(output_format, batches, read_ahead=path is not None and path.is_file()):
            out.write(text)
            out.flush()
        if output_format == "html":
            out.write(PAGE_END)
