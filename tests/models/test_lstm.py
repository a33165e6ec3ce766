"""The LSTM layer and the character encoder against plain torch, one sequence at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.models.batch import Packing
from hf_lstmcrf.models.encoder import CharacterEncoder, bilstm
from hf_lstmcrf.models.word_ids import encode_characters

pytestmark = pytest.mark.usefixtures("either_path")


def assert_same_with_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    weights = torch.randn_like(actual)
    gradients = (torch.autograd.grad(output, inputs, weights) for output in (actual, expected))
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
        actual = bilstm(inputs, lstm, index, Packing.from_lengths(np.array(lengths)), 0, False, None)
        expected = torch.cat([lstm(part)[0] for part in inputs[index].split(lengths) if len(part)])
        assert_same_with_gradients(actual, expected, [inputs, *lstm.parameters()])


@given(st.sampled_from([1, 16, 21]), st.lists(st.text(min_size=1, max_size=25), min_size=1, max_size=5))
def test_characters_equal_a_convolution(filters, words):
    torch.manual_seed(filters)
    encoder, ids = CharacterEncoder(4, filters), torch.from_numpy(encode_characters(words))
    weight = encoder.windows.weight.view(3, filters, 4).permute(1, 2, 0)
    pooled = [torch.nn.functional.conv1d(encoder.embeddings(row[row > 0]).T, weight).amax(1) for row in ids]
    expected = torch.cat([torch.stack(pooled).tanh(), encoder.shapes(ids[:, 0])], 1)
    assert_same_with_gradients(encoder(ids), expected, list(encoder.parameters()))
