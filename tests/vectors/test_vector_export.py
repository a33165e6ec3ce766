from pathlib import Path

import numpy as np
import pytest

from hf_lstmcrf.messages import InputError
from hf_lstmcrf.vectors.vector_export import write_vectors
from hf_lstmcrf.vectors.vector_files import read_vectors

WORDS = ["é", ". . .", ".\u00a0.\u00a0.", "New York", "New_York", "", "a\nb", "\u0085", "1.5"]
WRITTEN = ["é", "._._.", ".\u00a0.\u00a0.", "New_York_", "New_York", "_", "a_b", "\u0085", "1.5"]
VECTORS = np.float32(np.random.default_rng(0).normal(size=(len(WORDS), 5)) * [1e-30, 1e-7, 0, 1, 1e20])


@pytest.mark.parametrize("name", ["v.txt", "v.vec.gz", "v.bin", "v.bin.gz", "v.BIN"])
def test_gensim_and_we_load_exactly_what_was_saved(tmp_path, caplog, name):
    assert write_vectors(tmp_path / name, WORDS, VECTORS) == list(tmp_path.iterdir())
    assert "Words with spaces: 4" in caplog.text
    load = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format
    peer = load(str(tmp_path / name), binary=".bin" in name.lower())
    for words, table in ((peer.index_to_key, peer.vectors), read_vectors(tmp_path / name)):
        assert words == WRITTEN
        np.testing.assert_array_equal(table, VECTORS)


@pytest.mark.parametrize("name", ["v.zip", "v.npz", "v.npy.gz", "v.csv"])
def test_text_is_not_written_under_the_name_of_another_format(tmp_path, name):
    with pytest.raises(InputError, match="cannot be written"):
        write_vectors(tmp_path / name, WORDS, VECTORS)


def test_npy_has_its_words_beside_it_and_nothing_is_replaced_unasked(tmp_path):
    (tmp_path / "v.words.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write_vectors(tmp_path / "v.npy", WORDS, VECTORS)
    write_vectors(tmp_path / "v.npy", WORDS, VECTORS, overwrite=True)
    assert (tmp_path / "v.words.txt").read_text("utf-8").split("\n")[:-1] == WRITTEN
    np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), VECTORS)


def test_an_array_never_ends_up_beside_another_exports_words(tmp_path, monkeypatch):
    write_vectors(tmp_path / "v.npy", ["old"], VECTORS[:1])
    earlier, rename = {path: path.read_bytes() for path in tmp_path.iterdir()}, Path.replace

    def fail_for_the_words(source, target):
        if target.name == "v.words.txt":
            raise PermissionError("open in another program")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", fail_for_the_words)
    with pytest.raises(PermissionError):
        write_vectors(tmp_path / "v.npy", WORDS, VECTORS, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_a_file_that_another_run_wrote_meanwhile_is_kept(tmp_path, monkeypatch):
    save = np.save
    monkeypatch.setattr(np, "save", lambda *args: ((tmp_path / "v.words.txt").write_text("theirs"), save(*args)))
    with pytest.raises(FileExistsError):
        write_vectors(tmp_path / "v.npy", WORDS, VECTORS)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"v.words.txt": "theirs"}
