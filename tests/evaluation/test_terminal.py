from hf_lstmcrf.evaluation.scores import score_tags
from hf_lstmcrf.evaluation.terminal import print_scores


def printed_rows(capsys, gold, predicted):
    print_scores(score_tags([gold], [predicted]))
    return [line.split() for line in capsys.readouterr().out.splitlines()]


def test_names_are_printed_whole_and_as_text(capsys):
    kind = "[red]:smile:" + "x" * 200
    rows = printed_rows(capsys, [f"B-{kind}", f"B-{kind}"], [f"B-{kind}", "O"])
    assert ["100.00", "50.00", "66.67", "50.00"] in rows
    assert [kind, "100.00", "50.00", "66.67", "2"] in rows
    assert [f"B-{kind}", "1", "1"] in rows


def test_many_tags_get_a_list_of_confusions(capsys):
    tags = [f"T{number}" for number in range(50)]
    rows = printed_rows(capsys, [*tags, "T1", "T1"], [*tags, "T2", "T2"])
    assert ["T1", "T2", "2"] in rows
    assert {row[0] for row in rows if row} >= set(tags)
    assert max(map(len, rows)) < 15
