"""Text as the inputs of `SkipGramModel.forward`, for the stock `Trainer`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from ..data.plain_text import TextReader, TextSource
from ..models.modeling_skipgram import SkipGramModel
from .making import check_least, open_training_text
from .skipgram import Sampler, first_vectors

_STRETCH = 16  # words of an item


class SkipGramDataset(Dataset):
    """An item is the pairs of 16 words of text, with windows and negatives drawn afresh from torch's generator.

    The arguments are those of `train_vectors`. Give `Trainer` the `new_model()`, and `collate` as its `data_collator`.
    """

    def __init__(
        self,
        *corpus: TextSource,
        window: int = 5,
        negatives: int = 5,
        min_count: int = 5,
        max_words: int | None = None,
        subsample: float = 1e-4,
        lowercase: bool = False,
        encoding: str | None = None,
        text_column: str | None = None,
        dataset_config: str | None = None,
    ) -> None:
        check_least(1, window=window, negatives=negatives)
        check_least(0, subsample=subsample)
        reader = TextReader(encoding, text_column, dataset_config)
        with open_training_text(corpus, reader, min_count, max_words, lowercase) as (text, origin):
            self.words, self._counts, self._ids = text.words, text.counts, text.map()
        self._sampler = Sampler(self._counts, window, negatives, subsample)
        self._origin = {**origin, "window": window, "negatives": negatives, "subsample": subsample}

    def new_model(self, dim: int = 128, seed: int = 0) -> SkipGramModel:
        """Give untrained vectors for this text's words."""
        check_least(1, dim=dim)
        vectors = torch.from_numpy(first_vectors(len(self.words), dim, np.random.default_rng(seed)))
        return SkipGramModel.from_vectors(
            self.words,
            vectors,
            context_vectors=torch.zeros_like(vectors),
            counts=torch.tensor(self._counts),
            origin={**self._origin, "dim": dim},
        )

    def __len__(self) -> int:
        return -(-len(self._ids) // _STRETCH)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        start, rng = range(len(self))[index] * _STRETCH, np.random.default_rng(int(torch.randint(1 << 62, ())))
        _, words, windows = self._sampler.windows(lambda at, end: np.array(self._ids[at:end]), start, _STRETCH, rng)
        places = [(near, own) for left, own, end in windows.tolist() for near in range(left, end) if near != own]
        centre, context = torch.from_numpy(words[np.array(places, np.intp).reshape(-1, 2).T]).long()
        negatives = torch.from_numpy(self._sampler.negatives(len(places), rng)).long()
        return {"centre": centre, "context": context, "negatives": negatives}

    @staticmethod
    def collate(items: Sequence[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
        """Join the pairs of several items."""
        return {name: torch.cat([item[name] for item in items]) for name in items[0]}
