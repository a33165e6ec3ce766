"""`hf-lstmcrf vectors nearest | analogy | similarity | evaluate | export`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..messages import InputError

FILE_HELP = "a text or binary vector file, an archive, ARCHIVE/MEMBER, or hf://OWNER/REPO/FILE"

# For each method of the model: the words of one question, and the help.
_QUERIES = {
    "nearest": (["word"], "list the words closest to each word"),
    "analogy": (["a", "b", "c"], "answer: A is to B as C is to what?"),
    "similarity": (["first", "second"], "give the cosine of each two words"),
}


def add_uses(actions: Any) -> None:
    """Add the commands that read a model."""

    def add(name: str, text: str, run: Any) -> Any:
        parser = actions.add_parser(name, help=text, description=text)
        parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id, or a vector file")
        if name != "export":
            parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
        parser.set_defaults(run=run, name=name)
        return parser

    for name, (terms, text) in _QUERIES.items():
        query = add(name, text, _query)
        query.add_argument("words", metavar="WORD", nargs="+", help=f"{len(terms)} a question; - reads standard input")
        if name != "similarity":
            query.add_argument("--top", type=int, default=10, metavar="N", help="answers a question (default: 10)")

    evaluate = add("evaluate", "score vectors on similarity and analogy files", _evaluate)
    evaluate.add_argument("files", metavar="FILE", nargs="+", help="word pairs with scores, analogies, or a folder")
    evaluate.add_argument(
        "--max-words", type=int, default=300_000, metavar="N", help="use the first N words (default: 300000, as gensim)"
    )

    export = add("export", "write vectors for gensim and other tools", _export)
    export.add_argument(
        "--output", required=True, type=Path, metavar="FILE", help="word2vec binary if .bin, NumPy if .npy, else text"
    )
    export.add_argument("--max-words", type=int, metavar="N", help="keep only the first N words")
    export.add_argument("--overwrite", action="store_true", help="replace a file that is already there")


def _query(args: Namespace) -> None:
    from ..data.files import open_text
    from ..evaluation.terminal import print_table
    from ..vectors.making import load_vectors

    terms, words = _QUERIES[args.name][0], args.words
    if words == ["-"]:
        with open_text(sys.stdin.buffer) as file:
            words = file.read().split()
    if len(words) % len(terms):
        raise InputError(f"{args.name} takes {len(terms)} words a question, but got {len(words)}")
    columns = [words[start :: len(terms)] for start in range(len(terms))]
    options = {"top": args.top} if "top" in args else {}
    answers = getattr(load_vectors(args.model), args.name)(*columns, **options)
    rows = [
        (*question, *answer)
        for *question, found in zip(*columns, answers, strict=True)
        for answer in (found if options else [[found]])
    ]
    headings = [*terms, "answer", "cosine"] if options else [*terms, "cosine"]
    if args.json:
        print(json.dumps([dict(zip(headings, row, strict=True)) for row in rows]))
    else:
        print_table(args.name.title(), headings, [[*row[:-1], f"{row[-1]:.3f}"] for row in rows], len(headings) - 1)


def _evaluate(args: Namespace) -> None:
    from ..evaluation.terminal import print_table
    from ..vectors.making import load_vectors
    from ..vectors.similarity import score_vectors

    def cells(name: str, row: dict[str, Any], score: str) -> list[Any]:
        return [name, "-" if row[score] is None else f"{row[score]:.3f}", row["covered"], row["total"]]

    scores = score_vectors(load_vectors(args.model, args.max_words), args.files, args.max_words)
    if args.json:
        print(json.dumps(scores, indent=2))
        return
    rows = [cells(row["file"], row, "spearman") for row in scores["similarity"]]
    print_table("Similarity", ["file", "Spearman", "pairs covered", "of"], rows)
    for file in scores["analogies"]:
        rows = [cells(name, row, "accuracy") for name, row in (*file["sections"].items(), ("all", file))]
        print_table("Analogies", [file["file"], "accuracy", "questions covered", "of"], rows)


def _export(args: Namespace) -> None:
    from ..vectors.making import load_vectors
    from ..vectors.vector_files import write_vectors

    model = load_vectors(args.model, args.max_words)
    files = write_vectors(args.output, model.words, model.vectors.float().numpy(), args.overwrite)
    print(f"Wrote {len(model.words):,} vectors of {model.config.dim} dimensions to {' and '.join(map(str, files))}")
