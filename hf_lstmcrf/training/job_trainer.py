"""The Trainer behind `hf-lstmcrf train`, which chooses the weights to keep."""

from pathlib import Path
from typing import Any

from transformers import PrinterCallback

from ..hub.run_summary import measure
from ..messages import get_logger
from .averaging import Average
from .progress import Progress, criterion
from .trainer import LstmCrfTrainer

logger = get_logger(__name__)


class JobTrainer(LstmCrfTrainer):
    """Ends with the best epoch's weights or the mean of the later ones, whichever validates better.

    It validates as `evaluate` scores: through Tagger, with labels that the model lacks counted as missed.
    """

    def run(self, checkpoint: Path | None) -> None:
        """Train from the start, or from `checkpoint`."""
        self._average = Average(self.model, checkpoint)
        self.remove_callback(PrinterCallback)
        self.add_callback(Progress())
        self.add_callback(self._average)
        self.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    def _choose_weights(self) -> None:
        self.accelerator.wait_for_everyone()
        if not self._average.count:
            return
        self._average.swap()
        score = self._validate()["eval_f1"]
        if self.is_world_process_zero():
            logger.info(f"Mean of the later weights: validation {criterion(self.model)} {score:.2%}")
        if score > self.state.best_metric:
            self.state.best_metric, self.is_averaged = score, True
        else:
            self._average.swap()

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        metrics = self._validate()
        self.log(metrics)
        # Until an epoch scores above 0 the latest is kept, since few or partial labels may leave no entity to score.
        self.state.best_metric = self.state.best_metric or None
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _validate(self) -> dict[str, float]:
        scores = measure(self, "validation", self.eval_dataset, None).scores
        return {f"eval_{name}": scores[name] for name in ("precision", "recall", "f1", "accuracy")}

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save:
            self._average.save(Path(output_dir))
