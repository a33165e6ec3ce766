import pytest

from hf_lstmcrf.training.augmentation import VariedSentences
from hf_lstmcrf.training.recipe import Recipe

ROWS = [
    {"tokens": ["Ida", "saw", "New", "York"], "tags": ["B-PER", "O", "B-LOC", "I-LOC"]},
    {"tokens": ["Bo", "Li", "left"], "tags": ["B-PER", "I-PER", "O"]},
]


def readings(rows, number, mention_swap):
    return {
        (" ".join(row["tokens"]), " ".join(row["tags"]))
        for row in (VariedSentences(rows, Recipe(mention_swap=mention_swap, seed=seed))[number] for seed in range(500))
    }


def test_a_mention_gives_way_only_to_one_of_its_type():
    seen = {(words.title(), tags) for words, tags in readings(ROWS[::-1], 1, 0.5)}
    assert seen == {("Ida Saw New York", "B-PER O B-LOC I-LOC"), ("Bo Li Saw New York", "B-PER I-PER O B-LOC I-LOC")}


def test_an_open_sentence_may_run_on():
    assert {tags for _, tags in readings(ROWS, 0, 0)} == {"B-PER O B-LOC I-LOC", "B-PER O B-LOC I-LOC B-PER I-PER O"}


def test_plain_tags_vary_only_in_case():
    rows = [{"tokens": ["Ida", "ran"], "tags": ["NOUN", "VERB"]}]
    assert readings(rows, 0, 1) == {(words, "NOUN VERB") for words in ("Ida ran", "IDA RAN", "ida ran")}


@pytest.mark.parametrize(("tags", "cause"), [(["B-PER"], "2 words but 1 tags"), ([1, 0], "tags as names")])
def test_a_bad_row_is_not_mended_by_swapping(tags, cause):
    with pytest.raises(ValueError, match=cause):
        VariedSentences([{"tokens": ["Ida", "ran"], "tags": tags}], Recipe())


def test_epochs_take_turns_through_a_teachers_rows_beside_as_much_gold():
    taught = [{"tokens": [str(number), "."], "tags": [None, "O"]} for number in range(12)]
    varied, seen = VariedSentences(ROWS, Recipe(epochs=30, mention_swap=0, recase=0, run_on=0), taught), []
    for varied.epoch in range(3):
        rows = [varied[place] for place in range(len(varied))]
        assert rows[:4] == 2 * ROWS
        seen += rows[4:]
    assert seen == taught
