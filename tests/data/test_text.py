import bz2
import gzip
import lzma
import os

import pytest

from hf_lstmcrf.data.files import open_text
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
        with pytest.raises(InputError, match="cannot be decompressed"):
            read(path)


@pytest.mark.parametrize(
    "content",
    [
        "李 B\n明 I\n去 O\n北 B\n京 I\n".encode("gbk"),
        "李 B\n明 I\n去 O\n北 B\n京 I\n".encode("shift_jis"),
        "Иван B\nпошел O\nдомой O\n".encode("cp1251"),
        b"it\x92s O\n" + "Zoë B\n".encode(),
        b"it\x92s O\n" + b"a O\n" * 50_000 + "Zoë B\n".encode(),
    ],
    ids=["GBK", "Shift-JIS", "Windows-1251", "a stray byte", "a stray byte long before"],
)
def test_other_bytes_do_not_pass_for_windows_1252(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=r"a:1: .*--encoding"):
        read(tmp_path / "a")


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
