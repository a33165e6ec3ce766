"""The settings of a training run. Each is an option of `hf-lstmcrf train` and an argument of `train_tagger`."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from ..messages import InputError
from ..models.saved_format import DEFAULTS

MAX_WORDS = 120_000
# From this many training words on, a long run with less regularisation pays. On fewer it only overfits.
_LARGE_DATA = 150_000
_WARMUP_SHARE = 0.03


def _setting(default: Any, description: str, minimum: float = 0, maximum: float = float("inf")) -> Any:
    """Return a dataclass field that also carries its option's help, type and range."""
    metadata = {"help": f"{description} (default: {default})", "type": type(default), "range": (minimum, maximum)}
    return field(default=default, metadata=metadata)


def _run_dependent(defaults: tuple, description: str, minimum: float = 0, maximum: float = float("inf")) -> Any:
    """Return a field that is None until `Recipe.for_data` chooses among `defaults`.

    They are for small data, for large data and, if there is a third, for `--keep-labels`.
    """
    small, large, *keeping = defaults
    choices = [small, *[f"{large} from {_LARGE_DATA:,} training words"] * (large != small)]
    choices += [f"{value} with --keep-labels" for value in keeping]
    metadata = _setting(", or ".join(map(str, choices)), description, minimum, maximum).metadata
    return field(default=None, metadata=metadata | {"type": type(small), "defaults": defaults})


class _Settings:
    """Checks each field of a dataclass against its range."""

    def __post_init__(self: Any) -> None:
        for setting in fields(self):
            value, (minimum, maximum) = getattr(self, setting.name), setting.metadata["range"]
            if value is not None and not minimum <= value <= maximum:
                bound = f"at most {maximum}" if value > maximum else f"at least {minimum}"
                raise InputError(f"{setting.name.replace('_', ' ')} must be {bound}, not {value}")


@dataclass(frozen=True)
class Augmentation(_Settings):
    """How the training sentences vary from epoch to epoch."""

    mention_swap: float = _setting(0.4, "share of mentions swapped for others of their type", maximum=1)
    recase: float = _setting(0.06, "share of sentences put in upper or lower case", maximum=1)
    run_on: float = _setting(0.2, "share of sentences without a closing mark that run on into the next", maximum=0.9)


@dataclass(frozen=True)
class Recipe(_Settings):
    """How to optimise. The defaults were chosen on the validation splits of six data sets in three languages."""

    epochs: int = _run_dependent((40, 80), "passes over the training data", minimum=1)
    batch_size: int = _setting(0, "sentences a step; 0 takes about 1,200 words, and fewer for small data")
    learning_rate: float = _run_dependent((6e-3, 6e-3, 1e-3), "AdamW's peak rate, which falls linearly to 0", 1e-9, 1)
    weight_decay: float = _run_dependent((0.2, 0.12, 0.0), "AdamW's weight decay")
    beta2: float = _run_dependent((0.999, 0.98), "AdamW's decay of squared gradients", maximum=0.9999)
    dropout: float = _run_dependent((0.5, 0.33, 0.33), "dropout around each LSTM layer", maximum=0.99)
    teacher_words: int = _setting(1_000_000, "words for --teacher to label, the richest in names first; 0 takes all")
    seed: int = _setting(0, "with the same vectors and threads, the same seed gives the same model", maximum=2**32 - 1)

    def for_data(self, sentences: int, words: int, keep_labels: bool = False) -> Self:
        """Return the recipe with every default filled in for training data of this size."""
        # Small data gets small batches, and so still enough steps.
        words_per_batch = max(100, min(words / 32, 300), min(words / 150, 1200))
        batch_size = self.batch_size or max(1, round(words_per_batch * sentences / max(words, 1)))
        defaults = {}
        for setting in fields(self):
            if getattr(self, setting.name) is None:
                choices = setting.metadata["defaults"]
                defaults[setting.name] = choices[2 if keep_labels and len(choices) > 2 else words >= _LARGE_DATA]
        return replace(self, batch_size=batch_size, **defaults)

    def optimizer_arguments(self) -> dict[str, Any]:
        """Return the schedule and the optimizer's settings, under their names in `TrainingArguments`."""
        return {
            "num_train_epochs": self.epochs,
            "per_device_train_batch_size": self.batch_size,
            "learning_rate": self.learning_rate,
            "weight_decay": self.weight_decay,
            "adam_beta2": self.beta2,
            "warmup_steps": _WARMUP_SHARE,
        }


@dataclass(frozen=True)
class ModelSize(_Settings):
    """The size of a new model."""

    max_words: int = _setting(MAX_WORDS, "words of the vectors to keep, beside those of the training data")
    train_vectors: bool = _setting(DEFAULTS["train_vectors"], "train the word vectors too")
    learned_size: int = _setting(DEFAULTS["learned_size"], "width of a word's learned vector; 0 for none", 0, 4096)
    char_filters: int = _setting(DEFAULTS["char_filters"], "character filters; 0 turns characters off", 0, 4096)
    hidden_size: int = _setting(DEFAULTS["hidden_size"], "LSTM units a direction", 1, 4096)
    num_hidden_layers: int = _setting(DEFAULTS["num_hidden_layers"], "BiLSTM layers", 1, 32)
