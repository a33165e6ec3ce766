import re

import pytest

from hf_lstmcrf.data.tagged import MAX_LINE_CHARACTERS, MAX_SENTENCE_WORDS
from hf_lstmcrf.messages import InputError

CLEAN = {"tokens": [["Ida", "Berg", "ran"], ["Riga", "won"]], "tags": [["B-PER", "I-PER", "O"], ["B-LOC", "O"]]}
TABS = "Ida\tB-PER\nBerg\tI-PER\nran\tO\n\nRiga\tB-LOC\nwon\tO\n"


def rewritten(row):
    """The clean sentences with each line in another form."""
    return "\n".join(
        "".join(row.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in enumerate(zip(*pair, strict=True), 1))
        for pair in zip(*CLEAN.values(), strict=True)
    )


@pytest.mark.parametrize(
    "content",
    [
        TABS,
        TABS.rstrip(),
        "\n\n" + TABS.replace("\n\n", "\n\t\n \n\xa0\n") + "\n\n",
        "\ufeff" + TABS.replace("\n", "\r\n"),
        TABS.replace("\n", "\r"),
        TABS.encode("utf-16"),
        TABS.replace("Riga", "\ufeffRiga"),
        TABS.replace("ran\t", "ran "),
        TABS.replace("ran\tO", "ran\t\tO\t"),
        "Word\tTag\n" + TABS,
        "# two words\n# sent_id = 4\n#\turl\tdate\n" + TABS.replace("ran", "# a remark here\nran"),
        "# comment\n# part B\n" + TABS.replace("\t", " "),
        "# sent_id = O\n" + rewritten("{word} NN B-NP {tag}"),
        "#\thttp://a.example\t[2009]\t\n" + rewritten("{n}\t{word}\t{tag}\tO"),
        rewritten("  {word}    {tag} "),
        rewritten("{word} \t {tag}\xa0"),
        rewritten("{word}\t{tag}\t\t"),
        rewritten('"{word}"\t"{tag}"'),
        rewritten('"{word}" "{tag}"'),
        TABS.replace("\n", "\r\r\n"),
        "Token\tBIO\n" + TABS,
        "word\tNE-COARSE\n" + TABS,
        "word\tpred\tgold\n" + rewritten("{word}\tB-X\t{tag}"),
        "Ida Berg ran\tB-PER I-PER O\nRiga won\tB-LOC O\n",
        rewritten("1-{n}\t{word}\t{tag}"),
        rewritten("s1_{n}\t{word}\t{tag}"),
        rewritten("{tag}\t{word}"),
        rewritten("{word} {tag} NN"),
        rewritten("{word} NN\t{tag}"),
        rewritten("{n}\t{word}\t{tag}\t-\tsomeone"),
        rewritten("file-1 {n} {word} {tag}"),
    ],
)
def test_saved_and_typed_forms_read_alike(read, content):
    assert read(content) == CLEAN


@pytest.mark.parametrize(
    "word", ["#Oslo", "#", "##", "null", "NA", '"', '"hi"', "12", "I", "O", "B-52", "a\xa0b", "\u3000"]
)
@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("tag", ["B-LOC", "SYM"])
def test_odd_words_stay_words(read, word, separator, tag):
    other = "O" if tag == "B-LOC" else "VERB"
    found = read(f"love{separator}{other}\n{word}{separator}{tag}\nit{separator}{other}\n")
    assert found == {"tokens": [["love", word, "it"]], "tags": [[other, tag, other]]}


def test_hashes_can_open_a_sentence_or_be_all_of_it(read):
    assert read("#\tO\n#Oslo\tB-LOC\nwins\tO\n")["tokens"] == [["#", "#Oslo", "wins"]]
    assert read("# O\nI O\n")["tokens"] == [["#", "I"]]
    assert read("# remark\n# SYM\n5 NUM\nwon VERB\n")["tokens"] == [["#", "5", "won"]]
    assert read("#Oslo\tB-LOC\n")["tokens"] == [["#Oslo"]]


