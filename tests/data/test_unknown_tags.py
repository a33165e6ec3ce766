import json

import pytest
from datasets import ClassLabel, Dataset, Features, List, Value

from hf_lstmcrf import load_tagged
from hf_lstmcrf.cli.main import main
from hf_lstmcrf.data.labels import label_names
from hf_lstmcrf.messages import InputError

WORDS, TAGS = ["Ida", "van", "Berg", "ran", "?"], ["B-PER", None, "I-PER", "O", None]
MARKED = [tag or "?" for tag in TAGS]


@pytest.fixture
def load(tmp_path):
    def run(content, **options):
        (tmp_path / "data").write_text(content)
        return load_tagged(tmp_path / "data", **options)["train"]

    return run


def lines(layout, tags=MARKED):
    return "".join(layout.format(n=n + 1, word=WORDS[n % 5], tag=tag) + "\n" for n, tag in enumerate(tags))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines("{word} {tag}"), {}),
        (lines("{word}\tNN\tB-NP\t{tag}"), {}),
        ("sentence_id,word,tag\n" + lines("1,{word},{tag}"), {}),
        (f"text,tags\n{' '.join(WORDS)},{' '.join(MARKED)}\n", {}),
        (f'tokens,tags\n"{WORDS}","{TAGS}"\n', {}),
        (json.dumps({"tokens": WORDS, "tags": TAGS}), {}),
        (json.dumps({"tokens": WORDS, "tags": [1, None, 2, 0, "?"]}), {"label_names": ["O", "B-PER", "I-PER"]}),
        (lines("{word} {tag}", [1, -100, 2, 0, -100]), {"label_names": ["O", "B-PER", "I-PER"], "unknown_tag": "-100"}),
        (lines("{word} {tag}", [tag or "_" for tag in TAGS]), {"unknown_tag": "_"}),
        (lines("{n}\t{word}\t_\tX\t_\t_\t0\t_\t_\tNE={tag}"), {"tag_column": "NE"}),
    ],
)
def test_every_format_gives_none(load, content, options):
    data = load(content, **options)
    assert data[0] == {"tokens": WORDS, "tags": TAGS}
    assert label_names(data) == ["O", "B-PER", "I-PER"]


def test_a_data_set_of_class_labels():
    features = Features(tokens=List(Value("string")), tags=List(ClassLabel(names=["O", "B-PER", "I-PER"])))
    data = Dataset.from_dict({"tokens": [WORDS], "tags": [[1, None, 2, 0, -1]]}, features)
    assert load_tagged(data, unknown_tag="-1")["train"][0]["tags"] == TAGS


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("? I-A I-A O ? B-A", "None I-A I-A O None B-A"),
        ("? E-A O S-A ? S-A O B-A ?", "None I-A O B-A None B-A O B-A None"),
        ("? L-A O U-A", "None I-A O B-A"),
        ("I-A O ? I-A I-A ? B-A", "B-A O None None I-A None B-A"),
        ("E-A O I-A E-A O ? E-A", "B-A O B-A I-A O None None"),
        ("PER O O ? PER PER", "B-PER O O None None I-PER"),
        ("NOUN ? _", "NOUN ? _"),
        ("O O . O ?", "O O B-. O B-?"),
    ],
)
def test_conversion_claims_only_what_is_known(load, written, expected):
    assert " ".join(map(str, load(lines("{word} {tag}", written.split()))[0]["tags"])) == expected


def test_an_underscore_is_not_guessed(load):
    with pytest.raises(InputError, match=r"data:2: .*--unknown-tag"):
        load("Ida B-PER\nran _\nfar O\n")


def test_inspect_counts_unknown_tags(load, tmp_path, capsys):
    load(lines("{word} {tag}") + "\nRiga B-LOC\n")
    assert main(["inspect", str(tmp_path / "data"), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["train"]
    assert (summary["unknown"], summary["entities"], summary["ill_formed"]) == (2, {"LOC": 1}, [])
