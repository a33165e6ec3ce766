import json

import pytest
import torch
from transformers import BertConfig, BertForTokenClassification, BertModel, BertTokenizer

from hf_lstmcrf import Tagger, load_tagged
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.messages import InputError
from hf_lstmcrf.training import teacher as module
from hf_lstmcrf.training.distilling import _tags, distil, load_teacher
from hf_lstmcrf.training.teacher import Teacher

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "##a", "##b", "##c"]
SENTENCES = [["ab", "c", "cab"], ["b"], ["a", "zz", "ca", "bb", "a"]]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / "cache"), raising=False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # float32, to compare exactly


@pytest.fixture
def bert(tmp_path):
    def save(kind=BertForTokenClassification, layers=1, seed=0):
        torch.manual_seed(seed)
        shape = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8, "max_position_embeddings": 16}
        labels = {0: "O", 1: "B-X", 2: "I-X"}
        config = BertConfig(vocab_size=11, num_hidden_layers=layers, initializer_range=1.0, id2label=labels, **shape)
        model, tokenizer = kind(config).eval(), BertTokenizer({piece: n for n, piece in enumerate(PIECES)})
        if not layers:  # then a label depends on the piece alone
            model.base_model.embeddings.position_embeddings.weight.data.zero_()
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path / "bert")
        return str(tmp_path / "bert"), model, tokenizer

    return save


def first_pieces(model, tokenizer, words):
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    found = model(**inputs).logits[0].softmax(1)[[inputs.word_to_tokens(n).start for n in range(len(words))]].max(1)
    return [model.config.id2label[n] for n in found.indices.tolist()], pytest.approx(found.values.tolist(), abs=1e-4)


def test_a_word_gets_the_label_of_its_first_piece(bert):
    name, *parts = bert()
    assert list(Teacher(name).label(SENTENCES)) == [first_pieces(*parts, words) for words in SENTENCES]


def test_a_sentence_longer_than_the_teachers_window_is_labelled_whole(bert):
    name, *parts = bert(layers=0)
    labels, confidences = first_pieces(*parts, words := ["abc", "ba", "c"])
    ((found, sure),) = Teacher(name).label([words * 20 + ["\u200b"]])
    assert found[:-1] == labels * 20 and sure[-4:-1] == confidences and sure[-1] == 0


def test_a_stopped_run_goes_on_and_another_teacher_starts_afresh(bert, monkeypatch):
    monkeypatch.setattr(module, "_SHARD", 1)
    asked, answer = [], Teacher._answer
    monkeypatch.setattr(Teacher, "_answer", lambda self, shard: asked.extend(shard) or answer(self, shard))
    name = bert()[0]
    first = next(Teacher(name).label(SENTENCES))
    assert first in list(Teacher(name).label(SENTENCES)) and asked == SENTENCES
    assert first not in list(Teacher(bert(seed=1)[0]).label(SENTENCES)) and asked == 2 * SENTENCES


def test_a_model_that_cannot_teach_is_refused(bert, tmp_path):
    with pytest.raises(InputError, match="not a trained token classifier"):
        Teacher(bert(BertModel)[0])
    with pytest.raises(InputError, match="needs the data's labels"):
        load_teacher(bert()[0], load_tagged("sample")["train"])
    for file in (tmp_path / "bert").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="no tokenizer"):
        Teacher(str(tmp_path / "bert"))


def test_what_the_teacher_is_unsure_of_is_unknown():
    labels, confidences = ["O", "I-PER", "O", "I-PER", "B-DATE", "S-PER"], [0.4, 0.99, 0.9, 0.9, 0.9, 0.9]
    assert _tags(labels, confidences, {"PER"}, True) == [None, None, "O", "B-PER", "O", "B-PER"]


def test_names_come_first_and_held_out_sentences_never(trained_folder, tmp_path):
    data, rich = load_tagged("sample"), "We flew to Riga with Ada Okafor ."
    (tmp_path / "text.txt").write_text(f"It was late. {rich}\n{' '.join(data['test'][0]['tokens'])}\n{rich}")
    given = Teacher(str(trained_folder)), [str(tmp_path / "text.txt")], data["train"], [data["test"]]
    rows = distil(*given, 0)
    assert [" ".join(row["tokens"]) for row in rows] == [rich, "It was late ."] and distil(*given, 3) == rows[:1]
    tags = Tagger.from_pretrained(trained_folder).tag_words([row["tokens"] for row in rows])
    pairs = [pair for row, own in zip(rows, tags, strict=True) for pair in zip(row["tags"], own, strict=True)]
    assert all(found in (tag, None) for found, tag in pairs) and ("O", "O") in pairs


def test_a_student_of_little_data_gains_from_its_teacher(trained_folder, tmp_path, capsys):
    data = load_tagged("sample")
    data["train"].take(30).to_json(tmp_path / "few.jsonl")
    (tmp_path / "text.txt").write_text("\n".join(map(" ".join, data["train"]["tokens"])))
    command = ["train", str(tmp_path / "few.jsonl"), "--validation", "sample", "--corpus", str(tmp_path / "text.txt")]
    scores = []
    for name, options in (("alone", []), ("taught", ["--teacher", str(trained_folder)])):
        assert main([*command, "--epochs", "3", "--hidden-size", "16", "--output", str(tmp_path / name), *options]) == 0
        capsys.readouterr()
        assert main(["evaluate", str(tmp_path / name), "sample", "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out)["f1"])
    assert scores[1] > scores[0] + 0.1
    card = (tmp_path / "taught" / "README.md").read_text()
    assert "of text.txt, model-labelled by model." in card and str(tmp_path) not in card


def test_a_teacher_needs_text(tmp_path, capsys):
    assert main(["train", "sample", "--teacher", "some/model", "--output", str(tmp_path / "m")]) == 1
    assert "--corpus" in capsys.readouterr().err
