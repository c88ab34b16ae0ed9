"""Play sound through the system's own player, which needs no library and knows the chosen device."""

import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from melbook.errors import MelbookError
from melbook.media.audio import Audio, write_audio

_WINSOUND = "import sys, winsound; winsound.PlaySound(sys.argv[1], winsound.SND_FILENAME | winsound.SND_NODEFAULT)"
_PLAYERS = {"darwin": [["afplay"]], "win32": [[sys.executable, "-I", "-c", _WINSOUND]]}
_LINUX_PLAYERS = [["paplay"], ["pw-play"], ["aplay", "-q"]]
_SPARE_SECONDS = 10  # with no device, a player may wait for one for ever
_REMEDY = "Give --out FILE.wav to write the sound to a file instead."


def _finish(process: subprocess.Popen[str], command: Sequence[str], seconds: float) -> None:
    try:
        said = process.communicate(timeout=seconds + _SPARE_SECONDS)[1].strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        said = "it does not answer"
    if process.returncode != 0:
        raise MelbookError(f"{Path(command[0]).name} cannot play the sound ({said or 'it failed'}). {_REMEDY}")


def play(sounds: Iterable[Audio], command: Sequence[str]) -> None:
    """Play `sounds` in turn, with the player that `find_player` chose. The next is made while one is heard."""
    with TemporaryDirectory() as folder:
        process, seconds = None, 0.0
        try:
            for index, sound in enumerate(sounds):
                write_audio(path := Path(folder, f"{index % 2}.wav"), sound)
                if process:
                    _finish(process, command, seconds)
                process = subprocess.Popen(
                    [*command, path], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
                )
                seconds = sound.seconds
            if process:
                _finish(process, command, seconds)
        finally:
            if process:
                with process:
                    process.kill()


def find_player() -> list[str]:
    """The command of the first player that can play a moment of silence."""
    installed = [command for command in _PLAYERS.get(sys.platform, _LINUX_PLAYERS) if shutil.which(command[0])]
    problem = f"No sound player was found: install pulseaudio-utils, pipewire-bin or alsa-utils. {_REMEDY}"
    for command in installed:
        try:
            play([Audio(np.zeros(160, np.float32), 16_000)], command)
            return command
        except MelbookError as error:
            problem = f"No sound device works here. {error}"
    raise MelbookError(problem)
