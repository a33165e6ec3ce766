"""How raw text splits into words, and the spellings under which a word's vector is looked up."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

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


def pattern_like(words: Counter[str]) -> str:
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


def whole(text: str) -> str:
    """Replace any half of a character, which JSON can spell but the tokenizers library cannot take."""
    return text if text.isascii() else _HALVES.sub("\ufffd", text)


def regular(word: str) -> str:
    """Give the spelling that the model sees: straight quotes, no soft hyphens, and composed accents."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).translate(_STRAIGHT)


def fold(word: str) -> str:
    """Give the last spelling that a look-up tries: regular and lower case, with every digit as 0."""
    lower = regular(word).lower()
    return lower if lower.isalpha() else _DIGIT.sub("0", lower)
