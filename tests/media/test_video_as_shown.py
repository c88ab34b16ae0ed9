"""A video's frames come out as a player shows them."""

import struct
from pathlib import Path

import av
import numpy as np
import pytest

from melbook import MelbookWarning
from melbook.anime import stylize
from melbook.media import read_frames
from videos import write_video

SRGB = np.array([[200, 60, 40], [40, 160, 90], [128, 128, 128], [20, 30, 120]])
LIGHT = ((SRGB / 255 + 0.055) / 1.055) ** 2.4
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])  # BT.2087
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1)),
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
    ],
)
def test_the_display_matrix_turns_and_mirrors(matrix, shown):
    content = bytearray(Path(write_video("a.mp4", 2, sound=None)).read_bytes())
    a, b, c, d = (65_536 * each for each in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    Path("b.mp4").write_bytes(content)
    wanted = shown(read_frames("a.mp4", 1)[0])
    assert np.array_equal(read_frames("b.mp4", 1)[0], wanted)
    assert np.abs(read_frames(stylize("b.mp4", "c.mp4", strength=0).written[0], 1)[0] - wanted.astype(int)).mean() < 3


def pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16_384)
    return ((3424 + 77_216 * power) / (4096 + 76_544 * power)) ** (2523 / 32)


def hlg(light):
    shown = light * 203 / 1000
    scene = shown * (shown @ [0.2627, 0.678, 0.0593])[:, None] ** (-0.2 / 1.2)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(np.abs(12 * scene - 0.28467)) + 0.55991)


def write_stripes(path, signal, primaries, curve):
    """Lossless 10-bit video with BT.2020's matrix, whose Y, U and V are worked out here."""
    y = signal @ [0.2627, 0.678, 0.0593]
    planes = np.array([64 + 876 * y, 512 + 896 * (signal[:, 2] - y) / 1.8814, 512 + 896 * (signal[:, 0] - y) / 1.4746])
    frame = av.VideoFrame(64, 16, "yuv444p10le")
    for plane, values in zip(frame.planes, planes.round().astype("<u2"), strict=True):
        plane.update(np.tile(np.resize(values.repeat(16), plane.line_size // 2), (16, 1)))
    with av.open(path, "w") as container:
        track = container.add_stream("ffv1", rate=10, width=64, height=16, pix_fmt="yuv444p10le")
        codec = track.codec_context
        codec.color_primaries, codec.color_trc, codec.colorspace, codec.color_range = primaries, curve, 9, 1
        container.mux([*track.encode(frame), *track.encode()])


@pytest.mark.parametrize(
    ("signal", "primaries", "curve"),
    [
        (pq(LIGHT @ TO_BT2020.T), 9, 16),
        (hlg(LIGHT @ TO_BT2020.T), 9, 18),
        (1.055 * (LIGHT @ TO_P3.T) ** (1 / 2.4) - 0.055, 12, 13),
        (SRGB / 255, 1, 1),
    ],
)
def test_hdr_and_wide_colours_become_srgb_and_are_tagged_so(signal, primaries, curve):
    write_stripes("a.mkv", signal, primaries, curve)
    stylize("a.mkv", "b.mp4", strength=0)
    for name in ("a.mkv", "b.mp4"):
        np.testing.assert_allclose(read_frames(name, 1)[0, 8, 8::16], SRGB, atol=6)
    with av.open("b.mp4") as result:
        codec = result.streams.video[0].codec_context
        assert (codec.color_primaries, codec.color_trc) == (1, 1 if curve == 1 else 13)


def test_highlights_keep_their_order():
    write_stripes("a.mkv", pq(np.array([0.9, 1.2, 2, 20])[:, None] * np.ones(3)), 9, 16)
    assert (np.diff(read_frames("a.mkv", 1)[0, 8, 8::16, 1].astype(int)) > 0).all()


def test_what_transparency_hides_stays_hidden():
    with av.open("a.mov", "w") as container:
        track = container.add_stream("png", rate=10, width=8, height=8, pix_fmt="rgba")
        frame = av.VideoFrame.from_ndarray(np.full((8, 8, 4), (200, 0, 0, 0), np.uint8), format="rgba")
        container.mux([*track.encode(frame), *track.encode()])
    assert (read_frames("a.mov", 1) == 255).all()


def test_webms_layer_of_transparency_is_a_note():
    with av.open("a.webm", "w") as container:
        track = container.add_stream("libvpx-vp9", rate=10, width=16, height=16, pix_fmt="yuva420p")
        frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 4), np.uint8), format="rgba")
        container.mux([*track.encode(frame), *track.encode()])
    with pytest.warns(MelbookWarning, match="transparency"):
        read_frames("a.webm", 1)


def test_subtitles_are_kept_where_the_format_holds_them():
    Path("a.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nHello\n")
    with av.open(write_video("a.mkv", 4, sound=None)) as video, av.open("a.srt") as text, av.open("b.mkv", "w") as both:
        tracks = [both.add_stream_from_template(each.streams[0]) for each in (video, text)]
        for source, track in zip((video, text), tracks, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = track
                both.mux(packet)
    with av.open(stylize("b.mkv", "c.mkv").written[0]) as result:
        assert [bytes(packet) for packet in result.demux(subtitles=0) if packet.size] == [b"Hello"]
    with pytest.warns(MelbookWarning, match="subtitles that mp4 cannot hold"):
        stylize("b.mkv", "c.mp4")
