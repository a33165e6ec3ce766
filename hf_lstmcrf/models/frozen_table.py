"""A table of word vectors that does not train, at one byte a number."""

import torch
from torch import Tensor, nn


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
