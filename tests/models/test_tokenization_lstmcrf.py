import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf import LstmCrfTokenizer

TOKENIZER = LstmCrfTokenizer.from_words(["Riga", "riga", "ida", "0000", "New York"])


@given(st.lists(st.text() | st.sampled_from(["Sept.", "a/b", "New York", "", " ", "[PAD]", "x" * 300])))
def test_each_given_word_is_one_token(words):
    encoded = TOKENIZER(words, is_split_into_words=True)
    assert encoded.word_ids() == list(range(len(words)))
    assert TOKENIZER.pad_token_id not in encoded["input_ids"] + encoded["vector_ids"]
    assert [len(row) for row in encoded["char_ids"]] == [20] * len(words)


def test_a_word_finds_its_nearest_spelling():
    encoded = TOKENIZER(["Riga", "RIGA", "Ida", "1996", "Oslo", "New York"], is_split_into_words=True)
    exact, nearest = (TOKENIZER.convert_ids_to_tokens(encoded[name]) for name in ("input_ids", "vector_ids"))
    assert exact == ["Riga", "[UNK]", "[UNK]", "[UNK]", "[UNK]", "New York"]
    assert nearest == ["Riga", "riga", "ida", "0000", "[UNK]", "New York"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ida's dog can't swim.", "Ida 's dog ca n't swim ."),
        ("Dr. O'Neil paid $1,000.50 (in the U.S.)", "Dr. O'Neil paid $ 1,000.50 ( in the U.S. )"),
        ("See https://example.org/a?b=1, or AT&T...", "See https://example.org/a?b=1 , or AT&T ..."),
        ("“Well-known”  李明\r\nZoe\u0308", "“ Well-known ” 李 明 Zoe\u0308"),
    ],
)
def test_raw_text_gives_the_inputs_of_its_words(text, words):
    encoded = TOKENIZER(text, return_offsets_mapping=True)
    assert [text[start:end] for start, end in encoded.pop("offset_mapping")] == words.split()
    del encoded["position_ids"], encoded["document_ids"]
    assert dict(encoded) == dict(TOKENIZER(words.split(), is_split_into_words=True))


@given(
    st.text(
        st.characters(categories=["L", "M", "Nd", "P", "S"], include_characters=" \n\t", exclude_characters="<*_[&")
    )
)
def test_splitting_text_without_markup_loses_only_white_space(text):
    found = TOKENIZER.split_words(text)
    assert all(word == text[start:end] for word, (start, end) in found)
    assert "".join("".join(word for word, _ in found).split()) == "".join(text.split())


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_later_equals_padding_at_once(side):
    texts = ["Ida flew to Riga", "", "Oslo"]
    later = TOKENIZER.pad([TOKENIZER(text) for text in texts], padding_side=side)
    assert dict(later) == dict(TOKENIZER(texts, padding=True, padding_side=side))


def test_windows_of_a_long_text_keep_their_characters():
    windows = TOKENIZER("a b c d e", max_length=3, stride=1, truncation=True, return_overflowing_tokens=True)
    assert windows["char_ids"] == TOKENIZER(["a b c", "c d e"])["char_ids"]


def test_an_added_token_keeps_the_vector_of_its_lower_case_form():
    tokenizer = LstmCrfTokenizer.from_words(["the"])
    tokenizer.add_tokens(["The", "Oslo"])
    encoded = tokenizer("The Oslo")
    assert (encoded["input_ids"], encoded["vector_ids"]) == ([3, 4], [2, 4])


@pytest.mark.parametrize("side", ["left", "right"])
def test_pad_takes_one_example_a_batch_or_tensors(side):
    texts, options = ["Ida flew to Riga", "Oslo"], {"padding": "max_length", "max_length": 6, "padding_side": side}
    assert dict(TOKENIZER.pad(TOKENIZER(texts[0]), **options)) == dict(TOKENIZER(texts[0], **options))
    expected = dict(TOKENIZER(texts, return_tensors="pt", **options))
    torch.testing.assert_close(dict(TOKENIZER.pad(TOKENIZER(texts), return_tensors="pt", **options)), expected)
    examples = [{name: torch.tensor(ids) for name, ids in TOKENIZER(text).items()} for text in texts]
    torch.testing.assert_close(dict(TOKENIZER.pad(examples, **options)), expected)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Ri-\nga", "Riga"),
        ("RI-\r\n  GA", "RIGA"),
        ("Jean-\nLuc", "Jean-Luc"),
        ("Riga-\nriga", "Riga-riga"),
        ("3-\n1", "3-1"),
        ("Jean‑Luc", "Jean-Luc"),
        ("M&uuml;ller", "Müller"),
        ("R<b>ig</b>\x1b[0ma", "Riga"),
    ],
)
def test_a_word_is_encoded_as_a_reader_sees_it(written, read):
    assert [TOKENIZER(written)[name] for name in ("vector_ids", "char_ids")] == [
        TOKENIZER(read)[name] for name in ("vector_ids", "char_ids")
    ]


def test_the_encodings_of_a_long_text_point_into_it():
    text = "Riga&nbsp;<i>ida</i> " * 100
    encoded = TOKENIZER(text)
    assert encoded.tokens() == ["Riga", "ida"] * 100
    assert [tuple(encoded.token_to_chars(index)) for index in range(200)] == [
        at for _, at in TOKENIZER.split_words(text)
    ]
