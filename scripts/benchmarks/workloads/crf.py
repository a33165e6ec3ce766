"""The CRF layer alone, against pytorch-crf with the same scores."""

import copy
from collections.abc import Iterator
from timeit import Timer
from typing import Any

import torch
import torchcrf
from torch import Tensor, nn
from torch.testing import assert_close

from hf_lstmcrf import CRF

from ..harness import Row, Setup, in_new_process, interleaved_medians
from ..timing import Timing

SHAPES = ((32, 40, 9), (32, 128, 17), (8, 512, 73), (1, 15, 9))
NOTE = "CRF: shapes are (batch, length, tags). Sequences fill half to all of the length, and padding is not counted."


def loss_and_gradients(layer: nn.Module, emissions: Tensor, labels: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
    """Return the summed loss, then its gradient for the emissions and for the start, transition and end scores."""
    loss = layer(emissions, labels, mask).sum() if isinstance(layer, CRF) else -layer(emissions, labels, mask)
    inputs = emissions, layer.start_transitions, layer.transitions, layer.end_transitions
    return loss, *torch.autograd.grad(loss, inputs)


@torch.inference_mode()
def decode(layer: Any, emissions: Tensor, mask: Tensor) -> Any:
    return layer.decode(emissions, mask)


def check_agreement(ours: CRF, peer: torchcrf.CRF, emissions: Tensor, labels: Tensor, mask: Tensor) -> None:
    """Compare with the peer in float64, as its float32 sums lose digits over long sequences."""
    reference, emissions64 = copy.deepcopy(peer).double(), emissions.double()
    actual, expected = (
        loss_and_gradients(ours, emissions, labels, mask),
        loss_and_gradients(reference, emissions64, labels, mask),
    )
    assert_close(actual, expected, rtol=1e-4, atol=1e-3, check_dtype=False)
    best = nn.utils.rnn.pad_sequence(
        [mask.new_tensor(path, dtype=torch.long) for path in decode(reference, emissions64, mask)], batch_first=True
    )
    # Paths are compared by score, since rounding may break a near tie either way.
    scores = [
        reference(emissions64, path, mask, reduction="none") for path in (decode(ours, emissions, mask) * mask, best)
    ]
    assert_close(*scores, rtol=0, atol=1e-3)


def make_inputs(shape: tuple[int, int, int], device: str) -> tuple[CRF, torchcrf.CRF, Tensor, Tensor, Tensor]:
    torch.manual_seed(0)
    batch, length, tags = shape
    mask = torch.arange(length) < torch.linspace(length, length // 2, batch).round()[:, None]
    ours, peer = CRF(tags), torchcrf.CRF(tags, batch_first=True)
    for scores in peer.parameters():
        nn.init.normal_(scores)
    ours.load_state_dict(peer.state_dict())
    emissions = torch.randn(shape).to(device).requires_grad_()
    return ours.to(device), peer.to(device), emissions, torch.randint(tags, (batch, length)).to(device), mask.to(device)


def time_layer(shape: tuple[int, int, int], device: str, is_ours: bool, decodes: bool) -> Timing:
    ours, peer, emissions, labels, mask = make_inputs(shape, device)
    function, args = (
        (decode, (emissions.detach(), mask)) if decodes else (loss_and_gradients, (emissions, labels, mask))
    )

    def call() -> None:
        function(ours if is_ours else peer, *args)
        if device != "cpu":
            torch.accelerator.synchronize()

    call()
    calls, seconds = Timer(call).autorange()
    return Timing(seconds / calls, int(mask.sum()))


def rows(setup: Setup) -> Iterator[Row]:
    for shape in SHAPES:
        check_agreement(*make_inputs(shape, setup.device))
        for work, decodes in ((f"CRF loss with gradient {shape}", False), (f"CRF decode {shape}", True)):
            runners = {
                is_ours: in_new_process(time_layer, shape, setup.device, is_ours, decodes) for is_ours in (True, False)
            }
            target = 20 if shape[0] > 1 and setup.device == "cpu" else 10
            yield Row(work, "pytorch-crf", *interleaved_medians(work, runners, setup.repeats).values(), target, NOTE)
