"""A small, fast BiLSTM-CRF tagger and skip-gram word vectors, as Hugging Face models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .messages import InputError
from .registration import register_when_imported

if TYPE_CHECKING:
    from .data.loading import load_tagged
    from .evaluation.metric import TaggingMetric
    from .models.configuration_lstmcrf import LstmCrfConfig
    from .models.crf import CRF
    from .models.modeling_lstmcrf import LstmCrfForTokenClassification
    from .models.modeling_skipgram import SkipGramConfig, SkipGramModel
    from .models.tokenization_lstmcrf import LstmCrfTokenizer
    from .tagging.tagger import Tagger
    from .training.api import train_tagger
    from .training.building import adapt_tagger, build_tagger
    from .training.trainer import LstmCrfTrainer
    from .vectors.dataset import SkipGramDataset
    from .vectors.similarity import score_vectors
    from .vectors.skipgram import train_vectors
    from .vectors.vector_files import load_vectors

__all__ = [
    "CRF",
    "InputError",
    "LstmCrfConfig",
    "LstmCrfForTokenClassification",
    "LstmCrfTokenizer",
    "LstmCrfTrainer",
    "SkipGramConfig",
    "SkipGramDataset",
    "SkipGramModel",
    "Tagger",
    "TaggingMetric",
    "adapt_tagger",
    "build_tagger",
    "load_tagged",
    "load_vectors",
    "score_vectors",
    "train_tagger",
    "train_vectors",
]

# Most of these import torch, transformers or datasets, which take seconds that tagging should not pay.
_ON_DEMAND = {
    "CRF": ".models.crf",
    "LstmCrfConfig": ".models.configuration_lstmcrf",
    "LstmCrfForTokenClassification": ".models.modeling_lstmcrf",
    "LstmCrfTokenizer": ".models.tokenization_lstmcrf",
    "SkipGramConfig": ".models.modeling_skipgram",
    "SkipGramModel": ".models.modeling_skipgram",
    "Tagger": ".tagging.tagger",
    "LstmCrfTrainer": ".training.trainer",
    "SkipGramDataset": ".vectors.dataset",
    "TaggingMetric": ".evaluation.metric",
    "adapt_tagger": ".training.building",
    "build_tagger": ".training.building",
    "load_tagged": ".data.loading",
    "train_tagger": ".training.api",
    "train_vectors": ".vectors.skipgram",
    "load_vectors": ".vectors.vector_files",
    "score_vectors": ".vectors.similarity",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_DEMAND[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_when_imported()
