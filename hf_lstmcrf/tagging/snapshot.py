"""A tagger as plain data: its settings, weights and tokenizers. It is read from files without torch or transformers."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, deserialize
from tokenizers import Tokenizer

from ..models.batch import num_context_features
from ..models.saved_format import (
    DEFAULTS,
    FORMAT_VERSION,
    MODEL_TYPE,
    check_format,
    check_key_typos,
    check_model_path,
    check_setting,
    tokenizer_stamp,
)
from ..models.word_ids import (
    CUTS_KEY,
    NUM_CHAR_IDS,
    NUM_SHAPES,
    SHAPE_SIZE,
    SUBWORDS_NAME,
    SubwordTokenizer,
    check_special_tokens,
    check_vocabulary,
    read_subword_tokenizers,
    write_subword_tokenizers,
)

_WEIGHTS_NAME = "model.safetensors"
_DTYPES = {"I8": "i1", "F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8"}


@dataclass
class Snapshot:
    """A tagger's config, weights and tokenizers. It is read-only, except that `calibrate` sets the temperature.

    Attributes:
        config: As in config.json, with every default filled in.
        weights: By their names in the model. Frozen tables are int8, and all else is float32.
        tokenizer: The vocabulary and the word pattern.
        tokenizer_config: As in tokenizer_config.json.
        subword_tokenizers: One for each source of subword vectors.
        source: `((folder or Hub id, Hub options), tokenizer_stamp)` if it was read from files, and else None.
    """

    config: dict[str, Any]
    weights: dict[str, np.ndarray]
    tokenizer: Tokenizer
    tokenizer_config: dict[str, Any]
    subword_tokenizers: tuple[SubwordTokenizer, ...]
    source: tuple[tuple[str, dict[str, Any]], Any] | None = None

    @classmethod
    def from_model(cls, model: Any, tokenizer: Any) -> Self:
        """Copy a model's weights. Raise `ValueError` if its head or the tokenizer does not match the model."""
        model.check_tokenizer(tokenizer)
        config = model.config.to_diff_dict() | {"id2label": dict(enumerate(model.config.label_names))}
        config |= {"temperature": model.temperature, "trained_labels": model.states.names[: model.config.num_labels]}
        config["context_size"] = model.config.context_size if model.has_context else 0
        tensors = {name: tensor.detach().cpu() for name, tensor in model.state_dict().items()}
        weights = {name: (x.float() if x.is_floating_point() else x).numpy().copy() for name, x in tensors.items()}
        settings = {key: getattr(tokenizer, key) for key in ("pad_token", "unk_token", "model_input_names")}
        settings |= {"split_special_tokens": True, CUTS_KEY: tokenizer.splitter.cuts}
        # The vocabulary cannot change, and is shared. Added tokens can, and are copied.
        original, backend = tokenizer.backend_tokenizer, Tokenizer(tokenizer.backend_tokenizer.model)
        for part in ("normalizer", "pre_tokenizer", "post_processor", "decoder"):
            if getattr(original, part) is not None:
                setattr(backend, part, getattr(original, part))
        backend.add_tokens([token for _, token in sorted(original.get_added_tokens_decoder().items())])
        return cls(DEFAULTS | config, weights, backend, settings, tokenizer.subword_tokenizers)

    @classmethod
    def read(cls, name: str | PathLike, **hub_options: Any) -> Self:
        """Read a folder or a Hub repository. The options are the `HUB_OPTIONS`.

        Raises:
            OSError: If a file is missing or damaged, or the weights do not fit the config.
            ValueError: If the config is invalid or another kind of model's, or the tokenizer is not the model's.
        """
        locate, source = _open_source(name, hub_options)
        with _reading(name, "config.json"):
            config = json.loads(locate("config.json").read_bytes())
            model_type, config = config.get("model_type"), {"id2label": {0: "LABEL_0", 1: "LABEL_1"}} | config
        version = config.get("format_version", FORMAT_VERSION)
        check_setting("format_version", version)
        check_format(model_type, MODEL_TYPE, version)
        check_key_typos(config, DEFAULTS)
        for key, value in config.items():
            check_setting(key, value)
        config = DEFAULTS | config

        weights = _read_weights(name, locate)
        shapes, expected = {key: array.shape for key, array in weights.items()}, _expected_shapes(config)
        if wrong := sorted(key for key in shapes.keys() | expected.keys() if shapes.get(key) != expected.get(key)):
            raise OSError(f"{name}: these weights are missing or do not fit the config: {', '.join(wrong)}")
        with _reading(name, "a tokenizer file"):
            settings = json.loads(locate("tokenizer_config.json").read_bytes())
            tokenizer = Tokenizer.from_file(str(locate("tokenizer.json")))
            check_special_tokens(tokenizer, settings.get("pad_token"))
            has_pieces = "piece_ids" in settings.get("model_input_names", ())
            subword_tokenizers = read_subword_tokenizers(locate(SUBWORDS_NAME)) if has_pieces else ()
        check_vocabulary(tokenizer, subword_tokenizers, config, weights["encoder.vectors.weight"])
        return cls(config, weights, tokenizer, settings, subword_tokenizers, (source, tokenizer_stamp(*source)))

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels in the order of their ids."""
        id2label = {int(index): str(label) for index, label in self.config["id2label"].items()}
        return tuple(id2label[index] for index in range(len(id2label)))

    def digest(self) -> str:
        """Return a hash of the contents."""
        digest = hashlib.sha256(repr((self.config, self.tokenizer_config)).encode())
        for tokenizer in (self.tokenizer, *(subwords.backend for subwords in self.subword_tokenizers)):
            digest.update(tokenizer.to_str().encode())
        for _, array in sorted(self.weights.items()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:32]

    def to_tokenizer(self) -> Any:
        """Return an `LstmCrfTokenizer`."""
        from ..models.tokenization_lstmcrf import LstmCrfTokenizer

        with TemporaryDirectory() as folder:
            self.tokenizer.save(str(Path(folder, "tokenizer.json")), pretty=False)
            Path(folder, "tokenizer_config.json").write_text(json.dumps(self.tokenizer_config), "utf-8")
            write_subword_tokenizers(Path(folder, SUBWORDS_NAME), self.subword_tokenizers)
            return LstmCrfTokenizer.from_pretrained(folder)

    def to_model(self) -> Any:
        """Return an `LstmCrfForTokenClassification` with a copy of the weights."""
        import torch

        from ..models.configuration_lstmcrf import LstmCrfConfig
        from ..models.modeling_lstmcrf import LstmCrfForTokenClassification

        config, tensors = LstmCrfConfig(**self.config), {key: torch.tensor(x) for key, x in self.weights.items()}
        with no_progress_bars():
            model = LstmCrfForTokenClassification.from_pretrained(
                None, config=config, state_dict=tensors, dtype=config.dtype or torch.float32
            )
        model.source, model._source_stamp = self.source or (None, None)
        return model


@contextmanager
def no_progress_bars() -> Iterator[None]:
    """Hide the bars that transformers draws for each load and save, which suit only large models."""
    from transformers.utils import logging

    was_enabled = logging.is_progress_bar_enabled()
    if was_enabled:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if was_enabled:
            logging.enable_progress_bar()


def _open_source(name: str | PathLike, options: dict[str, Any]) -> tuple[Callable[[str], Path], Any]:
    """Return `(locate, (folder or Hub id, options))`, with a Hub revision pinned to its commit hash.

    `locate(file name)` returns a local path, and downloads the file if needed.
    """
    subfolder = options.get("subfolder") or ""
    check_model_path(name, subfolder)
    pinned = {key: options[key] for key in ("cache_dir", "revision", "subfolder") if options.get(key)}
    if Path(name).is_dir():
        return Path(name, subfolder).joinpath, (str(Path(name).resolve()), pinned)

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError
    from tqdm import tqdm

    @cache
    def download(file: str) -> Path:
        try:
            return Path(hf_hub_download(str(name), file, tqdm_class=partial(_disabled_bar, tqdm), **options | pinned))  # type: ignore[call-overload]
        except Exception as error:  # the client lets its HTTP library's own errors through
            kind = FileNotFoundError if isinstance(error, EntryNotFoundError) else OSError
            cause = " ".join(str(error).split())
            raise kind(f"{name}: no such folder, and it did not load from the Hub: {cause}") from error

    # The Hub's cache keeps a file under snapshots/<commit hash>/<subfolder>/.
    pinned["revision"] = download("config.json").parents[len(Path(subfolder).parts)].name
    return download, (name, pinned)


def _disabled_bar(bar: Any, *args: Any, name: str | None = None, **options: Any) -> Any:
    """Return a progress bar that shows nothing. The Hub client passes a `name`, which tqdm does not accept."""
    return bar(*args, **options | {"disable": True})


@contextmanager
def _reading(name: object, file: str) -> Iterator[None]:
    """Raise `OSError` for a file that does not parse."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # the tokenizers library raises no narrower class
        raise OSError(f"{name}: {file} is cut short or damaged ({' '.join(str(error).split()):.200})") from error


