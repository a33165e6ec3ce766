"""From annotated texts to tagged sentences. Words are cut at the edges of spans, and no sentence ends inside one."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from ..chunks import CHARACTERS_PER_CHUNK, in_chunks
from ..models.schemes import OUTSIDE, join_tag
from ..models.splitter import Splitter
from .splitter_fitting import fit_splitter
from .tagged import CharSpan, SpanRecord, TaggedText, number_documents

Offsets = list[tuple[int, int]]


def split_records(
    records: Sequence[SpanRecord], splitter: Splitter, others: Sequence[SpanRecord] | None = None
) -> dict[str, Any]:
    """Return the fields of a `TaggedText` that hold the sentences of some records.

    Args:
        records: Texts whose spans are sorted and do not overlap.
        splitter: Splits each text, as far as the record does not say how.
        others: The same texts with other spans. The words and sentences then suit both.
    """
    fields: dict[str, Any] = {"words": [], "tags": [], "line_numbers": [], "spaces": []}
    documents, is_default = [], splitter == Splitter()
    for index, (found, first_offsets) in enumerate(_split_texts(records, splitter)):
        record, text = records[index], records[index].text
        all_spans = sorted({span[:2] for span in chain(record.spans, others[index].spans if others else ())})
        words = _cut_words(text, record.words or found, all_spans, join_abbreviations=not record.words)
        is_default &= words == found
        starts, ends = [start for start, _ in words], [end for _, end in words]
        tags = _tags(record.spans, starts)
        inside = {
            word for start, end in all_spans for word in range(bisect_right(starts, start), bisect_left(starts, end))
        }
        first_words = {bisect_right(ends, offset) for offset in record.sentence_starts or first_offsets} - inside
        spaces = [*(end < start for end, start in zip(ends, starts[1:], strict=False)), False]
        for first, stop in pairwise(sorted({0, *first_words, len(words)})):
            fields["words"].append([text[start:end] for start, end in words[first:stop]])
            fields["tags"].append(tags[first:stop])
            fields["spaces"].append(spaces[first:stop])
            fields["line_numbers"].append(record.line)
            documents.append(index if record.document is None else record.document)
    has_documents = len(set(documents)) < len(documents) or any(record.document is not None for record in records)
    fields["documents"] = number_documents(documents) if has_documents else None
    return fields | {"records": records} | ({"spaces": None} if is_default else {})


def fit_to_spans(texts: Collection[TaggedText]) -> Splitter:
    """Return the splitter that texts teach, some of which `split_records` has cut with the default one."""
    sentences = [words for text in texts for words in text.words]
    spaces = [text.spaces[index] if text.spaces else None for text in texts for index in range(len(text.words))]
    are_words = all(record.words for text in texts for record in text.records or ())
    return fit_splitter(sentences, spaces, are_words)


def split_again(text: TaggedText, splitter: Splitter) -> TaggedText:
    """Return annotated texts as another splitter cuts them, and any other text unchanged."""
    if text.records is None or splitter == Splitter():
        return text
    fields = split_records(text.records, splitter)
    return text if fields["words"] == text.words else replace(text, **fields)


def _split_texts(records: Sequence[SpanRecord], splitter: Splitter) -> Iterator[tuple[Offsets, list[int]]]:
    """Yield the offsets of each record's words, and those of its sentences' starts."""
    for texts in in_chunks((record.text for record in records), CHARACTERS_PER_CHUNK):
        results: list[tuple[Offsets, list[int]]] = [([], []) for _ in texts]
        for index, _, starts, ends in splitter(texts):
            results[index][0].extend(zip(starts, ends, strict=True))
            results[index][1].append(starts[0])
        yield from results


def _cut_words(text: str, words: Offsets, spans: Offsets, join_abbreviations: bool) -> Offsets:
    """Return `words` changed so that whole words make up each span, with none of its characters left out."""
    edges = sorted(set(chain.from_iterable(spans)))
    starts, ends = [start for start, _ in words], [end for _, end in words]
    result: Offsets = []
    done = 0
    for start, end in pairwise([0, *edges, len(text)]):
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        part = words[first:stop] if start < end else []
        for at in (0, -1) if part else ():
            if part[at][0] < start or part[at][1] > end:
                part[at] = strip_offsets(text, max(part[at][0], start), min(part[at][1], end))
        part = [word for word in part if word[0] < word[1]]
        while done < len(spans) and spans[done][1] <= start:
            done += 1
        if done < len(spans) and spans[done][0] <= start < end:
            part = _cover(text, part, *strip_offsets(text, start, end), join_abbreviations)
        result += part
    return result


def _cover(text: str, words: Offsets, start: int, end: int, join_abbreviations: bool) -> Offsets:
    """Return the words of a span, each grown over any markup after it."""
    starts = [start, *(first for first, _ in words[1:])] if start < end else []
    if join_abbreviations:  # inside a name, as in "Univ. of Texas", a mark ends no sentence
        marks = {
            at for (first, stop), (at, after) in pairwise(words[:-1]) if _is_abbreviation(text[first:after], at - stop)
        }
        starts = [at for at in starts if at not in marks]
    return [
        (first, first + (len(text[first:stop].rstrip()) or stop - first)) for first, stop in pairwise([*starts, end])
    ]


def _is_abbreviation(two_words: str, gap: int) -> bool:
    return not gap and two_words[-1] in ".!?" and two_words[:-1].isalpha() and len(two_words) <= 10


def strip_offsets(text: str, start: int, end: int) -> tuple[int, int]:
    """Return a range of `text` without the white space at its edges. It is empty if it holds nothing else."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def _tags(spans: Sequence[CharSpan], starts: Sequence[int]) -> list[Any]:
    """Return the IOB2 tag of each word, given the words' start offsets. A span without a label gives None."""
    tags: list[Any] = [OUTSIDE] * len(starts)
    for start, end, label, _ in spans:
        first, stop = bisect_left(starts, start), bisect_left(starts, end)
        tags[first:stop] = [label and join_tag("I" if word > first else "B", label) for word in range(first, stop)]
    return tags
