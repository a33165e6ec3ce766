"""Fitting a `Splitter` to tagged data, so that raw text is split into words as that data was.

Cutting a word too often costs little, since a span may have any number of words. A missing cut loses the span. So one
clear sign in the data is enough to learn a cut.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise, product
from random import Random
from typing import Any

import regex

from ..models.splitter import (
    CHARACTER_PATTERN,
    JOINERS,
    UNSPACED_PATTERN,
    Splitter,
    affix_features,
    character_shape,
    cut_features,
    shape_feature,
    word_pattern,
)
from .tagged import SPACE_COLUMN

# For each word of a sentence, whether white space follows it.
Spaces = Sequence[bool]

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}ー]"
_UNSPACED_WORD = regex.compile(rf"(?=.*{_UNSPACED})\X\X")
_TAKES_NO_SPACE = regex.compile(rf"{_UNSPACED}|[\p{{P}}&&[\p{{East_Asian_Width=W}}\p{{East_Asian_Width=F}}]]", regex.V1)
_JOINS_PREVIOUS = re.compile(r"[.,;:!?)\]}%…”»]+|['’]\w{1,4}|n['’]t")
_JOINS_NEXT = re.compile(r"[(\[{$£¿¡“«]|[^\W\d]{1,6}(?<!s)['’]")
_PREFIX, _SUFFIX = re.compile(r"[^\W\d]{1,6}['’-]"), re.compile(r"['’-][^\W\d]{1,6}")
_NUMBER, _URL_OR_ADDRESS = re.compile(r"\d+(?:[.,]\d+)*"), re.compile(r"://|^www\.|.@")
_CLITIC = r"(?i:['’](?:s|re|ve|ll|d|m)|n['’]t)"

_MAX_ABBREVIATIONS = 300
# A kind of cut is learned if the data has it in this share of its sentences. Rarer cuts are learned word by word.
_MIN_CUT_SHARE = 1 / 2000
# In more sentences than this, a single example of a cut may be a slip.
_FEW_SENTENCES = 500
# The share of all words that an affix such as d' must have.
_MIN_AFFIX_SHARE = 1e-4
# A cut between letters needs this many different words with the same prefix or suffix.
_MIN_AFFIX_WORDS = 3
# A syllabic or unspaced script is split into single characters if spans cut its words in this share of the sentences.
_MIN_CHARACTER_SHARE = 0.1
# The characters that the word segmenter is trained on, which bounds its time and memory.
_MAX_SEGMENTER_CHARACTERS = 400_000


def fit_splitter(
    sentences: Sequence[Sequence[str]], spaces: Sequence[Spaces | None] | None = None, are_words: bool = True
) -> Splitter:
    """Return a splitter that splits text as `sentences` were split. Without evidence, it is the default one.

    Args:
        sentences: One list of words a sentence.
        spaces: The spaces between those words, as far as they are known.
        are_words: False if the sentences were only cut at the edges of spans, and so may hold whole phrases.
    """
    counts = Counter(chain.from_iterable(sentences))
    known = [pair for pair in zip(sentences, spaces or (), strict=False) if pair[1] is not None]
    if _count(counts, ".") > 0.98 * counts.total():
        return Splitter(CHARACTER_PATTERN)
    unspaced_words = sum(n for word, n in counts.items() if not word.isascii() and _UNSPACED_WORD.match(word))
    is_unspaced = are_words and unspaced_words > 0.1 * counts.total()
    if is_unspaced and (cuts := _fit_segmenter(_runs(zip(sentences, spaces_of(sentences, spaces), strict=True)))):
        return Splitter(UNSPACED_PATTERN + "| +" * _has_space_words(counts), cuts)
    pattern = _fit_pattern(counts, min_abbreviations=1 if known else 2)
    return Splitter(pattern, _affix_cuts(counts) | cuts_for(list(_joined_words(known, pattern)), len(sentences)))


def splitter_for(columns: Mapping[str, Any]) -> Splitter:
    """Return `fit_splitter` for the columns of a split from `load_tagged`."""
    return fit_splitter(columns["tokens"], columns.get(SPACE_COLUMN))


def spaces_of(sentences: Sequence[Sequence[str]], spaces: Sequence[Spaces | None] | None = None) -> list[Spaces]:
    """Return where white space follows each word in running text: as given, or else as is usual in its script."""
    has_space_words = _has_space_words(Counter(chain.from_iterable(sentences)))

    def has_space(word: str, following: str) -> bool:
        if has_space_words or _JOINS_PREVIOUS.fullmatch(following) or _JOINS_NEXT.fullmatch(word):
            return False
        pair = word[-1:] + following[:1]
        return pair.isascii() or not _TAKES_NO_SPACE.search(pair)

    return [
        given or [*(has_space(*pair) for pair in pairwise(words)), False][: len(words)]
        for words, given in zip(sentences, spaces or [None] * len(sentences), strict=True)
    ]


def join_words(words: Sequence[str], spaces: Spaces) -> tuple[str, list[int]]:
    """Return a sentence as raw text, and each word's offset in it."""
    pieces = [word + " " * has_space for word, has_space in zip(words, spaces, strict=True)]
    return "".join(pieces), list(accumulate(map(len, pieces), initial=0))[:-1]


