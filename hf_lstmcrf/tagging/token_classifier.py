"""Any token classifier of the Hub as a tagger of words, to score it or to learn from it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import AutoModelForTokenClassification, AutoTokenizer, BatchEncoding, PreTrainedConfig, logging

from ..chunks import in_chunks
from ..data.tags import BARE, PREFIXED, classify_tags, parse_tag, prefix_bare_type
from ..messages import InputError
from ..models.configuration_lstmcrf import is_tagger
from ..models.saved_format import check_model_path
from ..models.schemes import OUTSIDE, join_tag

SentenceList = Sequence[Sequence[str]]

# Words that are tokenized and sorted by length together.
CHUNK_WORDS = 10_000
# Subword tokens per batch. On a CPU, small batches lose nothing and need less padding.
_CPU_BATCH_PIECES, _GPU_BATCH_PIECES = 500, 4_000
_MAX_WINDOW = 512


def model_type_of(name: str | PathLike) -> str | None:
    """Return the `model_type` in the config of a folder or a Hub repository, without running any of its code."""
    check_model_path(name, "")
    try:
        return PreTrainedConfig.get_config_dict(name)[0].get("model_type")
    except (AttributeError, OSError, TypeError, ValueError) as error:
        place = "config.json is damaged" if Path(name).is_dir() else "no such folder, and it did not load from the Hub"
        raise OSError(f"{name}: {place}: {str(error).splitlines()[0]}") from error


def has_bfloat16() -> bool:
    """Return whether this CPU has instructions that multiply in bfloat16."""
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older versions of torch do not say
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@contextmanager
def quiet_loading(name: object, role: str) -> Iterator[None]:
    """Turn transformers' many ways to fail into one line, and hide its report of a head that is new or unused."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # a damaged file raises whatever its parser does
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise InputError(f"{name}: cannot be loaded as {role}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)


class PretrainedClassifier:
    """A transformer with its tokenizer. A word gets the label of its first piece.

    Args:
        name: A folder or a Hub id.
        device: Where the model runs.
        labels: Labels for a new head, which then has to be trained.

    Attributes:
        is_trained: False for a plain encoder, whose head is random, and for a sentence classifier.
        labels: The label of each output, with span tags in their usual spelling.
        size: The bytes of its weights as they were loaded.

    Raises:
        InputError: If the model or its tokenizer cannot be loaded, or needs remote code.
    """

    def __init__(self, name: str | PathLike, device: str = "cpu", labels: Sequence[str] | None = None) -> None:
        check_model_path(name, "")
        options: dict[str, Any] = {"dtype": torch.float32, "output_loading_info": True, "trust_remote_code": False}
        if labels is not None:
            ids = {label: index for index, label in enumerate(labels)}
            options |= {"id2label": dict(enumerate(labels)), "label2id": ids, "ignore_mismatched_sizes": True}
        with quiet_loading(name, "a token classifier"):
            self.model, info = AutoModelForTokenClassification.from_pretrained(name, **options)
            self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True, trust_remote_code=False)
        if not self.tokenizer.is_fast:
            raise InputError(f"{name}: needs a fast tokenizer, which tells which word a piece belongs to")
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{name}: has no tokenizer; save it beside the model")
        if missing := [key for key in info["missing_keys"] if key.startswith(f"{self.model.base_model_prefix}.")]:
            raise InputError(f"{name}: lacks weights of its encoder, such as {min(missing)}")
        is_transformer = not is_tagger(self.model)
        if is_transformer and len(self.tokenizer) > self.model.get_input_embeddings().weight.shape[0]:
            raise InputError(f"{name}: its tokenizer has more pieces than its embedding table")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        # A sentence classifier's head has the same names and shapes as a token classifier's.
        is_for_sentences = any("ForSequence" in kind for kind in self.model.config.architectures or ())
        self.is_trained = labels is None and not info["missing_keys"] and not is_for_sentences
        self.labels = tuple(label for _, label in sorted(self.model.config.id2label.items()))
        if is_transformer and labels is None:
            self.labels = _standard_labels(self.labels)
        self.size = sum(tensor.nbytes for tensor in self.model.state_dict().values())
        self.model.to(device)
        self._is_optimized = False

    def tag_words(self, sentences: SentenceList) -> list[list[str]]:
        """Return one label a word for each sentence, in the model's own scheme."""
        tags: list[list[str]] = []
        with tqdm(desc="Tagging", total=sum(map(len, sentences)), unit=" words", leave=False, disable=None) as bar:
            for chunk in in_chunks(sentences, CHUNK_WORDS):
                tags += map(self.best_labels, self.probabilities(chunk))
                bar.update(sum(map(len, chunk)))
        return tags

    def best_labels(self, probabilities: np.ndarray) -> list[str]:
        """Return the likeliest label of each row of `probabilities` `(words, labels)`."""
        return [self.labels[index] for index in probabilities.argmax(1)]

    def encode(self, sentences: SentenceList) -> tuple[BatchEncoding, list[int]]:
        """Tokenize into windows that fit the model, and that overlap where a sentence needs several.

        Returns:
            The windows, and the index of each one's sentence.
        """
        # RoBERTa keeps two positions for itself, and XLNet says -1 for no limit.
        positions = getattr(self.model.config, "max_position_embeddings", None) or -1
        limit = min(self.tokenizer.model_max_length, _MAX_WINDOW, positions - 2 if positions > 2 else _MAX_WINDOW)
        options = {"truncation": True, "max_length": limit, "stride": limit // 4, "return_overflowing_tokens": True}
        windows = self.tokenizer(list(map(list, sentences)), is_split_into_words=True, **options)
        return windows, windows.pop("overflow_to_sample_mapping")

    @torch.inference_mode()
    def probabilities(self, sentences: SentenceList) -> list[np.ndarray]:
        """Return `(words, labels)` probabilities for each sentence.

        A word that the tokenizer drops, such as a zero-width space, gets nearly even ones that favour `O`.
        """
        self._optimize()
        windows, window_sentences = self.encode(sentences)
        lengths = list(map(len, windows["input_ids"]))
        outputs: dict[int, np.ndarray] = {}
        batch_pieces = _CPU_BATCH_PIECES if self.model.device.type == "cpu" else _GPU_BATCH_PIECES
        for batch in in_chunks(sorted(range(len(lengths)), key=lengths.__getitem__), batch_pieces, lengths.__getitem__):
            rows = [{key: values[index] for key, values in windows.items()} for index in batch]
            inputs = self.tokenizer.pad(rows, padding_side="right", return_tensors="pt").to(self.model.device)
            outputs.update(zip(batch, self.model(**inputs).logits.float().softmax(-1).cpu().numpy(), strict=True))

        prior = np.array([1.0 + 0.1 * (label == "O") for label in self.labels], np.float32)
        results = [np.tile(prior / prior.sum(), (len(words), 1)) for words in sentences]
        # In reverse, so that the earliest window wins for a word that is in several.
        for index in reversed(range(len(lengths))):
            pieces = first_pieces(windows.word_ids(index))
            results[window_sentences[index]][list(pieces)] = outputs[index][list(pieces.values())]
        return results

    def _optimize(self) -> None:
        """Irreversibly cast a transformer on the CPU to bfloat16, or else quantize its linear layers to int16."""
        if not self._is_optimized and self.model.device.type == "cpu" and not is_tagger(self.model):
            if has_bfloat16():
                self.model.bfloat16()
            else:
                from ..kernels.encoder_ops import quantize_linear_layers

                quantize_linear_layers(self.model.base_model)
        self.model.eval()
        self._is_optimized = True


def _standard_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Return `I-PER` for a bare `PER`, and `O` for a stray label among span tags, such as `[PAD]`."""
    kind = classify_tags(Counter(labels))
    if kind == BARE:
        return tuple(map(prefix_bare_type, labels))
    if kind == PREFIXED:
        return tuple(join_tag(*parse_tag(label) or (OUTSIDE, "")) for label in labels)
    return labels


def first_pieces(word_ids: Sequence[int | None]) -> dict[int, int]:
    """Return the position of each word's first piece, from the word of each position of a window."""
    return {word: position for position, word in reversed(list(enumerate(word_ids))) if word is not None}
