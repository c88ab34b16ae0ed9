"""Several systems' readings of one test corpus. A system is a voice, or a folder of audio from any program."""

import os
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from melbook.corpus.manifest import as_manifest, read_manifest
from melbook.corpus.records import Manifest, Record
from melbook.corpus.speech_corpus import demo_corpus
from melbook.errors import MelbookError, check_positive, counted, first_few, missing, suggestion, warn
from melbook.files.reading import parse_json, read_text
from melbook.files.sources import is_url, source_name
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio
from melbook.media.audio_stream import mixed_down
from melbook.media.kinds import kind_of
from melbook.runs.record import RECORD
from melbook.speech.evaluate.distances import LONGEST_SECONDS, has_sound
from melbook.speech.evaluate.recogniser import plain_words
from melbook.speech.evaluate.scores import RECORDINGS
from melbook.speech.voice import Voice, load_voice
from melbook.text.language_check import language_warning

_VOICE_FILE = "voice.safetensors"
_DEMO_SENTENCES = 16


@dataclass(frozen=True, eq=False, repr=False)
class Readings:
    """The same sentences as a person and as each system said them, from `read_systems`. All lists have one order."""

    ids: list[str]
    texts: list[str]
    speakers: list[str | None]
    recordings: list[Audio]
    sounds: dict[str, list[Audio]]
    """Each system's sounds, by its name."""
    language: str = "en-us"

    def __repr__(self) -> str:
        return f"Readings({counted(len(self.ids), 'sentence')}, by {', '.join(self.sounds)})"


def system_names(systems: Sequence[PathLike]) -> list[str]:
    """Each folder's name, after as many of the folders above it as tell it from the others."""
    paths = [Path(source_name(each).partition("?")[0] if is_url(each) else each).expanduser() for each in systems]
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (a link keeps its name)
    paths = [path.parent if path.name == _VOICE_FILE else path for path in paths]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise MelbookError(f"systems has {repeated[0]} twice. Give each system once.")
    parts = [(*path.parts[:-1], path.name.removesuffix(".safetensors")) for path in paths]
    parts = [own if parts.count(own) == 1 else path.parts for own, path in zip(parts, paths, strict=True)]
    names = []
    for own in parts:
        others = [(RECORDINGS,), *(other for other in parts if other is not own)]
        depth = next(n for n in range(1, len(own) + 2) if all(other[-n:] != own[-n:] for other in others))
        names.append("/".join(own[-depth:]))
    return names


def _holds_a_voice(system: PathLike) -> bool:
    path = Path(system).expanduser()
    if str(system) == "bundled" or is_url(system) or (path / _VOICE_FILE).is_file():
        return True
    if not path.exists():
        raise missing(system, "voice or folder")
    if (path / RECORD).is_file():
        raise MelbookError(f"The run {system} has no {_VOICE_FILE}. Finish it, or name a folder of audio inside it.")
    return path.is_file()


def _stored_set(system: PathLike, name: str) -> Path | None:
    """The list of clips that the run of a voice trained on, or tested with."""
    home = Path(system).expanduser()
    path = (home.parent if home.name == _VOICE_FILE else home) / f"{name}.jsonl"
    return path if path.with_name(_VOICE_FILE).is_file() and path.is_file() and read_text(path).strip() else None


def _test_records(systems: Sequence[PathLike], test: Any, reading: dict[str, Any]) -> Manifest:
    if test is None and not systems:
        return Manifest(read_manifest(demo_corpus())[-_DEMO_SENTENCES:])
    if test is None and not (test := next(filter(None, (_stored_set(each, "test") for each in systems)), None)):
        raise MelbookError("No system is a run folder with test clips. Set test to recordings with their texts.")
    return as_manifest(test, **reading)


def _recording(record: Record) -> Audio:
    if len(record.texts) != 1 or not any(map(str.isalnum, record.texts[0])):
        raise MelbookError("it needs one transcript")
    if len(record.paths) != 1:
        raise MelbookError("it needs one audio file")
    audio = mixed_down(record.sound(LONGEST_SECONDS + 1))
    if audio.seconds > LONGEST_SECONDS:
        raise MelbookError(f"it is over the limit of {LONGEST_SECONDS} s, so cut it with cut_recording")
    if not has_sound(audio):
        raise MelbookError("it is silent")
    return audio


