"""The settings of a training run. Each is also an option of `hf-lstmcrf train`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from ..messages import InputError
from ..models.configuration_lstmcrf import LstmCrfConfig

MAX_WORDS = 120_000
# From this many training words on, a long run at a high rate pays. On fewer it only overfits.
_MUCH_DATA = 150_000


def _setting(default: Any, text: str, least: float = 0, most: float = float("inf")) -> Any:
    about = {"help": f"{text} (default: {default})", "type": type(default), "range": (least, most)}
    return field(default=default, metadata=about)


def _by_size(little: Any, much: Any, text: str, least: float = 0, most: float = float("inf")) -> Any:
    """A setting that is None until `Recipe.for_data` chooses between two defaults."""
    about = _setting(little, text, least, most).metadata | {"defaults": (little, much)}
    about["help"] = f"{text} (default: {little}, or {much} from {_MUCH_DATA:,} training words)"
    return field(default=None, metadata=about)


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults were chosen on the validation splits of CoNLL-2003 and WNUT-17."""

    epochs: int = _by_size(40, 80, "passes over the training data", least=1)
    batch_size: int = _setting(0, "sentences a step; 0 takes about 1,200 words, and fewer for small data")
    learning_rate: float = _by_size(3e-3, 6e-3, "AdamW's peak rate, which falls linearly to 0", least=1e-9, most=1)
    weight_decay: float = _by_size(0.2, 0.12, "AdamW's weight decay")
    beta2: float = _by_size(0.999, 0.98, "AdamW's decay of squared gradients", most=0.9999)
    mention_swap: float = _setting(0.4, "share of mentions swapped for others of their type", most=1)
    recase: float = _setting(0.06, "share of sentences put in upper or lower case", most=1)
    run_on: float = _setting(0.2, "share of sentences without a closing mark that run on into the next", most=0.9)
    dropout: float = _setting(LstmCrfConfig.dropout, "dropout around each LSTM layer", most=0.99)
    teacher_words: int = _setting(1_000_000, "words for --teacher to label, the richest in names first; 0 takes all")
    seed: int = _setting(0, "with the same vectors and threads, the same seed gives the same model", most=2**32 - 1)

    def __post_init__(self) -> None:
        _check_ranges(self)

    def for_data(self, sentences: Sequence[Sequence[str]]) -> Self:
        """Settle what depends on the size of the training data. Small data gets small batches, and so enough steps."""
        words = sum(map(len, sentences))
        unset = [each for each in fields(self) if getattr(self, each.name) is None]
        size = self.batch_size or max(1, round(min(1200, max(100, words / 150)) * len(sentences) / words))
        return replace(
            self, batch_size=size, **{each.name: each.metadata["defaults"][words >= _MUCH_DATA] for each in unset}
        )


@dataclass(frozen=True)
class Shape:
    """The size of a new model."""

    max_words: int = _setting(MAX_WORDS, "words of the vectors to keep, beside those of the training data")
    train_vectors: bool = _setting(LstmCrfConfig.train_vectors, "train the word vectors too")
    learned_size: int = _setting(
        LstmCrfConfig.learned_size, "width of a training word's own vector; 0 for none", most=4096
    )
    char_filters: int = _setting(LstmCrfConfig.char_filters, "character filters; 0 turns characters off", most=4096)
    hidden_size: int = _setting(LstmCrfConfig.hidden_size, "LSTM units a direction", least=1, most=4096)
    num_hidden_layers: int = _setting(LstmCrfConfig.num_hidden_layers, "BiLSTM layers", least=1, most=32)

    def __post_init__(self) -> None:
        _check_ranges(self)


def _check_ranges(settings: Recipe | Shape) -> None:
    for each in fields(settings):
        value, (least, most) = getattr(settings, each.name), each.metadata["range"]
        if value is not None and not least <= value <= most:
            bound = f"at most {most}" if value > most else f"at least {least}"
            raise InputError(f"{each.name.replace('_', ' ')} must be {bound}, not {value}")
