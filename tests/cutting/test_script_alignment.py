"""Matching and packing, on phrases that are typed rather than heard."""

from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook.cutting.phrases import Phrase, clip_span, pack
from melbook.cutting.script_alignment import MISREAD, REPEATED, UNSCRIPTED, follow_script, without_false_starts
from melbook.cutting.scripts import read_script, written_words
from melbook.files.places import bundled
from melbook.speech.evaluate.recogniser import Word

LINES = bundled("data/sentences.txt").read_text().splitlines()[:60]


def spoken(texts, seconds=None, pause=0.4):
    """The recogniser is sure of the words in capitals."""
    phrases, start = [], 1.0
    for text, length in zip(texts, seconds or [3.0] * len(texts), strict=True):
        words, room = (
            tuple(Word(word, start, start, 0.99 if word.isupper() else 0.6) for word in text.split()),
            (start - pause / 2, start + length + pause / 2),
        )
        phrases.append(Phrase(0, start, start + length, room, length, words, text=f"{text} "))
        start += length + pause
    return phrases


def follow(heard, lines):
    phrases, unread = follow_script(spoken(heard), written_words(list(enumerate(lines, 1)), "en-us"), "en-us")
    return [phrase.fault or phrase.text.strip() for phrase in phrases], [run[0].line for run in unread]


@given(st.lists(st.integers(0, 59), min_size=1, max_size=12))
def test_lines_are_found_in_any_order_and_the_last_take_is_kept(order):
    expected = [
        UNSCRIPTED if line >= 50 else REPEATED if line in order[place + 1 :] else LINES[line]
        for place, line in enumerate(order)
    ]
    found = follow([LINES[line].lower() for line in order], LINES[:50])[0]
    assert found == expected


def test_a_skip_and_a_false_start_cost_only_themselves():
    script = ["The kettle had begun to whistle.", "Nobody reads this line.", "Well,", "somebody knocked at the door."]
    heard = ["the kettle had be", "the kettle had begun to whistle", "well", "somebody knocked at the door"]
    assert follow(heard, script) == ([REPEATED, script[0], *script[2:]], [2])


@pytest.mark.parametrize(
    ("heard", "is_kept"),
    [
        ("in fourteen sixty five swainheim began printing wood cuts near rome", True),
        ("in fourteen sixty five sweynheim began printing woodcuts near to rome", False),
        ("in fourteen sixty five sweynheim began woodcuts near rome", False),
        ("in fourteen sixty five sweynheim stopped printing woodcuts near rome", False),
        ("in fourteen sixty five sweynheim begun printing WOOD CUTS near rome", True),
        ("in fourteen sixty five sweynheim BEGUN printing woodcuts near rome", False),
        ("and in fourteen sixty five sweynheim began printing woodcuts near rome", False),
    ],
)
def test_a_misheard_name_passes_and_a_readers_slip_does_not(heard, is_kept):
    line = "In 1465 Sweynheim began printing woodcuts near Rome."
    assert follow([heard], [line])[0] == [line if is_kept else MISREAD]


def test_a_refrain_is_not_a_repeat_and_a_bad_retake_does_not_replace_a_good_one():
    script = [LINES[0], LINES[1], LINES[0], LINES[2]]
    assert follow([*script, LINES[2].replace(" old ", " ")], script) == ([*script, MISREAD], [])


def test_with_no_script_a_false_start_is_left_out_and_a_like_sentence_is_not():
    heard = [
        "She went to the mar",
        "She went to the market.",
        "She went to the market hall.",
        "He was old.",
        "He was very kind.",
    ]
    faults = [phrase.fault for phrase in without_false_starts(spoken(heard), "en-us")]
    assert faults == [REPEATED, REPEATED, None, None, None]


def test_clips_end_at_sentences_then_commas_and_a_short_one_joins_its_neighbour():
    texts = ["One,", "two.", "Yes.", "Long", "and long,", "and", "longer."]
    assert pack(spoken(texts, [3, 3, 0.5, 4, 4, 4, 4])) in (
        [range(0, 3), range(3, 5), range(5, 7)],
        [range(0, 2), range(2, 5), range(5, 7)],
    )


@given(st.lists(st.floats(0.2, 17), min_size=1, max_size=15), st.floats(0.12, 2))
def test_clips_are_of_2_to_15_seconds_and_never_overlap(seconds, pause):
    phrases = spoken(["word,"] * len(seconds), seconds, pause)
    clips = pack(phrases)
    spans = [clip_span(phrases[clip.start : clip.stop]) for clip in clips]
    times = [time for span in spans for time in span]
    assert all(2 <= end - start <= 15 for start, end in spans) and times == pytest.approx(sorted(times), abs=0.0011)
    assert {index for index, length in enumerate(seconds) if 2 <= length <= 14.5} <= {i for clip in clips for i in clip}


def test_whispers_certainty_is_no_proof_of_a_slip():
    script = written_words([(1, "Then he went home to bed.")], "en-us")
    strict, lenient = (follow_script(spoken(["then SHE went home to bed"]), script, "en-us", x)[0][0] for x in (0, 1))
    assert strict.fault == MISREAD and lenient.fault is None and lenient.doubt > 0.9


def test_a_long_word_is_not_cut_at_a_pause_inside_it():
    script = written_words([(1, "Knus en gezellig in de loungeset.")], "nl")
    phrases = follow_script(spoken(["Knus en gezellig in de lounge", "zet."], pause=0.14), script, "nl")[0]
    assert all(phrase.fault for phrase in phrases)


def cues(*lines):
    return "".join(f"{n}\n00:00:{n:02d},000 --> 00:00:{n:02d},900\n{line}\n\n" for n, line in enumerate(lines, 1))


def texts_cut(name, content, said):
    Path(name).write_text(content)
    heard = [text.lower() for text in said]
    phrases, unread = follow_script(spoken(heard), read_script([Path(name)], "en-us", []), "en-us")
    return [phrase.fault or phrase.text.strip() for phrase in phrases] + unread


SAID = ["The kettle had begun to whistle,", "and somebody knocked at the door.", "Nobody went to open it."]
WRAPPED = ["The kettle had begun", "to whistle, and somebody", "knocked at the door. Nobody", "went to open it."]


@pytest.mark.parametrize(
    "form", ["Ann Reader: {}", "0:04\n{}", "[00:01:04] {}", "00:04 Ann: {}", "Speaker 1  0:04\n{}", "{} [laughs]"]
)
def test_labels_and_times_that_are_not_said_are_no_part_of_a_clip(form):
    lines = [form.format(line) for line in WRAPPED]
    assert texts_cut("a.txt", "\n".join(lines), SAID) == texts_cut("a.srt", cues(*lines), SAID) == SAID


def test_the_sound_decides_on_repeats_brackets_and_labels():
    lines = ["He knocked.", "Nevermore.", "Nevermore.", "It was late", "(and nobody knew it)", "NASA: a history."]
    assert texts_cut("a.srt", cues(*lines), lines) == lines
    fewer = ["He knocked.", "Nevermore.", "It was late", "a history."]
    assert texts_cut("a.srt", cues(*lines), fewer) == fewer
