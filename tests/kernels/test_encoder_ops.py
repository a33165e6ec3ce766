"""What only the LSTM's kernels have: quantization, the fused head, and checks of their arguments."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.kernels.encoder_ops import bilstm
from hf_lstmcrf.models.batch import Packing


def run_lstm(lstm, inputs, index, packing, quantized=False, head=None):
    return bilstm(inputs, lstm, index, packing, 0, quantized, head)


@pytest.mark.parametrize(("size", "width"), [(1, 1), (20, 9), (33, 70)])
def test_quantized_arithmetic_has_nearly_the_same_gradient(size, width):
    torch.manual_seed(0)
    lstm, inputs = torch.nn.LSTM(width, size, bidirectional=True), torch.randn(7, width, requires_grad=True)
    index, packing, gradients = torch.randint(7, (13,)), Packing.from_lengths(np.array([5, 8])), []
    for quantized in (False, True):
        out = run_lstm(lstm, inputs, index, packing, quantized=quantized)
        gradients.append(torch.autograd.grad(out.square().sum(), [inputs, *lstm.parameters()]))
    torch.testing.assert_close(*gradients, rtol=2e-3, atol=2e-3)


@given(size=st.sampled_from([1, 7, 33]), scores=st.sampled_from([1, 17, 50, 73]), quantized=st.booleans())
@torch.no_grad()
def test_a_head_returns_its_product_with_the_states(size, scores, quantized):
    torch.manual_seed(size)
    lstm, head = torch.nn.LSTM(5, size, bidirectional=True), torch.randn(scores, 2 * size)
    arguments = lstm, torch.randn(60, 5), torch.randint(60, (91,)), Packing.from_lengths(np.arange(14))
    actual = run_lstm(*arguments, quantized=quantized, head=head)
    torch.testing.assert_close(actual, run_lstm(*arguments) @ head.T, rtol=0, atol=2e-3 if quantized else 1e-5)


@pytest.mark.parametrize("size", [1, 7, 33, 128])
@pytest.mark.parametrize("scale", [0, 1, 3])
@torch.no_grad()
def test_quantized_arithmetic_stays_close(size, scale):
    torch.manual_seed(size)
    lstm, inputs, index = torch.nn.LSTM(5, size, bidirectional=True), 3 * torch.randn(101, 5), torch.randint(101, (91,))
    lstm.weight_hh_l0.mul_(scale)
    actual = run_lstm(lstm, inputs, index, Packing.from_lengths(np.arange(14)), quantized=True)
    expected = torch.cat([lstm(part)[0] for part in inputs[index].split(list(range(1, 14)))])
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": torch.zeros(2, 4)}, "weights of shapes"),
        ({"lstm": torch.nn.LSTM(5, 3)}, "bidirectional"),
        ({"head": torch.zeros(4, 3)}, "head's weights"),
        ({"index": torch.tensor([0, 2])}, "out of range"),
        ({"index": torch.tensor([0])}, "offsets"),
    ],
)
@torch.no_grad()
def test_the_kernel_refuses_arguments_that_do_not_fit(change, message):
    valid = {"lstm": torch.nn.LSTM(5, 3, bidirectional=True), "inputs": torch.zeros(2, 5), "index": torch.arange(2)}
    with pytest.raises((ValueError, IndexError), match=message):
        run_lstm(**valid | change, packing=Packing.from_lengths(np.array([2])))
