"""Texts with character spans: what the offsets count, and how the texts become sentences and words."""

import json
from itertools import pairwise

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_lstmcrf import InputError, load_tagged
from hf_lstmcrf.data.splitter_fitting import splitter_for
from hf_lstmcrf.models.schemes import find_spans


def load(*records):
    return load_tagged([{"text": text, "label": spans} for text, spans in records])["train"][:]


def entities(columns):
    return [
        ("".join(words[start:end]), label)
        for words, tags in zip(columns["tokens"], columns["tags"], strict=True)
        for start, end, label in find_spans([tag or "O" for tag in tags])
    ]


PIECES = [
    *"   .!'/-\n\n_5李มั\u200b²",
    "Ida",
    "and",
    "U.S.",
    "n't",
    "-\n",
    "<b>",
    "&nbsp;",
    "a@b.org",
    "ไป",
    "\x1b[0m",
    "。",
]


@st.composite
def annotated_texts(draw):
    text = "".join(draw(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25))) + " x"
    edges = sorted(draw(st.sets(st.integers(0, len(text)), max_size=8)))
    pairs = pairwise(edges)
    return text, [[start, end, f"T{start}"] for start, end in pairs if draw(st.booleans())]


@settings(max_examples=400)
@given(st.lists(annotated_texts(), min_size=1, max_size=2))
def test_spans_that_do_not_overlap_survive_exactly(records):
    expected = [
        ("".join(text[start:end].split()), label)
        for text, spans in records
        for start, end, label in spans
        if text[start:end].strip()
    ]
    assert [("".join(text.split()), label) for text, label in entities(load(*records))] == expected


@pytest.mark.parametrize(
    ("text", "spans", "tags", "note"),
    [
        ("Riga-based firm", [[0, 4, "LOC"]], "B-LOC O O", ""),
        ("Berlins mayor", [[0, 6, "LOC"]], "B-LOC O O", "inside a word, which is cut there (1 in all)"),
        ("Bank of Riga", [[8, 12, "LOC"], [0, 12, "ORG"], [0, 4, "X"]], "B-ORG I-ORG I-ORG", "left out (2 in all)"),
        ("a b c", [[2, 5, "Y"], [0, 3, "X"]], "B-X I-X O", "overlap a longer or earlier one"),
        ("So Ida ran", [{"start": "3", "end": 6.0, "label": "PER"}], "O B-PER O", ""),
        ("a  b", [[1, 2, "X"]], "O O", "hold no word"),
        ("😀😀 Ida ran far", [[5, 8, "PER"]], "O O B-PER O O", "count an emoji as two"),
        ("😀李明去", [[2, 4, "PER"]], "O B-PER I-PER O", "count an emoji as two"),
        ("😀😀 Ida ran far", [[3, 6, "PER"]], "O O B-PER O O", ""),
        ("so\r\nthen Ida ran", [[8, 11, "PER"]], "O O B-PER O", "count \\r\\n as one"),
        ("so\r\nthen Ida ran", [[9, 12, "PER"]], "O O B-PER O", ""),
        ("so\r\n😀😀 then Ida ran", [[13, 16, "PER"]], "O O O O B-PER O", "as two characters and \\r\\n as one"),
        ("So Ida ran", [{"start": 0, "end": 3, "text": "Ida", "label": "PER"}], "O B-PER O", "moved to it"),
        ("So Ida ran", [{"start": 3, "end": 6, "text": "Bo", "label": "PER"}], "O B-PER O", "read by their offsets"),
        ("So Ida ran", [{"start": 2, "end": 5, "text": "Bo", "label": "PER"}], "O ? O O", "read as unknown"),
    ],
)
def test_awkward_spans_follow_a_rule_and_are_counted(read, caplog, text, spans, tags, note):
    content = "".join(json.dumps(record) + "\n" for record in ({"text": "No"}, {"id": 1, "text": text, "label": spans}))
    assert [tag or "?" for tags in read(content)["tags"][1:] for tag in tags] == tags.split()
    assert note in caplog.text
    assert ("data.txt:2: " in caplog.text) == bool(note)


def test_the_other_records_decide_where_a_script_gives_no_clue():
    columns = load(("so\r\nthen Ida ran", [[8, 11, "PER"]]), ("好\r\n他和李明去", [[4, 6, "PER"]]))
    assert entities(columns) == [("Ida", "PER"), ("李明", "PER")]


@pytest.mark.parametrize("offsets", [(5, 7), (6, 8), (6, 9), (7, 10)])
def test_inclusive_ends_counting_from_one_and_bytes_are_recognised(offsets):
    assert entities(load(*[("Thëñ Ida came", [[*offsets, "PER"]])] * 5)) == [("Ida", "PER")] * 5


def test_offsets_in_words_are_refused_but_korean_endings_are_not():
    with pytest.raises(InputError, match="offsets must count characters"):
        load(*[("Then came Ida", [[2, 3, "PER"]])] * 5)
    assert entities(load(*[("그는 오늘 서울에 간다", [[6, 8, "LOC"]])] * 5)) == [("서울", "LOC")] * 5


def test_a_record_is_a_document_and_no_sentence_ends_inside_a_span():
    columns = load(("We met Gebr. Vorn. Yahoo! Inc paid.", [[7, 17, "ORG"], [19, 29, "ORG"]]), ("No.", []))
    assert columns["tokens"] == [["We", "met", "Gebr.", "Vorn", "."], ["Yahoo!", "Inc", "paid", "."], ["No", "."]]
    assert columns["document_id"] == [0, 0, 1]
    assert len(list(splitter_for(columns)(["See Gebr. Lenk and Yahoo! Japan"]))) == 1


