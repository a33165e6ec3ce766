import pytest
from datasets import Dataset

from hf_lstmcrf.data.labels import check_labels, check_tags, label_names
from hf_lstmcrf.messages import InputError
from hf_lstmcrf.models.saved_format import MAX_LABELS


def tagged(*sentences):
    return Dataset.from_dict({"tags": [tags.split() for tags in sentences]})


def test_label_names():
    assert label_names(tagged("B-PER", "B-LOC I-LOC")) == ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    assert label_names(tagged("B-PER", "B-LOC").select([0])) == ["O", "B-PER", "I-PER"]
    assert label_names(tagged("B O")) == ["O", "B", "I"]
    assert label_names(tagged("VERB NOUN", "O")) == ["NOUN", "O", "VERB"]


def test_unknown_tags_warn_and_another_kind_of_tag_is_refused(caplog):
    labels = ["O", "B-PER", "I-PER"]
    check_labels(tagged("B-PER O"), labels, "dev")
    assert not caplog.text
    check_labels(tagged("B-DATE"), labels, "dev")
    assert "B-DATE" in caplog.text
    with pytest.raises(InputError, match="NOUN"):
        check_labels(tagged("NOUN"), labels, "dev")


def test_the_case_of_a_type_does_not_make_it_unknown(caplog):
    check_tags({"B-per", "O"}, ["O", "B-PER", "I-PER"], "data")
    assert not caplog.text
    check_tags({"noun"}, ["NOUN"], "data")
    assert "noun" in caplog.text


def test_thousands_of_distinct_tags_are_refused_as_a_wrong_column():
    assert len(label_names(tagged(" ".join(f"w{number}" for number in range(MAX_LABELS))))) == MAX_LABELS
    with pytest.raises(InputError, match=r"20,000 labels.*--tag-column"):
        label_names(tagged(" ".join(f"w{number}" for number in range(20_000))))


def test_escapes_in_tags_are_spelled_out_in_messages(caplog):
    check_tags({"B-\x1b[2J"}, ["O", "B-PER"], "data")
    assert "B-\\x1b[2J" in caplog.text
