"""The teacher: a token classifier, or an encoder that is first fine-tuned into one. Both stages are cached on disk."""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from filelock import FileLock
from huggingface_hub import cached_assets_path
from tqdm.auto import tqdm
from transformers import DataCollatorForTokenClassification, PrinterCallback, Trainer, TrainingArguments, set_seed

from ..chunks import in_chunks
from ..data.labels import label_names, labels_for
from ..messages import InputError, get_logger
from ..models.configuration_lstmcrf import is_tagger
from ..models.pretrained import fingerprint
from ..models.schemes import IGNORE_INDEX, OUTSIDE, find_spans, marks_spans, split_tag, types_of, write_iob2
from ..tagging.token_classifier import CHUNK_WORDS, PretrainedClassifier, SentenceList, first_pieces, has_bfloat16
from .callbacks import ProgressOnStderr, TimeEstimate
from .checkpoints import last_complete_checkpoint, run_key

logger = get_logger(__name__)

# Pseudo-labels below this probability become unknown, and the CRF loss marginalises over them.
MIN_CONFIDENCE = 0.8

_FINE_TUNING: dict[str, Any] = {
    "per_device_train_batch_size": 8,
    "learning_rate": 1e-4,
    "weight_decay": 0.01,
    "warmup_steps": 0.1,
    "train_sampling_strategy": "group_by_length",  # for less padding
    "seed": 0,  # students of any seed share one teacher
}


