"""From a long recording, with or without its script, to clips for training."""

import json
import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import xxhash
from tqdm import tqdm

from melbook.corpus.clips import cancelling_note
from melbook.corpus.corrections import corrected
from melbook.corpus.decoding import content_digest
from melbook.corpus.folders import given_files
from melbook.corpus.manifest import read_manifest
from melbook.corpus.records import CHECKSUM, TRACK, Manifest, Record
from melbook.cutting import results
from melbook.cutting.phrases import LONGEST, SHORTEST, Phrase, clip_span, pack
from melbook.cutting.recognition import Transcriber
from melbook.cutting.results import Cutting, LeftOut, Unread
from melbook.cutting.script_alignment import MISREAD, REPEATED, follow_script, without_false_starts
from melbook.cutting.scripts import WITHOUT_A_SCRIPT, Written, read_script
from melbook.errors import MelbookError, first_few, warn
from melbook.files.writing import PathLike, write_text
from melbook.media.audio_reader import read_audio
from melbook.media.audio_stream import channels_cancel, other_tracks
from melbook.media.kinds import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from melbook.speech.evaluate.recogniser import POLYGLOT, RECOGNISER, Recogniser, whisper_code
from melbook.text.espeak import check_language, is_english
from melbook.text.language_check import language_warning

RECORDING_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES | {".m4b"}
SCRIPT_SUFFIXES = (".txt", ".md", ".srt", ".vtt")
_LIST_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".txt", ".list", ".scp", ".xlsx")
_UNSPACED_LANGUAGES = ("cmn", "yue", "hak", "ja", "th", "my", "shn")
_UNSEEKABLE = (".avi", ".flv", ".mpg", ".mpeg", ".mts", ".m2ts", ".wma", ".wmv")
_LEAST_SHARED = 0.25  # of the speech or of the script; below that in both, they do not belong together
_LEAST_SPEECH = 0.05  # of a track's length; with less, a video's other tracks are tried
_LONGEST_CLIP, _CLIPS_TRIED = 20.0, 15  # training takes no more seconds by default
_BY_SENTENCE = "Record a file for each sentence, as record_voice does, and give their folder with a text beside each."


def _files(given: PathLike, parameter: str, suffixes: Collection[str]) -> list[Path]:
    path = Path(given).expanduser().absolute()
    if not os.path.exists(path):  # noqa: PTH110, since Path's raises for a whole text given in place of a name
        raise MelbookError(f"{parameter} is {str(given)[:200]!r}, but there is no such file or folder. Check the name.")
    if not path.is_dir():
        return [path]
    own = (results.REPORT, results.TRANSCRIPT)  # of an earlier cutting into this folder
    files = [x for x in given_files(path, suffixes) if not (x.name in own and x.with_name(results.ACCOUNT).exists())]
    if not files:
        endings = ", ".join(sorted(suffixes))
        raise MelbookError(f"{parameter} is {given}, which holds no file to use. Their names end in: {endings}.")
    return files


def _recogniser(name: str | None, language: str, has_script: bool) -> Recogniser:
    """wav2vec2 spells what it hears, and never tidies a slip away. But only Whisper punctuates, or knows languages."""
    if has_script and is_english(language) and not name:
        return Recogniser(RECOGNISER)
    recogniser = Recogniser(name or POLYGLOT, language=language)
    if not (recogniser.is_whisper and recogniser.alignment_heads):
        raise MelbookError(
            f"recogniser is {name}, but must be a multilingual Whisper model that lists its alignment heads, "
            f"such as {POLYGLOT}."
        )
    return recogniser


def _best_track(path: Path, file: int, transcriber: Transcriber) -> tuple[list[Phrase], float, int | None]:
    """The phrases, the length and the number of the default track, or of another if that has the speech."""
    tried = []
    for track in (None, *other_tracks(path)):
        phrases, seconds = transcriber.phrases(path, file, track)
        tried.append((sum(phrase.speech_seconds for phrase in phrases if phrase.words), phrases, seconds, track))
        if tried[-1][0] > _LEAST_SPEECH * seconds:
            break
    return max(tried, key=lambda each: each[0])[1:]


