"""Properties of every scheme, against a writer that shares no code with the readers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.data.loading import read_splits
from hf_lstmcrf.data.tagged import ReadOptions
from hf_lstmcrf.evaluation.scores import score_tags

SCHEMES = ["IOB2", "IOB1", "IO", "IOE1", "IOE2", "BIOES", "BILOU", "BMES"]
# Every scheme writes these entities in its own way, so they decide which it is.
TELLING = [("PER", 3), ("PER", 1), (None, 1), ("PER", 1)]
RUNS = st.lists(st.tuples(st.sampled_from([None, "PER", "O", "a-b.c"]), st.integers(1, 4)), min_size=1, max_size=6)


def write(runs, scheme):
    """Give the tags of (type, length) runs, in which a type of None is outside."""
    tags, kinds = [], [None, *(kind for kind, _ in runs), None]
    for before, (kind, length), after in zip(kinds, runs, kinds[2:], strict=False):
        prefixes = ["M" if scheme == "BMES" else "I"] * length
        if scheme[0] == "B" or scheme == "IOB2" or (scheme == "IOB1" and before == kind):
            prefixes[0] = "B"
        if scheme[0] == "B" or scheme == "IOE2" or (scheme == "IOE1" and after == kind):
            prefixes[-1] = "L" if scheme == "BILOU" else "E"
        if scheme[0] == "B" and length == 1:
            prefixes = ["U" if scheme == "BILOU" else "S"]
        tags += [f"{prefix}-{kind}" if kind else "O" for prefix in prefixes]
    return tags


def apart(runs):
    """IO cannot write entities of a type that touch."""
    return [each for run in runs for each in (run, (None, 1))]


@pytest.mark.parametrize("scheme", SCHEMES)
@given(sentences=st.lists(RUNS, max_size=3), typed=st.booleans())
def test_writing_a_file_and_reading_it_back_is_lossless(tmp_path_factory, scheme, sentences, typed):
    sentences = [apart(runs) if scheme == "IO" else runs for runs in [TELLING, *sentences]]
    if not typed:
        sentences = [[(kind and "PER", length) for kind, length in runs] for runs in sentences]
    # Untyped IO would be I and O, as IOB1 is. Its own form has types and no prefixes.
    cut = slice(None) if typed else slice(-3, None) if scheme == "IO" else slice(1)
    path = tmp_path_factory.getbasetemp() / "scheme.txt"
    path.write_text("\n".join("".join(f"word {tag[cut]}\n" for tag in write(runs, scheme)) for runs in sentences))
    (found,) = read_splits(path, ReadOptions())["train"]
    kept = slice(None) if typed or scheme == "IO" else slice(1)
    assert found.text.tags == [[tag[kept] for tag in write(runs, "IOB2")] for runs in sentences]
    assert (found.scheme, found.ill_formed) == ("IOB1" if scheme == "IO" and typed else scheme, [])


@pytest.mark.parametrize("scheme", SCHEMES)
@given(gold=RUNS, predicted=RUNS, other=st.sampled_from(SCHEMES), strict=st.booleans())
def test_the_same_entities_score_the_same_in_every_scheme(scheme, gold, predicted, other, strict):
    sides = [apart(runs) if "IO" in (scheme, other) else runs for runs in (gold, predicted)]

    def score(*schemes):
        first, second = ([*write(runs, name), *["O"] * 30][:31] for runs, name in zip(sides, schemes, strict=True))
        given = {"scheme": schemes[0], "predicted_scheme": schemes[1]} if strict else {}
        return score_tags([first], [second], strict=strict, **given) | {"schemes": None}

    assert score(scheme, other) == score("IOB2", "IOB2")
