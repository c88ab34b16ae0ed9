"""Corpora that are folders of media, with their texts beside them or elsewhere in the folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from melbook.corpus.kaldi import keyed_lines
from melbook.corpus.pairing import Transcript, pair_by_name, take_of
from melbook.corpus.records import Reader, Row
from melbook.errors import MelbookError, first_few
from melbook.files.places import list_files
from melbook.media.kinds import AUDIO_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES, kind_of

_TEXT_ENDINGS = (".normalized.txt", ".txt", ".lab", ".original.txt")  # the preferred first
_LIST_SUFFIXES = {".txt", ".csv", ".tsv", ".jsonl", ".list", ".xlsx"}
_NOT_A_TRANSCRIPT = re.compile(r"readme|licen[cs]e|copying|notes?$", re.I)
_USUAL_LISTS = (
    "wav.scp", "metadata.csv", "metadata.tsv", "metadata.txt", "metadata.jsonl", "metadata.json",
    "manifest.jsonl", "manifest.json", "manifest.csv", "manifest.tsv", "validated.tsv", "train.tsv",
)  # fmt: skip
_TOOLS_LISTS = {"coqui": "metadata_train.csv", "mimic": "*-metadata.txt", "sovits": "*.list"}
_RESULTS = ("run.json", "cutting.json", "voice.safetensors")


def given_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """As `list_files`, but not those in a run folder that lies inside: its sounds are melbook's own."""
    is_result = cache(lambda inner: any((folder / inner / name).exists() for name in _RESULTS))
    files = list_files(folder, suffixes)
    return [each for each in files if not any(map(is_result, each.relative_to(folder).parents[:-1]))]


def _ending(path: Path) -> str:
    return max((ending for ending in _TEXT_ENDINGS if path.name.lower().endswith(ending)), key=len, default="")


def _librispeech(folder: Path, file: Path, read: Reader) -> Iterator[Transcript]:
    for name, (_, text) in keyed_lines(folder / file, read).items():
        yield Transcript(file, name, text, name.partition("-")[0])


def festvox_voice(prompts: Path) -> Path:
    """The folder that a `txt.done.data` describes."""
    folder = prompts.absolute().parent
    return folder.parent if folder.name.lower() == "etc" else folder


def _arctic(folder: Path, file: Path, read: Reader) -> Iterator[Transcript]:
    voice = festvox_voice((folder / file).resolve()).name
    for number, line in enumerate(read(folder / file).split("\n"), 1):
        if found := re.fullmatch(r'\s*\(\s*([^\s"]+)\s*"(.*)"\s*\)\s*', line):
            yield Transcript(file, found[1], re.sub(r'\\(["\\])', r"\1", found[2]), voice)
        elif line.strip():
            raise MelbookError(f'{folder / file}, line {number}: write it as ( name "The text." ).')


def _vctk(folder: Path, file: Path, read: Reader) -> Iterator[Transcript]:
    yield Transcript(file, file.stem, speaker=file.parent.name)


def _whole_file(folder: Path, file: Path, read: Reader) -> Iterator[Transcript]:
    name = file.name[: -len(_ending(file))]
    yield Transcript(file, Path(name).stem if kind_of(name) else name)


@dataclass(frozen=True)
class FolderLayout:
    """`pattern` finds the files that hold the layout's transcripts, such as `example`."""

    pattern: str
    example: str
    transcripts: Callable[[Path, Path, Reader], Iterator[Transcript]]

    def holds(self, path: Path) -> bool:
        return re.search(self.pattern, path.as_posix(), re.I) is not None


FOLDER_LAYOUTS = {
    "librispeech": FolderLayout(r"\w-\w+\.trans\.txt$", "19-198.trans.txt", _librispeech),
    "arctic": FolderLayout(r"(^|/)txt\.done\.data$", "etc/txt.done.data", _arctic),
    "vctk": FolderLayout(r"(^|/)txt/([^/]+)/\2_\d+\.txt$", "txt/p225/p225_001.txt", _vctk),
    "folder": FolderLayout(r"\.(txt|lab)$", "a.txt", _whole_file),
}


def usual_list(folder: Path, layout: str) -> Path | None:
    """The list at the top of a folder that has the named tool's file name, or else a usual one."""
    present = sorted(folder.iterdir())
    patterns = (_TOOLS_LISTS.get(layout, ""), *_USUAL_LISTS)
    return next((each for name in patterns for each in present if fnmatch(each.name.lower(), name)), None)


def _vctk_texts_outside(folder: Path, recordings: list[Path]) -> list[Path]:
    """For VCTK's `wav48` or `wav48/p225`, its speakers' texts, by paths that lead up and into `txt`."""
    speakers = sorted({each.parent for each in recordings if len(each.parts) <= 2})
    places = [Path("../txt", each) if each.name else Path("../../txt", folder.resolve().name) for each in speakers]
    texts = (place / each.name for place in places for each in sorted((folder / place).glob("*.txt")))
    return [each for each in texts if FOLDER_LAYOUTS["vctk"].holds(each)]


