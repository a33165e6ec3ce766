import pytest

from hf_lstmcrf import InputError, Tagger

spacy = pytest.importorskip("spacy")

TEXTS = ["Ada Okafor flew to Riga.", "", "  ", "We  flew to\nOslo. It rained."]


def entities_of(doc):
    return [(span.start_char, span.end_char, span.label_, span._.score) for span in doc.ents]


@pytest.fixture
def nlp(trained_folder):
    nlp = spacy.blank("en")
    nlp.add_pipe("hf_lstmcrf", config={"model": str(trained_folder)})  # nothing has imported the factory
    return nlp


def test_docs_get_the_taggers_entities_and_scores(nlp, trained_folder, tmp_path):
    keys = ("start", "end", "entity_group", "score")
    expected = [
        [tuple(map(entity.get, keys)) for entity in found] for found in Tagger.from_pretrained(trained_folder)(TEXTS)
    ]
    assert len(expected[0]) == 2
    nlp.to_disk(tmp_path)
    for docs in (map(nlp, TEXTS), nlp.pipe(TEXTS, batch_size=3), spacy.load(tmp_path).pipe(TEXTS)):
        assert list(map(entities_of, docs)) == expected


def test_evaluate_scores_the_entities(nlp):
    example = spacy.training.Example.from_dict(nlp.make_doc(TEXTS[0]), {"entities": [(19, 23, "LOC")]})
    assert nlp.evaluate([example])["ents_p"] == 0.5


def test_earlier_entities_are_kept(nlp):
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "SURNAME", "pattern": "Okafor"}])
    assert [(span.text, span.label_) for span in nlp(TEXTS[0]).ents] == [("Okafor", "SURNAME"), ("Riga", "LOC")]


def test_an_entity_inside_a_token_takes_the_whole_token(nlp):
    doc = nlp(spacy.tokens.Doc(nlp.vocab, ["We", "flew", "to", "Riga."]))
    assert [span.text for span in doc.ents] == ["Riga."]


def test_a_wrong_setting_is_refused_at_once(trained_folder):
    with pytest.raises(InputError, match="no type 'CITY'"):
        spacy.blank("en").add_pipe("hf_lstmcrf", config={"model": str(trained_folder), "recall_bias": {"CITY": 1.0}})
