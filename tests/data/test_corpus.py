import gzip
import shutil
from collections import Counter

import pytest
from datasets import Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from hf_lstmcrf.data import corpus as module
from hf_lstmcrf.data.corpus import RARE_WORD, SENTENCE_END, open_corpus
from hf_lstmcrf.data.corpus_sources import Reader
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
    counted = Counter(sorted(word for sentence in expected for word in sentence)).most_common()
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


TEXT = "Ida flew.\nAnna left"
SENTENCES = [["Ida", "flew", "."], ["Anna", "left"]]


def test_sentences_in_memory():
    table = Dataset.from_dict({"title": ["x", "y", "z"], "text": [*TEXT.split("\n"), None]})
    splits = DatasetDict(test=Dataset.from_dict({"tokens": [["no"]]}), train=Dataset.from_dict({"tokens": SENTENCES}))
    for source in ([TEXT], iter(TEXT.split("\n")), map(tuple, SENTENCES), table, table["text"], splits):
        assert read([source])[0] == SENTENCES
    assert read([table], reader=Reader(text_column="title"))[0] == [["x"], ["y"], ["z"]]


def test_folders_archives_and_tables(tmp_path):
    (tmp_path / "plain/deep").mkdir(parents=True)
    for name, text in {"a.txt": "Ida flew.", "deep/b": "Anna left", "README.md": "no", ".DS_Store": "no"}.items():
        (tmp_path / "plain" / name).write_text(text)
    archives = [shutil.make_archive(tmp_path / "packed", kind, tmp_path / "plain") for kind in ("zip", "gztar")]
    table = Dataset.from_dict({"id": [1], "text": [TEXT]})
    table.to_parquet(tmp_path / "rows.parquet")
    table.to_json(tmp_path / "rows.jsonl")
    table.to_csv(tmp_path / "rows.csv")
    table.save_to_disk(tmp_path / "saved")
    for source in ("plain", "saved", "rows.parquet", "rows.jsonl", "rows.csv", *archives):
        assert read([tmp_path / source])[0] == SENTENCES, source
    assert read([tmp_path / "packed.zip/deep/b"])[0] == SENTENCES[1:]


def test_a_hub_data_set_is_streamed_and_a_mistyped_file_is_not_asked_for(monkeypatch, tmp_path):
    asked = []
    rows = {"validation": [{"text": "no"}], "train": iter([{"text": TEXT}])}
    monkeypatch.setattr("datasets.load_dataset", lambda *args, **options: asked.append((args, options)) or rows)
    monkeypatch.chdir(tmp_path)
    assert read(["ida/news"], reader=Reader(dataset_config="en"))[0] == SENTENCES
    with pytest.raises(FileNotFoundError):
        read(["texts/news.txt"])
    assert asked == [(("ida/news", "en"), {"streaming": True})]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, 2]], "a string or a list of words"),
        ([{"id": 1, "body": "a"}], "--text-column must name one of its columns: id, body"),
        ({"test": [], "dev": []}, "no train split"),
        (["PK\0\0"], "is not text"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        read([source])
