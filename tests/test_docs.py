"""Every Python snippet and `hf-lstmcrf` line of the manual runs, on stand-in files and for one epoch."""

import gzip
import io
import json
import re
import shlex
import shutil
import sys
import zipfile
from contextlib import redirect_stdout
from itertools import accumulate
from pathlib import Path

import pytest
import torch
from transformers import Trainer

from hf_lstmcrf import load_tagged
from hf_lstmcrf.chunks import in_chunks
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.models.schemes import find_spans

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(page for page in sorted(ROOT.glob("docs/*.md")) if page.name != "api.md")]
# Lines that install, log in, build or run scripts. CI and other tests cover those.
SKIPPED = re.compile(r"(\S*/)?(python3?|pip|uv|source|git|cd|hf|mkdocs|torchrun|tensorboard)\s|#|$")
STAND_INS = {
    **dict.fromkeys(["DATA", "conll2003", "data"], "sample"),
    **dict.fromkeys(["TEXT", "text.txt", "nietzsche.txt", "book.txt", "messages.log"], "corpus.txt"),
    **dict.fromkeys(["MODEL", "dslim/bert-base-NER"], "my-tagger"),
    **dict.fromkeys(["FacebookAI/roberta-base", "google-bert/bert-base-multilingual-cased"], "encoder"),
    "Salesforce/wikitext": "corpus.txt",
    "hf://stanfordnlp/glove/glove.840B.300d.zip": "glove.840B.300d.zip",
}
WORDS = ["riga", "coffee", "tea", "man", "king", "woman", "queen", "the"]


def doccano_record(rows):
    """Return some sentences as one annotated document."""
    words, tags = ([item for row in rows for item in row[key]] for key in ("tokens", "tags"))
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    spans = [[starts[start], starts[end] - 1, name] for start, end, name in find_spans(tags)]
    return json.dumps({"text": " ".join(words), "label": spans}) + "\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory, trained_folder, encoders):
    """The files that the snippets name."""
    folder, rows = tmp_path_factory.mktemp("files"), load_tagged("sample")["test"].to_list()
    text = "".join(f"{' '.join(row['tokens'])}\nNow {' '.join(row['tokens'])}\n" for row in rows) * 3 + "Bo sailed.\n"
    vectors = "".join(f"{word} {' '.join(map(str, torch.randn(8).tolist()))}\n" for word in WORDS)
    written = {
        "corpus.txt": text,
        "glove.840B.300d.txt": vectors,
        "SimLex-999.txt": "tea\tcoffee\t7\nman\tking\t4\nriga\ttea\t1\n",
        "questions-words.txt": "man king woman queen\n",
    }
    for name, repeats in (("test.conll", 1), ("predictions.txt", 1), ("both.txt", 2)):
        pairs = (zip(row["tokens"], row["tags"], strict=True) for row in rows)
        written[name] = "\n".join("".join(word + f" {tag}" * repeats + "\n" for word, tag in row) for row in pairs)
    for name, split in (("export.jsonl", "train"), ("held-out.jsonl", "validation")):
        written[name] = "".join(map(doccano_record, in_chunks(load_tagged("sample")[split], 10, lambda row: 1)))
    for name, content in written.items():
        (folder / name).write_text(content, "utf-8")
    (folder / "corpus.txt.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "posts.jsonl.gz").write_bytes(gzip.compress(json.dumps({"text": "We flew to Riga."}).encode()))
    with zipfile.ZipFile(folder / "glove.840B.300d.zip", "w") as archive:
        archive.writestr("glove.840B.300d.txt", vectors)
    shutil.copytree(trained_folder, folder / "my-tagger")
    shutil.copytree(encoders["bpe"], folder / "encoder")
    return folder


@pytest.fixture
def one_epoch(monkeypatch):
    train = Trainer.train

    def train_briefly(trainer, *args, **kwargs):
        trainer.args.num_train_epochs = 1
        return train(trainer, *args, **kwargs)

    monkeypatch.setattr(Trainer, "train", train_briefly)


def run_command(line, monkeypatch):
    """Run a shell line in this process, without its optional parts and with one epoch."""
    line = re.sub(r" \[.*\]| --dataset-config \S+", "", line)
    words = [STAND_INS.get(word, word) for word in shlex.split(line, comments=True)]
    if "|" in words:
        given = words[1].encode() if words[0] == "echo" else Path(words[2]).read_bytes()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(given))))
        words = words[words.index("|") + 1 :]
    words, target = (words[:-2], words[-1]) if ">" in words else (words, "printed.txt")
    if words[0] == "cat":
        return Path(target).write_bytes(b"".join(Path(name).read_bytes() for name in words[1:]))
    assert words[0] == "hf-lstmcrf", line
    with open(target, "w", encoding="utf-8") as file, redirect_stdout(file):
        assert main([*words[1:], *(["--epochs", "1", "--overwrite"] if "train" in words[1:3] else [])]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, files, hub, one_epoch, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in [name for name in sys.modules if name.startswith("lstmcrf_inputs")]:  # of another test's export
        monkeypatch.delitem(sys.modules, name)
    names = {"__name__": "snippet"}
    for language, code in re.findall(r"(?s)```(\w*)\n(.*?)```", page.read_text("utf-8")):
        if language == "python":
            exec(code.replace('"nietzsche.txt"', '"corpus.txt"').replace('"me/', '"ida/'), names)
        elif language in ("console", "bash"):
            for line in code.replace("\\\n", "").replace(" me/", " ida/").splitlines():
                if not SKIPPED.match(line := line.removeprefix("$ ")):
                    for command in line.split(" && "):
                        run_command(command, monkeypatch)
