"""Make small videos and sounds with FFmpeg."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from helpers import tone


def add_tone(container, codec, seconds, rate=48_000):
    track = container.add_stream(codec, rate=rate, layout="mono", bit_rate=64_000)
    frame = av.AudioFrame.from_ndarray(tone(seconds, rate)[None], format="fltp", layout="mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    return [*track.encode(frame), *track.encode()]


def write_video(path, frames=30, *, codec="libx264", sound="aac", rotation=0, size=(48, 32), times=None, **options):
    """Ten frames a second unless `times` gives milliseconds. Frame i is grey 8 i, with a red top left corner."""
    with av.open(str(path), "w", options=options) as container:
        track = container.add_stream(codec, rate=10, options={"g": "7"})
        track.width, track.height, track.pix_fmt = *size, "yuv420p"
        unit = track.codec_context.time_base = Fraction(1, 1000 if times else 10)
        packets = add_tone(container, sound, frames / 10) if sound else []
        for index in range(frames):
            pixels = np.full((size[1], size[0], 3), 8 * index % 256, np.uint8)
            pixels[:8, :8] = 255, 0, 0
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = times[index] if times else index, unit
            packets += track.encode(frame)
        container.mux(sorted([*packets, *track.encode()], key=lambda packet: packet.dts * packet.time_base))
    if rotation:  # PyAV cannot write it, so it goes straight into the first track header's matrix
        content = bytearray(Path(path).read_bytes())
        cos, sin = (round(65_536 * each(np.radians(-rotation))) for each in (np.cos, np.sin))
        struct.pack_into(">5i", content, content.index(b"tkhd") + 44, cos, sin, 0, -sin, cos)
        Path(path).write_bytes(content)
    return path
