"""What was understood of a split, in figures."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from ..models.schemes import find_spans
from .conversion import PLAIN, Converted
from .loading import join_documents


def summarize(parts: Sequence[Converted]) -> dict[str, Any]:
    """Give the counts, the scheme and the label distribution of one split, as plain values."""
    texts = [part.text for part in parts]
    sentences = [tags for text in texts for tags in text.tags]
    lengths = [len(tags) for tags in sentences]
    documents = join_documents(texts)
    spans = [] if parts[0].scheme == PLAIN else [span for tags in sentences for span in find_spans(tags)]
    return {
        "sentences": len(sentences),
        "words": sum(lengths),
        "documents": len(set(documents or ())),
        "scheme": ", ".join(sorted({part.scheme for part in parts})),
        "entities": dict(Counter(span.type for span in spans).most_common()),
        "tags": dict(Counter(tag for tags in sentences for tag in tags).most_common()),
        "lengths": {"shortest": min(lengths), "median": median(lengths), "longest": max(lengths)},
        "ill_formed": [place for part in parts for place in part.ill_formed],
        "files": [
            {"name": text.name, "format": text.format, "token_column": text.token_column, "tag_column": text.tag_column}
            for text in texts
        ],
    }
