"""The share of model-labelled sentences that are read rightly, in eight languages. Run this file for the table."""

import csv
import re
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from rapidfuzz.fuzz import ratio

from melbook.text import Tokenizer
from melbook.text.espeak import languages, phonemise
from melbook.text.languages import cldr, language_of
from melbook.text.sentences import split_sentences, stream_sentences

SENTENCES = Path(__file__).with_name("sentences_in_eight_languages.tsv")
TABLED = ["de", "nl", "fr", "es", "it", "pt", "pl", "ru"]


def read(text, language):
    """The words of each piece. Whole numbers that are left to eSpeak are given as in counting."""
    words = " / ".join(map(Tokenizer(language=language).words, split_sentences(text, language)))
    return re.sub(r"\d+", lambda digits: cldr.in_words(int(digits[0]), language_of(language).locale), words)


def is_read_rightly(language, sentence, reading):
    """A label has ` / ` where a new sentence starts, and `{this|that}` where readers differ."""

    def letters(text):
        text = text.lower().replace("ё", "е").replace("één", "een")
        return re.sub(r"[\s\xad,'’«»¿?!—-]|\.(?= /|$)", "", text)

    pattern = re.sub(r"[^{|}]+", lambda plain: re.escape(plain[0]), letters(reading))
    return re.fullmatch(pattern.replace("{", "(").replace("}", ")"), letters(read(sentence, language))) is not None


def rows():
    with SENTENCES.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]


def misses():
    wrong = defaultdict(list)
    for language, sentence, reading in rows():
        wrong[language[:2]] += [] if is_read_rightly(language, sentence, reading) else [read(sentence, language)]
    return wrong


def test_nine_in_ten_are_read_rightly_in_each_language():
    wrong = misses()
    assert len(rows()) == 25 * len(wrong) == 200
    assert all(len(each) <= 2 for each in wrong.values()), wrong


def test_the_measure_notices_a_wrong_form_a_stop_and_a_cut():
    assert is_read_rightly("de", "Am 3. Mai.", "Am {dritten|vierten} Mai.")
    assert not is_read_rightly("de", "Am 3. Mai.", "Am dritte Mai.")
    assert not is_read_rightly("de", "Ein xyz. und ein Hund.", "Ein xyz und ein Hund.")
    assert not is_read_rightly("de", "Er kam. Sie ging.", "Er kam Sie ging.")


def test_a_stream_is_cut_where_the_whole_text_is():
    texts = defaultdict(str)
    for language, sentence, _ in rows():
        texts[language] += f"{sentence} "
    for language, text in texts.items():
        assert list(stream_sentences(text, language)) == split_sentences(text, language)


@pytest.mark.parametrize(
    ("language", "sentence", "reading"),
    [
        ("de", "Er wurde 40. Er kam am 5. Das half.", "Er wurde vierzig. / Er kam am fünften. / Das half."),
        ("de", "–5 Grad, Ne-\nbel am Ein-\nund Ausgang.", "minus fünf Grad, Nebel am Ein und Ausgang."),
        ("de", "Es sind 10⁶ Stück.¹² „Nein.“ Gut.", "Es sind zehn hoch sechs Stück. / „Nein.“ / Gut."),
        ("fr", "« Tu viens ? » dit-il. Il fait −5.", "Tu viens, dit-il. / Il fait moins cinq."),
        ("de", "Er lief 2:05:30.", "Er lief zwei, fünf, dreißig."),
        ("nl", "Het is -2.5 graden.", "Het is min twee komma vijf graden."),
        ("es-419", "Son 1,250.5 km.", "Son mil doscientos cincuenta punto cinco kilómetros."),
        ("ru", "— Да! — сказал он. — Нет.", "Да, сказал он. / Нет."),
        ("uk", "Було -5 °C і 25 000 людей.", "Було мінус пʼять градусів Цельсія і двадцять пʼять тисяч людей."),
        ("tr", "Hava -3,5 derece.", "Hava eksi üç virgül beş derece."),
        ("el", "Τι κάνεις; Καλά.", "Τι κάνεις; / Καλά."),
    ],
)  # fmt: skip
def test_signs_stops_and_broken_words(language, sentence, reading):
    assert is_read_rightly(language, sentence, reading), read(sentence, language)


def test_a_common_word_in_capitals_is_a_word_and_an_initialism_is_not():
    assert Tokenizer(language="es").words("NO es MUY caro en la UE.") == "no es muy caro en la U E."


@pytest.mark.parametrize(
    ("language", "text", "unspoken"),
    [
        ("eu", "-5 gradu", "−"),
        ("tr", "a ± b", "±"),
        ("de", "a * b ^ c", "*^"),
        ("uk", "10² м", "²"),
        ("fr", "a + b", ""),
    ],
)
def test_a_sign_that_espeak_drops_or_says_in_english_is_reported(language, text, unspoken):
    assert Tokenizer.for_texts([text], language=language).encode(text).unspoken == tuple(unspoken)


def test_a_date_is_not_guessed_in_a_language_with_no_table():
    assert Tokenizer(language="tr").encode("3/4/2020").doubts[0].startswith("3/4/2020 is read as its numbers")


@pytest.mark.parametrize("language", TABLED)
def test_espeak_says_the_numbers_that_are_left_to_it(language):
    def sounds(text):
        return re.sub(r"[\Wˈˌː]", "", phonemise(text, language))

    for number in (2, 17, 21, 80, 365, 2024, 25_000, 3_000_000):
        spelled = cldr.in_words(number, language_of(language).locale).replace("\xad", "")
        assert ratio(sounds(Tokenizer(language=language).words(str(number))), sounds(spelled)) > 70, number


def test_the_cldr_has_numbers_for_each_language_that_is_said_to():
    codes = cldr.KNOWN.split()
    assert set(codes) <= {code.partition("-")[0] for code in languages()}
    assert not {cldr.in_words(-21, code) for code in codes} & {"-21", "minus twenty-one"}


SCRAPS = [
    *"0123456789.,:/-–+€%°ºª²½ ٣٫٬",
    ". ",
    " 000",
    "XIV",
    "I",
    "km",
    "h",
    "e",
    " Mio",
    "г.",
    "r.",
    "-й",
    "tel ",
    "1" * 20,
]


@given(
    st.lists(st.sampled_from(SCRAPS), max_size=14).map("".join),
    st.sampled_from([*TABLED, "uk", "eu"]),
)
def test_any_text_is_read_and_its_words_stay(text, language):
    words = Tokenizer(language=language).words(f"alfa {text} omega")
    assert words.startswith("alfa") and words.endswith("omega")
    assert "".join(split_sentences(text, language)).replace(" ", "") == text.replace(" ", "")


if __name__ == "__main__":
    for language, wrong in misses().items():
        print(f"| {language} | {25 - len(wrong)} of 25 |", *wrong, sep="\n    ")
