import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pandas
import pytest
import torch
from transformers import pipeline

from hf_lstmcrf import InputError, Tagger, load_tagged
from hf_lstmcrf.tagging.runtime import TorchRuntime


@pytest.fixture(scope="module")
def tagger(trained_folder):
    return Tagger.from_pretrained(trained_folder)


def test_the_stock_pipeline_finds_the_same_entities(tagger, trained_folder):
    texts = [" ".join(words) for words in load_tagged("sample")["test"]["tokens"]]
    stock = pipeline("token-classification", str(trained_folder), aggregation_strategy="simple")(texts, batch_size=8)
    found, expected = (
        [[(entity["entity_group"], entity["word"], entity["start"], entity["end"]) for entity in each] for each in side]
        for side in (tagger(texts), stock)
    )
    assert found == expected and any(found)


def test_empty_texts_keep_their_place_and_offsets_are_true(tagger):
    texts = ["", "  ", "🙂 Today  Ada  Okafor\r\nflew to  Riga."]
    empty, blank, entities = tagger(texts)
    assert empty == blank == [] and entities == tagger(texts[2]) and tagger([]) == []
    assert all(texts[2][entity["start"] : entity["end"]] == entity["word"] for entity in entities)
    assert "Ada  Okafor" in entities[-2]["word"] and entities[-1]["word"] == "Riga"


@pytest.mark.parametrize("precision", ["int16", "float32"])
def test_a_sentence_gets_exactly_the_same_answer_in_a_call_of_any_size(trained_folder, precision):
    sentences = load_tagged("sample")["train"][:]["tokens"]
    first, second = (Tagger.from_pretrained(trained_folder, precision=precision) for _ in range(2))
    assert first.find_spans(2 * sentences) == 2 * [second.find_spans([words])[0] for words in sentences]


def model_tags(model, tokenizer, sentences):
    with torch.no_grad():
        ids = model(**tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")).logits.argmax(
            -1
        )
    return [
        [model.config.id2label[i] for i in row[: len(words)]]
        for row, words in zip(ids.tolist(), sentences, strict=True)
    ]


def test_the_kernels_give_the_portable_paths_tags_on_real_data(trained_folder, shared_data, monkeypatch):
    sentences = load_tagged(shared_data / "conll2003/valid.txt")["train"][:1000]["tokens"]
    exact, rounded = Tagger.from_pretrained(trained_folder, precision="float32"), Tagger.from_pretrained(trained_folder)
    monkeypatch.setattr("hf_lstmcrf.models.ops.KERNELS", {})
    expected = model_tags(exact.model, exact.tokenizer, sentences)
    assert exact.tag_words(sentences) == expected
    assert sum(a != b for a, b in zip(rounded.tag_words(sentences), expected, strict=True)) <= 3


