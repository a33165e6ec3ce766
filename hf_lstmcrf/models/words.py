"""How raw text splits into words, and the spellings under which a word's vector is looked up."""

import re

_LETTER = r"[\p{L}\p{N}\p{M}_&&[^\p{Han}\p{Hiragana}\p{Katakana}]]"
_CLITIC = rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_LETTER})"
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Dr|Prof|Sr|Jr|St|Mt|Ft|Gen|Gov|Sen|Rep|Rev|Col|Lt|Sgt|Capt|Inc|Corp|Co|Ltd|Bros|Ave|Blvd|"
    "Jan|Feb|Aug|Sept|Sep|Oct|Nov|Dec|vs|v|etc"
)

# In the syntax of the tokenizers library (Oniguruma). The first alternative that fits wins.
WORD_PATTERN = "|".join(
    [
        r"""(?:https?://|www\.)[^\s<>"]*[^\s<>".,;:!?'’”)\]]""",
        r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
        _CLITIC,
        rf"(?:(?:\p{{L}}\.){{2,}}|\p{{Lu}}\.|(?:{_ABBREVIATIONS})\.)(?![-.]?{_LETTER})",
        # Letters and digits, with the marks that stand inside words: well-known, AT&T, O'Neil, 1,000.5, U.S.-led.
        rf"[@#]?(?:(?!{_CLITIC})(?:{_LETTER}|(?<={_LETTER})(?:\.-|[-./&'’])(?={_LETTER})|(?<=\d)[,:](?=\d)))+",
        r"\.{2,}|-{2,}|[!?]+",
        r"(?![\s\x{FEFF}\x{200B}])\X",
    ]
)

_DIGIT = re.compile(r"\d")


def fold(word: str) -> str:
    """Give the last spelling that a look-up tries: lower case, with every digit as 0."""
    lower = word.lower()
    return lower if lower.isalpha() else _DIGIT.sub("0", lower)
