from xml.etree import ElementTree

import pytest
from transformers import TrainerState

from hf_lstmcrf.hub.run_summary import plot_training


@pytest.mark.parametrize("scores", [[0.0], [1.0, 1.0], [0.2, 0.913, 0.9], [0.5 + n / 1000 for n in range(200)]])
def test_each_epoch_is_a_point_inside_its_panel(scores):
    history = [{"epoch": float(n), "loss": 1 / n, "eval_f1": score} for n, score in enumerate(scores, 1)]
    best, last = scores.index(max(scores)) + 1, len(scores)
    state = TrainerState(epoch=last, global_step=7 * last, best_global_step=7 * best, log_history=history)
    svg = plot_training(state, "F1")
    for line, values in zip(ElementTree.fromstring(svg).findall(".//{*}polyline"), ("loss", "eval_f1"), strict=True):
        heights = [float(point.split(",")[1]) for point in line.get("points").split()]
        ranked = [height for _, height in sorted(zip((entry[values] for entry in history), heights, strict=True))]
        assert ranked == sorted(heights, reverse=True) and 0 <= min(heights) <= max(heights) <= 200
    assert f"Best: epoch {best}, {100 * max(scores):.2f}" in svg


@pytest.mark.parametrize(
    ("history", "best_step", "panels"),
    [
        ([{"epoch": 1.0, "loss": 2.0, "eval_f1": 0.5}], None, 2),
        ([{"epoch": 1.0, "loss": 2.0}], None, 1),
        ([{"epoch": 1.0, "loss": 2.0, "eval_f1": float("nan")}], 7, 1),
        ([{"epoch": 0.3, "loss": 2.0}, {"epoch": 2.0, "eval_f1": 0.5}], 7, 2),
        ([], None, 1),
    ],
)
def test_a_run_without_a_best_step_or_scores_is_plotted(history, best_step, panels):
    state = TrainerState(epoch=2, global_step=14, best_global_step=best_step, log_history=history)
    svg = plot_training(state, "F1")
    assert len(ElementTree.fromstring(svg).findall(".//{*}polyline")) == panels and "Best" not in svg
