"""Corpora that are folders: Kaldi's, and media files with their text beside them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from melbook.corpus.records import Row
from melbook.errors import MelbookError, first_few
from melbook.files.places import list_files
from melbook.files.reading import read_text
from melbook.media.kinds import AUDIO_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES, kind_of

_TEXT_ENDINGS = (".normalized.txt", ".txt", ".lab", ".original.txt")
_NOT_A_TRANSCRIPT = re.compile(r"readme|licen[cs]e|copying|notes?$", re.I)


def _kaldi_table(path: Path) -> dict[str, tuple[int, str]]:
    """Each key's line number and value."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(read_text(path).split("\n") if path.exists() else [], 1):
        if parts := line.split(maxsplit=1):
            if parts[0] in table:
                raise MelbookError(f"{path}, line {number}: {parts[0]} is already on line {table[parts[0]][0]}.")
            table[parts[0]] = number, "".join(parts[1:]).strip()
    return table


def read_kaldi(folder: Path, notes: list[str]) -> Iterator[Row]:
    recordings, texts, speakers, segments = (
        _kaldi_table(folder / name) for name in ("wav.scp", "text", "utt2spk", "segments")
    )
    if piped := [key for key, (_, value) in recordings.items() if value.endswith("|")]:
        notes.append(
            f"{folder / 'wav.scp'}: {len(piped)} recordings are piped commands, which are never run "
            f"({first_few(piped, 3)}). Their records have no path; the command is in extras."
        )
    if unused := [key for key in texts if key not in (segments or recordings)]:
        notes.append(f"{folder / 'text'}: there is no recording for {first_few(unused)}.")
    for key, (number, value) in (segments or recordings).items():
        row: dict[str, Any] = {
            "id": key,
            "text": texts.get(key, (0, ""))[1],
            "speaker": speakers.get(key, (0, ""))[1],
        }
        place = f"{'segments' if segments else 'wav.scp'} line {number}"
        if segments:
            parts = value.split()
            if len(parts) not in (3, 4) or parts[0] not in recordings:
                raise MelbookError(f"{folder}, {place}: expected a recording from wav.scp, a start and an end.")
            row |= {"start": parts[1], "end": None if parts[2].startswith("-1") else parts[2]}
            value = recordings[parts[0]][1]
        yield place, row | ({"path": None, "command": value} if value.endswith("|") else {"path": value})


def read_loose_files(folder: Path, notes: list[str]) -> Iterator[Row]:
    """Sound, or where there is none, images and video. A text with no sound stands for a missing recording."""
    files = list_files(folder, AUDIO_SUFFIXES | IMAGE_SUFFIXES | VIDEO_SUFFIXES | {".txt", ".lab"})
    unclaimed = dict.fromkeys(path for path in files if not kind_of(path.name))
    texts = {str(path).lower(): path for path in unclaimed} | {str(path): path for path in unclaimed}

    def texts_beside(path: Path) -> list[Path]:
        names = (f"{stem}{ending}" for stem in (path.with_suffix(""), path) for ending in _TEXT_ENDINGS)
        return [found for name in names if (found := texts.get(name) or texts.get(name.lower()))]

    media = [path for path in files if kind_of(path.name)]
    has_sound = any(kind_of(path.name) == "audio" for path in media)
    if pictures := [path for path in media if has_sound and kind_of(path.name) == "image"]:
        notes.append(
            f"{folder} holds sound, so its images were passed over: {first_few(path.name for path in pictures)}."
        )
    for path in media:
        if has_sound and kind_of(path.name) == "image":
            continue
        beside = texts_beside(path)
        row: dict[str, Any] = {"path": path.relative_to(folder).as_posix(), "text": ""}
        try:
            text = read_text(beside[0]) if beside else ""
            # A transcript may be wrapped, but a picture's lines are its several captions.
            row["text"] = text.split("\n") if kind_of(path.name) == "image" else " ".join(text.split())
        except MelbookError as error:
            notes.append(str(error))
        for each in beside:
            unclaimed.pop(each, None)
        yield path.name, row
    for path in unclaimed:
        if has_sound and not _NOT_A_TRANSCRIPT.match(path.stem):
            lost = path.relative_to(folder).with_suffix(".wav").as_posix()
            yield path.name, {"path": lost, "text_file": path.name}