def test_cuts_are_learned_from_the_training_split_and_applied_to_all():
    train = [{"text": "à l'Orvane avec l'équipe", "label": [[4, 10, "ORG"]]}]
    splits = load_tagged({"train": train, "test": [{"text": "l'eau a/Bo b/c", "label": [[8, 10, "PER"]]}]})
    assert splits["train"][0]["tokens"] == ["à", "l'", "Orvane", "avec", "l'", "équipe"]
    assert splits["test"][0]["tokens"] == ["l'", "eau", "a/", "Bo", "b/c"]
    assert load_tagged(splits)["train"][:] == splits["train"][:]


def test_offsets_that_may_be_right_are_not_moved():
    assert entities(load(("今天😀张三在北京", [[3, 5, "PER"]]))) == [("张三", "PER")]
    quoted = {"start": 0, "end": 4, "label": "PER", "text": "Anna"}
    assert entities(load(*[("Annas Hund bellt.", [quoted])] * 6)) == [("Anna", "PER")] * 6
    assert entities(load(*[("Oulussa sataa tänään paljon vettä", [[0, 4, "LOC"]])] * 5)) == [("Oulu", "LOC")] * 5


def test_a_sloppy_span_does_not_change_how_all_text_is_split():
    sloppy = [
        ("It costs 3.50 now", [[9, 10, "X"]]),
        ("Mail bo@x.org now", [[5, 7, "X"]]),
        ("An Oslo-based firm", [[3, 7, "X"]]),
    ]
    splitter, text = splitter_for(load(*sloppy, *[("Ida ran", [[0, 3, "PER"]])] * 600)), "3.14 ida@y.org well-known"
    assert [word for word, _ in splitter.words(text)] == text.split()


def test_a_tools_own_words_teach_the_splitter_and_have_no_white_space():
    words = ["张三", "在", "北京", "工作", "。"]
    columns = load_tagged([{"tokenized_text": words, "ner": [[0, 0, "PER"], [2, 2, "LOC"]]}] * 30)["train"][:]
    assert [word for word, _ in splitter_for(columns).words("".join(words))] == words
    tokens = [{"text": text, "start": at, "end": end} for text, at, end in (("😀", 0, 2), (" ", 3, 4), ("Ida", 4, 7))]
    columns = load_tagged([{"text": "😀  Ida", "tokens": tokens, "spans": [[4, 7, "PER"]]}])["train"][:]
    assert columns["tokens"] == [["😀", "Ida"]] and entities(columns) == [("Ida", "PER")]


def test_a_folder_of_documents_is_read_whatever_their_names(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    for name in ("license_agreement", "test_report", "more/c", "empty"):
        (tmp_path / f"{name}.txt").write_text("" if name == "empty" else "Ida ran")
        (tmp_path / f"{name}.ann").write_text("" if name == "empty" else "T1\tPER 0 3\tIda")
    (tmp_path / "todo.txt").write_text("Bo ran")
    assert entities(load_tagged(tmp_path)["train"][:]) == [("Ida", "PER")] * 3
    assert "empty.ann, todo.txt" in caplog.text


def test_all_webanno_documents_are_read_by_one_layer(tmp_path):
    for name, layer, label in (("a", "x.NamedEntity|value", "PER"), ("b", "x.Sentiment|value", "POSITIVE")):
        (tmp_path / f"{name}.tsv").write_text(f"#FORMAT=WebAnno TSV 3.3\n#T_SP={layer}\n\n1-1\t0-3\tIda\t{label}\t\n")
    assert load_tagged(tmp_path)["train"][:]["tags"] == [["B-PER"], ["O"]]
    assert load_tagged(tmp_path, tag_column="Sentiment")["train"][:]["tags"] == [["O"], ["B-POSITIVE"]]
    with pytest.raises(InputError, match="must name a feature"):
        load_tagged(tmp_path, tag_column="Mood")


def test_frames_and_lists_as_users_build_them(tmp_path):
    pairs = [(["Ida", "ran"], ["B-PER", "O"]), (["Bo", "ran", "far"], ["B-PER", "O", "O"])]
    pandas.DataFrame(pairs, columns=["tokens", "tags"]).to_csv(tmp_path / "frame.csv", index=False)
    rows = [(number, *pair) for number, sentence in enumerate(pairs) for pair in zip(*sentence, strict=True)]
    annotated = [(" ".join(words), {"entities": [(0, len(words[0]), "PER")]}) for words, _ in pairs]
    for source in (
        pairs,
        pandas.read_csv(tmp_path / "frame.csv"),
        pandas.DataFrame(rows, columns=["sentence_id", "word", "tag"]).set_index("sentence_id"),
        pandas.DataFrame([*annotated, (None, None)], columns=["text", "annotations"]),
    ):
        columns = load_tagged(source)["train"][:]
        assert list(zip(columns["tokens"], columns["tags"], strict=True)) == pairs


def test_a_seq_file_with_label_in_its_name_is_data(tmp_path):
    for name in ("train", "test_labelled"):
        (tmp_path / f"{name}.seq.in").write_text("Ida ran\n")
        (tmp_path / f"{name}.seq.out").write_text("B-PER O\n")
    assert list(load_tagged(tmp_path)) == ["train", "test"]
