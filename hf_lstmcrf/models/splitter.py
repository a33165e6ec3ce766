"""Splitting raw text into words and sentences.

The sentence rules prefer splitting too little: the model is trained on run-on sentences, but cannot recover a name
that was cut in two.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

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
_MAX_ABBREVIATIONS = 300

# The patterns for sentences use Python's syntax. This one matches a possible end of a sentence and the gap after it.
_SENTENCE_BREAK = re.compile(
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
_WRAP_WIDTH = 36


def _word_pattern(split_clitics: bool = True, joiners: str = "-./&", abbreviations: Iterable[str] = ()) -> str:
    """Return a pattern that matches one word. Its first matching alternative wins.

    Repeats are bounded, because the matcher gives up on megabytes without a space.

    Args:
        split_clitics: Whether 's, n't and the like are words of their own.
        joiners: The punctuation that may stand between two letters of a word.
        abbreviations: More words that keep their full stop.
    """
    abbreviation = "|".join([_ABBREVIATIONS, *abbreviations])
    dot_hyphen = r"\.-|" if "-" in joiners else ""
    between_letters = rf"(?<={_LETTER})(?:{dot_hyphen}[{joiners}'’{_INVISIBLE}])(?={_LETTER})"
    piece = rf"{_LETTER}|{between_letters}|(?<=\d)[-,:/](?=\d)"
    alternatives = [
        # URLs and e-mail addresses.
        rf"(?:https?://|www\.)[^{_NOT_IN_URL}]{{0,9999}}[^{_NOT_IN_URL}.,;:!?'’”)\]]",
        rf"(?>[.+\-{_LETTER}]{{1,64}})@[\-{_LETTER}]{{1,64}}(?:\.[\-{_LETTER}]{{1,64}}){{1,9}}",
        *([_CLITIC] if split_clitics else []),
        # Initials and abbreviations, with their full stop.
        rf"(?=[\p{{L}}\p{{M}}]{{1,6}}\.)(?:(?:\p{{L}}\.){{2,9}}|\p{{Lu}}\p{{M}}*\.|No\.(?= ?\d)|(?:{abbreviation})\.)"
        rf"(?![{joiners}]?{_LETTER})",
        # Letters and digits, with punctuation inside words: well-known, AT&T, O'Neil, 1,000.5, U.S.-led.
        rf"[@#]?(?:(?!{_CLITIC})(?:{piece})){{1,1000}}" if split_clitics else rf"[@#]?(?:{piece}){{1,1000}}",
        r"\.{2,}|-{2,}|[!?]+",
        _CHARACTER,
    ]
    # A fast path first: most words are ASCII letters before a space.
    return "|".join([r"(?>[A-Za-z]{1,64})(?= )", *alternatives])


WORD_PATTERN = _word_pattern()


def fit_word_pattern(words: Counter[str]) -> str:
    """Return a word pattern that splits text as a data set was split, given the counts of its words.

    Where the counts are no evidence, the pattern behaves like `WORD_PATTERN`.
    """

    def count(pattern: str) -> int:
        return sum(words[word] for word in filter(re.compile(pattern).fullmatch, words))

    if count(r".") > 0.98 * words.total():
        return _CHARACTER
    split_clitics = count(r"(?i).*\w(['’]s|n['’]t)") <= max(count(r"(?i)['’]s|n['’]t"), 2)
    # A lone hyphen is often a dash, so it takes many of them to show that hyphenated words were split.
    joiners = "".join(
        mark for mark in "-./&" if mark in ".&" or words[mark] <= 2 + 3 * count(rf"[^\W\d]+(\{mark}[^\W\d]+)+")
    )
    abbreviations = [
        word[:-1]
        for word, frequency in words.most_common()
        if re.fullmatch(r"[^\W\d_]{2,6}\.", word) and frequency >= 2 and frequency > words[word[:-1]]
    ]
    return _word_pattern(split_clitics, joiners, sorted(abbreviations[:_MAX_ABBREVIATIONS]))


def sentence_starts(text: str, word_starts: Sequence[int]) -> list[int]:
    """Return the indices of the words that start a sentence, given each word's offset in `text`."""
    if not len(word_starts):
        return []
    first_words = [0]
    # A window of a long text has only some of its words, so search only between those.
    for match in _SENTENCE_BREAK.finditer(text, word_starts[0], word_starts[-1]):
        next_index = bisect_left(word_starts, match.end())
        if next_index == first_words[-1]:
            continue
        gap, next_start = match["gap"], word_starts[next_index]
        is_lower = text[next_start].islower()
        # A full stop that is not a word of its own belongs to an abbreviation.
        has_mark = match["stop"] or match["wide"]
        is_terminator = has_mark and word_starts[bisect_left(word_starts, match.start())] == match.start()
        if (is_terminator and (match["stop"] == "." or not is_lower)) or _BLANK_LINE.search(gap):
            first_words.append(next_index)
        elif not is_lower and _LINE_END.search(gap):
            # A line break ends a sentence if the line is too short to have been wrapped.
            line_end, next_word = match.start("gap"), text[next_start : next_start + _WRAP_WIDTH].split()[0]
            wrapped_line_start = line_end - max(_WRAP_WIDTH - len(next_word) - 1, 0)
            if wrapped_line_start < 0 or _LINE_END.search(text, wrapped_line_start, line_end):
                first_words.append(next_index)
    return first_words
