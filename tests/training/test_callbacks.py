from types import SimpleNamespace

import torch

from hf_lstmcrf.training.callbacks import WeightAveraging


def test_the_mean_is_of_the_later_steps_and_survives_a_checkpoint(tmp_path):
    model, args = torch.nn.Linear(1, 1), SimpleNamespace(should_save=True, output_dir=tmp_path)
    averaging = WeightAveraging(model)
    for step in range(1, 101):
        model.bias.data.fill_(step)
        averaging.on_step_end(args, state := SimpleNamespace(global_step=step, max_steps=100), None)
        if step in (20, 70):
            (checkpoint := tmp_path / f"checkpoint-{step}").mkdir()
            averaging.on_save(args, state, None)
            averaging = WeightAveraging(model)
            averaging.load(checkpoint)
    averaging.swap()
    assert model.bias.item() == sum(range(50, 101, 10)) / 6
    averaging.swap()
    assert model.bias.item() == 100
