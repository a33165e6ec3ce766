"""How raw text splits into words, and the spellings under which a word's vector is looked up."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

# Patterns for words are in the syntax of the tokenizers library (Oniguruma).
_LETTER = r"[\p{L}\p{N}\p{M}_&&[^\p{Han}\p{Hiragana}\p{Katakana}]]"
_CLITIC = rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_LETTER})"
# Flags come first, since a long run of them costs \X quadratic time.
_CHARACTER = r"[\x{1F1E6}-\x{1F1FF}]{1,2}|(?![\s\x{FEFF}\x{200B}])\X"
_NOT_IN_URL = r'\s<>"—\p{Han}\p{Hiragana}\p{Katakana}\x{3000}-\x{303F}\x{FF00}-\x{FF65}'
# Soft hyphens and joiners, which are not seen.
_UNSEEN = r"\x{AD}\x{200C}\x{200D}\x{2060}"
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Dr|Prof|Sr|Jr|St|Mt|Ft|Gen|Gov|Sen|Rep|Rev|Col|Lt|Sgt|Capt|Inc|Corp|Co|Ltd|Bros|Ave|Blvd|"
    "Jan|Feb|Aug|Sept|Sep|Oct|Nov|Dec|vs|v|etc"
)
_MOST_ABBREVIATIONS = 300


def _pattern(clitics: bool = True, inner: str = "-./&", abbreviations: Iterable[str] = ()) -> str:
    """Build a pattern in which the first alternative that fits wins. `inner` are the marks that may join letters.

    Repeats are bounded, as the matcher gives up on megabytes without a space.
    """
    known = "|".join([_ABBREVIATIONS, *abbreviations])
    joined = r"\.-|" if "-" in inner else ""
    piece = rf"{_LETTER}|(?<={_LETTER})(?:{joined}[{inner}'’{_UNSEEN}])(?={_LETTER})|(?<=\d)[-,:/](?=\d)"
    alternatives = [
        rf"(?:https?://|www\.)[^{_NOT_IN_URL}]{{0,9999}}[^{_NOT_IN_URL}.,;:!?'’”)\]]",
        rf"(?>[.+\-{_LETTER}]{{1,64}})@[\-{_LETTER}]{{1,64}}(?:\.[\-{_LETTER}]{{1,64}}){{1,9}}",
        *([_CLITIC] if clitics else []),
        rf"(?=[\p{{L}}\p{{M}}]{{1,6}}\.)(?:(?:\p{{L}}\.){{2,9}}|\p{{Lu}}\p{{M}}*\.|No\.(?= ?\d)|(?:{known})\.)"
        rf"(?![{inner}]?{_LETTER})",
        # Letters and digits, with the marks that stand inside words: well-known, AT&T, O'Neil, 1,000.5, U.S.-led.
        rf"[@#]?(?:(?!{_CLITIC})(?:{piece})){{1,1000}}" if clitics else rf"[@#]?(?:{piece}){{1,1000}}",
        r"\.{2,}|-{2,}|[!?]+",
        _CHARACTER,
    ]
    # Most words are plain, and end at a space.
    return "|".join([r"(?>[A-Za-z]{1,64})(?= )", *alternatives])


WORD_PATTERN = _pattern()


def fit_word_pattern(words: Counter[str]) -> str:
    """Give a pattern that splits text as the data with these words was split. Where it is silent, as `WORD_PATTERN`."""

    def count(pattern: str) -> int:
        return sum(words[word] for word in filter(re.compile(pattern).fullmatch, words))

    if count(r".") > 0.98 * words.total():
        return _CHARACTER
    clitics = count(r"(?i).*\w(['’]s|n['’]t)") <= max(count(r"(?i)['’]s|n['’]t"), 2)
    # A lone hyphen is often a dash, so it takes many of them to show that words were split at theirs.
    inner = "".join(
        mark for mark in "-./&" if mark in ".&" or words[mark] <= 2 + 3 * count(rf"[^\W\d]+(\{mark}[^\W\d]+)+")
    )
    abbreviations = [
        word[:-1]
        for word, seen in words.most_common()
        if re.fullmatch(r"[^\W\d_]{2,6}\.", word) and seen >= 2 and seen > words[word[:-1]]
    ]
    return _pattern(clitics, inner, sorted(abbreviations[:_MOST_ABBREVIATIONS]))


_STRAIGHT = str.maketrans("‘’“”", "''\"\"", "\xad")
_HALVES = re.compile("[\ud800-\udfff]")
_DIGIT = re.compile(r"\d")


def replace_surrogates(text: str) -> str:
    """Replace any half of a character, which JSON can spell but the tokenizers library cannot take."""
    return text if text.isascii() else _HALVES.sub("\ufffd", text)


def normalize_word(word: str) -> str:
    """Give the spelling that the model sees: straight quotes, no soft hyphens, and composed accents."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).translate(_STRAIGHT)


def fold_word(word: str) -> str:
    """Give the last spelling that a look-up tries: regular and lower case, with every digit as 0."""
    lower = normalize_word(word).lower()
    return lower if lower.isalpha() else _DIGIT.sub("0", lower)


# Where the sentences of a text start.
#
# The rules stay on the side of splitting too little: the model is trained on sentences that run on, but cannot mend a
# name that was cut in two.

_BREAK = re.compile(
    r"""(?=[.!?…。！？\n\r\f\u2028\u2029])  # a quick first test
    (?: (?<![.!?…]) (?P<stop>[.!?…]++) ["'’”»)\]]*+ (?=\s)
      | (?P<wide>[。！？]++) [”」』）]*+
      | (?=[\n\r\f\u2028\u2029]) )
    (?P<gap>\s*+)""",
    re.VERBOSE,
)
_BLANK_LINE = re.compile(r"\n\s*\n|\r\r|[\f\u2029]")
_LINE_END = re.compile(r"[\n\r\u2028]")
# A line that the next word would have made this long may have been wrapped in the middle of a sentence.
_WRAPPED = 36


def sentence_starts(text: str, starts: Sequence[int]) -> list[int]:
    """Give the numbers of the words that start a sentence, from the place in `text` at which each word starts."""
    found = [0] if len(starts) else []
    # A window of a long text has only some of its words.
    for match in _BREAK.finditer(text, starts[0], starts[-1]) if found else ():
        following = bisect_left(starts, match.end())
        if following == found[-1]:
            continue
        gap, is_lower = match["gap"], text[starts[following]].islower()
        # A full stop that is not a word of its own belongs to an abbreviation.
        is_stop = (match["stop"] or match["wide"]) and starts[bisect_left(starts, match.start())] == match.start()
        if (is_stop and (match["stop"] == "." or not is_lower)) or _BLANK_LINE.search(gap):
            found.append(following)
        elif not is_lower and _LINE_END.search(gap):
            end, next_word = match.start("gap"), text[starts[following] : starts[following] + _WRAPPED].split()[0]
            earliest = end - max(_WRAPPED - len(next_word) - 1, 0)
            if earliest < 0 or _LINE_END.search(text, earliest, end):
                found.append(following)
    return found
