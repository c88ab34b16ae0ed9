"""Encode sound piece by piece, into a file or a stream, so that its length costs no memory."""

import io
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import soundfile
import soxr

from melbook.errors import MelbookError, WriteError
from melbook.files.writing import PathLike, atomic_path

COMMENT = "Made with melbook"
MAX_WAV_BYTES = (1 << 32) - 1024  # the header counts bytes in 32 bits, its own included

_ENDINGS = ("wav", "flac", "ogg", "opus", "mp3", "m4a", "m4b")
_MPEG_RATES = (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_FRAMES_AT_ONCE = 1 << 16  # libsndfile's Vorbis encoder crashes on long writes


class _Codec(NamedTuple):
    container: str
    name: str
    rates: tuple[int, ...]
    bits: int  # for each sample
    most_channels: int
    options: dict[str, str]


# With their default options, AAC and Opus would take as long to encode as a voice takes to speak.
_AAC = _Codec("ipod", "aac", _MPEG_RATES, 3, 2, {"aac_coder": "fast"})
_CODECS = {
    "flac": _Codec("flac", "flac", (), 0, 8, {}),
    "opus": _Codec("opus", "libopus", (8000, 12_000, 16_000, 24_000, 48_000), 2, 2, {"compression_level": "5"}),
    "mp3": _Codec("mp3", "libmp3lame", _MPEG_RATES, 3, 2, {}),
    "aac": _AAC._replace(container="adts"),
    "m4a": _AAC,
    "m4b": _AAC,
}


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


def _resampled(pieces: Iterable[np.ndarray], old_rate: int, new_rate: int, channels: int) -> Iterator[np.ndarray]:
    stream = soxr.ResampleStream(old_rate, new_rate, channels)  # it keeps its state, so the joins do not click
    yield from map(stream.resample_chunk, pieces)
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True)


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


def _encode_vorbis(file: IO[bytes], pieces: Iterable[np.ndarray], rate: int, channels: int) -> None:
    """PyAV's wheels have no Vorbis encoder. libsndfile ignores a write that fails, so it is given only memory."""
    encoded = io.BytesIO()
    with soundfile.SoundFile(encoded, "w", rate, channels, "VORBIS", format="OGG") as out:
        out.comment = COMMENT
        for piece in pieces:
            out.write(piece)
            file.write(encoded.getvalue())
            encoded.truncate(encoded.seek(0))
    file.write(encoded.getvalue())


def _encode_ffmpeg(file: IO[bytes], pieces: Iterable[np.ndarray], rate: int, channels: int, codec: _Codec) -> None:
    import av  # slow to import, and a WAV does not need it

    if channels > codec.most_channels:
        raise MelbookError(f"This format holds at most {codec.most_channels} channels, not {channels}. Use .wav.")
    layout, position = f"{channels}c", 0
    with av.open(file, "w", format=codec.container, container_options={"flush_packets": "1"}) as out:
        out.metadata["comment"] = COMMENT
        track = out.add_stream(codec.name, rate, codec.options, layout=layout, bit_rate=codec.bits * rate * channels)
        out.start_encoding()
        for piece in pieces:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(piece).reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, position
            out.mux(track.encode(frame))  # type: ignore[union-attr, arg-type]
            position += len(piece)
        out.mux(track.encode())  # type: ignore[union-attr]


def encode(file: IO[bytes], pieces: Iterable[np.ndarray], sample_rate: int, ending: str, channels: int = 1) -> None:
    """Encode float32 `(frames, channels)` arrays into an empty binary `file`, which gets the bytes as they are ready.

    `ending` is that of a file that can be written, `aac`, or `pcm` for bare 16-bit samples. Only `m4a` and `m4b` need a
    file that can seek. A rate that the format lacks becomes the next one up: Opus stores 22,050 Hz at 24,000.
    """
    rates = _CODECS[ending].rates if ending in _CODECS else ()
    rate = next((each for each in rates if each >= sample_rate), max(rates, default=sample_rate))
    if rate != sample_rate:
        pieces = _resampled(pieces, sample_rate, rate, channels)
    short_pieces = (
        piece[start : start + _FRAMES_AT_ONCE].clip(-1, 1).astype(np.float32, copy=False)
        for piece in pieces
        for start in range(0, len(piece), _FRAMES_AT_ONCE)
    )
    if ending == "pcm":
        for piece in short_pieces:
            file.write(_pcm(piece))
    elif ending == "wav":
        _encode_wav(file, short_pieces, rate, channels)
    elif ending == "ogg":
        _encode_vorbis(file, short_pieces, rate, channels)
    else:
        _encode_ffmpeg(file, short_pieces, rate, channels, _CODECS[ending])


def write_pieces(path: PathLike, pieces: Iterable[np.ndarray], sample_rate: int, channels: int = 1) -> None:
    """`encode` into the file `path`, whose ending chooses the format. The file appears only once it is whole."""
    ending = audio_format(path)
    with atomic_path(path) as partial, partial.open("wb") as file:
        encode(file, pieces, sample_rate, ending, channels)
