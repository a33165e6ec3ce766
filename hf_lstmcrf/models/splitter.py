"""Splitting raw text into sentences and words. Annotated spans, raw text and unlabelled corpora all go through it.

1. `clean_text` removes markup and undoes hyphenation, and remembers where each character came from.
2. A regular expression finds the words, and learned weights may cut them further.
3. Sentences end at Unicode's sentence terminators and at some line breaks. These rules prefer splitting too little: the
   model is trained on run-on sentences, but cannot recover a name that was cut in two.

This file needs only numpy and tokenizers, and an ONNX export carries a copy of it.
"""

import html
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from html.entities import html5
from itertools import chain, count, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

# The patterns for words use the syntax of the tokenizers library (Oniguruma).
_LETTER = r"[\p{L}\p{N}\p{M}_&&[^\p{Han}\p{Hiragana}\p{Katakana}]]"
_CLITIC = rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_LETTER})"
# One grapheme. Flag emoji come first, since \X takes quadratic time on a long run of them.
_CHARACTER = r"[\x{1F1E6}-\x{1F1FF}]{1,2}|(?![\s\x{FEFF}\x{200B}])\X"
_NOT_IN_URL = r'\s<>"—\p{Han}\p{Hiragana}\p{Katakana}\x{3000}-\x{303F}\x{FF00}-\x{FF65}'
# Soft hyphens and zero-width joiners.
_INVISIBLE = r"\x{AD}\x{200C}\x{200D}\x{2060}"
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Dr|Prof|Sr|Jr|St|Mt|Ft|Gen|Gov|Sen|Rep|Rev|Col|Lt|Sgt|Capt|Inc|Corp|Co|Ltd|Bros|Ave|Blvd|"
    "Jan|Feb|Aug|Sept|Sep|Oct|Nov|Dec|vs|v|etc"
)
# The punctuation that by default may stand between two letters of a word.
JOINERS = "-./&'"

# All other patterns use Python's syntax.
_SURROGATE = re.compile("[\ud800-\udfff]")
_SUPERSCRIPTS = "¹²³⁰⁴-⁹"
_INLINE_TAGS = (
    "a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|label|mark|nobr|o:p|q|s|samp|small|span|strike|"
    "strong|time|tt|u|var|wbr"
)
_BLOCK_TAGS = r"blockquote|body|br|div|h[1-6r]|head|html|li|ol|p|pre|sub|sup|table|t[dhr]|title|ul"
_ATTRIBUTE = r"""\s+[\w:-]++(?:=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?"""
# A hyphen at the end of a line, without its first character.
LINE_END_HYPHEN = r"(?<=[^\W_].)[ \t]{0,9}(?:\r\n?|\n)[ \t\f>]{0,99}(?=[^\W_])"
# It starts with one set of characters, which `re` finds quickly. A lookbehind then says which one it was.
_MARKUP = re.compile(
    rf"""[-\xad‐‑¬<>&\x1b*_.\[{_SUPERSCRIPTS}] (?:
        (?<=\.) (?<=[^\W\d_]{{2}}\.) (?=[^\W\d_a-z][^\W\d_A-Z])  # perhaps a missing space: London.Then
      | (?<=[-\xad‐‑¬]) {LINE_END_HYPHEN}
      | (?<=[‐‑])
      | (?<=>) (?<![^\n].) [>\ ]*+  # the quoting of a mail
      | (?<=<) (?i: !doctype [^<>]*+ | style[^<>]*+> [^<]*+ </style) >
      # An unknown name in capitals, as in <IBM> or <Ida Berg>, is text.
      | (?<=<) (?: (?:(?i:{_INLINE_TAGS}|{_BLOCK_TAGS})|[a-z][a-z\d:_-]*+|/[A-Za-z][\w:-]*+) \s*+/?>
                 | [A-Za-z][\w:-]*+ (?=[^<>=]{{1,99}}=) (?:{_ATTRIBUTE})++ \s*+/?> )
      | (?<=&) (?:[A-Za-z][A-Za-z\d]{{1,30}}|\#[0-9]{{1,7}}|\#[xX][0-9a-fA-F]{{1,6}});
      | (?<=\x1b) (?:\[[0-?]*+[ -/]*+[@-~] | \][^\x07\x1b]*+(?:\x07|\x1b\\) | [()][A-Z0-9])
      | (?<=[*_]) [*_]{{0,2}}
      | (?<=\[) (?<=[^\W\d]{{2}}.|.[.,;:)\]"”].) \d{{1,3}}\]
      | (?<=[{_SUPERSCRIPTS}]) [{_SUPERSCRIPTS}]*+ )""",
    re.VERBOSE,
)
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE_TAGS})[\s/>]", re.IGNORECASE)
_EMPHASIS = re.compile(r"(?<![\w*/@#.=\\])([*_]{1,3})(?=[^\s*_])(?:[^\n]|\n(?!\n)){1,300}?(?<=[^\s*_])[*_]{1,3}+(?!\w)")
_UNIT_OR_NUMBER = re.compile(r"(?:(?<![^\W\d])[a-z]{1,2}|\d)\Z")
_ADDRESS = re.compile(r"[@/\\]|www\.|\.(?:com|org|net)\b", re.IGNORECASE)
_PARAGRAPH_BREAK = "\u2029"

