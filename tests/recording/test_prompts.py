"""Reading prompts, and ordering them."""

from itertools import pairwise
from pathlib import Path

import pytest

from melbook import MelbookError, MelbookWarning
from melbook.recording import order_prompts, read_prompts, sound_coverage
from melbook.text import Tokenizer

TWO = ["Café au lait, please.", "3. Oktober is a holiday."]


def prompts_of(text, name="prompts.txt", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_prompts(name)


@pytest.mark.filterwarnings("error")
def test_spacing_and_encoding_do_not_change_the_prompts():
    assert (
        prompts_of("\r\n  Cafe\u0301 au\u00a0lait,  please. \r\n\r\n3. Oktober is a holiday.", encoding="utf-16") == TWO
    )


@pytest.mark.parametrize("label", ["a01|", "0001\t", "12. ", "- "])
def test_labels_do_not_reach_the_transcripts(label):
    with pytest.warns(MelbookWarning, match="labels"):
        assert prompts_of("".join(f"{label}{text}\n" for text in TWO)) == TWO


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("Yes.\n\nNo.\nYes.", ["Yes.", "No."], r"repeat .*line 4"),
        ("Yes.\n***\nNo.", ["Yes.", "No."], r"no words .*line 2"),
        (f"A{'h' * 150}. O{'h' * 150}.", [f"A{'h' * 150}.", f"O{'h' * 150}."], r"cut into sentences \(line 1"),
        ("It was a dark and\nstormy night.", ["It was a dark and", "stormy night."], "line 1 seems to stop"),
    ],
    ids=["repeated", "wordless", "long", "wrapped"],
)
def test_what_is_changed_or_doubtful_is_noted(text, expected, note):
    with pytest.warns(MelbookWarning, match=note):
        assert prompts_of(text) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", " \n", "a.txt holds no prompts"),
        ("a.txt", "Yes.\nNo.\nIt is|it is", "a.txt, line 3: .* columns"),
        ("a.txt", "Yes.\n\x1b[32mNo.", "a.txt, line 2: .* control code"),
        ("a.csv", "id,text\n1,Yes.", "a.csv is not a .txt"),
        ("a.txt", "\n".join(f"Say {number}." for number in range(5001)), "limit is 5,000"),
    ],
    ids=["empty", "columns", "colours", "table", "many"],
)
def test_a_file_that_is_no_list_of_prompts_is_refused(name, text, message):
    with pytest.raises(MelbookError, match=message):
        prompts_of(text, name)


def test_the_bundled_prompts_are_only_for_english():
    assert len(read_prompts(language="en_GB")) > 700
    with pytest.raises(MelbookError, match=r"English, but language is 'nl'\. Set prompts"):
        read_prompts(language="nl")


def test_the_order_is_that_of_a_plain_greedy_search():
    texts = [" ".join(text.lower().split()[:3]).replace(",", "").replace("'", "") for text in read_prompts()[:40]]
    left, expected, heard, pairs = list(texts), [], set(), set()

    def worth(text):
        letters = text.replace(" ", "")
        return [len(new) / (len(letters) + 20) for new in (set(letters) - heard, set(pairwise(letters)) - pairs)]

    while left:
        expected.append(left.pop(left.index(max(left, key=worth))))
        heard |= set(expected[-1])
        pairs |= set(pairwise(expected[-1].replace(" ", "")))
    assert order_prompts(texts, Tokenizer.for_texts(texts, "characters")) == expected != texts


def test_coverage_counts_sounds_and_not_letters_or_pauses():
    texts = ["No!", "Know, know.", "Own."]
    assert sound_coverage(texts, Tokenizer("cmudict")) == [2, 2, 2]
    assert sound_coverage(texts, Tokenizer("cmudict"), pairs=True) == [1, 2, 2]


def test_prompts_that_cannot_be_spoken_are_named():
    with pytest.warns(MelbookWarning, match="left out: '😀'"):
        assert order_prompts(["😀", "Yes."], Tokenizer("cmudict")) == ["Yes."]
    with pytest.raises(MelbookError, match="Set language"):
        order_prompts(["😀"], Tokenizer("cmudict"))
