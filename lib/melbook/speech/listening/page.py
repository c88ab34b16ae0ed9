"""Write a listening test as one page. Its half in the browser is `page.js`."""

import base64
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyloudnorm

from melbook.errors import MelbookError, first_few, warn
from melbook.files.writing import PathLike, write_text
from melbook.media.audio import Audio
from melbook.speech.evaluate.rater import Rater
from melbook.speech.evaluate.systems import RECORDINGS, Readings
from melbook.speech.listening.key import ANCHOR, CHOICES, KEY_FILE, ListeningTest, Question, pairs, write_key

PAGE_FILE = "listening_test.html"
_LUFS, _PEAK = -23.0, 0.89  # the peak is 1 dB below full scale
_HIGHEST_RATE = 48_000
_ANCHOR_RATE, _ANCHOR_NOISE_DECIBELS = 8000, -5
_SILENCE = 0.2, 0.4  # seconds at each end, at least and at most
_SECONDS_TO_ANSWER = 3
_TIRING_MINUTES, _MOST_MINUTES = 30, 60

_chance = random.SystemRandom()  # with a seed, anyone who has melbook could work out the key


def _anchor(recording: Audio) -> Audio:
    """A recording that anyone who listens will call poor: a telephone's band, with noise that follows the speech."""
    samples = recording.mono(_ANCHOR_RATE)
    noise = np.random.default_rng(0).standard_normal(len(samples)) * 10 ** (_ANCHOR_NOISE_DECIBELS / 20)
    return Audio(samples * (1 + noise) / 4, _ANCHOR_RATE)  # with room for the peaks of the noise


def _questions(readings: Readings, sample_of: list[int], ab: bool, likeness: bool) -> Iterator[Question]:
    spare, *rated = readings.ids
    names = list(readings.sounds)
    yield from (Question("practice", spare, name) for name in (RECORDINGS, names[0], ANCHOR))
    for index, sentence in enumerate(rated, 1):
        yield from (Question("mos", sentence, name) for name in (*names, RECORDINGS, ANCHOR))
        if ab:
            yield from (Question("ab", sentence, name, rival, _chance.choice((-1, 1))) for name, rival in pairs(names))
        if likeness and sample_of[index] != index:
            yield from (Question("likeness", sentence, name) for name in (*names, RECORDINGS))


def _levelled(audio: Audio, rate: int) -> tuple[np.ndarray, float | None]:
    """The samples at the common loudness, and the loudness that they had.

    Silence of a random length goes at each end, so that no two questions share a sound's bytes or length.
    """
    before, after = (round(rate * _chance.uniform(*_SILENCE)) for _ in range(2))
    samples, meter = np.pad(audio.mono(rate), (before, after + 1)), pyloudnorm.Meter(rate)
    if not np.isfinite(loudness := float(meter.integrated_loudness(samples))):
        return samples, None
    samples = samples * 10 ** ((_LUFS - loudness) / 20)
    # The meter ignores what is below a fixed level, so it misjudges a faint sound at first.
    return samples * 10 ** ((_LUFS - float(meter.integrated_loudness(samples))) / 20), round(loudness, 1)


def _minutes(questions: int, heard: Sequence[Audio]) -> float:
    minutes = (questions * _SECONDS_TO_ANSWER + sum(audio.seconds + sum(_SILENCE) for audio in heard)) / 60
    length = f"This test would take each listener {minutes:.0f} minutes"
    if minutes > _MOST_MINUTES:
        raise MelbookError(f"{length}, and the most is {_MOST_MINUTES}. Give a lower limit, or fewer systems.")
    if minutes > _TIRING_MINUTES:
        warn(f"{length}, and tired listeners answer carelessly. Give a lower limit, or fewer systems.")
    return round(minutes, 1)


