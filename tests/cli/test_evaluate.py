import json
import re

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


@pytest.fixture
def only_places(tmp_path):
    """The sample's test split, labelled for LOC alone, and its tags."""
    rows = load_tagged("sample")["test"][:]
    tags = [[tag if tag.endswith("LOC") else "O" for tag in tags] for tags in rows["tags"]]
    lines = (json.dumps({"tokens": words, "tags": row}) for words, row in zip(rows["tokens"], tags, strict=True))
    (tmp_path / "places.jsonl").write_text("\n".join(lines))
    return str(tmp_path / "places.jsonl"), rows["tokens"], tags


def test_types_scores_only_those_types(trained_folder, only_places, capsys):
    path, sentences, gold = only_places
    predicted = Tagger.from_pretrained(trained_folder).tag_words(sentences)
    expected = f1_score(gold, [[tag if tag.endswith("LOC") else "O" for tag in tags] for tags in predicted])
    for data in (path, "sample"):
        assert main(["evaluate", str(trained_folder), data, "--json", "--types", "loc"]) == 0
        scores = json.loads(capsys.readouterr().out)
        assert scores["f1"] == pytest.approx(expected) and scores["types"] == list(scores["entities"]) == ["LOC"]
        assert set(scores["tags"]) == {"O", "B-LOC", "I-LOC"}
    assert main(["evaluate", str(trained_folder), path, "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["f1"] == pytest.approx(f1_score(gold, predicted)) and "--types" in output.err
    assert main(["evaluate", str(trained_folder), path, "--types", "LOK"]) == 1
    assert "no type 'LOK'" in capsys.readouterr().err


def test_errors_are_written_as_json_lines_and_their_repeats_share_a_row_of_the_report(tmp_path, capsys):
    both, errors, page = tmp_path / "both.txt", tmp_path / "errors.jsonl", tmp_path / "report.html"
    both.write_text("to O O\nNew B-LOC B-ORG\nYork I-LOC I-ORG\n\n" * 3 + "Ida B-PER O\n")
    for _ in range(2):  # an earlier list is replaced
        assert main(["evaluate", str(both), "--errors", str(errors), "--report", str(page)]) == 0
    records = [json.loads(line) for line in errors.read_text().splitlines()]
    assert [(record["kind"], record["location"]) for record in records] == [
        *(("type", f"both.txt:{line}") for line in (2, 6, 10)),
        ("missed", "both.txt:13"),
    ]
    assert records[0]["predicted"] == [{"start": 1, "end": 3, "type": "ORG", "text": "New York"}]
    assert re.findall(r'<tr class="error ([^"]*)"><td>(\d+)', page.read_text()) == [
        ("type-2", "1"),
        ("type-0 type-1", "3"),
    ]
    assert 'id="show-2"> PER' in page.read_text()
    assert main(["evaluate", str(both), "--errors", str(both)]) == 1
    assert "would overwrite" in capsys.readouterr().err
