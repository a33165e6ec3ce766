"""Word vectors as a transformers model, with the negative-sampling loss of Mikolov et al. (2013)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers.utils import ModelOutput, can_return_tuple

from .pretrained import StrictModel, VersionedConfig, padded_size
from .word_ids import SubwordTokenizer, normalize_word, replace_surrogates

_MAX_COSINES = 1 << 24  # in memory at a time, during a search

# In subword vectors, this starts the name of each piece that is not a word by itself.
PIECE_PREFIX = "##"

WordOrWords = str | Sequence[str]


class SkipGramConfig(VersionedConfig):
    """The shape and the origin of a `SkipGramModel`.

    Args:
        vocab_size: The number of words.
        dim: The vector size.
        word_bytes: The size of the word list, which is stored among the weights.
        tokenizer_bytes: The size of a subword tokenizer, which is stored there too, or 0 for vectors of whole words.
        has_context: Whether there are context vectors and word counts to train with. Imported vectors lack them.
        origin: Where the vectors come from: `{"method": "skip-gram", ...}` with the settings and the size of the
            corpus, `{"method": "import", "file": NAME}` or `{"method": "subwords", "model": NAME, "license": ID}`.

    Raises:
        ValueError: If a field has the wrong type or is out of range.
    """

    model_type = "skipgram"

    vocab_size: int = 0
    dim: int = 128
    word_bytes: int = 0
    tokenizer_bytes: int = 0
    has_context: bool = True
    origin: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        for name, minimum in (("vocab_size", 0), ("dim", 1), ("word_bytes", 0), ("tokenizer_bytes", 0)):
            if type(value := getattr(self, name)) is not int or value < minimum:
                raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}")
        if not isinstance(self.has_context, bool):
            raise ValueError(f"has_context must be true or false, not {self.has_context!r}")
        if not isinstance(self.origin, dict | None):
            raise ValueError(f"origin must be a mapping or null, not {self.origin!r}")

    @property
    def is_lowercase(self) -> bool:
        """Whether the vectors were trained on lower-cased text, so that queries are lower-cased too."""
        return bool((self.origin or {}).get("lowercase"))


@dataclass
class SkipGramOutput(ModelOutput):
    """The output of `SkipGramModel`.

    Attributes:
        loss: The mean negative-sampling loss per pair.
        logits: Dot products `(pairs, 1 + negatives)`, with the true context word's first.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None


