"""A shell script stands in for the system's player."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import cli, tiny_model, tone, wait_until
from melbook import MelbookError
from melbook.media import Audio, playback
from melbook.speech import Voice

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins have the names of Linux's players")
CAT, SLEEP = shutil.which("cat"), shutil.which("sleep")
KEEP = f'for file; do :; done; n=0; while [ -e heard$n.wav ]; do n=$((n+1)); done; {CAT} "$file" > heard$n.wav'


@pytest.fixture(autouse=True)
def only_stand_ins(in_empty_folder, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))


def install(name, script):
    Path(name).write_text(f"#!/bin/sh\n{script}\n")
    Path(name).chmod(0o755)


@pytest.mark.parametrize("source", [["Tea is hot. Wait."], ["--document", "a.txt"]])
def test_speak_plays_what_it_would_write_a_sentence_at_a_time(source):
    install("paplay", "exit 1")
    install("aplay", KEEP)
    Path("a.txt").write_text("Tea is hot. Wait.")
    Voice(tiny_model()).save("v.safetensors")
    assert cli("speak", "v.safetensors", *source) == cli("speak", "v.safetensors", *source, "--out", "a.wav") == 0
    silence, *sentences = (soundfile.read(path)[0] for path in sorted(Path().glob("heard*")))
    assert not silence.any() and len(sentences) == 2
    assert np.concatenate(sentences) == pytest.approx(soundfile.read("a.wav")[0], abs=1e-3)


def test_a_sentence_plays_while_the_next_is_made_and_ctrl_c_ends_it():
    def sounds():
        yield Audio(tone(), 16_000)
        wait_until(lambda: Path("pid").exists() and Path("pid").read_text(), 30)
        raise KeyboardInterrupt

    install("aplay", f"echo $$ > pid; exec {SLEEP} 60")
    with pytest.raises(KeyboardInterrupt):
        playback.play(sounds(), ["aplay"])
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


def test_no_player_and_no_device_each_get_a_remedy(capsys, monkeypatch):
    assert cli("speak", "bundled", "Hi.") == 2
    assert "alsa-utils. Give --out" in capsys.readouterr().err
    install("aplay", "echo no such card >&2; exit 1")
    with pytest.raises(MelbookError, match=r"No sound device.*no such card.*Give --out"):
        playback.find_player()
    install("aplay", f"exec {SLEEP} 60")
    monkeypatch.setattr(playback, "_SPARE_SECONDS", 0.1)
    with pytest.raises(MelbookError, match="does not answer"):
        playback.find_player()
