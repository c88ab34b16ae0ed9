"""Kaldi's folders: `wav.scp`, with `text`, `utt2spk` and `segments` beside it."""

from collections.abc import Iterator
from pathlib import Path

from melbook.corpus.records import Reader, Row
from melbook.errors import MelbookError, counted, first_few


def keyed_lines(path: Path, read: Reader) -> dict[str, tuple[int, str]]:
    """Each key's line number and value."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(read(path).split("\n") if path.exists() else [], 1):
        if parts := line.split(maxsplit=1):
            if parts[0] in table:
                raise MelbookError(f"{path}, line {number}: {parts[0]} is already on line {table[parts[0]][0]}.")
            table[parts[0]] = number, "".join(parts[1:]).strip()
    return table


def read_kaldi(folder: Path, read: Reader, notes: list[str]) -> Iterator[Row]:
    recordings, texts, speakers, segments = (
        keyed_lines(folder / name, read) for name in ("wav.scp", "text", "utt2spk", "segments")
    )
    if piped := [key for key, (_, value) in recordings.items() if value.endswith("|")]:
        notes.append(
            f"{folder / 'wav.scp'} has {counted(len(piped), 'piped command')} ({first_few(piped, 3)}). Such a command "
            "is never run: its record has no path, and the command is in extras."
        )
    if unused := [key for key in texts if key not in (segments or recordings)]:
        notes.append(f"{folder / 'text'}: there is no recording for {first_few(unused)}.")
    for key, (number, value) in (segments or recordings).items():
        row: dict[str, str | None] = {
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
