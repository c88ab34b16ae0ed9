"""Which recordings are cut, and with what script."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import tone
from melbook import MelbookError, MelbookWarning
from melbook.cutting import cut, find_clips
from melbook.media import Audio, write_audio


@pytest.fixture
def cuts(monkeypatch, small_folder):
    asked = []

    def cut_recording(recording, text, **_):
        asked.append((recording, text))
        return SimpleNamespace(path=small_folder, summary=str, cautions=list)

    monkeypatch.setattr(cut, "cut_recording", cut_recording)
    write_audio("book/one.wav", Audio(tone(25), 16_000))
    return asked


def test_clips_with_their_texts_are_not_cut(small_folder, cuts):
    for source in (small_folder, small_folder / "metadata.csv"):
        clips = find_clips(source, language="nl")
        assert len(clips) == 12 and "nothing is cut" in clips.summary() and clips.language == "nl" and not cuts


@pytest.mark.parametrize(("recording", "script"), [("book/one.wav", "book/one.txt"), ("book", "book")])
def test_a_long_recording_is_cut_with_the_script_beside_it_or_with_none(recording, script, cuts):
    with pytest.warns(MelbookWarning, match="no script"):
        find_clips(recording)
    Path("book/one.txt").write_text("Chapter one.")
    with pytest.warns(MelbookWarning, match="script is taken from book"):
        find_clips(recording)
    find_clips(recording, "other.txt")
    assert cuts == [(Path(recording), text) for text in (None, Path(script), "other.txt")]


@pytest.mark.parametrize("name", ["one.srt", "script.txt"])
def test_a_folders_subtitles_or_lone_script_serve(name, cuts):
    Path("book", name).write_text("Chapter one.")
    with pytest.warns(MelbookWarning) as notes:
        find_clips("book")
    assert cuts == [(Path("book"), Path("book"))] and len(notes) == 1


def test_two_scripts_and_a_missing_recording_are_named(cuts):
    Path("book/one.txt").write_text("Chapter one.")
    shutil.copy("book/one.txt", "book/one.srt")
    with pytest.raises(MelbookError, match=r"one\.txt or one\.srt"):
        find_clips("book/one.wav")
    with pytest.raises(MelbookError, match=r"nothing at .*two\.wav"):
        find_clips("book/two.wav")
