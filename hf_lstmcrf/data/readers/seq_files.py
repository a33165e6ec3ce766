"""The two files of slot-filling data sets: a sentence a line in seq.in, and its tags in seq.out."""

import re
from itertools import zip_longest
from pathlib import Path

from ...messages import InputError
from ..files import open_text
from ..tagged import ReadOptions, TaggedText, UntaggedError

SEQ_SUFFIXES = ("seq.in", "seq.out")


def read_seq_files(path: Path, options: ReadOptions) -> TaggedText:
    """Read the pair that `path` is one of."""
    columns = []
    for file_path in (words_path := path.with_suffix(".in"), tags_path := path.with_suffix(".out")):
        if not file_path.is_file():
            error = UntaggedError if file_path == tags_path else InputError
            raise error(f"{path}: needs {file_path.name} beside it")
        with open_text(file_path, options.encoding) as file:
            columns.append([re.findall(r"[^ \t\r\n]+", line) for line in file])
    rows = {number: pair for number, pair in enumerate(zip_longest(*columns, fillvalue=[]), 1) if any(pair)}
    words, tags = ([pair[side] for pair in rows.values()] for side in (0, 1))
    return TaggedText(str(words_path), "seq.in and seq.out", words_path.name, tags_path.name, words, tags, list(rows))
