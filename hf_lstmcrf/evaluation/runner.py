"""Evaluating a tagger or a file of predictions on a source of tagged data: choosing the split, reading and scoring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..data.conversion import Converted
from ..data.labels import check_tags, labels_for
from ..data.loading import join_documents, read_splits
from ..data.splits import split_of_name
from ..data.tagged import ReadOptions
from ..data.tags import PLAIN, parse_scheme
from ..messages import InputError, get_logger
from ..models.schemes import marks_spans
from ..models.splitter import Splitter
from ..sources import name_source
from ..tagging.lattice import RecallBias
from ..tagging.tagger import Tagger
from ..tagging.token_classifier import PretrainedClassifier
from .model_scores import Probabilities, compare_model
from .predictions import check_same_words, read_gold_and_predictions, read_predictions, split_alike
from .scores import Comparison, compare

logger = get_logger(__name__)


@dataclass
class LoadedSplit:
    """One split of a source, as the files or tables (`parts`) that it was read from.

    Attributes:
        parts: Its files or tables.
        source: The path or Hub id. None if the tags come from the file of predictions itself.
        split: Its name. None if the source is a single file.
    """

    parts: list[Converted]
    source: str | None = None
    split: str | None = None

    @property
    def sentences(self) -> list[list[str]]:
        """The words of each sentence."""
        return [words for part in self.parts for words in part.text.words]

    @property
    def tags(self) -> list[list[Any]]:
        """The tags of each sentence in the source's own scheme, unrepaired, as strict mode needs them."""
        return [tags for part in self.parts for tags in part.written]

    @property
    def documents(self) -> list[int] | None:
        """The document of each sentence, if the source has documents."""
        return join_documents([part.text for part in self.parts])

    @property
    def scheme(self) -> str:
        """The scheme that the source was read in."""
        return self.parts[0].scheme

    def describe(self, *, with_path: bool) -> str:
        """Return a phrase such as "the test split of data". Without `with_path`, it reveals no local folder."""
        if self.source is None:
            return "its own gold tags"
        source = self.source if with_path else name_source(self.source)["name"]
        return f"the {self.split} split of {source}" if self.split else source


