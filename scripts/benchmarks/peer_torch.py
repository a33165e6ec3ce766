"""The tagger that one would write in plain torch: a 300d table, two packed BiLSTM(100) layers and pytorch-crf."""

import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torchcrf import CRF

VECTOR_SIZE, HIDDEN_SIZE, LAYERS, BATCH_SIZE, DROPOUT = 300, 100, 2, 32, 0.25

Batch = tuple[Tensor, Tensor, Tensor, Tensor]


class PlainTagger(nn.Module):
    def __init__(self, words: int, tags: int, train_vectors: bool) -> None:
        super().__init__()
        self.vectors = nn.Embedding(words, VECTOR_SIZE).requires_grad_(train_vectors)
        self.dropout = nn.Dropout(DROPOUT)
        self.lstm = nn.LSTM(VECTOR_SIZE, HIDDEN_SIZE, LAYERS, bidirectional=True)
        self.classifier = nn.Linear(2 * HIDDEN_SIZE, tags)
        self.crf = CRF(tags)

    def forward(self, ids: Tensor, labels: Tensor, mask: Tensor, lengths: Tensor) -> Tensor:
        """Give the loss. Time comes first, the order in which both the LSTM and the CRF work."""
        states = pad_packed_sequence(self.lstm(pack_padded_sequence(self.vectors(ids), lengths))[0])[0]
        return -self.crf(self.classifier(self.dropout(states)), labels, mask, reduction="token_mean")


def encode(rows: Sequence[Mapping], vocabulary: Mapping[str, int], labels: Sequence[str]) -> list[Batch]:
    """Give batches of sentences of like length, in random order."""
    rows = sorted(rows, key=lambda row: -len(row["tokens"]))
    batches = []
    for start in range(0, len(rows), BATCH_SIZE):
        group = rows[start : start + BATCH_SIZE]
        ids = pad_sequence([torch.tensor([vocabulary[word.lower()] for word in row["tokens"]]) for row in group])
        tags = pad_sequence([torch.tensor([labels.index(tag) for tag in row["tags"]]) for row in group])
        lengths = torch.tensor([len(row["tokens"]) for row in group])
        batches.append((ids, tags, torch.arange(len(ids))[:, None] < lengths, lengths))
    random.Random(0).shuffle(batches)
    return batches


def train_epoch(model: PlainTagger, batches: Sequence[Batch]) -> None:
    optimizer = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], fused=True)
    for batch in batches:
        model(*batch).backward()
        optimizer.step()
        optimizer.zero_grad()
