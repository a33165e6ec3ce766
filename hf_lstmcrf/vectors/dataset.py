"""Skip-gram pairs as a torch data set, for training a `SkipGramModel` with the stock `Trainer`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from ..data.plain_text import TextReader, TextSource
from ..models.modeling_skipgram import SkipGramModel
from .skipgram import PairSampler, check_minimum, initial_vectors, open_training_corpus

_WORDS_PER_ITEM = 16


class SkipGramDataset(Dataset):
    """The training pairs of a text. An item holds those of 16 words, resampled from torch's generator on each access.

    Pass `new_model()` to `Trainer` as the model, and `collate` as the `data_collator`.

    Args:
        corpus: The text. This and all other arguments are those of `train_vectors`.

    Raises:
        InputError: If a setting is out of range, or the text cannot be read or is too short.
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
        check_minimum(1, window=window, negatives=negatives)
        check_minimum(0, subsample=subsample)
        reader = TextReader(encoding, text_column, dataset_config)
        with open_training_corpus(corpus, reader, min_count, max_words, lowercase) as (text, origin):
            self.words, self._counts, self._ids = text.words, text.counts, text.to_memmap()
        self._sampler = PairSampler(self._counts, window, negatives, subsample)
        self._origin = {**origin, "window": window, "negatives": negatives, "subsample": subsample}

    def new_model(self, dim: int = 128, seed: int = 0) -> SkipGramModel:
        """Return an untrained model for this text's vocabulary.

        Args:
            dim: The vector size.
            seed: The seed of the initial vectors.
        """
        check_minimum(1, dim=dim)
        vectors = torch.from_numpy(initial_vectors(len(self.words), dim, np.random.default_rng(seed)))
        return SkipGramModel.from_vectors(
            self.words,
            vectors,
            context_vectors=torch.zeros_like(vectors),
            counts=torch.tensor(self._counts),
            origin={**self._origin, "dim": dim},
        )

    def __len__(self) -> int:
        return -(-len(self._ids) // _WORDS_PER_ITEM)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        """Return word ids: `centre` and `context`, each `(pairs,)`, and `negatives`, `(pairs, negatives)`."""
        start = range(len(self))[index] * _WORDS_PER_ITEM  # raises IndexError, which ends iteration
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        _, kept_ids, windows = self._sampler.windows(self._read, start, _WORDS_PER_ITEM, rng)
        # As in word2vec, each neighbour's vector predicts the word in the middle of the window.
        pairs = [
            (neighbour, middle)
            for first, middle, end in windows.tolist()
            for neighbour in range(first, end)
            if neighbour != middle
        ]
        centre, context = torch.from_numpy(kept_ids[np.array(pairs, np.intp).reshape(-1, 2).T]).long()
        negatives = torch.from_numpy(self._sampler.negatives(len(pairs), rng)).long()
        return {"centre": centre, "context": context, "negatives": negatives}

    @staticmethod
    def collate(items: Sequence[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
        """Return the pairs of several items as one batch."""
        return {name: torch.cat([item[name] for item in items]) for name in items[0]}

    def _read(self, start: int, stop: int) -> np.ndarray:
        return np.array(self._ids[start:stop])