def _read_weights(name: object, locate: Callable[[str], Path]) -> dict[str, np.ndarray]:
    """Load the weights, sharded or not, without mmap, so that later changes to the files do not affect them."""
    try:
        files = [locate(_WEIGHTS_NAME).resolve(strict=True)]
    except FileNotFoundError:
        files = []
        with _reading(name, "the index of the weights"), suppress(FileNotFoundError):
            shards = json.loads(locate(f"{_WEIGHTS_NAME}.index.json").read_bytes())["weight_map"].values()
            files = [locate(Path(shard).name) for shard in sorted(set(shards))]
        if not files:
            raise OSError(f"{name}: has no {_WEIGHTS_NAME}") from None
    weights: dict[str, np.ndarray] = {}
    for file in files:
        try:
            tensors = deserialize(file.read_bytes())
            weights |= {key: _to_array(**tensor) for key, tensor in tensors}
        except (SafetensorError, KeyError) as error:
            raise OSError(f"{name}: the weights file is cut short or damaged ({error})") from error
    return weights


def _to_array(dtype: str, shape: list[int], data: bytearray) -> np.ndarray:
    array = np.frombuffer(data, _DTYPES[dtype]).reshape(shape)
    if dtype == "BF16":  # the upper half of a float32
        return (array.astype(np.uint32) << 16).view(np.float32)
    return np.require(array, np.int8 if dtype == "I8" else np.float32, ["ALIGNED", "WRITEABLE"])