@dataclass
class Evaluation:
    """A comparison, the data that it was made on, and the training data that tells seen entities from unseen."""

    comparison: Comparison
    gold: LoadedSplit
    training: LoadedSplit | None

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The scores, as `evaluate --json` prints them."""
        return self.comparison.scores()

    def only(self, types: Sequence[str], model_types: Iterable[str] = ()) -> Self:
        """Return the evaluation of some entity types. Raise `InputError` for one that nothing has, as a typing slip."""
        comparison = self.comparison
        if comparison.mode == PLAIN:
            raise InputError("--types chooses among entity types, but these tags are plain")
        known = {*model_types, *(span.type for spans in comparison.predicted_spans for span in spans)}
        spellings = {name.casefold(): name for name in (*known, *comparison.gold_types)}
        if unknown := [name for name in types if name.casefold() not in spellings]:
            raise InputError(f"--types: there is no type {unknown[0]!r}, only {', '.join(sorted(spellings.values()))}")
        return replace(self, comparison=comparison.only(spellings[name.casefold()] for name in types))


def evaluate_tagger(
    tagger: Tagger | PretrainedClassifier,
    data: str,
    *,
    options: ReadOptions,
    split: str | None = None,
    strict: bool = False,
    train_data: str | None = None,
    use_context: bool = True,
    recall_bias: RecallBias = 0.0,
    probabilities: Probabilities = "predicted",
) -> Evaluation:
    """Run a tagger on one split of `data`.

    Args:
        tagger: The model.
        data: A path or a Hub id, as for `load_tagged`.
        options: How to read the data.
        split: By default the test split, else the validation split, else the only one.
        strict: Whether to discard gold spans that are ill-formed in their scheme.
        train_data: The training data, by default the training split of `data`.
        use_context: Whether the tagger may use the data's documents.
        recall_bias: As for `Tagger.tag_words`.
        probabilities: As for `compare_model`.

    Returns:
        The comparison and its data.

    Raises:
        InputError: If the data cannot be read, lacks the split, or has another kind of tags than the model.
    """
    # Another model's own labels may be in another scheme than the data's IOB2.
    labels = tagger.labels if isinstance(tagger, Tagger) else labels_for(tagger.labels)
    if not marks_spans(labels) and not options.scheme:
        options = replace(options, scheme=PLAIN)
    splitter = tagger.splitter if isinstance(tagger, Tagger) else None
    gold, training = _read_gold(data, split, train_data, options, splitter)
    check_tags({tag for part in gold.parts for tags in part.text.tags for tag in tags if tag}, labels, data)
    documents = gold.documents if use_context else None
    comparison = compare_model(
        tagger,
        gold.sentences,
        gold.tags,
        documents,
        strict=strict,
        scheme=_scoring_scheme(gold, options),
        recall_bias=recall_bias,
        probabilities=probabilities,
    )
    if comparison.context == "document":
        logger.info("Documents that give context: %s", f"{len(set(documents or ())):,}")
    return Evaluation(comparison, gold, training)


def evaluate_predictions(
    path: Path,
    data: str | None,
    *,
    options: ReadOptions,
    split: str | None = None,
    strict: bool = False,
    train_data: str | None = None,
    predicted_column: str | None = None,
    predicted_scheme: str | None = None,
) -> Evaluation:
    """Compare a file of another tool's predictions with one split of `data`.

    Args:
        path: The file of words and predicted tags.
        data: A path or a Hub id, as for `load_tagged`. None if the file holds the gold tags too.
        options: How to read the gold data.
        split: By default the test split, else the validation split, else the only one.
        strict: Whether to discard spans that are ill-formed in their scheme.
        train_data: The training data, by default the training split of `data`.
        predicted_column: The file's column of predictions, by default inferred.
        predicted_scheme: Their scheme, by default inferred.

    Returns:
        The comparison and its data.

    Raises:
        InputError: If either side cannot be read, or their words differ.
    """
    predicted_scheme = parse_scheme(predicted_scheme)
    if data is None:
        gold_part, predicted = read_gold_and_predictions(path, options, predicted_column, predicted_scheme)
        gold = LoadedSplit([gold_part])
        training = _read_training(train_data, gold, options) if train_data else None
    else:
        gold, training = _read_gold(data, split, train_data, options)
        predicted = read_predictions(path, gold.parts[0], options, predicted_column, predicted_scheme)
    gold.parts, predicted = split_alike(gold.parts, predicted)
    check_same_words([part.text for part in gold.parts], predicted.text)
    comparison = compare(
        gold.tags,
        predicted.written,
        strict=strict,
        scheme=_scoring_scheme(gold, options),
        predicted_scheme="IO" if predicted.scheme == "IO" else predicted_scheme,
    )
    return Evaluation(comparison, gold, training)


def _scoring_scheme(gold: LoadedSplit, options: ReadOptions) -> str | None:
    """Return the scheme to pass to `compare`: the user's, or one that the converted tags no longer reveal."""
    return gold.scheme if gold.scheme in (PLAIN, "IO") else options.scheme


def _read_gold(
    data: str, split: str | None, train_data: str | None, options: ReadOptions, splitter: Splitter | None = None
) -> tuple[LoadedSplit, LoadedSplit | None]:
    """Return the split to score, and the training data if there is any besides."""
    splits = read_splits(data, options, splitter)
    only_split = list(splits) if len(splits) == 1 else []
    candidates = [split, split_of_name(split)] if split else ["test", "validation", *only_split]
    chosen = next((name for name in candidates if name and name in splits), None)
    if chosen is None:
        raise InputError(f"{data}: has no {split or 'test'} split; --split can name {', '.join(splits)}")
    gold = _select(data, splits, chosen)
    description, tag_lists = gold.describe(with_path=True), gold.tags
    if not any(map(any, tag_lists)):
        raise InputError(f"{description} has only unknown tags, so there is nothing to score")
    logger.info("Scoring %s: %s sentences", description, f"{len(tag_lists):,}")
    if train_data:
        return gold, _read_training(train_data, gold, options)
    return gold, _select(data, splits, "train") if "train" in splits and chosen != "train" else None


def _read_training(source: str, gold: LoadedSplit, options: ReadOptions) -> LoadedSplit:
    splits = read_splits(source, replace(options, scheme=PLAIN) if gold.scheme == PLAIN else options)
    if "train" not in splits:
        raise InputError(f"{source}: has no training split, only: {', '.join(splits)}")
    training = _select(source, splits, "train")
    if training.scheme == PLAIN and gold.scheme != PLAIN:
        raise InputError(f"{source}: has plain tags, but the data to score has entities")
    return training


def _select(source: str, splits: dict[str, list[Converted]], split: str) -> LoadedSplit:
    # A single file is read as a training split, which would be a misleading name for it.
    return LoadedSplit(splits[split], source, None if list(splits) == ["train"] else split)
