import pytest

from hf_lstmcrf.data.conversion import convert_tags
from hf_lstmcrf.data.tagged import TaggedText
from hf_lstmcrf.messages import InputError


def text(tags):
    tags = tags.split() if isinstance(tags, str) else tags
    return TaggedText("f", "columns", "1", "2", [["w"] * len(tags)], [tags], [range(1, len(tags) + 1)])


def convert(tags, label_names=None, scheme=None):
    return convert_tags([text(tags)], label_names, scheme)[0]


@pytest.mark.parametrize(
    ("scheme", "tags"),
    [
        ("IOB2", "B-X I-X I-X B-X O B-Y"),
        ("IOB1", "I-X I-X I-X B-X O I-Y"),
        ("IOE2", "I-X I-X E-X E-X O E-Y"),
        ("IOE1", "I-X I-X E-X I-X O I-Y"),
        ("BIOES", "B-X I-X E-X S-X O S-Y"),
        ("BILOU", "B-X I-X L-X U-X O U-Y"),
        ("BMES", "B-X M-X E-X S-X O S-Y"),
        ("IOB2", "b-X i_X I-x B_X o B–Y"),
        ("IOB2", "B.X I:X I/X B\u2014X O B\u2011Y"),
        ("IOB2", "X-b X-i X_i X_b O Y-b"),
        ("IOB2", "X-B X-I X_I X_B O Y-B"),
    ],
)
def test_each_scheme_is_named_and_becomes_iob2(scheme, tags):
    found = convert(tags)
    assert (found.scheme, found.ill_formed) == (scheme, [])
    assert found.text.tags == [["B-X", "I-X", "I-X", "B-X", "O", "B-Y"]]


@pytest.mark.parametrize(
    ("tags", "scheme", "expected"),
    [
        ("I-PER O I-PER B-PER", "IOB1", "B-PER O B-PER B-PER"),
        ("I-X I-X I-Y O", "IOB1", "B-X I-X B-Y O"),
        ("B M E S", "BMES", "B I I B"),
        ("B-O I-O O B-a-b.c", "IOB2", "B-O I-O O B-a-b.c"),
        ("O O", "IOB2", "O O"),
        ("NOUN NOUN VERB ORG", "plain", "NOUN NOUN VERB ORG"),
        ("N V O S L E ^ @", "plain", "N V O S L E ^ @"),
        ("U L L", "plain", "U L L"),
        ("U L L O", "plain", "U L L O"),
        ("O V D N , O V V N V", "plain", "O V D N , O V V N V"),
        ("PERSON PERSON O LOCATION", "IO", "B-PERSON I-PERSON O B-LOCATION"),
        ("O Drug drug o O dose-unit", "IO", "O B-Drug I-Drug O O B-dose-unit"),
    ],
)
def test_other_kinds_of_tags(tags, scheme, expected):
    found = convert(tags)
    assert (found.scheme, found.text.tags) == (scheme, [expected.split()])


def test_the_scheme_option_decides_what_a_bare_o_is(caplog):
    assert convert("O COMMA O").scheme == "IO" and "--scheme plain" in caplog.text
    assert convert("O COMMA O", scheme="plain").text.tags == [["O", "COMMA", "O"]]
    assert convert("CITY CITY O").scheme == "plain" and "--scheme IO" in caplog.text
    assert convert("CITY CITY O", scheme="io").text.tags == [["B-CITY", "I-CITY", "O"]]


@pytest.mark.parametrize(
    ("tags", "scheme", "cause"),
    [
        ("O PER O 0", None, "f:4: the tag '0'"),
        ("O B-PER PER O", None, "f:3: the tag 'PER'"),
        ("O BPER IPER O", None, "f:2: the tag 'BPER'"),
        ("0.0 1.0", None, "--label-names"),
        ("O PER", "IOB2", "f:2: the tag 'PER'"),
        ("O B-PER", "plain", "span tags such as 'B-PER'"),
        ("O", "IOB3", "unknown scheme"),
    ],
)
def test_tags_that_fit_no_reading_are_refused_by_name(tags, scheme, cause):
    with pytest.raises(InputError, match=cause):
        convert(tags, scheme=scheme)


def test_ill_formed_spans_are_kept_and_located(caplog):
    found = convert("B-X O B-X O I-X B-X I-Y O B-Y")
    assert [span["place"] for span in found.ill_formed] == ["f:5", "f:7"]
    assert found.text.tags == [["B-X", "O", "B-X", "O", "B-X", "B-X", "B-Y", "O", "B-Y"]]
    assert "f:5" in caplog.text
    assert convert("S-X B-X O").ill_formed == [{"place": "f:2", "words": "w", "tags": "B-X"}]
    assert len(convert("I-X O I-X", scheme="IOB2").ill_formed) == 2
    stray = convert("B-X I-X O B-X O B-X E-X")
    assert (stray.scheme, len(stray.ill_formed)) == ("IOB2", 1)


def test_a_type_is_spelled_alike_in_all_splits():
    _, second = convert_tags([text("B-PER I-PER"), text("b-per")])
    assert second.text.tags == [["B-PER"]]


def test_numbers_take_the_given_names():
    assert convert("1 2 0", ["O", "B-X", "I-X"]).text.tags == [["B-X", "I-X", "O"]]
    assert convert("1.0 2.0 0.0", ["O", "B-X", "I-X"]).text.tags == [["B-X", "I-X", "O"]]
    for tags in ("0 3", "0 -1"):
        with pytest.raises(InputError, match=r"f:2: the tag .* has no name"):
            convert(tags, ["O", "B-X", "I-X"])