def _page(content: Mapping[str, object]) -> str:
    """`content` holds numbers, sounds and melbook's own words, and nothing that a user typed."""
    page, script = (Path(__file__).with_suffix(ending).read_text("utf-8") for ending in (".html", ".js"))
    return page.replace("/*script*/", script).replace("/*test*/", json.dumps(content))


def write_listening_test(
    folder: PathLike, readings: Readings, *, ab: bool = True, likeness: bool = True, rater: Rater | None = None
) -> ListeningTest:
    """Write the page `listening_test.html`, for listeners, and its secret `key.json` into `folder`. Return the key.

    `readings` come from `read_systems`. Their first sentence is only for practice, and is the sample of the speaker.
    Every system, the recordings and an anchor are rated for quality (MOS). `ab` also sets each system against the
    first, or a lone one against the recordings, and `likeness` asks how like the speaker each is. The key keeps a
    `rater`'s estimates, to compare with the answers.
    """
    folder, ids = Path(folder), readings.ids
    if (folder / PAGE_FILE).exists():
        raise MelbookError(f"{folder} already has a listening test, and its answers need its {KEY_FILE}. Name another.")
    if len(ids) < 3:
        raise MelbookError("A listening test needs three test clips or more: one for practice, and two to rate.")
    if ANCHOR in readings.sounds:
        raise MelbookError(f"A listening test has its own {ANCHOR!r}. Rename the system that is called so.")
    sounds = readings.sounds | {RECORDINGS: readings.recordings, ANCHOR: [*map(_anchor, readings.recordings)]}
    rate = min(_HIGHEST_RATE, max(audio.sample_rate for each in sounds.values() for audio in each))
    sample_of = [readings.speakers.index(speaker) for speaker in readings.speakers]  # each speaker's first clip

    questions = list(_questions(readings, sample_of, ab, likeness))
    _chance.shuffle(questions)
    heard = [
        [sounds[name][ids.index(each.sentence)] for name in (each.rival, each.system)[:: each.sign] if name]
        for each in questions
    ]
    compared = [sample_of[ids.index(each.sentence)] for each in questions if each.part == "likeness"]
    minutes = _minutes(len(questions), [*chain(*heard), *(readings.recordings[index] for index in compared)])
    played = [[_levelled(audio, rate) for audio in each] for each in heard]
    samples = {index: _levelled(readings.recordings[index], rate)[0] for index in sorted(set(sample_of))}
    # A limiter would change the sound, so if one sound would clip, all are turned down together.
    everything = [*samples.values(), *(sound for each in played for sound, _ in each)]
    gain = _PEAK / max(_PEAK, *(float(np.abs(sound).max()) for sound in everything))

    for number, question in enumerate(questions):
        if question.part == "mos":
            sound, loudness = played[number][0]
            estimate = round(rater.score([Audio(gain * sound, rate)]), 3) if rater else None
            questions[number] = replace(question, loudness=loudness, estimate=estimate)
    if silent := sorted(f"{x.sentence} of {x.system}" for x in questions if x.part == "mos" and x.loudness is None):
        warn(f"Listeners will hear only silence for {first_few(silent)}.")
    test = ListeningTest(list(readings.sounds), questions, round(_LUFS + 20 * float(np.log10(gain)), 1), minutes)

    def encoded(sound: np.ndarray) -> str:  # without loss, since a codec's faults would be put down to the system
        return base64.b64encode(Audio(gain * sound, rate).to_bytes("flac")).decode()

    asked = [
        {"part": question.part, "sounds": [encoded(sound) for sound, _ in each]}
        | ({"sample": sample_of[ids.index(question.sentence)]} if question.part == "likeness" else {})
        for question, each in zip(questions, played, strict=True)
    ]
    content = {"name": test.name, "minutes": minutes, "parts": list(CHOICES), "questions": asked}
    write_key(folder, test)  # first, so that there is never a page without its key
    write_text(folder / PAGE_FILE, _page(content | {"samples": {at: encoded(each) for at, each in samples.items()}}))
    return test
