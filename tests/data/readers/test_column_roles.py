import json

import pytest

WORDS, TAGS, NAMES = ["Ida", "ran", "ran", "ran", "ran"], ["B-PER", "O", "O", "O", "O"], ["O", "B-PER"]
EXPECTED = {"tokens": [WORDS], "tags": [TAGS]}
TEN = "{n}\t{word}\t_\tX\t_\t_\t0\t_\t_\t"


def rows(row):
    pairs = enumerate(zip(WORDS, TAGS, strict=True), 1)
    return "".join(row.format(n=n, word=word, tag=tag, id=NAMES.index(tag)) + "\n" for n, (word, tag) in pairs)


@pytest.mark.parametrize(
    "content",
    [
        rows("{word} {tag} 0.7{n}"),
        rows("{word}\t{n}-{n}3\t{tag}"),
        rows("1-{n}\t{word}\t{tag}"),
        rows("s1_{n}\t{word}\t{tag}"),
        rows(TEN + "{tag}"),
        "1-2\tIdaran" + "\t_" * 9 + "\n" + rows(TEN + "_\t{tag}"),
        rows("{word} NN {id}"),
        "word,pos,tag\n" + rows("{word},NN,{id}.0"),
        json.dumps({"tokens": WORDS, "pos": ["NN"] * 5, "mine": TAGS}),
    ],
)
def test_words_and_entities_are_found_among_other_columns(read, content):
    assert read(content, label_names=NAMES) == EXPECTED


def test_words_may_all_hold_digits(read):
    assert read("w1 B-X O\nw2 O O\n")["tokens"] == [["w1", "w2"]]


def test_a_header_over_plain_tags_is_no_word(read):
    assert read("word\tPOS_tag\nIda\tNNP\n") == {"tokens": [["Ida"]], "tags": [["NNP"]]}
