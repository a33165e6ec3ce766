"""The config of a table of word vectors."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput, can_return_tuple

from .pretrained import StrictModel, VersionedConfig, padded_size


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


# Word vectors as a Hub model, with the negative-sampling loss of Mikolov et al. (2013).

_SCORES = 1 << 24  # cosines held at a time

WordOrWords = str | Sequence[str]


@dataclass
class SkipGramOutput(ModelOutput):
    """`loss` is the mean over pairs. `logits` is `[pairs, 1 + negatives]`, with the true context first."""

    loss: Tensor | None = None
    logits: Tensor | None = None


def _encode(words: Sequence[str]) -> Tensor:
    text = json.dumps(list(words), ensure_ascii=False, separators=(",", ":"))
    return torch.frombuffer(bytearray(text, "utf-8"), dtype=torch.uint8)


def _cosines(queries: Tensor, table: Tensor, scales: Tensor) -> Tensor:
    if table.is_cpu and len(queries) == 1:  # NumPy's BLAS takes a fraction of torch's time for a single query
        return torch.from_numpy(table.numpy() @ queries.numpy()[0] * scales.numpy())[None]
    return (queries @ table.T).mul_(scales)


class SkipGramModel(StrictModel):
    """A list of words, most frequent first, and a vector for each. Build one with `from_vectors`."""

    config_class = SkipGramConfig
    main_input_name = "centre"
    counts: Any  # None without context vectors
    word_list: Tensor
    _scales: tuple[Any, Tensor] | None = None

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

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """The row of each word."""
        return {word: row for row, word in enumerate(self.words)}

    def __contains__(self, word: str) -> bool:
        return self._spell(word) in self.word_ids

    def lookup(self, words: WordOrWords) -> Tensor:
        """Give a word's vector, or `[words, dim]` for a list. A word without one raises `ValueError`."""
        vectors = self.vectors[self._rows(words)]
        return vectors[0] if isinstance(words, str) else vectors

    def similarity(self, first: WordOrWords, second: WordOrWords) -> Any:
        """Give the cosine of two words. Lists give a list: they pair item by item, and a lone word with every item."""
        cosines = self._unit(self._questions(first, second)).prod(1).sum(1).tolist()
        return cosines[0] if isinstance(first, str) and isinstance(second, str) else cosines

    def nearest(self, words: WordOrWords, top: int = 10) -> Any:
        """Give the `top` other words that are closest to a word, as `(word, cosine)`. A list gives a list of those."""
        return self._search([words], [1], top)

    def analogy(self, a: WordOrWords, b: WordOrWords, c: WordOrWords, top: int = 10) -> Any:
        """Answer "`a` is to `b` as `c` is to what?" with the words `nearest` to `b - a + c`. Lists give a list."""
        return self._search([a, b, c], [-1, 1, 1], top)

    def _spell(self, word: str) -> str:
        return word.lower() if (self.config.origin or {}).get("lowercase") else word

    def _rows(self, words: WordOrWords) -> Tensor:
        words = [words] if isinstance(words, str) else list(words)
        rows = [self.word_ids.get(word, -1) for word in words]
        for at in (at for at, row in enumerate(rows) if row < 0):
            if (word := words[at]) not in self:
                others = [other for other in (word.lower(), word.title(), word.upper()) if other in self.word_ids]
                advice = f"; did you mean {others[0]!r}?" if others else ""
                raise ValueError(f"{word!r} is not among the {len(self.words):,} words that have a vector{advice}")
            rows[at] = self.word_ids[self._spell(word)]
        return torch.tensor(rows, dtype=torch.long, device=self.device)

    def _questions(self, *terms: WordOrWords) -> Tensor:
        """Give the words' rows as `[questions, terms]`."""
        rows = [self._rows(term) for term in terms]
        if len(lengths := {len(own) for own, term in zip(rows, terms, strict=True) if not isinstance(term, str)}) > 1:
            raise ValueError(f"the lists of words must be equally long, not {sorted(lengths)}")
        return torch.stack(torch.broadcast_tensors(*rows), dim=1)

    def _unit(self, rows: Tensor) -> Tensor:
        return nn.functional.normalize(self.vectors[rows].float(), dim=-1)

    def _search(self, terms: list[WordOrWords], signs: list[int], top: int) -> Any:
        if top < 1:
            raise ValueError(f"top must be at least 1, not {top}")
        questions, table, scales, found = self._questions(*terms), self.vectors.float(), self._inverse_lengths(), []
        for rows in questions.split(_SCORES // len(table) + 1):
            queries = nn.functional.normalize(table.new_tensor(signs) @ self._unit(rows))
            best = _cosines(queries, table, scales).scatter_(1, rows, -torch.inf).topk(min(top, len(table)))
            for ids, cosines in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                found.append([(self.words[row], cos) for row, cos in zip(ids, cosines, strict=True) if cos > -2])
        return found[0] if all(isinstance(term, str) for term in terms) else found

    def _inverse_lengths(self) -> Tensor:
        """They cost as much as a search, and so are kept until the vectors change or train."""
        weight = self.embeddings.weight
        state = None if self.training or weight.is_inference() else (weight.data_ptr(), weight._version)
        if state is None or self._scales is None or self._scales[0] != state:
            self._scales = state, 1 / self.vectors.float().norm(dim=1).clamp(min=1e-12)
        return self._scales[1]

    def train(self, mode: bool = True) -> Self:
        self._scales = None  # a fused optimiser does not count its changes in `_version`
        return super().train(mode)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        """Take other vectors for the same words."""
        if value.weight.shape != self.vectors.shape:
            raise ValueError(f"the vectors must have shape {list(self.vectors.shape)}, not {list(value.weight.shape)}")
        self.embeddings, self._scales = value, None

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
        self.__dict__.pop("word_ids", None)
        self._scales = None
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
        logits = (self.embeddings(centre)[:, None] @ self.context_embeddings(targets).mT)[:, 0].float()
        if not return_loss:
            return SkipGramOutput(logits=logits)
        noise = nn.functional.softplus(logits[:, 1:]) * (negatives != context[:, None])
        losses = nn.functional.softplus(-logits[:, 0]) + noise.sum(1)
        return SkipGramOutput(loss=losses.sum() / max(len(losses), 1), logits=logits)  # subsampling can leave no pair
