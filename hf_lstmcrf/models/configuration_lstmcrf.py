"""The tagger's configuration."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any

from .pretrained import VersionedConfig

# The CRF's time and memory grow with the square of the number of labels.
MAX_LABELS = 2_000


def _is_number(value: Any, kind: type, low: float, high: float = inf) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and low <= value < high  # type: ignore[operator]


def _is_label_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(label, str) for label in value)


# What each setting must be, as a description and a test.
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(
        ("vocab_size", "char_size", "hidden_size", "num_hidden_layers", "format_version"),
        ("at least 1, and an integer", lambda value: _is_number(value, Integral, 1)),
    ),
    **dict.fromkeys(
        ("vector_size", "learned_size", "char_filters", "context_size", "subword_sources", "num_pieces", "piece_size"),
        ("at least 0, and an integer", lambda value: _is_number(value, Integral, 0)),
    ),
    **dict.fromkeys(
        ("dropout", "word_dropout"), ("at least 0 and below 1", lambda value: _is_number(value, Real, 0, 1))
    ),
    "learned_words": ("at least 2, and an integer", lambda value: _is_number(value, Integral, 2)),
    "temperature": ("above 0 and finite", lambda value: _is_number(value, Real, 0) and value > 0),
    "train_vectors": ("true or false", lambda value: isinstance(value, bool)),
    "trained_labels": ("a list of names", lambda value: value is None or _is_label_list(value)),
    "vocab_hash": ("a string", lambda value: value is None or isinstance(value, str)),
    **dict.fromkeys(("id2label", "label2id"), ("a mapping", lambda value: value is None or isinstance(value, Mapping))),
}


def check_label_count(count: int) -> None:
    """Raise `ValueError` if `count` is above `MAX_LABELS`."""
    if count > MAX_LABELS:
        raise ValueError(f"a tagger has at most {MAX_LABELS:,} labels, not {count:,}")


class LstmCrfConfig(VersionedConfig):
    """The configuration of an embedding-BiLSTM-CRF tagger. The labels are `id2label`, as for any token classifier.

    Args:
        vocab_size: The number of word vectors.
        vector_size: The dimension of the word vectors, or 0 for a model with only subword vectors.
        train_vectors: Whether the word vectors are trained. If not, they are stored as int8.
        subword_sources: The number of subword tokenizers. Each gives a word one more vector, from its pieces.
        num_pieces: The number of pieces of all those tokenizers, plus one for padding.
        piece_size: The dimension of a piece's vector. These are frozen, and stored as int8.
        learned_words: How many of the first ids also have a small embedding that is always trained.
        learned_size: The dimension of that embedding, or 0 for none.
        char_size: The dimension of a character's embedding.
        char_filters: The number of filters of the character CNN, or 0 for a model that reads no characters.
        hidden_size: The LSTM's units in each direction.
        num_hidden_layers: The number of BiLSTM layers.
        context_size: The hidden units of the document context network, or 0 for none. Training sets it.
        dropout: The dropout probability before and after each layer.
        word_dropout: The probability that training replaces a word's vector by that of the unknown word.
        temperature: The divisor of the CRF's scores when probabilities are computed. It changes neither tags nor loss.
        trained_labels: The label names with which the head was last trained, written when the model is saved. They
            define the CRF's states, so that renaming the labels later changes no tag.
        vocab_hash: The hash of the tokenizer's vocabulary, by which another tokenizer is refused. None if unknown.

    Raises:
        ValueError: If a setting is misspelt, of the wrong type or out of range, or there are over `MAX_LABELS` labels.
    """

    model_type = "lstmcrf"

    vocab_size: int = 2
    vector_size: int = 300
    train_vectors: bool = False
    subword_sources: int = 0
    num_pieces: int = 0
    piece_size: int = 0
    learned_words: int = 2
    learned_size: int = 16
    char_size: int = 32
    char_filters: int = 64
    hidden_size: int = 128
    num_hidden_layers: int = 1
    context_size: int = 0
    dropout: float = 0.33
    word_dropout: float = 0.12
    temperature: float = 1.0
    trained_labels: list[str] | None = None
    vocab_hash: str | None = None
    pad_token_id: int | None = 0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.auto_map = {
            "AutoConfig": "configuration_lstmcrf.LstmCrfConfig",
            "AutoModel": "modeling_lstmcrf.LstmCrfModel",
            "AutoModelForTokenClassification": "modeling_lstmcrf.LstmCrfForTokenClassification",
        }

    def __setattr__(self, name: str, value: Any) -> None:
        # Checked on assignment, because `from_pretrained` applies its keyword arguments after construction.
        if name in _RULES and not _RULES[name][1](value):
            raise ValueError(f"{name} must be {_RULES[name][0]}, not {value!r:.60}")
        # Scripts often set only one of the two label maps, so each updates the other. The constructor assigns both
        # before `vocab_size`, and there `id2label` wins.
        if name == "label2id" and value and (self.id2label is None or "vocab_size" in vars(self)):
            name, value = "id2label", {index: label for label, index in value.items()}
        if name == "id2label" and value is not None:
            check_label_count(len(value))
            if set(map(str, value)) != set(map(str, range(len(value)))):
                raise ValueError(f"the label ids must be 0 to {len(value) - 1}, not {list(value)!r:.60}")
            value = {int(index): label for index, label in value.items()}
            super().__setattr__("label2id", {label: index for index, label in value.items()})
        if name != "label2id" or value is not None:
            super().__setattr__(name, value)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load the configuration of a folder or a Hub repository. The arguments are those of transformers.

        Returns:
            The configuration.

        Raises:
            OSError: If `config.json` is missing or is not a configuration.
            ValueError: If a setting is invalid.
        """
        try:
            return super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except (AttributeError, TypeError) as error:  # transformers does not check the types of its own keys
            raise OSError(f"{pretrained_model_name_or_path}: config.json is damaged ({error})") from error

    @property
    def label_names(self) -> tuple[str, ...]:
        """The labels in the order of their ids."""
        return tuple(str(label) for _, label in sorted(self.id2label.items()))


def is_tagger(model: Any) -> bool:
    """Return whether `model` is a tagger. Its config tells, since one loaded as remote code is of another class."""
    return getattr(getattr(model, "config", None), "model_type", None) == LstmCrfConfig.model_type
