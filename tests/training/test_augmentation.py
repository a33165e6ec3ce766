import pytest

from hf_lstmcrf.training.augmentation import AugmentedDataset
from hf_lstmcrf.training.recipe import Augmentation

ROWS = [
    {"tokens": ["Ida", "saw", "New", "York"], "tags": ["B-PER", "O", "B-LOC", "I-LOC"]},
    {"tokens": ["Bo", "Li", "left"], "tags": ["B-PER", "I-PER", "O"]},
]


def draws(rows, number, mention_swap):
    return {
        (" ".join(row["tokens"]), " ".join(row["tags"]))
        for row in (AugmentedDataset(rows, Augmentation(mention_swap), seed)[number] for seed in range(500))
    }


def test_a_mention_is_swapped_only_for_one_of_its_type():
    seen = {(words.title(), tags) for words, tags in draws(ROWS[::-1], 1, 0.5)}
    assert seen == {("Ida Saw New York", "B-PER O B-LOC I-LOC"), ("Bo Li Saw New York", "B-PER I-PER O B-LOC I-LOC")}


def test_an_open_sentence_may_run_on():
    assert {tags for _, tags in draws(ROWS, 0, 0)} == {"B-PER O B-LOC I-LOC", "B-PER O B-LOC I-LOC B-PER I-PER O"}


def test_plain_tags_vary_only_in_case():
    rows = [{"tokens": ["Ida", "ran"], "tags": ["NOUN", "VERB"]}]
    assert draws(rows, 0, 1) == {(words, "NOUN VERB") for words in ("Ida ran", "IDA RAN", "ida ran")}


@pytest.mark.parametrize(("tags", "cause"), [(["B-PER"], "2 words but 1 tags"), ([1, 0], "tags as names")])
def test_a_bad_row_is_not_repaired_by_swapping(tags, cause):
    with pytest.raises(ValueError, match=cause):
        AugmentedDataset([{"tokens": ["Ida", "ran"], "tags": tags}], Augmentation())


def test_epochs_take_turns_through_a_teachers_rows_beside_as_much_gold():
    pseudo_labelled = [{"tokens": [str(number), "."], "tags": [None, "O"]} for number in range(12)]
    varied, seen = AugmentedDataset(ROWS, Augmentation(0, 0, 0), 0, pseudo_labelled, epochs=30), []
    for varied.epoch in range(3):
        rows = [varied[place] for place in range(len(varied))]
        assert rows[:4] == 2 * ROWS
        seen += rows[4:]
    assert seen == pseudo_labelled