def _usable(records: Sequence[Record]) -> tuple[list[Record], list[Audio]]:
    """The records that can be compared with, each with an id of its own, and their sounds."""
    kept, sounds, faults, seen = [], [], [], Counter[str]()
    for record in records:
        seen[record.id] += 1
        try:
            sounds.append(_recording(record))
            kept.append(record if seen[record.id] == 1 else replace(record, id=f"{record.id}_{seen[record.id]}"))
        except MelbookError as error:
            faults.append(f"{record.id} ({error})")
    if not kept:
        raise MelbookError(f"No clip of test can be used: {first_few(faults, 3)}.")
    if faults:
        warn(f"Left out of test, for every system: {first_few(faults)}.")
    return kept, sounds


def _tails(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c` for `a/b/c.wav`, in one spelling."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/")).casefold()
    parts = PurePosixPath(name.rpartition(".")[0] if kind_of(name) else name).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _files_for(folder: Path, records: Sequence[Record], others: Sequence[Record]) -> list[Path]:
    """For each record, the audio file under `folder` that is named as its id is, or else as its recording is.

    A file whose name fits one of the `others` better belongs to that clip.
    """
    own, theirs = (
        {tail for record in each for name in (record.id, *record.paths) for tail in _tails(name)}
        for each in (records, others)
    )
    theirs -= own
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        if kind_of(path.name) == "audio" and not any(part.startswith(".") for part in inner.parts):
            tails = _tails(inner.as_posix())
            for tail in tails if theirs.isdisjoint(tails) else ():
                files.setdefault(tail, []).append(path)
    found = {
        record.id: next((files[tail] for tail in _tails(record.id) + _tails(record.paths[0]) if tail in files), [])
        for record in records
    }
    if absent := [name for name, paths in found.items() if not paths]:
        has = f"Its first file is {next(iter(files.values()))[0].name}." if files else "It holds no audio files."
        raise MelbookError(
            f"{folder} has no audio for {len(absent)} of the {len(found)} test clips: {first_few(absent, 3)}. {has} "
            f"Name each file as its clip is named, such as {_tails(absent[0])[-1]}.wav."
        )
    uses = Counter(paths[0] for paths in found.values())
    for name, paths in found.items():
        if len(paths) > 1:
            raise MelbookError(f"Several files could be the clip {name}: {first_few(paths)}. Keep one in {folder}.")
        if uses[paths[0]] > 1:
            sharing = first_few(other for other in found if found[other] == paths)
            raise MelbookError(f"{paths[0]} fits several clips: {sharing}. Give each a file that is named by its id.")
    return [paths[0] for paths in found.values()]


def _read_sound(path: Path) -> Audio:
    audio = read_audio(path, end=LONGEST_SECONDS + 1)
    if audio.seconds > LONGEST_SECONDS:
        raise MelbookError(f"{path} is over the limit of {LONGEST_SECONDS} s. Give a file for each sentence.")
    return mixed_down(audio)


def _speak(name: str, voice: Voice, records: Sequence[Record], chosen: str | None) -> list[Audio]:
    """Each sentence, by the `chosen` speaker, or else by the recording's own if the voice has them."""
    known, sounds, problems, guessed = voice.model.spec.speakers, [], [], False
    for record in records:
        speaker = chosen or (record.speaker if record.speaker in known else None)
        guessed |= speaker is None and len(known) > 1
        try:
            speech = voice.speak(record.texts[0], speaker=speaker or known[0], quiet=True)
        except MelbookError as error:
            raise MelbookError(f"{name}, reading {record.id}: {error}") from None
        sounds.append(speech.audio)
        problems += [f"{record.id}: {problem}" for problem in speech.problems()]
    if guessed:
        warn(f"{name} has {len(known)} speakers, and the first, {known[0]}, spoke. Choose one with speakers.")
    if problems:
        warn(f"{name} had trouble with some sentences. {first_few(problems, 3)}")
    return sounds


def _warn_of_leak(name: str, system: PathLike, records: Sequence[Record], language: str) -> None:
    if path := _stored_set(system, "train"):
        rows = (parse_json(line, str(path)) for line in read_text(path).split("\n") if line.strip())
        learned = {plain_words(text, language) for row in rows for text in row.get("captions", ())}
        if leaked := [record.id for record in records if plain_words(record.texts[0], language) in learned]:
            warn(
                f"A leak: {name} trained on {len(leaked)} of the {len(records)} test sentences "
                f"({first_few(leaked, 3)}), so its figures are too good. Give a test that is new to it."
            )


def _demo_voices() -> tuple[dict[str, Voice], dict[str, str]]:
    """The bundled voice as the bundled corpus's speaker, then with a worse vocoder, and then as someone else."""
    voice = load_voice("bundled")
    voices = {"bundled": voice, "griffin-lim": load_voice("bundled", vocoder="griffin-lim"), "other speaker": voice}
    return voices, {"bundled": "ljspeech", "griffin-lim": "ljspeech", "other speaker": "john"}


def read_systems(
    systems: Sequence[PathLike] = (),
    test: Any = None,
    *,
    limit: int | None = None,
    language: str | None = None,
    speakers: Mapping[str, str] | None = None,
    models: Mapping[str, str] | None = None,
    **reading: Any,
) -> Readings:
    """Gather every system's sound for each clip of the corpus `test`, or for its first `limit` clips.

    - A system is a voice file, a run folder, `bundled`, or a folder of audio files that are named as the clips are. It
      goes by the name of its folder or file. With no systems, three forms of the bundled voice are compared.
    - `test` is anything that `read_manifest` takes, with its `layout`, `columns` and `encoding`, or a list of records.
      None is the test set of the first run folder that has one.
    - `language` is an eSpeak code, by default that of the first voice, or else `en-us`.
    - `speakers` and `models` give, by a system's name, who is to speak and the `FILE.py:Class` of its own model.

    >>> read_systems(limit=1)
    Readings(1 sentence, by bundled, griffin-lim, other speaker)
    """
    check_positive(limit=1 if limit is None else limit)
    systems = [systems] if isinstance(systems, str | os.PathLike) else systems
    sources = dict(zip(system_names(systems), systems, strict=True))
    voices, chosen = ({}, {}) if systems else _demo_voices()
    speaking = [*voices, *(name for name, system in sources.items() if _holds_a_voice(system))]
    for parameter, given in {"speakers": speakers or {}, "models": models or {}}.items():
        if unknown := [name for name in given if name not in speaking]:
            hint = suggestion(unknown[0], speaking) or f" The voices are: {first_few(speaking) or 'none'}."
            raise MelbookError(f"{parameter} names {unknown[0]!r}, which is not a voice among the systems.{hint}")
    for name in (name for name in speaking if name in sources):
        try:
            voices[name] = load_voice(sources[name], model_class=(models or {}).get(name))
        except MelbookError as error:
            hint = f" Here, set models.{name} to that FILE.py:Class." if "FILE.py:Class" in str(error) else ""
            raise MelbookError(f"{error}{hint}") from None

    manifest = _test_records(systems, test, reading)
    records, recordings = _usable(manifest[:limit])
    texts, spoken_in = (
        [record.texts[0] for record in records],
        (v.model.spec.tokenizer.language for v in voices.values()),
    )
    language = language or manifest.language or next(filter(None, spoken_in), "en-us")
    if doubt := language_warning(texts, language):
        warn(doubt)
    # Folders first, so that a missing file does not wait for the speaking.
    folders = {name: Path(each).expanduser() for name, each in sources.items() if name not in voices}
    files = {name: _files_for(folder, records, manifest[limit:] if limit else ()) for name, folder in folders.items()}
    sounds = {name: [*map(_read_sound, paths)] for name, paths in files.items()}
    for name, voice in voices.items():
        speaker = (chosen | dict(speakers or {})).get(name)
        sounds[name] = _speak(name, voice, records, None if speaker is None else str(speaker))
        if name in sources:
            _warn_of_leak(name, sources[name], records, language)
    ids, people = [record.id for record in records], [record.speaker for record in records]
    return Readings(ids, texts, people, recordings, {name: sounds[name] for name in sources or voices}, language)
