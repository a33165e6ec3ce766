import pytest
from datasets import ClassLabel, Dataset, List

from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.messages import InputError

TREEBANK = """\
# newdoc id = a
# sent_id = 4
1-2|Ida's|_|_|_|_|_|_|_|_
1|Ida|Ida|PROPN|NNP|_|3|nsubj|_|SpaceAfter=No+name=B-PER
2|'s|be|AUX|VBZ|_|3|cop|_|_
2.1|gone|go|VERB|VBN|_|_|_|0:root|_
3|#|#|SYM|NN|_|0|root|_|name=O

# newdoc
#no space
1|New York|New York|PROPN|NNP|_|0|root|_|name=U-LOC
""".replace("|", "\t").replace("+", "|")


def test_words_get_universal_parts_of_speech(read):
    assert read(TREEBANK) == {
        "tokens": [["Ida", "'s", "#"], ["New York"]],
        "tags": [["PROPN", "AUX", "SYM"], ["PROPN"]],
        "document_id": [0, 1],
    }


def test_a_column_or_a_misc_key_can_be_named(read, caplog):
    assert read(TREEBANK, tag_column="name")["tags"] == [["B-PER", "O", "O"], ["B-LOC"]]
    assert read(TREEBANK, tag_column="SpaceAfter")["tags"] == [["No", "_", "_"], ["_"]]
    assert read(TREEBANK, tag_column="XPOS")["tags"] == read(TREEBANK, tag_column=5)["tags"]
    assert read(TREEBANK, token_column="lemma", tag_column=5)["tags"] == [["NNP", "VBZ", "NN"], ["NNP"]]
    read(TREEBANK)
    assert "can choose xpos or name" in caplog.text


def test_what_is_not_there_is_refused(read):
    with pytest.raises(InputError, match="no column or MISC key ner; --tag-column can be upos, xpos, name"):
        read(TREEBANK, tag_column="ner")
    with pytest.raises(InputError, match="upos is empty"):
        read("1\tIda\t_\t_\t_\t_\t_\t_\t_\tname=B-PER\n")
    with pytest.raises(InputError, match=r"data\.txt:5: 9 columns"):
        read(TREEBANK.replace("\tcop", ""))


SPANISH = {
    "ID": ["1", "2-3", "2", "3", "4"],
    "FORM": ["Voy", "al", "a", "el", "#mar"],
    "LEMMA": ["ir", "_", "a", "el", "mar"],
    "UPOS": ["VERB", "_", "ADP", "DET", "NOUN"],
    "HEAD": ["0", "_", "4", "4", "1"],
    "MISC": ["_", "_", "_", "_", "name=B-LOC"],
    "OUR:NE": ["O", "_", "O", "O", "B-LOC"],
}
WORDS, UPOS, ENTITIES = ["Voy", "a", "el", "#mar"], ["VERB", "ADP", "DET", "NOUN"], ["O", "O", "O", "B-LOC"]


def conllu_plus(titles):
    rows = zip(*(SPANISH[title] for title in titles.split()), strict=True)
    return f"# global.columns = {titles}\n# text = Voy al mar\n" + "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("titles", "tag_column", "tags"),
    [
        ("ID FORM UPOS", None, UPOS),
        ("ID LEMMA FORM HEAD UPOS", None, UPOS),
        ("ID FORM UPOS OUR:NE", None, ENTITIES),
        ("ID FORM UPOS OUR:NE", "UPOS", UPOS),
        ("OUR:NE UPOS ID FORM", "OUR:NE", ENTITIES),
        ("FORM MISC ID UPOS", "name", ENTITIES),
    ],
)
def test_global_columns_name_the_columns(read, titles, tag_column, tags):
    assert read(conllu_plus(titles), tag_column=tag_column) == {"tokens": [WORDS], "tags": [tags]}


def test_global_columns_must_match_the_rows(read):
    with pytest.raises(InputError, match=r"data\.txt:3: 3 columns, but # global\.columns names 4"):
        read(conllu_plus("ID FORM UPOS").replace("UPOS", "UPOS MISC"))


@pytest.mark.parametrize("more", [{}, {"head": ["0", "None", "4", "4", "1"]}, {"id": SPANISH["ID"]}])
def test_multiword_rows_of_a_hub_treebank_are_not_words(caplog, more):
    record = {"text": "Voy al mar", "tokens": SPANISH["FORM"], "upos": SPANISH["UPOS"], **more}
    treebank = Dataset.from_list([record]).cast_column("upos", List(ClassLabel(names=["_", *UPOS])))
    assert load_tagged(treebank)["train"].to_dict() == {"tokens": [WORDS], "tags": [UPOS]}
    assert "multiword tokens" in caplog.text
