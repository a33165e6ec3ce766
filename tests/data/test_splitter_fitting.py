import pickle
from random import Random

import pytest

from hf_lstmcrf import LstmCrfTokenizer
from hf_lstmcrf.data.splitter_fitting import fit_splitter, join_words, spaces_of

TEXT = "Ida's well-known and/or approx. 3-1 李明"


def split(splitter, text):
    return [word for word, _ in splitter.words(text)]


@pytest.mark.parametrize(
    ("data", "text", "words"),
    [
        ("it was", TEXT, "Ida 's well-known and/or approx . 3-1 李 明"),
        ("Bo's cat isn't Al's", TEXT, "Ida's well-known and/or approx . 3-1 李 明"),
        ("so - called long - term one - off", TEXT, "Ida 's well - known and/or approx . 3-1 李 明"),
        ("dash - dash - dash - well-off", TEXT, "Ida 's well-known and/or approx . 3-1 李 明"),
        ("approx. ten approx. two", TEXT, "Ida 's well-known and/or approx. 3-1 李 明"),
        ("李 明 去 北 京 2 0", TEXT, " ".join(TEXT.replace(" ", ""))),
        ("l' eau L' air d' or d' ici aujourd'hui", "L’Orvane d'Ida aujourd'hui", "L’ Orvane d' Ida aujourd'hui"),
        ("l ' eau l ' air d ' or", "l'Orvane", "l ' Orvane"),
        ("Van 'da Bor 'da gitti", "Vorna'da O'Neil", "Vorna 'da O'Neil"),
        ("dit -il fait -il grand-père", "vient-il Jean-Luc", "vient -il Jean-Luc"),
        ("am 3. Mai der 1. FC im 19. Jahr", "Der 2. FC 2.5", "Der 2. FC 2.5"),
    ],
)
def test_text_is_split_as_the_data_was(data, text, words):
    assert split(fit_splitter([data.split()]), text) == words.split()


@pytest.mark.parametrize(
    ("data", "text", "words"),
    [
        ("Ida|/|Bo", "Eva/orvane well-off", "Eva / orvane well-off"),
        ("6x|400m", "3x200m", "3x 200m"),
        ("Berlin|s Vorna|s Oslo|s", "Tessalys was", "Tessaly s was"),
        ("Berlin|s", "Berlins Tessalys", "Berlin s Tessalys"),
        ("서울|에 갔다", "부산은", "부 산 은"),
        ("Inc|.", "Inc. U.S. Ltd.", "Inc . U.S. Ltd."),
    ],
)
def test_cuts_inside_words_carry_over_to_words_like_them(data, text, words):
    runs = [run.split("|") for run in f"{data} and other words".split()]
    spaces = [index == len(run) - 1 for run in runs for index in range(len(run))]
    splitter = fit_splitter([[word for run in runs for word in run]], [spaces], are_words=False)
    assert split(splitter, text) == words.split()


@pytest.mark.parametrize(
    "vocabulary",
    [
        ["มะลิ", "ไป", "เมือง", "กับ", "เพื่อน", "ชอบ", "กิน", "ข้าว", "ที่", "บ้าน", " ", "25"],
        ["北京", "大学", "很", "大", "学生", "去", "了", "哈尔滨", "。", "さくら", "は"],
    ],
)
def test_the_words_of_a_script_without_spaces_are_learned_and_saved(vocabulary, tmp_path):
    random = Random(0)
    sentences = [[vocabulary[0], *random.sample(vocabulary, 6), vocabulary[1]] for _ in range(300)]
    LstmCrfTokenizer.from_words([], fit_splitter(sentences[:250])).save_pretrained(tmp_path)
    splitter = pickle.loads(pickle.dumps(LstmCrfTokenizer.from_pretrained(tmp_path).splitter))
    right = [split(splitter, "".join(words)) == words for words in sentences[250:]]
    assert sum(right) >= 45


@pytest.mark.parametrize(
    "text", ["Ida|'s| cat| (|big|)| ran|.", "l'|eau| est| là|,| dit| Bo", "李明|去|New| York|。", "ไป| |ABC|.|th"]
)
def test_words_are_joined_as_is_usual_in_their_script(text):
    words = [word.strip() or word for word in text.split("|")]
    assert join_words(words, spaces_of([words])[0])[0] == text.replace("|", "")
