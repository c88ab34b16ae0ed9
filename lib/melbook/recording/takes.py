"""A folder of takes, which is a corpus at every moment: `take_0001.wav`, with `take_0001.txt` beside it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import soundfile
from filelock import FileLock

from melbook.errors import MelbookError, WriteError, check_version, first_few
from melbook.files.reading import read_json, read_text
from melbook.files.writing import PathLike, atomic_path, write_json, write_text
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio
from melbook.recording.checks import check_take, has_words, why_unusable

VERSION = 1
# These are hidden, because a reader of corpora passes over hidden names.
MARKER, SET_ASIDE, LOCK = ".recording.json", ".set_aside", ".recording.lock"
_NAME = re.compile(r"take_([0-9]+)\.(wav|txt)")
_LOCK_PATIENCE = 30  # seconds


@dataclass(frozen=True)
class Take:
    """One saved reading of a prompt."""

    path: Path
    text: str
    seconds: float
    prompt: str = ""
    """The prompt that was read. `text` is the same, unless it has been corrected in the take's `.txt`."""

    def sound(self) -> Audio:
        """Read the take's audio."""
        return read_audio(self.path)

    def warnings(self) -> list[str]:
        """Return a sentence for each fault in the sound, such as clipping or noise, with its remedy."""
        return check_take(self.sound())


def _history(folder: Path) -> dict[str, Any]:
    """By the name of a take: its `prompt`, and the take that it `replaced`.

    A folder of other things is refused: a list there would hide the takes, and other sound would mix with them.
    """
    if (marker := folder / MARKER).exists():
        stored = read_json(marker)
        check_version(marker, stored.get("format_version") if isinstance(stored, dict) else None, VERSION)
        return dict(stored.get("takes", {}))
    if folder.exists() and not folder.is_dir():
        raise MelbookError(f"{folder} is a file. Set folder to a new or empty folder.")
    if others := sorted(path.name for path in folder.glob("[!.]*") if not _NAME.fullmatch(path.name)):
        raise MelbookError(f"{folder} holds other files ({first_few(others)}). Set folder to a new or empty one.")
    return {}


def _numbered(folder: Path) -> list[tuple[int, Path]]:
    return sorted((int(name[1]), path) for path in folder.glob("take_*") if (name := _NAME.fullmatch(path.name)))


@lru_cache(maxsize=10_000)
def _read_take(path: Path, changed: tuple[int, int]) -> Take:
    """The folder is listed again at each press of a key, so a take is opened only when its files have `changed`."""
    try:
        seconds = soundfile.info(path).duration
    except soundfile.LibsndfileError:
        raise MelbookError(f"{path} is damaged. Move it and its .txt out of the folder, and record it again.") from None
    return Take(path, " ".join(read_text(path.with_suffix(".txt")).split()), seconds)


def read_takes(folder: PathLike) -> list[Take]:
    """Return the takes that were recorded into `folder`, oldest first. A folder that does not exist yet has none."""
    folder = Path(folder).expanduser().absolute()
    history, takes = _history(folder), []
    for path in (path for _, path in _numbered(folder) if path.suffix == ".wav"):
        try:
            changed = path.stat().st_mtime_ns, path.with_suffix(".txt").stat().st_mtime_ns
        except FileNotFoundError:
            if path.exists():  # or else another kernel has just set it aside
                raise MelbookError(f"{path} has no .txt beside it. Write one, or move the take elsewhere.") from None
        else:
            take = _read_take(path, changed)
            takes.append(replace(take, prompt=history.get(path.name, {}).get("prompt", take.text)))
    return takes


def _write_pair(path: Path, text: str, audio: Audio) -> None:
    # Floats keep the browser's samples exactly, where `write_audio` would round them to 16 bits.
    with atomic_path(path) as partial:
        soundfile.write(partial, audio.samples.T, audio.sample_rate, "FLOAT", format="WAV")
    write_text(path.with_suffix(".txt"), text + "\n")


def _swap(new: Path | None, old: list[Path], folder: Path) -> None:
    """A text enters the corpus before its sound and leaves after it, so that no sound is ever there without one."""
    moves = [(path.with_suffix(ending), folder / SET_ASIDE) for path in old for ending in (".wav", ".txt")]
    moves += [(new.with_suffix(".txt"), folder), (new, folder)] if new else []
    for path, destination in moves:
        target = destination / path.name
        while target.exists():  # as when a take was copied back by hand
            target = target.with_stem(f"{target.stem}_again")
        path.rename(target)


@contextmanager
def _changing(folder: Path) -> Iterator[None]:
    _history(folder)
    try:
        (folder / SET_ASIDE).mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, timeout=_LOCK_PATIENCE):  # two kernels may share a folder
            yield
    except OSError as error:
        raise WriteError(f"Cannot change the takes in {folder}: {error.strerror or error}.") from error


def save_take(folder: Path, prompt: str, audio: Audio) -> Path:
    """Store a take under a new number, and set aside any earlier one of the same prompt. Nothing is overwritten.

    A take that is of no use, or that has no words where the earlier one has, is itself set aside. A slip of the finger
    thus never displaces a good one.
    """
    with _changing(folder):
        number = 1 + max((number for number, _ in _numbered(folder) + _numbered(folder / SET_ASIDE)), default=0)
        path, takes = folder / SET_ASIDE / f"take_{number:04d}.wav", read_takes(folder)
        earlier = [take for take in takes if prompt in (take.prompt, take.text)]
        history = {take.path.name: {"prompt": take.prompt} for take in takes} | _history(folder)
        history[path.name] = {"prompt": prompt, "replaced": earlier[-1].path.name if earlier else None}
        write_json(folder / MARKER, {"format_version": VERSION, "takes": history})
        _write_pair(path, prompt, audio)  # outside the corpus first, so a full disk leaves the corpus as it was
        if why_unusable(audio) or (any(has_words(take.sound()) for take in earlier) and not has_words(audio)):
            return path
        _swap(path, [take.path for take in earlier], folder)
    return folder / path.name


def undo_take(take: Take) -> None:
    """Set a take aside, and bring back the one that it replaced, if there was one."""
    folder = take.path.parent
    with _changing(folder):
        replaced = str(_history(folder).get(take.path.name, {}).get("replaced"))
        back = folder / SET_ASIDE / replaced
        _swap(back if _NAME.fullmatch(replaced) and back.is_file() else None, [take.path], folder)
