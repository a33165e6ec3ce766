from itertools import product
from random import Random

import pytest
import torch
from datasets import Dataset

from hf_lstmcrf import InputError, Tagger, adapt_tagger, load_tagged, train_tagger
from hf_lstmcrf.evaluation.model_scores import score_model
from hf_lstmcrf.training.rehearsal import Rehearsal

DRINKS = ["tea", "coffee", "cocoa", "cider", "kefir"]


def drinks(count, seed):
    """Sentences with a place too, but labelled only for DRINK."""
    random, places = Random(seed), ["Riga", "Oslo", "Lisbon"]
    sentences = [
        f"We flew to {random.choice(places)} for {random.choice(DRINKS)} {n} times .".split() for n in range(count)
    ]
    return [{"tokens": words, "tags": ["B-DRINK" if word in DRINKS else "O" for word in words]} for words in sentences]


def test_new_types_are_learned_and_the_old_ones_stay(trained_folder, tmp_path):
    sample, base = load_tagged("sample"), Tagger.from_pretrained(trained_folder)
    # The text is full of drinks that the base tags O, which must not unteach them.
    lines = [
        *sample["train"][:]["tokens"],
        *(f"They flew to Riga for {x} on day {n}".split() for x in DRINKS for n in range(60)),
    ]
    (tmp_path / "text.txt").write_text("\n".join(map(" ".join, lines)), "utf-8")
    data = {"train": drinks(60, 0), "validation": drinks(30, 1)}
    options = {"base": trained_folder, "keep_labels": True, "corpus": tmp_path / "text.txt", "epochs": 12}
    tagger = train_tagger(data, tmp_path / "model", learning_rate=0.01, **options)

    assert tagger.labels == (*base.labels, "B-DRINK", "I-DRINK")
    found = tagger("They flew to Riga for kefir on day 3")
    assert [(entity["word"], entity["entity_group"]) for entity in found] == [("Riga", "LOC"), ("kefir", "DRINK")]
    before, after = (
        score_model(each, sample["test"][:]["tokens"], sample["test"][:]["tags"])["f1"] for each in (base, tagger)
    )
    assert after > before - 0.05
    card = (tmp_path / "model" / "README.md").read_text("utf-8")
    assert "scored only for DRINK" in card and "It keeps the types LOC" in card and "| validation | 100.00 |" in card


def test_the_data_wins_over_the_base(trained_folder):
    words = ["Ada", "Okafor", "flew", "to", "Riga", "."]
    rows = [
        {"tokens": words, "tags": tags}
        for tags in (["O", "B-SURNAME", "O", "O", "O", "O"], ["O", "O", "O", "O", None, "O"])
    ]
    rehearsal = Rehearsal(Tagger.from_pretrained(trained_folder), {"train": Dataset.from_list(rows)}, [])
    assert [row["tags"] for row in rehearsal.add_kept_types(rows)] == [
        ["O", "B-SURNAME", "O", "O", "B-LOC", "O"],
        ["B-PER", "I-PER", "O", "O", None, "O"],
    ]


def test_an_o_of_rehearsal_text_may_be_any_later_label(tiny):
    model, tokenizer = tiny()
    inputs = tokenizer([["Ida", "flew", "to"]] * 2, is_split_into_words=True, return_tensors="pt")
    one = {name: ids[:1] for name, ids in inputs.items()}

    def probability(labels):
        return (-3 * model(**one, labels=torch.tensor([labels])).loss).exp().item()

    # Only O and LOC were known. PER is 3 and 4, and an I-PER needs a B-PER before it.
    paths = [(1, *rest) for rest in product([0, 3, 4], repeat=2) if rest not in ((4, 0), (4, 3), (4, 4), (0, 4))]
    loss = model(**inputs, labels=torch.tensor([[1, 0, 0]] * 2), num_known_labels=torch.tensor([[3] * 3, [5] * 3])).loss
    assert (-6 * loss).exp().item() == pytest.approx(sum(map(probability, paths)) * probability([1, 0, 0]), rel=1e-3)


def test_document_context_survives(context_folder, documents):
    base, test = Tagger.from_pretrained(context_folder), load_tagged(documents)["test"][:]
    model, tokenizer = adapt_tagger(base, Dataset.from_list(drinks(5, 0)), keep_labels=True)
    model.classifier.bias.data[[name == "DRINK" for name in model.states.types] + [False]] = -50
    tags = Tagger(model, tokenizer).tag_words(test["tokens"], documents=test["document_id"])
    assert tags == base.tag_words(test["tokens"], documents=test["document_id"]) != base.tag_words(test["tokens"])


def test_it_needs_a_base_and_entities(trained_folder, tmp_path):
    with pytest.raises(InputError, match="give --from"):
        train_tagger("sample", tmp_path / "a", keep_labels=True)
    with pytest.raises(InputError, match="must have entities"):
        rows = [{"tokens": ["we", f"flew{n}"], "tags": ["PRON", "VERB"]} for n in range(20)]
        train_tagger(rows, tmp_path / "b", base=trained_folder, keep_labels=True)


def test_a_stray_label_does_not_erase_an_old_type(trained_folder):
    base, rows = Tagger.from_pretrained(trained_folder), drinks(20, 0)
    words = ["We", "flew", "to", "Riga", "."]
    for labelled, expected in ((1, "B-LOC"), (40, "O")):
        train = Dataset.from_list(rows + [{"tokens": words, "tags": ["O", "O", "O", "B-LOC", "O"]}] * labelled)
        merged = Rehearsal(base, {"train": train}, []).add_kept_types([{"tokens": words, "tags": ["O"] * 5}])
        assert merged[0]["tags"][3] == expected
    with pytest.raises(InputError, match="only in case"):
        Rehearsal(base, {"train": Dataset.from_list([{"tokens": ["to", "Riga"], "tags": ["O", "B-loc"]}])}, [])
