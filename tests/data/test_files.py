import bz2
import gzip
import lzma
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.data.files import files_in, open_text
from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.data.plain_text import TextReader
from hf_lstmcrf.messages import InputError

TEXT = "Zoë paid 5 €\nat the “café”\n"


def read(path, encoding=None):
    with open_text(path, encoding) as file:
        return file.read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ascii_lines", [0, 100_000])
def test_usual_encodings_need_no_option(tmp_path, encoding, ascii_lines):
    text = "plain\n" * ascii_lines + TEXT
    (tmp_path / "a").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read(tmp_path / "a") == text


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(tmp_path, suffix, module):
    path = tmp_path / f"odd [name]?#.txt.{suffix}"
    packed = module.compress(TEXT.encode("cp1252"))
    path.write_bytes(packed)
    assert read(path) == TEXT
    for broken in (packed[:-12], TEXT.encode()):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="cannot be unpacked"):
            read(path)


@pytest.mark.parametrize("row", ["{}\tO\n", "{} NNP B-NP B-PER\n", "1,{},B-LOC\n"])
@pytest.mark.parametrize(
    ("encoding", "sentence"),
    [
        ("cp1252", "Hélène Lefèvre est arrivée hier à Besançon et a visité le musée près du théâtre ."),
        ("cp1252", "Jürgen Müller fährt über die Straße nach Köln und grüßt Frau Schäfer ."),
        ("cp1252", "João Gonçalves não está em São Paulo mas a irmã já chegou à estação ."),
        ("cp1250", "Łukasz Wałęsa pojechał wczoraj do Gdańska i odwiedził śródmieście ."),
        ("iso8859-2", "Řehoř Dvořáček přijel včera do Plzně a navštívil městské muzeum ."),
        ("cp1251", "Иван Петров вчера приехал в Москву и посетил городской музей ."),
        ("koi8-r", "Иван Петров вчера приехал в Москву и посетил городской музей ."),
        ("cp1253", "Ο Γιώργος Παπαδόπουλος πήγε χθες στην Αθήνα και επισκέφθηκε το μουσείο ."),
        ("cp1254", "Ayşe Yılmaz dün İstanbul'a gitti ve Boğaziçi Köprüsü'nü gördü ."),
        ("gbk", " ".join("李明昨天去了北京，参观了城市的博物馆。")),
        ("big5", " ".join("李明昨天去了臺北，參觀了城市的博物館。")),
        ("shift_jis", "田中 さん は 昨日 東京 へ 行き 、 博物館 を 見学 し まし た 。"),
        ("euc-kr", "김철수 씨는 어제 서울에 가서 박물관을 방문했다 ."),
    ],
)
def test_legacy_encodings_are_detected_in_one_tagged_sentence(tmp_path, caplog, encoding, sentence, row):
    text = "".join(map(row.format, sentence.split()))
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read(tmp_path / "a") == text
    assert "--encoding names another" in caplog.text


def test_windows_1250_is_not_read_as_windows_1252(inputs):
    sentences = load_tagged(inputs / "czech-cp1250.conll")["train"][:]["tokens"]
    assert [[words[0], words[1], words[6]] for words in sentences] == [["Řehoř", "Dvořáček", "Plzně"]] * 5


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), max_size=20), st.integers(0, 5000))
def test_valid_utf8_is_never_misread(tmp_path_factory, text, padding):
    path, text = tmp_path_factory.getbasetemp() / "utf8.txt", "a" * padding + text * 100
    path.write_bytes(text.encode())
    assert read(path) == text


def test_utf8_whose_only_accent_comes_after_megabytes(tmp_path):
    text = "plain O\n" * 400_000 + "café O\n"
    (tmp_path / "a").write_bytes(text.encode())
    assert read(tmp_path / "a") == text


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "xztar"])
def test_members_of_an_archive_are_read_like_files(tmp_path, inputs, format):
    content = (inputs / "czech-cp1250.conll").read_bytes()
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_bytes(content)
    (tmp_path / "in" / "b.txt.gz").write_bytes(gzip.compress(content))
    archive = Path(shutil.make_archive(tmp_path / "odd [name]", format, tmp_path / "in"))
    assert [read(member) for member in files_in(archive)] == [content.decode("cp1250")] * 2
    assert [word for chunk in TextReader().read(archive) for word in chunk.items] == content.decode(
        "cp1250"
    ).split() * 2
    with pytest.raises(InputError, match=r"a\.txt:1: not utf-8"):
        read(archive / "a.txt", "utf-8")
    with pytest.raises(InputError, match=r"has no file c\.txt"):
        read(archive / "c.txt")
    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(InputError, match="cannot be unpacked"):
        files_in(archive)


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_a_pipe_loses_nothing():
    reader, writer = os.pipe()
    os.write(writer, TEXT.encode())
    os.close(writer)
    assert read(f"/dev/fd/{reader}") == TEXT
    os.close(reader)


def test_a_named_encoding_is_used_and_checked(tmp_path):
    path = tmp_path / "a"
    path.write_bytes("one\nМосква\n".encode("koi8-r"))
    assert read(path, "koi8-r") == "one\nМосква\n"
    with pytest.raises(InputError, match=r"a:2: not utf-8 text"):
        read(path, "utf-8")
    with pytest.raises(InputError, match="unknown encoding 'hex'"):
        read(path, "hex")
    path.write_bytes(TEXT.encode("utf-8-sig"))
    assert read(path, "utf8") == TEXT


def test_the_callers_own_errors_pass_through(tmp_path):
    (tmp_path / "a").write_text("x")
    with pytest.raises(OSError, match=r"^no such model$"), open_text(tmp_path / "a"):
        raise OSError("no such model")


def test_plain_ascii_needs_no_note(tmp_path, caplog):
    (tmp_path / "a").write_text("@ida\tO\nlol\tO\n" * 100)
    assert read(tmp_path / "a").startswith("@ida") and not caplog.text
