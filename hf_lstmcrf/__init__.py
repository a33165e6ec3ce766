"""A small, fast BiLSTM-CRF tagger and skip-gram word vectors, as Hugging Face models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

from .models.configuration_lstmcrf import LstmCrfConfig
from .models.configuration_skipgram import SkipGramConfig
from .models.crf import CRF
from .models.modeling_lstmcrf import LstmCrfForTokenClassification, LstmCrfModel
from .models.modeling_skipgram import SkipGramModel
from .models.tokenization_lstmcrf import LstmCrfTokenizer
from .tagging.tagger import Tagger

if TYPE_CHECKING:
    from .data.loading import load_tagged
    from .evaluation.metric import TaggingMetric
    from .training.adapting import adapt_tagger
    from .training.building import build_tagger
    from .training.pairs import SkipGramDataset
    from .training.trainer import LstmCrfTrainer
    from .training.vectors import train_vectors

__all__ = [
    "CRF",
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
    "train_vectors",
]

# These import datasets, evaluate or Trainer, which take seconds that tagging should not pay.
_ON_DEMAND = {
    "LstmCrfTrainer": ".training.trainer",
    "SkipGramDataset": ".training.pairs",
    "TaggingMetric": ".evaluation.metric",
    "adapt_tagger": ".training.adapting",
    "build_tagger": ".training.building",
    "load_tagged": ".data.loading",
    "train_vectors": ".training.vectors",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_DEMAND[name], __name__), name)


for _config, _auto, _model in (
    (LstmCrfConfig, AutoModel, LstmCrfModel),
    (LstmCrfConfig, AutoModelForTokenClassification, LstmCrfForTokenClassification),
    (SkipGramConfig, AutoModel, SkipGramModel),
):
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    _auto.register(_config, _model, exist_ok=True)
    # Saving then copies the code, for users who do not have the package.
    _config.register_for_auto_class()
    _model.register_for_auto_class(_auto)
AutoTokenizer.register(LstmCrfConfig, LstmCrfTokenizer, exist_ok=True)
LstmCrfTokenizer.register_for_auto_class()
