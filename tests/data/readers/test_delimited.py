import csv
import io
import re

import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.messages import InputError

CLEAN = {"tokens": [["Ida", "Berg", "ran"], ["null", "NA"]], "tags": [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]}
EVERY = "sentence_id,word,tag\n1,Ida,B-PER\n1,Berg,I-PER\n1,ran,O\n2,null,O\n2,NA,B-LOC\n"
FIRST = "Sentence #,Word,POS,Tag\nS: 1,Ida,NNP,B-PER\n,Berg,NNP,I-PER\n,ran,VBD,O\nS: 2,null,JJ,O\n,NA,NN,B-LOC\n"
BLANKS = "word,tag\nIda,B-PER\nBerg,I-PER\nran,O\n,\nnull,O\nNA,B-LOC\n"


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "content",
    [
        EVERY,
        FIRST,
        BLANKS,
        BLANKS.partition("\n")[2],
        EVERY.partition("\n")[2],
        EVERY.replace("sentence_id", "sentence"),
        EVERY.replace("sentence_id", "id"),
        EVERY.replace("\n", ",,\n") + ",,,,\n",
        EVERY.replace("\n", "\n\n"),
        EVERY.replace(",", ", "),
        "Export of May,,\n,,\n" + EVERY,
        "sep=,\n" + EVERY,
        re.sub(r"[^,\n]+", r'"\g<0>"', EVERY),
        ",sent_id,token,label\n0,7,Ida,B-PER\n1,7,Berg,I-PER\n2,7,ran,O\n3,8,null,O\n4,8,NA,B-LOC\n",
        "n,word,tag\n1,Ida,B-PER\n2,Berg,I-PER\n3,ran,O\n1,null,O\n2,NA,B-LOC\n",
        BLANKS.replace("word,tag", "Word,Entity"),
        EVERY.replace("sentence_id", "id").replace("\n", "\r\r\n"),
        EVERY.replace("sentence_id", "file,sentence_id").replace("\n1", "\na,1").replace("\n2", "\nb,1"),
        EVERY.replace("sentence_id", "text").replace("1", "Ida Berg ran").replace("2", "null NA"),
        EVERY.replace("sentence_id", "utterance").replace("1", "ab").replace("2", "cd"),
        "text,labels\nIda Berg ran,B-PER I-PER O\nnull NA,O B-LOC\n",
    ],
)
def test_saved_and_typed_tables_read_alike(read, content, delimiter):
    assert read(content.replace(",", delimiter)) == CLEAN


def test_titles_of_ones_own(read):
    own = EVERY.replace("sentence_id,word,tag", "Satz,Wort,Klasse")
    assert read(own) == read(own, token_column="Wort", tag_column="Klasse") == CLEAN
    assert read(FIRST, tag_column="POS")["tags"] == [["NNP", "NNP", "VBD"], ["JJ", "NN"]]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_stray_empty_row_does_not_hide_the_ids(read, delimiter):
    content = EVERY.replace("sentence_id", "id") + "\n3,Bo,B-PER\n"
    assert read(content.replace(",", delimiter))["tokens"] == [*CLEAN["tokens"], ["Bo"]]


def test_commas_in_tags_do_not_make_a_table(read):
    assert read("a N,Sg\nb N,Pl\n, P,X\nc V,Sg\nd V,Pl\n")["tokens"] == [["a", "b", ",", "c", "d"]]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_real_corpus_survives_a_table(read, shared_data, delimiter):
    corpus = load_tagged(shared_data / "wnut17" / "emerging.dev.conll")["train"]
    frame = corpus.to_pandas()
    assert read(frame.to_csv(sep=delimiter)) == corpus.to_dict()
    assert read(frame.explode(["tokens", "tags"]).to_csv(sep=delimiter)) == corpus.to_dict()


@pytest.mark.parametrize("title", ["line", "sentence_id"])
def test_ids_may_start_anew_in_each_file(read, title):
    ids = [("a", 1), ("a", 2), ("b", 1), ("c", 1), ("c", 2)]
    rows = "".join(f"{file},{line},Ida,B-PER\n{file},{line},ran,O\n" for file, line in ids)
    assert read(f"file,{title},word,tag\n{rows}")["tokens"] == [["Ida", "ran"]] * len(ids)


