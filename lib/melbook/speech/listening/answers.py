"""Read the files that listeners saved, find their test's key, and screen the listeners."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from melbook.errors import MelbookError, check_version, first_few
from melbook.files.places import list_files
from melbook.files.reading import read_json
from melbook.files.writing import PathLike
from melbook.speech.evaluate.systems import RECORDINGS, system_names
from melbook.speech.listening.key import ANCHOR, CHOICES, VERSION, ListeningTest, read_key, spare_key
from melbook.speech.listening.ratings import Listener, Ratings

_LEAST_GAP = 1.0  # points of MOS
_MOST_BYTES = 1 << 20
_FIELDS = {"test": str, "listener": str, "scripted": bool, "answered": str, "answers": list}
_ASK_AGAIN = "Ask its listener to save it again, or take it away."


@dataclass(frozen=True)
class _File:
    path: Path
    test: str
    listener: str
    scripted: bool
    answered: str
    answers: list[Any]


def _read_file(path: Path) -> _File:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise MelbookError(f"{path} is over 1 MB, so it is not a listener's answers. Give the files that they saved.")
    stored = read_json(path)
    if not isinstance(stored, dict) or "answers" not in stored:
        raise MelbookError(f"{path} is not a listener's answers. Keep those in a folder of their own, and give that.")
    check_version(path, stored.get("format_version"), VERSION)
    for name, kind in _FIELDS.items():
        if not isinstance(stored.get(name), kind) or (name == "test" and not re.fullmatch(r"\w{1,40}", stored[name])):
            raise MelbookError(f"{path} has no valid {name!r}. {_ASK_AGAIN}")
    return _File(path, **{name: stored[name] for name in _FIELDS})


def _find_key(files: Sequence[_File], key: PathLike | None) -> ListeningTest:
    by_test = defaultdict(list)
    for file in files:
        by_test[file.test].append(file.path)
    if key is None:
        name = max(by_test, key=lambda name: len(by_test[name]))
        if not (key := spare_key(name)).exists():
            raise MelbookError(
                f"{by_test[name][0]} answers the test {name}, whose key is not in this machine's cache. "
                "Set key to the run folder that wrote the page."
            )
    test = read_key(key)
    wanted = test.name
    if others := [f"{path} (test {name})" for name, paths in by_test.items() if name != wanted for path in paths]:
        raise MelbookError(
            f"These are answers to another test than {wanted}, of {first_few(test.systems)}: {first_few(others)}. "
            "Each page that is written is a test of its own. Give one test's answers at a time, with its own key."
        )
    return test


def _in_key_order(file: _File, test: ListeningTest) -> list[int]:
    given: dict[int, int] = {}
    for place, entry in enumerate(file.answers, 1):
        number, answer = (entry.get("question"), entry.get("answer")) if isinstance(entry, dict) else (None, None)
        if type(number) is not int or not 0 <= number < len(test.questions) or number in given:
            raise MelbookError(f"{file.path}, answer {place}: its question is unknown or repeated. {_ASK_AGAIN}")
        question = test.questions[number]
        if type(answer) is not int or answer not in CHOICES[question.part]:
            raise MelbookError(f"{file.path}, answer {place}: {answer!r:.40} is not one of its choices. {_ASK_AGAIN}")
        given[number] = question.sign * answer
    if len(given) < len(test.questions):
        raise MelbookError(f"{file.path} answers {len(given)} of the {len(test.questions)} questions. {_ASK_AGAIN}")
    return [given[number] for number in sorted(given)]


def _screened(file: _File, test: ListeningTest) -> Listener:
    """Only the hidden reference and the anchor decide, so that no opinion of a system can exclude a listener."""
    answers = _in_key_order(file, test)
    rated = [(each.system, answer) for each, answer in zip(test.questions, answers, strict=True) if each.part == "mos"]
    reference, anchor = (fmean(answer for system, answer in rated if system == name) for name in (RECORDINGS, ANCHOR))
    is_attentive = round(reference - anchor, 9) >= _LEAST_GAP
    left_out = None if is_attentive else "rated the recordings less than a point above the anchor"
    return Listener(file.listener, file.path, file.scripted, answers, reference, anchor, left_out)


def read_answers(
    answers: PathLike | Sequence[PathLike], key: PathLike | None = None, *, systems: Sequence[PathLike] = ()
) -> Ratings:
    """Read the files that listeners saved from a listening test, or the folders that hold them, and screen them.

    `key` is the folder in which the page was written. None finds the copy of the key that this machine keeps. Answers
    to any other test are refused, as is a test of other `systems` than these, if any are given.

    A listener is left out who rated the recordings less than a point above the anchor, and one who sent several files
    counts once. Answers that a script gave are never mixed with people's.
    """
    places = [Path(each) for each in ([answers] if isinstance(answers, str | os.PathLike) else answers)]
    paths = [path for each in places for path in (list_files(each, (".json", ".txt")) if each.is_dir() else [each])]
    if not paths:
        raise MelbookError(f"There is no .json or .txt file of answers in {first_few(places)}. Unpack any zip first.")
    files = [_read_file(path) for path in dict.fromkeys(paths)]
    test = _find_key(files, key)
    if systems and (names := system_names(systems)) != test.systems:
        raise MelbookError(
            f"{files[0].path} answers a test of {first_few(test.systems)}, but systems has {first_few(names)}. "
            "Give the answers to a test of these, or give no systems."
        )
    latest = {file.listener: file for file in sorted(files, key=lambda file: file.answered)}
    has_people = not all(file.scripted for file in files)
    listeners = []
    for file in files:
        listener = _screened(file, test)
        if latest[file.listener] is not file:
            listener = replace(listener, left_out=f"is the same listener as {latest[file.listener].path.name}")
        elif file.scripted and has_people:
            listener = replace(listener, left_out="is a script, and not a person")
        listeners.append(listener)
    return Ratings(test, listeners)
