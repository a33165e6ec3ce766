import pytest

from hf_lstmcrf import load_tagged
from hf_lstmcrf.tagging.column_stream import ColumnStream, is_column_file

UD = "\t_\tX\t_\t_\t0\t_\t_\t"


def stream(content, column=None, step=1000):
    """Return the sentences, and the file with each word in capitals as its tag."""
    lines, columns = content.splitlines(), ColumnStream("in", column, "new")
    found = [sentence for at in range(0, len(lines), step) for sentence in columns.add(lines[at : at + step])]
    found += columns.close()
    written = "".join(write(list(map(str.upper, words))) for words, write, _ in found)
    return [words for words, *_ in found if words], written


@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", ""),
        ("a\nNew York\n#\nb\n\n\nc", "a\tA\nNew York\tNEW YORK\n#\t#\nb\tB\n\n\nc\tC\n"),
        ("#oslo\tB-LOC\n", "#oslo\tB-LOC\t#OSLO\n"),
        ("# a remark\n# id = 1\na  O\n# O\n#b O\n", "# a remark\n# id = 1\na  O A\n# O #\n#b O #B\n"),
        ("-DOCSTART- O\na O\n", "-DOCSTART- O O\na O A\n"),
        ("#\turl\tdate\n1\ta\tO\n2\t#\tO\n", "#\turl\tdate\n1\ta\tO\tA\n2\t#\tO\t#\n"),
        ("tag\tword\nO\tNew York\n", "tag\tword\tnew\nO\tNew York\tNEW YORK\n"),
        (f"1-2\tab{UD}_\n1\ta{UD}_\n2\tb{UD}k=_\n", f"1-2\tab{UD}_\n1\ta{UD}new=A\n2\tb{UD}k=_|new=B\n"),
    ],
)
def test_lines_come_back_with_a_tag(content, expected, step):
    assert stream(content, step=step)[1] == expected


def test_tags_may_come_first():
    content = "B-PER\tIda\nO\tflew\nO\tto\nO\tthe\nO\tsea\n"
    assert is_column_file("in", content.splitlines()) and stream(content)[0] == [["Ida", "flew", "to", "the", "sea"]]


def test_the_column_can_be_chosen():
    assert stream("a x\nb y\n", "-1")[0] == [["x", "y"]]


@pytest.mark.parametrize(
    "name", ["en_ewt-ud-dev.iob2", "en_ewt-ud-dev.conllu", "germeval-dev.txt", "wikigold.conll.txt"]
)
def test_the_words_are_those_that_training_reads(shared_data, name):
    path = shared_data / "formats" / name
    (split,) = load_tagged(str(path)).values()
    assert is_column_file(name, path.read_text("utf-8").split("\n"))
    assert stream(path.read_text("utf-8"))[0] == split[:]["tokens"]


@pytest.mark.parametrize(
    "content",
    [
        "Plan B-52",
        "I am\nB side",
        "O Canada\nO Holy",
        "1\tHello there\n2\tGood day",
        "Riga\nOslo\n" * 20,
        "a b c\n\n" * 30,
    ],
)
def test_short_lines_are_not_taken_for_columns(content):
    assert not is_column_file("in", content.splitlines())


@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize(
    "content",
    [
        "word gold\nIda B-PER\nran O\n\nBo B-PER\n",
        "Token\tBIO\nIda\tB-PER\n\nToken\tBIO\nran\tO\n",
        f"1-2\tal{UD}_\t_\n1\ta{UD}_\tO\n2\tel{UD}_\tB-LOC\n2.1\tx{UD}_\t_\n",
        "# global.columns = LEMMA ID FORM OUR:NE\n_\t1-2\tal\t_\nto\t1\ta\tO\nthe\t2\tel\tB-LOC\n",
        "# part B\nIda B-PER\n# O\n# a comment here\n#Oslo B-LOC\n",
        "s1_1\tIda\tB-PER\t0.9\ns1_2\tran\tO\t0.8\n",
        '"Ida" "B-PER"\n"ran" "O"\n',
        "Ida\tB-PER\nran\tO\n\nfar\t\tO\nBo B-PER\n",
    ],
)
def test_tagging_and_training_read_the_same_words(tmp_path, content, step):
    (tmp_path / "a").write_text(content)
    sentences, written = stream(content, step=step)
    assert sentences == load_tagged(tmp_path / "a")["train"][:]["tokens"]
    assert all(new.startswith(old) for old, new in zip(content.splitlines(), written.splitlines(), strict=True))


def test_conllu_plus_gains_a_declared_column():
    written = stream("# global.columns = ID FORM\n1-2\tal\n1\ta\n2\tel\n")[1]
    assert written == "# global.columns = ID FORM new\n1-2\tal\t_\n1\ta\tA\n2\tel\tEL\n"
