"""Decode a recording of any length piece by piece, on the clock that `read_audio` gives to `start` and `end`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import soundfile
import soxr

from melbook.errors import MelbookError
from melbook.files.reading import open_file
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio
from melbook.media.ffmpeg import declared_seconds, open_container, seeks_exactly, sound_track

_PIECE_SECONDS = 30
_JITTER_SECONDS = 0.05  # containers round their timestamps; a larger step is a real gap


def _lossless_seconds(path: PathLike) -> float | None:
    """The length of a file in which libsndfile seeks at no cost. None for any other."""
    with (
        open_file(path) as stream,
        suppress(soundfile.LibsndfileError),
        soundfile.SoundFile(stream.fileno(), closefd=False) as sound,
    ):
        if sound.format not in ("MP3", "OGG") and sound.seekable() and 0 < sound.frames < 2**62:
            return float(sound.frames / sound.samplerate)
    return None


def _decoded(stream: IO[bytes], name: str, number: int | None) -> Iterator[Audio]:
    import av

    with open_container(stream, name, "audio") as container:
        track, to_floats = sound_track(container, name, number), av.AudioResampler(format="flt")
        origin, position = float((track.start_time or 0) * track.time_base), 0.0
        for decoded in container.decode(track):
            rate = decoded.sample_rate
            samples = np.vstack([each.to_ndarray().reshape(each.samples, -1) for each in to_floats.resample(decoded)]).T
            # A video's sound can have gaps, and a later seek goes by its timestamps.
            late = decoded.time - origin - position if seeks_exactly(container) and decoded.time is not None else 0
            if late < -_JITTER_SECONDS:
                continue
            for _ in range(round(late * 100) if late > _JITTER_SECONDS else 0):
                position += (rate // 100) / rate
                yield Audio(np.zeros(rate // 100, np.float32), rate)
            position += samples.shape[1] / rate
            yield Audio(samples, rate)
        if position < (declared := declared_seconds(container, track) or 0) * 0.98 - 0.2:
            raise MelbookError(f"{name} is cut off: it ends before the {declared:.1f} s that it declares.")


def other_tracks(path: PathLike) -> list[int]:
    """The numbers of the sound tracks that are not read by default."""
    if _lossless_seconds(path):
        return []
    with open_file(path) as stream, open_container(stream, str(path), "audio") as container:
        default = sound_track(container, str(path))
        return [number for number, track in enumerate(container.streams.audio, 1) if track.index != default.index]


def channels_cancel(audio: Audio) -> bool:
    """Whether mixing to mono loses over 20 dB more than a dead channel would, as with a cable wired in reverse."""
    count = len(audio.samples)
    return count > 1 and bool(audio.mono().std() < 0.1 * audio.samples.std(axis=1).max() / count)


def mixed_down(audio: Audio) -> Audio:
    """The mean of the channels, or where they cancel, the first that is not dead."""
    if not channels_cancel(audio):
        return Audio(audio.mono(), audio.sample_rate)
    levels = audio.samples.std(axis=1)
    return Audio(audio.samples[np.argmax(levels > levels.max() / 2)], audio.sample_rate)


def _pieces(path: PathLike, track: int | None) -> Iterator[Audio]:
    read_audio(path, end=0.1, track=track)  # it names what is wrong with a file that cannot be read
    if seconds := _lossless_seconds(path):
        for start in np.arange(0, seconds - 0.001, _PIECE_SECONDS).tolist():
            yield read_audio(path, start=start, end=start + _PIECE_SECONDS)
    else:
        with open_file(path) as stream:
            yield from _decoded(stream, str(path), track)


def stream_mono(path: PathLike, sample_rate: int, track: int | None = None) -> Iterator[np.ndarray]:
    """The sound mixed down at `sample_rate`, as float32 pieces of any size."""
    resampler = None
    for piece in _pieces(path, track):
        resampler = resampler or soxr.ResampleStream(piece.sample_rate, sample_rate, 1)
        yield resampler.resample_chunk(mixed_down(piece).mono())
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
