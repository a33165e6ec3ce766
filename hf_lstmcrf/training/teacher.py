"""Any token classifier as a teacher: its labels for sentences, kept on disk so that none is computed twice."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from tqdm import tqdm
from transformers import AutoModelForTokenClassification, AutoTokenizer
from xxhash import xxh3_128

from ..messages import InputError
from ..models.pretrained import check_model_path, fingerprint
from ..tagging.chunks import in_chunks

Sentences = Sequence[Sequence[str]]

# Words in a file of the cache, which is the most that a stopped run loses, and words in a batch.
_SHARD, _BATCH = 20_000, 1_000
_LONGEST_WINDOW = 512
# A word that the teacher's tokenizer drops keeps a confidence of 0.
_ANSWER = np.dtype([("label", np.int32), ("confidence", np.float32)])


class Teacher:
    """Labels each word by its first piece. `name` is a folder or a Hub id."""

    def __init__(self, name: str) -> None:
        check_model_path(name, "")
        try:
            self.model, info = AutoModelForTokenClassification.from_pretrained(
                name, output_loading_info=True, trust_remote_code=False
            )
            self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{name}: cannot be loaded as a teacher: {str(error).splitlines()[0]}") from error
        if info["missing_keys"]:
            raise InputError(f"{name}: is not a trained token classifier, as it lacks {min(info['missing_keys'])}")
        if not self.tokenizer.is_fast:
            raise InputError(f"{name}: a teacher needs a fast tokenizer, which tells which word a piece is of")
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{name}: has no tokenizer; save it beside the model")
        self.labels = [label for _, label in sorted(self.model.config.id2label.items())]
        vocabulary = xxh3_128(self.tokenizer.backend_tokenizer.to_str().encode()).hexdigest()
        self.folder = cached_assets_path("hf-lstmcrf", "teacher", fingerprint(self.model) + vocabulary[:8])
        capabilities = getattr(torch.cpu, "get_capabilities", dict)()
        if torch.cuda.is_available():
            self.model.cuda()
        elif capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
            self.model.bfloat16()  # over twice as fast

    def label(self, sentences: Sentences) -> Iterator[tuple[list[str], list[float]]]:
        """Give each sentence's labels, and the probability of each."""
        with tqdm(desc="Teacher", total=sum(map(len, sentences)), unit=" words", unit_scale=True, disable=None) as bar:
            for shard in in_chunks(sentences, _SHARD):
                file = self.folder / f"{xxh3_128(json.dumps(shard).encode()).hexdigest()}.npy"
                if not file.exists():
                    with TemporaryDirectory(dir=self.folder) as folder:
                        np.save(Path(folder, file.name), self._answer(shard))
                        Path(folder, file.name).replace(file)
                answers = np.load(file)
                bar.update(len(answers))
                for own in np.split(answers, np.cumsum(list(map(len, shard)))[:-1]):
                    yield [self.labels[number] for number in own["label"]], own["confidence"].tolist()

    @torch.inference_mode()
    def _answer(self, sentences: Sentences) -> np.ndarray:
        """Give a row for each word. A sentence too long for the teacher goes in windows that overlap."""
        starts = np.cumsum([0, *map(len, sentences)])
        # RoBERTa keeps two positions for itself, and XLNet says -1 for no limit.
        positions = getattr(self.model.config, "max_position_embeddings", None) or -1
        limit = min(
            self.tokenizer.model_max_length, _LONGEST_WINDOW, positions - 2 if positions > 2 else _LONGEST_WINDOW
        )
        options = {"truncation": True, "max_length": limit, "stride": limit // 4, "return_overflowing_tokens": True}
        windows = self.tokenizer(list(map(list, sentences)), is_split_into_words=True, **options)
        sources = windows.pop("overflow_to_sample_mapping")
        sizes = list(map(len, windows["input_ids"]))
        found: dict[int, tuple[list[int], list[float]]] = {}
        for batch in in_chunks(sorted(range(len(sizes)), key=sizes.__getitem__), _BATCH, sizes.__getitem__):
            rows = [{key: values[number] for key, values in windows.items()} for number in batch]
            inputs = self.tokenizer.pad(rows, padding_side="right", return_tensors="pt").to(self.model.device)
            confidence, label = self.model(**inputs).logits.float().softmax(-1).max(-1)
            found.update(zip(batch, zip(label.tolist(), confidence.tolist(), strict=True), strict=True))
        answers = np.zeros(starts[-1], _ANSWER)
        # Backwards, so that what stays is a word's first piece in its first window.
        for number in reversed(range(len(sizes))):
            for word, *answer in reversed(list(zip(windows.word_ids(number), *found[number], strict=False))):
                if word is not None:
                    answers[starts[sources[number]] + word] = tuple(answer)
        return answers
