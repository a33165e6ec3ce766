"""A spaCy component that sets `doc.ents`. spaCy finds it through an entry point, under the name `hf_lstmcrf`."""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch

from ..messages import InputError


class SpacyComponent:
    """Tags each doc's text as `Tagger` does, and sets `doc.ents`, with each probability in `span._.score`.

    An entity that starts or ends inside one of spaCy's tokens is widened to whole tokens. Entities that an earlier
    component set are kept, and win over ours where they overlap.

    Args:
        name: The component's name in its pipeline.
        model: A tagger's folder or Hub id.
        recall_bias: As for `Tagger`.
        context: Whether to use document context.
        device: Where the model runs.

    Raises:
        InputError: If the model does not load, or has plain tags in place of entities.
    """

    def __init__(self, name: str, model: str, recall_bias: Any, context: bool, device: str) -> None:
        # spaCy imports this module for every pipeline, and one without the component should not wait for numba.
        from ..models.schemes import marks_spans, types_of
        from .tagger import Tagger

        self.name, self.tagger = name, Tagger.from_pretrained(model, device=device)
        if not marks_spans(self.tagger.labels):
            raise InputError(f"{model}: has plain tags, but doc.ents needs a model of entities")
        self.labels = tuple(sorted(types_of(self.tagger.labels)))
        self._options = {"recall_bias": recall_bias, "context": context}
        self.tagger("", **self._options)  # refuses a wrong bias now

    def __call__(self, doc: Doc) -> Doc:
        """Set the entities of one doc."""
        return _set_entities(doc, self.tagger(doc.text, **self._options))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Set the entities of many docs, a batch at a time."""
        for batch in minibatch(docs, batch_size):
            yield from map(_set_entities, batch, self.tagger([doc.text for doc in batch], **self._options))

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """Return the entity scores for `nlp.evaluate`."""
        return get_ner_prf(examples)


def _set_entities(doc: Doc, entities: list[dict[str, Any]]) -> Doc:
    if not Span.has_extension("score"):  # here, so that it also exists in the workers of `n_process`
        Span.set_extension("score", default=None)
    spans = list(doc.ents)
    taken = {index for span in spans for index in range(span.start, span.end)}
    # Two entities may share one of spaCy's tokens. The likelier one gets it.
    for entity in sorted(entities, key=lambda entity: -entity["score"]):
        span = doc.char_span(entity["start"], entity["end"], entity["entity_group"], alignment_mode="expand")
        if span is not None and taken.isdisjoint(tokens := range(span.start, span.end)):
            span._.score = entity["score"]
            spans.append(span)
            taken.update(tokens)
    doc.set_ents(spans, default="outside")
    return doc


@Language.factory(
    "hf_lstmcrf",
    default_config={"recall_bias": 0.0, "context": True, "device": "cpu"},
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_component(
    nlp: Language, name: str, model: str, recall_bias: float | dict[str, float], context: bool, device: str
) -> SpacyComponent:
    """Return the component for `nlp.add_pipe("hf_lstmcrf", config={"model": ...})`."""
    return SpacyComponent(name, model, recall_bias, context, device)
