"""Encode sound piece by piece, into a file or a stream, so that its length costs no memory."""

import io
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from melbook.errors import MelbookError, WriteError
from melbook.files.writing import PathLike, atomic_path

MAX_WAV_BYTES = (1 << 32) - 1024  # the header counts bytes in 32 bits, its own included

_ENDINGS = ("wav", "flac", "ogg", "opus", "mp3", "m4a", "m4b")
_FRAMES_AT_ONCE = 1 << 16  # libsndfile's Vorbis encoder crashes on long writes


def audio_format(path: PathLike) -> str:
    """The ending of a file that can be written, such as `mp3`. Any other is an error."""
    ending = str(path).rpartition(".")[2].lower()
    if ending not in _ENDINGS:
        raise MelbookError(f"{path} must end in one of: {', '.join('.' + name for name in _ENDINGS)}.")
    if Path(path).is_dir():
        raise WriteError(f"Cannot write {path}: it is a folder. Name a file.")
    return ending


def _is_own(path: PathLike) -> bool:
    if str(path).lower().endswith(".wav"):
        with suppress(soundfile.LibsndfileError), soundfile.SoundFile(path) as sound:
            return bool(sound.software.startswith("melbook"))
        return False
    from melbook.media.codecs import COMMENT
    from melbook.media.ffmpeg import open_container

    with suppress(MelbookError, OSError), Path(path).open("rb") as file, open_container(file, "", "") as container:
        return any(COMMENT in part.metadata.values() for part in (container, *container.streams.audio))
    return False


def protect_recording(path: PathLike, remedy: str) -> None:
    """Refuse to replace a file that melbook did not write."""
    if Path(path).is_file() and Path(path).stat().st_size and not _is_own(path):
        raise MelbookError(f"{path} exists, and is not marked as made by melbook. Name another file, or {remedy}.")


def check_room(frames: float, sample_rate: int, channels: int = 1) -> None:
    """Refuse more sound than a WAV can hold."""
    most = MAX_WAV_BYTES / (2 * channels)
    if frames > most:
        hours = most / sample_rate / 3600
        raise MelbookError(f"The sound would pass a WAV's limit of 4 GB ({hours:.0f} hours). Use .flac, .mp3 or .opus.")


def _pcm(piece: np.ndarray) -> bytes:
    return (piece * 32768).round().clip(-32768, 32767).astype("<i2").tobytes()


def _wav_header(rate: int, channels: int, size: int | None) -> bytes:
    """With no `size` it gives the largest, which tells a player to read until the stream ends."""
    chunks = struct.pack("<4s4sIHHIIHH", b"WAVE", b"fmt ", 16, 1, channels, rate, 2 * channels * rate, 2 * channels, 16)
    chunks += struct.pack("<4sI4s4sI8s4s", b"LIST", 20, b"INFO", b"ISFT", 8, b"melbook", b"data")
    whole, size = (0xFFFFFFFF, 0xFFFFFFFF) if size is None else (len(chunks) + 4 + size, size)
    return b"RIFF" + struct.pack("<I", whole) + chunks + struct.pack("<I", size)


def _encode_wav(file: IO[bytes], pieces: Iterable[np.ndarray], rate: int, channels: int) -> None:
    frames = 0
    file.write(_wav_header(rate, channels, None))
    for piece in pieces:
        frames += len(piece)
        check_room(frames, rate, channels)
        file.write(_pcm(piece))
    if getattr(file, "seekable", bool)():
        file.seek(0)
        file.write(_wav_header(rate, channels, 2 * channels * frames))
        file.seek(0, io.SEEK_END)


def encode(file: IO[bytes], pieces: Iterable[np.ndarray], sample_rate: int, ending: str, channels: int = 1) -> None:
    """Encode float32 `(frames, channels)` arrays into an empty binary `file`, which gets the bytes as they are ready.

    `ending` is that of a file that can be written, `aac`, or `pcm` for bare 16-bit samples. Only `m4a` and `m4b` need a
    file that can seek.
    """
    short_pieces = (
        piece[start : start + _FRAMES_AT_ONCE].clip(-1, 1).astype(np.float32, copy=False)
        for piece in pieces
        for start in range(0, len(piece), _FRAMES_AT_ONCE)
    )
    if ending == "pcm":
        for piece in short_pieces:
            file.write(_pcm(piece))
    elif ending == "wav":
        _encode_wav(file, short_pieces, sample_rate, channels)
    else:
        from melbook.media.codecs import compress

        compress(file, short_pieces, sample_rate, channels, ending)


def write_pieces(path: PathLike, pieces: Iterable[np.ndarray], sample_rate: int, channels: int = 1) -> None:
    """`encode` into the file `path`, whose ending chooses the format. The file appears only once it is whole."""
    ending = audio_format(path)
    with atomic_path(path) as partial, partial.open("wb") as file:
        encode(file, pieces, sample_rate, ending, channels)
