"""The text in a tagger's card: a made-up sentence that suits its language and types, and never one of its data."""

import re
from collections.abc import Sequence
from typing import Any

from ..models.schemes import marks_spans, types_of

# For each language, five of its most frequent words that tell it from the others, and a sentence with names.
_NAME_EXAMPLES = {
    "the of and to with": "Ida Lindqvist of Norvik Shipping flew to Riga on Monday.",
    "y el los las del": "Elena Quiroga, de Naviera Altamar, viajó el lunes a Valparaíso.",
    "le les et des est": "Claire Vasseur, de la société Norvik, est arrivée lundi à Marseille.",
    "der und das mit von": "Greta Lindner von der Norvik AG flog am Montag nach Hamburg.",
    "het een van op dat": "Sanne de Wit van Rederij Norvik vloog maandag naar Antwerpen.",
    "di il che della per": "Chiara Belloni della Norvik è arrivata lunedì a Genova.",
    "do da em uma os": "Inês Carvalho, da Norvik, viajou na segunda-feira para Lisboa.",
    "och att som är för": "Ida Lindqvist från Norvik Rederi flög till Göteborg i måndags.",
    "w z się nie na": "Anna Zielińska z firmy Norvik poleciała w poniedziałek do Gdańska.",
    "ve bir bu ile için": "Norvik şirketinden Elif Aydın pazartesi günü İzmir'e gitti.",
    "и в не что с": "Анна Соколова из компании «Норвик» прилетела в понедельник в Казань.",
    "في من على إلى أن": "سافرت ليلى حداد من شركة نورفيك إلى عمّان يوم الاثنين.",
    "के में की है को": "नॉर्विक कंपनी की मीरा शर्मा सोमवार को जयपुर पहुँचीं।",
    "の に は を た": "ノルビク社の佐藤花子は月曜日に札幌へ向かった。",
    "， 。 中 年 人": "林晓芸，现任远帆航运公司董事，周一抵达青岛。",
    "ที่ และ ใน ของ การ": "นางสาวมาลี ใจดี จากบริษัทนอร์วิก เดินทางไปเชียงใหม่เมื่อวันจันทร์",
}
_ENGLISH = next(iter(_NAME_EXAMPLES))
_NAME_TYPES = "per pers person name loc location gpe city country org organization organisation company corporation"
# English sentences for other types, each under the words that the types' names may have.
_DOMAIN_EXAMPLES = {
    "drug dose dosage disease chemical medication symptom": "She took 200 mg of ibuprofen daily for her migraine.",
    "actor director genre plot": "what 1998 comedy starring ida lindqvist is about a lost sailor",
    "cuisine restaurant dish price hours amenity": "find a cheap thai restaurant near the harbour that is open late",
    "product brand": "I swapped my old Nokia phone for a pair of Adidas trainers.",
}
_FREQUENT_WORDS, _MIN_MARKERS = 150, 3


def example_text(labels: Sequence[str], tokenizer: Any) -> str | None:
    """Return a sentence for a tagger with these labels and this tokenizer, or None if none is known to suit it."""
    if tokenizer is None:
        return None
    # A vocabulary opens with the training data's words, the most frequent first.
    frequent = set(tokenizer.convert_ids_to_tokens(list(range(min(len(tokenizer), _FREQUENT_WORDS)))))
    language = max(_NAME_EXAMPLES, key=lambda markers: len(frequent.intersection(markers.split())))
    if len(frequent.intersection(language.split())) < _MIN_MARKERS:
        return None
    if not marks_spans(labels):
        return _NAME_EXAMPLES[language]
    type_words = [set(re.findall("[a-z]+", name.lower())) for name in types_of(labels)]
    examples = {_NAME_TYPES: _NAME_EXAMPLES[language], **(_DOMAIN_EXAMPLES if language == _ENGLISH else {})}
    coverage = {text: sum(not words.isdisjoint(key.split()) for words in type_words) for key, text in examples.items()}
    return max(coverage, key=coverage.__getitem__) if any(coverage.values()) else None
