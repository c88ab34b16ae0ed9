"""The sound of clips. The audit, the preparation and the judge all ask for it, and it is decoded for the first."""

import threading
from collections import OrderedDict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import xxhash

from melbook.files.sources import open_source
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio

MOST_BYTES = 256 << 20
"""Of decoded sound that is kept: 23 minutes of one channel at 48 kHz. What was used longest ago goes first."""

_decoded: OrderedDict[object, Audio] = OrderedDict()
_lock = threading.Lock()


def _stamp(path: str) -> object:
    """It changes when a file does. Of a URL nothing is known, so it has none."""
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


@lru_cache(maxsize=256)
def _digest(path: str, stamp: object) -> str:
    """`stamp` lets the many segments of one long recording share a single reading of it."""
    digest = xxhash.xxh3_128()
    with open_source(path) as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def content_digest(path: str) -> str:
    return _digest(path, _stamp(path) or object())


def _keep(key: object, audio: Audio) -> None:
    with _lock:
        _decoded[key] = audio
        size = sum(each.samples.nbytes for each in _decoded.values())
        while size > MOST_BYTES:
            size -= _decoded.popitem(last=False)[1].samples.nbytes


def read_clip(path: str, start: float, end: float | None, track: int | None, max_seconds: float | None) -> Audio:
    """The sound from `start` to `end`, or only the first `max_seconds` of it."""
    stamp, limit = _stamp(path), min(filter(None, (end, max_seconds and start + max_seconds)), default=None)
    with _lock:
        if (audio := _decoded.get(key := (path, stamp, start, end, track))) is not None:
            _decoded.move_to_end(key)
    if audio is None:
        audio = read_audio(path, start=start, end=limit, track=track)
        if stamp and (limit is None or limit == end or audio.seconds < limit - start - 0.1):  # it is the whole clip
            _keep(key, audio)
    frames = limit and round(limit * audio.sample_rate) - round(start * audio.sample_rate)
    return Audio(audio.samples[:, : None if limit == end else frames].copy(), audio.sample_rate)
