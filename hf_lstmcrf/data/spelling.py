"""Tags as people type them: which sets of tags mark spans, and how each is properly spelled."""

import re
from collections import Counter
from collections.abc import Mapping

from ..models.schemes import OUTSIDE, join_tag, marks_spans
from .span_rules import PLAIN

# Beside `PLAIN`, what a set of tags can be: `O PERSON`, or `O B-PER`.
BARE, PREFIXED = "bare", "prefixed"

_JOINT = r"[-_.:/\u2010-\u2015\u2212]"
_PREFIXED = re.compile(rf"(?P<prefix>[BIMELSU])(?: *{_JOINT} *(?P<type>\S.*))?", re.IGNORECASE)
_SUFFIXED = re.compile(rf"(?P<type>.+){_JOINT}(?P<prefix>[BIES])", re.IGNORECASE)
_ENTITY_TYPES = {"PER", "PERS", "PERSON", "LOC", "LOCATION", "GPE", "ORG", "ORGANIZATION", "ORGANISATION", "MISC"}


def parse_tag(tag: str) -> tuple[str, str] | None:
    """Give the prefix and the type of `B-PER`, `b-per`, `B.PER` or `PER-B`, or None for a plain tag."""
    if tag.upper() == OUTSIDE:
        return OUTSIDE, ""
    match = _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag)
    return (match["prefix"].upper(), match["type"] or "") if match else None


def are_span_tags(counts: Mapping[str, int]) -> bool:
    """Say whether tags with these counts are meant to mark spans. A few typing errors do not change the answer."""
    parsed = {tag: parts for tag in counts if (parts := parse_tag(tag))}
    if len(parsed) == len(counts):
        return marks_spans(join_tag(*parts) for parts in parsed.values())
    # Prefixes with another joint or none, as in BPER and IPER, are told by their pairs, and left to be refused.
    upper = {tag.upper() for tag in counts}
    is_paired = any(f"B{tag[1:]}" in upper for tag in upper if tag[1:] and tag[0] == "I")
    if is_paired and OUTSIDE in upper and all(tag[:1] in "BIMELSUO" for tag in upper):
        return True
    prefixes = {prefix for prefix, kind in parsed.values() if kind or {"B", "I", OUTSIDE} <= parsed.keys()}
    most_tags = 2 * len(parsed) >= len(counts)
    most_words = 2 * sum(counts[tag] for tag in parsed) >= sum(counts.values())
    return bool(prefixes & {"B", "I"}) and (most_tags or most_words)


def classify_tags(counts: Mapping[str, int], scheme: str | None = None) -> str:
    """Say whether tags are `PREFIXED` span tags, `BARE` types (IO without its prefix) or `PLAIN`.

    Among parts of speech O may be a class like any other (pronouns, in ARK's Twitter tags), but never the commonest.
    """
    if scheme == PLAIN:
        return PLAIN
    if scheme not in (None, "IO") or are_span_tags(counts):
        return PREFIXED
    outside = counts.get(OUTSIDE, 0) + counts.get(OUTSIDE.lower(), 0)
    others = {tag.upper(): count for tag, count in counts.items() if tag.upper() != OUTSIDE}
    is_commonest = outside > max(others.values(), default=0)
    return BARE if scheme or is_commonest or (outside > 0 and not _ENTITY_TYPES.isdisjoint(others)) else PLAIN


def prefix_bare_type(tag: str) -> str:
    """Spell `PERSON` as `I-PERSON`. A zero is rather a mistyped O than a type, and is left to be refused."""
    return tag if tag in (OUTSIDE, OUTSIDE.lower(), "0") else join_tag("I", tag)


def proper_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Spell each span tag as `PREFIX-type`. Types that differ only in case take their most frequent spelling."""
    parsed = {tag: parts for tag in counts if (parts := parse_tag(tag))}
    kinds: Counter[str] = Counter()
    for tag, (_, kind) in parsed.items():
        kinds[kind] += counts[tag]
    usual = {kind.casefold(): kind for kind, _ in reversed(kinds.most_common())}
    return {tag: join_tag(prefix, usual[kind.casefold()]) for tag, (prefix, kind) in parsed.items()}
