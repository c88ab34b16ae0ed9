"""An exercise's check says how the answer fared, and lets the notebook go on."""

import json

import pytest
import torch

from melbook.plot import check_exercise


def unwritten():
    raise NotImplementedError


def explained():
    raise AssertionError("The mask should have 3 rows.")


def unexplained():
    raise AssertionError


def broken():
    return json.nothing


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (lambda: None, ["is right"]),
        (unwritten, ["not done yet"]),
        (explained, ["not right", "should have 3 rows"]),
        (unexplained, ["not right", "at: raise AssertionError"]),
        (broken, ["not right", "AttributeError", "at: return json.nothing"]),
    ],
)
def test_the_outcome_is_printed_and_nothing_else(check, words, capsys):
    assert check_exercise(check) is None  # or the notebook would show it
    printed = capsys.readouterr().out
    assert all(each in printed for each in words), printed


def test_the_stop_button_still_stops_it():
    def endless():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check_exercise(endless)


def check_third():
    torch.testing.assert_close(third(torch.ones(2)), torch.full((2,), 1 / 3), msg="Divide by three.")  # noqa: F821


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda values: values.double() / 3, "is right"),
        (lambda values: values.numpy().astype(float) / 3, "is right"),
        (lambda values: (values.numpy() / 3)[::-1], "is right"),
        (lambda values: values.double() / 2, "Divide by three"),
        (lambda values: None, "third gives None. Does it end with `return`?"),
    ],
)
def test_an_answer_is_judged_by_its_values(answer, words, monkeypatch, capsys):
    monkeypatch.setitem(globals(), "third", answer)
    check_exercise(check_third)
    assert words in capsys.readouterr().out and globals()["third"] is answer