def _other_language(transcriber: Transcriber) -> str | None:
    """The language that Whisper mostly heard, if it hardly ever heard the one that was asked for."""
    votes = transcriber.languages
    is_other = votes and votes[whisper_code(transcriber.language) or ""] < 0.2 * votes.total()
    return votes.most_common(1)[0][0] if is_other else None


def _shared(phrases: list[Phrase], script: list[Written]) -> float:
    """The share of the speech that is in the script, or of the script that is in the speech if that is larger."""
    matched = [phrase for phrase in phrases if phrase.fault in (None, REPEATED)]
    of_speech = sum(len(phrase.words) for phrase in matched) / sum(len(phrase.words) for phrase in phrases)
    of_script = sum(len(phrase.text) for phrase in matched if not phrase.fault)
    return max(of_speech, of_script / max(1, sum(len(word.text) for word in script if not word.optional)))


def _left_out(phrases: list[Phrase], clips: list[range], paths: list[Path]) -> Iterator[LeftOut]:
    kept = {index for clip in clips for index in clip}

    def cause(index: int) -> tuple[int, str, str] | None:
        phrase = phrases[index]
        is_long = phrase.end - phrase.start > LONGEST / 2
        length = f"too long without a pause for a clip of {LONGEST:g} s" if is_long else f"under {SHORTEST:g} s alone"
        remark = phrase.remark if phrase.fault == MISREAD else ""
        return None if index in kept else (phrase.file, phrase.fault or length, remark)

    for why, group in groupby(range(len(phrases)), cause):
        run = [phrases[index] for index in group]
        if why:
            heard = " ".join(phrase.heard for phrase in run if phrase.words)
            yield LeftOut(paths[why[0]].as_posix(), run[0].start, run[-1].end, why[1], heard, why[2])


def _row(number: int, clip: Sequence[Phrase], paths: list[Path], tracks: list[int | None]) -> dict[str, str | float]:
    path, (start, end), worst = paths[clip[0].file], clip_span(clip), max(clip, key=lambda phrase: phrase.doubt)
    text = " ".join("".join(phrase.text for phrase in clip).split())
    about: dict[str, str | float] = {"text": text, "doubt": round(worst.doubt, 2), "remark": worst.remark}
    about |= {"start": start, "end": end, "audio": path.as_posix(), CHECKSUM: content_digest(str(path))}
    return {"id": f"{path.stem}_{number:04d}", **about} | ({TRACK: track} if (track := tracks[clip[0].file]) else {})


def _remarks_on_files(rows: list[dict[str, str | float]], lengths: dict[str, float]) -> list[str]:
    firsts = {str(row["audio"]): row for row in reversed(rows)}
    sounds = (Record((path,), (), None, float(x["start"]), float(x["end"]), x) for path, x in firsts.items())
    notes = cancelling_note(each.paths[0] for each in sounds if channels_cancel(each.sound()))
    for path, row in firsts.items():
        if TRACK in row:
            notes.append(
                f"The default sound track of {Path(path).name} has little speech, so track {row[TRACK]} is used."
            )
    if slow := [Path(path).name for path in firsts if Path(path).suffix.lower() in _UNSEEKABLE and lengths[path] > 900]:
        notes.append(f"Training decodes {first_few(slow)} from the start for each clip. FLAC or M4A would be quicker.")
    return notes


