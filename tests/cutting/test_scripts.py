from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook import MelbookError
from melbook.cutting.scripts import read_script, written_words
from melbook.cutting.subtitles import subtitle_lines


def words_of(name, content, language="en-us"):
    Path(name).write_text(content)
    return read_script([Path(name)], language, [])


def text_of(name, content, language="en-us"):
    return "".join(word.text for word in words_of(name, content, language)).strip()


def sounds(text, language="en-us"):
    return [each for word in written_words([(1, text)], language) for each in word.sounds]


def test_a_wrapped_script_keeps_its_spelling_and_knows_its_lines():
    words = words_of("a.md", "# The Café\n\nShe paid -- gladly -- for the lower-\ncase “impres-\nsions” ( twice ) .\n")
    assert (
        "".join(word.text for word in words)
        == "The Café She paid -- gladly -- for the lower-case “impressions” ( twice ) . "
    )
    assert [(word.text, word.line) for word in words if word.opens_block] == [("The ", 1), ("She ", 3)]
    assert (words[-1].text, words[-1].line) == ("( twice ) . ", 5)


def test_a_hyphen_that_stands_for_a_word_is_not_joined():
    assert text_of("a.txt", "Der Ein-\nund Ausgang.", "de") == "Der Ein- und Ausgang."


@pytest.mark.parametrize(
    ("written", "said", "language"),
    [
        ("Dr. Lee paid $3 million in 1455.", "doctor lee paid three million dollars in fourteen fifty five", "en-us"),
        ("Their knight—won.", "there night one", "en-us"),
        ("Es war 1989.", "es war neunzehnhundertneunundachtzig", "de"),
        ("Het zijn er 12.", "het zijn er twaalf", "nl"),
    ],
)
def test_what_is_written_and_what_is_said_have_the_same_sounds(written, said, language):
    assert sounds(written, language) == sounds(said, language) != sounds(f"{said} no", language)


def test_words_that_are_said_in_another_order_cannot_be_parted():
    assert [word.text for word in written_words([(1, "Pay $3 million now")], "en-us")] == [
        "Pay ",
        "$3 million ",
        "now ",
    ]


@given(st.lists(st.sampled_from([*"a. ,—-($5%“”é1:/", "Dr.", "May", "word", "St", "IV", " ", " "]), max_size=30))
def test_no_character_of_a_script_is_lost(parts):
    text = "Go " + "".join(parts)
    words = written_words([(1, text)], "en-us")
    assert "".join(word.text for word in words).split() == text.split() and all(word.sounds for word in words)


SRT = """1
00:00:01,000 --> 00:00:02,500
{\\an8}<i>- Good morning,</i>
- ANNA: said he (at last).

2
00:00:03,000 --> 00:00:04,000
[door slams]

3
00:00:05,000 --> 00:00:06,000
It was
1984
"""
VTT = """WEBVTT - a title

STYLE
::cue { color: red }

opening
00:01.000 --> 00:02.500 align:start
<v Anna>Good<00:01.500><c> morning,</c>

NOTE not for
reading

00:02.500 --> 00:04.000
Good morning,
said he&nbsp;(at last). ♪

the end
00:05.000 --> 00:06.000
&gt;&gt; It was 1984
"""


@pytest.mark.parametrize(("name", "content"), [("a.srt", SRT), ("a.vtt", VTT), ("saved_as.txt", SRT)])
def test_subtitles_give_only_what_is_said(name, content):
    required = "".join(word.text for word in words_of(name, content) if not word.optional)
    assert required == "Good morning, said he (at last). It was 1984 "
    last = words_of(name, content)[-1]
    assert content.split("\n")[last.line - 1].endswith("1984")


@given(
    st.lists(
        st.text("ab 12,.?é", min_size=1).map(lambda text: " ".join(text.split())).filter(bool), min_size=1, unique=True
    ),
    st.sampled_from(["\n", "\n\n", "\n \n\n"]),
)
def test_any_cues_come_back(cues, gap):
    content = gap.join(f"{n}\n00:00:{n:02d},000 --> 00:00:{n:02d},900\n{cue}" for n, cue in enumerate(cues, 1))
    assert [line for _, line in subtitle_lines(content)] == cues


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.srt", "Just words.", "no line of times"), ("a.txt", "?!", "has no words"), ("a.rtf", "{rtf}", "as .txt")],
)
def test_a_file_that_is_no_script_is_named(name, content, message):
    with pytest.raises(MelbookError, match=f"{name}.*{message}"):
        words_of(name, content)


def test_a_script_in_an_old_code_page_is_read_in_the_one_that_is_named():
    Path("a.txt").write_bytes("Łódź leży w Polsce.".encode("cp1250"))
    assert read_script([Path("a.txt")], "pl", [], "cp1250")[0].text == "Łódź "


def test_a_line_of_times_in_plain_text_does_not_make_it_subtitles():
    assert text_of("a.txt", "The plan.\n\n9:00 -> 10:30 Coffee\n\nThe end.").startswith("The plan. 9:00")
