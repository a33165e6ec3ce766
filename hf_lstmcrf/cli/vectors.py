"""`hf-lstmcrf vectors`: the commands that make word vectors. Those that use them are in `vector_uses`."""

import argparse
import time
from pathlib import Path
from typing import Any

from .push_options import add_push_options, open_repo, push
from .vector_uses import FILE_HELP, add_uses

# Those that are not given are left to `train_vectors`.
_TRAINING_OPTIONS = (
    ("dim", int, "length of a vector (default: 128, or as in --from)"),
    ("window", int, "most context words on either side (default: 5)"),
    ("negatives", int, "random words for each true context word (default: 5)"),
    ("epochs", int, "passes over the text (default: 5, and up to 50 for a small text)"),
    ("learning_rate", float, "first step size (default: 0.05)"),
    ("min_count", int, "leave out words that occur less often (default: 5)"),
    ("max_words", int, "keep only this many of the most frequent words"),
    ("subsample", float, "thin out words above this share of the text; 0 keeps all (default: 1e-4)"),
    ("threads", int, "default: one a core"),
    ("seed", int, "with one thread, the same seed gives the same vectors (default: 0)"),
)


def add_command(commands: Any) -> None:
    """Add `vectors` and its own commands."""
    parser = commands.add_parser("vectors", help="train, import, query, score and export word vectors")
    actions = parser.add_subparsers(required=True, metavar="COMMAND")

    train = actions.add_parser("train", help="train skip-gram vectors on text")
    train.add_argument("text", metavar="TEXT", nargs="+", help="files, folders or Hub data sets; a line is a sentence")
    train.add_argument("--from", dest="base", metavar="MODEL", help="go on from these vectors, and add new words")
    for name, kind, text in _TRAINING_OPTIONS:
        train.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=text)
    train.add_argument("--lowercase", action="store_true", help="lower-case every word")
    train.add_argument("--text-column", metavar="NAME", help="a data set's column of text, if it has no usual name")
    train.add_argument("--dataset-config", metavar="NAME", help="the configuration of a Hub data set that has several")
    train.set_defaults(run=run, make=_train)

    read = actions.add_parser("import", help="turn a GloVe, word2vec or fastText file into a model")
    read.add_argument("file", metavar="FILE", help=FILE_HELP)
    read.add_argument("--skip-undecodable", action="store_true", help="drop words with bad bytes; do not mend them")
    read.add_argument("--max-words", type=int, metavar="N", help="keep only the first N words")
    read.set_defaults(run=run, make=_import)

    for action in (train, read):
        action.add_argument("--output", required=True, type=Path, metavar="DIR", help="folder for the model")
        action.add_argument("--encoding", help="needed only if not UTF-8, UTF-16 or Windows-1252")
        action.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
        add_push_options(action)
    add_uses(actions)


def run(args: argparse.Namespace) -> None:
    """Make the vectors and save them."""
    from ..hub.cards import card_file, card_title, vectors_card
    from ..hub.output import check_output, replacing

    check_output(args.output, args.overwrite, "skipgram")
    repo = open_repo(args)
    start = time.perf_counter()
    model = args.make(args)
    card = vectors_card(model, card_title(args.output), time.perf_counter() - start)
    with replacing(args.output) as folder:
        model.save_pretrained(folder)
        (folder / card_file(args.output)).write_text(card, "utf-8")
    print(f"Saved {model.config.vocab_size:,} vectors of {model.config.dim} dimensions to {args.output}")
    push(type(model), args, repo)


def _train(args: argparse.Namespace) -> Any:
    from ..vectors.making import train_vectors

    given = {name: value for name, *_ in _TRAINING_OPTIONS if (value := getattr(args, name)) is not None}
    given |= {name: getattr(args, name) for name in ("base", "lowercase", "encoding", "text_column", "dataset_config")}
    return train_vectors(*args.text, **given)


def _import(args: argparse.Namespace) -> Any:
    from ..vectors.making import load_vectors

    return load_vectors(args.file, args.max_words, encoding=args.encoding, skip_undecodable=args.skip_undecodable)
