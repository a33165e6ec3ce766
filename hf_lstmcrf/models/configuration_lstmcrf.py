"""The tagger's configuration."""

from typing import Any

from .pretrained import VersionedConfig
from .saved_format import DEFAULTS, MODEL_TYPE, check_setting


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

    model_type = MODEL_TYPE

    vocab_size: int = DEFAULTS["vocab_size"]
    vector_size: int = DEFAULTS["vector_size"]
    train_vectors: bool = DEFAULTS["train_vectors"]
    subword_sources: int = DEFAULTS["subword_sources"]
    num_pieces: int = DEFAULTS["num_pieces"]
    piece_size: int = DEFAULTS["piece_size"]
    learned_words: int = DEFAULTS["learned_words"]
    learned_size: int = DEFAULTS["learned_size"]
    char_size: int = DEFAULTS["char_size"]
    char_filters: int = DEFAULTS["char_filters"]
    hidden_size: int = DEFAULTS["hidden_size"]
    num_hidden_layers: int = DEFAULTS["num_hidden_layers"]
    context_size: int = DEFAULTS["context_size"]
    dropout: float = DEFAULTS["dropout"]
    word_dropout: float = DEFAULTS["word_dropout"]
    temperature: float = DEFAULTS["temperature"]
    trained_labels: list[str] | None = DEFAULTS["trained_labels"]
    vocab_hash: str | None = DEFAULTS["vocab_hash"]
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
        check_setting(name, value)
        # Scripts often set only one of the two label maps, so each updates the other. The constructor assigns both
        # before `vocab_size`, and there `id2label` wins.
        if name == "label2id" and value and (self.id2label is None or "vocab_size" in vars(self)):
            name, value = "id2label", {index: label for label, index in value.items()}
            check_setting(name, value)
        if name == "id2label" and value is not None:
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
