import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook.text import Tokenizer, spell_out
from melbook.text.espeak import INLINE_IPA
from melbook.text.sentences import split_sentences

for_espeak = Tokenizer().words
PROSE = (Path(__file__).parents[2] / "data" / "sentences.txt").read_text("utf-8").splitlines()
FRAGMENTS = "St. Dr. Henry VIII Ⅸ I A US no. 5 30s 9/11 $5 kWh +44 (202) 555-0143 a@b.io close [[ ]] - , . ٣".split()  # noqa: SIM905
AWKWARD = st.lists(st.sampled_from([*FRAGMENTS, *" " * 12, "\n"]), max_size=20).map("".join) | st.text(max_size=40)


@given(AWKWARD)
def test_any_text_is_read_and_split(text):
    assert not re.search("[0-9]", spell_out(text) + INLINE_IPA.sub("", for_espeak(text)))
    assert "".join("".join(split_sentences(text, max_characters=12)).split()) == "".join(text.split())


@given(st.lists(st.sampled_from(PROSE), min_size=1, max_size=4), st.sampled_from([str, str.upper]))
def test_plain_prose_loses_no_letters(sentences, change_case):
    text = " ".join(sentences)
    assert spell_out(change_case(text).replace(" a ", "\na ")).lower() == text.lower()


def test_prose_changes_only_at_homographs():
    for sentence in PROSE:
        kept = INLINE_IPA.split(for_espeak(sentence))[::2]
        assert re.fullmatch(r"\w+(?: \w+)?".join(map(re.escape, kept)), sentence)


@given(AWKWARD, st.text("ˈaɪ 5.,IV$?\n", max_size=30).map("ə".__add__), AWKWARD)
def test_an_ipa_span_is_neither_changed_nor_cut(left, ipa, right):
    text = f"{left.replace('[', '')} [[{ipa}]] {right}"
    assert f"[[{ipa}]]" in for_espeak(text)
    assert any(" ".join(f"[[{ipa}]]".split()) in piece for piece in split_sentences(text, max_characters=8))


@pytest.mark.parametrize(
    "whole", ["https://example.com/a,b?c=1", "+44 20 7946 0123", "(202) 555-0143", "me@example.io"]
)
def test_an_address_or_a_phone_number_is_never_cut(whole):
    for limit in range(1, 40):
        assert any(whole in piece for piece in split_sentences(f"Please try {whole} today.", max_characters=limit))


def test_strange_characters_stay_to_be_reported():
    assert for_espeak("Pay $5 😀 привет!") == "Pay five dollars 😀 привет!"


def test_ipa_is_written_only_for_espeak_and_only_where_it_errs():
    assert for_espeak("Close the gate.") == "[[klˈoʊz]] the gate."
    assert for_espeak("We live here.") == "We live here."
    assert spell_out("Close the UN gate.") == "Close the U N gate."


def test_a_street_can_end_a_sentence_and_a_title_cannot():
    assert split_sentences("We met Dr. Lee on Vine St. Nobody saw St. Paul.") == [
        "We met Dr. Lee on Vine St.",
        "Nobody saw St. Paul.",
    ]


def test_cmudict_voices_get_the_same_words():
    assert (
        Tokenizer("cmudict").encode("Henry VIII's $5 bill").ids
        == Tokenizer("cmudict").encode("Henry the eighth's five dollar bill").ids
    )


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("I want the RED one, it is HOT, says the BBC.", "I want the red one, it is hot, says the BBC."),
        ("I want *that* one, **now**: 2*3.", "I want that one, now: two times three."),
        ("If a<b, c > d or <5, press <Enter>.", "If a less than b, c greater than d or less than five, press Enter."),
        ("Shh! Mmm-hmm. Try ssh.", "[[ʃʃ]]! [[əmhˈʌm]]. Try ssh."),
        ("W-what? Th-th-the T-shirt, on D-day.", "[[wə]] what? [[ðə]] [[ðə]] the T-shirt, on D-day."),
        ("20 m² hold 10⁶ at –5.", "twenty square meters hold ten to the power of six at minus five."),
        ("a nega-\ntive, one-\nsided, pre-\nand", "a negative, one-sided, pre- and"),
        ("dan\xad\ngerous emo\xadtion", "dangerous emotion"),
        ("See [[Old Notes]], [[plan|it]] and [[kat]].", "See Old Notes, it and [[kat]]."),
        ("$5m, 5 m, 5m long", "five million dollars, five meters, five meters long"),
        ("on 25/12 or 4/4/2020", "on December twenty fifth or April fourth, twenty twenty"),
    ],
)  # fmt: skip
def test_what_the_text_settles_is_read_without_a_note(written, read):
    tokens = Tokenizer().encode(written)
    assert (for_espeak(written), tokens.doubts, tokens.unspoken) == (read, (), ())


@pytest.mark.parametrize(
    ("written", "read", "named"),
    [
        ("It took 5m.", "It took five M.", "5m may be"),
        ("Come on 3/4.", "Come on three four.", "3/4 may begin"),
        ("3/4/2020", "three / four / twenty twenty", "3/4/2020 may begin"),
        ("It fell in 1879¹².", "It fell in eighteen seventy nine.", "¹² is taken for a footnote"),
        ("It was poor.¹⁴", "It was poor.", "¹⁴ is taken for a footnote"),
    ],
)
def test_what_the_text_does_not_settle_is_not_guessed(written, read, named):
    (doubt,) = Tokenizer().encode(written).doubts
    assert for_espeak(written) == read and doubt.startswith(named)


def test_reading_english_loads_no_other_front_end_or_language():
    code = "import sys, melbook.text as t; t.Tokenizer().encode('It is RED, 5 kg.'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    others = {f"melbook.text.{name}" for name in ("cmudict", "analogy", "mozilla", "languages", "blocks", "lexicon")}
    assert "melbook.text.english" in loaded and not others.intersection(loaded)
