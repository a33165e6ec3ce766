"""A small, fast BiLSTM-CRF tagger and skip-gram word vectors, as Hugging Face models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

from .hub.pushing import push_to_hub
from .kernels import install_kernels
from .messages import InputError
from .models.configuration_lstmcrf import LstmCrfConfig
from .models.crf import CRF
from .models.modeling_lstmcrf import LstmCrfForTokenClassification, LstmCrfModel
from .models.modeling_skipgram import SkipGramConfig, SkipGramModel
from .models.pretrained import PushableModel
from .models.tokenization_lstmcrf import LstmCrfTokenizer
from .tagging.tagger import Tagger

if TYPE_CHECKING:
    from .data.loading import load_tagged
    from .evaluation.metric import TaggingMetric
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

# These import datasets, evaluate or Trainer, which take seconds that tagging should not pay.
_ON_DEMAND = {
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
install_kernels()
PushableModel.uploader = push_to_hub
