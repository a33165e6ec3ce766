import random
import shutil

import pytest
import torch

from hf_lstmcrf import InputError, SkipGramModel, score_vectors

WORDS = [*"aBcdefghijklbA"]
MODEL = SkipGramModel.from_vectors(WORDS, torch.randn(len(WORDS), 4, generator=torch.Generator().manual_seed(0)))


@pytest.fixture
def score(tmp_path):
    def score(text):
        (tmp_path / "file.txt").write_text(text, "utf-8")
        return score_vectors(MODEL, [tmp_path / "file.txt"])

    return score


@pytest.mark.parametrize("limit", [10, 100])
def test_scores_are_gensims(tmp_path, limit):
    peer, rng = pytest.importorskip("gensim.models").KeyedVectors(4), random.Random(0)
    peer.add_vectors(WORDS, MODEL.vectors.numpy())
    pool = "AbcdeFghijklz"
    pairs = ["\t".join([*sorted(rng.sample(pool, 2), key=str.upper), str(rng.randrange(9))]) for _ in range(60)]
    (tmp_path / "pairs").write_text("\n".join(pairs))
    lines = [" ".join(rng.sample(pool, 4)) if line % 200 else f": part{line}" for line in range(600)]
    (tmp_path / "questions").write_text("\n".join(lines))
    (similarity,), (analogies,) = score_vectors(MODEL, [tmp_path], limit).values()

    _, spearman, unknown = peer.evaluate_word_pairs(tmp_path / "pairs", restrict_vocab=limit)
    assert similarity["spearman"] == pytest.approx(spearman.statistic)
    assert (similarity["covered"], similarity["total"]) == (round(60 * (1 - unknown / 100)), 60)
    accuracy, sections = peer.evaluate_word_analogies(tmp_path / "questions", restrict_vocab=limit)
    assert analogies["accuracy"] == accuracy > 0
    assert [(name, row["correct"], row["covered"]) for name, row in analogies["sections"].items()] == [
        (row["section"], len(row["correct"]), len(row["correct"] + row["incorrect"])) for row in sections[:-1]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa,b,1.5\r\nc, d, 3\r\n\r\ne,f,2\r\n,,\r\n",
        'Word 1,Word 2,Human (mean),1\n"a","b","1.5",7\nc,d,3,7\ne,f,2,7',
        "word1\tword2\tPOS\tSimLex999\na\tb\tN\t1.5\nc\td\tV\t3\ne\tf\tA\t2\n",
        "# A comment\n# Word 1\tWord 2\tScore\na\tb\t1.5\nc\td\t3\ne\tf\t2\n",
        "a;b;1,5\nc;d;3\ne;f;2,0\n",
        ",a,,b,1.5\n,c,,d,3\n,e,,f,2\n",
        ",word1,word2,similarity\n0,a,b,1.5\n1,c,d,3\n2,e,f,2\n",
        "\tword1\tword2\tsimilarity\n0\ta\tb\t1.5\n1\tc\td\t3\n2\te\tf\t2\n",
        "a b 1.5\nc  d 3\ne f 2\n",
    ],
)
def test_ways_to_write_the_same_pairs(score, text):
    expected = score("a\tb\t1.5\nc\td\t3\ne\tf\t2\n")
    assert score(text) == expected and expected["similarity"][0]["covered"] == 3


def test_a_quotation_mark_swallows_no_pair(score):
    (row,) = score('"\ta\t1\nc\td\t3\n"\tb\t2\ne\tf\t2\n')["similarity"]
    assert (row["covered"], row["total"]) == (2, 4)


def test_one_path_needs_no_list_and_an_archive_is_refused(score, tmp_path):
    assert score("a,b,1\n") == score_vectors(MODEL, str(tmp_path / "file.txt"))
    with pytest.raises(InputError, match="unpack it"):
        score_vectors(MODEL, shutil.make_archive(tmp_path / "pairs", "zip", tmp_path, "file.txt"))


def test_no_coverage_gives_no_score(score):
    assert score("x,y,1\n")["similarity"] == [{"file": "file.txt", "spearman": None, "covered": 0, "total": 1}]
    assert score("w x y z\n")["analogies"][0]["accuracy"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no word pairs"),
        ("a,b,\nc,d,3\n", "line 1: expected two words and a score"),
        ("a,b,1\nc,d,high\ne,f,2\n", "line 2: expected two words and a score"),
        (": part\na b c\n", "line 2: expected four words"),
    ],
)
def test_bad_files(score, text, message):
    with pytest.raises(InputError, match=message):
        score(text)
