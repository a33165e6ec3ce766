import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

from hf_lstmcrf import InputError, SkipGramModel, load_vectors
from hf_lstmcrf.vectors import vector_files
from hf_lstmcrf.vectors.vector_files import read_vectors


def binary(*words, promised=None):
    """Entries as word2vec's own tool writes them. The vector of entry N is `[N + 0.1, 0.1]`."""
    rows = (word + b" " + np.float32([row + 0.1, 0.1]).tobytes() + b"\n" for row, word in enumerate(words))
    return b"%d 2\n" % (promised or len(words)) + b"".join(rows)


@pytest.fixture
def read(tmp_path):
    def read(content, *args):
        path = tmp_path / "vectors.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        words, table = read_vectors(path, *args)
        return list(zip(words, table.tolist(), strict=True))

    return read


@pytest.mark.parametrize(("header", "binary"), [(True, False), (False, False), (True, True)])
def test_reads_what_gensim_writes(tmp_path, monkeypatch, header, binary):
    monkeypatch.setattr(vector_files, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(vector_files, "_BATCH_NUMBERS", 50)
    written = pytest.importorskip("gensim.models").KeyedVectors(7)
    rng = np.random.default_rng(0)
    written.add_vectors([f"wörd{row}" for row in range(300)], rng.normal(size=(300, 7)) * 10.0 ** np.arange(-6, 1))
    written.save_word2vec_format(str(tmp_path / "vectors.txt"), write_header=header, binary=binary)
    words, table = read_vectors(tmp_path / "vectors.txt")
    assert words == written.index_to_key
    np.testing.assert_array_equal(table, written.vectors)


@pytest.mark.parametrize("header", ["", "3 2\n"])
@pytest.mark.parametrize("word", [". . .", ".\u00a0.\u00a0.", "\u00a0", "\u0085", "Windows 7", "1.5", "nan", '"'])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_odd_words(read, header, word, place):
    rows = [("cat", [1, 2]), ("dog", [3, 4])]
    rows.insert(place, (word, [0.5, -1]))
    assert read(header + "".join(f"{word} {x} {y}\n" for word, (x, y) in rows)) == rows


@pytest.mark.parametrize(
    "content",
    [
        "a 1 2 \nb 3 4 \n",
        "\ufeff2 2\r\na 1 2\r\n\r\nb 3 4",
        "a\t1 2\nb\t3\t4\n",
        "a  1  2\n b 3.0e0 +4\n",
        "a 1 2\nb 3 4\n".encode("utf-16"),
    ],
)
def test_ways_to_write_the_same_file(read, content):
    assert read(content) == [("a", [1, 2]), ("b", [3, 4])]


def test_limit_and_later_words(read):
    content = "5 1\na 1\nb 2\nNew 3\nNew York 4\ne 5\n"
    assert read(content, 2) == [("a", [1]), ("b", [2])]
    assert read(content, 1, ["e", "New York", "absent"]) == [("a", [1]), ("New York", [4]), ("e", [5])]


def test_limit_and_later_words_in_binary(read):
    assert read(binary(b"a", b"b", b"c", b"d"), 1, ["c"]) == [("a", approx([0.1, 0.1])), ("c", approx([2.1, 0.1]))]
    assert len(read(binary(b"a", b"b", b"c")[:-3], 2)) == 2


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("content", [binary(b"a", b"caf\xc3", b"c"), b"a .1 .1\ncaf\xc3 1.1 .1\nc 2.1 .1\n"])
def test_an_undecodable_word_is_named_and_later_rows_stay_aligned(read, caplog, content, skip):
    rows = [(word, approx([row + 0.1, 0.1])) for row, word in enumerate(["a", "caf\ufffd", "c"])]
    assert read(content, None, (), "utf-8", skip) == rows[:: 1 + skip]
    assert "decoded: 1, first entry 2, 'caf" in caplog.text


def test_binary_whose_first_bytes_spell_a_number_and_a_line_end(read):
    vector = b"5\n\x80\x3e" * 3
    assert read(b"1 3\na " + vector + b"\n") == [("a", np.frombuffer(vector, "<f4").tolist())]


def test_a_repeated_word_keeps_its_first_vector_and_is_reported(read, caplog):
    assert read("a 1\na 2\nb 3\n") == [("a", [1]), ("b", [3])]
    assert "repeat" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no vectors"),
        ("Just some prose.\n", "not a text file of vectors"),
        ("a 1 2\nb 3 4\nc 5", "line 3: expected 2 numbers, found 1"),
        ("a 1 2\nb 3 4\nc 0.5 6 7\n", "line 3: expected 2 numbers, found 3"),
        ("a 1 2\nb 3 4\nc 5 x\n", "line 3: .* finite numbers"),
        ("a 1 2\nb nan 4\n", "line 2: .* finite numbers"),
        ("3 2\na 1 2\nb 3 4\n", "promises 3 words, but the file has 2"),
        (binary(b"a", b"b")[:-3], "entry 2 is cut short"),
        (binary(b"a", b"b", promised=10**12), "entry 3 is cut short"),
        (binary(b"a", b"b", promised=1), "more follows"),
        (binary(b"a", b"New York City"), "does a word hold a space"),
        (b"1 1\na " + np.float32("nan").tobytes(), "'a' holds something other than finite"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "whole fastText model"),
        ("2 3\na 1 2\nb 3 4\n", "line 1: the header gives 3"),
    ],
)
def test_bad_files(read, content, message):
    with pytest.raises(InputError, match=rf"vectors\.txt.*{message}"):
        read(content)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_here_and_on_the_hub(tmp_path, monkeypatch, kind):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/README").write_text("Two words")
    (tmp_path / "in/wiki.vec").write_text("2 1\né 1 \nb 2 \n", "utf-8")
    assert load_vectors(shutil.make_archive(tmp_path / "one", kind, tmp_path / "in")).words == ["é", "b"]
    (tmp_path / "in/2d.bin").write_bytes(b"1 2\nc " + torch.ones(2).numpy().tobytes())
    archive = shutil.make_archive(tmp_path / "two", kind, tmp_path / "in")
    with pytest.raises(InputError, match=r"several files.*2d\.bin, wiki\.vec"):
        load_vectors(archive)
    with pytest.raises(InputError, match="has no file 3d"):
        load_vectors(f"{archive}/3d.bin")

    asked, name = [], Path(archive).name
    monkeypatch.setattr(
        vector_files, "hf_hub_download", lambda *args, **more: asked.append((*args, *more.values())) or archive
    )
    for source in (archive, f"ida/glove/{name}", f"hf://datasets/ida/glove@v1/en/{name}"):
        model = load_vectors(f"{source}/2d.bin")
        assert (model.words, model.vectors.tolist(), model.config.origin["file"]) == (["c"], [[1, 1]], "2d.bin")
    assert asked == [("ida/glove", name, None, None), ("ida/glove", f"en/{name}", "dataset", "v1")]

    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:60])
    with pytest.raises(InputError, match="cannot be unpacked"):
        load_vectors(archive)


