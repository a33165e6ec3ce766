"""The settings of a training run. Each is also an option of `hf-lstmcrf train`."""

from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import InputError
from ..models.configuration_lstmcrf import LstmCrfConfig

MAX_WORDS = 120_000


def _setting(default: Any, text: str, least: float = 0, most: float = float("inf")) -> Any:
    return field(default=default, metadata={"help": text, "range": (least, most)})


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults were chosen on CoNLL-2003's validation split."""

    epochs: int = _setting(80, "passes over the training data", least=1)
    batch_size: int = _setting(0, "sentences a step; 0 takes about 1,200 words, and fewer for small data")
    learning_rate: float = _setting(6e-3, "AdamW's peak rate, which falls linearly to 0", least=1e-9, most=1)
    weight_decay: float = _setting(0.12, "AdamW's weight decay")
    mention_swap: float = _setting(0.4, "share of mentions swapped for others of their type", most=1)
    recase: float = _setting(0.06, "share of sentences put in upper or lower case", most=1)
    run_on: float = _setting(0.2, "share of sentences without a closing mark that run on into the next", most=0.9)
    dropout: float = _setting(LstmCrfConfig.dropout, "dropout around each LSTM layer", most=0.99)
    teacher_words: int = _setting(1_000_000, "words for --teacher to label, the richest in names first; 0 takes all")
    seed: int = _setting(0, "with the same vectors and threads, the same seed gives the same model", most=2**32 - 1)

    def __post_init__(self) -> None:
        _check_ranges(self)

    def sentences_a_step(self, sentences: int, words: int) -> int:
        """Give the batch size. Small data gets small batches, and so still enough steps."""
        return self.batch_size or max(1, round(min(1200, max(100, words / 150)) * sentences / words))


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
        if not least <= value <= most:
            bound = f"at most {most}" if value > most else f"at least {least}"
            raise InputError(f"{each.name.replace('_', ' ')} must be {bound}, not {value}")