class Folder:
    """The files of a corpus that has no usual list at its top. Their paths are relative to it."""

    def __init__(self, path: Path, revision: int) -> None:
        suffixes = AUDIO_SUFFIXES | IMAGE_SUFFIXES | VIDEO_SUFFIXES | _LIST_SUFFIXES | {".lab", ".data"}
        files = [each.relative_to(path) for each in given_files(path, suffixes)]
        self.path, self.revision = path, revision
        self.media = [each for each in files if kind_of(each.name)]
        self.others = [each for each in files if not kind_of(each.name)]
        self.recordings = [each for each in self.media if kind_of(each.name) != "image"]
        self.has_sound = any(kind_of(each.name) == "audio" for each in self.media)
        if not any(_ending(each) and not _NOT_A_TRANSCRIPT.match(each.stem) for each in self.others):
            self.others += _vctk_texts_outside(path, self.recordings)
        texts = {str(each).lower(): each for each in self.others} | {str(each): each for each in self.others}
        self.beside: dict[Path, list[Path]] = {}
        for each in self.media:
            names = (f"{stem}{ending}" for stem in (each.with_suffix(""), each) for ending in _TEXT_ENDINGS)
            self.beside[each] = [found for name in names if (found := texts.get(name) or texts.get(name.lower()))]

    def inner_lists(self) -> list[Path]:
        """The lists of known names, one to a folder, if every recording lies under one and has no text of its own."""
        patterns = (*_TOOLS_LISTS.values(), *_USUAL_LISTS)
        lists = [each for each in self.others if any(fnmatch(each.name.lower(), name) for name in patterns)]
        texts = {each.stem for each in self.others if _ending(each)}
        if not self.recordings or any(self.beside[each] or each.stem in texts for each in self.recordings):
            return []
        homes = {each.parent: each for each in lists}
        if any(homes.keys().isdisjoint(each.parents) for each in self.recordings):
            return []
        if len(lists) == 1:
            return [self.path / lists[0]]
        usual = [usual_list(self.path / home, "auto") or self.path / own for home, own in homes.items()]
        return usual if len(homes) > 1 and all(homes.keys().isdisjoint(home.parents) for home in homes) else []

    def layout(self, named: str) -> str:
        if named == "folder" or (named == "auto" and all(self.beside[each] for each in self.recordings)):
            return "folder"
        found = (name for name, layout in FOLDER_LAYOUTS.items() if any(map(layout.holds, self.others)))
        if named == "auto":
            return next(found, "folder")
        if named not in found:
            example = FOLDER_LAYOUTS[named].example
            raise MelbookError(f"layout is {named}, but {self.path} has no file like {example}. Set layout to auto.")
        return named

    def _pairs(self, transcripts: list[Transcript], notes: list[str]) -> dict[Path, list[Transcript]]:
        """Each recording's transcripts, the preferred first."""
        if all(self.beside[each] for each in self.recordings) or self.revision == 1:
            return {}
        pairs, takes = pair_by_name(self.recordings, transcripts), defaultdict(set)
        for path, found in pairs.items():
            if self.beside[path]:
                continue
            found.sort(key=lambda each: (*_TEXT_ENDINGS, "").index(_ending(each.file)))
            if len(found) > 1 and _ending(found[0].file) == _ending(found[1].file):
                raise MelbookError(
                    f"{self.path}: the text of {path} could be in {found[0].file} or in {found[1].file}. "
                    "Keep only the one that says what is spoken."
                )
            takes[found[0]].add(take_of(path.as_posix())[1:])
        if shared := [" and ".join(sorted(paths)[:2]) for paths in takes.values() if len(paths) > 1]:
            notes.append(f"{self.path}: some recordings share a text, and all are used: {first_few(shared, 2)}.")
        return pairs

    def _point_out_lists(self, notes: list[str]) -> None:
        lists = [each for each in self.others if each.suffix.lower() in _LIST_SUFFIXES]
        if lists := [each for each in lists if not _NOT_A_TRANSCRIPT.match(each.stem)]:
            notes.append(
                f"{self.path}: no recording has a text of its own name. If their list is among "
                f"{first_few(lists)}, give that file in place of the folder."
            )

    def rows(self, name: str, read: Reader, notes: list[str]) -> Iterator[Row]:
        """Sound, or where there is none, images and video. A text with no sound stands for a missing recording."""
        layout = FOLDER_LAYOUTS[name]
        files = [each for each in self.others if layout.holds(each)]
        transcripts = [each for file in files for each in layout.transcripts(self.path, file, read)]
        pairs, unread = self._pairs(transcripts, notes), []
        media = self.recordings if self.has_sound else self.media
        if pictures := [each.name for each in self.media if self.has_sound and kind_of(each.name) == "image"]:
            notes.append(f"{self.path} holds sound, so its images were passed over: {first_few(pictures)}.")
        for path in media:
            offered = [Transcript(file, path.stem) for file in self.beside[path]] + pairs.get(path, [])
            found, text = next(iter(offered), None), ""
            try:
                if found:
                    text = read(self.path / found.file) if found.text is None else found.text
            except MelbookError as error:
                unread.append(str(error))
            # A transcript may be wrapped, but a picture's lines are its several captions.
            texts = text.split("\n") if kind_of(path.name) == "image" else " ".join(text.split())
            yield path.name, {"path": path.as_posix(), "text": texts, "speaker": found and found.speaker}
        notes += unread[:3] + ([f"{len(unread) - 3} more texts could not be read."] if len(unread) > 3 else [])
        if not self.has_sound:
            return
        claimed = {each for path in media for each in self.beside[path]}
        if not claimed and not pairs:
            self._point_out_lists(notes)
        paired = {each for group in pairs.values() for each in group}
        for each in transcripts:
            if not (each in paired or each.file in claimed or _NOT_A_TRANSCRIPT.match(each.file.stem)):
                lost = each.file.with_suffix(".wav") if each.text is None else each.file.parent / f"{each.name}.wav"
                yield each.file.name, {"path": lost.as_posix(), "text_file": each.file.name}