class SkipGramModel(StrictModel):
    """A list of words, most frequent first, and a vector for each.

    Subword vectors list the pieces of a tokenizer instead. Any word's vector is then the mean of its pieces'.

    Get one from `train_vectors`, `load_vectors`, `from_pretrained` or `from_vectors`.
    """

    config_class = SkipGramConfig
    main_input_name = "centre"
    counts: Any  # (vocab_size,), or None without context vectors
    word_list: Tensor
    tokenizer_json: Any  # UTF-8 bytes, or None for vectors of whole words
    # The state of the weights, and the inverse norms that were computed from it.
    _norm_cache: tuple[Any, Tensor] | None = None

    def __init__(self, config: SkipGramConfig) -> None:
        super().__init__(config)
        self.embeddings = nn.Embedding(config.vocab_size, config.dim)
        self.context_embeddings = nn.Embedding(config.vocab_size, config.dim) if config.has_context else None
        self.register_buffer("counts", torch.zeros(config.vocab_size, dtype=torch.long) if config.has_context else None)
        # Stored as UTF-8 JSON among the weights, the words go wherever the vectors go.
        self.register_buffer("word_list", torch.zeros(config.word_bytes, dtype=torch.uint8))
        tokenizer_json = torch.zeros(config.tokenizer_bytes, dtype=torch.uint8)
        self.register_buffer("tokenizer_json", tokenizer_json if config.tokenizer_bytes else None)
        self.post_init()

    @classmethod
    def from_vectors(
        cls,
        words: Sequence[str],
        vectors: Tensor,
        *,
        context_vectors: Tensor | None = None,
        counts: Tensor | None = None,
        subword_tokenizer: SubwordTokenizer | None = None,
        origin: dict[str, Any] | None = None,
    ) -> Self:
        """Wrap existing vectors in a model. Contiguous tensors are not copied.

        Args:
            words: The vocabulary.
            vectors: The word vectors, `(vocab_size, dim)`.
            context_vectors: The context vectors, `(vocab_size, dim)`, which the loss needs.
            counts: Each word's count in the corpus, `(vocab_size,)`. Required with `context_vectors`.
            subword_tokenizer: For subword vectors, the tokenizer whose ids are the rows of `vectors`.
            origin: As in `SkipGramConfig`.

        Returns:
            The model, in evaluation mode.

        Raises:
            ValueError: If the vectors do not match the words, or only one of `context_vectors` and `counts` is given.
        """
        if vectors.ndim != 2 or len(vectors) != len(words):
            raise ValueError(f"{len(words)} words need vectors of shape [{len(words)}, dim], not {list(vectors.shape)}")
        if (context_vectors is None) != (counts is None):
            raise ValueError("context_vectors and counts must be given together")
        word_list = _serialize_words(words)
        weights = {"embeddings.weight": vectors, "word_list": word_list}
        if context_vectors is not None and counts is not None:
            weights |= {"context_embeddings.weight": context_vectors, "counts": counts}
        if subword_tokenizer is not None:
            weights["tokenizer_json"] = _encode_text(subword_tokenizer.backend.to_str())
        config = SkipGramConfig(
            vocab_size=len(words),
            dim=vectors.shape[1],
            word_bytes=len(word_list),
            tokenizer_bytes=len(weights.get("tokenizer_json", ())),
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

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """The row of each word."""
        return {word: row for row, word in enumerate(self.words)}

    @cached_property
    def subword_tokenizer(self) -> SubwordTokenizer | None:
        """The tokenizer that splits a word into rows, or None for vectors of whole words."""
        if self.tokenizer_json is None:
            return None
        return SubwordTokenizer(Tokenizer.from_buffer(self.tokenizer_json.cpu().numpy().tobytes()))

    @property
    def vectors(self) -> Tensor:
        """The word vectors `(vocab_size, dim)`, detached from the autograd graph."""
        return self.embeddings.weight.detach()

    def __contains__(self, word: str) -> bool:
        if self.subword_tokenizer is not None:
            return self.subword_tokenizer.knows(word)
        return self._apply_casing(word) in self.word_ids

    def lookup(self, words: WordOrWords) -> Tensor:
        """Look up word vectors.

        Args:
            words: A word, or a list of words.

        Returns:
            `(dim,)` for a word, and `(words, dim)` for a list.

        Raises:
            ValueError: If a word has no vector.
        """
        vectors = self._embed(words)[0]
        return vectors[0] if isinstance(words, str) else vectors

    def similarity(self, first: WordOrWords, second: WordOrWords) -> Any:
        """Compute cosine similarities. Two lists pair up item by item, and a single word pairs with every item.

        Args:
            first: A word, or a list of words.
            second: Likewise.

        Returns:
            A float for two words, and otherwise a list of floats.

        Raises:
            ValueError: If a word has no vector, or the lists differ in length.
        """
        cosines = self._embed_queries(first, second)[0].prod(1).sum(1).tolist()
        return cosines[0] if isinstance(first, str) and isinstance(second, str) else cosines

    def nearest(self, words: WordOrWords, top: int = 10) -> Any:
        """Find a word's nearest neighbours by cosine similarity.

        Args:
            words: A word, or a list of words.
            top: The number of neighbours.

        Returns:
            `(word, cosine)` pairs, nearest first and without the query itself. For a list, one such list per word.

        Raises:
            ValueError: If a word has no vector, or `top` is below 1.
        """
        return self._search([words], [1], top)

    def analogy(self, a: WordOrWords, b: WordOrWords, c: WordOrWords, top: int = 10) -> Any:
        """Answer "`a` is to `b` as `c` is to what?" with the nearest neighbours of `b - a + c`, as unit vectors.

        Args:
            a: A word, or a list with one word per question.
            b: Likewise.
            c: Likewise.
            top: The number of answers.

        Returns:
            `(word, cosine)` pairs, best first and without the question's words. For lists, one such list per question.

        Raises:
            ValueError: If a word has no vector, the lists differ in length, or `top` is below 1.
        """
        return self._search([a, b, c], [-1, 1, 1], top)

    @can_return_tuple
    def forward(self, centre: Tensor, context: Tensor, negatives: Tensor, return_loss: bool = True) -> SkipGramOutput:
        """Score each centre word against its true context word and against negative samples.

        Args:
            centre: Word ids, `(pairs,)`.
            context: The id of a word that occurred near each, `(pairs,)`.
            negatives: Random word ids, `(pairs, negatives)`. One that equals the context word adds no loss.
            return_loss: Whether to compute the loss. Its default tells `Trainer` that the loss needs no labels.

        Returns:
            The loss and the logits.

        Raises:
            ValueError: If the model has no context vectors.
        """
        if self.context_embeddings is None:
            raise ValueError("imported vectors have no context vectors, and so no skip-gram loss")
        targets = torch.cat([context[:, None], negatives], dim=1)
        logits = (self.embeddings(centre)[:, None] @ self.context_embeddings(targets).mT)[:, 0].float()
        if not return_loss:
            return SkipGramOutput(logits=logits)
        negative_losses = nn.functional.softplus(logits[:, 1:]) * (negatives != context[:, None])
        losses = nn.functional.softplus(-logits[:, 0]) + negative_losses.sum(1)
        return SkipGramOutput(loss=losses.sum() / max(len(losses), 1), logits=logits)  # subsampling can leave no pair

    def train(self, mode: bool = True) -> Self:
        """Set the training mode, and drop the cached norms: fused optimisers change weights without a new version."""
        self._norm_cache = None
        return super().train(mode)

    def get_input_embeddings(self) -> nn.Embedding:
        """Return the table of word vectors."""
        return self.embeddings

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        """Replace the word vectors with a table of the same shape."""
        if value.weight.shape != self.vectors.shape:
            raise ValueError(f"the vectors must have shape {list(self.vectors.shape)}, not {list(value.weight.shape)}")
        self.embeddings, self._norm_cache = value, None

    @torch.no_grad()
    def _resize_token_embeddings(
        self, new_num_tokens: int | None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Embedding:
        """Resize the tables, the counts and the word list. A new row N is the mean vector, named `[unusedN]`."""
        size = padded_size(new_num_tokens or len(self.words), pad_to_multiple_of)
        if self.subword_tokenizer is not None and size != len(self.words):
            raise ValueError("subword vectors have one row for each piece of their tokenizer, and cannot be resized")
        new_words = [f"[unused{row}]" for row in range(len(self.words), size)]
        for table in filter(None, (self.embeddings, self.context_embeddings)):
            weight = torch.cat([table.weight[:size], table.weight.mean(0).expand(len(new_words), -1)])
            table.weight, table.num_embeddings = nn.Parameter(weight, table.weight.requires_grad), size
        if self.counts is not None:
            self.counts = torch.cat([self.counts[:size], self.counts.new_zeros(len(new_words))])
        self.words = self.words[:size] + new_words
        self.__dict__.pop("word_ids", None)
        self._norm_cache = None
        self.word_list = _serialize_words(self.words).to(self.word_list.device)
        self.config.vocab_size, self.config.word_bytes = size, len(self.word_list)
        return self.embeddings

    def _apply_casing(self, word: str) -> str:
        return word.lower() if self.config.is_lowercase else word

    def _embed(self, words: WordOrWords) -> tuple[Tensor, Tensor]:
        """Return the words' vectors `(words, dim)` and rows `(words,)`. A word of several pieces has its first's."""
        words = [words] if isinstance(words, str) else list(words)
        if self.subword_tokenizer is None:
            ids = self._to_ids(words)
            return self.vectors[ids], ids
        pieces = self.subword_tokenizer.split([normalize_word(replace_surrogates(word)) for word in words])
        for word in words:
            if word not in self:
                raise ValueError(f"{word!r} has no pieces, and so no vector")
        ids = torch.tensor([index for row in pieces for index in row], dtype=torch.long, device=self.device)
        counts = ids.new_tensor(list(map(len, pieces)))
        offsets = counts.cumsum(0) - counts
        return nn.functional.embedding_bag(ids, self.vectors, offsets, mode="mean"), ids[offsets]

    def _to_ids(self, words: list[str]) -> Tensor:
        """Return the rows `(words,)` of words that are listed."""
        ids = [self.word_ids.get(word, -1) for word in words]
        for index in [index for index, word_id in enumerate(ids) if word_id < 0]:
            if (word := words[index]) not in self:
                variants = [other for other in (word.lower(), word.title(), word.upper()) if other in self.word_ids]
                advice = f"; did you mean {variants[0]!r}?" if variants else ""
                raise ValueError(f"{word!r} is not among the {len(self.words):,} words that have a vector{advice}")
            ids[index] = self.word_ids[self._apply_casing(word)]
        return torch.tensor(ids, dtype=torch.long, device=self.device)

    def _embed_queries(self, *terms: WordOrWords) -> tuple[Tensor, Tensor]:
        """Return unit vectors `(queries, terms, dim)` and rows `(queries, terms)`. A single word is broadcast."""
        columns = [self._embed(term) for term in terms]
        lengths = {len(ids) for (_, ids), term in zip(columns, terms, strict=True) if not isinstance(term, str)}
        if len(lengths) > 1:
            raise ValueError(f"the lists of words must be equally long, not {sorted(lengths)}")
        vectors, ids = (torch.stack(torch.broadcast_tensors(*part), dim=1) for part in zip(*columns, strict=True))
        return nn.functional.normalize(vectors.float(), dim=-1), ids

    def _search(self, terms: list[WordOrWords], signs: list[int], top: int) -> Any:
        """Return the nearest neighbours of each query, which is the signed sum of its terms' unit vectors."""
        if top < 1:
            raise ValueError(f"top must be at least 1, not {top}")
        table, inverse_norms, rankings = self.vectors.float(), self._inverse_norms(), []
        batch_size = _MAX_COSINES // max(len(table), 1) + 1
        for vectors, batch_ids in zip(*(part.split(batch_size) for part in self._embed_queries(*terms)), strict=True):
            queries = nn.functional.normalize(table.new_tensor(signs) @ vectors)
            cosine_rows = _cosines(queries, table, inverse_norms).scatter_(1, batch_ids, -torch.inf)
            if self.subword_tokenizer is not None:
                cosine_rows[:, self._inner_pieces] = -torch.inf
            best = cosine_rows.topk(min(top, len(table)))
            for ids, cosines in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                # In a small vocabulary, the query's own masked words reach the top.
                rankings.append([(self.words[row], cos) for row, cos in zip(ids, cosines, strict=True) if cos > -2])
        return rankings[0] if all(isinstance(term, str) for term in terms) else rankings

    @cached_property
    def _inner_pieces(self) -> Tensor:
        """The rows of the pieces that are not words, which no search returns."""
        return torch.tensor([word.startswith(PIECE_PREFIX) for word in self.words]).nonzero()[:, 0]

    def _inverse_norms(self) -> Tensor:
        """Return 1 / norm of each vector, `(vocab_size,)`. That costs as much as a search, and so is cached."""
        weight = self.embeddings.weight
        state = None if self.training or weight.is_inference() else (weight.data_ptr(), weight._version)
        if state is None or self._norm_cache is None or self._norm_cache[0] != state:
            self._norm_cache = state, 1 / self.vectors.float().norm(dim=1).clamp(min=1e-12)
        return self._norm_cache[1]


def _serialize_words(words: Sequence[str]) -> Tensor:
    """Return the words as the bytes of a UTF-8 JSON list."""
    return _encode_text(json.dumps(list(words), ensure_ascii=False, separators=(",", ":")))


def _encode_text(text: str) -> Tensor:
    return torch.frombuffer(bytearray(text, "utf-8"), dtype=torch.uint8)


def _cosines(queries: Tensor, table: Tensor, inverse_norms: Tensor) -> Tensor:
    """Return the cosines `(queries, vocab_size)` of unit vectors `(queries, dim)` with the rows of `table`."""
    if table.is_cpu and len(queries) == 1:  # NumPy's BLAS takes a fraction of torch's time for a single query
        return torch.from_numpy(table.numpy() @ queries.numpy()[0] * inverse_norms.numpy())[None]
    return (queries @ table.T).mul_(inverse_norms)