def _has_space_words(counts: Counter[str]) -> bool:
    """Return whether the data writes its spaces as words, as Thai data does."""
    return counts[" "] > 0.01 * counts.total()


def _count(counts: Counter[str], pattern: str) -> int:
    return sum(counts[word] for word in filter(re.compile(pattern).fullmatch, counts))


def _fit_pattern(counts: Counter[str], min_abbreviations: int) -> str:
    split_clitics = _count(counts, r"(?i).*\w(['’]s|n['’]t)") <= max(_count(counts, r"(?i)['’]s|n['’]t"), 2)
    # A lone hyphen is often a dash, and a lone apostrophe a quotation mark, so it takes many to show that they cut.
    alone = counts + Counter({"'": counts["’"]})
    attached = {mark: _count(counts, rf"[^\W\d]+({mark}[^\W\d]+)+") for mark in "-/"}
    attached["'"] = _count(counts, r".*(\w['’]|['’]\w).*")
    joiners = "".join(mark for mark in JOINERS if mark not in attached or alone[mark] <= 2 + 3 * attached[mark])
    abbreviations = [
        word
        for word, count in counts.most_common()
        if count >= min_abbreviations
        and re.fullmatch(r"[^\W\d_]{2,9}[.!?]|[^\W\d_A-Z]\.", word)
        and count > counts[word[:-1]]
    ]
    has_ordinals = _count(counts, r"\d\d?\.") > max(2, 0.1 * _count(counts, r"\d\d?"))
    return word_pattern(split_clitics, joiners, sorted(abbreviations[:_MAX_ABBREVIATIONS]), has_ordinals)


def _affix_cuts(counts: Counter[str]) -> dict[str, float]:
    """Return cuts for words such as `d'`, `'da` and `-il`, if they stand alone more often than in longer words."""
    alone: Counter[str] = Counter()
    attached: Counter[str] = Counter()
    for word, count in counts.items():
        if word.isalnum():
            continue
        spelling = word.lower().replace("’", "'")
        if (_PREFIX.fullmatch(word) or _SUFFIX.fullmatch(word)) and not re.fullmatch(_CLITIC, word):
            alone[spelling] += count
        else:
            for mark in re.finditer(r"\b['-]\b", spelling[:99]):
                attached.update({spelling[: mark.end()]: count, spelling[mark.start() :]: count})
    cuts, min_count = {}, max(1, _MIN_AFFIX_SHARE * counts.total())
    for affix in (affix for affix, count in alone.items() if count > max(min_count, attached[affix])):
        if _PREFIX.fullmatch(affix):
            cuts[affix_features(affix, len(affix))[0]] = 1.0
        else:
            cuts |= {affix_features(stem + affix, 1)[1]: 1.0 for stem in "Aa0"}
    return cuts


def _runs(sentences: Iterable[tuple[Sequence[str], Any]]) -> Iterator[tuple[str, ...]]:
    """Yield each run of words that have no white space between them."""
    for words, spaces in sentences:
        run: list[str] = []
        for word, has_space in chain(zip(words, spaces, strict=True), [(" ", True)]):
            run += [word] * (not word.isspace())
            if run and (has_space or word.isspace()):
                yield tuple(run)
                run = []


