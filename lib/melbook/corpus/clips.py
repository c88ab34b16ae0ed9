"""One recording, made ready for training: mono, trimmed and levelled."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from melbook.corpus.records import Record
from melbook.errors import MelbookError, first_few
from melbook.files.sources import source_name
from melbook.media.audio import Audio
from melbook.media.audio_stream import mixed_down
from melbook.text.tokenizer import Tokens

_SILENT_BELOW = 10 ** (-60 / 20)
_EDGE_BELOW_PEAK = 10 ** (-40 / 20)
_EDGE_SECONDS = 0.1
_LEVEL = 0.07
_SHORTEST_SECONDS = 0.1


@dataclass(frozen=True)
class Clip:
    record: Record
    tokens: Tokens
    frames: int
    features: Path
    identity: str = ""
    """Stands for the recording and the mel settings, in every release: stopped runs are matched to their data by it."""
    pitch: Path | None = None

    @property
    def text(self) -> str:
        return self.record.texts[0]


def loudness(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """The RMS of each 10 ms, without any constant offset."""
    size = max(1, min(len(samples), sample_rate // 100))
    return samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)


def is_silent(levels: np.ndarray) -> bool:
    return bool(levels.max() < _SILENT_BELOW)


def clipped_share(audio: Audio) -> float:
    """The share of samples at the ceiling, which may be below full scale, and rippled by a codec."""
    shares = [0.0]
    for channel in np.abs(audio.samples):
        below, ceiling = np.quantile(channel, [0.99, 0.995])
        at_peak = channel >= 0.9995 * channel.max()
        if ceiling < 1.05 * below and below > 1e-3:  # unclipped speech thins out, and gains 6% or more between the two
            shares.append((channel >= 0.9 * ceiling).mean())
        elif at_peak.sum() >= 12 and channel.max() > 0.05:
            shares.append(at_peak.mean())
    return float(max(shares))


def cancelling_note(paths: Iterable[str]) -> list[str]:
    names = first_few(dict.fromkeys(Path(source_name(path)).name for path in paths), 3)
    return [f"The channels of {names} cancel when mixed, since one is inverted, so only one is used."] * bool(names)


def too_long(max_seconds: float, seconds: float | None = None) -> str:
    length = "" if seconds is None else f"{seconds:.1f} s, "
    return (
        f"too long: {length}over the limit of {max_seconds:g} s. "
        "Split it, or raise max_seconds in train_voice (--max-seconds in melbook align)"
    )


def training_audio(record: Record, sample_rate: int, max_seconds: float = np.inf) -> Audio:
    """A record's sound as a model hears it: without long silence at its edges, and at a common level."""
    return trimmed_audio(record, sample_rate, max_seconds)[0]


def trimmed_audio(record: Record, sample_rate: int, max_seconds: float = np.inf) -> tuple[Audio, float]:
    """`training_audio`, and the time in the record's file at which it begins."""
    reach = 3 * max_seconds + 1  # room for silent edges, without decoding all of an hour-long file
    audio = record.sound(None if reach == np.inf else reach)
    if audio.seconds > reach - 0.1:
        raise MelbookError(too_long(max_seconds))
    samples = mixed_down(audio).mono(sample_rate)
    levels = loudness(samples, sample_rate) if len(samples) else np.zeros(1)
    if is_silent(levels):
        raise MelbookError("silent: nothing is louder than -60 dB")
    first, last = np.flatnonzero(levels > levels.max() * _EDGE_BELOW_PEAK)[[0, -1]] * (sample_rate // 100)
    margin = round(_EDGE_SECONDS * sample_rate)
    skipped = max(0, int(first) - margin)
    samples = samples[skipped : last + margin]
    if len(samples) < _SHORTEST_SECONDS * sample_rate:
        raise MelbookError(f"too short: under {_SHORTEST_SECONDS} s")
    samples = samples - samples.mean()
    gain = min(_LEVEL / samples.std(), 1 / np.abs(samples).max())
    return Audio(samples * gain, sample_rate), (record.start or 0.0) + skipped / sample_rate
