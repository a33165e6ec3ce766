"""The CRF against the enumeration of every path."""

from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from hf_lstmcrf import CRF
from hf_lstmcrf.models import crf as crf_module
from hf_lstmcrf.models.crf import best_path, negative_log_likelihood, probabilities

pytestmark = pytest.mark.usefixtures("either_path")

IOB2 = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
BIOES = ["O", "B-PER", "I-PER", "E-PER", "S-PER"]


def well_formed(names, path):
    if names is None:
        return True
    tags = ["O", *(names[tag] for tag in path), "O"]
    for before, after in pairwise(tags):
        continues = after[0] in "IE"
        if continues and not (before[0] in "BI" and before[1:] == after[1:]):
            return False
        if names is BIOES and before[0] in "BI" and not continues:
            return False
    return True


def enumerate_paths(crf, names, emissions):
    """Return every legal path of one unmasked sequence, and its score in float64."""
    paths = [path for path in product(range(crf.num_tags), repeat=len(emissions)) if well_formed(names, path)]
    paths = torch.tensor(paths)
    scores = emissions.double()[torch.arange(len(emissions)), paths].sum(1)
    scores = scores + crf.transitions.double()[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + crf.start_transitions.double()[paths[:, 0]] + crf.end_transitions.double()[paths[:, -1]]


def random_crf(tags, names, scale):
    crf = CRF(tags, names)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter, std=scale)
    return crf


@st.composite
def cases(draw):
    torch.manual_seed(draw(st.integers(0, 10**6)))
    names = draw(st.sampled_from([None, IOB2, BIOES]))
    tags = len(names) if names else draw(st.sampled_from([1, 2, 3, 9, 17]))
    scale = draw(st.sampled_from([0.1, 1.0, 5.0, 40.0, 1e4]))
    shape = draw(st.integers(1, 4)), draw(st.integers(1, 5 if tags < 9 else 3))
    emissions = (torch.randn(*shape, tags) * scale).requires_grad_()
    mask = torch.rand(shape) < draw(st.sampled_from([0.6, 1.0]))
    return random_crf(tags, names, min(scale, draw(st.sampled_from([1.0, 1e4])))), names, emissions, mask, scale


@given(cases(), st.sampled_from([0.0, 0.4]), st.booleans())
def test_loss_and_gradient_equal_enumeration(case, unknown, equal_weights):
    crf, names, emissions, mask, scale = case
    labels, expected = torch.full(mask.shape, -100), []
    for row, kept in enumerate(mask):
        if not kept.any():
            expected.append((emissions.sum() + sum(p.sum() for p in crf.parameters())).double() * 0)
            continue
        paths, scores = enumerate_paths(crf, names, emissions[row, kept])
        gold = paths[torch.randint(len(paths), ())].masked_fill(torch.rand(paths.shape[1]) < unknown, -100)
        labels[row, kept] = gold
        expected.append(scores.logsumexp(0) - scores[((paths == gold) | (gold == -100)).all(1)].logsumexp(0))
    expected, actual = torch.stack(expected), crf(emissions, labels, mask)
    torch.testing.assert_close(actual, expected.float(), rtol=1e-5, atol=2e-5 + 2e-6 * scale)
    assert (actual >= 0).all()

    weights = torch.full((len(mask),), 0.3) if equal_weights else torch.randn(len(mask)).clamp(-1, 1)
    inputs = [emissions, *crf.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(actual @ weights, inputs, materialize_grads=True),
        torch.autograd.grad(expected @ weights.double(), inputs, materialize_grads=True),
        rtol=0,
        atol=1e-4,
    )


@given(cases())
def test_path_and_probabilities_equal_enumeration(case):
    crf, names, emissions, mask, _ = case
    decoded, marginals = crf.decode(emissions, mask), crf.marginals(emissions, mask)
    _, chain, packing = crf._prepare(emissions, mask)
    conditionals = probabilities(emissions.flatten(0, 1), chain, packing, decoded.flatten())[1].view(mask.shape)
    assert (decoded[~mask] == -100).all() and (marginals[~mask] == 0).all()
    for row, kept in enumerate(mask):
        if kept.any():
            paths, scores = enumerate_paths(crf, names, emissions[row, kept])
            assert decoded[row, kept].tolist() == paths[scores.argmax()].tolist()
            expected = torch.einsum("p,ptk->tk", scores.softmax(0), torch.eye(crf.num_tags).double()[paths])
            torch.testing.assert_close(marginals[row, kept], expected.float(), rtol=0, atol=1e-4)
            assert conditionals[row, kept].prod().item() == pytest.approx(scores.softmax(0).max().item(), abs=1e-4)


def test_marginals_have_the_gradient_of_enumeration():
    torch.manual_seed(0)
    crf, emissions = random_crf(5, IOB2, 1.0), torch.randn(1, 4, 5, requires_grad=True)
    paths, scores = enumerate_paths(crf, IOB2, emissions[0])
    inputs = [emissions, *crf.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(crf.marginals(emissions)[0, 2, 2], inputs),
        torch.autograd.grad(scores.softmax(0)[paths[:, 2] == 2].sum(), inputs),
    )


def test_transitions_are_read_from_row_to_column():
    crf, emissions = CRF(3), torch.zeros(1, 2, 3)
    crf.transitions.data[0, 2] = 9
    assert crf.decode(emissions).tolist() == [[0, 2]]
    against, along = crf(emissions.expand(2, 2, 3), torch.tensor([[2, 0], [0, 2]])).tolist()
    assert against - along == pytest.approx(9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [0, 1, 5000])
