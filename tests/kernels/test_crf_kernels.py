"""The kernels on more states than can be enumerated, against the portable path in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.kernels import crf_kernels, decoding_kernels
from hf_lstmcrf.models import crf
from hf_lstmcrf.models.batch import Packing
from hf_lstmcrf.models.schemes import legal_transitions


def span_scheme(roles, types):
    return legal_transitions(["O", *(f"{role}-T{number}" for role in roles for number in range(types))])


SCHEMES = [
    span_scheme("BIES", 9),
    span_scheme("BIES", 14),
    span_scheme("BI", 19),
    np.ones((42, 42), bool),
    (np.random.default_rng(0).random((36, 36)) < 0.6) | np.eye(36, dtype=bool),
]


def kernel_inputs(emissions, chain, packing):
    scores = (*(tensor.detach().float().numpy() for tensor in chain[:3]), chain.legal)
    structure = crf_kernels.find_structure(chain.legal)
    return emissions.detach().float().numpy(), scores, structure, packing.rows, packing.offsets


def random_batch(legal, lengths, scale, seed):
    torch.manual_seed(seed)
    states, packing = len(legal) - 1, Packing.from_lengths(np.array(lengths))
    scores = (torch.randn(shape).double().requires_grad_() for shape in (states, (states, states), states))
    emissions = (scale * torch.randn(sum(lengths), states)).double().requires_grad_()
    return emissions, crf.ChainScores(*scores, legal), packing


BATCHES = st.builds(
    random_batch,
    st.sampled_from(SCHEMES),
    st.lists(st.sampled_from([0, 1, 2, 7, 40]), min_size=1, max_size=3).filter(any),
    st.sampled_from([0.1, 3.0, 10.0]),
    st.integers(0, 1000),
)


@given(BATCHES)
def test_paths_and_probabilities_equal_the_portable_paths(batch):
    inputs, positions = kernel_inputs(*batch), len(batch[0])
    path, conditionals = np.zeros(positions, np.int64), np.zeros(positions, "f")
    marginals = np.zeros_like(inputs[0])
    assert decoding_kernels.viterbi(*inputs, path)
    assert crf_kernels.posteriors(*inputs, path, marginals, conditionals)
    with torch.no_grad():
        assert path.tolist() == crf.best_path(*batch).tolist()
        expected = crf.probabilities(*batch, torch.from_numpy(path))
    np.testing.assert_allclose(marginals, expected[0], atol=1e-5)
    np.testing.assert_allclose(conditionals, expected[1], atol=1e-5)


@given(BATCHES, st.sampled_from([0.0, 0.3]), st.sampled_from([1, 2]))
def test_loss_and_gradients_equal_the_portable_paths(batch, unknown, states_per_label):
    emissions, chain, packing = batch
    state_to_label = np.arange(emissions.shape[1]) // states_per_label
    labels = state_to_label[crf.best_path(torch.randn_like(emissions), chain, packing).numpy()]
    labels[torch.rand(len(labels)).numpy() < unknown] = -100
    weights = torch.randn(len(packing.lengths))
    ok, losses, gradients = crf_kernels.loss_and_gradients(
        *kernel_inputs(*batch), labels, state_to_label, weights.numpy()
    )
    expected = crf.negative_log_likelihood(*batch, labels, state_to_label)
    assert ok
    np.testing.assert_allclose(losses, expected.detach(), rtol=1e-5, atol=1e-5)
    references = torch.autograd.grad(expected @ weights.double(), [emissions, *chain[:3]], materialize_grads=True)
    for gradient, reference in zip(gradients, references, strict=True):
        np.testing.assert_allclose(gradient, reference.detach(), atol=1e-4)


def test_only_legal_transitions_are_computed():
    legal = span_scheme("BIES", 20)
    _, edges, _, sources, targets = crf_kernels.find_structure(legal)
    assert (sources, targets, len(edges)) == (41, 41, 80)
    assert sources * targets + len(edges) == legal[:-1, :-1].sum()


@pytest.mark.parametrize(
    ("argument", "value"),
    [(0, np.zeros((3, 9), "f")), (3, np.array([0, 1, 3])), (4, np.array([0, 4])), (5, np.zeros(2, np.int64))],
)
def test_arguments_that_do_not_fit_are_refused(argument, value):
    arguments = [*kernel_inputs(*random_batch(SCHEMES[0], [3], 1.0, 0)), np.zeros(3, np.int64)]
    arguments[argument] = value
    with pytest.raises(ValueError, match=r"states|row|offsets"):
        decoding_kernels.viterbi(*arguments)
