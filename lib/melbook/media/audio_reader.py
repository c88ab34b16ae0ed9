"""Decode audio: with libsndfile where it can, and with FFmpeg otherwise."""

import os
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile

from melbook.errors import MelbookError, warn
from melbook.files.sources import Source, open_source, source_name
from melbook.media.audio import Audio
from melbook.media.ffmpeg import decode_sound
from melbook.media.mp3_index import WORTH_AN_INDEX, decode_late_segment
from melbook.media.truncation import doubtful_bytes, is_cut_off, is_joined, mp3_declared_size

MAX_SAMPLES = 2**31
"""Over all channels: 8 GiB of floats, or six hours of stereo at 48 kHz. Read longer files in segments."""

_RUN_UP_SECONDS = 0.5  # a lossy decoder needs the sound before a seek point to get the sound after it right


class _Anonymous:
    """Hides a stream's name, from which soundfile would guess the format."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.read, self.tell, self._seek = stream.read, stream.tell, stream.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError):  # a damaged header points outside the file
            return self.tell()


def _decode_with_libsndfile(stream: IO[bytes], name: str, start: float, end: float | None) -> Audio | None:
    """None where FFmpeg should try."""
    has_length_header = mp3_declared_size(stream) is not None
    try:
        sound = soundfile.SoundFile(_Anonymous(stream))
    except soundfile.LibsndfileError:
        return None
    with sound:
        # Without a length in the header, libsndfile stops at an estimate, or never knows the end.
        if (sound.subtype.startswith("MPEG") and not has_length_header) or not 0 < sound.frames < 2**62:
            return None
        first = min(round(start * sound.samplerate), sound.frames)
        last = sound.frames if end is None else min(round(end * sound.samplerate), sound.frames)
        if (last - first) * sound.channels > MAX_SAMPLES:
            raise MelbookError(
                f"{name} has more than {MAX_SAMPLES:,} samples. Split it, or give read_audio a start and an end."
            )
        is_lossy = sound.format in ("OGG", "MP3")
        run_up = min(first, round(_RUN_UP_SECONDS * sound.samplerate)) if is_lossy else 0
        try:
            if first > run_up:
                sound.seek(first - run_up)
            # One read: soundfile seeks after each, which upsets the MP3 decoder.
            samples = sound.read(last - first + run_up, dtype="float32", always_2d=True)[run_up:].T
        except soundfile.LibsndfileError as error:
            if not sound.seekable():
                return None
            raise MelbookError(f"{name} is cut off or damaged: {error.error_string}") from error
        if samples.shape[1] < last - first - (sound.samplerate // 10 if is_lossy else 0):
            raise MelbookError(f"{name} is cut off: it ends before the length that its header gives.")
        audio = Audio(samples, sound.samplerate)
        return _within_range(audio, name, 1.001) if samples.size and sound.subtype in ("FLOAT", "DOUBLE") else audio


def _late_in_mp3(source: Source, start: float, end: float | None) -> Audio | None:
    if end is None or start < WORTH_AN_INDEX or not isinstance(source, str | os.PathLike):
        return None
    is_local_mp3 = Path(source).suffix.lower() == ".mp3" and os.path.isfile(source)  # noqa: PTH113
    return decode_late_segment(Path(source), start, end, MAX_SAMPLES) if is_local_mp3 else None


def _within_range(audio: Audio, name: str, overshoot: float = 2.0) -> Audio:
    """A peak up to `overshoot` is a codec's ripple, and is clipped. A higher one means another scale."""
    peak = float(np.maximum(audio.samples.max(), -audio.samples.min()))
    if not np.isfinite(peak):
        raise MelbookError(f"{name} holds samples that are NaN or infinite.")
    if peak > overshoot:
        warn(f"{name} peaks at {peak:.4g}, outside -1..1, and was scaled down to fit.")
        np.divide(audio.samples, peak, out=audio.samples)
    elif peak > 1:
        audio.samples.clip(-1, 1, out=audio.samples)
    return audio


def read_audio(
    source: Source,
    *,
    sample_rate: int | None = None,
    mono: bool = False,
    start: float | None = None,
    end: float | None = None,
    track: int | None = None,
    timeout: float = 30.0,
    storage_options: dict[str, Any] | None = None,
) -> Audio:
    """Decode an audio file, or a video's sound, to float32 `(channels, frames)` in -1..1.

    `source` is a path, URL, bytes or binary file; its content decides the format. `sample_rate`, in Hz, resamples,
    and `mono` averages the channels. `start` and `end`, in seconds, read a segment without decoding the rest; an
    `end` past the file's is taken as the file's. `track` chooses among a video's sound tracks, from 1; by default it
    is the one that a player would choose. `timeout`, in seconds, and `storage_options` are for URLs. Empty, cut-off
    and NaN audio is an error.

    >>> read_audio("speech.wav", sample_rate=8000, mono=True, end=0.5).samples.shape
    (1, 4000)
    """
    name, start = source_name(source), start or 0.0
    if not 0 <= start < (np.inf if end is None else end) or end == np.inf:
        raise MelbookError(f"{name}: start ({start}) must be at least 0 and before a finite end ({end}).")
    with open_source(source, timeout=timeout, storage_options=storage_options) as stream:
        if not stream.read(1):
            raise MelbookError(f"{name} is empty.")
        if is_cut_off(stream):
            raise MelbookError(f"{name} is cut off: it ends before its sound does. Copy or export it again.")
        if is_joined(stream):
            raise MelbookError(f"{name} is several files joined end to end. Export it again as one, or use the parts.")
        lacking = doubtful_bytes(stream)
        audio = None
        if track is None:
            audio = _late_in_mp3(source, start, end) or _decode_with_libsndfile(stream, name, start, end)
        if audio is None:
            stream.seek(0)
            audio = decode_sound(stream, name, start, end, MAX_SAMPLES, track)
    if not audio.samples.size:
        raise MelbookError(f"{name} has no sound after {start:g} s." if start else f"{name} is empty of sound.")
    if lacking and (end is None or start + audio.seconds + 1 / audio.sample_rate < end):
        warn(
            f"{name} has {lacking:,} bytes less sound than its header says: the header is wrong, or its end is "
            "cut off. All that is there was read."
        )
    audio = _within_range(audio, name)
    if mono:
        audio = Audio(audio.mono(), audio.sample_rate)
    return audio if sample_rate is None else audio.resample(sample_rate)