def _joined_words(sentences: Iterable[tuple[Sequence[str], Any]], pattern: str) -> Iterator[tuple[str, int]]:
    """Yield each word of `pattern` that is several words in the data, with the position of each of those cuts."""
    runs = list(dict.fromkeys(run for run in _runs(sentences) if len(run) > 1))
    for index, words, starts, ends in Splitter(pattern)(list(map("".join, runs))):
        bounds = set(accumulate(map(len, runs[index])))
        for word, start, end in zip(words, starts, ends, strict=True):
            yield from ((word, position - start) for position in range(start + 1, end) if position in bounds)


def cuts_for(examples: Iterable[tuple[str, int]], num_sentences: int) -> dict[str, float]:
    """Return weights that cut each word at its position, and other words like it if there are enough examples."""
    by_kind: dict[tuple[str, ...], set[tuple[str, int]]] = defaultdict(set)
    for word, position in examples:
        shapes = [character_shape(character.replace("’", "'")) for character in word[position - 1 : position + 1]]
        script = character_shape(word[position])
        is_in_number = any(match.start() < position < match.end() for match in _NUMBER.finditer(word))
        if word[position:] == "." or is_in_number or _URL_OR_ADDRESS.search(word):  # no rule may cut all of those
            by_kind[()].add((word, position))
        elif all(map(str.isalpha, shapes)) and shapes != ["a", "A"]:
            is_syllabic = unicodedata.east_asian_width(word[position]) == "W" or _TAKES_NO_SPACE.match(word[position])
            by_kind[(script,) if is_syllabic and script != "M" else ()].add((word, position))
        else:
            by_kind[tuple(shapes)].add((word, position))

    cuts, remaining = {}, set()
    for kind, members in by_kind.items():
        if len(kind) == 2 and len(members) >= max(_MIN_CUT_SHARE * num_sentences, 1 + (num_sentences > _FEW_SENTENCES)):
            has_cases = kind != ("a", "A")  # beside a mark or a digit, the case of a letter does not matter
            for before, after in product(*("aA" if shape in ("a", "A") and has_cases else [shape] for shape in kind)):
                cuts[shape_feature([before], [after])] = 1.0
        elif len(kind) == 1 and len(members) >= _MIN_CHARACTER_SHARE * num_sentences:
            cuts[shape_feature([], kind)] = 1.0
            cuts |= {shape_feature([before], [after]): 1.0 for before in (*kind, "M") for after in "aA0"}
        else:
            remaining |= members
    features = {example: affix_features(*example) for example in remaining}
    affixes = Counter(
        feature
        for (word, position), (prefix, suffix, _) in features.items()
        for feature in [prefix] * (2 * position < len(word)) + [suffix] * (2 * position > len(word) and word[-1] != ".")
    )
    min_words = max(_MIN_AFFIX_WORDS, _MIN_CUT_SHARE * num_sentences)
    for prefix, suffix, whole in features.values():
        cuts[next((affix for affix in (prefix, suffix) if affixes[affix] >= min_words), whole)] = 1.0
    return dict(sorted(cuts.items()))


def _fit_segmenter(runs: Iterable[tuple[str, ...]]) -> dict[str, float]:
    """Return the weights of a sparse linear classifier of word boundaries (Neubig et al., 2011)."""
    # These take a second to import, and few languages need them.
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.svm import LinearSVC

    distinct = list(dict.fromkeys(runs))
    Random(0).shuffle(distinct)
    texts, is_cut = [], list[bool]()
    for run in distinct:
        if len(is_cut) < _MAX_SEGMENTER_CHARACTERS:
            bounds = set(accumulate(map(len, run)))
            texts.append("".join(run))
            is_cut += [position in bounds for position in range(1, len(texts[-1]))]
    if len(set(is_cut)) < 2:
        return {"\t": 1.0} if any(is_cut) else {}
    vectorizer = DictVectorizer()
    inputs = vectorizer.fit_transform(map(Counter, chain.from_iterable(map(cut_features, texts))))
    inputs.indices, inputs.indptr = inputs.indices.astype("int32"), inputs.indptr.astype("int32")
    classifier = LinearSVC(penalty="l1", C=1.0, tol=1e-2, fit_intercept=False, random_state=0).fit(inputs, is_cut)
    weights = zip(vectorizer.feature_names_, classifier.coef_[0].round(3).tolist(), strict=True)
    return {feature: weight for feature, weight in weights if weight}