@pytest.mark.parametrize("scale", [3.0, 1e4])
def test_extremes_stay_finite_and_legal(length, scale):
    torch.manual_seed(length)
    crf = random_crf(5, BIOES, 1.0)
    emissions = (torch.randn(2, length, 5).sign() * scale).requires_grad_()
    path = crf.decode(emissions)
    assert all(well_formed(BIOES, row) for row in path.tolist())
    loss = crf(emissions, torch.stack([path[0], torch.zeros_like(path[1])]))
    loss.sum().backward()
    assert loss.isfinite().all() and (loss >= 0).all() and emissions.grad.isfinite().all()
    assert loss[0] <= length * np.log(5)
    torch.testing.assert_close(crf.marginals(emissions).sum(-1), torch.ones(2, length))


def test_a_large_batch_equals_its_rows_alone():
    torch.manual_seed(0)
    crf, emissions, mask = random_crf(73, None, 1.0), torch.randn(40, 60, 73), torch.rand(40, 60) < 0.8
    mask[[0, 20, 39]] = False
    decoded, marginals = crf.decode(emissions, mask), crf.marginals(emissions, mask)
    for row in range(0, 40, 3):
        alone = emissions[row, mask[row]][None]
        assert torch.equal(decoded[row, mask[row]], crf.decode(alone)[0])
        torch.testing.assert_close(marginals[row, mask[row]], crf.marginals(alone)[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_float32(dtype):
    torch.manual_seed(0)
    crf, labels = random_crf(4, None, 1.0).to(dtype), torch.randint(4, (1, 2000))
    emissions = (50 + torch.randn(1, 2000, 4)).to(dtype)
    loss = crf(emissions, labels)
    assert loss.dtype == torch.float32
    torch.testing.assert_close(loss, crf.double()(emissions.double(), labels).float(), rtol=1e-5, atol=0)


def test_minus_infinity_forbids_a_tag():
    crf, emissions = CRF(3), torch.tensor([[[5.0, 0, 1], [-torch.inf, 0, 1]]])
    assert crf.decode(emissions).tolist() == [[0, 2]]
    assert crf.marginals(emissions)[0, 1, 0] == 0


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[0, 2]], "sequence 0 need a transition"),
        ([[-100, 7]], "label 7"),
        ([[0, -1]], "label -1"),
        ([[0, 5]], "label 5"),
        ([[0]], "shape"),
        ([[0.0, 1.5]], "integers"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        CRF(5, IOB2)(torch.zeros(1, 2, 5), torch.tensor(labels))


@pytest.mark.parametrize("first", [[-torch.inf, -torch.inf, 0], [torch.nan] * 3, [0, torch.nan, 0], [torch.inf, 0, 0]])
@pytest.mark.parametrize("method", ["decode", "marginals"])
def test_a_sequence_without_a_path_is_refused(first, method):
    with pytest.raises(ValueError, match="no possible path"):
        getattr(CRF(3, IOB2[:3]), method)(torch.tensor([[first, [0, 0, 0]]]))


def test_one_malformed_name_does_not_lift_the_constraints():
    with pytest.raises(ValueError, match="'<pad>'"):
        CRF(4, ["<pad>", *IOB2[:3]])


def test_labels_under_the_mask_are_not_read():
    crf, emissions = random_crf(3, None, 1.0), torch.randn(1, 3, 3)
    masked = crf(emissions, torch.tensor([[1, 99, 0]]), torch.tensor([[1, 0, 1]]))
    torch.testing.assert_close(masked, crf(emissions[:, [0, 2]], torch.tensor([[1, 0]])))


@pytest.mark.parametrize("tags", [3, 40])
@pytest.mark.parametrize("name", ["start_transitions", "transitions", "end_transitions"])
def test_one_nan_in_the_chain_is_refused(tags, name):
    crf = CRF(tags)
    getattr(crf, name).data.view(-1)[1] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        crf.decode(torch.zeros(1, 3, tags))


def test_emissions_of_another_width_are_refused_even_if_their_size_fits():
    _, chain, packing = CRF(17)._prepare(torch.zeros(1, 17, 17), None)
    emissions, labels = torch.zeros(17, 9), np.zeros(17, int)
    for function, rest in [(best_path, ()), (probabilities, ()), (negative_log_likelihood, (labels, np.arange(17)))]:
        with pytest.raises(ValueError, match="set_labels"):
            function(emissions, chain, packing, *rest)


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.size = max(self.size, result.numel() if torch.is_tensor(result) else 0)
        return result


def test_memory_does_not_grow_with_sequences_times_squared_tags(monkeypatch):
    torch.manual_seed(0)
    crf, emissions = random_crf(60, None, 1.0), torch.randn(40, 3, 60, requires_grad=True)
    labels, saved = torch.randint(60, (40, 3)), []

    def run():
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.numel()) or x, lambda x: x):
            loss = crf(emissions, labels).sum()
        return torch.autograd.grad(loss, crf.transitions), crf.decode(emissions), crf.marginals(emissions)

    expected = run()
    saved.clear()
    monkeypatch.setattr(crf_module, "_MAX_CHUNK_SCORES", 15_000)
    monkeypatch.setattr(crf_module, "_MAX_SAVED_SCORES", 15_000)
    with LargestTensor() as largest:
        torch.testing.assert_close(run(), expected)
    assert largest.size <= 15_000 and sum(saved) < 120 * 60**2 / 2
