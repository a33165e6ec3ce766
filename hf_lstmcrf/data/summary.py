"""Statistics of tagged data, for `inspect`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from .conversion import Converted
from .loading import join_documents
from .tags import PLAIN, known_spans


def summarize(splits: Mapping[str, Sequence[Converted]]) -> dict[str, dict[str, Any]]:
    """Return the counts, scheme, labels and ill-formed spans of each split, as `inspect --json` prints them."""
    sentences = {name: {tuple(words) for part in parts for words in part.text.words} for name, parts in splits.items()}
    return {
        name: _describe_split(parts)
        | {"shared": {other: _count_shared(parts, sentences[other]) for other in splits if other != name}}
        for name, parts in splits.items()
    }


def _count_shared(parts: Sequence[Converted], other_sentences: set[tuple[str, ...]]) -> dict[str, Any]:
    """Count the sentences whose words also occur as a sentence of another split, whatever their tags."""
    shared = [
        (part.text, index)
        for part in parts
        for index, words in enumerate(part.text.words)
        if tuple(words) in other_sentences
    ]
    return {
        "sentences": len(shared),
        "words": sum(len(text.words[index]) for text, index in shared),
        "first": next((text.where(index) for text, index in shared), None),
    }


def _describe_split(parts: Sequence[Converted]) -> dict[str, Any]:
    texts = [part.text for part in parts]
    sentences = [tags for text in texts for tags in text.tags]
    lengths = [len(tags) for tags in sentences]
    documents = join_documents(texts)
    spans = [] if parts[0].scheme == PLAIN else [span for tags in sentences for span in known_spans(tags)]
    return {
        "sentences": len(sentences),
        "words": sum(lengths),
        "unknown": sum(tags.count(None) for tags in sentences),
        "documents": len(set(documents or ())),
        "scheme": ", ".join(sorted({part.scheme for part in parts})),
        "entities": dict(Counter(span.type for span in spans).most_common()),
        "tags": dict(Counter(tag for tags in sentences for tag in tags if tag).most_common()),
        "lengths": {"shortest": min(lengths), "median": median(lengths), "longest": max(lengths)},
        "ill_formed": [span for part in parts for span in part.ill_formed],
        "files": [
            {"name": text.name, "format": text.format, "token_column": text.token_column, "tag_column": text.tag_column}
            for text in texts
        ],
    }
