"""The checks of a take, the folder of takes, and the kernel's answers to the page."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from tornado.websocket import _default_max_message_size

from helpers import ROOT
from melbook import MelbookError
from melbook.corpus import demo_corpus, read_manifest
from melbook.media import Audio, read_audio
from melbook.recording import read_takes, show_recorder
from melbook.recording.checks import MAX_RATE, MAX_SECONDS, check_take
from melbook.recording.recorder import Recorder
from melbook.recording.takes import save_take

RATE = 16_000
FOLDER = Path("takes")


@pytest.fixture(scope="module")
def speech():
    samples = read_audio(min((demo_corpus() / "wavs").iterdir())).mono(RATE)
    return np.pad(samples / np.abs(samples).max() / 2, RATE // 2)


def in_a_room(samples, noise=1e-4):
    return (samples + np.random.default_rng(0).normal(0, noise, len(samples))).astype(np.float32)


def with_gap(samples):
    loudest = np.abs(samples).argmax()
    return np.insert(samples, loudest, np.zeros(RATE // 100))


FAULTS = {
    "none": (in_a_room, []),
    "offset": (lambda speech: in_a_room(speech) + 0.1, []),
    "full scale": (lambda speech: in_a_room(4 * speech).clip(-1, 1), ["Clipping"]),
    "clipped, then lowered": (lambda speech: in_a_room(4 * speech).clip(-1, 1) / 3, ["Clipping"]),
    "faint": (lambda speech: in_a_room(speech) / 30, ["Quiet"]),
    "hiss": (lambda speech: in_a_room(speech, 0.02), ["Noise"]),
    "hiss after zeros": (lambda speech: np.pad(in_a_room(speech, 0.02), (RATE, 0)), ["Noise"]),
    "muted": (lambda speech: 0 * speech, ["Silence"]),
    "pause": (lambda speech: in_a_room(np.concatenate([speech, np.zeros(2 * RATE), speech])), ["Silence"]),
    "stopped early": (lambda speech: in_a_room(speech[: np.flatnonzero(speech > 0.1)[-1]]), ["Cut off"]),
    "dropout": (lambda speech: with_gap(in_a_room(speech)), ["Gap"]),
    "a knock": (
        lambda speech: in_a_room(np.pad(np.hanning(800) * np.cos(np.arange(800) / 9) / 2, RATE)),
        ["No words", "Quiet", "Noise"],
    ),
    "slip": (lambda speech: speech[:100], ["Too short"]),
    "limit": (lambda speech: in_a_room(np.pad(speech, (0, MAX_SECONDS * RATE))), ["Too long"]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_gets_its_own_warning(name, speech):
    spoil, expected = FAULTS[name]
    assert [warning.partition(":")[0] for warning in check_take(Audio(spoil(speech), RATE))] == expected


def test_the_longest_take_fits_in_one_message():
    assert _default_max_message_size > 4 * MAX_SECONDS * MAX_RATE + 10_000


def hiss(seed):
    return np.random.default_rng(seed).normal(0, 0.1, RATE // 2).astype(np.float32)


def save(text, seed=0):
    return save_take(FOLDER, text, Audio(hiss(seed), RATE))


def corpus():
    return [(Path(record.paths[0]).name, *record.texts) for record in read_manifest(FOLDER)]


def all_sounds():
    return sorted(soundfile.read(path, dtype="float32")[0].tobytes() for path in FOLDER.rglob("*.wav"))


@pytest.mark.filterwarnings("error")
def test_a_redone_take_leaves_the_corpus_and_is_kept_exactly():
    for seed, text in enumerate(["Één | twee.", "No.", "Één | twee."]):
        save(text, seed)
    assert corpus() == [("take_0002.wav", "No."), ("take_0003.wav", "Één | twee.")]
    assert all_sounds() == sorted(hiss(seed).tobytes() for seed in range(3))
    assert (FOLDER / ".set_aside/take_0001.txt").read_text("utf-8") == "Één | twee.\n"


def test_a_take_that_was_copied_back_overwrites_nothing():
    save("Yes.", 0), save("Yes.", 1)
    for path in FOLDER.glob(".set_aside/*"):
        shutil.copy(path, FOLDER)
    save("Yes.", 2)
    assert corpus() == [("take_0003.wav", "Yes.")] and len(all_sounds()) == 4


def test_writers_at_the_same_time_lose_nothing():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, ["Yes.", "No."] * 3, range(6)))
    assert sorted(text for _, text in corpus()) == ["No.", "Yes."]
    assert all_sounds() == sorted(hiss(seed).tobytes() for seed in range(6))


def test_a_folder_of_version_1_is_carried_on_and_a_newer_one_is_refused():
    shutil.copytree(ROOT / "tests/stored/takes-1", FOLDER)
    assert [(take.text, take.seconds) for take in read_takes(FOLDER)] == [("Yes.", 0.3)]
    assert save("No.").name == "take_0003.wav"
    (FOLDER / ".recording.json").write_text('{"format_version": 2}')
    with pytest.raises(MelbookError, match="Upgrade melbook"):
        save("No.")


def test_changes_by_hand_are_seen_or_explained():
    path = save("Yes.")
    assert read_takes(FOLDER)[0].text == "Yes."
    path.with_suffix(".txt").write_text("Yes, yes.")
    assert read_takes(FOLDER)[0].text == "Yes, yes."
    path.write_bytes(b"RIFF")
    with pytest.raises(MelbookError, match=r"take_0001\.wav is damaged"):
        read_takes(FOLDER)
    path.with_suffix(".txt").unlink()
    with pytest.raises(MelbookError, match=r"take_0001\.wav has no \.txt"):
        read_takes(FOLDER)


def test_without_a_browser_it_says_so_and_writes_nothing(capsys):
    show_recorder(FOLDER, ["Yes."])
    assert "needs JupyterLab" in capsys.readouterr().out and not FOLDER.exists()


def test_a_wrong_folder_or_no_prompts_are_refused_at_once():
    Path("metadata.csv").touch()
    for folder, prompts, message in [
        (".", ["Yes."], r"other files \(metadata\.csv\)"),
        ("metadata.csv", ["Yes."], "is a file"),
        (FOLDER, "Yes.", "list of sentences"),
        (FOLDER, [], "list of sentences"),
    ]:
        with pytest.raises(MelbookError, match=message):
            show_recorder(folder, prompts)


def ask(action, index=0, samples=None):
    """The answer of a new widget, as after a restart of the kernel."""
    recorder, sent = Recorder(FOLDER, ["One.", "Two.", "Three."]), []
    recorder.send = lambda answer, buffers: sent.append(answer | {"buffers": buffers})
    buffers = [] if samples is None else [memoryview(samples.tobytes())]
    recorder._handle_custom_msg({"id": "a", "action": action, "index": index, "rate": RATE}, buffers)
    return sent[0]


def test_it_carries_on_after_the_newest_take_and_comes_back_to_skipped_prompts():
    places = [ask("resume")["text"]]
    for index in (1, 2, 0):
        ask("save", index, hiss(index))
        places.append(ask("resume")["text"])
    assert places == ["One.", "Three.", "One.", "One."]
    assert (ask("show")["recorded"], ask("show")["minutes"]) == (3, 1.5 / 60)
    assert ask("play", 2)["buffers"] == [hiss(2).tobytes()]
    assert "from 1 to 3" in ask("show", -1)["error"]


def test_a_silent_take_is_kept_but_displaces_nothing():
    ask("save", 0, hiss(0))
    assert ask("save", 0, 0 * hiss(0))["unusable"].startswith("Silence")
    assert corpus() == [("take_0001.wav", "One.")] and len(all_sounds()) == 2


def test_a_take_with_no_words_never_replaces_one_that_has_them(speech):
    ask("save", 0, in_a_room(speech))
    assert ask("save", 0, hiss(0))["unusable"].startswith("No words")
    assert corpus() == [("take_0001.wav", "One.")]


def test_undo_goes_back_through_the_takes_and_loses_none():
    for samples in (hiss(0), 0 * hiss(0), hiss(1)):
        ask("save", 0, samples)
    assert ask("undo")["take"]["name"] == "take_0001.wav" and corpus() == [("take_0001.wav", "One.")]
    assert ask("undo")["take"] is None and "no take" in ask("undo")["error"] and len(all_sounds()) == 3


def test_a_take_whose_text_was_corrected_stays_with_its_prompt():
    ask("save", 0, hiss(0))
    (FOLDER / "take_0001.txt").write_text("Won.")
    assert ask("show")["take"]["name"] == "take_0001.wav" and ask("resume")["text"] == "Two."
    ask("save", 0, hiss(1))
    assert corpus() == [("take_0002.wav", "One.")]
    ask("undo")
    assert corpus() == [("take_0001.wav", "Won.")]


def test_a_full_disk_is_told_to_the_page_and_leaves_the_corpus_alone(monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    ask("save", 0, hiss(0))
    monkeypatch.setattr(soundfile, "write", fail)
    assert "disk is full" in ask("save", 0, hiss(1))["error"]
    assert corpus() == [("take_0001.wav", "One.")]
