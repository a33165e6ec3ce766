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
    about = "Tag plain text, JSON Lines or a column file of any size."
    parser = commands.add_parser("tag", help="tag text", description=about)
    parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id")
    # With nargs="?", older Pythons would refuse an option between MODEL and FILE.
    parser.add_argument("file", metavar="[FILE]", default="-", help="(default: standard input)").required = False
    text = "text is highlighted, and the default in a terminal; otherwise it is jsonl, or conll for a column file"
    parser.add_argument("--format", choices=("text", "jsonl", "conll", "html"), help=text)
    add_tagging_options(parser)
    group = parser.add_argument_group("reading the input")
    text = "a text a line, a text between blank lines, one text, JSON Lines, or a word a line (default: inferred)"
    group.add_argument("--input", choices=("lines", "paragraphs", "whole", "jsonl", "columns"), help=text)
    text = "the JSON field with a text or a list of words; or the column of the words, counted from 1"
    group.add_argument("--text-field", "--token-column", metavar="NAME", help=text)
    text = "the JSON field to add (default: entities, or predicted_tags for a list of words)"
    group.add_argument("--output-field", metavar="NAME", help=text)
    group.add_argument("--encoding", help="the text's encoding (default: that of the file, or UTF-8 for a pipe)")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from rich.console import Console

    from ..tagging.streams import (
        STANDARD_INPUT,
        Fields,
        by_document,
        kind_by_lines,
        kind_by_suffix,
        read_blocks,
        read_items,
    )
    from ..tagging.writers import PAGE_END, Formats, page_start

    if args.output_field in ("text", "tokens"):
        raise InputError(f"--output-field {args.output_field} would hide the input: choose another name")
    path = None if args.file == "-" else Path(args.file).expanduser()
    name, kind = str(path or STANDARD_INPUT), args.input or (kind_by_suffix(path) if path else None)
    tagger = load_tagger(args)
    gc.freeze()  # or a fifth of the time goes on searching the objects of torch and transformers for garbage
    out, console, fields = sys.stdout, Console(), Fields(args.text_field, args.output_field)
    if isinstance(out, io.TextIOWrapper) and not out.isatty():
        out.reconfigure(encoding="utf-8")
    colour = console.color_system is not None and not console.no_color
    context = tagger.model.context is not None and not args.no_context
    formats = Formats(tagger, fields, context, args.recall_bias, out.isatty(), colour)

    # In a terminal the results show the progress themselves, and a bar would be drawn among them.
    with closing(read_blocks(path, args.encoding, progress=not out.isatty())) as blocks:
        first = next(blocks, [])
        kind = kind or kind_by_lines(name, first)
        if first and args.text_field and kind not in ("jsonl", "columns"):
            raise InputError(f"{name}: is read as plain text, which has no fields; see --input")
        format = args.format or ("text" if out.isatty() else "conll" if kind == "columns" else "jsonl")
        if format == "html":
            out.write(page_start(Path(name).name))
        read = read_items(name, chain([first], blocks), kind, fields)
        for items in by_document(read) if context else read:
            if format != "conll":  # comments and boundaries have a place only among columns
                items = [item for item in items if item.content or not item.with_tags]
            out.writelines(getattr(formats, format)(items))
            out.flush()
        if format == "html":
            out.write(PAGE_END)
