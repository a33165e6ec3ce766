import copy
import json
import pickle

import pytest

from hf_lstmcrf import Tagger


@pytest.fixture(scope="module")
def tagger(trained_folder):
    return Tagger.from_pretrained(trained_folder)


def test_results_pass_for_plain_lists(tagger):
    results = tagger(["We flew to Riga.", ""])
    plain = json.loads(json.dumps(results))
    assert results == plain and repr(results) == repr(plain) and plain[0][0]["word"] == "Riga"
    for copied in (pickle.loads(pickle.dumps(results)), copy.deepcopy(results)):
        assert copied == plain and type(copied) is type(copied[0]) is list
    assert b"flew" not in pickle.dumps(results)


def test_a_notebook_shows_the_text_with_its_entities(tagger):
    text = "We flew to Riga. <script>\x1b"
    page = tagger(text)._repr_html_()
    assert ">Riga<small>LOC</small></mark>" in page and "<script" not in page and "\x1b" not in page
    assert tagger([text])._repr_html_() == page and "Only the start" not in page


@pytest.mark.parametrize("texts", [["It rained."] * 60, "It rained. " * 3000])
def test_a_notebook_shows_only_the_start_of_much(tagger, texts):
    page = tagger(texts)._repr_html_()
    assert "Only the start" in page and len(page) < 25_000


def test_a_changed_list_is_shown_as_any_other(tagger):
    results = tagger(["We flew to Riga."])
    results.append("more")
    assert results._repr_html_() is None


def test_offsets_are_true_for_clitics_and_chinese(tiny):
    text = "Ida's 李明去北京"
    for labels in (["PER", "LOC"], ["O", "B-O", "I-O"]):
        entities = Tagger(*tiny(labels))(text, recall_bias=100)
        assert all(each["word"] == text[each["start"] : each["end"]] for each in entities)
        assert "".join(each["word"] for each in entities).replace(" ", "") == text.replace(" ", "")
        assert {each["entity_group"] for each in entities} <= {label.removeprefix("B-") for label in labels}
