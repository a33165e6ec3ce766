from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_lstmcrf import LstmCrfTokenizer
from hf_lstmcrf.models.splitter import CHARACTER_PATTERN, UNSPACED_PATTERN, Splitter, word_pattern

TOKENIZER = LstmCrfTokenizer.from_words([])
INPUTS = Path(__file__).parents[1] / "data" / "inputs"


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
        "|A headline that is of some length, in Oslo\n|The story under it is one long line, "
        "which no editor has wrapped at all.",
        "|A hyphen joins this line to the one below it, as in Switzer-\nland, which makes a very long line of the two "
        "of them, and\nthen the next one is wrapped in the middle of the name New\nYork.",
        "|We met the former chancellor Angela\nMerkel",
        "|" + "\r|".join(["Oslo"] * 20),
        "  \n",
        "|Ida left the Univ. of Texas. |Der 1. FC Vorna spielt am 3. Mai.",
        "|ida left. |bo stayed . |eva too",
        "|मीरा घर गई। |रवि गया।",
        "|وہ آیا۔ |کون؟ |Նա եկավ։ |ሰላም። |１．５倍",
        "|To London.|Then St.Louis, www.Orvane.Com and Ida.Berg@x.org",
        "|In Berlin.² |Ida stayed.[3] |Bo left.",
        "<p>|Ida Berg</p><p>|Bo <b>Lenk</b><br>stayed",
        '<!DOCTYPE html><style>p {font: Arial}</style>|Ida <img src="x"> Berg<br>|Paris',
    ],
)
def test_sentences_start_at_the_marks(marked):
    text = marked.replace("|", "")
    for sentence in reversed(list(Splitter()([text]))):
        text = f"{text[: sentence.starts[0]]}|{text[sentence.starts[0] :]}"
    assert text == marked


@given(st.text('Aa.!?。"”) \n\r\u200b'), st.integers(1, 9))
def test_positions_count_up_from_each_start_in_every_window(text, width):
    windows = TOKENIZER(text, max_length=width, truncation=True, return_overflowing_tokens=True)
    for ids, positions in zip(windows["input_ids"], windows["position_ids"], strict=True):
        assert len(positions) == len(ids)
        assert all(position in (0, before + 1) for before, position in zip([-1, *positions], positions, strict=False))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *(
            ((INPUTS / name).read_text("utf-8"), words)
            for name, words in {
                "hyphenated.txt": "from|Ger-\nmany|to|Switzer-\nland|by",
                "nb-hyphen.txt": "met|Jean‑Luc|Vorn|and|Anna‐Lena|Berg",
                "footnote.txt": "Berlin|.|Ida|Berg|stayed|in|Oslo|for",
                "no-space.txt": "London|.|Then|we|met|Ida|Berg|.|She",
                "markdown.txt": "met|Ida|Berg|in|Berlin|.",
                "markup.txt": "Hi|Ida|Berg|,|Bo|Lenk|met|Eva|Vorn|in",
            }.items()
        ),
        ("so **Ida** and ***Bo Lenk*** in a_b_c 5 * 3 @_ida_ .", "Ida|and|Bo|Lenk|in|a_b_c|5|*|3|@_ida_"),
        ('so <a href="x" hidden>AT&amp;T</a> &quot;Bo&#34; &x; .', "AT&amp;T|&quot;|Bo|&#34;|&|x|;"),
        ("> to Switzer-\n> land and Ida\n> > Berg > Ri¬\nga .", "to|Switzer-\n> land|and|Ida|Berg|>|Ri¬\nga"),
        ("so <a>Paris</a><a>Oslo</a> .", "so|Paris|Oslo"),
        ("so <IBM> <Ida Berg> <i@x.org> 5 km² .", "<|IBM|>|<|Ida|Berg|>|<|i@x.org|>|5|km²"),
        ("so \x1b]8;;http://x\x07Ber\x1b[01;31mlin\x1b[m .", "Ber\x1b[01;31mlin"),
    ],
)
def test_messy_text_gives_its_bare_words(text, words):
    assert f"|{words}|" in "".join(f"|{word}" for word, _ in Splitter().words(text)) + "|"


PIECES = [
    *" " * 5,
    *"\n\t\r.-'5٣/@é\u0301\ufeff\x1c\ud800李🙂_*‑²<>&;।",
    *[
        "No.",
        "Mr.",
        "n't",
        "Ida",
        "U.S.",
        "www.a.b",
        "🇱",
        "1,000",
        "-\n",
        "<b>",
        "<p>",
        "&nbsp;",
        "&eacute;",
        "\x1b[0m",
    ],
]
SPLITTERS = [
    Splitter(),
    Splitter(CHARACTER_PATTERN),
    Splitter(word_pattern(False, ".&", ["Ida!"], ordinals=True), {"'\t": 1.0}),
    Splitter(UNSPACED_PATTERN + "| +", {"\t": 0.5, "I\t": -1.0}),
]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=4)


@pytest.mark.parametrize("splitter", SPLITTERS)
@settings(max_examples=200)
@given(TEXTS)
def test_texts_split_together_as_each_does_alone(splitter, texts):
    assert list(splitter._split_in_bulk(texts)) == list(map(splitter._split, texts))


@pytest.mark.parametrize("splitter", SPLITTERS)
@settings(max_examples=200)
@given(TEXTS.map("".join))
def test_words_are_the_text_at_their_offsets_in_order(splitter, text):
    text, position = text.replace("\ud800", ""), 0
    for word, (start, end) in splitter.words(text):
        assert position <= start < end and word == text[start:end]
        position = end
    tokenizer = LstmCrfTokenizer.from_words([], splitter)
    assert tokenizer(text, return_offsets_mapping=True)["offset_mapping"] == [at for _, at in splitter.words(text)]
