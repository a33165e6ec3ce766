"""The scripts that users copy, run on the sample data."""

import re
import runpy
from collections import Counter
from pathlib import Path

from transformers import BertConfig, BertModel, BertTokenizer, set_seed

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.models.schemes import find_spans, write_iob2

EXAMPLES = Path(__file__).parents[2] / "scripts" / "examples"


def run(monkeypatch, name, *args):
    monkeypatch.setattr("sys.argv", [name, *map(str, args)])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_train_conll2003(monkeypatch, tmp_path, capsys):
    run(monkeypatch, "train_conll2003.py", "sample", "--epochs", 4, "--output", tmp_path)
    assert "test_f1" in capsys.readouterr().out
    assert Tagger.from_pretrained(tmp_path).tag_words([["We", "flew", "to", "Riga", "."]])[0][3] != "O"


def test_finetune(monkeypatch, trained_folder, tmp_path, capsys):
    run(monkeypatch, "finetune.py", trained_folder, "sample", "--epochs", 1, "--output", tmp_path)
    scores = dict(re.findall(r"(.+): validation .* test F1 ([\d.]+)%", capsys.readouterr().out))
    assert float(scores["Fine-tuned"]) > float(scores["From scratch"])
    assert Tagger.from_pretrained(tmp_path).model.config.hidden_size == 32


def test_crf_on_encoder(monkeypatch, tmp_path):
    words = Counter(word for words in load_tagged("sample")["train"][:]["tokens"] for word in words)
    letters = [prefix + letter for letter in sorted(set("".join(words))) for prefix in ("", "##")]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *dict(words.most_common(300))])
    BertTokenizer({piece: n for n, piece in enumerate(pieces)}, do_lower_case=False).save_pretrained(tmp_path)
    set_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=len(pieces), **shape)).save_pretrained(tmp_path)

    options = ["--output", tmp_path / "out", "--epochs", 2, "--learning-rate", 0.02]
    script = run(monkeypatch, "crf_on_encoder.py", tmp_path, "sample", *options)
    test = script["data"]["test"]
    output = script["trainer"].predict(test)
    assert output.metrics["test_f1"] > 0.1
    for row, ids in zip(test, output.predictions, strict=True):
        tags = [script["label_names"][tag] for tag in ids[ids != -100]]
        assert len(row["input_ids"]) > len(tags) == len(row["tokens"])
        assert tags == write_iob2(find_spans(tags), len(tags))
