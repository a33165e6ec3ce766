import tracemalloc
from contextlib import closing
from itertools import chain
from random import Random

from hf_lstmcrf.models.splitter import Splitter
from hf_lstmcrf.training import unlabelled
from hf_lstmcrf.training.unlabelled import UnlabelledText


def read(tmp_path, text, held_out=()):
    (tmp_path / "text.txt").write_text(text, "utf-8")
    return closing(UnlabelledText([tmp_path / "text.txt"], Splitter(), held_out))


def joined(sentences):
    return list(map(" ".join, sentences))


def test_names_come_first_and_repeats_count_once(tmp_path):
    rich = "We flew to Riga with Ada Okafor ."
    with read(tmp_path, f"It was late. {rich}\nWe saw Bo .\n{rich}\nSkip Me Now .") as text:
        options = {"prefer_names": True, "skip": [("Skip", "Me", "Now", ".")]}
        assert sorted(joined(text.best_sentences(100, **options))) == ["It was late .", rich, "We saw Bo ."]
        assert joined(text.best_sentences(3, **options)) == [rich]


def test_held_out_sentences_are_left_out_however_the_corpus_writes_them(tmp_path):
    held_out = list(map(str.split, ["Ida do n't fly to Riga on Mondays any more", "1. Bo won . He smiled ."]))
    lines = [
        "Ida don't fly to RIGA on Mondays any more",
        "BREAKING Ida don't fly to Riga on Mondays any more, she said. We stay.",
        "It rained. 1. Bo won. He smiled.",
    ]
    with read(tmp_path, "\n".join(lines), held_out) as text:
        assert joined(chain.from_iterable(text.documents())) == ["We stay .", "It rained ."]


def test_a_document_is_a_block_of_lines_or_else_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(unlabelled, "_MAX_DOCUMENT_CHARACTERS", 10)
    with read(tmp_path, "A b\nC d\n\nE f\n\n" + "G h. I j.\n" * 3) as text:
        assert list(map(joined, text.documents())) == [["A b", "C d"], ["E f"], *[["G h .", "I j ."]] * 3]


def test_ten_times_the_text_takes_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(unlabelled, "CHARACTERS_PER_CHUNK", 5_000)
    rng, words, peaks = Random(0), [f"Name{letter}" for letter in "abcdefgh"] + ["and", "met"], []
    for lines in (1_000, 10_000):
        (tmp_path / "text.txt").write_text("".join(" ".join(rng.choices(words, k=12)) + "\n" for _ in range(lines)))
        splitter = Splitter()
        tracemalloc.start()
        with closing(UnlabelledText([tmp_path / "text.txt"], splitter, [])) as text:
            assert len(text.best_sentences(1_200, prefer_names=True)) == 100
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_wrapped_and_respelled_held_out_text_is_left_out(tmp_path):
    held_out = list(
        map(str.split, ["José 's team flew to Riga on a rainy Monday .", "They came back two weeks later ."])
    )
    lines = [
        "Jose\u0301’s team flew to Riga on a rainy",
        "Monday. They came back two weeks",
        "We flew to Riga on a rainy Monday.",
    ]
    with read(tmp_path, "\n".join(lines), held_out) as text:
        assert joined(chain.from_iterable(text.documents())) == ["We flew to Riga on a rainy Monday ."]


def test_the_choice_is_shuffled_so_that_any_slice_has_names(tmp_path):
    lines = [f"we met {'Ida' if number < 100 else 'them'} on day {number}" for number in range(200)]
    with read(tmp_path, "\n".join(lines)) as text:
        assert 10 < sum("Ida" in words for words in text.best_sentences(10_000, prefer_names=True)[-50:]) < 40


def test_no_document_goes_on_into_the_next_record():
    records = ["A one.\n\nA two.", "B one.\nB two."]
    with closing(UnlabelledText([records], Splitter(), [])) as text:
        assert list(map(joined, text.documents())) == [["A one ."], ["A two ."], ["B one .", "B two ."]]