def _write(cutting: Cutting, rows: list[dict[str, str | float]], inputs: str) -> None:
    results.write_account(cutting, inputs)  # first, as it claims the folder
    if cutting.labelled_by:
        if not (transcript := cutting.path.with_name(results.TRANSCRIPT)).exists():
            write_text(transcript, "".join(f"{row['text']}\n" for row in rows))
        rows = [row | {"model_labelled": cutting.labelled_by} for row in sorted(rows, key=lambda x: -float(x["doubt"]))]
    write_text(cutting.path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    write_text(cutting.path.with_name(results.REPORT), cutting.summary(None) + "\n")


def cut_recording(
    recording: PathLike,
    text: PathLike | None = None,
    *,
    language: str = "en-us",
    folder: PathLike = "cut",
    recogniser: str | None = None,
    encoding: str = "auto",
) -> Cutting:
    """Cut `recording` in its pauses into clips of 2 to 15 s, and list them with their text in `folder/clips.jsonl`.

    `recording` is an audio or video file, or a folder of them, and is left untouched. `text` is its script: a file of
    plain text, Markdown, SRT or VTT, or a folder of them. Speech that does not match it is left out and listed. With no
    script, Whisper writes the texts. `language` is an eSpeak code, and `recogniser` names another Whisper model.
    `encoding`, such as `cp1250`, is for a script that is not Unicode.

    What was heard is cached, so a call that was stopped goes on from there. A folder that is finished is returned as
    it is, with any corrections made to it.
    """
    language, folder = check_language(language), Path(folder).expanduser().absolute()
    if language.partition("-")[0] in _UNSPACED_LANGUAGES:
        raise MelbookError(f"language is {language}, which has no spaces to cut between. {_BY_SENTENCE}")
    if not is_english(language) and not whisper_code(language):
        raise MelbookError(f"language is {language}, which no recogniser knows, so it cannot be cut. {_BY_SENTENCE}")
    if Path(recording).suffix.lower() in _LIST_SUFFIXES and os.path.isfile(recording):  # noqa: PTH113
        raise MelbookError(f"recording is {recording}, which is not sound. Give the audio or video file to be cut.")
    paths = _files(recording, "recording", RECORDING_SUFFIXES)
    scripts = _files(text, "text", SCRIPT_SUFFIXES) if text else []
    for path in paths:
        read_audio(path, end=0.1)  # so that a bad file is named before the long wait
    digests = [(path.as_posix(), content_digest(str(path))) for path in paths + scripts]
    inputs = xxhash.xxh3_128_hexdigest(json.dumps([digests, language, recogniser, encoding]).encode())
    if finished := results.finished_cutting(folder, inputs):
        return finished

    notes: list[str] = []
    script = read_script(scripts, language, notes, encoding)
    lines = ["".join(word.text for word in script[first : first + 15]) for first in range(0, len(script), 15)]
    doubt = (language_warning(lines, language) or "").replace("transcripts look", "script looks").partition(" Set")[0]
    transcriber = Transcriber(_recogniser(recogniser, language, bool(script)), language)
    counted = tqdm(paths, "Recordings", delay=3, mininterval=5, disable=len(paths) == 1)
    heard = [_best_track(path, file, transcriber) for file, path in enumerate(counted)]
    phrases, tracks = [phrase for own, _, _ in heard for phrase in own], [track for _, _, track in heard]
    lengths = {path.as_posix(): seconds for path, (_, seconds, _) in zip(paths, heard, strict=True)}
    if not any(phrase.words for phrase in phrases):
        raise MelbookError(f"No speech was found in {recording}. Play it, to check that it is the right recording.")
    if other := _other_language(transcriber):
        doubt = f"language is {language}, but the speech sounds like {other}."
        if not script and is_english(language):  # Whisper has translated it
            raise MelbookError(f"{recording}: {doubt} Set language, or give the script as text.")

    unread: list[list[Written]] = []
    if script:
        phrases, unread = follow_script(phrases, script, language, transcriber.recogniser.is_whisper)
        if (shared := _shared(phrases, script)) < _LEAST_SHARED:
            advice = f"{doubt} Set language." if doubt else f"Check the file and language. {WITHOUT_A_SCRIPT}"
            raise MelbookError(f"{text} is not the script of {recording}: {shared:.0%} of it matches. {advice}")
    else:
        phrases = without_false_starts(phrases, language)
    clips = pack(phrases)
    left_out = tuple(_left_out(phrases, clips, paths))
    if not clips:
        reasons = first_few(dict.fromkeys(gap.reason for gap in left_out))
        raise MelbookError(f"{recording} gives no clip ({reasons}). Give a longer recording of one clear voice.")

    rows = [_row(number, phrases[clip.start : clip.stop], paths, tracks) for number, clip in enumerate(clips, 1)]
    notes += _remarks_on_files(rows, lengths)
    kept = sum(phrases[index].speech_seconds for clip in clips for index in clip)
    cutting = Cutting(
        path=folder / results.CLIPS,
        recordings=lengths,
        speech_kept=kept / max(0.01, sum(phrase.speech_seconds for phrase in phrases)),
        labelled_by=None if script else transcriber.recogniser.name,
        left_out=left_out,
        unread=tuple(Unread(run[0].file, run[0].line, "".join(word.text for word in run).strip()) for run in unread),
        notes=(*notes, doubt) if doubt else tuple(notes),
    )
    _write(cutting, rows, inputs)
    return cutting


def _is_long(record: Record) -> bool:
    with suppress(MelbookError, IndexError):  # the audit names a file that cannot be read
        return record.sound(_LONGEST_CLIP + 1).seconds > _LONGEST_CLIP
    return False


def _mostly_long(manifest: Manifest) -> bool:
    tried = manifest[:: max(1, len(manifest) // _CLIPS_TRIED)]
    return 2 * sum(map(_is_long, tried)) >= len(tried)


def _script_beside(recording: Path) -> Path | None:
    found = [path for suffix in SCRIPT_SUFFIXES if (path := recording.with_suffix(suffix)).is_file()]
    if len(found) > 1:
        raise MelbookError(f"The script of {recording} could be {found[0].name} or {found[1].name}. Set text to one.")
    return found[0] if found else None


def _scripts_in(folder: Path) -> Path | None:
    return folder if given_files(folder, SCRIPT_SUFFIXES) else None


def find_clips(
    recording: PathLike,
    text: PathLike | None = None,
    *,
    language: str = "en-us",
    folder: PathLike = "cut",
    layout: str = "auto",
    columns: str = "",
    recogniser: str | None = None,
    encoding: str = "auto",
) -> Manifest:
    """Return the clips in `recording`, cutting it first if need be. Their `summary()` says how they were found.

    A corpus of short clips with their texts is read as it is, with the options of `read_manifest`. Anything else is cut
    into `folder` by `cut_recording`. If `text` is not given, the script is the text file with the recording's name, or
    the text files in the recording's folder. What was decided in a review (`show_review`) is applied.
    """
    path, language = Path(recording).expanduser(), check_language(language)
    if not path.exists():
        raise MelbookError(f"recording is {recording}, but there is nothing at {path.absolute()}.")
    path = path / results.CLIPS if (path / results.CLIPS).is_file() and text is None else path
    is_list = path.is_file() and path.suffix.lower() in _LIST_SUFFIXES
    if is_list or (text is None and (path.is_dir() or path.suffix.lower() not in RECORDING_SUFFIXES)):
        with warnings.catch_warnings(record=True):  # they hold only if these turn out to be clips
            manifest = read_manifest(path, layout=layout, columns=columns, encoding=encoding)
        if not path.is_dir() or (any(record.texts for record in manifest) and not _mostly_long(manifest)):
            notes = [*manifest.notes, *[f"{path.name} has the clips' texts, so {text} is not used."] * bool(text)]
            for note in notes:
                warn(note)
            origin = f"These are clips already, so nothing is cut. {manifest.summary()}"
            return corrected(Manifest(list(manifest), manifest.layout, notes, language, origin))
    if text is None:
        text = _scripts_in(path) if path.is_dir() else _script_beside(path)
        warn(f"The script is taken from {text}." if text else "There is no script, so a recogniser will write one.")
    cutting = cut_recording(path, text, language=language, folder=folder, recogniser=recogniser, encoding=encoding)
    return corrected(Manifest(list(read_manifest(cutting.path)), "", cutting.cautions(), language, cutting.summary()))
