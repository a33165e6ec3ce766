"""Word vectors as a Hub model, with the negative-sampling loss of Mikolov et al. (2013)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput, can_return_tuple

from .checkpoint import WholeModel, padded_size
from .configuration_skipgram import SkipGramConfig


@dataclass
class SkipGramOutput(ModelOutput):
    """`loss` is the mean over pairs. `logits` is `[pairs, 1 + negatives]`, with the true context first."""

    loss: Tensor | None = None
    logits: Tensor | None = None


def _encode(words: Sequence[str]) -> Tensor:
    text = json.dumps(list(words), ensure_ascii=False, separators=(",", ":"))
    return torch.frombuffer(bytearray(text, "utf-8"), dtype=torch.uint8)


class SkipGramModel(WholeModel):
    """A list of words, most frequent first, and a vector for each. Build one with `from_vectors`."""

    config_class = SkipGramConfig
    main_input_name = "centre"
    counts: Any  # None without context vectors
    word_list: Tensor

    def __init__(self, config: SkipGramConfig) -> None:
        super().__init__(config)
        self.embeddings = nn.Embedding(config.vocab_size, config.dim)
        self.context_embeddings = nn.Embedding(config.vocab_size, config.dim) if config.has_context else None
        self.register_buffer("counts", torch.zeros(config.vocab_size, dtype=torch.long) if config.has_context else None)
        # As UTF-8 JSON among the weights, the words go wherever the vectors go.
        self.register_buffer("word_list", torch.zeros(config.word_bytes, dtype=torch.uint8))
        self.post_init()

    @classmethod
    def from_vectors(
        cls,
        words: Sequence[str],
        vectors: Tensor,
        *,
        context_vectors: Tensor | None = None,
        counts: Tensor | None = None,
        origin: dict[str, Any] | None = None,
    ) -> Self:
        """Wrap `vectors`, `[words, dim]`, without a copy. With `context_vectors` and `counts` the model can train."""
        if vectors.ndim != 2 or len(vectors) != len(words):
            raise ValueError(f"{len(words)} words need vectors of shape [{len(words)}, dim], not {list(vectors.shape)}")
        if (context_vectors is None) != (counts is None):
            raise ValueError("context_vectors and counts come together")
        encoded = _encode(words)
        weights = {"embeddings.weight": vectors, "word_list": encoded}
        if context_vectors is not None and counts is not None:
            weights |= {"context_embeddings.weight": context_vectors, "counts": counts}
        config = SkipGramConfig(
            vocab_size=len(words),
            dim=vectors.shape[1],
            word_bytes=len(encoded),
            has_context=counts is not None,
            origin=origin,
        )
        with torch.device("meta"):
            model = cls(config)
        model.load_state_dict({name: tensor.contiguous() for name, tensor in weights.items()}, assign=True)
        return model.eval()

    @cached_property
    def words(self) -> list[str]:
        """The word of each row."""
        return json.loads(self.word_list.cpu().numpy().tobytes())

    @property
    def vectors(self) -> Tensor:
        """The word vectors, `[words, dim]`, outside the autograd graph."""
        return self.embeddings.weight.detach()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        """Take other vectors for the same words."""
        if value.weight.shape != self.vectors.shape:
            raise ValueError(f"the vectors must have shape {list(self.vectors.shape)}, not {list(value.weight.shape)}")
        self.embeddings = value

    @torch.no_grad()
    def _resize_token_embeddings(
        self, new_num_tokens: int | None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Embedding:
        """Cut or grow the tables, the counts and the words. A new row N is the mean vector, named `[unusedN]`."""
        size = padded_size(new_num_tokens or len(self.words), pad_to_multiple_of)
        added = [f"[unused{row}]" for row in range(len(self.words), size)]
        for table in filter(None, (self.embeddings, self.context_embeddings)):
            rows = torch.cat([table.weight[:size], table.weight.mean(0).expand(len(added), -1)])
            table.weight, table.num_embeddings = nn.Parameter(rows, table.weight.requires_grad), size
        if self.counts is not None:
            self.counts = torch.cat([self.counts[:size], self.counts.new_zeros(len(added))])
        self.words = self.words[:size] + added
        self.word_list = _encode(self.words).to(self.word_list.device)
        self.config.vocab_size, self.config.word_bytes = size, len(self.word_list)
        return self.embeddings

    @can_return_tuple
    def forward(self, centre: Tensor, context: Tensor, negatives: Tensor, return_loss: bool = True) -> SkipGramOutput:
        """Score each centre word against its true context word and against words drawn at random.

        Args:
            centre: Word ids, `[pairs]`.
            context: The id of a word seen near each, `[pairs]`.
            negatives: Ids drawn at random, `[pairs, negatives]`. One that equals the context word adds no loss.
            return_loss: Whether to compute the loss. It tells `Trainer` that there is one without labels.
        """
        if self.context_embeddings is None:
            raise ValueError("imported vectors have no context vectors, and so no skip-gram loss")
        targets = torch.cat([context[:, None], negatives], dim=1)
        logits = (self.context_embeddings(targets) * self.embeddings(centre)[:, None]).sum(-1).float()
        if not return_loss:
            return SkipGramOutput(logits=logits)
        noise = nn.functional.softplus(logits[:, 1:]) * (negatives != context[:, None])
        return SkipGramOutput(loss=(nn.functional.softplus(-logits[:, 0]) + noise.sum(1)).mean(), logits=logits)
