"""One recording, made ready for training: mono, trimmed, levelled, and cached as a mel."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import xxhash

from melbook.corpus.records import Record
from melbook.errors import MelbookError
from melbook.features.mel import MelSettings, mel_spectrogram
from melbook.files.places import cache_folder
from melbook.files.sources import open_source
from melbook.files.writing import atomic_path
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio
from melbook.text.tokenizer import Tokens

_CACHE_VERSION = 1  # raise it whenever the steps below change
_SILENT_BELOW = 10 ** (-60 / 20)
_EDGE_BELOW_PEAK = 10 ** (-40 / 20)
_EDGE_SECONDS = 0.1
_LEVEL = 0.07
_SHORTEST_SECONDS = 0.1
CANCELLING = "its channels cancel when mixed, since one is inverted: export one channel alone"


@dataclass(frozen=True)
class Clip:
    record: Record
    tokens: Tokens
    frames: int
    features: Path

    @property
    def text(self) -> str:
        return self.record.texts[0]


def loudness(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """The RMS of each 10 ms, without any constant offset."""
    size = max(1, min(len(samples), sample_rate // 100))
    return samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)


def is_silent(levels: np.ndarray) -> bool:
    return bool(levels.max() < _SILENT_BELOW)


def channels_cancel(audio: Audio) -> bool:
    """Whether mixing to mono loses over 20 dB more than a dead channel would, as with a cable wired in reverse."""
    count = len(audio.samples)
    return count > 1 and bool(audio.mono().std() < 0.1 * audio.samples.std(axis=1).max() / count)


def training_audio(record: Record, sample_rate: int, max_seconds: float = np.inf) -> Audio:
    """A record's sound as a model hears it: without long silence at its edges, and at a common level."""
    start = record.start or 0.0
    reach = start + 3 * max_seconds + 1  # room for silent edges, without decoding all of an hour-long file
    end = min(record.end or np.inf, reach)
    audio = read_audio(record.paths[0], start=start, end=None if end == np.inf else end)
    if end == reach and audio.seconds > reach - start - 0.1:
        raise MelbookError(f"too long: over max_seconds ({max_seconds:g} s)")
    if channels_cancel(audio):
        raise MelbookError(CANCELLING)
    samples = audio.mono(sample_rate)
    levels = loudness(samples, sample_rate) if len(samples) else np.zeros(1)
    if is_silent(levels):
        raise MelbookError("silent: nothing is louder than -60 dB")
    first, last = np.flatnonzero(levels > levels.max() * _EDGE_BELOW_PEAK)[[0, -1]] * (sample_rate // 100)
    margin = round(_EDGE_SECONDS * sample_rate)
    samples = samples[max(0, first - margin) : last + margin]
    if len(samples) < _SHORTEST_SECONDS * sample_rate:
        raise MelbookError(f"too short: under {_SHORTEST_SECONDS} s")
    samples = samples - samples.mean()
    return Audio(samples * min(_LEVEL / samples.std(), 1 / np.abs(samples).max()), sample_rate)


@lru_cache(maxsize=256)
def _digest(path: str, stamp: object) -> str:
    """`stamp` lets the many segments of one long recording share a single reading of it."""
    digest = xxhash.xxh3_128()
    with open_source(path) as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def content_digest(path: str) -> str:
    stamp: object = object()
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _digest(path, stamp)


def cached_mel(record: Record, settings: MelSettings, max_seconds: float) -> tuple[Path, int]:
    """The file that holds a record's mel, and its length. The key is the audio's content, not its name."""
    key = repr((_CACHE_VERSION, content_digest(record.paths[0]), record.start, record.end, settings))
    name = xxhash.xxh3_128_hexdigest(key.encode())
    path = cache_folder("features") / name[:2] / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return path, len(np.load(path, mmap_mode="r"))
    values = mel_spectrogram(training_audio(record, settings.sample_rate, max_seconds).mono(), settings).values
    with atomic_path(path, durable=False) as partial, partial.open("wb") as file:
        np.save(file, values.numpy().astype(np.float16))
    return path, len(values)
