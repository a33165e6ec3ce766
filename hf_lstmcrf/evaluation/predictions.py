"""Reading the predictions that another tool wrote, and checking that they line up with the gold data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from ..data.conversion import Converted, convert_tags
from ..data.readers.formats import read_file
from ..data.span_splitting import split_records
from ..data.tagged import GOLD_COLUMN, POS_COLUMNS, PREDICTED_COLUMN, ReadOptions, TaggedText
from ..data.tags import PLAIN, parse_tag
from ..messages import InputError, get_logger
from ..models.splitter import Splitter

logger = get_logger(__name__)


def read_predictions(
    path: Path, gold: Converted, options: ReadOptions, column: str | None, scheme: str | None
) -> Converted:
    """Read a file of words and predicted tags.

    Args:
        path: The file.
        gold: The gold data, which says what kind of tags to expect.
        options: The gold data's options, of which only the encoding and the label names apply.
        column: The column of the predictions, by default inferred.
        scheme: Their scheme, by default inferred.

    Returns:
        The predictions.

    Raises:
        InputError: If the column is ambiguous, a tag is missing, or the tags are not of the gold data's kind.
    """
    file_options = ReadOptions(encoding=options.encoding, tag_column=column, label_names=options.label_names)
    try:
        text = read_file(path, file_options)
        if column is None and text.other_tag_columns:
            if not _is_headerless(text):
                column = _predicted_column(text)
            elif _is_headerless(gold.text) and _last_tag_column(gold.text) != gold.text.tag_column:
                raise InputError(f"{path}: several columns could hold the predictions; choose one with --tag-column")
            else:  # tools append their column to those of the input, among which the gold tags may be
                column = _last_tag_column(text)
            text = read_file(path, replace(file_options, tag_column=column))
        return _convert_predictions(text, gold, options, scheme)
    except InputError as error:
        raise InputError(str(error).replace("--tag-column", "--predicted-column")) from error


def read_gold_and_predictions(
    path: Path, options: ReadOptions, column: str | None, scheme: str | None
) -> tuple[Converted, Converted]:
    """Read a file with both kinds of tags. Without a header they are the last two columns, as for conlleval.

    Args:
        path: The file.
        options: How to read it. Its `tag_column` is that of the gold tags.
        column: The column of the predictions, by default inferred.
        scheme: Their scheme, by default inferred.

    Returns:
        The gold tags and the predictions.

    Raises:
        InputError: If a column is missing or ambiguous.
    """
    gold_column, probe = options.tag_column, None
    if not (gold_column and column):
        with suppress(InputError):  # several columns of plain tags, or an error that the next read reports
            probe = read_file(path, replace(options, tag_column=None))
    if probe and probe.other_tag_columns and not _is_headerless(probe):
        column = column or _predicted_column(probe, gold_column)
        if not gold_column and not column.lstrip("-").isdecimal():
            gold_column = _pick_column(probe, GOLD_COLUMN, column, "gold tags; choose one with --tag-column")
    gold_text = read_file(path, replace(options, tag_column=gold_column or -2))
    predicted_text = read_file(path, replace(options, tag_column=column or -1))
    if predicted_text.tag_column in (gold_text.token_column, gold_text.tag_column):
        raise InputError(f"{path}: needs three columns, of words, gold tags and predicted tags; or give the gold DATA")
    logger.warning("%s: the gold tags are column %s", path, gold_text.tag_column)
    (gold,) = convert_tags([gold_text], options.label_names, options.scheme, options.unknown_tag)
    return gold, _convert_predictions(predicted_text, gold, options, scheme)


def split_alike(gold: list[Converted], predicted: Converted) -> tuple[list[Converted], Converted]:
    """Return gold and predicted spans of the same texts with the same words, which are cut at the edges of both."""
    gold_records = [record for part in gold for record in part.text.records or ()]
    records = predicted.text.records
    if not records or [record.text for record in records] != [record.text for record in gold_records]:
        return gold, predicted
    # The gold data's own words and sentences count for both.
    records = [
        replace(right, spans=ours.spans, line=ours.line) for right, ours in zip(gold_records, records, strict=True)
    ]
    texts = (
        replace(gold[0].text, **split_records(gold_records, Splitter(), records)),
        replace(predicted.text, **split_records(records, Splitter(), gold_records)),
    )
    (gold_part,), (predicted,) = (convert_tags([text]) for text in texts)
    return [gold_part], predicted


def check_same_words(gold: Sequence[TaggedText], predicted: TaggedText) -> None:
    """Raise `InputError`, naming the first difference in both files, unless words and sentences are the same."""
    if [words for text in gold for words in text.words] == predicted.words:
        return
    gold_items = chain.from_iterable(map(_located_words, gold))
    for gold_item, predicted_item in zip_longest(gold_items, _located_words(predicted)):
        gold_location, expected = gold_item or (gold[-1].name, "no more sentences")
        location, actual = predicted_item or (predicted.where(-1, -1), "no more sentences")
        if actual != expected:
            raise InputError(f"{location}: the predictions have {actual}, where {gold_location} has {expected}")


def _located_words(text: TaggedText) -> Iterator[tuple[str, str]]:
    """Yield the location and a description of every word and sentence end."""
    for sentence, words in enumerate(text.words):
        yield from ((text.where(sentence, index), repr(word)) for index, word in enumerate(words))
        yield text.where(sentence, -1), "the end of a sentence"


def _is_headerless(text: TaggedText) -> bool:
    return text.tag_column.isdecimal()


def _last_tag_column(text: TaggedText) -> str:
    return max(filter(str.isdecimal, [text.tag_column, *text.other_tag_columns]), key=int)


def _predicted_column(text: TaggedText, gold_column: str | int | None = None) -> str:
    gold_column = gold_column or next(filter(GOLD_COLUMN.fullmatch, [text.tag_column, *text.other_tag_columns]), None)
    return _pick_column(text, PREDICTED_COLUMN, gold_column, "predictions; choose one with --predicted-column")


def _pick_column(text: TaggedText, usual_name: re.Pattern[str], taken: str | int | None, purpose: str) -> str:
    """Return the tag column that matches `usual_name`, else the only one besides `taken`, POS tags and chunks."""
    available = [name for name in (text.tag_column, *text.other_tag_columns) if name.lower() != str(taken).lower()]
    likely = available
    if text.tag_column.lower() not in POS_COLUMNS:  # otherwise parts of speech are what is scored
        likely = [name for name in available if name.lower() not in (*POS_COLUMNS, "chunk", "chunk_tags")]
    candidates = list(filter(usual_name.fullmatch, available)) or likely or available
    if len(candidates) > 1:
        raise InputError(f"{text.name}: each of {', '.join(candidates)} could hold the {purpose}")
    return candidates[0]


def _convert_predictions(text: TaggedText, gold: Converted, options: ReadOptions, scheme: str | None) -> Converted:
    """Convert predicted tags as the gold tags were, and check that they are of the same kind."""
    logger.warning("%s: the predicted tags are column %s", text.name, text.tag_column)
    if location := text.find_tag(None):
        raise InputError(f"{location}: a predicted tag is missing; only gold tags can be unknown")
    has_bare_types = gold.scheme == "IO" and not all(map(parse_tag, set(chain.from_iterable(text.tags))))
    if scheme is None and (gold.scheme == PLAIN or has_bare_types):
        scheme = gold.scheme
    (predicted,) = convert_tags([text], options.label_names, scheme, unknown_tag="")
    if (predicted.scheme == PLAIN) != (gold.scheme == PLAIN):
        cause = f"the predicted tags are {predicted.scheme}, but the gold tags {gold.scheme}"
        raise InputError(f"{text.name}: {cause}; see --predicted-column and --predicted-scheme")
    gold_labels, predicted_labels = (
        {tag.casefold() for tags in side.text.tags for tag in tags if tag} - {"o"} for side in (gold, predicted)
    )
    if gold_labels and predicted_labels and gold_labels.isdisjoint(predicted_labels):
        logger.warning("%s: no predicted label is among the gold ones; are these the right columns?", text.name)
    return predicted
