"""From words to vectors in context: word vectors and characters, then the BiLSTM."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from .batch import Packing
from .configuration_lstmcrf import LstmCrfConfig
from .ops import at_least_float32, full_precision, operation
from .word_ids import ALPHABET, SHAPES, UNK_ID

SHAPE_SIZE = 16

# Where words are dropped at all, their learned vectors are dropped this often. Else the model learns names by heart.
_LEARNED_DROPOUT = 0.5


def run_lstm(
    lstm: nn.LSTM,
    inputs: Tensor,
    index: Tensor,
    layout: Packing,
    fixed: int = 0,
    rough: bool = False,
    head: Tensor | None = None,
) -> Tensor:
    """Run a one-layer BiLSTM over the rows `inputs[index]`, and give its states `(rows, 2 * hidden_size)`.

    The kernels project each row of `inputs` once, however often `index` names it, and spend nothing on the gradient
    of its first `fixed` columns. `rough` lets them err by about 1e-4 for speed. With a `head`, the result is
    `states @ head.T`, for which they need not store the states.
    """
    if len(index) != layout.offsets[-1]:  # the kernels check no index
        raise ValueError(f"the sequences have {layout.offsets[-1]} rows, but there are {len(index)} inputs")
    if len(index) == 0:
        return inputs.new_zeros(0, 2 * lstm.hidden_size) if head is None else head.new_zeros(0, len(head))
    return bilstm(inputs, lstm, index, layout, fixed, rough, head)


@operation
def bilstm(
    inputs: Tensor, lstm: nn.LSTM, index: Tensor, layout: Packing, fixed: int, rough: bool, head: Tensor | None
) -> Tensor:
    rows, _, sizes = layout.by_time
    order = torch.as_tensor(rows, device=inputs.device)
    packed = PackedSequence(inputs.to(next(lstm.parameters()).dtype)[index[order]], torch.tensor(sizes))
    with torch.autocast("cpu", enabled=False):  # nn.LSTM fails under it
        out = lstm(packed)[0].data
    states = torch.empty_like(out).index_copy(0, order, out)
    with full_precision(states):
        return states if head is None else at_least_float32(states) @ head.T


def project_characters(embedded: Tensor, windows: Tensor) -> Tensor:
    """Return `(characters, 3, filters)`: what each character adds to the filters from each position of a window."""
    with full_precision(embedded):
        return nn.functional.linear(embedded, windows).view(len(embedded), 3, -1)


@operation
def character_cnn(embeddings: Tensor, windows: Tensor, char_ids: Tensor) -> Tensor:
    """Return `(words, filters)`: a convolution of width 3 with max pooling (Ma and Hovy, 2016)."""
    table = project_characters(embeddings, windows)
    values = table[char_ids[:, :-2], 0] + table[char_ids[:, 1:-1], 1] + table[char_ids[:, 2:], 2]
    past_end = char_ids[:, 2:] == 0
    past_end[:, 0] = False
    return values.masked_fill(past_end[..., None], -torch.inf).max(1).values


@operation
def dropout(values: Tensor, share: float) -> Tensor:
    return nn.functional.dropout(values, share)


class CharacterEncoder(nn.Module):
    """Turns rows of `spell` into vectors of `filters + SHAPE_SIZE` numbers."""

    def __init__(self, size: int, filters: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(ALPHABET, size)
        self.windows = nn.Linear(size, 3 * filters, bias=False)
        self.shapes = nn.Embedding(SHAPES, SHAPE_SIZE)

    def forward(self, char_ids: Tensor) -> Tensor:
        """Encode `(words, WIDTH)` ids."""
        shapes = nn.functional.embedding(char_ids[:, 0], self.shapes.weight)
        pooled = character_cnn(self.embeddings.weight, self.windows.weight, char_ids)
        return torch.cat([pooled.tanh().to(shapes.dtype), shapes], 1)


class FrozenTable(nn.Module):
    """Row `i` is `weight[i] * scale[i]`. Both are buffers, which no optimiser walks and no loader thaws."""

    weight: Tensor
    scale: Tensor

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.register_buffer("weight", torch.zeros(num_embeddings, embedding_dim, dtype=torch.int8))
        self.register_buffer("scale", torch.zeros(num_embeddings))

    def assign(self, vectors: Tensor) -> None:
        """Replace the table by `vectors`, of any number of rows, each rounded to 255 levels."""
        vectors = vectors.detach().float()
        scale = vectors.abs().amax(1) / 127
        self.weight = (vectors / scale.clamp_min(1e-30)[:, None]).round_().to(self.weight.device, torch.int8)
        self.scale = scale.to(self.scale)
        self.num_embeddings = len(vectors)

    def forward(self, ids: Tensor) -> Tensor:
        """Give the vectors of `ids`."""
        scale = torch.embedding(self.scale.view(-1, 1), ids)
        return torch.embedding(self.weight, ids).to(scale.dtype).mul_(scale)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}"


class Encoder(nn.Module):
    """A word's input depends on the word alone, so it is computed once for each distinct word."""

    def __init__(self, config: LstmCrfConfig) -> None:
        super().__init__()
        self.config = config
        table = nn.Embedding if config.train_vectors else FrozenTable
        self.vectors: nn.Embedding | FrozenTable = table(config.vocab_size, config.vector_size)
        self.learned = nn.Embedding(config.learned_words, config.learned_size) if config.learned_size else None
        self.characters = CharacterEncoder(config.char_size, config.char_filters) if config.char_filters else None
        width = config.vector_size + config.learned_size + (config.char_filters and config.char_filters + SHAPE_SIZE)
        self.layers = nn.ModuleList(
            nn.LSTM(2 * config.hidden_size if layer else width, config.hidden_size, bidirectional=True)
            for layer in range(config.num_hidden_layers)
        )

    def forward(
        self,
        vector_ids: Tensor,
        char_ids: Tensor,
        index: Tensor,
        layout: Packing,
        rough: bool = False,
        head: Tensor | None = None,
    ) -> list[Tensor]:
        """Give the distinct words' inputs, then each layer's states, for the sentences that `index` spells in them.

        `rough` and, for the last layer, `head` are those of `run_lstm`.
        """
        # Dropout's noise is a thousand times that of the rounding.
        rough = rough or (self.training and self.config.dropout > 0)
        vector_ids = self._forget(vector_ids, self.config.word_dropout)
        parts = [self.vectors(vector_ids)]
        if self.learned is not None:
            own = vector_ids.masked_fill(vector_ids >= self.learned.num_embeddings, UNK_ID)
            parts.append(self.learned(self._forget(own, _LEARNED_DROPOUT if self.config.word_dropout else 0)))
        if self.characters is not None:
            parts.append(self.characters(char_ids))
        states = [torch.cat(parts, 1)]
        fixed = 0 if parts[0].requires_grad else self.config.vector_size
        for number, layer in enumerate(self.layers, 1):
            assert isinstance(layer, nn.LSTM)
            if number > 1:
                index, fixed = torch.arange(len(index), device=index.device), 0
            last = head if number == len(self.layers) else None
            states.append(run_lstm(layer, self.drop(states[-1]), index, layout, fixed, rough, last))
        return states

    def _forget(self, ids: Tensor, share: float) -> Tensor:
        if not (self.training and share):
            return ids
        return ids.masked_fill(torch.rand(len(ids), device=ids.device) < share, UNK_ID)

    def drop(self, values: Tensor) -> Tensor:
        """Apply the model's dropout."""
        return dropout(values, self.config.dropout) if self.training and self.config.dropout else values