def test_a_file_and_its_saved_model_load_alike(tmp_path):
    (tmp_path / "glove.txt").write_text("a 1 2\nb 3 4\nc 5 6\n")
    load_vectors(tmp_path / "glove.txt").save_pretrained(tmp_path / "model")
    for name in ("glove.txt", "model"):
        model = load_vectors(str(tmp_path / name), 1, {"c"})
        assert (model.words, model.vectors.tolist()) == (["a", "c"], [[1, 2], [5, 6]])
        assert model.config.origin == {"method": "import", "file": "glove.txt"}


def test_a_truncated_model_keeps_its_rows_together(tmp_path):
    whole = SkipGramModel.from_vectors(
        list("abcde"), torch.randn(5, 3), context_vectors=torch.randn(5, 3), counts=torch.arange(5, 0, -1)
    )
    whole.save_pretrained(tmp_path)
    truncated = load_vectors(tmp_path, 2, whole.words[-1:])
    for name in ("embeddings.weight", "context_embeddings.weight", "counts"):
        assert torch.equal(truncated.state_dict()[name], whole.state_dict()[name][[0, 1, -1]])


def test_only_what_could_be_a_hub_id_is_asked_of_the_hub(tmp_path, monkeypatch):
    asked = []

    def refuse(name):
        asked.append(name)
        raise InputError("no such file or folder")

    monkeypatch.setattr("hf_lstmcrf.vectors.vector_files.model_type_of", refuse)
    monkeypatch.chdir(tmp_path)
    for name in ("glove", "data/glove.txt", "./data/glove", str(tmp_path / "absent"), "ida/vectors"):
        with pytest.raises(InputError, match=r"no such file or folder[^\n]*\Z"):
            load_vectors(name)
    assert asked == ["ida/vectors"]
    with pytest.raises(InputError, match="no model in it"):
        load_vectors(tmp_path)


def test_an_unknown_encoding_for_a_binary_file_is_refused(read):
    with pytest.raises(InputError, match="cannot be read as klingon"):
        read(binary(b"a"), None, (), "klingon")
