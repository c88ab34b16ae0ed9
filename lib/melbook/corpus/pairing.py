"""Pair recordings with transcripts by name, across folders, and count a take once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from melbook.corpus.media_paths import name_key
from melbook.corpus.records import Record
from melbook.errors import counted, first_few

_MICROPHONE = re.compile(r"[ _.-]mic[ _-]?\d(?=[./_-]|$)|(?<=/)mic[ _-]?\d(?=[/_-])", re.I)


@dataclass(frozen=True)
class Transcript:
    """`file` is relative to the corpus. With no `text`, the text is all of that file."""

    file: Path
    name: str
    text: str | None = None
    speaker: str | None = None


def pair_by_name(recordings: Sequence[Path], transcripts: Sequence[Transcript]) -> dict[Path, list[Transcript]]:
    """For each recording, the nearest transcripts that have its name.

    Names such as `0.wav` recur for each speaker. So a folder of texts serves only the folders of sound whose paths are
    most like its own: `txt/ann` goes with `wav/ann`, and never with `wav/bob`. Nor does a folder of sound that has its
    own folder of texts fill a gap from a farther one.
    """

    @cache
    def words(folder: Path) -> set[str]:
        return {word for part in folder.parts for word in (part.lower(), *re.split(r"[\W_]+", part.lower()))}

    def nearness(one: Path, other: Path) -> tuple[bool, int, int]:
        in_place = sum(a == b for a, b in zip(reversed(one.parts), reversed(other.parts), strict=False))  # 1/2 or 2/1
        return one == other, len(words(one) & words(other)), in_place

    named: dict[str, set[Path]] = defaultdict(set)  # each name's folders of sound
    known = {name_key(each.name) for each in transcripts}
    keys = {path: name_key(path.stem) for path in recordings}
    keys = {path: key if key in known else _MICROPHONE.sub("", key) for path, key in keys.items()}
    for path, key in keys.items():
        named[key].add(path.parent)
    by_folder: dict[Path, list[Transcript]] = defaultdict(list)
    for each in transcripts:
        by_folder[each.file.parent].append(each)

    offers: dict[tuple[Path, str], list[Transcript]] = defaultdict(list)
    serving: dict[Path, dict[Path, tuple[bool, int, int]]] = defaultdict(dict)  # by folder of sound, then of texts
    for folder, group in by_folder.items():
        scores = {other: nearness(folder, other) for other in set().union(*(named[name_key(t.name)] for t in group))}
        best = max(scores.values(), default=None)
        nearest = {other for other, score in scores.items() if score == best}
        for other in nearest:
            serving[other][folder] = scores[other]
        for each in group:
            for other in nearest & named[name_key(each.name)]:
                offers[other, name_key(each.name)].append(each)

    pairs = {}
    for path, key in keys.items():
        scores = serving[path.parent]
        if offered := offers.get((path.parent, key)):
            best = max(scores.values())
            if own := [each for each in offered if scores[each.file.parent] == best]:
                pairs[path] = own
    return pairs


def take_of(path: str) -> str:
    """The same for `a_mic1.flac` and `a_mic2.flac`, or for `mic1/a.wav` and `mic2/a.wav`."""
    return _MICROPHONE.sub("", f"/{path}") if "mic" in path.lower() else f"/{path}"


def one_of_each_format(records: list[Record], name: object, notes: list[str]) -> list[Record]:
    """Without the files that differ from another, with the same text, only in their ending. A lossless one stays."""
    best: dict[object, Record] = {}
    for record in sorted(records, key=lambda each: not each.paths[0].lower().endswith((".wav", ".flac"))):
        is_clip = record.texts and record.media_type == "audio"
        best.setdefault((record.paths[0].rpartition(".")[0], record.texts) if is_clip else id(record), record)
    kept = set(map(id, best.values()))
    if copies := [each.id for each in records if id(each) not in kept]:
        notes.append(f"{name}: copies of a clip in another format were left out: {first_few(copies, 3)}.")
    return [each for each in records if id(each) in kept]


def one_of_each_take(records: list[Record], name: object, notes: list[str]) -> list[Record]:
    """Without the records that differ from an earlier one only in their microphone."""
    first: dict[object, Record] = {}
    kept: list[Record] = []
    copies: list[Record] = []
    for record in records:
        is_marked = record.texts and record.paths and take_of(record.paths[0]) != f"/{record.paths[0]}"
        key = is_marked and (take_of(record.paths[0]), record.texts, record.speaker, record.start, record.end)
        (copies if key and first.setdefault(key, record).paths != record.paths else kept).append(record)
    if copies:
        notes.append(
            f"{name}: left out {counted(len(copies), 'file')} in which another microphone has the same take: "
            f"{first_few((each.id for each in copies), 3)}."
        )
    return kept
