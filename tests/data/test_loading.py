import datasets
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.messages import InputError

NAMES = ["O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC", "B-MISC", "I-MISC"]
EXPECTED = {
    "tokens": [["Ida", "Berg"], ["in", "Riga"]],
    "tags": [["B-PER", "I-PER"], ["O", "B-LOC"]],
    "document_id": [0, 1],
}


@pytest.fixture
def conll():
    """Two sentences in the schema of CoNLL-2003 on the Hub."""
    columns = {
        "id": (Value("string"), ["0", "1"]),
        "document_id": (Value("int32"), [7, 8]),
        "tokens": (List(Value("string")), EXPECTED["tokens"]),
        "pos_tags": (List(ClassLabel(names=["IN", "NNP"])), [[1, 1], [0, 1]]),
        "ner_tags": (List(ClassLabel(names=NAMES)), [[1, 2], [0, 5]]),
    }
    features = Features({name: feature for name, (feature, _) in columns.items()})
    return Dataset.from_dict({name: values for name, (_, values) in columns.items()}, features)


def write_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"{name} O\n")


def test_datasets_in_memory(conll):
    assert load_tagged(conll)["train"].to_dict() == EXPECTED
    assert load_tagged(conll.with_format("numpy").select([1]))["train"]["tokens"] == [["in", "Riga"]]
    assert load_tagged(conll, tag_column="pos_tags")["train"]["tags"] == [["NNP", "NNP"], ["IN", "NNP"]]
    assert list(load_tagged(DatasetDict(train=conll, dev=conll, extra=conll))) == ["train", "validation", "extra"]
    assert load_tagged(load_tagged(conll))["train"].to_dict() == EXPECTED


def test_parquet_files_shards_and_saved_folders(conll, tmp_path):
    for name in ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"):
        conll.to_parquet(tmp_path / "copy" / "data" / f"{name}.parquet")
    splits = load_tagged(tmp_path / "copy")
    assert splits["test"].to_dict() == EXPECTED
    assert splits["train"]["document_id"] == [0, 1, 2, 3]
    DatasetDict(test=conll).save_to_disk(tmp_path / "saved")
    assert load_tagged(tmp_path / "saved")["test"].to_dict() == EXPECTED
    (tmp_path / "bad.parquet").write_text("Ida B-PER")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        load_tagged(tmp_path / "bad.parquet")


@pytest.mark.parametrize(("source", "repository"), [("conll2003", "tomaarsen/conll2003"), ("ida/names", "ida/names")])
def test_the_hub_through_a_local_repository(conll, tmp_path, monkeypatch, source, repository):
    for split in ("train", "validation", "test"):
        conll.to_parquet(tmp_path / "hub" / repository / "data" / f"{split}-00000-of-00001.parquet")
    load_dataset = datasets.load_dataset
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(
        datasets,
        "load_dataset",
        lambda path, name: load_dataset(str(tmp_path / "hub" / path), name, cache_dir=str(tmp_path / "cache")),
    )
    monkeypatch.chdir(tmp_path)
    splits = load_tagged(source)
    assert {name: split.to_dict() for name, split in splits.items()} == dict.fromkeys(splits, EXPECTED)
    assert list(splits) == ["train", "validation", "test"]
    with pytest.raises(InputError, match="ida/missing: no such file or folder, and from the Hub"):
        load_tagged("ida/missing")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"tokens": [["a"], ["a", "b"]], "tags": [["O"], ["O"]]}, "row 1: 2 words but 1 tags"),
        ({"tokens": [["a", None]], "tags": [["O", "O"]]}, "row 0: a value of 'tokens' is missing"),
        ({"tokens": [["a"]], "tags": [[0]]}, "bare numbers"),
        ({"tokens": [["a"]], "x": [["N"]], "y": [["V"]]}, "could hold the tags: x .*, y .*--tag-column"),
        ({"text": ["a"], "label": [0]}, "needs columns with lists of words"),
        ({"tokens": [], "tags": []}, "holds no tagged words"),
    ],
)
def test_bad_tables(columns, message):
    with pytest.raises(InputError, match=message):
        load_tagged(Dataset.from_dict(columns))


