"""The tagger that one would write in plain torch: a 300d table, two packed BiLSTM(100) layers and pytorch-crf."""

import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torchcrf import CRF

VECTOR_SIZE, HIDDEN_SIZE, LAYERS, BATCH_SIZE, DROPOUT = 300, 100, 2, 32, 0.25
TAGGING_BATCH_SIZE = 256

Sentences = Sequence[Sequence[str]]


def longest_first(sentences: Sentences, size: int) -> list[list[int]]:
    order = sorted(range(len(sentences)), key=lambda index: -len(sentences[index]))
    return [order[start : start + size] for start in range(0, len(order), size)]


class PlainTagger(nn.Module):
    """Tensors are (length, batch, ...), the native layout of both the LSTM and the CRF."""

    def __init__(self, train: Mapping[str, Sentences], train_vectors: bool = True) -> None:
        super().__init__()
        words = dict.fromkeys(word.lower() for words in train["tokens"] for word in words)
        self.words = {word: index for index, word in enumerate(words, 1)}
        self.labels = sorted({tag for tags in train["tags"] for tag in tags})
        self.vectors = nn.Embedding(len(words) + 1, VECTOR_SIZE).requires_grad_(train_vectors)
        self.dropout = nn.Dropout(DROPOUT)
        self.lstm = nn.LSTM(VECTOR_SIZE, HIDDEN_SIZE, LAYERS, bidirectional=True)
        self.classifier = nn.Linear(2 * HIDDEN_SIZE, len(self.labels))
        self.crf = CRF(len(self.labels))

    def encode(self, sentences: Sentences) -> tuple[Tensor, Tensor, Tensor]:
        ids = pad_sequence([torch.tensor([self.words.get(word.lower(), 0) for word in words]) for words in sentences])
        lengths, device = torch.tensor(list(map(len, sentences))), self.classifier.weight.device
        return ids.to(device), lengths, (torch.arange(len(ids))[:, None] < lengths).to(device)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        states = pad_packed_sequence(self.lstm(pack_padded_sequence(self.vectors(ids), lengths))[0])[0]
        return self.classifier(self.dropout(states))

    def batches(self, data: Mapping[str, Sentences]) -> list[tuple[Tensor, ...]]:
        """Return batches of sentences of similar length, in random order."""
        batches = []
        for rows in longest_first(data["tokens"], BATCH_SIZE):
            tags = pad_sequence([torch.tensor(list(map(self.labels.index, data["tags"][row]))) for row in rows])
            batches.append(
                (*self.encode([data["tokens"][row] for row in rows]), tags.to(self.classifier.weight.device))
            )
        return random.Random(0).sample(batches, len(batches))

    def train_epoch(self, batches: Sequence[tuple[Tensor, ...]]) -> float:
        optimizer = torch.optim.Adam([weight for weight in self.parameters() if weight.requires_grad], fused=True)
        for ids, lengths, mask, tags in batches:
            loss = -self.crf(self(ids, lengths), tags, mask, reduction="token_mean")
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()  # waits for a GPU

    @torch.inference_mode()
    def tag_words(self, sentences: Sentences) -> list[list[str]]:
        paths = {}
        for rows in longest_first(sentences, TAGGING_BATCH_SIZE):
            ids, lengths, mask = self.eval().encode([sentences[row] for row in rows])
            paths.update(zip(rows, self.crf.decode(self(ids, lengths), mask), strict=True))
        return [[self.labels[tag] for tag in paths[row]] for row in range(len(sentences))]
