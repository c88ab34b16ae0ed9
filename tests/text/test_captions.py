import pytest
from hypothesis import given, strategies as st

from melbook.text import clean_caption


@pytest.mark.parametrize(
    ("caption", "plain", "albef"),
    [
        ("3.5 kg.", "3.5 kg", "35 kg"),
        ("A dog,a cat", "a dog a cat", "a doga cat"),
        ("<PERSON> isn't  well-known!\n", "person isn't well known", "person isnt well known"),
        ("1/2 of $5 at -3°, 50%", "1/2 of $5 at -3° 50%", "1 2 of $5 at 3° 50%"),
        ("नमस्ते।", "नमस्ते", "नमस्ते।"),
    ],
)
def test_both_styles(caption, plain, albef):
    assert (clean_caption(caption), clean_caption(caption, "albef")) == (plain, albef)


@given(st.text("aB3 .,-'/\n"), st.integers(1, 4), st.sampled_from(["plain", "albef"]))
def test_the_word_limit_keeps_the_first_words(text, limit, style):
    assert clean_caption(text, style, max_words=limit).split() == clean_caption(text, style).split()[:limit]
