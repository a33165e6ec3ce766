from itertools import pairwise, product

import pytest
from seqeval import scheme

from hf_lstmcrf.models.schemes import legal_transitions, states_of


@pytest.mark.parametrize(("kind", "prefixes"), [(scheme.IOB2, "BI"), (scheme.IOBES, "BIES"), (scheme.BILOU, "BILU")])
def test_the_legal_paths_are_those_that_strict_seqeval_reads_whole(kind, prefixes):
    labels = ["O", *(f"{prefix}-{name}" for name in ("X", "Y") for prefix in prefixes)]
    legal = legal_transitions(labels)
    for path in product(range(len(labels)), repeat=3):
        tags = [labels[tag] for tag in path]
        covered = sum(entity.end - entity.start for entity in scheme.Tokens(tags, kind).entities)
        assert all(legal[move] for move in pairwise([-1, *path, -1])) == (covered == 3 - tags.count("O")), tags


@pytest.mark.parametrize("labels", [["NOUN", "VERB", "INTJ"], ["O", "I-PER", "I-LOC"], ["LABEL_0", "LABEL_1"]])
def test_labels_without_a_begin_tag_allow_everything(labels):
    assert legal_transitions(labels).all()


def test_iob2_labels_become_bioes_states():
    states = states_of(("I-X", "O", "B-X"))
    assert states.names == ["I-X", "O", "B-X", "E-X", "S-X"] and states.state_to_label.tolist() == [0, 1, 2, 0, 2]


def test_the_number_of_legal_transitions_among_many_types():
    types = 500
    legal = states_of(("O", *(f"{role}-{index}" for index in range(types) for role in "BI"))).legal
    # O, E, S and the start lead to O, B, S and the end. B and I lead to their own I and E.
    assert legal.sum() == (2 * types + 2) ** 2 + 4 * types
