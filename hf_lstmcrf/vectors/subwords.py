"""Subword vectors: the input embeddings and the tokenizer of a transformer, or of a static model2vec model."""

import json
import time
from os import PathLike

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer
from transformers.utils import cached_file

from ..hub.cards import license_of, vectors_card
from ..messages import InputError
from ..models.modeling_skipgram import PIECE_PREFIX, SkipGramModel
from ..models.word_ids import SubwordTokenizer
from ..sources import name_source
from ..tagging.token_classifier import quiet_loading


def import_subword_vectors(name: str | PathLike, model_type: str | None) -> SkipGramModel:
    """Return a model's input embeddings as subword vectors. The model is not run.

    Args:
        name: A folder or a Hub id.
        model_type: That of its config. A static model has "model2vec" or none.

    Raises:
        InputError: If it has no tokenizer or no table of embeddings, or needs remote code.
    """
    start_time = time.perf_counter()
    with quiet_loading(name, "subword vectors"):
        table, backend = _load_static(name) if model_type in ("model2vec", None) else _load_transformer(name)
    tokenizer = SubwordTokenizer(_without_extras(backend))
    size = tokenizer.size
    if not size <= len(table) or set(tokenizer.backend.get_vocab().values()) != set(range(size)):
        raise InputError(f"{name}: its tokenizer's {size:,} pieces do not fit its {len(table):,} embeddings")
    origin = {"method": "subwords", "model": name_source(name)["name"], "license": license_of(name)}
    vectors = table[:size].to(torch.float32, copy=True)
    model = SkipGramModel.from_vectors(_piece_names(tokenizer), vectors, subword_tokenizer=tokenizer, origin=origin)
    model.card = vectors_card(model, "Subword vectors", time.perf_counter() - start_time)
    return model


def _load_transformer(name: str | PathLike) -> tuple[torch.Tensor, Tokenizer]:
    """Return the embeddings `(pieces or more, dim)` and the tokenizer."""
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer.json")
    model, info = AutoModel.from_pretrained(name, trust_remote_code=False, output_loading_info=True)
    embeddings = model.get_input_embeddings() if model.main_input_name == "input_ids" else None
    if not isinstance(embeddings, torch.nn.Embedding):
        raise ValueError("it has no table of input embeddings")
    if any(model.state_dict()[key].data_ptr() == embeddings.weight.data_ptr() for key in info["missing_keys"]):
        raise ValueError("its weights lack the input embeddings")
    return embeddings.weight.detach(), tokenizer.backend_tokenizer


def _load_static(name: str | PathLike) -> tuple[torch.Tensor, Tokenizer]:
    """Return the same for a model2vec model, in which pieces may share rows and have weights of their own."""
    tensors = load_file(cached_file(name, "model.safetensors"))
    if "embeddings" not in tensors:
        raise ValueError("it is neither a transformer nor a model2vec model")
    table = tensors["embeddings"].float()
    if "mapping" in tensors:
        table = table[tensors["mapping"].long()]
    if "weights" in tensors:
        table = table * tensors["weights"].float()[:, None]
    return table, Tokenizer.from_file(cached_file(name, "tokenizer.json"))


def _without_extras(tokenizer: Tokenizer) -> Tokenizer:
    """Return a tokenizer that only splits: it pads, cuts and adds nothing, and text such as "[SEP]" is plain text."""
    settings = json.loads(tokenizer.to_str()) | dict.fromkeys(["padding", "truncation", "post_processor"])
    settings["added_tokens"] = []
    if "dropout" in settings["model"]:
        settings["model"]["dropout"] = None
    return Tokenizer.from_str(json.dumps(settings))


def _piece_names(tokenizer: SubwordTokenizer) -> list[str]:
    """Return for each piece the word that it is by itself, or else its token after `PIECE_PREFIX`."""
    backend = tokenizer.backend
    texts = [backend.decode([index]).strip() for index in range(tokenizer.size)]
    tokens = [backend.id_to_token(index) or str(index) for index in range(tokenizer.size)]  # some ids are unused
    return [
        text if text and ids == [index] else PIECE_PREFIX + token.removeprefix(PIECE_PREFIX)
        for index, (text, token, ids) in enumerate(zip(texts, tokens, tokenizer.split(texts), strict=True))
    ]
