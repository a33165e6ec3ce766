import json
import re
from contextlib import closing

import numpy as np
import pytest
import torch
from datasets import Dataset
from huggingface_hub import ModelCard
from transformers import Trainer

from hf_lstmcrf import Tagger, load_tagged, train_tagger
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.data.plain_text import TextReader
from hf_lstmcrf.tagging.token_classifier import PretrainedClassifier
from hf_lstmcrf.training import teacher as teacher_module
from hf_lstmcrf.training.distillation import Distillation
from hf_lstmcrf.training.teacher import Teacher

QUICK = ["--epochs", "3", "--hidden-size", "16"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    def folder(*parts):
        (path := tmp_path.joinpath("cache", *parts)).mkdir(parents=True, exist_ok=True)
        return path

    monkeypatch.setattr(teacher_module, "cached_assets_path", folder)
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def data():
    return load_tagged("sample")


@pytest.fixture
def few(data, tmp_path):
    """The arguments for 30 labelled sentences, and the rest of the sample as plain text."""
    data["train"].take(30).to_json(tmp_path / "few.jsonl")
    lines = [" ".join(words) for split in ("train", "validation") for words in data[split][:]["tokens"]]
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
    return [str(tmp_path / "few.jsonl"), "--validation", "sample", "--corpus", str(tmp_path / "text.txt")]


def record_labelling(monkeypatch):
    asked, probabilities = [], PretrainedClassifier.probabilities
    monkeypatch.setattr(
        PretrainedClassifier,
        "probabilities",
        lambda self, rows: asked.extend(map(list, rows)) or probabilities(self, rows),
    )
    return asked


def test_a_student_of_little_data_gains_from_its_teacher(trained_folder, few, tmp_path, capsys):
    scores = []
    for name, options in (("alone", []), ("taught", ["--teacher", str(trained_folder)])):
        assert main(["train", *few, *QUICK, "--output", str(tmp_path / name), *options]) == 0
        output = capsys.readouterr()
        assert ("--teacher" in output.err.splitlines()[-1]) == (name == "alone")
        assert main(["evaluate", str(tmp_path / name), "sample", "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out)["f1"])
    assert scores[1] > scores[0] + 0.1
    assert main(["evaluate", str(trained_folder), "sample", "--split", "validation", "--json"]) == 0
    assert re.search(rf"teacher \(model\) +{100 * json.loads(capsys.readouterr().out)['f1']:.2f} ", output.out)
    card = (tmp_path / "taught" / "README.md").read_text("utf-8")
    assert "of text.txt, model-labelled by model." in card and str(tmp_path) not in card


def test_an_encoder_is_fine_tuned_and_passes_on_its_subword_vectors(encoders, few, data, tmp_path, monkeypatch):
    trained_on, label = [], Distillation.label

    def recorded_label(self, student):
        rows = label(self, student)
        trained_on.extend(row["tokens"] for row in rows)
        return rows

    monkeypatch.setattr(Distillation, "label", recorded_label)
    settings = {"validation": "sample", "corpus": few[-1], "epochs": 1, "hidden_size": 8, "print_scores": False}
    student = train_tagger(few[0], tmp_path / "m", teacher=encoders["bpe"], **settings)
    assert student.model.config.subword_sources == 1 and student.model.config.vector_size == 0
    seen = {"".join(words) for words in trained_on}
    labelled = [*data["validation"][:]["tokens"], *data["train"][:30]["tokens"]]
    assert len(seen) > 700 and seen.isdisjoint(map("".join, labelled))
    assert "(licence: mit) after fine-tuning" in (tmp_path / "m" / "README.md").read_text("utf-8")


def test_fine_tuning_learns_resumes_and_is_not_repeated(encoders, data, monkeypatch):
    monkeypatch.setitem(teacher_module._FINE_TUNING, "learning_rate", 0.01)
    train, steps, training_step = data["train"].take(120), [], Trainer.training_step

    def counted_step(*args, **kwargs):
        steps.append(None)
        if len(steps) == 33:
            raise KeyboardInterrupt
        return training_step(*args, **kwargs)

    monkeypatch.setattr(Trainer, "training_step", counted_step)
    with pytest.raises(KeyboardInterrupt):
        Teacher(encoders["wordpiece"], train).fine_tune()
    for _ in range(2):
        (teacher := Teacher(encoders["wordpiece"], train)).fine_tune()
        assert len(steps) == 33 + 10 * 15  # 12 epochs of 15 steps, of which two had been saved
    outside = np.concatenate(teacher.classifier.probabilities(train[:]["tokens"]))[:, teacher.labels.index("O")]
    # So small a model reliably learns only how common each tag is.
    assert outside.mean() == pytest.approx((np.concatenate(train[:]["tags"]) == "O").mean(), abs=0.1)
    assert torch.equal(
        *(
            model.get_input_embeddings().weight.bfloat16()
            for model in (teacher.classifier.model, PretrainedClassifier(encoders["wordpiece"]).model)
        )
    )


def test_no_sentence_is_labelled_twice_and_the_cache_holds_no_text(trained_folder, cache, monkeypatch):
    asked, sentences = record_labelling(monkeypatch), [["We", "met", "Zebedee"], ["to", "Riga"]]
    first = Teacher(trained_folder, None).tag_words(sentences[:1])
    tags = Teacher(trained_folder, None).tag_words(sentences)
    assert (
        asked == sentences and tags[:1] == first and tags == Tagger.from_pretrained(trained_folder).tag_words(sentences)
    )
    assert not any(b"Zebedee" in file.read_bytes() for file in cache.rglob("*.*"))


def test_what_the_teacher_is_unsure_of_is_unknown(trained_folder, monkeypatch):
    teacher = Teacher(trained_folder, None)
    teacher.labels, teacher.classifier.labels = ["O", "B-PER", "I-PER"], ("O", "I-PER", "B-DATE", "S-PER")
    probabilities = np.eye(4)[[0, 1, 0, 1, 2, 3]] * np.array([0.4, 0.99, 0.9, 0.9, 0.9, 0.9])[:, None]
    monkeypatch.setattr(teacher, "_probabilities", lambda _: [probabilities])
    assert teacher.pseudo_labels([list("abcdef")]) == [[None, None, "O", "B-PER", "O", "B-PER"]]


def test_without_data_the_result_is_agreement_and_documents_give_context(context_folder, documents, tmp_path, capsys):
    rows = load_tagged(documents)["train"].to_pandas().groupby("document_id")["tokens"]
    texts = ["\n".join(map(" ".join, sentences)) for _, sentences in rows]
    variants = [text.replace("a", letter).replace(f"w{letter}s", "was") for letter in "abcdfghj" for text in texts]
    (tmp_path / "text.txt").write_text("\n\n".join(variants))
    command = ["train", "--teacher", str(context_folder), "--corpus", str(tmp_path / "text.txt")]
    assert main([*command, *QUICK, "--learning-rate", "0.02", "--output", str(tmp_path / "m")]) == 0
    output, card = capsys.readouterr(), ModelCard.load(tmp_path / "m" / "README.md")
    assert "Document context is" in output.err and "agreement" in output.out and "agreement" in card.text
    assert "F1" not in output.out + output.err + card.content + (tmp_path / "m" / "training.svg").read_text()
    assert Tagger.from_pretrained(tmp_path / "m").tag_words([["Mr", "Lurvo", "spoke", "."]]) == [
        ["O", "B-PER", "O", "O"]
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["sample", "--teacher", "ENCODER"], "--corpus"),
        (["--teacher", "ENCODER", "--corpus", __file__], "plain encoder"),
        (["sample", "--teacher", "ida/missing", "--corpus", __file__], "ida/missing"),
        (["sample", "--teacher", "ENCODER", "--corpus", "missing.txt"], "missing.txt"),
        (["sample", "--teacher", "ENCODER", "--corpus", __file__, "--vectors", "ida/missing"], "ida/missing"),
        (["sample", "--vectors", "ENCODER", "--train-vectors"], "stay frozen"),
        (["--corpus", __file__], "without DATA"),
    ],
)
def test_a_missing_or_unsuitable_source_gets_one_line_before_any_training(encoders, options, cause, tmp_path, capsys):
    options = [str(encoders["bpe"]) if option == "ENCODER" else option for option in options]
    assert main(["train", *options, "--output", str(tmp_path / "m")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not any(tmp_path.iterdir())


def test_a_corpus_is_split_into_chinese_words_like_the_data(encoders):
    splits = {
        "train": Dataset.from_list([{"tokens": ["北京", "大学", "很", "大"], "tags": ["B-ORG", "I-ORG", "O", "O"]}] * 2)
    }

    def choose(line):
        with closing(Distillation(encoders["wordpiece"], [[line]], splits, 0, "cpu", TextReader())) as distillation:
            return distillation.sentences

    assert choose("北京 大学") == choose("北京大学") == [("北京", "大学")]
