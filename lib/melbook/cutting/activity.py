"""Where a recording has speech, and where it pauses."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from scipy import ndimage, signal

from melbook.errors import MelbookError
from melbook.features.voice_activity import HOP as _DETECTOR_HOP, RATE, speech_chances
from melbook.media.audio_stream import stream_mono

FRAMES_PER_SECOND = 100
MAX_HOURS = 24

Span = tuple[float, float]
"""A start and an end, in seconds."""

_HOP = RATE // FRAMES_PER_SECOND
_BLOCK = 64 * RATE  # a whole number of both hops
_WITHOUT_RUMBLE = signal.butter(2, 120, "highpass", fs=RATE, output="sos")
_STEP = 5 * FRAMES_PER_SECOND
_SHORTEST_PAUSE = 12  # in frames; the closure of a "p" or a "t" is nearly always shorter
_LONGEST_BURST = 12 * FRAMES_PER_SECOND


@dataclass(frozen=True)
class Activity:
    """One recording, with a value for each 10 ms. Its samples wait in `store`, on disk."""

    store: IO[bytes]
    decibels: np.ndarray
    """The loudness, where 0 is that of the speech nearby."""
    voiced: np.ndarray
    """How likely Silero's detector finds speech."""
    sounding: np.ndarray
    """True outside the pauses: in speech, and in any noise that is about as loud."""

    @property
    def seconds(self) -> float:
        return len(self.voiced) / FRAMES_PER_SECOND

    def samples(self, span: Span) -> np.ndarray:
        first, last = (round(time * FRAMES_PER_SECOND) * _HOP for time in span)
        self.store.seek(4 * first)
        return np.frombuffer(self.store.read(4 * (last - first)), np.float32)

    def speech_seconds(self, span: Span) -> float:
        return float(((self.voiced[frames(span)] > 0.5) & self.sounding[frames(span)]).sum() / FRAMES_PER_SECOND)

    def bursts(self) -> list[Span]:
        """The stretches of sound between pauses."""
        edges = np.flatnonzero(np.diff(self.sounding, prepend=False, append=False)).reshape(-1, 2)
        gaps = edges[1:, 0] - edges[:-1, 1]
        groups = np.split(edges, 1 + np.flatnonzero(gaps >= _SHORTEST_PAUSE)) if len(edges) else []
        return [burst for group in groups for burst in _parted(group)]

    def windows(self, shortest: float, longest: float) -> Iterator[Span]:
        """Stretches for a recogniser, which hold all the speech. Each ends at the quietest place that it can."""
        speech = np.flatnonzero(self.voiced > 0.5)
        busy = ndimage.uniform_filter1d(self.voiced + self.sounding, 30)
        end, margin = 0, FRAMES_PER_SECOND // 2
        while (index := np.searchsorted(speech, end)) < len(speech):
            start = max(end, int(speech[index]) - margin)
            first, last = (start + round(seconds * FRAMES_PER_SECOND) for seconds in (shortest, longest))
            # Of several real pauses, the last wins.
            end = len(busy) if last >= len(busy) else last - int(np.argmin(busy[last:first:-1].clip(0.1)))
            final = int(speech[np.searchsorted(speech, end) - 1])
            yield start / FRAMES_PER_SECOND, min(end, final + margin) / FRAMES_PER_SECOND


def frames(span: Span) -> slice:
    return slice(max(0, round(span[0] * FRAMES_PER_SECOND)), round(span[1] * FRAMES_PER_SECOND))


def _parted(edges: np.ndarray) -> list[Span]:
    """Sounds with no real pause among them are one burst. If that is too long, their widest gap has to serve."""
    if len(edges) == 1 or edges[-1, 1] - edges[0, 0] <= _LONGEST_BURST:
        return [(int(edges[0, 0]) / FRAMES_PER_SECOND, int(edges[-1, 1]) / FRAMES_PER_SECOND)]
    middle = 1 - np.abs(np.linspace(-0.9, 0.9, len(edges) - 1))  # of equal gaps, the most central
    widest = 1 + int(np.argmax(edges[1:, 0] - edges[:-1, 1] + middle))
    return _parted(edges[:widest]) + _parted(edges[widest:])


def _measure(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The power and the chance of speech in each frame."""
    count = len(samples) // _HOP
    power = np.square(signal.sosfilt(_WITHOUT_RUMBLE, samples - samples[0])[: count * _HOP]).reshape(-1, _HOP).mean(1)
    return power, speech_chances(samples)[(np.arange(count) * _HOP + _HOP // 2) // _DETECTOR_HOP]


def _levels(decibels: np.ndarray, voiced: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The level of the speech and that of the background around each frame. Both drift in a long recording."""
    is_speech = voiced > 0.5
    usual = np.quantile(decibels[is_speech], 0.9) if is_speech.any() else 0.0
    speech, background = np.empty_like(decibels), np.empty_like(decibels)
    for start in range(0, len(decibels), _STEP):
        near = slice(max(0, start - _STEP), start + 2 * _STEP)
        spoken = decibels[near][is_speech[near]]
        speech[start : start + _STEP] = np.quantile(spoken, 0.9) if len(spoken) > FRAMES_PER_SECOND else usual
        background[start : start + _STEP] = np.quantile(decibels[near], 0.05)
    return speech, background


def find_activity(path: Path, store: IO[bytes], track: int | None = None) -> Activity:
    """Decode `path` once, into the empty file `store`."""
    for piece in stream_mono(path, RATE, track):
        store.write(piece.tobytes())
        if store.tell() > 4 * RATE * 3600 * MAX_HOURS:
            raise MelbookError(f"{path} is over the limit of {MAX_HOURS} hours. Split it, and give the folder.")
    store.seek(0)
    blocks = [_measure(np.frombuffer(block, np.float32)) for block in iter(lambda: store.read(4 * _BLOCK), b"")]
    power, voiced = (np.concatenate(each) for each in zip(*blocks or [(np.zeros(0), np.zeros(0))], strict=True))
    decibels = 10 * np.log10(ndimage.uniform_filter1d(power, 3).clip(1e-10))
    speech, background = _levels(decibels, voiced)
    decibels -= speech
    # The detector knows speech from noise, but runs on into short pauses. Loudness finds their exact edges.
    is_audible = decibels > (background - speech + 8).clip(-35, -18)
    is_near_speech = ndimage.maximum_filter1d(voiced, 21) > 0.35
    return Activity(store, decibels, voiced, (is_audible & is_near_speech) | (decibels > -15))
