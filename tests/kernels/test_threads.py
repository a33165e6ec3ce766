import sys
import threading

import numpy as np
import pytest
import torch

from hf_lstmcrf import CRF
from hf_lstmcrf.kernels import threads
from hf_lstmcrf.models.batch import Packing
from hf_lstmcrf.models.encoder import bilstm


@pytest.fixture(params=["openmp", "darwin", "win32"])
def uses_pool(request, monkeypatch):
    """Run on four threads of OpenMP, or of the pool that other platforms get."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", sys.platform if request.param == "openmp" else request.param)
        start_region = threads._find_openmp.__wrapped__()
    if request.param == "openmp" and sys.platform != "linux":
        pytest.skip("torch's OpenMP threads are used on Linux only")
    monkeypatch.setattr(threads, "_find_openmp", lambda: start_region)
    return request.param != "openmp"


def test_tasks_run_at_the_same_time_on_the_expected_threads(uses_pool):
    barrier = threading.Barrier(2, timeout=30)

    def task(number):
        barrier.wait()
        return number, threading.current_thread().name.startswith("hf-lstmcrf")

    assert threads.parallel_map(task, 2) == [(0, uses_pool), (1, uses_pool)]


def test_an_error_reaches_the_caller(uses_pool):
    with pytest.raises(ZeroDivisionError):
        threads.parallel_map(lambda number: 1 / number, 3)


def test_threads_do_not_change_the_results(uses_pool, monkeypatch):
    torch.manual_seed(0)
    lstm, inputs, crf = torch.nn.LSTM(5, 40, bidirectional=True), torch.randn(99, 5), CRF(80)
    index, packing = torch.randint(99, (2000,)), Packing.from_lengths(np.full(100, 20))

    def run():
        states = bilstm(inputs, lstm, index, packing, 0, False, None).view(100, 20, 80)
        return torch.autograd.grad(states.sum(), list(lstm.parameters())), crf.decode(states), crf.marginals(states)

    threaded = run()
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.testing.assert_close(threaded, run())
