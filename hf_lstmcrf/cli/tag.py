"""`hf-lstmcrf tag`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from ..tagging.passes import in_passes
from ..tagging.tagger import Tagger

# Characters a pass: about 50,000 words.
_PASS = 250_000


def add_command(commands: Any) -> None:
    parser = commands.add_parser("tag", help="tag text", description="Tag plain text, one text a line.")
    parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub id")
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="the text (default: standard input)")
    parser.add_argument("--format", choices=_FORMATS, default="jsonl", help="the output (default: jsonl)")
    parser.add_argument(
        "--encoding", help="the text's encoding (default: that of the file, or UTF-8 on standard input)"
    )
    parser.set_defaults(run=run)


def _jsonl(tagger: Tagger, texts: list[str]) -> Iterable[str]:
    for text, entities in zip(texts, tagger(texts), strict=True):
        yield json.dumps({"text": text, "entities": entities}, ensure_ascii=False) + "\n"


def _conll(tagger: Tagger, texts: list[str]) -> Iterable[str]:
    sentences = [sentence.words for text in texts for sentence in tagger.split(text)]
    for words, tags in zip(sentences, tagger.tag_words(sentences), strict=True):
        yield "".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n"


_FORMATS = {"jsonl": _jsonl, "conll": _conll}


def run(args: Namespace) -> None:
    from ..data.text import open_text

    piped = args.file == "-"
    with open_text(sys.stdin.buffer if piped else args.file, args.encoding) as lines:
        tagger = Tagger.from_pretrained(args.model)
        # Someone who types wants each answer at once.
        size = 1 if piped and sys.stdin.isatty() else _PASS
        for texts in in_passes((line.rstrip("\r\n") for line in lines), size):
            sys.stdout.writelines(_FORMATS[args.format](tagger, texts))
            sys.stdout.flush()
