import gzip
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from hf_lstmcrf.data import corpus as module
from hf_lstmcrf.data.corpus import RARE_WORD, SENTENCE_END, open_corpus
from hf_lstmcrf.errors import InputError
from hf_lstmcrf.models.words import WORD_PATTERN, fold


def read(sources, **options):
    with open_corpus(sources, **options) as corpus:
        sentences = [[]]
        for index in corpus.read(0, corpus.length):
            if index == SENTENCE_END:
                sentences.append([])
            else:
                sentences[-1].append(None if index == RARE_WORD else corpus.words[index])
    return [sentence for sentence in sentences if sentence], corpus


@given(st.lists(st.text("ab A1.,'’nt-é李 \t\u00a0", max_size=30), max_size=5))
def test_a_file_splits_as_the_tagger_splits_each_line(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "corpus.txt"
    path.write_text("\n".join(lines), "utf-8")
    splitter = Split(Regex(WORD_PATTERN), "removed", invert=True)
    expected = [words for line in lines if (words := [word for word, _ in splitter.pre_tokenize_str(line)])]
    sentences, corpus = read([path])
    assert sentences == expected
    counted = Counter(word for sentence in expected for word in sentence).most_common()
    assert list(zip(corpus.words, corpus.counts, strict=True)) == counted


def test_a_long_line_is_one_sentence_and_no_word_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_REMEMBERED", 100)
    words = [f"word{index % 1009}" for index in range(40_000)]
    (tmp_path / "line.txt").write_text(" ".join(words))
    assert read([tmp_path / "line.txt"])[0] == [words]


def test_sources_mix_and_given_words_stay_whole(tmp_path):
    (tmp_path / "text.gz").write_bytes(gzip.compress("\ufeffIn 1999, Ida\r\nleft".encode()))
    once = iter([["New York", "1999,"]])
    sentences, _ = read([str(tmp_path / "text.gz"), once], normalise=fold)
    assert sentences == [["in", "0000", ",", "ida"], ["left"], ["new york", "0000,"]]


@pytest.mark.parametrize("limit", [{"min_count": 2}, {"max_words": 2}])
def test_rare_words_have_no_id(limit):
    sentences, corpus = read([[list("cbabaa")]], **limit)
    assert sentences == [[None, *"babaa"]]
    assert (corpus.words, corpus.running_words) == (["a", "b"], 6)


def test_a_string_is_not_taken_for_a_list_of_letters():
    with pytest.raises(InputError, match="list of words"):
        read([["Ida flew"]])
