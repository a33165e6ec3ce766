"""From the tags that a reader found to IOB2, whatever their scheme."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ..messages import InputError, get_logger
from ..models.schemes import OUTSIDE, marks_spans
from .tagged import UNKNOWN_TAG, TaggedText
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
_NO_TAGS = ("_", "-", "*")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e-\d+)?|nan")


@dataclass
class Converted:
    """A text with its tags in IOB2 or plain, and what they were before."""

    text: TaggedText
    scheme: str
    # The tags in their own scheme, properly spelled but not mended.
    written: list[list[Any]]
    # The `place`, `words` and `tags` of each span that breaks the scheme's rules.
    ill_formed: list[dict[str, str]]


def convert_tags(
    texts: Sequence[TaggedText],
    label_names: Sequence[str] | None = None,
    scheme: str | None = None,
    unknown_tag: str | None = None,
) -> list[Converted]:
    """Convert the texts of one source together, so that a tag means the same in all of its splits."""
    scheme, name = parse_scheme(scheme), texts[0].name
    texts = [_name_numbers(text, label_names, unknown_tag or UNKNOWN_TAG) for text in texts]
    counts = _count_tags(texts)
    if unknown_tag is None and UNKNOWN_TAG in counts and _marks_unknown(counts, scheme):
        unknown_tag = UNKNOWN_TAG
    if unknown_tag and (unknown := counts.pop(unknown_tag, 0)):
        logger.info("%s: %s is read as an unknown tag (%s in all)", name, unknown_tag, f"{unknown:,}")
        texts = [_rename(text, {unknown_tag: None}) for text in texts]
    if (kind := classify_tags(counts, scheme)) == BARE:
        if scheme is None:
            logger.info("%s: O is read as outside any entity; --scheme plain makes it a class like the others", name)
        texts = [_rename(text, {tag: prefix_bare_type(tag) for tag in counts}) for text in texts]
        counts, scheme = _count_tags(texts), "IO"
    elif kind == PLAIN:
        # A model knows only its labels' names, and would take these for spans.
        if marks_spans(counts) and (marked := counts.keys() - {OUTSIDE}):
            cause = f"has span tags such as {min(marked)!r}, where plain tags are expected"
            raise InputError(f"{name}: {cause}; --tag-column chooses another column")
        if scheme is None and OUTSIDE in counts:
            logger.info("%s: O is read as a class like the others; --scheme IO makes it outside any entity", name)
        return [Converted(text, PLAIN, text.tags, []) for text in texts]
    spellings = proper_spellings(counts)
    for tag in counts:
        if tag not in spellings:
            place = next(filter(None, (text.find_tag(tag) for text in texts)))
            advice = "; if it stands for an unknown tag, give --unknown-tag" if tag in _NO_TAGS else ""
            cause = f"the tag {tag!r} is neither O nor prefixed like B-PER, as span tags must be"
            raise InputError(f"{place}: {cause}{advice}")
    if changes := [f"{tag} as {proper}" for tag, proper in spellings.items() if tag != proper]:
        logger.info("Reading %s%s", ", ".join(changes[:5]), " and so on" if changes[5:] else "")
        texts = [_rename(text, spellings) for text in texts]
    return [_to_iob2(text, scheme) for text in texts]


def _marks_unknown(counts: Mapping[str, int], scheme: str | None) -> bool:
    """Say whether a question mark stands among span tags. Among plain tags or other marks it is a tag of its own."""
    others = {tag: count for tag, count in counts.items() if tag != UNKNOWN_TAG}
    if (kind := classify_tags(others, scheme)) == BARE:
        return len(others) > 1 and all(any(map(str.isalnum, tag)) for tag in others)
    return kind == PREFIXED and bool(scheme or others)


def _count_tags(texts: Iterable[TaggedText]) -> Counter[str]:
    counts = Counter(chain.from_iterable(tags for text in texts for tags in text.tags))
    del counts[None]
    return counts


def _rename(text: TaggedText, names: Mapping[str, str | None]) -> TaggedText:
    return replace(text, tags=[[names.get(tag, tag) for tag in tags] for tags in text.tags])


def _name_numbers(text: TaggedText, label_names: Sequence[str] | None, unknown_tag: str) -> TaggedText:
    known = [tag for tag in _count_tags([text]) if tag != unknown_tag]
    if not (known and all(map(_NUMBER.fullmatch, known))):
        return text
    if not label_names:
        raise InputError(f"{text.name}: the tags are bare numbers; name them in order with --label-names O,B-PER,...")
    names = {str(number): name for number, name in enumerate(label_names)} | {unknown_tag: unknown_tag}
    names |= {f"{number}.0": name for number, name in names.items()}  # as pandas writes a column with a gap
    for tag in known:
        if tag not in names:
            cause = f"the tag {tag} has no name; the names cover 0 to {len(label_names) - 1}"
            raise InputError(f"{text.find_tag(tag)}: {cause}")
    return _rename(text, names)


def _to_iob2(text: TaggedText, scheme: str | None) -> Converted:
    # Many sentences have the same run of tags, which is converted once.
    runs = list(map(tuple, text.tags))
    iob2 = {run: to_iob2(run) for run in set(runs)}
    if scheme in (None, "IOB2") and all(tuple(tags) == run for run, tags in iob2.items()):
        return Converted(text, "IOB2", text.tags, [])
    scheme = scheme or infer_scheme(runs)
    iob2 |= {run: to_iob2(run, scheme) for run in iob2 if None in run}
    converted = replace(text, tags=[iob2[run] for run in runs])
    if lost := sum(iob2[run].count(None) - run.count(None) for run in runs):
        message = "%s: in %s a tag after an unknown one may or may not open an entity, so it is unknown too (%d in all)"
        logger.warning(message, text.name, scheme, lost)
    if scheme != "IOB2":
        logger.info("%s: the tags are in %s", text.name, scheme)
    faults = {run: find_ill_formed(run, scheme) for run in iob2}
    ill_formed = [
        {"place": text.where(n, start), "words": " ".join(text.words[n][start:end]), "tags": " ".join(run[start:end])}
        for n, run in enumerate(runs)
        for start, end, _ in faults[run]
    ]
    if ill_formed:
        message = "%s: a span breaks the rules of %s (%d in all, which `inspect` lists)"
        logger.warning(message, ill_formed[0]["place"], scheme, len(ill_formed))
    return Converted(converted, scheme, text.tags, ill_formed)
