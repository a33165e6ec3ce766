"""A tagger with subword vectors, through every interface."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import DataCollatorForTokenClassification, Trainer, TrainingArguments, pipeline

from hf_lstmcrf import InputError, SkipGramModel, Tagger, adapt_tagger, build_tagger, load_tagged, load_vectors
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.training import embedding_tables

# The last two words differ only in the middle, which their characters' ids leave out.
WORDS = [
    "Ida",
    "flew",
    "to",
    "RIGA",
    "李",
    "",
    "New York",
    "x" * 99,
    "with with to with with",
    "with with in with with",
]
TEXTS = ["Ida flew to Daugavpils. We stayed in OSLO.", "", "Zoë"]


@pytest.fixture(scope="module")
def train():
    return load_tagged("sample")["train"].take(60)


@pytest.fixture(scope="module", params=["subwords", "three sources"])
def folder(request, encoders, train, tmp_path_factory):
    """An untrained tagger whose tags vary with the words."""
    torch.manual_seed(0)
    more = [encoders["unigram"], SkipGramModel.from_vectors(["to", "riga"], torch.randn(2, 5))]
    model, tokenizer = build_tagger(train, [encoders["bpe"], *more * (request.param != "subwords")], hidden_size=8)
    model.classifier.weight.data *= 8
    for part in (model, tokenizer):
        part.save_pretrained(folder := tmp_path_factory.getbasetemp() / request.param)
    return folder


def test_a_words_input_is_the_direction_of_its_pieces_mean(encoders, train):
    vectors, words = load_vectors(encoders["bpe"]), ["Daugavpils", "to", "Zoë", "Riga", "nevertheless"]
    model, tokenizer = build_tagger(train, vectors, learned_size=0, char_filters=0)
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    embedded = model.eval()(**inputs, output_hidden_states=True).hidden_states[0][0]
    used = sorted({piece for piece in vectors.subword_tokenizer.encode(sum(train[:]["tokens"], [])).flat if piece >= 0})  # noqa: RUF017
    expected = vectors.lookup(words) - (vectors.vectors.mean(0) + vectors.vectors[used].mean(0)) / 2
    # PCA at full size only rotates, which keeps the angles between words.
    cosines = [torch.cosine_similarity(rows[:, None], rows[None], dim=2) for rows in (embedded, expected)]
    torch.testing.assert_close(*cosines, rtol=0, atol=0.02)


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_stock_collator_gives_what_each_sentence_gets_alone(folder, side):
    tagger, sentences = Tagger.from_pretrained(folder), [WORDS, WORDS[:2], WORDS[-1:]]
    tagger.tokenizer.padding_side = side
    rows = [{**tagger.tokenizer(words, is_split_into_words=True), "labels": [0] * len(words)} for words in sentences]
    batch = DataCollatorForTokenClassification(tagger.tokenizer)(rows)
    output = tagger.model(**batch, output_hidden_states=True)
    best = [ids[mask == 1].tolist() for ids, mask in zip(output.logits.argmax(2), batch["attention_mask"], strict=True)]
    assert [[tagger.model.config.id2label[index] for index in row] for row in best] == tagger.tag_words(sentences)
    assert not torch.equal(*output.hidden_states[0][0, -2:])


def test_the_pipeline_and_a_pickle_find_the_taggers_entities(folder):
    tagger = Tagger.from_pretrained(folder)
    pipe = pipeline("token-classification", str(folder), aggregation_strategy="simple", device="cpu")
    copied = pickle.loads(pickle.dumps(Tagger(tagger.model, tagger.tokenizer)))
    found = [
        [[(entity["entity_group"], entity["start"], entity["end"]) for entity in entities] for entities in results]
        for results in (tagger(TEXTS), pipe(TEXTS, batch_size=2), copied(TEXTS))
    ]
    assert found[0] == found[1] == found[2] and found[0][0]


def test_fine_tuning_with_the_stock_trainer_and_pushing_keep_the_pieces(folder, train, hub, tmp_path):
    model, tokenizer = adapt_tagger(folder, train)
    pieces, ids = model.encoder.pieces.weight.clone(), model.config.label2id
    data = train.map(
        lambda row: {**tokenizer(row["tokens"], is_split_into_words=True), "labels": [ids[tag] for tag in row["tags"]]}
    )
    arguments = TrainingArguments(tmp_path, learning_rate=0.05, max_steps=10, save_strategy="no", use_cpu=True)
    trainer = Trainer(model, arguments, DataCollatorForTokenClassification(tokenizer), data, data)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before
    model.push_to_hub("subwords")
    pushed = Tagger.from_pretrained("ida/subwords")
    assert pushed(TEXTS) == Tagger(model, tokenizer)(TEXTS) and torch.equal(pushed.model.encoder.pieces.weight, pieces)


@pytest.mark.parametrize("folder", ["three sources"], indirect=True)
def test_remote_code_needs_no_package(folder, tmp_path):
    code = (
        "import json, sys; sys.modules['hf_lstmcrf'] = None; from transformers import pipeline;"
        "pipe = pipeline('ner', sys.argv[1], trust_remote_code=True, ignore_labels=[], device='cpu');"
        "print(json.dumps([word['entity'] for word in pipe('Ida flew to Daugavpils')]))"
    )
    printed = subprocess.run([sys.executable, "-c", code, folder], cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert [json.loads(printed.stdout)] == Tagger.from_pretrained(folder).tag_words(
        [["Ida", "flew", "to", "Daugavpils"]]
    )


def test_the_onnx_snippet_gives_the_taggers_tags(folder, tmp_path):
    pytest.importorskip("onnxruntime")
    assert main(["export", str(folder), "--output", str(tmp_path / "my-onnx")]) == 0
    snippet = (Path(__file__).parents[2] / "docs/onnx.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    snippet = snippet.replace("encode(tokenizer, sentences)", f"encode(tokenizer, {[WORDS, WORDS[:3]]!a})")
    printed = subprocess.run([sys.executable, "-c", snippet], cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert printed.stdout.decode().strip() == str(Tagger.from_pretrained(folder).tag_words([WORDS, WORDS[:3]]))


def test_missing_or_foreign_pieces_are_refused(folder, encoders, train, tmp_path):
    file = shutil.copytree(folder, tmp_path / "model") / "subword_tokenizers.json"
    build_tagger(train, encoders["wordpiece"])[1].save_pretrained(tmp_path / "other")
    shutil.copy(tmp_path / "other" / file.name, file)
    with pytest.raises(InputError, match="not this model's"):
        Tagger.from_pretrained(file.parent)
    file.unlink()
    with pytest.raises(OSError, match=file.name):
        Tagger.from_pretrained(file.parent)


def test_large_sources_are_reduced_to_the_budget(encoders, train, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding_tables, "_MAX_BYTES", budget := 900_000)
    words = SkipGramModel.from_vectors([f"word{index}" for index in range(5000)], torch.randn(5000, 200))
    model, tokenizer = build_tagger(train, [words, encoders["bpe"]])
    tokenizer.save_pretrained(tmp_path)
    weights = [
        *model.encoder.buffers(),
        model.encoder.layers[0].weight_ih_l0,
        model.encoder.layers[0].weight_ih_l0_reverse,
    ]
    # The LSTM's weights for the characters and the learned vectors are outside the budget.
    size = (
        sum(weight.nbytes for weight in weights)
        - 96 * 4096
        + sum(file.stat().st_size for file in tmp_path.glob("*.json"))
    )
    assert 0.9 * budget < size < 1.02 * budget and "word4999" in tokenizer.get_vocab()