def test_words_in_a_tab_file_may_hold_or_be_spaces(read):
    assert read("New Delhi\tB-LOC\n \tO\nwins\tO\n")["tokens"] == [["New Delhi", " ", "wins"]]
    assert read("New Delhi\tB-LOC\n")["tokens"] == [["New Delhi"]]


def test_a_spreadsheets_quoting_is_undone(read):
    assert read('""""\tO\nIda\tB-PER\n","\tO\n')["tokens"] == [['"', "Ida", ","]]


@pytest.mark.parametrize(
    "marker",
    ["-DOCSTART- -X- -X- O\n", "-DOCSTART- O", "-DOCSTART- - - O", "-DOCSTART- -DOCSTART- O", "-docstart-", "# newdoc"],
)
def test_document_markers(read, marker):
    found = read(f"{marker}\nIda B-PER\n\nran O\n{marker}\nBo B-PER\n\n{marker}\n")
    assert found["tokens"] == [["Ida"], ["ran"], ["Bo"]]
    assert found["document_id"] == [0, 0, 1]


def test_columns_can_be_chosen(read):
    conll = "EU NNP B-NP B-ORG\nrejects VBZ B-VP O\nit PRP B-NP O\n"
    assert read(conll)["tags"] == [["B-ORG", "O", "O"]]
    assert read(conll, tag_column=2)["tags"] == [["NNP", "VBZ", "PRP"]]
    assert read(conll, tag_column="-2")["tags"] == [["B-NP", "B-VP", "B-NP"]]
    assert read(conll, token_column=2)["tokens"] == [["NNP", "VBZ", "PRP"]]
    assert read("word pos ner\nEU NNP B-ORG\n", tag_column="POS")["tags"] == [["NNP"]]
    for options in ({"tag_column": 5}, {"tag_column": 0}, {"tag_column": "ner"}, {"tag_column": 1, "token_column": 1}):
        with pytest.raises(InputError, match="column"):
            read(conll, **options)


def test_plain_tags_first_or_after_an_index(read):
    expected = {"tokens": [["a", "b", "c", "d", "e"]], "tags": [["X", "Y", "X", "Y", "X"]]}
    assert read("X a\nY b\nX c\nY d\nX e\n") == expected
    assert read("1 a X\n2 b Y\n3 c X\n4 d Y\n5 e X\n") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.txt: holds no tagged words"),
        ("-DOCSTART- O\n\n# a remark\n", "data.txt: holds no tagged words"),
        ("Ida B-PER\nNew Delhi B-LOC\nwins O\n", "data.txt:2: 3 columns where other lines have 2"),
        ("Ida\tB-PER\n\nNew Delhi\nwins\tO\n", "data.txt:3: 1 column where"),
        ("Ida\tB-PER\n#Oslo\nwins\tO\n", "data.txt:2: 1 column where"),
        ("Ida\tB-PER\n#\nwins\tO\n", "data.txt:2: 1 column where"),
        ("Ida\tB-PER\nran\t\nfar\tO\n", "data.txt:2: the tag is missing"),
        ("Ida\tB-PER\n\tO\n", "data.txt:2: the word is missing"),
        ("".join("so " * n + "on\n" for n in range(9)), "data.txt:1: looks like plain text"),
        ("Ida\nran\n", "data.txt:1: expected a word and a tag"),
        ("Ida B-PER\nran O\n\nfar 0\n", "data.txt:4: the tag '0' is neither O nor prefixed"),
        ("dogs dog NOUN\nran run VERB\n", "choose one with --tag-column"),
        ("Ida 1\nran 0\n", "--label-names"),
        ("sentence_id word tag\n1 Ida B-PER\n2 Bo B-PER\n", "data.txt:1: a table with sentence ids needs"),
        (b"Ida O\n\x00\x01\x02", "data.txt:2: binary data"),
        pytest.param("a O\n" + "a" * 3 * MAX_LINE_CHARACTERS, "data.txt:2: a line of more than", id="long line"),
        pytest.param(
            "a O\n\n" + "a O\n" * (MAX_SENTENCE_WORDS + 1), "data.txt:3: a sentence of more", id="long sentence"
        ),
    ],
)
def test_bad_files_are_refused_with_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)