@pytest.mark.parametrize(
    "shape",
    [{}, {"num_hidden_layers": 3}, {"char_filters": 0, "learned_size": 0, "train_vectors": True}, {"hidden_size": 40}],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_snapshot_of_any_shape_gives_the_emissions_of_the_models_own_code(tiny, tmp_path, shape, dtype):
    model, tokenizer = tiny(**shape)
    if model.encoder.learned is not None:
        model.encoder.learned.weight.data.normal_()
    for part in (model.to(dtype), tokenizer):
        part.save_pretrained(tmp_path)
    sentences = [["Ida", "flew", "to", "Zoë" * 9, "", "1996"], [], ["Riga"]]
    runtimes = Tagger.from_pretrained(tmp_path, precision="float32")._runtime, TorchRuntime(model.float(), tokenizer)
    torch.testing.assert_close(*(runtime(sentences, False)[:2] for runtime in runtimes), rtol=1e-4, atol=1e-4)


def test_the_cache_is_bounded_and_changes_no_result(tiny):
    small, large, random = Tagger(*tiny()), Tagger(*tiny()), Random(0)
    small._runtime._capacity = 20
    calls = [[[f"W{random.randrange(60)}" for _ in range(random.randrange(30))]] for _ in range(300)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(small.find_spans, calls)) == list(map(large.find_spans, calls))
    assert len(small._runtime._cache.rows) <= len(small._runtime._cache.projected) == 20


def test_a_tagger_is_a_snapshot_and_calibration_reaches_its_model(trained_folder, tmp_path):
    tagger, rows = Tagger.from_pretrained(trained_folder), load_tagged("sample")["validation"][:]
    temperature = tagger.calibrate(rows["tokens"], [tags[::-1] for tags in rows["tags"]])
    expected = tagger("We flew to Riga.")
    tagger.save_pretrained(tmp_path)
    assert Tagger.from_pretrained(tmp_path)("We flew to Riga.") == expected and temperature == 4
    tagger.model.classifier.bias.data[0] += 100
    assert tagger("We flew to Riga.") == expected and Tagger(tagger.model, tagger.tokenizer)("We flew to Riga.") == []


def test_scores_that_lie_far_apart_still_give_probabilities(tiny):
    model, tokenizer = tiny()
    model.classifier.weight.data *= 300
    tagger, words = Tagger(model, tokenizer, precision="float32"), ["Ida", "flew", "to", "Riga"]
    expected = model(**tokenizer([words], is_split_into_words=True, return_tensors="pt")).logits[0].exp().amax(1)
    assert tagger.confidences([[], words])[1] == pytest.approx(expected.tolist(), abs=1e-3)
    scores = [score for _, score in tagger.find_spans([words])[0]]
    assert scores and all(0.5 < score <= 1 for score in scores)


def test_tagging_imports_no_torch_and_prints_nothing(context_folder, tmp_path):
    (tmp_path / "a.txt").write_text("We flew to Vorla. Vorla was there.\n")
    script = f"""
import pickle, sys
from hf_lstmcrf import Tagger
from hf_lstmcrf.cli.main import main
tagger = pickle.loads(pickle.dumps(Tagger.from_pretrained({str(context_folder)!r})))
tagger("Mr Vorla spoke. Vorla was there."), tagger.n_best([["So", "was", "Bo"]], 3)
main(["tag", {str(context_folder)!r}, {str(tmp_path / "a.txt")!r}, "--format", "text"])
assert not {{"torch", "transformers", "datasets"}} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("We flew to [Vorla LOC]. [Vorla LOC] was there.\n", "")


def test_nothing_is_cut_from_long_input(tagger):
    sentences = [["and"] * 60_000 + ["flew", "to", "Riga", "."], [], ["http://" + "x" * 300]]
    tags = tagger.tag_words(iter(sentences))
    assert list(map(len, tags)) == [60_004, 0, 1] and tags[0][-2] != "O"


def test_a_document_is_tagged_as_its_sentences_are(tagger, trained_folder):
    sentences = [" ".join(words) for words in load_tagged("sample")["test"]["tokens"]]
    expected = [(entity["word"], entity["entity_group"]) for each in tagger(sentences) for entity in each]
    pipe = pipeline("token-classification", str(trained_folder), aggregation_strategy="simple")
    for tag in (tagger, pipe):
        assert [(entity["word"], entity["entity_group"]) for entity in tag("\n\n".join(sentences))] == expected


def test_a_text_of_several_chunks_keeps_its_offsets(tagger):
    line = "We flew to Riga. "
    assert [entity["start"] for entity in tagger(line * 12_000)] == list(range(11, len(line) * 12_000, len(line)))


def test_a_pickle_names_the_folder_while_that_holds_the_model(trained_folder, tmp_path):
    tagger = Tagger.from_pretrained(shutil.copytree(trained_folder, tmp_path / "model"))
    small = pickle.dumps(tagger)
    assert len(small) < 1000 and pickle.loads(small)("We flew to Riga.") == tagger("We flew to Riga.")

    tagger.model.classifier.bias.data[0] += 100
    assert pickle.loads(pickle.dumps(Tagger(tagger.model, tagger.tokenizer)))("We flew to Riga.") == []
    tagger.model.save_pretrained(tmp_path / "model")
    with pytest.raises(OSError, match="no longer holds"):
        pickle.loads(small)


def test_entities_come_as_iob2_whatever_the_models_scheme(tiny):
    (tags,) = Tagger(*tiny(["B-X", "I-X", "E-X", "S-X"])).tag_words([["Ida", "flew", "to", "Riga"]])
    assert tags[0] == "B-X" and set(tags) <= {"B-X", "I-X"}


def test_plain_tags_give_one_entry_a_word(tiny):
    entities = Tagger(*tiny(["NOUN", "VERB"]))("Ida flew home")
    assert [entity["word"] for entity in entities] == ["Ida", "flew", "home"]


@pytest.mark.parametrize("sentence", ["Ida flew", {"tokens": ["Ida"]}, pandas.DataFrame({"word": ["Ida"] * 30})])
def test_only_a_list_of_words_is_taken_for_one(tagger, sentence):
    with pytest.raises(TypeError, match="list of words"):
        tagger.tag_words([sentence])


def test_another_models_tokenizer_is_refused(tagger, tiny):
    with pytest.raises(ValueError, match="not this model's"):
        Tagger(tagger.model, tiny()[1])


@pytest.mark.parametrize("bias", [float("nan"), float("inf")])
def test_a_recall_bias_that_is_not_finite_is_refused(tagger, bias):
    for tag in (tagger, tagger.tag_words, tagger.find_spans):
        with pytest.raises(InputError, match="finite"):
            tag([], recall_bias=bias)


def test_raising_a_types_bias_never_lowers_the_number_of_its_words(tagger):
    sentences = load_tagged("sample")["test"][:]["tokens"]
    counts = [
        sum(tag.endswith("PER") for tags in tagger.tag_words(sentences, recall_bias={"PER": bias}) for tag in tags)
        for bias in (-4, -1, 0, 1, 2, 4, 8)
    ]
    assert counts == sorted(counts) and counts[0] < counts[2] < counts[-1]


@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_missing_value_in_a_column_of_texts_has_no_entities(tagger, dtype):
    frame = pandas.DataFrame({"text": pandas.Series(["We flew to Riga.", None, float("nan"), pandas.NA], dtype=dtype)})
    frame["entities"] = tagger(frame["text"])
    assert list(map(len, frame["entities"])) == list(map(len, frame["text"].map(tagger))) == [1, 0, 0, 0]


def test_a_token_that_is_added_later_does_not_reach_a_tagger(tiny):
    model, tokenizer = tiny()
    tagger = Tagger(model, tokenizer)
    tokenizer.add_tokens(["Zorblb"])
    assert tagger.find_spans([["Zorblb", "flew"]]) == Tagger(*tiny()).find_spans([["Zorblb", "flew"]])
    with pytest.raises(TypeError, match="each word as a str"):
        tagger.tag_words([["Ida", None]])


def test_a_tagger_whose_folder_is_gone_pickles_whole(trained_folder, tmp_path):
    tagger = Tagger.from_pretrained(shutil.copytree(trained_folder, tmp_path / "model"))
    assert len(pickle.dumps(tagger)) < 1000
    shutil.rmtree(tmp_path / "model")
    assert pickle.loads(pickle.dumps(tagger))("We flew to Riga.") == tagger("We flew to Riga.")
