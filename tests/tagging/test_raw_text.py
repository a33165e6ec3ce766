from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_lstmcrf import LstmCrfTokenizer
from hf_lstmcrf.models.splitter import WORD_PATTERN, fit_word_pattern
from hf_lstmcrf.tagging.raw_text import _split_in_bulk, _split_text

PIECES = [
    *" " * 5,
    *"\n\t\r.-'5٣/@é\u0301\ufeff\x1c\ud800李🙂",
    "No.",
    "Mr.",
    "n't",
    "Ida",
    "U.S.",
    "www.a.b",
    "🇱",
    "1,000",
]


@pytest.mark.parametrize(
    "pattern", [WORD_PATTERN, fit_word_pattern(Counter("abc")), fit_word_pattern(Counter(["Ida's", "-"] * 5))]
)
@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=4))
def test_texts_split_together_as_each_does_alone(pattern, texts):
    tokenizer = LstmCrfTokenizer.from_words([], pattern)
    assert list(_split_in_bulk(tokenizer, texts)) == [_split_text(tokenizer, text) for text in texts]
