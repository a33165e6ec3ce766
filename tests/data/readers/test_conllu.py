import pytest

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
    with caplog.at_level("INFO", "hf_lstmcrf"):
        read(TREEBANK)
    assert "can choose xpos or name" in caplog.text


def test_what_is_not_there_is_refused(read):
    with pytest.raises(InputError, match="no column or MISC key ner; --tag-column can be upos, xpos, name"):
        read(TREEBANK, tag_column="ner")
    with pytest.raises(InputError, match="upos is empty"):
        read("1\tIda\t_\t_\t_\t_\t_\t_\t_\tname=B-PER\n")
    with pytest.raises(InputError, match=r"data\.txt:5: 9 columns"):
        read(TREEBANK.replace("\tcop", ""))
