"""AdamW on only those rows of a trainable table that a step has used, which spares most of the step's time."""

from typing import Any

import torch
from torch import nn
from torch.optim.adamw import adamw
from transformers import TrainerCallback


class RowUpdates(TrainerCallback):
    """Takes `table`'s gradients away from the optimiser, but keeps the moments in its state, for checkpoints."""

    def __init__(self, table: nn.Embedding) -> None:
        self.table, self.gradients, self.hook = table, list[torch.Tensor](), None

    def on_train_begin(self, args: Any, state: Any, control: Any, optimizer: Any, **_: Any) -> None:
        inner, weight = getattr(optimizer, "optimizer", optimizer), self.table.weight
        groups = [group for group in inner.param_groups if any(each is weight for each in group["params"])]
        if type(inner) is torch.optim.AdamW and groups and not groups[0]["amsgrad"]:
            self.group, self.state = groups[0], inner.state[weight]
            self.table.sparse, self.hook = True, weight.register_post_accumulate_grad_hook(self._take)

    def close(self) -> None:
        """Give the table its dense gradients again."""
        if self.hook is not None:
            self.hook.remove()
            self.table.sparse = False

    def _take(self, weight: Any) -> None:
        self.gradients.append(weight.grad)
        weight.grad = None

    @torch.no_grad()
    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        if not self.gradients:
            return
        gradient, self.gradients = sum(self.gradients[1:], self.gradients[0]).coalesce(), []
        weight, state, group = self.table.weight, self.state, self.group
        if not state:
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
        rows, tables = gradient.indices()[0], (weight, state["exp_avg"], state["exp_avg_sq"])
        own, means, squares = used = [table.index_select(0, rows) for table in tables]
        settings = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        settings["beta1"], settings["beta2"] = group["betas"]
        adamw([own], [gradient.values()], [means], [squares], [], [state["step"]], fused=True, **settings)
        for table, values in zip(tables, used, strict=True):
            table.index_copy_(0, rows, values)
