"""Read a whole document aloud into one file, a sentence at a time."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from melbook.errors import MelbookError, first_few, warn
from melbook.files.writing import PathLike, protect_inputs
from melbook.media.audio_writer import audio_format, check_room, write_pieces
from melbook.text.blocks import Document, name_lines, read_document
from melbook.text.sentences import split_sentences

if TYPE_CHECKING:
    from melbook.speech.voice import Voice

# Seconds of silence before and after each kind of block. Where two meet, the longer one counts.
_PAUSES = {"heading": (1.4, 0.9), "paragraph": (0.7, 0.7), "item": (0.45, 0.45), "rule": (1.4, 1.4)}
_SENTENCE_PAUSE = 0.25
_LAST_PAUSE = 0.3  # some players cut the very end off

_LEVEL = 10 ** (-21 / 20)  # the RMS of speech, 21 dB under full scale
_PEAK = 10 ** (-1 / 20)  # lossy formats overshoot a little
_MOST_GAIN = 30.0  # more would turn near silence into hiss
_FAST_CHARACTERS_PER_SECOND = 20


class _Sentence(NamedTuple):
    text: str
    lines: list[int]  # of each word
    pause: float  # seconds before it

    def lines_with(self, character: str) -> list[int]:
        words = zip(self.text.split(), self.lines, strict=True)
        return [line for word, line in words if character in word] or self.lines[:1]


def _sentences(document: Document) -> Iterator[_Sentence]:
    pause = 0.0
    for block in document.blocks:
        before, after = _PAUSES[block.kind]
        pause = max(pause, before)
        # A sentence's line is found by counting words, since splitting does not keep the line breaks.
        word_lines = (number for number, row in enumerate(block.text.split("\n"), block.line) for _ in row.split())
        line = block.line
        # Voices learn from whole sentences, and trail off oddly on a heading or an item that has no stop.
        for text in split_sentences(block.text + "." * block.text[-1:].isalnum()):
            lines = [next(word_lines, line) for _ in text.split()]
            yield _Sentence(text, lines, pause)
            line, pause = lines[-1], 0.0 if text.endswith(",") else _SENTENCE_PAUSE
        pause = max(pause, after)


def _levelled(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """A sentence at the common loudness. It gets one gain from start to end, so that nothing pumps."""
    window = sample_rate // 20
    power = np.square(np.pad(samples, (0, window - len(samples) % window))).reshape(-1, window).mean(axis=1)
    if not power.any():
        return samples
    level = np.sqrt(power[power >= power.mean() / 10].mean())  # the pauses inside it do not count
    return samples * float(min(_LEVEL / level, _PEAK / np.abs(samples).max(), _MOST_GAIN))


def _refusal(voice: "Voice", text: str) -> str | None:
    try:
        voice.read(text)
    except MelbookError as error:
        return str(error)
    return None


def _speakable(voice: "Voice", document: Document) -> Iterator[_Sentence]:
    """The sentences that have something to say. One that has not hands its pause on."""
    pause = 0.0
    for sentence in _sentences(document):
        pause = max(pause, sentence.pause)
        if _refusal(voice, sentence.text) is None:
            yield sentence._replace(pause=pause)
            pause = 0.0


def _survey(voice: "Voice", document: Document) -> tuple[int, list[str]]:
    """How many characters will be spoken, and notes on the rest, so that they come before the long wait."""
    characters, reason = 0, ""
    silent: list[int] = []
    near: dict[str, str] = {}
    places: dict[str, list[int]] = defaultdict(list)
    for sentence in _sentences(document):
        try:
            tokens, unspoken = voice.read(sentence.text)
            near.update(pair for each in tokens for pair in each.substituted)
            characters += len(sentence.text)
        except MelbookError as error:
            signs = [each for each in dict.fromkeys(sentence.text) if unicodedata.category(each)[0] not in "PZ"]
            unspoken = tuple(each for each in signs if _refusal(voice, each))
            if signs:  # punctuation alone is no loss
                silent.append(sentence.lines[0])
                reason = reason or str(error)
        for character in unspoken:
            places[character] += sentence.lines_with(character)
    notes = document.notes()
    if places:
        listed = first_few((f"{character} ({name_lines(lines)})" for character, lines in places.items()), 20)
        notes.append(f"{document.name}: this voice cannot speak, and leaves out: {listed}.")
    if silent:
        notes.append(f"{document.name}, {name_lines(silent)}: a whole sentence is left out. {reason}")
    if near:
        notes.append(f"This voice never learned some sounds, and says {first_few(map(' as '.join, near.items()))}.")
    return characters, notes


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """A voice may repeat a note for every sentence, such as which speaker it chose."""
    seen: set[str] = set()
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_if_new(message: Warning | str, *rest: Any, **options: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                show(message, *rest, **options)

        warnings.showwarning = show_if_new
        yield


def record_document(
    voice: "Voice",
    document: Document,
    out: PathLike,
    *,
    speed: float,
    pitch: float,
    speaker: str | None,
    seed: int,
    progress: bool = True,
) -> float:
    """`speak_document` for a document that is already parsed."""
    say = partial(voice.speak, speed=speed, pitch=pitch, speaker=speaker, seed=seed, quiet=True)
    frames = 0
    cut_off: list[int] = []

    def pieces(rate: int, bar: tqdm) -> Iterator[np.ndarray]:
        nonlocal frames
        for sentence in _speakable(voice, document):
            speech = say(sentence.text)
            if any(each.ended == "limit" for each in speech.sentences):
                cut_off.append(sentence.lines[0])
            silence = round(sentence.pause / speed * rate) if frames else 0
            samples = np.pad(_levelled(speech.audio.mono(), rate), (silence, 0))
            frames += len(samples)
            bar.update(len(sentence.text))
            yield samples[:, None]
        frames += round(_LAST_PAUSE * rate)
        yield np.zeros((round(_LAST_PAUSE * rate), 1), np.float32)

    with _each_warning_once():
        first = next(_speakable(voice, document), None)
        if first is None:
            block = next(block for block in document.blocks if block.text)
            reason = _refusal(voice, block.text)
            raise MelbookError(f"{document.name} has nothing that this voice can say. Line {block.line}: {reason}")
        rate = say(first.text).audio.sample_rate  # a trial, which also refuses a wrong speaker, speed or pitch
        characters, notes = _survey(voice, document)
        if audio_format(out) == "wav":
            check_room(characters / _FAST_CHARACTERS_PER_SECOND / speed * rate, rate)
        for note in notes:
            warn(note)
        with tqdm(total=characters, unit="char", unit_scale=True, delay=1, mininterval=1, disable=not progress) as bar:
            write_pieces(out, pieces(rate, bar), rate)
    if cut_off:
        warn(f"{document.name}, {name_lines(cut_off)}: a sentence ran to the step limit, and was cut off.")
    return frames / rate


def speak_document(
    voice: "Voice",
    document: PathLike,
    out: PathLike,
    *,
    speed: float = 1.0,
    pitch: float = 0.0,
    speaker: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> float:
    """Read a plain text or Markdown file aloud into one audio file, and return its length in seconds.

    Each sentence is brought to the same loudness and encoded as soon as it is made, so a book's sound is never in
    memory. What is left out, such as code blocks or characters that the voice lacks, is listed in warnings.

    `document` is a path, or `-` for standard input. `out` ends in `.wav`, `.flac`, `.ogg`, `.opus`, `.mp3` or `.m4a`,
    and is replaced only once the new file is whole. `speed` runs from 0.25 to 4, where 2 is twice as fast, pauses
    included. `pitch` raises the voice by -12 to 12 semitones. `speaker` is a name, for a voice that has several.
    `seed` decides the noise. `progress` shows a bar on standard error.

    >>> from pathlib import Path
    >>> from melbook.speech import Voice, VoiceSpec, build_model
    >>> _ = Path("tea.md").write_text("# Tea\\n\\nWarm the *pot* first.")
    >>> speak_document(Voice(build_model("duration", VoiceSpec())), "tea.md", "tea.mp3") > 1
    True
    """
    audio_format(out)
    protect_inputs(out, document)
    parsed = read_document(document)
    return record_document(voice, parsed, out, speed=speed, pitch=pitch, speaker=speaker, seed=seed, progress=progress)
