"""Measure word vectors beside gensim's, in one run and with the same settings.

    vectors speed CORPUS               words/s of the training loop, in five settings
    vectors process CORPUS WORK SEED   seconds from text file to saved model; keeps both models in WORK
    vectors quality WORK FOLDER        mean similarity and analogy scores of the models in WORK
    vectors queries WORK FOLDER        seconds for neighbours and for analogy evaluation
    vectors memory CORPUS              peak memory at one and ten times the corpus
    vectors import GLOVE               seconds to read a GloVe text file

CORPUS is plain tokenised text. FOLDER has similarity files and `questions-words.txt`.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gensim.models import KeyedVectors, Word2Vec
from rich.console import Console
from rich.table import Table

from hf_lstmcrf import SkipGramModel, load_vectors, score_vectors, train_vectors
from hf_lstmcrf.vectors.corpus import open_corpus
from hf_lstmcrf.vectors.skipgram import SkipGramRun, SkipGramSettings

from .timing import time_call

THREADS, MIN_COUNT = 2, 5
SETTINGS = {"dim": 128, "window": 5, "negatives": 5, "epochs": 5, "learning_rate": 0.025, "subsample": 1e-4, "seed": 0}
VARIANTS = ({}, {"dim": 50}, {"dim": 300}, {"negatives": 15}, {"window": 10})
GENSIM_NAMES = {"dim": "vector_size", "negatives": "negative", "learning_rate": "alpha", "subsample": "sample"}
# Run through a small intermediate process, because a child's peak memory starts at its parent's.
PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def gensim_settings(settings: dict[str, Any]) -> dict[str, Any]:
    renamed = {GENSIM_NAMES.get(name, name): value for name, value in settings.items()}
    return {**renamed, "sg": 1, "min_count": MIN_COUNT, "workers": THREADS}


def our_command(corpus: Path, output: str, **changes: Any) -> list[str]:
    settings = {**SETTINGS, "min_count": MIN_COUNT, "threads": THREADS, **changes}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    program = Path(sys.executable).with_name("hf-lstmcrf")
    return [str(program), "vectors", "train", str(corpus), "--output", output, *options]


def compile_kernels() -> None:
    train_vectors(["a b " * 5], epochs=1, subsample=0)


def speed(corpus: Path) -> Table:
    """Time one epoch of the training loop in each setting."""
    table = Table("Setting", "Ours, words/s", "gensim, words/s", "Ratio", title="One epoch (target: 4, then 2)")
    compile_kernels()
    with open_corpus([corpus], min_count=MIN_COUNT) as text:
        for change in VARIANTS:
            settings = {**SETTINGS, "epochs": 1, **change}
            ours = time_call(SkipGramRun(text, SkipGramSettings(**settings)).train, THREADS)
            peer = Word2Vec(**gensim_settings(settings))
            peer.build_vocab(corpus_file=str(corpus))
            words = peer.corpus_total_words
            theirs = time_call(peer.train, corpus_file=str(corpus), total_words=words, epochs=1)
            name = " ".join(f"{key} {value}" for key, value in change.items()) or "default"
            table.add_row(name, f"{words / ours:,.0f}", f"{words / theirs:,.0f}", f"{theirs / ours:.1f}")
    return table


def process(corpus: Path, work: Path, seed: int) -> Table:
    """Time a whole process from text file to saved model, and keep both models in `work`."""
    compile_kernels()
    ours = time_call(
        subprocess.run, [*our_command(corpus, f"{work}/ours-{seed}", seed=seed), "--overwrite"], check=True
    )
    code = "import sys; from gensim.models import Word2Vec; "
    code += f"Word2Vec(corpus_file=sys.argv[1], **{gensim_settings({**SETTINGS, 'seed': seed})}).save(sys.argv[2])"
    theirs = time_call(subprocess.run, [sys.executable, "-c", code, corpus, work / f"gensim-{seed}.model"], check=True)
    return timing_table("Text file to saved model (target: 3)", {f"seed {seed}": (ours, theirs)})


def score_model(model: SkipGramModel, folder: Path) -> dict[str, float]:
    results = score_vectors(model, [folder])
    by_file = {row["file"]: row["spearman"] for row in results["similarity"]}
    by_file |= {row["file"]: row["accuracy"] for row in results["analogies"]}
    return {**by_file, "mean": float(np.mean(list(by_file.values())))}


def quality(work: Path, folder: Path) -> Table:
    """Average the similarity and analogy scores of the models in `work`."""
    ours = [score_model(load_vectors(path), folder) for path in work.glob("ours-*")]
    peers = (Word2Vec.load(str(path)).wv for path in work.glob("gensim-*.model"))
    theirs = [
        score_model(SkipGramModel.from_vectors(wv.index_to_key, torch.tensor(wv.vectors)), folder) for wv in peers
    ]
    table = Table(
        "Score", "Ours", "gensim", title=f"Mean of {len(ours)} seeds (target: none 0.02 lower, mean no lower)"
    )
    for name in ours[0]:
        table.add_row(name, *(f"{np.mean([run[name] for run in side]):.3f}" for side in (ours, theirs)))
    return table


def queries(work: Path, folder: Path) -> Table:
    """Time nearest neighbours and analogy evaluation on the same vectors."""
    model, questions = load_vectors(min(work.glob("ours-*"))), folder / "questions-words.txt"
    peer = KeyedVectors(model.config.dim)
    peer.add_vectors(model.words, model.vectors.numpy())
    words, accuracies = model.words[:1000], []
    model.nearest(words[0]), peer.most_similar(words[0])  # both cache the vectors' norms
    one_by_one = [time_call(list, map(nearest, words)) for nearest in (model.nearest, peer.most_similar)]
    rows = {
        "1,000 words' neighbours, one call each": one_by_one,
        "The same, ours in one call": (time_call(model.nearest, words), one_by_one[1]),
        "Analogy evaluation": (
            time_call(lambda: accuracies.append(score_vectors(model, [questions])["analogies"][0]["accuracy"])),
            time_call(lambda: accuracies.append(peer.evaluate_word_analogies(questions)[0])),
        ),
    }
    return timing_table("The same vectors (target: 1); analogy accuracy {:.5f} and {:.5f}".format(*accuracies), rows)


def memory(corpus: Path) -> Table:
    """Measure the peak memory of training on one and on ten copies of the corpus."""
    table = Table("Copies of the corpus", "Peak MiB", title="The same vocabulary (target: within 20%)")
    compile_kernels()
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            repeated = Path(folder, "corpus.txt")
            with repeated.open("wb") as file:
                file.writelines([corpus.read_bytes()] * copies)
            command = our_command(repeated, f"{folder}/ours", epochs=1, min_count=MIN_COUNT * copies)
            peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command]).split()[-1])
        table.add_row(str(copies), f"{peak / (1 << (20 if sys.platform == 'darwin' else 10)):,.0f}")
    return table


def import_glove(glove: Path) -> Table:
    """Time the reading of a GloVe text file."""
    ours, theirs = time_call(load_vectors, glove), time_call(KeyedVectors.load_word2vec_format, glove, no_header=True)
    return timing_table("Reading a GloVe file (target: 4)", {glove.name: (ours, theirs)})


def timing_table(title: str, rows: dict[str, Any]) -> Table:
    table = Table("", "Ours, seconds", "gensim, seconds", "Ratio", title=title)
    for name, (ours, theirs) in rows.items():
        table.add_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")
    return table


MEASUREMENTS = {
    "speed": (speed, {"corpus": Path}),
    "process": (process, {"corpus": Path, "work": Path, "seed": int}),
    "quality": (quality, {"work": Path, "folder": Path}),
    "queries": (queries, {"work": Path, "folder": Path}),
    "memory": (memory, {"corpus": Path}),
    "import": (import_glove, {"glove": Path}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(dest="measurement", required=True)
    for name, (function, parameters) in MEASUREMENTS.items():
        subparser = subparsers.add_parser(name, description=function.__doc__)
        for parameter, parameter_type in parameters.items():
            subparser.add_argument(parameter, type=parameter_type, metavar=parameter.upper())


def run(args: argparse.Namespace) -> None:
    function, parameters = MEASUREMENTS[args.measurement]
    Console().print(function(**{name: getattr(args, name) for name in parameters}))
