"""spaCy's DocBin files, which are read through spaCy."""

from pathlib import Path

from ...messages import InputError
from ..tagged import CharSpan, Notes, SpanRecord, TaggedText, UntaggedError
from .spans import read_spans


def read_docbin(path: Path) -> TaggedText:
    """Read each `Doc` as a document, with its own words, and its sentences if it has any."""
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError as error:
        raise InputError(f"{path}: a DocBin is read through spaCy: run `pip install spacy`") from error
    content = path.read_bytes()
    try:
        docs = list(DocBin().from_bytes(content).get_docs(Vocab()))
    except Exception as error:  # zlib, msgpack and spaCy each raise their own
        raise InputError(f"{path}: cannot be read as a DocBin: {' '.join(str(error).split()):.200}") from error
    if docs and not any(doc.has_annotation("ENT_IOB") for doc in docs):
        raise UntaggedError(f"{path}: its documents have no entities in `ents`")
    records = []
    for row, doc in enumerate(docs):
        spans = [CharSpan(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents]
        words = [token for token in doc if token.text.strip()]
        offsets = [(word.idx, word.idx + len(word)) for word in words]
        spans += [CharSpan(*pair, None) for word, pair in zip(words, offsets, strict=True) if not word.ent_iob]
        starts = [sentence.start_char for sentence in doc.sents] if doc.has_annotation("SENT_START") else None
        records.append(SpanRecord(doc.text, spans, row, offsets, starts))
    return read_spans(records, Notes(str(path), has_lines=False), "DocBin", tag_column="ents")