def _expected_shapes(config: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight that a config calls for. The kernels do not check bounds."""
    size, filters = config["hidden_size"], config["char_filters"]
    states = 2 * len(config["id2label"] or ())  # room for each label and its closing state, as in `States`
    shapes = {
        "encoder.vectors.weight": (config["vocab_size"], config["vector_size"]),
        "classifier.weight": (states, 2 * size),
        "crf.transitions": (states, states),
        **dict.fromkeys(["classifier.bias", "crf.start_transitions", "crf.end_transitions"], (states,)),
    }
    if not config["train_vectors"]:
        shapes["encoder.vectors.scale"] = (config["vocab_size"],)
    if config["subword_sources"]:
        shapes["encoder.pieces.weight"] = config["num_pieces"], config["piece_size"]
        shapes["encoder.pieces.scale"] = (config["num_pieces"],)
    if config["learned_size"]:
        shapes["encoder.learned.weight"] = config["learned_words"], config["learned_size"]
    if filters:
        shapes["encoder.characters.embeddings.weight"] = NUM_CHAR_IDS, config["char_size"]
        shapes["encoder.characters.windows.weight"] = 3 * filters, config["char_size"]
        shapes["encoder.characters.shapes.weight"] = NUM_SHAPES, SHAPE_SIZE
    inputs = config["vector_size"] + config["subword_sources"] * config["piece_size"] + config["learned_size"]
    inputs += filters + SHAPE_SIZE * bool(filters)
    for layer in range(min(config["num_hidden_layers"], 1000)):  # the cap keeps a corrupt config from exhausting memory
        columns = {"weight_ih": (2 * size if layer else inputs,), "weight_hh": (size,), "bias_ih": (), "bias_hh": ()}
        for kind, width in columns.items():
            names = (f"encoder.layers.{layer}.{kind}_l0{suffix}" for suffix in ("", "_reverse"))
            shapes |= dict.fromkeys(names, (4 * size, *width))
    if hidden := config["context_size"]:
        shapes["context.hidden_weight"] = hidden, num_context_features(states // 2)
        shapes |= {
            "context.hidden_bias": (hidden,),
            "context.out_weight": (states, hidden),
            "context.out_bias": (states,),
        }
    return shapes
