"""Check every kernel against torch on whatever target numba's settings select, and print that target as JSON."""

import json

import numpy as np
import torch

from hf_lstmcrf import CRF
from hf_lstmcrf.kernels import compiler, crf_kernels, decoding_kernels, input_kernels, lstm_kernels, skipgram_kernels
from hf_lstmcrf.models import encoder, ops
from hf_lstmcrf.models.batch import Packing


def run_tagger(quantized):
    """Return the outputs and gradients of a small network, with sizes that fill no register evenly."""
    torch.manual_seed(0)
    crf = CRF(37, ["O", *(f"{role}-{number}" for role in "BIES" for number in range(9))])
    embeddings, windows = torch.randn(30, 4, requires_grad=True), torch.randn(63, 4, requires_grad=True)
    lstm, head = torch.nn.LSTM(21, 19, bidirectional=True), torch.randn(37, 38)
    torch.nn.init.normal_(crf.transitions)
    words = encoder.character_cnn(embeddings, windows, torch.randint(1, 30, (40, 6))).tanh()
    arguments = words, lstm, torch.randint(40, (45,)), Packing.from_lengths(np.full(5, 9)), 0, quantized, head
    emissions = encoder.bilstm(*arguments).view(5, 9, 37)
    loss = crf(emissions, torch.randint(2, (5, 9)) * -100).mean()
    gradients = torch.autograd.grad(loss, [embeddings, windows, *lstm.parameters(), *crf.parameters()])
    with torch.no_grad():
        return loss, gradients, encoder.bilstm(*arguments), crf.marginals(emissions), crf.decode(torch.randn(5, 9, 37))


def check_skipgram():
    vectors, contexts = skipgram_kernels.new_table(3, 21), skipgram_kernels.new_table(3, 21)
    vectors[:, :21], contexts[:, :21] = np.random.default_rng(0).normal(0, 0.3, (2, 3, 21))
    # Word 0 is the center, word 1 its neighbour and word 2 the negative.
    signed = contexts[[0, 2]] * [[1], [-1]]
    margins = signed @ vectors[1]
    expected = vectors[1] + 0.1 / (1 + np.exp(margins)) @ signed
    batch = (np.array(ids, np.int32) for ids in ([0, 1], [[0, 0, 2]], [[2]]))
    loss, _ = skipgram_kernels.descend(vectors, contexts, *batch, 0.1, 0.1)
    np.testing.assert_allclose([loss, *vectors[1]], [np.log1p(np.exp(-margins)).sum(), *expected], atol=1e-4)


def check_target():
    kernels, ops.KERNELS = ops.KERNELS, {}
    try:
        expected = run_tagger(False)
    finally:
        ops.KERNELS = kernels
    torch.testing.assert_close(run_tagger(False), expected, rtol=1e-3, atol=1e-4)
    quantized = run_tagger(True)
    torch.testing.assert_close(quantized, expected, rtol=1e-2, atol=1e-2)
    assert abs(encoder.dropout(torch.ones(10_000), 0.25).count_nonzero() - 7_500) < 200
    check_skipgram()
    compiled = decoding_kernels.viterbi, crf_kernels.posteriors, crf_kernels.loss_and_gradients, lstm_kernels.backward
    assert all(kernel.signatures for kernel in (*compiled, input_kernels.max_pool_backward, input_kernels.dropout))
    return {"lanes": compiler.LANES, "used_int16": not torch.equal(quantized[2], run_tagger(False)[2])}


if __name__ == "__main__":
    print(json.dumps(check_target()))
