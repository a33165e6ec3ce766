import gzip
import shutil
import tarfile
from collections import Counter

import pandas as pd
import pytest
from datasets import Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.data.plain_text import TextReader, flatten
from hf_lstmcrf.messages import InputError
from hf_lstmcrf.models.splitter import Splitter
from hf_lstmcrf.models.word_ids import fold_word
from hf_lstmcrf.vectors import corpus as module
from hf_lstmcrf.vectors.corpus import RARE_WORD, SENTENCE_END, open_corpus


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
    expected = [words for line in lines if (words := [word for word, _ in Splitter().words(line)])]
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
    sentences, _ = read([str(tmp_path / "text.gz"), once], normalise=fold_word)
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
    frame = pd.DataFrame({"row id": [1, 2], "text": [TEXT, float("nan")]})
    splits = DatasetDict(test=Dataset.from_dict({"tokens": [["no"]]}), train=Dataset.from_dict({"tokens": SENTENCES}))
    for source in ([TEXT], iter(TEXT.split("\n")), map(tuple, SENTENCES), table, table["text"], splits, frame):
        assert read([source])[0] == SENTENCES
    assert read([table], reader=TextReader(text_column="title"))[0] == [["x"], ["y"], ["z"]]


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


def test_an_archive_is_not_unpacked_again_however_many_files_it_has(tmp_path, monkeypatch):
    (tmp_path / "one").write_text("a b")
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as tar:
        for number in range(20):
            tar.add(tmp_path / "one", str(number))
    rewinds, rewind = [], gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: rewinds.append(self) or rewind(self))
    assert read([tmp_path / "all.tgz"])[0] == [["a", "b"]] * 20
    assert len(rewinds) <= 1


def test_a_folder_is_read_with_its_archives_and_links(tmp_path):
    for name, text in {"packed": "Ida flew.", "linked": "Anna left"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(text)
    shutil.make_archive(tmp_path / "all/a", "zip", tmp_path / "packed")
    (tmp_path / "all/b").symlink_to(tmp_path / "linked")
    (tmp_path / "all/loop").symlink_to(tmp_path / "all")
    assert read([tmp_path / "all"])[0] == SENTENCES
    assert read(flatten([[str(tmp_path / "packed"), str(tmp_path / "linked")]]))[0] == SENTENCES
    assert flatten([[".", "a sentence"]]) == [[".", "a sentence"]]


def test_a_folder_of_splits_gives_only_train(tmp_path):
    Dataset.from_dict({"text": [TEXT]}).to_parquet(tmp_path / "data/train-00000-of-00001.parquet")
    Dataset.from_dict({"text": ["no"]}).to_parquet(tmp_path / "data/test-00000-of-00001.parquet")
    assert read([tmp_path])[0] == SENTENCES


@pytest.mark.parametrize("packing", [None, "zip", "gztar", "in a folder"])
def test_validation_and_test_files_are_left_out_and_named(tmp_path, caplog, packing):
    held_out = ["dev.txt", "eng.testb", "test/a.txt", "train_dev.txt", "valid.csv"]
    source = tmp_path / "test-corpus"
    (source / "test").mkdir(parents=True)
    for name, text in {"latest.txt": "Ida flew.", "train.txt": "Anna left", **dict.fromkeys(held_out, "no")}.items():
        (source / name).write_text(text)
    if packing == "in a folder":
        shutil.make_archive(tmp_path / "outer" / "texts", "zip", source)
        source = tmp_path / "outer"
    elif packing:
        source = shutil.make_archive(tmp_path / "packed", packing, tmp_path, source.name)
    assert sorted(read([source])[0]) == sorted(SENTENCES)
    (warning,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert all(name in warning for name in held_out)


def test_a_test_file_is_read_only_if_it_is_named(tmp_path):
    (tmp_path / "test.txt").write_text(TEXT)
    assert read([tmp_path / "test.txt"])[0] == SENTENCES
    with pytest.raises(InputError, match="every file is left out"):
        read([tmp_path])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a[1].csv", "id,text\n1,Ida flew.\n2,\n\n3,Anna left\n"),
        ("a.csv", "id;text\r\n1;Ida flew.\r\n2;Anna left".encode("utf-16")),
        ("a.csv", "id,text\nné,Ida flew.\nà,Anna left\n".encode("cp1252")),
        ("a.csv", "tokens\n\"['Ida', 'flew', '.']\"\n['Anna' 'left']\n"),
        ("a.tsv", 'id\ttext\n"1\tIda flew.\n2\tAnna left\n'),
        ("a.ndjson", '{"text": "Ida flew."}\n{"text": "Anna left"}\n'),
        ("a[1].jsonl", '{"text": "Ida flew."}\n{"text": "Anna left"}\n'),
    ],
)
def test_ways_to_save_the_same_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert read([tmp_path / name])[0] == SENTENCES


def test_quotation_marks_in_a_tsv_file_come_back_as_they_were(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "text": ['"No," she said', 'a 5" disk']})
    frame.to_csv(tmp_path / "a.tsv", sep="\t")
    assert read([tmp_path / "a.tsv"])[0] == read([frame])[0]


def test_a_row_with_too_many_cells_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("text\nIda flew\nAnna left, too\n")
    with pytest.raises(InputError, match=r"a\.csv:3: 2 cells"):
        read([tmp_path / "a.csv"])


def test_a_hub_data_set_is_streamed_and_a_mistyped_file_is_not_asked_for(monkeypatch, tmp_path):
    asked = []
    rows = {"validation": [{"text": "no"}], "train": iter([{"text": TEXT}])}
    monkeypatch.setattr("datasets.load_dataset", lambda *args, **options: asked.append((args, options)) or rows)
    monkeypatch.chdir(tmp_path)
    assert read(["ida/news"], reader=TextReader(dataset_config="en"))[0] == SENTENCES
    with pytest.raises(FileNotFoundError):
        read(["texts/news.txt"])
    assert asked == [(("ida/news", "en"), {"revision": None, "streaming": True})]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, 2]], "a string or a list of words"),
        ([{"id": 1, "body": "a"}], "which column holds the text: id, body"),
        ({"test": [], "dev": []}, "no train split"),
        (["PK\0\0"], "is not text"),
        (TEXT, "put it in a list"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        read([source])
