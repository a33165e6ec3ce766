import random

import pytest

from hf_lstmcrf.training.augmentation import VariedSentences

ROWS = [
    {"tokens": ["Ida", "saw", "New", "York"], "tags": ["B-PER", "O", "B-LOC", "I-LOC"]},
    {"tokens": ["Bo", "Li", "left"], "tags": ["B-PER", "I-PER", "O"]},
]


def test_a_mention_gives_way_only_to_one_of_its_type():
    random.seed(0)
    varied = VariedSentences(ROWS, mention_swap=0.5)
    seen = {(" ".join(row["tokens"]), " ".join(row["tags"])) for row in (varied[0] for _ in range(50))}
    assert seen == {("Ida saw New York", "B-PER O B-LOC I-LOC"), ("Bo Li saw New York", "B-PER I-PER O B-LOC I-LOC")}


def test_plain_tags_are_left_alone():
    rows = [{"tokens": ["Ida", "ran"], "tags": ["NOUN", "VERB"]}]
    assert VariedSentences(rows, mention_swap=1)[0] == rows[0]


@pytest.mark.parametrize(("tags", "cause"), [(["B-PER"], "2 words but 1 tags"), ([1, 0], "tags as names")])
def test_a_bad_row_is_not_mended_by_swapping(tags, cause):
    with pytest.raises(ValueError, match=cause):
        VariedSentences([{"tokens": ["Ida", "ran"], "tags": tags}], mention_swap=1)
