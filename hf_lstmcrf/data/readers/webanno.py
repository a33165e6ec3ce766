"""WebAnno TSV 3, as INCEpTION exports it: a row for each word, with a column for each feature of each layer."""

import re
from collections import Counter
from collections.abc import Sequence

from ...messages import InputError, get_logger
from ..tagged import CharSpan, Notes, ReadOptions, SpanRecord, TaggedText, list_names
from .spans import read_spans

logger = get_logger(__name__)

WEBANNO_START = re.compile(r"\s*#FORMAT=WebAnno TSV 3")

_FORMAT, _NAMED_ENTITIES = "WebAnno TSV 3", "NamedEntity.value"
_ROW = re.compile(r"\d+-(?P<word>\d+)(?P<part>\.\d+)?\t(?P<start>\d+)-(?P<end>\d+)\t(?P<cells>.*)")
# One of a cell's stacked values. Those with the same number belong to one span.
_VALUE = re.compile(r"(?P<label>(?:\\.|[^\\|\[])+)(?:\[(?P<id>\d+)\])?")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
_NOT_ENTITIES = re.compile(r"(POS|Chunk|Lemma|MorphologicalFeatures|Token|Sentence|Stem)\.|.*\.identifier")


def read_webanno(name: str, lines: list[str], options: ReadOptions) -> TaggedText:
    """Read one document, with its own words and sentences. `--tag-column` names a feature, as `LAYER.FEATURE`."""
    notes, titles, rows = Notes(name), list[str](), []
    for notes.line, line in enumerate(lines, 1):
        if line.startswith("#T_SP="):
            layer, *features = line.strip().split("|")
            titles += [f"{layer.rpartition('.')[2]}.{feature}" for feature in filter(None, features or ["span"])]
        elif row := _ROW.fullmatch(line):
            cells = row["cells"].split("\t")
            if len(cells) <= len(titles):
                raise notes.error(f"{len(cells) - 1} annotation columns, but the header names {len(titles)}")
            rows.append((row, cells))
        elif line.strip() and not line.startswith("#"):
            raise notes.error(f"expected a row such as '1-1\\t0-3\\tIda', not {line!r:.60}")
    used = [
        title
        for at, title in enumerate(titles, 1)
        if any(re.search(r"[^_*|\s]", re.sub(r"\[\d+\]", "", cells[at])) for _, cells in rows)
    ]
    candidates = [title for title in titles if not _NOT_ENTITIES.match(title)]
    candidates.sort(key=lambda title: (title not in used, title != _NAMED_ENTITIES))
    if options.tag_column:
        candidates = [title for title in titles if str(options.tag_column) in (title, *title.split("."))]
    if options.tag_column and len(candidates) > 1:
        raise InputError(f"{name}: --tag-column must name one of these features: {list_names(titles)}")
    # A document need not declare a layer that it does not use.
    column = titles.index(candidates[0]) + 1 if candidates else None

    parts: list[str] = []
    length, previous_end, shift = 0, 0, 0
    words, sentence_starts, spans = [], [], dict[object, CharSpan]()
    for number, (row, cells) in enumerate(rows):
        word = _unescape(cells[0])
        if not row["part"]:  # a part of a word has a row of its own after the word's
            parts += " " * (int(row["start"]) > previous_end), word
            length += len(parts[-2]) + len(word)
            previous_end, shift = int(row["end"]), length - len(word) - int(row["start"])
            words.append((length - len(word), length))
            sentence_starts += [words[-1][0]] * (row["word"] == "1")
        start = int(row["start"]) + shift
        for index, value in enumerate(_VALUE.finditer(cells[column].strip()) if column else ()):
            if value["label"] != "_":
                key, label = (
                    value["id"] or (number, index),
                    None if value["label"] == "*" else _unescape(value["label"]),
                )
                first = spans[key].start if key in spans else start
                spans[key] = CharSpan(first, max(start + len(word), spans[key].end if key in spans else 0), label)
    if any(span.label is None for span in spans.values()):
        notes("spans without a label, read as unknown")
    record = SpanRecord("".join(parts), list(spans.values()), 1, words, sentence_starts, document="")
    others = [title for title in candidates[1:] if title in used]
    return read_spans([record], notes, _FORMAT, tag_column="".join(candidates[:1]), other_tag_columns=others)


def common_feature(texts: Sequence[TaggedText], options: ReadOptions) -> str | None:
    """Return the feature to read all WebAnno documents again with, if each chose its own and they differ.

    Raises:
        InputError: If no document has the feature that `--tag-column` names.
    """
    documents = [text for text in texts if text.format == _FORMAT]
    features = Counter(text.tag_column for text in documents if text.tag_column)
    if documents and options.tag_column and not features:
        raise InputError(f"{documents[0].name}: --tag-column must name a feature of its #T_SP lines, as LAYER.FEATURE")
    if options.tag_column or len(features) < 2:
        return None
    feature = _NAMED_ENTITIES if _NAMED_ENTITIES in features else features.most_common(1)[0][0]
    logger.warning("The tags are %s (--tag-column can choose %s)", feature, list_names(features.keys() - {feature}))
    return feature


def _unescape(cell: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell)
