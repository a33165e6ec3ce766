"""The config of a table of word vectors."""

from typing import Any

from .checkpoint import VersionedConfig


class SkipGramConfig(VersionedConfig):
    """The shape and the lineage of a `SkipGramModel`.

    Args:
        vocab_size: The number of words.
        dim: The length of a vector.
        word_bytes: The size of the word list, which is stored among the weights.
        has_context: Whether there are context vectors and word counts to train with. Imported vectors lack them.
        origin: Where the vectors come from: `{"method": "skip-gram", ...}` with the settings and the size of the
            corpus, or `{"method": "import", "file": NAME}`.
    """

    model_type = "skipgram"

    vocab_size: int = 0
    dim: int = 128
    word_bytes: int = 0
    has_context: bool = True
    origin: dict[str, Any] | None = None
