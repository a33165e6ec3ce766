"""Files of predictions that other tools wrote."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from ..data.conversion import Converted, convert_tags
from ..data.readers.formats import read_file
from ..data.tagged import GOLD_COLUMN, POS_COLUMNS, PREDICTED_COLUMN, ReadOptions, TaggedText
from ..data.tags import PLAIN, parse_tag
from ..messages import InputError, get_logger

logger = get_logger(__name__)


def read_predictions(
    path: Path, gold: Converted, options: ReadOptions, column: str | None, scheme: str | None
) -> Converted:
    """Read a file with words and predicted tags. Of the gold data's `options`, those for its columns do not apply."""
    own = ReadOptions(encoding=options.encoding, tag_column=column, label_names=options.label_names)
    try:
        text = read_file(path, own)
        # Tools add their column after the input's, among which the gold tags may be.
        if column is None and text.other_tag_columns and text.tag_column.isdecimal():
            if gold.text.tag_column.isdecimal() and _last_column(gold.text) != gold.text.tag_column:
                raise InputError(f"{path}: several columns could hold the predictions; choose one with --tag-column")
            text = read_file(path, replace(own, tag_column=_last_column(text)))
        elif column is None and text.other_tag_columns:
            text = read_file(path, replace(own, tag_column=_predicted_column(text)))
        return _convert(text, gold, options, scheme)
    except InputError as error:
        raise InputError(str(error).replace("--tag-column", "--predicted-column")) from error


def read_both_columns(
    path: Path, options: ReadOptions, column: str | None, scheme: str | None
) -> tuple[Converted, Converted]:
    """Read the gold and the predicted tags of one file. Without titles they are last, as for conlleval."""
    gold_column, titled = options.tag_column, None
    with suppress(InputError):  # several columns of plain tags, or a fault that the next reading names
        titled = None if gold_column and column else read_file(path, replace(options, tag_column=None))
    if titled and titled.other_tag_columns and not titled.tag_column.isdecimal():
        column = column or _predicted_column(titled, gold_column)
        if not gold_column and not column.lstrip("-").isdecimal():
            gold_column = _only(titled, GOLD_COLUMN, column, "gold tags; choose one with --tag-column")
    gold_text = read_file(path, replace(options, tag_column=gold_column or -2))
    text = read_file(path, replace(options, tag_column=column or -1))
    if text.tag_column in (gold_text.token_column, gold_text.tag_column):
        raise InputError(f"{path}: needs three columns, of words, gold tags and predicted tags; or give the gold DATA")
    logger.info("%s: the gold tags are column %s", path, gold_text.tag_column)
    (gold,) = convert_tags([gold_text], options.label_names, options.scheme, options.unknown_tag)
    return gold, _convert(text, gold, options, scheme)


def check_words(gold: Sequence[TaggedText], predicted: TaggedText) -> None:
    """Refuse predictions whose words or sentences are not the gold ones, and name the first place that differs."""
    if [words for text in gold for words in text.words] == predicted.words:
        return
    for true, found in zip_longest(chain.from_iterable(map(_describe_words, gold)), _describe_words(predicted)):
        true_place, expected = true or (gold[-1].name, "no more sentences")
        place, what = found or (predicted.where(-1, -1), "no more sentences")
        if what != expected:
            raise InputError(f"{place}: the predictions have {what}, where {true_place} has {expected}")


def _predicted_column(text: TaggedText, gold: str | int | None = None) -> str:
    gold = gold or next(filter(GOLD_COLUMN.fullmatch, [text.tag_column, *text.other_tag_columns]), None)
    return _only(text, PREDICTED_COLUMN, gold, "predictions; choose one with --predicted-column")


def _only(text: TaggedText, usual: re.Pattern[str], taken: str | int | None, what: str) -> str:
    """Give the one column of tags with a usual title, or else the only one, parts of speech and chunks aside."""
    free = [title for title in (text.tag_column, *text.other_tag_columns) if title.lower() != str(taken).lower()]
    likely = [title for title in free if title.lower() not in (*POS_COLUMNS, "chunk", "chunk_tags")]
    if text.tag_column.lower() in POS_COLUMNS:  # then these are what is scored
        likely = free
    found = list(filter(usual.fullmatch, free)) or likely or free
    if len(found) > 1:
        raise InputError(f"{text.name}: each of {', '.join(found)} could hold the {what}")
    return found[0]


def _last_column(text: TaggedText) -> str:
    return max(filter(str.isdecimal, [text.tag_column, *text.other_tag_columns]), key=int)


def _describe_words(text: TaggedText) -> Iterator[tuple[str, str]]:
    for sentence, words in enumerate(text.words):
        yield from ((text.where(sentence, number), repr(word)) for number, word in enumerate(words))
        yield text.where(sentence, -1), "the end of a sentence"


def _convert(text: TaggedText, gold: Converted, options: ReadOptions, scheme: str | None) -> Converted:
    logger.info("%s: the predicted tags are column %s", text.name, text.tag_column)
    if place := text.find_tag(None):
        raise InputError(f"{place}: a predicted tag is missing; only gold tags can be unknown")
    is_bare = gold.scheme == "IO" and not all(map(parse_tag, set(chain.from_iterable(text.tags))))
    if scheme is None and (gold.scheme == PLAIN or is_bare):
        scheme = gold.scheme
    (found,) = convert_tags([text], options.label_names, scheme, unknown_tag="")
    if (found.scheme == PLAIN) != (gold.scheme == PLAIN):
        cause = f"the predicted tags are {found.scheme}, but the gold tags {gold.scheme}"
        raise InputError(f"{text.name}: {cause}; see --predicted-column and --predicted-scheme")
    true, own = ({tag.casefold() for tags in side.text.tags for tag in tags if tag} - {"o"} for side in (gold, found))
    if true and own and true.isdisjoint(own):
        logger.warning("%s: no predicted label is among the gold ones; are these the right columns?", text.name)
    return found
