"""Word vectors beside gensim's, in one run and with the same settings. Needs the `benchmark` extra.

    benchmark_vectors.py speed CORPUS               words/s of the training loop, in five settings
    benchmark_vectors.py process CORPUS WORK SEED   seconds from text file to saved model; keeps both models in WORK
    benchmark_vectors.py quality WORK FOLDER        mean similarity and analogy scores of the models in WORK
    benchmark_vectors.py queries WORK FOLDER        seconds for neighbours and for analogy evaluation
    benchmark_vectors.py memory CORPUS              peak memory at one and ten times the corpus
    benchmark_vectors.py import GLOVE               seconds to read a GloVe text file

CORPUS is plain tokenised text. FOLDER has similarity files and `questions-words.txt`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gensim.models import KeyedVectors, Word2Vec
from rich.console import Console
from rich.table import Table

from hf_lstmcrf import SkipGramModel
from hf_lstmcrf.vectors.corpus import open_corpus
from hf_lstmcrf.vectors.similarity import score_vectors
from hf_lstmcrf.vectors.skipgram import SkipGramRun, SkipGramSettings, train_vectors
from hf_lstmcrf.vectors.vector_files import load_vectors

THREADS, MIN_COUNT = 2, 5
SETTINGS = {"dim": 128, "window": 5, "negatives": 5, "epochs": 5, "learning_rate": 0.025, "subsample": 1e-4, "seed": 0}
CHANGES = ({}, {"dim": 50}, {"dim": 300}, {"negatives": 15}, {"window": 10})
GENSIM_NAMES = {"dim": "vector_size", "negatives": "negative", "learning_rate": "alpha", "subsample": "sample"}
# Run in a small process between, because a child's peak starts at that of its parent.
PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def for_gensim(settings: dict[str, Any]) -> dict[str, Any]:
    renamed = {GENSIM_NAMES.get(name, name): value for name, value in settings.items()}
    return {**renamed, "sg": 1, "min_count": MIN_COUNT, "workers": THREADS}


def our_command(corpus: Path, output: str, **changes: Any) -> list[str]:
    settings = {**SETTINGS, "min_count": MIN_COUNT, "threads": THREADS, **changes}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    program = Path(sys.executable).with_name("hf-lstmcrf")
    return [str(program), "vectors", "train", str(corpus), "--output", output, *options]


def seconds(function: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    began = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - began


def compile_kernels() -> None:
    train_vectors(["a b " * 5], epochs=1, subsample=0)


def speed(corpus: Path) -> Table:
    table = Table("Setting", "Ours, words/s", "gensim, words/s", "Ratio", title="One epoch (target: 4, then 2)")
    compile_kernels()
    with open_corpus([corpus], min_count=MIN_COUNT) as text:
        for change in CHANGES:
            settings = {**SETTINGS, "epochs": 1, **change}
            ours = seconds(SkipGramRun(text, SkipGramSettings(**settings)).train, THREADS)
            peer = Word2Vec(**for_gensim(settings))
            peer.build_vocab(corpus_file=str(corpus))
            words = peer.corpus_total_words
            theirs = seconds(peer.train, corpus_file=str(corpus), total_words=words, epochs=1)
            name = " ".join(f"{key} {value}" for key, value in change.items()) or "default"
            table.add_row(name, f"{words / ours:,.0f}", f"{words / theirs:,.0f}", f"{theirs / ours:.1f}")
    return table


def process(corpus: Path, work: Path, seed: int) -> Table:
    compile_kernels()
    ours = seconds(subprocess.run, [*our_command(corpus, f"{work}/ours-{seed}", seed=seed), "--overwrite"], check=True)
    code = "import sys; from gensim.models import Word2Vec; "
    code += f"Word2Vec(corpus_file=sys.argv[1], **{for_gensim({**SETTINGS, 'seed': seed})}).save(sys.argv[2])"
    theirs = seconds(subprocess.run, [sys.executable, "-c", code, corpus, work / f"gensim-{seed}.model"], check=True)
    return timings("Text file to saved model (target: 3)", {f"seed {seed}": (ours, theirs)})


def scores(model: SkipGramModel, folder: Path) -> dict[str, float]:
    found = score_vectors(model, [folder])
    named = {row["file"]: row["spearman"] for row in found["similarity"]}
    named |= {row["file"]: row["accuracy"] for row in found["analogies"]}
    return {**named, "mean": float(np.mean(list(named.values())))}


def quality(work: Path, folder: Path) -> Table:
    ours = [scores(load_vectors(path), folder) for path in work.glob("ours-*")]
    peers = (Word2Vec.load(str(path)).wv for path in work.glob("gensim-*.model"))
    theirs = [scores(SkipGramModel.from_vectors(wv.index_to_key, torch.tensor(wv.vectors)), folder) for wv in peers]
    table = Table(
        "Score", "Ours", "gensim", title=f"Mean of {len(ours)} seeds (target: none 0.02 lower, mean no lower)"
    )
    for name in ours[0]:
        table.add_row(name, *(f"{np.mean([run[name] for run in side]):.3f}" for side in (ours, theirs)))
    return table


def queries(work: Path, folder: Path) -> Table:
    model, questions = load_vectors(min(work.glob("ours-*"))), folder / "questions-words.txt"
    peer = KeyedVectors(model.config.dim)
    peer.add_vectors(model.words, model.vectors.numpy())
    words, found = model.words[:1000], []
    model.nearest(words[0]), peer.most_similar(words[0])  # both keep the lengths of the vectors
    singly = [seconds(list, map(nearest, words)) for nearest in (model.nearest, peer.most_similar)]
    rows = {
        "1,000 words' neighbours, one call each": singly,
        "The same, ours in one call": (seconds(model.nearest, words), singly[1]),
        "Analogy evaluation": (
            seconds(lambda: found.append(score_vectors(model, [questions])["analogies"][0]["accuracy"])),
            seconds(lambda: found.append(peer.evaluate_word_analogies(questions)[0])),
        ),
    }
    return timings("The same vectors (target: 1); analogy accuracy {:.5f} and {:.5f}".format(*found), rows)


def memory(corpus: Path) -> Table:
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


def read(glove: Path) -> Table:
    ours, theirs = seconds(load_vectors, glove), seconds(KeyedVectors.load_word2vec_format, glove, no_header=True)
    return timings("Reading a GloVe file (target: 4)", {glove.name: (ours, theirs)})


def timings(title: str, rows: dict[str, Any]) -> Table:
    table = Table("", "Ours, seconds", "gensim, seconds", "Ratio", title=title)
    for name, (ours, theirs) in rows.items():
        table.add_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")
    return table


if __name__ == "__main__":
    parts: dict[str, Any] = {part.__name__: part for part in (speed, process, quality, queries, memory)} | {
        "import": read
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("arguments", nargs="+", type=lambda text: int(text) if text.isdigit() else Path(text))
    args = parser.parse_args()
    Console().print(parts[args.part](*args.arguments))
