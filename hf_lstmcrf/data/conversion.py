"""Convert the tags that a reader returns to IOB2, whatever their scheme and spelling."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ..messages import InputError, get_logger
from ..models.schemes import OUTSIDE, marks_spans
from .tagged import UNKNOWN_TAG, TaggedText, list_names
from .tags import (
    BARE,
    PLAIN,
    PREFIXED,
    classify_tags,
    find_ill_formed,
    infer_scheme,
    parse_scheme,
    prefix_bare_type,
    proper_spellings,
    to_iob2,
)

logger = get_logger(__name__)

# Some tools write these for an unknown tag, and others for O.
_AMBIGUOUS_MARKS = ("_", "-", "*")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e-\d+)?|nan")


@dataclass
class Converted:
    """A text whose tags were converted.

    Attributes:
        text: The text, with IOB2 or plain tags.
        scheme: The scheme that the tags were written in.
        written: The tags in that scheme, with their spelling normalised but ill-formed spans not repaired.
        ill_formed: The `place`, `words` and `tags` of each span that breaks the scheme's rules.
    """

    text: TaggedText
    scheme: str
    written: list[list[Any]]
    ill_formed: list[dict[str, str]]


def convert_tags(
    texts: Sequence[TaggedText],
    label_names: Sequence[str] | None = None,
    scheme: str | None = None,
    unknown_tag: str | None = None,
) -> list[Converted]:
    """Convert span tags to IOB2, and unknown tags to None. Plain tags are kept.

    Args:
        texts: All the texts of one source, so that a tag means the same in every split.
        label_names: The names of tags that are bare numbers, in order from 0.
        scheme: The scheme of the tags. By default it is inferred for each text.
        unknown_tag: The mark of an unlabelled word. By default it is `?` among span tags; "" means that there is none.

    Returns:
        One result for each text.

    Raises:
        InputError: If a tag fits no reading.
    """
    scheme, name = parse_scheme(scheme), texts[0].name
    texts = [_name_numeric_tags(text, label_names, unknown_tag or UNKNOWN_TAG) for text in texts]
    counts = _count_tags(texts)
    if unknown_tag is None and UNKNOWN_TAG in counts and _question_mark_is_unknown(counts, scheme):
        unknown_tag = UNKNOWN_TAG
    if unknown_tag and (num_unknown := counts.pop(unknown_tag, 0)):
        logger.warning("%s: %s is read as an unknown tag (%s in all)", name, unknown_tag, f"{num_unknown:,}")
        texts = [_rename_tags(text, {unknown_tag: None}) for text in texts]
    style = classify_tags(counts, scheme)
    if style == PLAIN:
        _check_plain_tags(name, counts, scheme)
        return [Converted(text, PLAIN, text.tags, []) for text in texts]
    if style == BARE:
        if scheme is None:
            logger.warning("%s: O is read as outside any entity; --scheme plain makes it a class like the others", name)
        texts = [_rename_tags(text, {tag: prefix_bare_type(tag) for tag in counts}) for text in texts]
        counts, scheme = _count_tags(texts), "IO"
    return [_convert_to_iob2(text, scheme) for text in _normalize_spellings(texts, counts)]


def _count_tags(texts: Iterable[TaggedText]) -> Counter[str]:
    counts = Counter(chain.from_iterable(tags for text in texts for tags in text.tags))
    del counts[None]
    return counts


def _rename_tags(text: TaggedText, new_names: Mapping[str, str | None]) -> TaggedText:
    return replace(text, tags=[[new_names.get(tag, tag) for tag in tags] for tags in text.tags])


def _name_numeric_tags(text: TaggedText, label_names: Sequence[str] | None, unknown_tag: str) -> TaggedText:
    """Replace the tags by their `label_names`, if all of them are numbers."""
    known = [tag for tag in _count_tags([text]) if tag != unknown_tag]
    if not (known and all(map(_NUMBER.fullmatch, known))):
        return text
    if not label_names:
        raise InputError(f"{text.name}: the tags are bare numbers; name them in order with --label-names O,B-PER,...")
    names = {str(number): name for number, name in enumerate(label_names)} | {unknown_tag: unknown_tag}
    names |= {f"{number}.0": name for number, name in names.items()}  # as pandas writes a column with a missing value
    for tag in known:
        if tag not in names:
            cause = f"the tag {tag} has no name; the names cover 0 to {len(label_names) - 1}"
            raise InputError(f"{text.find_tag(tag)}: {cause}")
    return _rename_tags(text, names)


def _question_mark_is_unknown(counts: Mapping[str, int], scheme: str | None) -> bool:
    """Return whether `?` stands among span tags. Among plain tags or other punctuation marks it is a real tag."""
    others = {tag: count for tag, count in counts.items() if tag != UNKNOWN_TAG}
    if (style := classify_tags(others, scheme)) == BARE:
        return len(others) > 1 and all(any(map(str.isalnum, tag)) for tag in others)
    return style == PREFIXED and bool(scheme or others)


def _check_plain_tags(name: str, counts: Mapping[str, int], scheme: str | None) -> None:
    # A model knows only its labels' names, and would take these for span tags.
    if marks_spans(counts) and (span_tags := counts.keys() - {OUTSIDE}):
        cause = f"has span tags such as {min(span_tags)!r}, where plain tags are expected"
        raise InputError(f"{name}: {cause}; --tag-column chooses another column")
    if scheme is None and OUTSIDE in counts:
        logger.warning("%s: O is read as a class like the others; --scheme IO makes it outside any entity", name)


def _normalize_spellings(texts: Sequence[TaggedText], counts: Mapping[str, int]) -> Sequence[TaggedText]:
    """Spell every span tag as `PREFIX-type`, and refuse any other tag."""
    spellings = proper_spellings(counts)
    for tag in counts:
        if tag not in spellings:
            location = next(filter(None, (text.find_tag(tag) for text in texts)))
            advice = "; if it stands for an unknown tag, give --unknown-tag" if tag in _AMBIGUOUS_MARKS else ""
            cause = f"the tag {tag!r} is neither O nor prefixed like B-PER, as span tags must be"
            raise InputError(f"{location}: {cause}{advice}")
    if changes := [f"{tag} as {spelling}" for tag, spelling in spellings.items() if tag != spelling]:
        logger.warning("Reading %s", list_names(changes, 5))
        return [_rename_tags(text, spellings) for text in texts]
    return texts


def _convert_to_iob2(text: TaggedText, scheme: str | None) -> Converted:
    # Many sentences have the same sequence of tags, which is converted once.
    sequences = list(map(tuple, text.tags))
    iob2 = {tags: to_iob2(tags) for tags in set(sequences)}
    if scheme in (None, "IOB2") and all(tuple(converted) == tags for tags, converted in iob2.items()):
        return Converted(text, "IOB2", text.tags, [])
    scheme = scheme or infer_scheme(sequences)
    iob2 |= {tags: to_iob2(tags, scheme) for tags in iob2 if None in tags}
    if num_lost := sum(iob2[tags].count(None) - tags.count(None) for tags in sequences):
        message = "%s: in %s a tag after an unknown one may or may not open an entity, so it is unknown too (%d in all)"
        logger.warning(message, text.name, scheme, num_lost)
    if scheme != "IOB2":
        logger.warning("%s: the tags are in %s", text.name, scheme)
    ill_formed_spans = {tags: find_ill_formed(tags, scheme) for tags in iob2}
    ill_formed = [
        {"place": text.where(index, start), "words": " ".join(words[start:end]), "tags": " ".join(tags[start:end])}
        for index, (words, tags) in enumerate(zip(text.words, sequences, strict=True))
        for start, end, _ in ill_formed_spans[tags]
    ]
    if ill_formed:
        message = "%s: a span breaks the rules of %s (%d in all, which `inspect` lists)"
        logger.warning(message, ill_formed[0]["place"], scheme, len(ill_formed))
    return Converted(replace(text, tags=[iob2[tags] for tags in sequences]), scheme, text.tags, ill_formed)
