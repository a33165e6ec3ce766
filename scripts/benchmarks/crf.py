"""The CRF layer alone, against pytorch-crf with the same scores."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from timeit import Timer
from typing import Any

import torch
import torchcrf
from torch import Tensor, nn
from torch.testing import assert_close

from hf_lstmcrf import CRF

from .measure import Row, Setup, take_turns

SHAPES = ((32, 40, 9), (32, 128, 17), (8, 512, 73), (1, 15, 9))
NOTE = "CRF: shapes are (batch, length, tags). Sequences fill half to all of the length, and padding is not counted."


def with_gradient(layer: nn.Module, emissions: Tensor, labels: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
    """Give the summed loss, then its gradient for the emissions and for each of the layer's scores."""
    loss = layer(emissions, labels, mask).sum() if isinstance(layer, CRF) else -layer(emissions, labels, mask)
    inputs = emissions, layer.start_transitions, layer.transitions, layer.end_transitions
    return loss, *torch.autograd.grad(loss, inputs)


@torch.inference_mode()
def decode(layer: Any, emissions: Tensor, mask: Tensor) -> Any:
    return layer.decode(emissions, mask)


def check_agreement(ours: CRF, peer: torchcrf.CRF, emissions: Tensor, labels: Tensor, mask: Tensor) -> None:
    """Compare with the peer in float64, as its float32 sums lose digits over long sequences."""
    exact, wide = copy.deepcopy(peer).double(), emissions.double()
    found, wanted = with_gradient(ours, emissions, labels, mask), with_gradient(exact, wide, labels, mask)
    assert_close(found, wanted, rtol=1e-4, atol=1e-3, check_dtype=False)
    best = nn.utils.rnn.pad_sequence([torch.tensor(path) for path in decode(exact, wide, mask)], batch_first=True)
    # By score, since rounding may break a near tie either way.
    scores = [exact(wide, path, mask, reduction="none") for path in (decode(ours, emissions, mask) * mask, best)]
    assert_close(*scores, rtol=0, atol=1e-3)


def seconds_a_call(function: Callable[..., Any], *args: Any) -> float:
    calls, taken = Timer(partial(function, *args)).autorange()
    return taken / calls


def rows(setup: Setup) -> Iterator[Row]:
    torch.manual_seed(0)
    for shape in SHAPES:
        batch, length, tags = shape
        emissions, labels = torch.randn(shape, requires_grad=True), torch.randint(tags, (batch, length))
        mask = torch.arange(length) < torch.linspace(length, length // 2, batch).round()[:, None]
        ours, peer = CRF(tags), torchcrf.CRF(tags, batch_first=True)
        for scores in peer.parameters():
            nn.init.normal_(scores)
        ours.load_state_dict(peer.state_dict())
        check_agreement(ours, peer, emissions, labels, mask)

        words, layers = int(mask.sum()), {"ours": ours, "peer": peer}
        for work, function, args, target in (
            (f"CRF loss with gradient {shape}", with_gradient, (emissions, labels, mask), 15),
            (f"CRF decode {shape}", decode, (emissions.detach(), mask), None),
        ):
            sides = {name: partial(seconds_a_call, function, layer, *args) for name, layer in layers.items()}
            taken = take_turns(work, sides, setup.repeats)
            yield Row(work, "pytorch-crf", words / taken["ours"], words / taken["peer"], target, NOTE)
