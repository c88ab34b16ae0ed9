"""The encoders of compressed sound. They are slow to import, and a WAV needs none of them."""

import io
from collections.abc import Iterable
from fractions import Fraction
from typing import IO, NamedTuple

import av
import numpy as np
import soundfile

from melbook.errors import MelbookError

COMMENT = "Made with melbook"
_MPEG_RATES = (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)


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


def compress(file: IO[bytes], pieces: Iterable[np.ndarray], rate: int, channels: int, ending: str) -> None:
    """A rate that the format lacks becomes the next one up: Opus stores 22,050 Hz at 24,000."""
    if ending == "ogg":
        return _encode_vorbis(file, pieces, rate, channels)
    codec, layout, position = _CODECS[ending], f"{channels}c", 0
    if channels > codec.most_channels:
        raise MelbookError(f"This format holds at most {codec.most_channels} channels, not {channels}. Use .wav.")
    kept = next((each for each in codec.rates if each >= rate), max(codec.rates, default=rate))  # PyAV resamples
    with av.open(file, "w", format=codec.container, container_options={"flush_packets": "1"}) as out:
        out.metadata["comment"] = COMMENT
        track = out.add_stream(codec.name, kept, codec.options, layout=layout, bit_rate=codec.bits * kept * channels)
        out.start_encoding()
        for piece in pieces:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(piece).reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), position
            out.mux(track.encode(frame))  # type: ignore[union-attr, arg-type]
            position += len(piece)
        out.mux(track.encode())  # type: ignore[union-attr]
