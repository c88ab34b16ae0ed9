import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook.text import Tokenizer, spell_out
from melbook.text.english import frozen_spell_out
from melbook.text.espeak import INLINE_IPA
from melbook.text.normaliser import for_espeak
from melbook.text.sentences import split_sentences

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


@given(AWKWARD, st.text("ˈaɪ 5.,IV$?\n", max_size=30), AWKWARD)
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


def test_stored_voices_keep_the_frozen_reading():
    assert frozen_spell_out("Henry VIII had a $5 bill.") == "Henry VIII had a five dollars bill."
    assert Tokenizer("cmudict").encode("a $5 bill").ids == Tokenizer().encode("a five dollars bill").ids
