import json

import pytest
from seqeval.metrics import f1_score

from hf_lstmcrf.cli.main import main
from hf_lstmcrf.data.loading import load_tagged
from hf_lstmcrf.tagging.tagger import Tagger


@pytest.mark.parametrize(("options", "split"), [([], "test"), (["--split", "dev"], "validation")])
def test_the_scores_are_those_of_the_taggers_output(trained_folder, capsys, options, split):
    assert main(["evaluate", str(trained_folder), "sample", "--json", *options]) == 0
    output = capsys.readouterr()
    data = load_tagged("sample")[split].to_dict()
    expected = f1_score(data["tags"], Tagger.from_pretrained(trained_folder).tag_words(data["tokens"]))
    assert json.loads(output.out)["f1"] == pytest.approx(expected)
    assert expected > 0
    assert f"the {split} split" in output.err


def test_a_type_that_the_model_lacks_counts_as_missed(trained_folder, tmp_path, capsys):
    (tmp_path / "data").write_text("Aspirin B-DRUG\nhelps O\n")
    assert main(["evaluate", str(trained_folder), str(tmp_path / "data")]) == 0
    output = capsys.readouterr()
    assert ["DRUG", "0.00", "0.00", "0.00", "1"] in [line.split() for line in output.out.splitlines()]
    assert "B-DRUG" in output.err


def test_a_missing_split_is_refused_before_the_model_loads(capsys):
    assert main(["evaluate", "no-model", "sample", "--split", "extra"]) == 1
    assert "--split can name train, validation, test" in capsys.readouterr().err
