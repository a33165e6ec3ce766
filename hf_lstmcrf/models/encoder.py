"""From words to vectors in context: word vectors and characters, then the BiLSTM."""

import torch
from torch import Tensor, nn

from .characters import SHAPE_SIZE, CharacterEncoder
from .configuration_lstmcrf import LstmCrfConfig
from .dropout import dropout
from .frozen_table import FrozenTable
from .layout import Layout
from .lstm import run_lstm
from .word_ids import UNK_ID

# Where words are dropped at all, their learned vectors are dropped this often. Else the model learns names by heart.
_LEARNED_DROPOUT = 0.5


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
        layout: Layout,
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