# A segment is the text up to and including the next spaces. It splits into the same words wherever it stands, since no
# word goes on after a space, and the word pattern looks past a space only for a digit, as in "No. 5".
_SEGMENT = re.compile(r"[^ ]+(?: \d[^ ]*)* *| +")
# In fewer characters, too few segments repeat.
_MIN_BULK_CHARACTERS = 2_000

# The characters before and after a position that make one feature of a cut, and the same for their shapes.
_WINDOWS = ((0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (0, 1), (0, 2), (0, 3), (0, 4), (1, 1), (2, 1), (1, 2), (2, 2))
_SHAPE_WINDOWS = ((0, 1), (1, 1), (2, 1), (1, 2))
# The longest word that is a feature as a whole, and is cached; and the longest affix that is one.
_MAX_WORD_FEATURE, _MAX_AFFIX = 60, 9
_MAX_CACHED_WORDS = 50_000

_BLANK_LINE = re.compile(r"\n\s*\n|\r\r|[\f\u2029]")
_LINE_END = re.compile(r"\r\n|[\n\r\u2028]")
_ORDINAL = re.compile(r"\d\d?")
# The widths at which text may have been wrapped in the middle of a sentence.
_MIN_WRAP_WIDTH, _MAX_WRAP_WIDTH = 36, 160

# A text's words, their start offsets and their end offsets.
_SplitText = tuple[list[str], list[int], list[int]]


def word_pattern(
    split_clitics: bool = True, joiners: str = JOINERS, abbreviations: Iterable[str] = (), ordinals: bool = False
) -> str:
    """Return a pattern that matches one word. Its first matching alternative wins.

    Repeats are bounded, because the matcher gives up on megabytes without a space.

    Args:
        split_clitics: Whether 's, n't and the like are words of their own.
        joiners: The punctuation that may stand between two letters of a word.
        abbreviations: More words that keep their closing mark, such as `Univ.` or `Yahoo!`.
        ordinals: Whether a number of one or two digits keeps its full stop, as in German.
    """
    abbreviation = "|".join([rf"(?:{_ABBREVIATIONS})\.", *map(re.escape, abbreviations)])
    apostrophes, joiners = "'’" if "'" in joiners else "", joiners.replace("'", "")
    dot_hyphen = r"\.-|" if "-" in joiners else ""
    between_letters = rf"(?<={_LETTER})(?:{dot_hyphen}[{joiners}{apostrophes}{_INVISIBLE}])(?={_LETTER})"
    piece = rf"{_LETTER}|{between_letters}|(?<=\d)[-,:/](?=\d)"
    alternatives = [
        # URLs and e-mail addresses.
        rf"(?:https?://|www\.)[^{_NOT_IN_URL}]{{0,9999}}[^{_NOT_IN_URL}.,;:!?'’”)\]]",
        rf"(?>[.+\-{_LETTER}]{{1,64}})@[\-{_LETTER}]{{1,64}}(?:\.[\-{_LETTER}]{{1,64}}){{1,9}}",
        *([_CLITIC] if split_clitics else []),
        # Initials and abbreviations, with their full stop.
        rf"(?=[\p{{L}}\p{{M}}]{{1,9}}[.!?])(?:(?:\p{{L}}\.){{2,9}}|\p{{Lu}}\p{{M}}*\.|No\.(?= ?\d)|{abbreviation})"
        rf"(?![{joiners}]?{_LETTER})",
        *([rf"\d\d?\.(?!{_LETTER}|\.)"] if ordinals else []),
        # Letters and digits, with punctuation inside words: well-known, AT&T, O'Neil, 1,000.5, U.S.-led.
        rf"[@#]?(?:(?!{_CLITIC})(?:{piece})){{1,1000}}" if split_clitics else rf"[@#]?(?:{piece}){{1,1000}}",
        r"\.{2,}|-{2,}|[!?]+",
        _CHARACTER,
    ]
    # A fast path first: most words are ASCII letters before a space.
    return "|".join([r"(?>[A-Za-z]{1,64})(?= )", *alternatives])


WORD_PATTERN = word_pattern()
# For data of single characters, and for data whose words only the learned cuts can find.
CHARACTER_PATTERN, UNSPACED_PATTERN = _CHARACTER, r"[^\s\x{FEFF}\x{200B}]{1,1000}"


def replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each lone surrogate, which JSON allows but the tokenizers library refuses."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def index_words(words: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct words in the order of their first occurrence, and each word's index among them."""
    indices: dict[str, int] = defaultdict(count().__next__)
    index = np.fromiter(map(indices.__getitem__, words), np.int64)
    return list(indices), index


def clean_text(text: str) -> tuple[str, list[tuple[int, int, int, int]]]:
    """Return a text as a reader sees it, and each edit as its start and end there, and its start and end in `text`."""
    parts: list[str] = []
    edits, position, length = [], 0, 0
    for start, end, replacement in _replacements(text):
        length += start - position
        edits.append((length, length + len(replacement), start, end))
        parts += text[position:start], replacement
        position, length = end, length + len(replacement)
    return "".join([*parts, text[position:]]) if edits else text, edits


def _replacements(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the replacement of each piece of markup, in order."""
    emphasis_ends = set()
    for match in _MARKUP.finditer(text):
        markup, (start, end) = match[0], match.span()
        if markup == ".":
            before, after = text[max(0, start - 99) : start].split()[-1], text[end : end + 99].split()[0]
            if before[-1].islower() and after[:2].istitle() and not _ADDRESS.search(f"{before}.{after}"):
                yield end, end, " "
        elif markup[0] in "-\xad‐‑¬":
            # At a line's end, the hyphen of Jean-Luc or of 3-1 is the word's own.
            pair = text[start - 1 : start] + text[end : end + 1]
            is_break = len(markup) > 1 and pair.isalpha() and not (pair[0].islower() and pair[1].isupper())
            yield start, end, "" if is_break or markup[0] == "\xad" else "-"
        elif markup[0] == "<":
            name = markup[1:].lower().lstrip("/")
            if name.startswith(("sub", "sup")) or text.startswith("</a><a", start):
                yield start, end, " "
            else:
                yield start, end, "" if _INLINE_TAG.match(markup) else "\n" if name[:2] == "br" else _PARAGRAPH_BREAK
        elif markup[0] == "&":
            if markup[1] == "#" or markup[1:] in html5:
                yield start, end, html.unescape(markup)[:1]
        elif markup[0] in "*_":
            if end in emphasis_ends:
                yield start, end, ""
            elif emphasis := _EMPHASIS.match(text, start):
                emphasis_ends.add(emphasis.end())
                yield start, end, ""
        elif markup[0] in "\x1b>":
            yield start, end, ""
        elif markup[0] == "[" or not _UNIT_OR_NUMBER.search(text, max(0, start - 2), start):  # a footnote, unlike km²
            yield start, end, " "


def _original_offsets(edits: Sequence[tuple], starts: list[int], ends: list[int]) -> tuple[list[int], list[int]]:
    """Return the offsets of words of a cleaned text in the original one."""
    clean_starts, clean_ends, original_starts, original_ends = np.array([(0, 0, 0, 0), *edits]).T
    characters = np.array([starts, ends], np.int64) - [[0], [1]]  # the first and the last of each word
    edit = clean_starts.searchsorted(characters, "right") - 1
    shifted = characters + (original_ends - clean_ends)[edit]
    is_replacement = characters < clean_ends[edit]
    return (
        np.where(is_replacement[0], original_starts[edit[0]], shifted[0]).tolist(),
        np.where(is_replacement[1], original_ends[edit[1]], shifted[1] + 1).tolist(),
    )


@lru_cache(maxsize=4096)
def character_shape(character: str) -> str:
    """Return A or a for a cased letter, the script's name for another, 0 for a digit, M for a mark, else itself."""
    if character.isalpha():
        script = unicodedata.name(character, "LETTER").split()[0].partition("-")[0]
        return "A" if character.isupper() else "a" if character.islower() else script
    return "0" if character.isdigit() else "M" if unicodedata.category(character)[0] == "M" else character


def shape_feature(before: Iterable[str], after: Iterable[str]) -> str:
    """Return the feature of a position between characters of these shapes."""
    return f"\n{' '.join(before)}\t{' '.join(after)}"


def affix_features(word: str, position: int) -> tuple[str, str, str]:
    """Return the features of a position in a word for all that is before it, all that is after it, and both."""
    word = word.replace("’", "'")
    prefix, suffix = word[:position], word[position:]
    return f" {prefix.lower()}\t", f"{character_shape(word[0])}\n\t{suffix.lower()} ", f" {prefix}\t{suffix} "


def cut_features(word: str) -> Iterator[list[str]]:
    """Yield the features of each position between two characters of a word. A tab stands for the position."""
    padded = f" {word.replace('’', chr(39))} "
    shapes = list(map(character_shape, padded))
    for at in range(2, len(word) + 1):
        features = [f"{padded[max(0, at - left) : at]}\t{padded[at : at + right]}" for left, right in _WINDOWS]
        features += [shape_feature(shapes[at - left : at], shapes[at : at + right]) for left, right in _SHAPE_WINDOWS]
        if len(word) <= _MAX_WORD_FEATURE:
            prefix, suffix, whole = affix_features(word, at - 1)
            features += [whole] + [prefix] * (at <= _MAX_AFFIX) + [suffix] * (len(word) - at < _MAX_AFFIX)
        yield features


class TextSentence(NamedTuple):
    """A sentence: the index of its text, its words, and each word's start and end offset in that text."""

    text: int
    words: Sequence[str]
    starts: Sequence[int]
    ends: Sequence[int]


class Splitter:
    """Splits texts into sentences and words. A word is always the original text between its offsets.

    Args:
        pattern: A regular expression that matches each word, or a pre-tokenizer of the tokenizers library.
        cuts: The weights of `cut_features`. A word is cut wherever their sum is above 0.
    """

    def __init__(self, pattern: Any = WORD_PATTERN, cuts: Mapping[str, float] | None = None) -> None:
        self.pre_tokenizer = Split(Regex(pattern), "removed", invert=True) if isinstance(pattern, str) else pattern
        self.cuts = dict(cuts or {})
        # Most weights are for punctuation, and then a word of letters need not be looked at.
        self._cuts_letters = any("".join(["a", *feature.split()]).isalpha() for feature in self.cuts)
        self._cache: dict[str, list[int]] = {}

    def __reduce__(self) -> tuple:
        return type(self), (self.pre_tokenizer, self.cuts)  # without the cache, which holds the user's words

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Splitter) and self.settings() == other.settings()

    def settings(self) -> tuple[bytes, dict[str, float]]:
        """Return all that the results depend on."""
        return self.pre_tokenizer.__getstate__(), self.cuts

    def __call__(self, texts: Sequence[str]) -> Iterator[TextSentence]:
        """Yield the sentences of `texts`, in order."""
        cleaned = list(map(clean_text, texts))
        clean_texts = [text for text, _ in cleaned]
        is_bulk = sum(map(len, texts)) > _MIN_BULK_CHARACTERS
        split = self._split_in_bulk(clean_texts) if is_bulk else map(self._split, clean_texts)
        for index, ((text, edits), (words, starts, ends)) in enumerate(zip(cleaned, split, strict=True)):
            original = _original_offsets(edits, starts, ends) if edits else (starts, ends)
            first_words = _sentence_starts(text, words, starts, ends, (texts[index], *original))
            if edits:
                starts, ends = original
                words = list(map(texts[index].__getitem__, map(slice, starts, ends)))
            for first, stop in pairwise([*first_words, len(words)]):
                yield TextSentence(index, words[first:stop], starts[first:stop], ends[first:stop])

    def words(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """Return each word of a text as `(word, (start, end))`."""
        return [(word, (start, end)) for _, *columns in self([text]) for word, start, end in zip(*columns, strict=True)]

    def _split(self, text: str) -> _SplitText:
        """Return the words of a clean text."""
        words = self.pre_tokenizer.pre_tokenize_str(replace_surrogates(text))
        if self.cuts:
            words = list(self._cut(words))
        return [word for word, _ in words], [offsets[0] for _, offsets in words], [offsets[1] for _, offsets in words]

    def _cut(self, words: Iterable[tuple[str, tuple[int, int]]]) -> Iterator[tuple[str, tuple[int, int]]]:
        """Yield the parts of each word, with their offsets."""
        weight = self.cuts.get
        for word, (start, end) in words:
            if len(word) == 1 or (word.isalpha() and not self._cuts_letters):
                yield word, (start, end)
                continue
            if (bounds := self._cache.get(word)) is None:
                scores = (sum(map(weight, features, repeat(0.0))) for features in cut_features(word))
                bounds = [0, *(position for position, score in enumerate(scores, 1) if score > 0), len(word)]
                if len(self._cache) >= _MAX_CACHED_WORDS:
                    self._cache.clear()
                if len(word) <= _MAX_WORD_FEATURE:
                    self._cache[word] = bounds
            yield from ((word[first:stop], (start + first, start + stop)) for first, stop in pairwise(bounds))

    def _split_in_bulk(self, texts: Sequence[str]) -> Iterator[_SplitText]:
        """Return `_split` of each text, by splitting one string that holds each distinct segment once."""
        distinct, segments = index_words(chain.from_iterable(map(_SEGMENT.findall, texts)))
        words, starts, ends = self._split("\n".join(distinct))

        # For each distinct segment: its length, its offset in the joined string, and the index of its first word.
        lengths = np.fromiter(map(len, distinct), np.int64, len(distinct))
        origins = np.cumsum(lengths + 1) - lengths - 1
        first_words = np.searchsorted(starts, origins)
        word_counts = np.diff(first_words, append=len(words))[segments]

        # For each word of the texts: its index in `words`, and its offsets in the concatenated texts.
        index = np.arange(word_counts.sum())
        index += np.repeat(first_words[segments] - np.cumsum(word_counts) + word_counts, word_counts)
        shifts = np.repeat(np.cumsum(lengths[segments]) - lengths[segments] - origins[segments], word_counts)
        offsets = np.array([starts, ends], np.int64)[:, index] + shifts

        text_offsets = np.cumsum([0, *map(len, texts)])
        bounds = offsets[0].searchsorted(text_offsets)
        words = np.array(words, object)[index].tolist()
        starts, ends = (offsets - np.repeat(text_offsets[:-1], np.diff(bounds))).tolist()
        return ((words[first:stop], starts[first:stop], ends[first:stop]) for first, stop in pairwise(bounds.tolist()))


@cache
def _terminators() -> frozenset[str]:
    """Return the sentence terminators beyond ASCII. Python's `re` does not know Unicode's property."""
    characters = "".join(map(chr, chain(range(0x80, 0xD800), range(0xF900, 0x12000))))
    matches = Split(Regex(r"\p{Sentence_Terminal}"), "removed", invert=True).pre_tokenize_str(characters)
    return frozenset("".join(match for match, _ in matches))


@lru_cache(maxsize=64)
def _sentence_break(terminators: frozenset[str]) -> re.Pattern[str]:
    """Return a pattern for a possible end of a sentence and the gap after it.

    It has only the `terminators` of one text, as all of Unicode's are slow to match. They need no space after them.
    """
    others = "".join({"。", *terminators})
    return re.compile(
        rf"""[.!?…{others}\n\r\f\u2028\u2029]
        (?: (?<=[.!?…]) (?<![.!?…].) (?P<stop>[.!?…]*+) ["'’”»)\]]*+ (?=\s)
          | (?<=[{others}]) (?P<wide>[{others}]*+) (?!(?<=\d．)\d) [”’」』）»]*+
          | (?<=\s) )
        \s*+""",
        re.VERBOSE,
    )


def _sentence_starts(
    text: str, words: Sequence[str], starts: Sequence[int], ends: Sequence[int], original: tuple[str, list, list]
) -> list[int]:
    """Return the indices of the words that start a sentence, given each word's offsets in the clean `text`.

    Lines are measured in the `original` text, which comes with its own offsets: undoing hyphenation joins them.
    """
    if not words:
        return []
    first_words = [0]
    terminators = frozenset() if text.isascii() else _terminators().intersection(text)
    for match in _sentence_break(terminators).finditer(text, starts[0], starts[-1]):
        at, next_index = match.start(), bisect_left(starts, match.end())
        if next_index == first_words[-1]:
            continue
        mark, line_end, next_start = bisect_left(starts, at), at + len(match[0].rstrip()), starts[next_index]
        gap, is_lower = text[line_end : match.end()], text[next_start].islower()
        # A full stop that is not a word of its own belongs to an abbreviation.
        is_end = match.lastgroup is not None and starts[mark] == at
        if is_end and text[at] == "." and not match["stop"]:
            if mark and ends[mark - 1] == at:  # it may close an unknown abbreviation, or an ordinal number
                is_cased = not (words[first_words[-1]] + words[mark - 1]).islower()
                is_end = not (is_lower and is_cased) and not _ORDINAL.fullmatch(words[mark - 1])
        elif match["stop"] is not None:
            is_end = is_end and not is_lower
        is_line_end = not is_lower and _LINE_END.search(gap)
        if is_end or _BLANK_LINE.search(gap) or (is_line_end and not _may_be_wrapped(*original, next_index)):
            first_words.append(next_index)
    return first_words


def _may_be_wrapped(text: str, starts: Sequence[int], ends: Sequence[int], word: int) -> bool:
    """Return whether a word would have made the line before it about as long as its neighbours, and a page wide."""
    line_end, next_start = ends[word - 1], starts[word]
    if "<" in text[line_end:next_start]:  # a <br> is no editor's wrap
        return False
    *earlier, line = _LINE_END.split(text[max(0, line_end - 2 * _MAX_WRAP_WIDTH) : line_end])
    following = _LINE_END.split(text[next_start : next_start + _MAX_WRAP_WIDTH], maxsplit=1)[0]
    width = len(line) + 1 + len(following.partition(" ")[0])
    longest = max(len(following), *map(len, earlier[-1:]), 0)
    return max(_MIN_WRAP_WIDTH, 0.7 * longest) <= width and len(line) < _MAX_WRAP_WIDTH
