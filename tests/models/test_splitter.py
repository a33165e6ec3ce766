from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf import LstmCrfTokenizer
from hf_lstmcrf.models.splitter import fit_word_pattern, sentence_starts

TOKENIZER = LstmCrfTokenizer.from_words([])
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


def test_curly_quotes_and_decomposed_accents_are_normalised():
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
def test_words_without_spaces_between_them_are_split(words):
    assert [word for word, _ in LstmCrfTokenizer.from_words([]).split_words("".join(words))] == words


@pytest.mark.parametrize(
    "marked",
    [
        "|Ida left. |Bo stayed!  |Why? |Nobody knows.",
        "|Dr. J. Smith of the U.S. Senate paid 3.5 million. |“Good.” |She left.",
        '|"Really?" he asked.',
        "|A HEADLINE\r\n|The story\n\n|and more",
        "|This line was wrapped by an editor at a fixed width, in New\nYork, and\ngoes on.",
        "|李明去了。|他很高兴！」|好",
        "|We met the former chancellor Angela\nMerkel",
        "|" + "\r|".join(["Oslo"] * 20),
        "  \n",
    ],
)
def test_sentences_start_at_the_marks(marked):
    text = marked.replace("|", "")
    starts = [start for _, (start, _) in TOKENIZER.split_words(text)]
    for number in reversed(sentence_starts(text, starts)):
        text = f"{text[: starts[number]]}|{text[starts[number] :]}"
    assert text == marked


@given(st.text('Aa.!?。"”) \n\r\u200b'), st.integers(1, 9))
def test_positions_count_up_from_each_start_in_every_window(text, width):
    windows = TOKENIZER(text, max_length=width, truncation=True, return_overflowing_tokens=True)
    for ids, positions in zip(windows["input_ids"], windows["position_ids"], strict=True):
        assert len(positions) == len(ids)
        assert all(position in (0, before + 1) for before, position in zip([-1, *positions], positions, strict=False))
