"""Splice clips into an untidy take with a script, so that a cutting can be checked against the truth."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy import signal

from melbook.corpus.clips import training_audio
from melbook.corpus.manifest import as_records
from melbook.corpus.records import Record
from melbook.cutting.activity import RATE
from melbook.errors import MelbookError, check_positive
from melbook.files.writing import PathLike, write_json, write_text
from melbook.media.audio_writer import write_pieces

FAULTS = ("skipped", "cough", "repeated", "false start", "misread", "aside")
_LINES_PER_FAULT, _LINES_PER_PARAGRAPH, _INTRODUCTION = 5, 6, 2
_ROOM_NOISE = 0.0003


@dataclass(frozen=True)
class Said:
    """What really sounds from `start` to `end`. It has no `text` unless it is whole words."""

    text: str
    start: float
    end: float
    fault: str | None = None
    """Why it does not belong in a clip that is cut by the script."""


@dataclass(frozen=True)
class Take:
    recording: Path
    script: Path
    truth: tuple[Said, ...]


def _cough(random: np.random.Generator) -> np.ndarray:
    """Two bursts of noise, as loud as speech."""
    time = np.arange(round(RATE * random.uniform(0.2, 0.35))) / RATE
    band = signal.butter(2, (250, random.uniform(1500, 3500)), "bandpass", fs=RATE, output="sos")
    noise = signal.sosfilt(band, random.normal(size=2 * len(time)))
    return 0.25 * noise / noise.std() * np.tile(np.exp(-time / 0.08) * np.minimum(1, time / 0.01), 2)


def _miswritten(text: str, donor: str, random: np.random.Generator) -> str:
    """The line with one word added, removed or replaced, so that the reader seems to have slipped."""
    words = text.split()
    others = [word for word in donor.split() if word.isalpha() and word not in words] or ["really"]
    place, other = int(random.integers(max(1, len(words) - 1))), others[random.integers(len(others))]
    words[place : place + 1] = ([other, words[place]], [], [other])[random.integers(3)]
    return " ".join(words)


def _reading(
    records: list[Record], lines: int, script: list[str], random: np.random.Generator
) -> Iterator[tuple[np.ndarray, str, str | None]]:
    """Each sound in turn, with its text and its fault. The lines to be read are added to `script`."""
    spare = iter(records[lines:])

    def sound(record: Record) -> np.ndarray:
        return training_audio(record, RATE).mono()

    for record in (next(spare) for _ in range(_INTRODUCTION)):
        yield sound(record), record.texts[0], "introduction"
    for number, record in enumerate(records[:lines]):
        turn, place = divmod(number, _LINES_PER_FAULT)
        fault, text, samples = FAULTS[turn % len(FAULTS)] if place == 2 else None, record.texts[0], sound(record)
        script.append(_miswritten(text, records[number - 1].texts[0], random) if fault == "misread" else text)
        if fault == "cough":
            yield _cough(random), "", fault
        elif fault == "repeated":
            yield samples, text, fault
        elif fault == "false start":
            yield samples[: round(len(samples) * random.uniform(0.3, 0.6))], "", fault
        elif fault == "aside":
            aside = next(spare)
            yield sound(aside), aside.texts[0], fault
        if fault != "skipped":
            yield samples, text, fault if fault == "misread" else None


def _as_typed(script: list[str]) -> str:
    """Hard-wrapped paragraphs, under headings that are not read."""
    parts = []
    for number, first in enumerate(range(0, len(script), _LINES_PER_PARAGRAPH)):
        parts += [f"CHAPTER {number // 3 + 1}"] * (number % 3 == 0)
        parts.append(textwrap.fill(" ".join(script[first : first + _LINES_PER_PARAGRAPH]), 72))
    return "\n\n".join(parts) + "\n"


def splice_take(source: PathLike | Sequence[Record], folder: PathLike, *, lines: int = 30, seed: int = 0) -> Take:
    """Join the transcribed clips of `source` into one long recording with known faults, to test the cutting on.

    It writes `take.flac`, `take.txt` and `truth.json` to a new `folder`. The result has the paths `recording` and
    `script`, and the `truth` of what was said when.

    The script has `lines` sentences, which `seed` draws. The recording opens with an introduction. Every fifth line is
    in turn skipped, coughed before, repeated, begun twice, misread by a word, or read after an aside.
    """
    check_positive(lines=lines)
    records = [record for record in as_records(source) if record.texts]
    if len(records) < (needed := lines + _INTRODUCTION + lines // (_LINES_PER_FAULT * len(FAULTS) - 2)):
        raise MelbookError(f"{lines} lines need {needed} transcribed clips, not {len(records)}. Ask for fewer lines.")
    recording, text = Path(folder, "take.flac"), Path(folder, "take.txt")
    if taken := [path for path in (recording, text, Path(folder, "truth.json")) if path.exists()]:
        raise MelbookError(f"{taken[0]} exists already. Name another folder.")
    random = np.random.default_rng(seed)
    records = [records[index] for index in random.permutation(len(records))]
    script: list[str] = []
    truth: list[Said] = []

    def pieces() -> Iterator[np.ndarray]:
        position = 0
        for samples, words, fault in _reading(records, lines, script, random):
            piece = np.pad(samples, round(RATE * random.uniform(0.05, 0.45)))
            start = position + (len(piece) - len(samples)) // 2
            truth.append(Said(words, start / RATE, (start + len(samples)) / RATE, fault))
            position += len(piece)
            yield (piece + _ROOM_NOISE * random.normal(size=len(piece))).astype(np.float32)[:, None]

    write_pieces(recording, pieces(), RATE)
    write_text(text, _as_typed(script))
    write_json(Path(folder, "truth.json"), [asdict(said) for said in truth])
    return Take(recording, text, tuple(truth))
