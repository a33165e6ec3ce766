import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf import LstmCrfTokenizer
from hf_lstmcrf.models.splitter import sentence_starts

TOKENIZER = LstmCrfTokenizer.from_words([])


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
