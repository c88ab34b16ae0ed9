"""FFmpeg, through PyAV, for what libsndfile cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from melbook.errors import MelbookError
from melbook.media.audio import Audio
from melbook.media.truncation import is_cut_off

# Containers only. Playlists and scripts (HLS, concat) would make FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,avi,flv,mpeg,mpegts,asf,gif,ogg,wav,w64,aiff,au,caf,flac,mp3,aac,ac3,amr,wv,ape,nistsphere"
_RUN_UP_SECONDS = 0.5


@contextmanager
def open_container(stream: IO[bytes], name: str, kind: str) -> Iterator[Any]:
    """A PyAV container. FFmpeg's errors, on opening or in the block, become errors that name the file."""
    import av  # slow to import, and most audio never needs it

    if is_cut_off(stream):
        raise MelbookError(f"{name} is cut off: it is shorter than it declares. Copy or export it again.")
    try:
        options = {"format_whitelist": _CONTAINERS}
        container = av.open(stream, "r", container_options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError, ValueError) as error:
        raise MelbookError(f"{name} is broken, cut off, or not {kind} in a known format.") from error
    with container:
        try:
            yield container
        except (av.FFmpegError, ValueError) as error:
            raise MelbookError(f"{name} is cut off or damaged: {getattr(error, 'strerror', error)}.") from error


def seeks_exactly(container: Any) -> bool:
    """In the others, a seek can land late or in the middle of a frame, so they are decoded from the start."""
    return container.format.name not in ("avi", "flv", "mpeg", "mpegts", "asf", "gif", "ogg")


def declared_seconds(container: Any, track: Any) -> float | None:
    """A track's length where the container states it, rather than estimates it."""
    if "mov" in container.format.name and track.duration:
        return float(track.duration * track.time_base)
    if "matroska" in container.format.name and (stated := track.metadata.get("DURATION")):
        hours, minutes, seconds = map(float, stated.split(":"))
        return 3600 * hours + 60 * minutes + seconds - float((track.start_time or 0) * track.time_base)
    return None


def sound_track(container: Any, name: str, number: int | None = None) -> Any:
    """The track of this number, counted from 1, or else the one that a player would choose."""
    tracks = container.streams.audio
    if not tracks or (number is not None and number not in range(1, len(tracks) + 1)):
        raise MelbookError(f"{name} has no sound track{'' if number is None else f' {number}'}.")
    if number:
        return tracks[number - 1]
    return next((each for each in tracks if each.disposition & each.disposition.default), tracks[0])


def decode_sound(
    stream: IO[bytes], name: str, start: float, end: float | None, max_samples: int, number: int | None = None
) -> Audio:
    """A sound track, from `start` to `end` seconds."""
    import av

    with open_container(stream, name, "audio") as container:
        track = sound_track(container, name, number)
        origin = float((track.start_time or 0) * track.time_base)
        seeking = start > _RUN_UP_SECONDS and seeks_exactly(container)
        if seeking:
            container.seek(int((origin + start - _RUN_UP_SECONDS) / track.time_base), stream=track)
        to_floats = av.AudioResampler(format="flt")
        pieces: list[np.ndarray] = []
        rate, position, kept = track.rate or 1, None, 0
        for decoded in container.decode(track):
            rate = decoded.sample_rate
            if position is None:
                position = round(((decoded.time or 0) - origin) * rate) if seeking else 0
            for frame in to_floats.resample(decoded):
                block = frame.to_ndarray().reshape(frame.samples, -1)
                stop = None if end is None else max(0, round(end * rate) - position)
                piece = block[max(0, round(start * rate) - position) : stop]
                pieces += [piece] * bool(piece.size)
                position, kept = position + len(block), kept + piece.size
            if kept > max_samples:
                raise MelbookError(
                    f"{name} has more than {max_samples:,} samples. Split it, or give read_audio a start and an end."
                )
            if end is not None and position >= end * rate:
                break
        else:
            declared = declared_seconds(container, track) or 0
            if start < declared and (position or 0) / rate < declared * 0.98 - 0.2:
                raise MelbookError(f"{name} is cut off: it ends before the {declared:.1f} s that it declares.")
    return Audio(np.concatenate(pieces).T if pieces else np.zeros((1, 0)), rate)
