"""Where the sentences of a text start.

The rules stay on the side of splitting too little: the model is trained on sentences that run on, but cannot mend a
name that was cut in two.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence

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