@pytest.mark.parametrize(
    "names",
    [
        ["eng.train", "eng.testa", "eng.testb"],
        ["wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"],
        ["Train.TSV", "devel.tsv", "test.tsv", "train_dev.tsv", "README-train.md", "train.py", "._train", "latest.txt"],
        ["NERtrain.txt", "nerDev.txt", "NERTest.txt", "cached_train_bert_128"],
        ["ud-train.conllu", "ud-dev.conllu", "ud-test.conllu", "ud-train.txt"],
        ["train/a.txt", "valid/a.txt", "test/a.txt"],
    ],
)
def test_splits_are_found_by_their_usual_names(tmp_path, names):
    write_files(tmp_path, names)
    found = {name: split[0]["tokens"][0] for name, split in load_tagged(tmp_path).items()}
    assert found == dict(zip(["train", "validation", "test"], names, strict=False))


@pytest.mark.parametrize(
    ("names", "source", "message"),
    [
        (["train.txt", "train.bio"], "", "several files could be the train split"),
        (["a.txt", "b.txt"], "", "no file here is named like a split"),
        ([], "missing.txt", "no such file or folder"),
    ],
)
def test_bad_sources(tmp_path, names, source, message):
    write_files(tmp_path, names)
    with pytest.raises(InputError, match=message):
        load_tagged(str(tmp_path / source))


def test_splits_never_take_their_tags_from_different_layers(tmp_path):
    (tmp_path / "train").write_text("Ida B-PER O\nran O O\n")
    (tmp_path / "test").write_text("Ida O B-PER\nran O O\n")
    with pytest.raises(InputError, match="--tag-column"):
        load_tagged(tmp_path)
    assert load_tagged(tmp_path, tag_column=2)["test"]["tags"] == [["O", "O"]]


@pytest.mark.parametrize("content", ["Ida\nran\n", "Ida _\nran _\n", '{"tokens": ["Ida", "ran"]}' * 2])
def test_only_the_test_split_may_lack_tags(tmp_path, caplog, content):
    (tmp_path / "train.txt").write_text("Ida B-PER\n")
    (tmp_path / "test.txt").write_text(content)
    assert list(load_tagged(tmp_path)) == ["train"]
    assert "test.txt: has no tags" in caplog.text
    (tmp_path / "test.txt").rename(tmp_path / "dev.txt")
    with pytest.raises(InputError, match=r"dev\.txt"):
        load_tagged(tmp_path)


@pytest.mark.parametrize("name", ["a.zst", "a.lz4", "a.tar.gz"])
def test_what_must_be_unpacked_says_so(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="unpack"):
        load_tagged(tmp_path / name)


def test_a_changed_file_is_read_anew(tmp_path):
    for word in ("one", "two"):
        (tmp_path / "a").write_text(f"{word} O\n")
        assert load_tagged(tmp_path / "a")["train"].map(lambda row: row)["tokens"] == [[word]]


def test_the_sample_has_three_splits():
    assert list(load_tagged("sample")) == ["train", "validation", "test"]


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("conll2003", [(14041, 203621, 23499), (3250, 51362, 5942), (3453, 46435, 5648)]),
        ("wnut17", [(3394, 62730, 1975), (1009, 15733, 836), (1287, 23394, 1079)]),
        ("formats/wikigold.conll.txt", [(1696, 39007, 3558)]),
        ("formats/germeval-dev.txt", [(2200, 41653, 2674)]),
        ("formats/en_ewt-ud-dev.iob2", [(2001, 25149, 966)]),
        ("formats/en_ewt-ud-dev.conllu", [(2001, 25147, 0)]),
        ("formats/fashion_brands_eval.jsonl", [(500, 23114, 238)]),
    ],
)
def test_real_corpora_give_their_known_counts(shared_data, source, counts):
    splits = [split.to_dict()["tags"] for split in load_tagged(shared_data / source).values()]
    assert [(len(s), sum(map(len, s)), sum(tag[0] == "B" for tags in s for tag in tags)) for s in splits] == counts
