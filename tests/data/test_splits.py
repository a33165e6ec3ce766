import pytest
from datasets import Dataset

from hf_lstmcrf.data.splits import hold_out
from hf_lstmcrf.messages import InputError


def sentences(words, **columns):
    return Dataset.from_dict({"tokens": [[str(word)] for word in words], "row": list(range(len(words))), **columns})


def test_whole_documents_are_held_out_and_the_seed_decides_which():
    dataset = sentences(range(200), document_id=[row // 5 for row in range(200)])
    train, validation = hold_out(dataset, 1)
    assert len(validation) == 20
    assert sorted([*train["row"], *validation["row"]]) == list(range(200))
    assert set(train["document_id"]).isdisjoint(validation["document_id"])
    assert hold_out(dataset, 1)[1][:] == validation[:] != hold_out(dataset, 2)[1][:]


@pytest.mark.parametrize("documents", [[0] * 100 + [1] * 100, [0] * 191 + list(range(1, 10))])
def test_few_or_lopsided_documents_still_give_a_tenth(documents):
    assert len(hold_out(sentences(range(200), document_id=documents), 0)[1]) == 20


def test_copies_of_a_sentence_stay_together():
    train, validation = hold_out(sentences([*range(50)] * 2), 0)
    assert len(validation) == 10
    assert not [words for words in validation["tokens"] if words in train[:]["tokens"]]


def test_the_smallest_data():
    assert [len(part) for part in hold_out(sentences("ab"), 0)] == [1, 1]
    with pytest.raises(InputError, match="too few"):
        hold_out(sentences("aa"), 0)
