"""The LSTM layer and the character encoder against plain torch, one sequence at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.models.batch import Packing
from hf_lstmcrf.models.encoder import CharacterEncoder, run_lstm
from hf_lstmcrf.models.word_ids import encode_characters

pytestmark = pytest.mark.usefixtures("either_path")


def assert_same_with_gradients(found, expected, inputs):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
    weights = torch.randn_like(found)
    gradients = (torch.autograd.grad(each, inputs, weights) for each in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


@given(
    size=st.sampled_from([1, 7, 16, 33, 100]),
    lengths=st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any),
    repeats=st.sampled_from([1, 1, 13]),
    threads=st.sampled_from([1, 2, 5]),
)
def test_lstm_equals_torch(size, lengths, repeats, threads):
    torch.manual_seed(size)
    lengths = lengths * repeats
    lstm, inputs = torch.nn.LSTM(5, size, bidirectional=True), (3 * torch.randn(6, 5)).requires_grad_()
    index = torch.randint(6, (sum(lengths),))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: threads)
        found = run_lstm(lstm, inputs, index, Packing.from_lengths(np.array(lengths)))
        expected = torch.cat([lstm(part)[0] for part in inputs[index].split(lengths) if len(part)])
        assert_same_with_gradients(found, expected, [inputs, *lstm.parameters()])


@given(st.sampled_from([1, 16, 21]), st.lists(st.text(min_size=1, max_size=25), min_size=1, max_size=5))
def test_characters_equal_a_convolution(filters, words):
    torch.manual_seed(filters)
    encoder, ids = CharacterEncoder(4, filters), torch.from_numpy(encode_characters(words))
    weight = encoder.windows.weight.view(3, filters, 4).permute(1, 2, 0)
    pooled = [torch.nn.functional.conv1d(encoder.embeddings(row[row > 0]).T, weight).amax(1) for row in ids]
    expected = torch.cat([torch.stack(pooled).tanh(), encoder.shapes(ids[:, 0])], 1)
    assert_same_with_gradients(encoder(ids), expected, list(encoder.parameters()))


@pytest.mark.parametrize(("size", "width"), [(1, 1), (20, 9), (33, 70)])
def test_rough_arithmetic_gives_nearly_the_same_gradient(size, width):
    torch.manual_seed(0)
    lstm, inputs = torch.nn.LSTM(width, size, bidirectional=True), torch.randn(7, width, requires_grad=True)
    index, layout, gradients = torch.randint(7, (13,)), Packing.from_lengths(np.array([5, 8])), []
    for rough in (False, True):
        out = run_lstm(lstm, inputs, index, layout, rough=rough)
        gradients.append(torch.autograd.grad(out.square().sum(), [inputs, *lstm.parameters()]))
    torch.testing.assert_close(*gradients, rtol=2e-3, atol=2e-3)


@given(size=st.sampled_from([1, 7, 33]), scores=st.sampled_from([1, 17, 50, 73]), rough=st.booleans())
@torch.no_grad()
def test_a_head_gives_its_product_with_the_states(size, scores, rough):
    torch.manual_seed(size)
    lstm, head = torch.nn.LSTM(5, size, bidirectional=True), torch.randn(scores, 2 * size)
    given = lstm, torch.randn(60, 5), torch.randint(60, (91,)), Packing.from_lengths(np.arange(14))
    found = run_lstm(*given, rough=rough, head=head)
    torch.testing.assert_close(found, run_lstm(*given) @ head.T, rtol=0, atol=2e-3 if rough else 1e-5)


@pytest.mark.parametrize("size", [1, 7, 33, 128])
@pytest.mark.parametrize("scale", [0, 1, 3])
@torch.no_grad()
def test_rough_arithmetic_stays_close(size, scale):
    torch.manual_seed(size)
    lstm, inputs, index = torch.nn.LSTM(5, size, bidirectional=True), 3 * torch.randn(101, 5), torch.randint(101, (91,))
    lstm.weight_hh_l0.mul_(scale)
    found = run_lstm(lstm, inputs, index, Packing.from_lengths(np.arange(14)), rough=True)
    expected = torch.cat([lstm(part)[0] for part in inputs[index].split(list(range(1, 14)))])
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)
