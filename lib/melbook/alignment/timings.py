"""The result of aligning a corpus, and the files that hold it."""

import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from melbook.corpus.records import Record
from melbook.corpus.speech_corpus import Rejected
from melbook.errors import MelbookError
from melbook.files.sources import source_name
from melbook.files.spreadsheets import write_csv
from melbook.files.writing import PathLike, write_json, write_text
from melbook.media.audio_reader import read_audio

FORMAT_VERSION = 1
_BLOCK_SECONDS = 600.0
Span = tuple[float, float, str]
"""Start and end in seconds, and a label."""


class Interval(NamedTuple):
    """A word or a phone. `start` and `end` are in seconds from the beginning of the recording's file."""

    start: float
    end: float
    label: str


@dataclass(frozen=True)
class TimedClip:
    """One record's words and phones, without the silences. `phone_words` has each phone's place in `words`."""

    record: Record
    words: tuple[Interval, ...]
    phones: tuple[Interval, ...]
    phone_words: tuple[int, ...]


def check_empty(out: PathLike) -> Path:
    """`out` as a path, if nothing in it could be overwritten."""
    folder = Path(out).expanduser()
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise MelbookError(f"{out} is not an empty folder. Name a new one, so that no corrected TextGrid is lost.")
    return folder


def _length(path: str, start: float) -> float:
    """Of a file that goes on past `start`. It is read in blocks, since it may last for hours."""
    while (seconds := read_audio(path, start=start, end=start + _BLOCK_SECONDS).seconds) > _BLOCK_SECONDS - 1:
        start += _BLOCK_SECONDS - 2
    return start + seconds


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""').replace("\0", "") + '"'


def _with_gaps(spans: Sequence[Span], seconds: float) -> list[Span]:
    """Praat wants a tier to cover the whole sound, so the silences are intervals too."""
    filled, now = [], 0.0
    for start, end, label in spans:
        if start > now:
            filled.append((now, start, ""))
        filled.append((start, end, label))
        now = end
    return [*filled, (now, seconds, "")] if now < seconds else filled


def textgrid(tiers: Mapping[str, Sequence[Span]], seconds: float) -> str:
    """Praat's TextGrid in its long text form, for a sound of this length. Each tier's spans are in order."""
    seconds = max([seconds, *(spans[-1][1] for spans in tiers.values() if spans)])
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {seconds}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, spans) in enumerate(tiers.items(), 1):
        intervals = _with_gaps(spans, seconds)
        tier = ['class = "IntervalTier"', f"name = {_quoted(name)}", "xmin = 0", f"xmax = {seconds}"]
        tier.append(f"intervals: size = {len(intervals)}")
        for place, (start, end, label) in enumerate(intervals, 1):
            tier += [
                f"intervals [{place}]:",
                f"    xmin = {start}",
                f"    xmax = {end}",
                f"    text = {_quoted(label)}",
            ]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in tier)]
    return "\n".join(lines) + "\n"


def _tiers(clips: Sequence[TimedClip]) -> dict[str, list[Span]]:
    """A pair for each speaker of a file, named as the Montreal Forced Aligner does. Clips that overlap get more."""
    tiers: dict[str, list[Span]] = defaultdict(list)
    has_speakers = len({clip.record.speaker for clip in clips}) > 1
    for clip in sorted(clips, key=lambda clip: clip.words[0].start):
        prefix = f"{clip.record.speaker} - " if has_speakers and clip.record.speaker else ""
        number, suffix = 1, ""
        while (taken := tiers[f"{prefix}words{suffix}"]) and taken[-1][1] > clip.words[0].start:
            number += 1
            suffix = f" {number}"
        tiers[f"{prefix}words{suffix}"] += clip.words
        tiers[f"{prefix}phones{suffix}"] += clip.phones
    return tiers


def _grid_names(paths: Sequence[str]) -> list[Path]:
    """Each file's place under the folder that holds them all. `a.wav` and `a.flac` keep their endings, to differ."""
    whole = [Path(os.path.abspath(source_name(path))) for path in paths]  # noqa: PTH100 (resolve would follow links)
    top = os.path.commonpath([path.parent for path in whole])
    names = [path.relative_to(top) for path in whole]
    while True:
        counts = Counter(str(name.with_suffix("")).casefold() for name in names)
        if len(counts) == len(names):
            return [name.with_suffix(".TextGrid") for name in names]
        seen: Counter[str] = Counter()
        for index, name in enumerate(names):
            if counts[str(name.with_suffix("")).casefold()] > 1:
                seen[key := str(name).casefold()] += 1
                names[index] = name.with_name(f"{name.name}{f'-{seen[key]}' if seen[key] > 1 else ''}.x")


def _times(interval: Interval) -> dict[str, float]:
    return {"start": interval.start, "end": interval.end, "duration": round(interval.end - interval.start, 6)}


@dataclass(frozen=True, repr=False)
class Alignment:
    """A corpus's timed clips, and those that were left out, with the reasons. `method` says how they were timed."""

    clips: tuple[TimedClip, ...]
    rejected: tuple[Rejected, ...]
    method: dict[str, Any]

    def __repr__(self) -> str:
        return f"Alignment({len(self.clips)} clips, {len(self.rejected)} left out)"

    def save(self, out: PathLike) -> Path:
        """Write a TextGrid for each recording, `words.csv`, `phones.csv` and `alignment.json`, in an empty folder."""
        folder = check_empty(out)
        try:
            self._write(folder)
        except BaseException:  # half a folder would be refused next time. All that is in it is from this call
            for path in folder.glob("*"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            raise
        return folder

    def _write(self, folder: Path) -> None:
        by_file: dict[str, list[TimedClip]] = defaultdict(list)
        for clip in self.clips:
            by_file[os.path.abspath(clip.record.paths[0])].append(clip)  # noqa: PTH100
        for grid, clips in zip(_grid_names(list(by_file)), by_file.values(), strict=True):
            seconds = _length(clips[0].record.paths[0], max(clip.record.start or 0.0 for clip in clips))
            write_text(folder / grid, textgrid(_tiers(clips), seconds))
        words, phones = [], []
        for clip in self.clips:
            name, path = source_name(clip.record.id), source_name(clip.record.paths[0])
            source = {"clip": name, "path": path, "speaker": clip.record.speaker}
            named = [source | {"word_number": place, "word": word.label} for place, word in enumerate(clip.words, 1)]
            words += [row | _times(word) for row, word in zip(named, clip.words, strict=True)]
            for phone, place in zip(clip.phones, clip.phone_words, strict=True):
                phones.append(named[place] | {"phone": phone.label} | _times(phone))
        write_csv(folder / "words.csv", words)
        write_csv(folder / "phones.csv", phones)
        left_out = [{"name": source_name(each.name), "reason": each.reason} for each in self.rejected]
        counts = {"clips": len(self.clips), "left_out": left_out}
        write_json(folder / "alignment.json", {"format_version": FORMAT_VERSION} | self.method | counts)
