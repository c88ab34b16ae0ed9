import random

import jiwer
import pytest
from hypothesis import given, strategies as st

from melbook import MelbookError
from melbook.text import Tokenizer, pronounce, spell_out
from melbook.text.analogy import Analogy
from melbook.text.cmudict import PHONEMES
from melbook.text.english.context import dictionary
from melbook.text.sentences import split_sentences
from melbook.text.typography import PHONE


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("1,234,567", "one million two hundred thirty four thousand five hundred sixty seven"),
        ("3.14 and .5", "three point one four and point five"),
        ("-7", "minus seven"),
        ("007", "zero zero seven"),
        ("in 1984.", "in nineteen eighty four."),
        ("the 1990s", "the nineteen nineties"),
        ("21st", "twenty first"),
        ("$3.50", "three dollars and fifty cents"),
        ("$1", "one dollar"),
        ("£0.01", "one penny"),
        ("$2.5 million", "two point five million dollars"),
        ("5€", "five euros"),
        ("at 3:05 pm", "at three oh five P.M."),
        ("7:00", "seven o'clock"),
        ("14:30", "fourteen thirty"),
        ("2½ cups", "two and one half cups"),
        ("50% & more", "fifty percent and more"),
        ("3.5 kg", "three point five kilograms"),
        ("10-12", "ten to twelve"),
        ("555-0123", "five five five, zero one two three"),
        ("2024-03-09", "March ninth, twenty twenty four"),
        ("Dr. Lee vs. Mrs. Kim, etc.", "doctor Lee versus missus Kim, et cetera."),
        ("St. Mary lives on Baker St. now", "saint Mary lives on Baker street now"),
        ("No. 5", "number five"),
        ("café", "cafe"),
        ("10² or 2³ or 10⁻³", "ten squared or two cubed or ten to the power of minus three"),
        ("20 m²", "twenty square meters"),
        ("250-1000", "two hundred fifty to one thousand"),
        ("9am-5pm", "nine A.M. to five P.M."),
        ("20%-30%, 1st-3rd", "twenty percent to thirty percent, first to third"),
        ("5 - 3 = 2", "five minus three equals two"),
        ("$5-10", "five to ten dollars"),
        ("$5-10 million", "five to ten million dollars"),
        ("-5°C-10°C", "minus five degrees celsius to ten degrees celsius"),
        ("555-1200", "five five five, one two zero zero"),
        ("1,000s", "one thousands"),
        ("Jan. 5, 2020", "January fifth, twenty twenty"),
        ("5 Feb", "fifth of February"),
        ("12/25/2024", "December twenty fifth, twenty twenty four"),
        ("25.12.2024", "December twenty fifth, twenty twenty four"),
        ("1 000 000", "one million"),
        ("1 ft, 6'2\"", "one foot, six foot two"),
        ("$20/hour at 5 m/s", "twenty dollars per hour at five meters per second"),
        ("Ave Maria", "Ave Maria"),
    ],
)
def test_spelling_out(written, spoken):
    assert spell_out(written) == spoken


@given(st.text("0123456789.,:-/$£% stpm'a", max_size=40) | st.text(max_size=40))
def test_any_text_is_spoken_or_reported(text):
    assert not any(char in "0123456789" for char in spell_out(text))
    tokens = Tokenizer("cmudict").encode(f"go {text}")
    assert len(tokens.ids) == len(tokens.symbols) and 0 not in tokens.ids


def test_a_capital_a_is_a_letter_only_in_the_middle_of_a_sentence():
    assert [
        Tokenizer("cmudict").encode(text).symbols.count("EY1") for text in ("Plan A.", "Plan A or B", "A plan")
    ] == [1, 1, 0]


def test_a_huge_number_is_read_as_digits():
    assert spell_out("1" * 5000).split() == ["one"] * 5000


def test_known_words_acronyms_and_possessives():
    assert pronounce("Voice") == ("V", "OY1", "S")
    assert pronounce("XQZ") == ("EH1", "K", "S", "K", "Y", "UW1", "Z", "IY1")
    assert pronounce("kettle's")[-2:] == ("L", "Z")


def test_analogy_recovers_most_phonemes_of_words_it_has_not_seen():
    known = dict(dictionary())
    words = random.Random(0).sample([word for word in known if word.isalpha() and len(word) > 4], 150)
    truth = [known.pop(word) for word in words]
    analogy = Analogy(known)
    guesses = [analogy.pronounce(word) for word in words]
    assert {phoneme for guess in guesses for phoneme in guess} <= set(PHONEMES)
    unstressed = str.maketrans("", "", "012")
    assert (
        jiwer.wer([t.translate(unstressed) for t in truth], [" ".join(g).translate(unstressed) for g in guesses]) < 0.15
    )


def test_pauses_merge_and_strange_characters_are_listed():
    tokens = Tokenizer("cmudict").encode('"Oh", 😀 no…  \u200b')
    assert tokens.symbols == ("<start>", "OW1", ",", "N", "OW1", ".", "<end>")
    assert tokens.unspoken == ("😀",)


@pytest.mark.parametrize(("text", "message"), [(" \n", "empty"), ("?!", "Nothing"), ("привет", "language set")])
def test_nothing_to_say_is_an_error(text, message):
    with pytest.raises(MelbookError, match=message):
        Tokenizer("cmudict").encode(text)


def test_character_mode_serves_other_scripts():
    tokenizer = Tokenizer.for_texts(["Привет, мир", "नमस्ते"], "characters")
    assert "".join(tokenizer.encode("МИР नमस्ते।").symbols) == "<start>мир नमस्ते.<end>"
    assert tokenizer.encode("мир z").unspoken == ("z",)


def test_sentences_do_not_end_at_titles_or_decimals():
    assert split_sentences("Dr. J. Lee paid 3.50. Why? Nobody knows.") == [
        "Dr. J. Lee paid 3.50.",
        "Why?",
        "Nobody knows.",
    ]


@given(st.text("aB1 .,?\n", max_size=300), st.integers(1, 60))
def test_splitting_loses_only_white_space(text, limit):
    pieces = split_sentences(text, max_characters=limit)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= limit or PHONE.search(piece) for piece in pieces)
