"""Recognise one recording from end to end, a window at a time. What was heard is cached."""

import io
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import xxhash
from tqdm import tqdm  # not tqdm.auto, whose widget `melbook run` cannot pass on to the terminal

from melbook.cutting.activity import RATE, Activity, Span, find_activity
from melbook.cutting.phrases import SENTENCE_END, Phrase, find_phrases
from melbook.files.places import cache_folder
from melbook.files.writing import explaining_full_disk, write_bytes
from melbook.media.audio import Audio
from melbook.speech.evaluate.diarisation import FEWEST_CLIPS, tell_apart
from melbook.speech.evaluate.recogniser import Recogniser, Word
from melbook.speech.evaluate.speaker_encoder import window_vectors

_BAR = "{desc}: {percentage:3.0f}% |{bar:20}| {elapsed} so far, {remaining} to go"
_HALT = 0.3  # seconds
_CTC_WINDOWS = (4.0, 14.0)  # seconds. Whisper costs the same for any window, so it gets the longest that it can


def _entry(recogniser: Recogniser, samples: np.ndarray) -> Path:
    version = 2 if recogniser.is_whisper else 1  # raise it whenever `Recogniser.hear` changes
    recipe = repr((version, recogniser.name, recogniser.language.partition("-")[0]))
    digest = xxhash.xxh3_128_hexdigest(recipe.encode() + samples.tobytes())
    return cache_folder("heard") / digest[:2] / f"{digest}.npy"


def _heard(recogniser: Recogniser, activity: Activity, spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """A window that was heard before, in any run, is not heard again."""
    for first in range(0, len(spans), recogniser.batch_size):
        windows = [activity.samples(span) for span in spans[first : first + recogniser.batch_size]]
        entries, heard = [_entry(recogniser, window) for window in windows], {}
        for entry in entries:
            with suppress(OSError, ValueError, EOFError):
                heard[entry] = np.load(entry)
        if missing := {entry: window for entry, window in zip(entries, windows, strict=True) if entry not in heard}:
            heard |= dict(zip(missing, recogniser.hear(list(missing.values())), strict=True))
        for entry in missing:
            np.save(content := io.BytesIO(), heard[entry])
            write_bytes(entry, content.getvalue())
        yield from (heard[entry] for entry in entries)


def _around(phrases: list[Phrase]) -> Span:
    first, last = phrases[0], phrases[-1]
    return max(first.room[0], first.start - 0.3), min(last.room[1], last.end + 0.3)


def _suspects(phrases: list[Phrase]) -> Iterator[tuple[list[Phrase], str]]:
    """Runs of phrases that may lack words, each with what a second hearing must begin with to be believed."""
    for is_faulty, group in groupby(phrases, lambda phrase: phrase.fault is not None):
        run = list(group)
        if is_faulty and sum(phrase.speech_seconds for phrase in run) > 1.5:
            yield run, ""
    # A sentence that halts after its first words: they may belong after the halt, and be a false start or a cough.
    opens_sentence = True
    for phrase, after in pairwise(phrases):
        halts = phrase.heard[-1:].isalnum() and after.start - phrase.end > _HALT
        if opens_sentence and halts and not after.fault:
            yield [after], phrase.words[0].text
        opens_sentence = bool(SENTENCE_END.search(phrase.heard)) if phrase.words else opens_sentence


def _with_speakers(phrases: list[Phrase], activity: Activity) -> list[Phrase]:
    """So that a clip ends where the speaker changes. The audit chooses whose clips to use."""
    spoken = [place for place, phrase in enumerate(phrases) if phrase.words and not phrase.fault]
    if len(spoken) < FEWEST_CLIPS:
        return phrases
    vectors = window_vectors(Audio(activity.samples(_around([phrases[place]])).copy(), RATE) for place in spoken)
    speakers, shared = tell_apart(dict(zip(spoken, vectors, strict=True)))
    numbers = {place: number for number, speaker in enumerate(speakers) for place in speaker.clips}
    numbers |= dict.fromkeys(shared, len(speakers))
    return [replace(phrase, speaker=numbers.get(place, 0)) for place, phrase in enumerate(phrases)]


class Transcriber:
    """Turns recordings into phrases. `languages` counts the windows that Whisper took to be in each language."""

    def __init__(self, recogniser: Recogniser, language: str) -> None:
        self.recogniser, self.language = recogniser, language
        self.languages: Counter[str] = Counter()

    def _words(self, activity: Activity, spans: list[Span], title: str) -> list[list[Word]]:
        work = _heard(self.recogniser, activity, spans)
        words = []
        for place, heard in enumerate(tqdm(work, title, len(spans), delay=3, mininterval=5, bar_format=_BAR)):
            words.append(self.recogniser.words(heard, spans[place][0]))
            self.languages.update([self.recogniser.language_in(heard)] if self.recogniser.is_whisper else [])
        return words

    def _heard_again(self, phrases: list[Phrase], activity: Activity) -> list[Word]:
        """Whisper tidies what it hears, and passes over what is said twice. On its own, each part is heard."""
        longest = self.recogniser.longest_seconds - 1
        suspects = [(run, opening) for run, opening in _suspects(phrases) if run[-1].end - run[0].start < longest]
        second = self._words(activity, [_around(run) for run, _ in suspects], "Checking")
        words = {phrase.start: list(phrase.words) for phrase in phrases}
        for (run, opening), heard in zip(suspects, second, strict=True):
            if heard and heard[0].text.casefold().startswith(opening.casefold()):
                words |= {phrase.start: [] for phrase in run} | {run[0].start: heard}
        return [word for heard in words.values() for word in heard]

    def phrases(self, path: Path, file: int, track: int | None = None) -> tuple[list[Phrase], float]:
        """The phrases of a recording, and its length in seconds. Memory holds a minute of its sound at a time."""
        is_whisper, longest = self.recogniser.is_whisper, self.recogniser.longest_seconds
        with explaining_full_disk(), tempfile.TemporaryFile() as store:
            activity = find_activity(path, store, track)
            windows = list(activity.windows(*((longest / 2, longest - 0.5) if is_whisper else _CTC_WINDOWS)))
            words = [word for heard in self._words(activity, windows, f"Listening to {path.name}") for word in heard]
            phrases = find_phrases(file, words, activity, self.language)
            if is_whisper:
                phrases = find_phrases(file, self._heard_again(phrases, activity), activity, self.language)
            return _with_speakers(phrases, activity), activity.seconds
