"""The layers around the CRF: word vectors, subword vectors, a character CNN, the BiLSTM and document context."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from .batch import PackedBatch, Packing, context_features, context_keys, num_context_features
from .configuration_lstmcrf import LstmCrfConfig
from .ops import at_least_float32, full_precision, operation, to_array
from .schemes import States
from .word_ids import NUM_CHAR_IDS, NUM_SHAPES, PIECE_WIDTH, SHAPE_SIZE, UNK_ID, VECTOR_RMS

# The word dropout of the learned embeddings, if there is word dropout at all. Without it the model memorises names.
_LEARNED_DROPOUT = 0.5


def run_lstm(
    lstm: nn.LSTM,
    inputs: Tensor,
    index: Tensor,
    layout: Packing,
    frozen_columns: int = 0,
    quantized: bool = False,
    head: Tensor | None = None,
) -> Tensor:
    """Run a one-layer BiLSTM over the rows `inputs[index]`.

    Args:
        lstm: The layer.
        inputs: `(distinct rows, input_size)`. The kernel projects each row once, however often `index` names it.
        index: `(rows,)`.
        layout: Where each sequence lies in `index`.
        frozen_columns: How many of the first columns of `inputs` need no gradient.
        quantized: Whether the kernel may multiply in int16, with an error of about 1e-4.
        head: `(outputs, 2 * hidden_size)`, a projection of the states. With it the kernel need not store them.

    Returns:
        The states `(rows, 2 * hidden_size)` or, with a head, `states @ head.T`.

    Raises:
        ValueError: If `index` and `layout` have different numbers of rows.
    """
    if len(index) != layout.offsets[-1]:  # the kernels do not check bounds
        raise ValueError(f"the sequences have {layout.offsets[-1]} rows, but there are {len(index)} inputs")
    if len(index) == 0:
        return inputs.new_zeros(0, 2 * lstm.hidden_size) if head is None else head.new_zeros(0, len(head))
    return bilstm(inputs, lstm, index, layout, frozen_columns, quantized, head)


@operation
def bilstm(
    inputs: Tensor,
    lstm: nn.LSTM,
    index: Tensor,
    layout: Packing,
    frozen_columns: int,
    quantized: bool,
    head: Tensor | None,
) -> Tensor:
    """Return what `run_lstm` describes, for one row or more."""
    rows, _, batch_sizes = layout.by_time
    order = torch.as_tensor(rows, device=inputs.device)
    dtype = lstm.all_weights[0][0].dtype  # a DataParallel replica has no parameters()
    packed = PackedSequence(inputs.to(dtype)[index[order]], torch.tensor(batch_sizes))
    with torch.autocast("cpu", enabled=False):  # nn.LSTM fails under it
        time_major = lstm(packed)[0].data
    states = torch.empty_like(time_major).index_copy(0, order, time_major)
    with full_precision(states):
        return states if head is None else at_least_float32(states) @ head.T


def project_characters(embeddings: Tensor, windows: Tensor) -> Tensor:
    """Return `(characters, 3, filters)`: what each character adds to the filters from each position of a window."""
    with full_precision(embeddings):
        return nn.functional.linear(embeddings, windows).view(len(embeddings), 3, -1)


@operation
def character_cnn(embeddings: Tensor, windows: Tensor, char_ids: Tensor) -> Tensor:
    """Return `(words, filters)`: a convolution of width 3 with max pooling (Ma and Hovy, 2016).

    `embeddings` is `(characters, size)`, `windows` `(3 * filters, size)` and `char_ids` `(words, CHAR_WIDTH)`.
    """
    table = project_characters(embeddings, windows)
    activations = table[char_ids[:, :-2], 0] + table[char_ids[:, 1:-1], 1] + table[char_ids[:, 2:], 2]
    ends_in_padding = char_ids[:, 2:] == 0
    ends_in_padding[:, 0] = False  # an empty word still needs one window
    return activations.masked_fill(ends_in_padding[..., None], -torch.inf).max(1).values


@operation
def dropout(values: Tensor, probability: float) -> Tensor:
    """Return `values` after dropout."""
    return nn.functional.dropout(values, probability)


class CharacterEncoder(nn.Module):
    """Encodes a word's characters with a CNN, and its shape with an embedding."""

    def __init__(self, size: int, filters: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(NUM_CHAR_IDS, size)
        self.windows = nn.Linear(size, 3 * filters, bias=False)
        self.shapes = nn.Embedding(NUM_SHAPES, SHAPE_SIZE)

    def forward(self, char_ids: Tensor) -> Tensor:
        """Return `(words, filters + SHAPE_SIZE)` for `char_ids` `(words, CHAR_WIDTH)`."""
        shapes = nn.functional.embedding(char_ids[:, 0], self.shapes.weight)
        pooled = character_cnn(self.embeddings.weight, self.windows.weight, char_ids)
        return torch.cat([pooled.tanh().to(shapes.dtype), shapes], 1)


def quantize_rows(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Return `vectors` `(rows, size)` as int8, and the scale `(rows,)` that restores each row."""
    vectors = vectors.detach().float()
    scale = vectors.abs().amax(1) / 127 if vectors.shape[1] else vectors.new_ones(len(vectors))
    return (vectors / scale.clamp_min(1e-30)[:, None]).round_().to(torch.int8), scale


@operation
def dequantize_rows(scale: Tensor, weight: Tensor, ids: Tensor) -> Tensor:
    """Return `weight[ids] * scale[ids]`, in the type of `scale`."""
    return torch.embedding(weight, ids).to(scale.dtype).mul_(torch.embedding(scale.view(-1, 1), ids))


class FrozenTable(nn.Module):
    """A frozen int8 embedding, whose row `i` is `weight[i] * scale[i]`.

    Both are buffers, since `from_pretrained` would make a frozen parameter trainable again.
    """

    weight: Tensor
    scale: Tensor

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.register_buffer("weight", torch.zeros(num_embeddings, embedding_dim, dtype=torch.int8))
        self.register_buffer("scale", torch.zeros(num_embeddings))

    def assign(self, vectors: Tensor) -> None:
        """Replace the table by the quantized `vectors` `(any number of rows, embedding_dim)`."""
        weight, scale = quantize_rows(vectors)
        self.weight, self.scale = weight.to(self.weight.device), scale.to(self.scale)
        self.num_embeddings = len(vectors)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the vectors `(*ids.shape, embedding_dim)`."""
        return dequantize_rows(self.scale, self.weight, ids)

    def extra_repr(self) -> str:
        """Return the sizes that `print(module)` shows."""
        return f"{self.num_embeddings}, {self.embedding_dim}"


@operation
def compose_words(scale: Tensor, weight: Tensor, piece_ids: Tensor) -> Tensor:
    """Return `(words, sources * piece_size)`: for each source the mean of a word's pieces, scaled to `VECTOR_RMS`.

    `piece_ids` is `(words, sources * PIECE_WIDTH)`, with 0 for padding.
    """
    bags = piece_ids.view(-1, PIECE_WIDTH)
    counts, ids = bags.count_nonzero(1), bags[bags != 0]
    vectors, offsets = dequantize_rows(scale, weight, ids), counts.cumsum(0) - counts
    sums = nn.functional.embedding_bag(torch.arange(len(ids), device=ids.device), vectors.float(), offsets, mode="sum")
    sums *= VECTOR_RMS * weight.shape[1] ** 0.5 / sums.norm(dim=1, keepdim=True).clamp_min(1e-12)
    return sums.view(len(piece_ids), piece_ids.shape[1] // PIECE_WIDTH * weight.shape[1]).to(vectors.dtype)


class Encoder(nn.Module):
    """The embeddings and the BiLSTM. A word's embedding depends on the word alone, and is computed once a batch."""

    def __init__(self, config: LstmCrfConfig) -> None:
        super().__init__()
        self.config = config
        table = nn.Embedding if config.train_vectors else FrozenTable
        self.vectors: nn.Embedding | FrozenTable = table(config.vocab_size, config.vector_size)
        self.pieces = FrozenTable(config.num_pieces, config.piece_size) if config.subword_sources else None
        self.learned = nn.Embedding(config.learned_words, config.learned_size) if config.learned_size else None
        self.characters = CharacterEncoder(config.char_size, config.char_filters) if config.char_filters else None
        character_size = config.char_filters + SHAPE_SIZE if config.char_filters else 0
        self.subword_size = config.subword_sources * config.piece_size
        input_size = config.vector_size + self.subword_size + config.learned_size + character_size
        self.layers = nn.ModuleList(
            nn.LSTM(2 * config.hidden_size if layer else input_size, config.hidden_size, bidirectional=True)
            for layer in range(config.num_hidden_layers)
        )

    def forward(self, batch: PackedBatch, quantized: bool = False, head: Tensor | None = None) -> list[Tensor]:
        """Return the embeddings `(distinct words, input_size)`, then each layer's states `(words, 2 * hidden_size)`.

        `quantized` and `head` are those of `run_lstm`. The head applies to the last layer.
        """
        device = self.vectors.weight.device
        vector_ids, char_ids, index = (
            torch.from_numpy(ids).to(device) for ids in (batch.vector_ids, batch.char_ids, batch.index)
        )
        # Dropout's noise is a thousand times that of quantization.
        quantized = quantized or (self.training and self.config.dropout > 0)

        is_dropped = self._draw_dropped(vector_ids, self.config.word_dropout)
        if is_dropped is not None:
            vector_ids = vector_ids.masked_fill(is_dropped, UNK_ID)
        # In training, Trainer's NEFTune hook expects a batch axis.
        parts = [self.vectors(vector_ids[None]).squeeze(0) if self.training else self.vectors(vector_ids)]
        if self.pieces is not None:
            piece_ids = torch.from_numpy(batch.piece_ids).to(device)
            if is_dropped is not None:
                piece_ids = piece_ids.masked_fill(is_dropped[:, None], 0)
            parts.append(compose_words(self.pieces.scale, self.pieces.weight, piece_ids))
        if self.learned is not None:
            learned_ids = vector_ids.masked_fill(vector_ids >= self.learned.num_embeddings, UNK_ID)
            if is_dropped is not None:
                learned_ids = learned_ids.masked_fill(self._draw_dropped(learned_ids, _LEARNED_DROPOUT), UNK_ID)
            parts.append(self.learned(learned_ids))
        if self.characters is not None:
            parts.append(self.characters(char_ids))

        outputs = [torch.cat(parts, 1)]
        frozen_columns = 0 if parts[0].requires_grad else self.config.vector_size + self.subword_size
        for depth, layer in enumerate(self.layers, 1):
            assert isinstance(layer, nn.LSTM)
            if depth > 1:
                index, frozen_columns = torch.arange(len(index), device=device), 0
            inputs, layer_head = self.drop(outputs[-1]), head if depth == len(self.layers) else None
            outputs.append(run_lstm(layer, inputs, index, batch.layout, frozen_columns, quantized, layer_head))
        return outputs

    def drop(self, values: Tensor) -> Tensor:
        """Return `values` after the model's dropout, which acts in training only."""
        return dropout(values, self.config.dropout) if self.training and self.config.dropout else values

    def _draw_dropped(self, ids: Tensor, probability: float) -> Any:
        """Return a mask of the words that word dropout hides, or None if there is no such dropout."""
        return torch.rand(len(ids), device=ids.device) < probability if self.training and probability else None


class DocumentContext(nn.Module):
    """A network with one hidden layer that adjusts emissions by the `context_features` of their document.

    It is fitted after the rest of the model, so its weights are buffers, which the model's optimiser does not see.

    Args:
        num_labels: The tagger's number of labels.
        hidden_size: The number of hidden units.
    """

    hidden_weight: Tensor
    hidden_bias: Tensor
    out_weight: Tensor
    out_bias: Tensor

    def __init__(self, num_labels: int, hidden_size: int) -> None:
        super().__init__()
        max_states = 2 * num_labels
        self.register_buffer("hidden_weight", torch.zeros(hidden_size, num_context_features(num_labels)))
        self.register_buffer("hidden_bias", torch.zeros(hidden_size))
        self.register_buffer("out_weight", torch.zeros(max_states, hidden_size))
        self.register_buffer("out_bias", torch.zeros(max_states))

    def forward(self, emissions: Tensor, marginals: Tensor, states: States, batch: PackedBatch) -> Tensor:
        """Return the adjusted emissions `(words, states)`, given the marginals `(words, states)` without context."""
        assert batch.documents is not None
        keys = context_keys(batch.char_ids)[batch.index]
        arrays = context_features(to_array(marginals.float()), states, keys, batch.layout.lengths, batch.documents)
        rows, features = torch.from_numpy(arrays[0]).to(emissions.device), torch.from_numpy(arrays[1]).to(emissions)
        hidden_weight, hidden_bias, out_weight, out_bias = (weight.to(emissions.dtype) for weight in self.buffers())
        with full_precision(emissions):
            hidden = nn.functional.linear(features, hidden_weight, hidden_bias).relu()
            adjustments = nn.functional.linear(hidden, out_weight, out_bias)
        return emissions.index_put((rows,), adjustments[:, : emissions.shape[1]], accumulate=True)
