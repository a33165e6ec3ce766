"""The exports of annotation tools, each as a small made-up file."""

import shutil
import sys

import pytest

from hf_lstmcrf import InputError, load_tagged
from hf_lstmcrf.data.tags import known_spans

IDA = ["PER IdaVorn", "LOC Tessaly"]
EXPECTED = {
    "doc-spans.jsonl": (3, ["PER Ida", "PER Bo", "PER Eva"]),
    "slash-spans.jsonl": (2, ["PER IdaVorn", "ORG OrvaneLtd", "COUNT 6x", "DISTANCE 400m"]),
    "french-spans.jsonl": (
        6,
        ["PER Ida", "ORG Orvane", "LOC Ambrelle", "LOC Ulvanie", "PER Elvo", "LOC Ostrel", "PER Bo", "LOC Tessaly"],
    ),
    "thai-spans.jsonl": (2, ["PER มะลิ", "LOC เมืองวอร์นา", "PER มะลิ"]),
    "doccano-crlf.jsonl": (5, ["PER Ida", "LOC Tessaly"]),
    "ls-crlf.json": (5, ["PER Ida", "LOC Tessaly"]),
    "ls-completions.json": (1, IDA),
    "ls-stale-quote.json": (2, IDA * 2),
    "ls-no-label.json": (2, [*IDA, "LOC Tessaly"]),
    "ls-spaced-label.conll": (2, ["Person Ida", "Job Title headbaker", "Person Bo"]),
    "brat": (1, IDA),
    "brat/train": (1, IDA),
    "brat/train/a.txt": (1, IDA),
    "pubtator.txt": (2, ["Disease Vornfever", "Disease tessalpox"]),
    "webanno.tsv": (2, [*IDA, "PER BoLenk"]),
    "seq": (2, ["city tessaly", "station vornradio"]),
    "seq/train": (2, ["city tessaly", "station vornradio"]),
    "spacy-v3-pairs.json": (2, [*IDA, "PER Bo"]),
    "gliner.json": (1, ["person IdaVorn", "place Tessaly"]),
    "span-pair.json": (1, ["人名 ミナ", "地名 ヴォルナ"]),
    "lighttag.json": (1, IDA[:1]),
    "cluener.jsonl": (1, ["name 林小禾", "address 云栖镇"]),
    "doccano-label-ids.jsonl": (1, ["7 IdaVorn", "6 Tessaly"]),
}


def summary(source, **options):
    rows = load_tagged(source, **options)["train"]
    spans = [(row["tokens"], span) for row in rows for span in known_spans(row["tags"])]
    return len(rows), [f"{label} {''.join(words[start:end])}" for words, (start, end, label) in spans]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_export_gives_its_sentences_and_entities(inputs, name):
    assert summary(inputs / name) == EXPECTED[name]


@pytest.mark.parametrize("name", ["pubtator.txt", "webanno.tsv", "seq", "brat", "ls-spaced-label.conll"])
def test_files_that_notepad_saved_read_alike(inputs, tmp_path, name):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    for file in filter(lambda path: path.is_file(), [tmp_path / name, *(tmp_path / name).rglob("*")]):
        file.write_bytes(file.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert summary(tmp_path / name) == EXPECTED[name]


def test_a_brat_folder_gives_a_document_a_file_and_one_summary(tmp_path, caplog):
    annotations = "T1\tPER 0 3;5 9\tIda Vorn\nT2\tX 0 3\tIda\nT3\tLOC 10 12;17 20\tof Oil\nR1\tAt Arg1:T1 Arg2:T3\n"
    for number in range(30):
        (tmp_path / f"{number}.txt").write_bytes(b"Ida\r\nVorn of the Oil")
        (tmp_path / f"{number}.ann").write_text(annotations if number else "")
    (tmp_path / "annotation.conf").write_text("[entities]")
    assert summary(tmp_path)[1] == ["PER IdaVorn", "LOC of", "LOC Oil"] * 29
    (warning,) = caplog.messages
    assert len(warning.splitlines()) == 2 and "left out (29 in all) [this and 28 more" in warning
    assert len(set(load_tagged(tmp_path)["train"]["document_id"])) == 30


def test_webanno_has_parts_of_words_stacked_spans_and_other_layers(tmp_path):
    rows = [
        "#FORMAT=WebAnno TSV 3.3",
        "#T_SP=de.pos.POS|PosValue",
        "#T_SP=webanno.custom.Name|kind",
        "",
        "#Text=😀 Bo_L Berlins",
        "1-1\t0-2\t😀\tX\t_",
        "1-2\t3-7\tBo\\_L\tNE\tMY\\_ORG[1]|PER[2]",
        "1-3\t8-15\tBerlins\tNE\t_",
        "1-3.1\t8-14\tBerlin\t_\tLOC",
    ]
    (tmp_path / "a.tsv").write_text("\n".join(rows), "utf-8")
    assert summary(tmp_path) == (1, ["MY_ORG Bo_L", "LOC Berlin"])
    assert summary(tmp_path, tag_column="PosValue") == (1, ["X 😀", "NE Bo_L", "NE Berlins"])


def test_a_docbin_is_read_through_spacy(tmp_path, monkeypatch):
    spacy = pytest.importorskip("spacy")
    doc = spacy.blank("en")("Ida Vorn flew to  Tessaly. It rained.")
    doc.set_ents([doc.char_span(0, 8, "PER"), doc.char_span(18, 25, "LOC")], missing=[doc[-2:]])
    spacy.tokens.DocBin(docs=[doc]).to_disk(tmp_path / "data")
    assert summary(tmp_path / "data") == (2, IDA)
    assert load_tagged(tmp_path / "data")["train"][1]["tags"] == ["O", None, None]
    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    with pytest.raises(InputError, match="pip install spacy"):
        load_tagged(tmp_path / "data")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", '<?xml version="1.0"?>\n<cas id="1"/>', "starts '<.xml.*formats that are read: .*brat"),
        ("a.txt", "Ida flew home.\nSo did Bo Lenk, later.\nYes.\nOh no\n", "starts 'Ida flew.*formats that are read"),
        ("a.ann", "T1\tPER 0 3\tIda\n", "need their text, a.txt"),
        ("seq.in", "fly me\n", "needs seq.out"),
        ("a.txt", "1|t|Ida\n1\t0\t3\n", "a.txt:2: neither a text nor an entity"),
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n\n1-1 0-3 Ida\n", "a.tsv:3: expected a row"),
        ("a.spacy", "nothing", "DocBin"),
    ],
)
def test_what_cannot_be_read_is_shown(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_tagged(tmp_path / name)
