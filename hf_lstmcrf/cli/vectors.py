"""`hf-lstmcrf vectors`: train, import, query, score and export word vectors."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..messages import InputError, escape_controls
from .options import add_push_options

# Name, type and help. An option that is not given keeps the default of `train_vectors`.
_TRAINING_OPTIONS = (
    ("dim", int, "vector size (default: 128, or as in --from)"),
    ("window", int, "most context words on either side (default: 5)"),
    ("negatives", int, "negative samples per context word (default: 5)"),
    ("epochs", int, "(default: 5, and up to 50 for a small text)"),
    ("learning_rate", float, "initial learning rate (default: 0.05)"),
    ("min_count", int, "leave out words that occur less often (default: 5)"),
    ("max_words", int, "keep only this many of the most frequent words"),
    ("subsample", float, "subsample words above this relative frequency; 0 keeps all (default: 1e-4)"),
    ("threads", int, "(default: one per core)"),
    ("seed", int, "with one thread, the same seed gives the same vectors (default: 0)"),
)

# For each query method of the model: the names of a query's words, and the help.
_QUERIES = {
    "nearest": (["word"], "list each word's nearest neighbours"),
    "analogy": (["a", "b", "c"], "answer: A is to B as C is to what?"),
    "similarity": (["first", "second"], "print the cosine similarity of each pair of words"),
}


def add_command(commands: Any) -> None:
    """Add `vectors` and its subcommands to the subparsers."""
    parser = commands.add_parser("vectors", help="train, import, query, score and export word vectors")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, about: str, run: Callable[[Namespace], None], *, reads_model: bool = True) -> ArgumentParser:
        subparser = subcommands.add_parser(name, help=about, description=about)
        if reads_model:
            subparser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id, or a vector file")
        subparser.set_defaults(run=run, subcommand=name)
        return subparser

    train = add("train", "train skip-gram vectors on text", _create, reads_model=False)
    train.add_argument("text", metavar="TEXT", nargs="+", help="files, folders or Hub data sets; a line is a sentence")
    train.add_argument("--from", dest="base", metavar="MODEL", help="continue from these vectors, and add new words")
    for name, option_type, text in _TRAINING_OPTIONS:
        train.add_argument(f"--{name.replace('_', '-')}", type=option_type, metavar="N", help=text)
    train.add_argument("--lowercase", action="store_true", help="lower-case every word")
    train.add_argument("--text-column", metavar="NAME", help="a data set's column of text, if it has no usual name")
    train.add_argument("--dataset-config", metavar="NAME", help="the configuration of a Hub data set that has several")

    importer = add(
        "import", "turn a vector file, or an encoder's subword vectors, into a model", _create, reads_model=False
    )
    text = "a vector file, an archive, ARCHIVE/MEMBER, hf://OWNER/REPO/FILE, or an encoder's folder or Hub id"
    importer.add_argument("file", metavar="FILE", help=text)
    importer.add_argument("--skip-undecodable", action="store_true", help="drop words that cannot be decoded")
    importer.add_argument("--max-words", type=int, metavar="N", help="keep only the first N words")

    for creator in (train, importer):
        creator.add_argument("--output", required=True, type=Path, metavar="DIR", help="the folder for the model")
        creator.add_argument("--encoding", help="the encoding of text files (default: detected)")
        creator.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
        add_push_options(creator)

    for name, (terms, text) in _QUERIES.items():
        query = add(name, text, _query)
        query.add_argument("words", metavar="WORD", nargs="+", help=f"{len(terms)} per query; - reads standard input")
        query.add_argument("--json", action="store_true", help="print JSON in place of a table")
        if name != "similarity":
            query.add_argument("--top", type=int, default=10, metavar="N", help="answers per query (default: 10)")

    evaluate = add("evaluate", "score vectors on similarity and analogy files", _evaluate)
    evaluate.add_argument("files", metavar="FILE", nargs="+", help="word pairs with scores, analogies, or a folder")
    evaluate.add_argument("--json", action="store_true", help="print JSON in place of a table")
    text = "use the first N words (default: 300000, as gensim)"
    evaluate.add_argument("--max-words", type=int, default=300_000, metavar="N", help=text)

    export = add("export", "write vectors for gensim and other tools", _export)
    text = "word2vec binary if .bin, NumPy if .npy, else text"
    export.add_argument("--output", required=True, type=Path, metavar="FILE", help=text)
    export.add_argument("--max-words", type=int, metavar="N", help="keep only the first N words")
    export.add_argument("--overwrite", action="store_true", help="replace a file that is already there")


def _create(args: Namespace) -> None:
    """Train or import vectors, save them, and push them if asked to."""
    from ..hub.cards import card_file, card_title, vectors_card
    from ..hub.output import claim_output, replacing
    from ..hub.pushing import prepare_repo, push_folder

    with claim_output(args.output, args.overwrite, "skipgram"):
        repo = prepare_repo(args.push_to_hub, args.public, "skipgram")
        start_time = time.perf_counter()
        model = _train(args) if args.subcommand == "train" else _import(args)
        card = vectors_card(model, card_title(args.output), time.perf_counter() - start_time)
        with replacing(args.output) as folder:
            model.save_pretrained(folder)
            (folder / card_file(args.output)).write_text(card, "utf-8")
        _print_summary("Saved", model, [args.output])
        push_folder(type(model), args.output, repo, args.public)


def _train(args: Namespace) -> Any:
    from ..vectors.skipgram import train_vectors

    options = {name: value for name, *_ in _TRAINING_OPTIONS if (value := getattr(args, name)) is not None}
    for name in ("base", "lowercase", "encoding", "text_column", "dataset_config"):
        options[name] = getattr(args, name)
    return train_vectors(*args.text, **options)


def _import(args: Namespace) -> Any:
    from ..vectors.vector_files import load_vectors

    model = load_vectors(args.file, args.max_words, encoding=args.encoding, skip_undecodable=args.skip_undecodable)
    if args.max_words and model.subword_tokenizer is not None:
        raise InputError("--max-words is for vectors of whole words: subword vectors need all their pieces")
    return model


def _query(args: Namespace) -> None:
    """Answer `nearest`, `analogy` or `similarity`, with one output row per answer."""
    from ..data.files import open_text
    from ..evaluation.terminal import print_table
    from ..vectors.vector_files import load_vectors

    terms, words = _QUERIES[args.subcommand][0], args.words
    if words == ["-"]:
        with open_text(sys.stdin.buffer) as file:
            words = file.read().split()
    if len(words) % len(terms):
        raise InputError(f"{args.subcommand} takes {len(terms)} words per query, but got {len(words)}")
    if "top" in args and args.top < 1:
        raise InputError(f"--top must be at least 1, not {args.top}")
    model = load_vectors(args.model)
    try:
        model.lookup(list(dict.fromkeys(words)))
    except ValueError as error:  # an unknown word; the model's code is standalone, and so has no InputError
        raise InputError(str(error)) from error

    columns = [words[start :: len(terms)] for start in range(len(terms))]
    if args.subcommand == "similarity":
        headings, rows = [*terms, "cosine"], list(zip(*columns, model.similarity(*columns), strict=True))
    else:
        answers = getattr(model, args.subcommand)(*columns, top=args.top)
        headings = [*terms, "answer", "cosine"]
        rows = [(*query, *answer) for *query, ranking in zip(*columns, answers, strict=True) for answer in ranking]
    if args.json:
        print(json.dumps([dict(zip(headings, row, strict=True)) for row in rows]))
    else:
        cells = [[*row[:-1], f"{row[-1]:.3f}"] for row in rows]
        print_table(args.subcommand.title(), headings, cells, labels=len(headings) - 1)


def _evaluate(args: Namespace) -> None:
    from ..evaluation.terminal import print_table
    from ..vectors.similarity import score_vectors
    from ..vectors.vector_files import load_vectors

    def cells(name: str, result: dict[str, Any], score: str) -> list[Any]:
        return [name, "-" if result[score] is None else f"{result[score]:.3f}", result["covered"], result["total"]]

    scores = score_vectors(load_vectors(args.model, args.max_words), args.files, args.max_words)
    if args.json:
        print(json.dumps(scores, indent=2))
        return
    rows = [cells(result["file"], result, "spearman") for result in scores["similarity"]]
    print_table("Similarity", ["file", "Spearman", "pairs covered", "of"], rows)
    for result in scores["analogies"]:
        rows = [cells(name, section, "accuracy") for name, section in (*result["sections"].items(), ("all", result))]
        print_table("Analogies", [result["file"], "accuracy", "questions covered", "of"], rows)


def _export(args: Namespace) -> None:
    from ..vectors.vector_export import write_vectors
    from ..vectors.vector_files import load_vectors

    model = load_vectors(args.model, args.max_words)
    files = write_vectors(args.output, model.words, model.vectors.float().numpy(), args.overwrite)
    _print_summary("Wrote", model, files)


def _print_summary(verb: str, model: Any, paths: list[Path]) -> None:
    destination = escape_controls(" and ".join(map(str, paths)))
    print(f"{verb} {model.config.vocab_size:,} vectors of {model.config.dim} dimensions to {destination}")
