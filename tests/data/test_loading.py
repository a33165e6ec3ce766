import datasets
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.data.plain_text import TextReader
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
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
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


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stand in for the Hub with local folders. Return a function that gives the folder of a repository's revision."""
    load_dataset = datasets.load_dataset

    def folder(repo_id, revision=None, **_):
        return tmp_path / "hub" / repo_id / (revision or "main").replace("/", "-")

    def list_repo_files(repo_id, *, repo_type, revision):
        root = folder(repo_id, revision)
        return [file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file()]

    def load(repo_id, config=None, *, revision, **options):
        if not (root := folder(repo_id, revision)).exists():
            raise FileNotFoundError(f"{repo_id} does not exist")
        if list(root.glob("*.py")):
            raise RuntimeError("Dataset scripts are no longer supported")
        return load_dataset(str(root), config, cache_dir=str(tmp_path / "cache"), **options)

    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets, "load_dataset", load)
    monkeypatch.setattr("huggingface_hub.list_repo_files", list_repo_files)
    monkeypatch.setattr("huggingface_hub.snapshot_download", folder)
    monkeypatch.chdir(tmp_path)
    return folder


def as_dicts(splits):
    return {name: split.to_dict() for name, split in splits.items()}


@pytest.mark.parametrize(("source", "repo_id"), [("conll2003", "tomaarsen/conll2003"), ("ida/names", "ida/names")])
def test_a_hub_data_set(conll, hub, source, repo_id):
    for split in ("train", "validation", "test"):
        conll.to_parquet(hub(repo_id) / "data" / f"{split}-00000-of-00001.parquet")
    assert as_dicts(load_tagged(source)) == dict.fromkeys(["train", "validation", "test"], EXPECTED)
    with pytest.raises(InputError, match="ida/missing: no such file or folder, and from the Hub"):
        load_tagged("ida/missing")


def test_a_revision_can_be_named(conll, hub):
    conll.to_parquet(hub("ida/names", "v1") / "train.parquet")
    conll.select([0]).to_parquet(hub("ida/names") / "train.parquet")
    assert len(load_tagged("ida/names", revision="v1")["train"]) == 2
    assert [chunk.items for chunk in TextReader().read("ida/names@v1")] == EXPECTED["tokens"]


def test_a_loading_script_gives_way_to_the_parquet_export(conll, hub, caplog):
    for revision in ("main", "v1"):
        write_files(hub("ida/names", revision), ["names.py"])
    with pytest.raises(InputError, match="no Parquet export"):
        load_tagged("ida/names")
    export = hub("ida/names", "refs/convert/parquet")
    for split in ("train", "test"):
        conll.to_parquet(export / "en" / split / "0000.parquet")
    assert as_dicts(load_tagged("ida/names")) == {"train": EXPECTED, "test": EXPECTED}
    assert "refs/convert/parquet" in caplog.text
    assert [chunk.items for chunk in TextReader().read("ida/names")] == EXPECTED["tokens"]
    with pytest.raises(InputError, match="revision v1 has a loading script"):
        load_tagged("ida/names", revision="v1")

    conll.select([0]).to_parquet(export / "de" / "train" / "0000.parquet")
    with pytest.raises(InputError, match="--dataset-config must name one of de, en"):
        load_tagged("ida/names")
    assert len(load_tagged("ida/names", dataset_config="de", revision="refs/convert/parquet")["train"]) == 1


@pytest.mark.parametrize("suffix", ["conll", "txt", "tsv"])
def test_a_repository_of_raw_files_is_read_like_a_folder(hub, suffix):
    write_files(hub("ida/names"), [f"data/train.{suffix}", f"data/dev.{suffix}", "README.md", "labels.json"])
    assert as_dicts(load_tagged("ida/names")) == {
        "train": {"tokens": [[f"data/train.{suffix}"]], "tags": [["O"]]},
        "validation": {"tokens": [[f"data/dev.{suffix}"]], "tags": [["O"]]},
    }


def test_the_splits_of_a_data_set_can_be_named(conll, caplog):
    data = DatasetDict(train_en=conll, train_de=conll.select([0]), val_en=conll.select([1]), val_de=conll)
    assert list(load_tagged(data)) == list(data)
    assert "--splits train=train_en" in caplog.text
    splits = load_tagged(data, splits={"train": ["train_en", "train_de"], "dev": "val_en"})
    assert {name: len(split) for name, split in splits.items()} == {"train": 3, "validation": 1}
    with pytest.raises(InputError, match="has no split train_fr; --splits can name train_en, train_de"):
        load_tagged(data, splits={"train": "train_fr"})
    with pytest.raises(InputError, match="not trian=train_en"):
        load_tagged(data, splits={"trian": "train_en"})


@pytest.mark.parametrize("label", [-1, None])
def test_a_test_split_with_withheld_labels_is_left_out(conll, tmp_path, caplog, label):
    withheld = Dataset.from_dict(conll.to_dict() | {"ner_tags": [[label, label]] * 2}, conll.features)
    assert list(load_tagged(DatasetDict(train=conll, test=withheld))) == ["train"]
    assert "data set[test]: has no tags" in caplog.text
    for name, split in {"train": conll, "test-0": withheld, "test-1": withheld}.items():
        split.to_parquet(tmp_path / f"{name}.parquet")
    assert list(load_tagged(tmp_path)) == ["train"]
    if label:
        with pytest.raises(InputError, match="unlabelled"):
            load_tagged(withheld)


def test_python_callers_see_what_was_chosen_changed_and_left_out(tmp_path, caplog):
    (tmp_path / "train.txt").write_text("Ida B-NP b-per\nran B-VP ?\nfar O O\n")
    (tmp_path / "extra.txt").write_text("Bo B-PER\n")
    load_tagged(tmp_path)
    warnings = " ".join(record.message for record in caplog.records if record.levelname == "WARNING")
    for note in ("not read", "the tags are column 3", "b-per as B-per", "unknown tag"):
        assert note in warnings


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


@pytest.mark.parametrize(
    "content", ["Ida\nran\n", "Ida _\nran _\n", "Ida -1\nran -1\n", '{"tokens": ["Ida", "ran"]}' * 2]
)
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


def test_a_changed_file_is_read_again(tmp_path):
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
        ("formats/fashion_brands_eval.jsonl", [(1465, 23114, 238)]),
    ],
)
def test_real_corpora_give_their_known_counts(shared_data, source, counts):
    splits = [split.to_dict()["tags"] for split in load_tagged(shared_data / source).values()]
    assert [(len(s), sum(map(len, s)), sum(tag[0] == "B" for tags in s for tag in tags)) for s in splits] == counts
