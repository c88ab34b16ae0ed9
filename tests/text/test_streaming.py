import pytest
from hypothesis import given, strategies as st

from helpers import ROOT
from melbook.text.sentences import LONGEST, split_sentences, stream_sentences

AWKWARD = [
    'Dr. Lee paid $3.50 on Jan. 5. "Is it?" she asked. We took plan B. Then J. Adams left Elm St. It rained...',
    "Do this:\n1. Mix it. Then wait.\n2. Bake it, and\n   let it cool.\n3. Eat\n\nThat is all",
    "- Eggs. Two of them\n- Milk\n- Tea",
    "Say [[ a. Ba ]] twice. See www.example.com/a.B or call 555.123.4567. Bye",
    "你好。再见！好",
    "It goes on, and on and on " * 40,
    "Short Lines\nOf Prose. They are not a list.",
]
SCRAPS = st.sampled_from(
    [*'.!?,"\n -', ". ", "\n\n", "Dr", "St", "The", "J", "cat", "1", "[[", "]]", "。", "word " * 30]
)


@pytest.mark.parametrize("text", AWKWARD)
def test_it_cuts_where_the_whole_text_would_be_cut(text):
    assert list(stream_sentences(text)) == split_sentences(text)


def test_it_cuts_ordinary_prose_where_the_whole_text_would_be_cut():
    text = " ".join((ROOT / "data/sentences.txt").read_text("utf-8").splitlines()[:150])
    assert list(stream_sentences([text])) == split_sentences(text)


@given(st.lists(SCRAPS, max_size=40))
def test_only_white_space_is_lost_wherever_the_text_breaks(pieces):
    sentences = list(stream_sentences(pieces))
    assert sentences == list(stream_sentences(["".join(pieces)]))
    assert "".join("".join(sentences).split()) == "".join("".join(pieces).split())


@pytest.mark.parametrize(
    ("known", "first"),
    [("Hi there. H", "Hi there."), ("Plan B. Then ", "Plan B."), ("A title\n\n", "A title"), ("好。再", "好。")],
)
def test_a_sentence_is_given_as_soon_as_it_is_certain(known, first):
    characters = iter(known + "rest of it.")
    assert (next(stream_sentences(characters)), "".join(characters)) == (first, "rest of it.")


@pytest.mark.parametrize("text", ["a" * 2000, "[[" + "a. B" * 500, "http://example.com/" + "a/" * 900])
def test_no_piece_is_too_long_to_speak(text):
    assert max(map(len, stream_sentences(text))) <= LONGEST