def test_documents(read):
    found = read("doc_id,sentence_id,word,tag\na,1,Ida,B-PER\nb,1,Bo,B-PER\nb,2,ran,O\n")
    assert (found["tokens"], found["document_id"]) == ([["Ida"], ["Bo"], ["ran"]], [0, 1, 1])
    assert read("word,tag\n-DOCSTART-,O\nIda,B-PER\n-DOCSTART-,O\nBo,B-PER\n")["document_id"] == [0, 1]


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize("row", ["{0},{1},{2}\n", "{1},{2},{0}\n", "{0},{2},{1}\n"])
@pytest.mark.parametrize("words", [['"', "Ida", '"', "ran"], ["a", '"', "b", "c"], ['5"', '"', '"', '"']])
def test_bare_quotation_marks_are_words(read, words, row, delimiter):
    content = row.format("sentence_id", "word", "tag") + "".join(row.format(1, word, "O") for word in words)
    assert read(content.replace(",", delimiter))["tokens"] == [words]


WORDS = st.sampled_from(
    ["Ida", " ", ",", ";", '"', "'", "n't", '"hi"', "a b", "[", "]", "[1]", "\\", "#", "NaN", "007", "é"]
)
SENTENCES = st.lists(st.lists(WORDS, min_size=1, max_size=25), min_size=1, max_size=4)


@given(SENTENCES, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_a_word_a_row_is_lossless(read, sentences, delimiter, quoting):
    rows = [(number, word, "B-X") for number, words in enumerate([["Bo"], *sentences]) for word in words]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("sent", "word", "tag"), *rows])
    assert read(file.getvalue())["tokens"] == [["Bo"], *sentences]


@given(SENTENCES, st.sampled_from(",;\t"), st.booleans())
def test_list_cells_are_lossless(read, sentences, delimiter, as_numpy):
    columns = {"tokens": sentences, "ner_tags": [["B-X"] * len(words) for words in sentences]}
    frame = Dataset.from_dict(columns).to_pandas()  # with arrays in its cells, as `Dataset.to_csv` has
    found = read((frame if as_numpy else frame.map(list)).to_csv(sep=delimiter, index=not as_numpy))
    assert list(found.values()) == list(columns.values())


def test_spans_in_cells(read):
    expected = {"tokens": [["Ida", "ran"], ["No"]], "tags": [["B-PER", "O"], ["O"]]}
    assert read("text,entities\nIda ran,\"[(0, 3, 'PER')]\"\nNo,[]\n") == expected
    assert read('id,label,text\n1,"[{""start"": 0, ""end"": 3, ""labels"": [""PER""]}]",Ida ran\n2,,No\n') == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word,tag" + ",x" * 200 + "\nIda,O\n", "data.txt:2: 2 cells in a table of 202"),
        ("word,tag\n", "data.txt: holds no tagged words"),
        (EVERY.replace("ran", "1,000"), "data.txt:4: 4 cells in a table of 3 columns"),
        (EVERY.replace("ran,O", "ran"), "data.txt:4: the tag is missing"),
        (EVERY.replace("ran", ""), "data.txt:4: the word is missing"),
        (EVERY.replace("ran", '"ran'), "data.txt:4: a quoted cell is not closed"),
        ("tokens,tags\n['a'],['O']\n['a' 'b'],['O']\n", "data.txt:3: 2 words but 1 tags"),
        ("tokens,tags\n[a],[O]\n", "data.txt:2: not a list of quoted words"),
        ("tokens,tags\n['a' ... 'b'],['O' ... 'O']\n", "data.txt:2: a long list was cut short"),
        ("tokens,tags\n['a' 'b'],[0 1]\n", "--label-names"),
        ("text,label\nA fine film,good\nA dull film,bad\n", "data.txt: has a text and one label in each row"),
        (b"PK\x03\x04...", "save the sheet as CSV"),
    ],
)
def test_bad_tables_are_refused_with_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)
