from collections import Counter

import pytest

from hf_lstmcrf import LstmCrfTokenizer
from hf_lstmcrf.models.splitter import fit_word_pattern

TEXT = "Ida's well-known and/or approx. 3-1 李明"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("it was", "Ida 's well-known and/or approx . 3-1 李 明"),
        ("Bo's cat isn't Al's", "Ida's well-known and/or approx . 3-1 李 明"),
        ("so - called long - term one - off", "Ida 's well - known and/or approx . 3-1 李 明"),
        ("dash - dash - dash - well-off", "Ida 's well-known and/or approx . 3-1 李 明"),
        ("approx. ten approx. two", "Ida 's well-known and/or approx. 3-1 李 明"),
        ("李 明 去 北 京 2 0", " ".join(TEXT.replace(" ", ""))),
    ],
)
def test_text_is_split_as_the_data_was(data, words):
    tokenizer = LstmCrfTokenizer.from_words([], fit_word_pattern(Counter(data.split())))
    assert [word for word, _ in tokenizer.split_words(TEXT)] == words.split()


def test_curly_quotes_and_loose_accents_look_like_the_usual_ones():
    tokenizer = LstmCrfTokenizer.from_words(["'s", '"', "zoë"])
    typed, usual = tokenizer("“Zoe\u0308’s”"), tokenizer('"Zoë\'s"')
    assert typed["vector_ids"] == usual["vector_ids"] == [3, 4, 2, 3] and typed["char_ids"] == usual["char_ids"]


@pytest.mark.parametrize(
    "words",
    [
        ["访", "问", "https://example.com", "了", "解", "。", "是", "a@example.com", "谢"],
        ["https://x.org", "—", "Ber\xadlin", ",", "E\u0301."],
        ["🇺🇸", "🇳🇴"] * 3,
        ["QUJD" * 250] * 3,
    ],
)
def test_words_that_touch(words):
    assert [word for word, _ in LstmCrfTokenizer.from_words([]).split_words("".join(words))] == words
