import json
import os
import re

import pytest
import yaml
from datasets import Dataset
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from transformers import DataCollatorForTokenClassification, TrainingArguments

from hf_lstmcrf import LstmCrfTokenizer, LstmCrfTrainer, Tagger, TaggingMetric
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.hub.cards import tagger_card
from hf_lstmcrf.hub.run_summary import MIN_ENTITIES, measure
from hf_lstmcrf.sources import name_source

QUICK = ["--epochs", "1", "--batch-size", "200"]
ROWS = [
    {"tokens": ["Ida", "flew", "to", "Riga"], "tags": ["B-PER", "O", "O", "B-LOC"]},
    {"tokens": ["to", "New", "York"], "tags": ["O", "B-LOC", "I-LOC"]},
] * 10


def results(card, split):
    return {row.metric_type: row.metric_value for row in card.data.eval_results if row.dataset_split == split}


def run_snippet(card, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    names = {}
    exec(re.search(r"```python\n(.*?)```", card.text, re.S)[1], names)
    return names


def write_data(path, kind="PER"):
    path.write_text("".join(f"Ida B-{kind}\nsaw O\nboat{n} O\n\n" for n in range(20)))
    return str(path)


def tokenise(rows, model, tokenizer):
    ids = model.config.label2id
    return [
        {**row, **tokenizer(row["tokens"], is_split_into_words=True), "labels": [ids.get(t, -100) for t in row["tags"]]}
        for row in rows
    ]


def card_for(model, tokenizer, rows, folder):
    trainer = LstmCrfTrainer(model, TrainingArguments(folder, use_cpu=True), processing_class=tokenizer)
    return ModelCard(tagger_card(model, "title", [measure(trainer, "validation", rows, None)], {}))


def test_the_card_has_the_scores_of_evaluate(trained_folder, capsys):
    card = ModelCard.load(trained_folder / "README.md")
    for split in ("validation", "test"):
        assert main(["evaluate", str(trained_folder), "sample", "--split", split, "--json"]) == 0
        scores = json.loads(capsys.readouterr().out)
        assert results(card, split) == {key: round(scores[key], 4) for key in ("f1", "precision", "recall", "accuracy")}
    for name, row in (scores["entities"] | scores["tags"]).items():
        assert re.search(rf"\| {name} \|.* {100 * row['f1']:.2f} \| {row['support']} \|", card.text)
    assert "license" not in yaml.safe_load(card.content.split("---\n")[1])
    assert "| train | sample | 800 |" in card.text and "model-labelled" in card.text and "CoNLL-2003" not in card.text
    assert "Training time" in card.text and str(trained_folder.parent) not in card.content


def test_the_snippet_runs(trained_folder, monkeypatch):
    tagger = run_snippet(ModelCard.load(trained_folder / "README.md"), trained_folder, monkeypatch)["tagger"]
    assert tagger("We flew to Paris.") == Tagger.from_pretrained(trained_folder)("We flew to Paris.")


def test_lineage_survives_fine_tuning(tmp_path, monkeypatch):
    (tmp_path / "glove.txt").write_text("saw 1 2\nida 2 1\n")
    (tmp_path / "conll2003").mkdir()
    data = write_data(tmp_path / "conll2003" / "train.txt")
    vectors, base, tuned = (str(tmp_path / name) for name in ("vectors", "base", "tuned"))
    assert main(["vectors", "import", str(tmp_path / "glove.txt"), "--output", vectors]) == 0
    assert main(["train", str(tmp_path / "conll2003"), "--vectors", vectors, "--output", base, *QUICK]) == 0
    assert main(["train", data, "--from", base, "--output", tuned, *QUICK]) == 0
    cards = [ModelCard.load(f"{folder}/README.md") for folder in (vectors, base, tuned)]
    assert all("imported from the file glove.txt" in card.text for card in cards)
    assert run_snippet(cards[0], tmp_path / "vectors", monkeypatch)["model"].words == ["saw", "ida"]
    assert "Tjong Kim Sang" in cards[1].text and "Fine-tuned" not in cards[1].text
    assert "Fine-tuned from base." in cards[2].text and "train.txt, held out" in cards[2].text
    assert cards[2].data.base_model is None and cards[2].data.datasets is None
    for path in [*tmp_path.glob("*/*.json"), *tmp_path.glob("*/*.md")]:
        assert str(tmp_path) not in path.read_text()


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these file names")
def test_names_stay_text(tmp_path):
    kind, name = "<b>*A*|[x](y)`", "a: [b] #<i>&amp;.txt"
    output = tmp_path / 'say "hi" <u>'
    data = write_data(tmp_path / name, kind)
    assert main(["train", data, "--validation", data, "--output", str(output), *QUICK]) == 0
    card = ModelCard.load(output / "README.md")
    assert card.data.model_name == output.name and card.data.eval_results[0].dataset_name == name
    inline = [token.children for token in MarkdownIt("gfm-like", {"linkify": False}).parse(card.text) if token.children]
    assert {child.type for children in inline for child in children} == {"text", "code_inline", "softbreak"}
    assert {kind, name, output.name} <= {"".join(child.content for child in children) for children in inline}


def test_control_characters_in_labels_are_spelled_out(tiny, tmp_path):
    kind = "P\x1b[31m\u202e\x9b"
    rows = [{"tokens": ["Ida", "flew"], "tags": [f"B-{kind}", "O"]}] * MIN_ENTITIES
    card = card_for(*tiny(("O", f"B-{kind}", f"I-{kind}")), rows, tmp_path)
    assert set(card.content).isdisjoint("\x1b\u202e\x9b") and "x1b" in card.text


@pytest.mark.parametrize(
    ("labels", "tags", "enough", "unit"),
    [(("O", "B-PER", "I-PER"), ["B-PER", "O"], 20, "entities"), (("NOUN", "VERB"), ["NOUN", "VERB"], 10, "words")],
)
def test_a_split_that_is_too_small_gets_no_score(tiny, tmp_path, labels, tags, enough, unit):
    rows = [{"tokens": ["Ida", "flew"], "tags": tags}] * enough
    large, small = (card_for(*tiny(labels), split, tmp_path) for split in (rows, rows[1:]))
    assert large.data.eval_results and "F1" in large.text and "too small" not in large.text
    assert not small.data.eval_results and not small.data.metrics and "F1" not in small.content
    assert f"validation split is too small for a meaningful score: it has fewer than 20 labelled {unit}" in small.text


def test_tokenised_rows_with_unknown_tags_score_as_words_do(tiny, tmp_path):
    model, tokenizer = tiny()
    rows = [*ROWS, {"tokens": ["Ida", "Riga", "to", "Riga"], "tags": ["B-PER", None, "O", "B-LOC"]}]
    args, collator = TrainingArguments(tmp_path, use_cpu=True), DataCollatorForTokenClassification(tokenizer)
    metric = TaggingMetric.for_trainer(model.config.label_names)
    trainer = LstmCrfTrainer(model, args, collator, processing_class=tokenizer, compute_metrics=metric)
    words, tokenised = (measure(trainer, "test", data, None) for data in (rows, tokenise(rows, model, tokenizer)))
    assert words.scores == tokenised.scores and words.scores["left_out"]["words"] == 1
    evaluated = trainer.evaluate(Dataset.from_list(tokenise(rows, model, tokenizer)))
    assert all(evaluated[f"eval_{key}"] == words.scores[key] for key in ("precision", "recall", "f1", "accuracy"))


def test_only_the_built_in_sample_is_called_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [name_source(name)["kind"] for name in ("sample", "a/b")] == ["sample", "hub"]
    for name in ("sample", "a/b"):
        (tmp_path / name).mkdir(parents=True)
        assert name_source(name) == {"name": name.removeprefix("a/"), "kind": "local"}


@pytest.mark.parametrize("is_tokenised", [False, True])
def test_the_trainer_writes_the_card_of_its_run(tiny, tmp_path, is_tokenised):
    model, tokenizer = tiny()
    rows, collator = ROWS, None
    if is_tokenised:
        collator, rows = DataCollatorForTokenClassification(tokenizer), tokenise(ROWS, model, tokenizer)
    args = TrainingArguments(tmp_path, max_steps=10, learning_rate=0.05, save_steps=10, use_cpu=True)
    data, metric = Dataset.from_list(rows), TaggingMetric.for_trainer(model.config.label_names)
    more = {"processing_class": tokenizer, "compute_metrics": metric, "mention_swap": 0}
    trainer = LstmCrfTrainer(model, args, collator, data.select([0]), data, **more)
    trainer.train()
    trainer.create_model_card(license="mit", language="en", dataset="owner/news")
    trainer.save_model(str(tmp_path / "final"))
    card, scores = ModelCard.load(tmp_path / "final" / "README.md"), trainer.evaluate()
    assert results(card, "validation") == {key: round(scores[f"eval_{key}"], 4) for key in card.data.metrics}
    assert (card.data.license, card.data.language, card.data.datasets) == ("mit", "en", ["owner/news"])
    assert "0.05, linear" in card.text and scores["eval_f1"] > 0
    assert (tmp_path / "README.md").exists() and not (tmp_path / "checkpoint-10" / "README.md").exists()


def test_a_type_that_a_split_is_not_labelled_for_is_not_scored(trained_folder, tmp_path):
    tagger = Tagger.from_pretrained(trained_folder)
    words = ["Ada", "Okafor", "flew", "to", "Riga", "."]
    assert tagger.tag_words([words]) == [["B-PER", "I-PER", "O", "O", "B-LOC", "O"]]
    rows = [{"tokens": words, "tags": ["O", "O", "O", "O", "B-LOC", "O"]}] * 20
    card = card_for(tagger.model, tagger.tokenizer, rows, tmp_path)
    assert set(results(card, "validation").values()) == {1} and "scored only for LOC" in card.text


@pytest.mark.parametrize(
    ("words", "entity_type", "expected"),
    [
        ("the of and to", "PER", "flew to Riga"),
        ("de la el y los", "person", "viajó"),
        ("， 。 年 的", "NAME", "青岛"),
        ("the of and to", "Drug", "ibuprofen"),
        ("the of and to", "TRANSCRIPTION_FACTOR", "your own text"),
        ("de la el y los", "DRUG", "your own text"),
        ("ja on ei se", "PER", "your own text"),
    ],
)
def test_the_example_suits_the_language_and_the_types(tiny, words, entity_type, expected):
    model, _ = tiny(["O", f"B-{entity_type}", f"I-{entity_type}"])
    model.tokenizer = LstmCrfTokenizer.from_words(words.split())
    card = tagger_card(model, "title", [], {})
    assert expected in card and "pip install ." in card


def test_a_rare_type_of_the_training_data_is_scored_where_a_split_lacks_it(trained_folder, tmp_path):
    tagger = Tagger.from_pretrained(trained_folder)
    rows = [{"tokens": ["Ada", "Okafor", "flew", "to", "Riga", "."], "tags": ["O", "O", "O", "O", "B-LOC", "O"]}] * 20
    trainer = LstmCrfTrainer(tagger.model, TrainingArguments(tmp_path, use_cpu=True), processing_class=tagger.tokenizer)
    for rate, precision in ((0.01, 0.5), (0.2, 1)):
        trainer.run_record.type_rates = {"PER": rate}
        assert measure(trainer, "validation", rows, None).scores["precision"] == precision
