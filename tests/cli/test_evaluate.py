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


def test_a_missing_split_is_refused(trained_folder, capsys):
    assert main(["evaluate", str(trained_folder), "--split", "extra", "sample"]) == 1
    assert "--split can name train, validation, test" in capsys.readouterr().err


def test_a_models_tags_are_well_formed_for_strict_mode(trained_folder, capsys):
    scores = []
    for options in ([], ["--strict"]):
        assert main(["evaluate", str(trained_folder), "sample", "--json", *options]) == 0
        scores.append(json.loads(capsys.readouterr().out))
    assert scores[0]["entities"] == scores[1]["entities"] and scores[1]["mode"] == "strict"


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Score files, whose lines are given with commas between, and return the scores or the error."""
    monkeypatch.chdir(tmp_path)

    def run(predicted, gold, *options):
        files = {"predicted": predicted} | ({"gold": gold} if gold else {})
        for name, lines in files.items():
            (tmp_path / name).write_text(lines.replace(",", "\n"))
        status = main(["evaluate", *files, "--json", *options])
        output = capsys.readouterr()
        return output.err.splitlines()[-1] if status else json.loads(output.out)

    return run


GOLD = "Ida B-PER,Berg I-PER,ran O,,Riga B-LOC"


@pytest.mark.parametrize(
    ("predicted", "gold", "options"),
    [
        ("Ida B-PER,Berg L-PER,ran O,,Riga O", GOLD, []),
        ("Ida PER,Berg PER,ran O,,Riga O", GOLD, []),
        ("Ida B-PER,Berg I-PER,ran O,,Riga O", "Ida PER,Berg PER,ran O,,Riga LOC", []),
        ("Ida I-PER,Berg I-PER,ran O,,Riga O", GOLD, ["--predicted-scheme", "IOB1"]),
        ("Ida B-PER B-PER,Berg I-PER I-PER,ran O O,,Riga B-LOC O", GOLD, []),
        ("Ida B-PER 0.9,Berg I-PER 0.8,ran O 0.7,,Riga O 0.6", GOLD, []),
        ("Ida NNP B-PER B-PER,Berg NNP I-PER E-PER,ran VBD O O,,Riga NNP B-LOC O", None, []),
        ("Ida B-PER B-PER,Berg I-PER I-PER,ran O O,,Riga O B-LOC", None, ["--tag-column=3", "--predicted-column=2"]),
    ],
)
def test_another_tools_predictions_are_scored(evaluate, predicted, gold, options):
    for mode in ([], ["--strict"]):
        scores = evaluate(predicted, gold, *options, *mode)
        assert (scores["precision"], scores["recall"]) == (1, 0.5)


def test_ill_formed_runs_reach_strict_mode(evaluate, capsys):
    both = "New B-LOC I-LOC,York I-LOC I-LOC"
    assert (evaluate(both, None)["f1"], evaluate(both, None, "--strict")["f1"]) == (1, 0)
    assert main(["evaluate", "predicted", "--strict"]) == 0
    assert "strict mode (gold as IOB2, predictions as IOB2)" in capsys.readouterr().out


@pytest.mark.parametrize("with_gold", [False, True])
@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl"])
@pytest.mark.parametrize("titles", ["tag pred", "ner_tags predictions", "gold pred", "gold mine", "tag mine"])
def test_column_names_tell_predictions_from_gold(tmp_path, capsys, titles, form, with_gold):
    gold, predicted = titles.split()
    columns = {"tokens": ["Ida", "Riga"], predicted: ["B-PER", "O"], "pos": ["N", "N"], gold: ["B-PER", "B-LOC"]}
    rows = [columns, *zip(*columns.values(), strict=True)]
    table = "\n".join(map(("," if form == "csv" else "\t").join, rows))
    (tmp_path / "both").write_text(json.dumps(columns) if form == "jsonl" else table)
    (tmp_path / "gold").write_text("Ida B-PER\nRiga B-LOC\n")
    command = ["evaluate", "--json", str(tmp_path / "both"), *[str(tmp_path / "gold")] * with_gold]
    if titles == "tag mine":
        assert main(command) == 1
        assert "choose one with --predicted-column" in capsys.readouterr().err
        command += ["--predicted-column", "mine"]
    assert main(command) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["precision"], scores["recall"]) == (1, 0.5)


def test_plain_predictions_get_accuracy(evaluate):
    scores = evaluate("I O O,saw V O,it O O,go V V,by V O", None)
    assert (scores["mode"], scores["accuracy"]) == ("plain", 0.6)


@pytest.mark.parametrize(
    ("predicted", "gold", "cause"),
    [
        ("Ida O,ran O,,Riga O", GOLD, "predicted:2: the predictions have 'ran', where gold:2 has 'Berg'"),
        ("Ida O,Berg O,ran O,Riga O", GOLD, "predicted:4: the predictions have 'Riga', where gold:3 has the end of"),
        ("Ida O,Berg O,ran O", GOLD, "predicted:3: the predictions have no more sentences, where gold:5 has 'Riga'"),
        (GOLD + ",,Hi O", GOLD, "predicted:7: the predictions have 'Hi', where gold has no more sentences"),
        ("Ida N,Berg N,ran V,,Riga N", GOLD, "the predicted tags are plain, but the gold tags IOB2"),
        (GOLD, "Ida N,Berg N,ran V,,Riga N", "--predicted-column"),
        ("Ida B-PER O,Riga B-LOC B-ORG", "Ida B-PER O,Riga B-LOC B-ORG", "choose one with --predicted-column"),
        (GOLD, None, "needs three columns"),
    ],
)
def test_predictions_that_do_not_line_up_are_refused(evaluate, predicted, gold, cause):
    assert cause in evaluate(predicted, gold)


def test_a_recall_bias_that_is_not_finite_is_refused(trained_folder, capsys):
    assert main(["evaluate", str(trained_folder), "sample", "--recall-bias", "nan"]) == 1
    assert "finite" in capsys.readouterr().err