class Teacher:
    """Pseudo-labels sentences with a token classifier, and caches its probabilities on disk.

    Args:
        name: The folder or Hub id of a token classifier or of a plain encoder.
        train: The gold training split. It defines the student's label set; with None, the teacher's is used.
        device: Where the teacher runs.

    Attributes:
        labels: The student's labels.
        needs_fine_tuning: Whether `fine_tune` has to run first, as the model lacks a head or some of those labels.

    Raises:
        InputError: If the model cannot teach these labels.
    """

    def __init__(self, name: str | PathLike, train: Dataset | None, device: str = "cpu") -> None:
        self.name, self.device, self._train = name, device, train
        self.classifier = PretrainedClassifier(name, device)
        self.is_transformer = not is_tagger(self.classifier.model)
        teacher_labels = self.classifier.labels
        if train is None and not self.classifier.is_trained:
            raise InputError(
                f"{name}: is a plain encoder, with no labels for words to teach; give DATA to fine-tune it on"
            )
        self.labels = labels_for(teacher_labels) if train is None else label_names(train)

        teacher_types, student_types = types_of(teacher_labels), types_of(self.labels)
        knows_labels = student_types <= teacher_types and marks_spans(teacher_labels) == marks_spans(self.labels)
        self.needs_fine_tuning = not (self.classifier.is_trained and knows_labels)
        if self.needs_fine_tuning and not self.is_transformer:
            needed, present = ", ".join(self.labels), ", ".join(teacher_labels)
            raise InputError(f"{name}: a tagger as the teacher needs the data's labels, {needed}, but has {present}")
        if not self.needs_fine_tuning and (extra := sorted(teacher_types - student_types)):
            logger.warning(f"The data lacks these types of the teacher, which are not learned: {', '.join(extra)}")
        tokenizer = self.classifier.tokenizer.backend_tokenizer.to_str()
        # A plain encoder's head is random, and would give another key in every run.
        weights = self.classifier.model.base_model if self.needs_fine_tuning else self.classifier.model
        self._key = run_key([fingerprint(weights), tokenizer])

    def fine_tune(self) -> None:
        """Fine-tune the model on the labelled data with the stock Trainer, or load the result of an earlier call."""
        assert self._train is not None
        columns = self._train[:]
        # Small data needs more epochs to make enough steps: 6 for 9,000 words.
        epochs = min(12, max(2, round(6 * (9_000 / sum(map(len, columns["tokens"]))) ** 0.5)))
        self._key = run_key([self._key, columns["tokens"], columns["tags"], epochs, _FINE_TUNING])
        folder = self.cache_folder
        with FileLock(folder / "lock"):
            if not (folder / "model").exists():
                logger.info(f"Fine-tuning {self.name} for {epochs} epochs; the result is kept in {folder / 'model'}")
                self._run_trainer(columns, epochs, folder)
        self.classifier = PretrainedClassifier(folder / "model", self.device)
        self.classifier.labels = tuple(self.labels)  # plain tags stay plain, even if they look like entity types

    def _run_trainer(self, columns: dict[str, list], epochs: int, folder: Path) -> None:
        """Fine-tune, resuming if possible, and save the result in `folder/model`."""
        set_seed(_FINE_TUNING["seed"])
        self.classifier = classifier = PretrainedClassifier(self.name, self.device, self.labels)
        # Freeze the input embeddings, so that subwords seen in training do not drift away from unseen ones.
        classifier.model.get_input_embeddings().requires_grad_(False)
        ids = {None: IGNORE_INDEX} | {label: index for index, label in enumerate(self.labels)}
        windows, window_sentences = classifier.encode(columns["tokens"])
        rows = []
        for index, sentence in enumerate(window_sentences):
            labels = [IGNORE_INDEX] * len(windows["input_ids"][index])
            for word, position in first_pieces(windows.word_ids(index)).items():
                labels[position] = ids[columns["tags"][sentence][word]]
            if set(labels) != {IGNORE_INDEX}:  # a batch without any label would have a loss of NaN
                rows.append({**{key: values[index] for key, values in windows.items()}, "labels": labels})

        arguments = TrainingArguments(
            str(folder / "checkpoints"),
            num_train_epochs=epochs,
            save_strategy="epoch",
            save_total_limit=1,
            use_cpu=self.device == "cpu",
            bf16=self.device == "cpu" and has_bfloat16(),
            dataloader_pin_memory=False,
            disable_tqdm=True,
            **_FINE_TUNING,
        )
        if arguments.world_size > 1:
            raise InputError("a teacher is fine-tuned by one process: run the command without torchrun")
        collator = DataCollatorForTokenClassification(classifier.tokenizer)
        trainer = Trainer(classifier.model, arguments, collator, rows, callbacks=[ProgressOnStderr("Fine-tuning")])
        trainer.remove_callback(PrinterCallback)
        if checkpoint := last_complete_checkpoint(folder / "checkpoints"):
            logger.info(f"Resuming from {checkpoint}")
        trainer.train(checkpoint and str(checkpoint))
        for part in (classifier.model, classifier.tokenizer):
            part.save_pretrained(folder / "model.part")
        (folder / "model.part").rename(folder / "model")
        shutil.rmtree(folder / "checkpoints")

    @property
    def cache_folder(self) -> Path:
        """The folder with this teacher's labels and, if it was fine-tuned, its weights."""
        return cached_assets_path("hf-lstmcrf", "teacher", self._key)

    def tag_words(self, sentences: SentenceList) -> list[list[Any]]:
        """Return the teacher's best tag for each word, in the student's labels."""
        return self.pseudo_labels(sentences, min_confidence=0)

    def pseudo_labels(self, sentences: SentenceList, min_confidence: float = MIN_CONFIDENCE) -> list[list[Any]]:
        """Return tags in the student's labels, with None for each that is less likely than `min_confidence`."""
        types, has_spans = types_of(self.labels), marks_spans(self.labels)
        results = []
        for probabilities in self._probabilities(sentences):
            tags, is_confident = self.classifier.best_labels(probabilities), probabilities.max(1) >= min_confidence
            if has_spans:
                spans = [span for span in find_spans(tags) if span.type in types]
                for start, _, _ in spans:
                    # An I- or E- tag starts a span only because of the previous tag, which must be confident too.
                    if start and (parts := split_tag(tags[start])) and parts[0] in "IE":
                        is_confident[start] &= is_confident[start - 1]
                tags = write_iob2(spans, len(tags))
            elif min_confidence:
                is_confident &= np.isin(tags, self.labels)
            results.append([tag if keep else None for tag, keep in zip(tags, is_confident.tolist(), strict=True)])
        return results

    def words_per_second(self, sentences: SentenceList) -> float:
        """Return the teacher's speed on `sentences`, without the cache."""
        self.classifier.probabilities([[OUTSIDE]])  # a first call prepares the weights
        start = time.perf_counter()
        self.classifier.probabilities(sentences)
        return sum(map(len, sentences)) / (time.perf_counter() - start)

    def _probabilities(self, sentences: SentenceList) -> Iterator[np.ndarray]:
        """Yield `(words, teacher's labels)` for each sentence, through a cache whose keys are hashes, not text."""
        total = sum(map(len, sentences))
        estimate = TimeEstimate("Labelling", total)
        with (
            closing(sqlite3.connect(self.cache_folder / "labels.sqlite", timeout=60)) as cache,
            tqdm(desc="Labelling", total=total, unit=" words", unit_scale=True, leave=False, disable=None) as bar,
        ):
            cache.execute("CREATE TABLE IF NOT EXISTS labels (sentence BLOB PRIMARY KEY, probabilities BLOB)")
            for chunk in in_chunks(sentences, CHUNK_WORDS):
                keys = [blake2b(json.dumps(list(words)).encode(), digest_size=16).digest() for words in chunk]
                query = "SELECT sentence, probabilities FROM labels WHERE sentence = ?"
                stored = dict(row for key in keys for row in cache.execute(query, [key]))
                if missing := {key: words for key, words in zip(keys, chunk, strict=True) if key not in stored}:
                    computed = self.classifier.probabilities(list(missing.values()))
                    rows = [(key, array.astype("<f2").tobytes()) for key, array in zip(missing, computed, strict=True)]
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?)", rows)
                    stored.update(rows)
                bar.update(sum(map(len, chunk)))
                estimate.update(sum(map(len, chunk)))
                yield from (np.frombuffer(stored[key], "<f2").reshape(-1, len(self.classifier.labels)) for key in keys)
