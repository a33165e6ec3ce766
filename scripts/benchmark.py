"""Measure the figures in docs/results.md. Needs the `benchmark` extra. Each subcommand has its own --help.

speed            tagging and training speed and memory, beside other libraries
reading          time and memory of `load_tagged`
vectors          speed and quality of word vectors, beside gensim
many-tags        training and tagging speed with 401 tags, against 9
case             F1 on upper-cased and lower-cased text
raw-text         F1 on raw text, beside gold words and sentences
active-learning  F1 with the sentences of `suggest`, beside random ones
peers            F1 of python-crfsuite
plot             redraw docs/f1-and-speed.svg from the README
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

# Modules of benchmarks/ with `add_arguments(parser)` and `run(args)`. Only the chosen one is imported.
SUBCOMMANDS = {
    "speed": "speed",
    "reading": "reading",
    "vectors": "word_vectors",
    "many-tags": "many_tags",
    "case": "casing",
    "raw-text": "raw_text_f1",
    "active-learning": "active_learning",
    "peers": "peer_f1",
    "plot": "results_plot",
}


def main(arguments: Sequence[str]) -> None:
    """Run the subcommand that the first argument names."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("benchmark.py", description=__doc__, formatter_class=formatter)
    parser.add_argument("subcommand", choices=SUBCOMMANDS)
    name = parser.parse_args(arguments[:1]).subcommand

    module = import_module(f"benchmarks.{SUBCOMMANDS[name]}")
    parser = argparse.ArgumentParser(f"benchmark.py {name}", description=module.__doc__, formatter_class=formatter)
    module.add_arguments(parser)
    module.run(parser.parse_args(arguments[1:]))


if __name__ == "__main__":
    main(sys.argv[1:])
