"""Plugging the package into transformers and into `models/`, without importing torch before someone else does."""

import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from wrapt import register_post_import_hook

from .kernels import install_kernels

# These import transformers, and the Auto classes cannot be registered while one of them is half imported.
_MODEL_MODULES = [
    f"{__package__}.models.{name}"
    for name in (
        "pretrained",
        "configuration_lstmcrf",
        "encoder",
        "modeling_lstmcrf",
        "modeling_skipgram",
        "tokenization_lstmcrf",
    )
]
_imported: set[str] = set()


def register_when_imported() -> None:
    """Install the kernels once the model's code is imported, and register the Auto classes once transformers is."""
    register_post_import_hook(lambda _: install_kernels(), f"{__package__}.models.ops")
    for name in (*_MODEL_MODULES, "transformers"):
        register_post_import_hook(partial(_after_import, name), name)


def _after_import(name: str, _: Any) -> None:
    _imported.add(name)
    is_importing = any(module in sys.modules and module not in _imported for module in _MODEL_MODULES)
    if not is_importing and "registered" not in _imported and find_spec("torch"):
        _imported.add("registered")
        _register()


def _register() -> None:
    from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

    from .models.configuration_lstmcrf import LstmCrfConfig
    from .models.modeling_lstmcrf import LstmCrfForTokenClassification, LstmCrfModel
    from .models.modeling_skipgram import SkipGramConfig, SkipGramModel
    from .models.pretrained import PrivatePushMixin, PushableModel
    from .models.tokenization_lstmcrf import LstmCrfTokenizer

    for config, auto, model in (
        (LstmCrfConfig, AutoModel, LstmCrfModel),
        (LstmCrfConfig, AutoModelForTokenClassification, LstmCrfForTokenClassification),
        (SkipGramConfig, AutoModel, SkipGramModel),
    ):
        AutoConfig.register(config.model_type, config, exist_ok=True)
        auto.register(config, model, exist_ok=True)
        # Saving then copies the code, for users who do not have the package.
        config.register_for_auto_class()
        model.register_for_auto_class(auto)
    AutoTokenizer.register(LstmCrfConfig, LstmCrfTokenizer, exist_ok=True)
    LstmCrfTokenizer.register_for_auto_class()
    PrivatePushMixin.saver = partial(_call, "hub.output", "save_staged")
    PushableModel.uploader = partial(_call, "hub.pushing", "push_to_hub")


def _call(module: str, function: str, /, *args: Any, **options: Any) -> Any:
    """Call a function of a module that may be half imported when the classes are registered."""
    return getattr(import_module(f"{__package__}.{module}"), function)(*args, **options)
