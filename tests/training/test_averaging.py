from types import SimpleNamespace

import torch

from hf_lstmcrf.training.averaging import Average


def test_the_mean_is_of_the_later_steps_and_survives_a_checkpoint(tmp_path):
    model = torch.nn.Linear(1, 1)
    average = Average(model, None)
    for step in range(1, 101):
        model.bias.data.fill_(step)
        average.on_step_end(None, SimpleNamespace(global_step=step, max_steps=100), None)
        if step in (20, 70):
            average.save(tmp_path)
            average = Average(model, tmp_path)
    average.swap()
    assert model.bias.item() == sum(range(50, 101, 10)) / 6
    average.swap()
    assert model.bias.item() == 100
