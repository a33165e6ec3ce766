"""The tagger's configuration."""

from typing import Any

from .pretrained import VersionedConfig

# The CRF's time and memory grow with the square of the number of labels.
MAX_LABELS = 2_000


class LstmCrfConfig(VersionedConfig):
    """The shape of an embedding-BiLSTM-CRF tagger. The labels are `id2label`, as for any token classifier.

    Args:
        vocab_size: The tokenizer's size.
        vector_size: The width of the word vectors.
        train_vectors: Whether the word vectors train. If not, they are kept at one byte a number.
        learned_words: How many of the first ids also have a small vector that always trains.
        learned_size: That vector's width, or 0 for none.
        char_size: The width of a character's embedding.
        char_filters: The character convolution's filters, or 0 for a model that sees words only.
        hidden_size: The LSTM's units in each direction.
        num_hidden_layers: The number of BiLSTM layers.
        context_size: The units of the network for document context, or 0 for none. Training sets it.
        dropout: The dropout before and after each layer.
        word_dropout: The share of words that training sees as unknown, by their characters alone.
        temperature: What the chain's scores are divided by for probabilities. It changes neither tags nor the loss.
        trained_labels: The labels' names when the head last trained, which the model sets. They fix the chain's
            states, so that renaming the labels later changes no tag.
    """

    model_type = "lstmcrf"

    vocab_size: int = 2
    vector_size: int = 300
    train_vectors: bool = False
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
    pad_token_id: int | None = 0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        for name in ("vocab_size", "vector_size", "char_size", "hidden_size", "num_hidden_layers"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        for name in ("dropout", "word_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 0 and below 1, not {getattr(self, name)}")
        if not self.temperature > 0:
            raise ValueError(f"temperature must be above 0, not {self.temperature}")
        self.auto_map = {
            "AutoConfig": "configuration_lstmcrf.LstmCrfConfig",
            "AutoModel": "modeling_lstmcrf.LstmCrfModel",
            "AutoModelForTokenClassification": "modeling_lstmcrf.LstmCrfForTokenClassification",
        }

    def __setattr__(self, name: str, value: Any) -> None:
        # Scripts often pass one of the two maps alone, which would leave the other stale.
        if name == "label2id" and value and (self.id2label is None or getattr(self, "_post_init_done", False)):
            name, value = "id2label", {number: label for label, number in value.items()}
        if name == "id2label" and value is not None:
            value = {int(number): label for number, label in value.items()}
            super().__setattr__("label2id", {label: number for number, label in value.items()})
        if name != "label2id" or value is not None:
            super().__setattr__(name, value)

    @property
    def label_names(self) -> tuple[str, ...]:
        """The labels in the order of their ids."""
        return tuple(str(label) for _, label in sorted(self.id2label.items()))
