"""Colour profiles, against the colour spaces' published matrices, and the pictures that phones save."""

import io
import struct
from pathlib import Path

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from melbook import MelbookError, MelbookWarning
from melbook.anime import load_pictures, stylize
from melbook.media import read_frames, read_image, write_image

# Linear RGB to XYZ under D50.
SRGB = np.array([[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]])
P3 = np.array([[0.51512, 0.29198, 0.15710], [0.24120, 0.69225, 0.06657], [-0.00105, 0.04189, 0.78407]])
ADOBE = np.array([[0.60974, 0.20528, 0.14919], [0.31111, 0.62567, 0.06322], [0.01947, 0.06087, 0.74457]])
WHITE, GAMMA = (0.9642, 1.0, 0.8249), 2.2
COLOURS = np.array([[[200, 90, 70], [90, 160, 100]], [[70, 90, 200], [150, 140, 60]]], np.uint8)
BLOCKS = COLOURS.repeat(32, 0).repeat(48, 1)


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def icc(kind, space, connection, tags):
    tags = tags | {b"wtpt": b"XYZ \0\0\0\0" + fixed(*WHITE)}
    start, table, data = 132 + 12 * len(tags), b"", b""
    for name, content in tags.items():
        table += name + struct.pack(">II", start + len(data), len(content))
        data += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI", start + len(data), 0x02100000) + kind + space + connection + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + fixed(*WHITE)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + data


def curve(gamma):
    return b"curv" + struct.pack(">4xIH", 1, round(gamma * 256))


def rgb_profile(matrix):
    tags = {
        name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*column)
        for name, column in zip((b"r", b"g", b"b"), matrix.T, strict=True)
    }
    return icc(b"mntr", b"RGB ", b"XYZ ", tags | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve(GAMMA)))


def grey_inks_profile():
    """A press whose only ink that shows is black: L* falls from 100 to 0 with K."""
    corners = b"".join(bytes([255 * (1 - index % 2), 128, 128]) for index in range(16))
    ramp = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).flat) + ramp * 4 + corners + ramp * 3
    return icc(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table})


def encoded(linear):
    linear = np.clip(linear, 0, 1)
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def in_srgb(values, matrix):
    return encoded((values / 255) ** GAMMA @ (np.linalg.inv(SRGB) @ matrix).T)


def middles(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].astype(float)


def save_heic(image, name, **options):
    pillow_heif.register_heif_opener()
    image.save(name, "HEIF", quality=95, chroma=444, **options)


@pytest.mark.parametrize("matrix", [P3, ADOBE], ids=["p3", "adobe"])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.heic"])
def test_rgb_profiles_are_applied_on_request_and_survive_stylising(matrix, name):
    profile, image = rgb_profile(matrix), Image.fromarray(BLOCKS)
    save_heic(image, name, icc_profile=profile) if name == "a.heic" else image.save(
        name, icc_profile=profile, quality=98
    )
    stored = middles(read_image(name))
    np.testing.assert_allclose(stored, COLOURS, atol=3)
    assert np.abs(in_srgb(stored, matrix) - stored).max() > 12
    np.testing.assert_allclose(middles(read_image(name, srgb=True)), in_srgb(stored, matrix), atol=2)
    np.testing.assert_allclose(middles(load_pictures(name)[0]), in_srgb(stored, matrix), atol=2)
    for out in ("o.png", "o.jpg", "o.webp", "o.tif"):
        with Image.open(stylize(name, out, strength=0).written[0]) as result:
            assert result.info["icc_profile"] == profile
            np.testing.assert_allclose(middles(np.array(result)), stored, atol=3)
    stylize(name, "o.bmp", strength=0)
    np.testing.assert_allclose(middles(read_image("o.bmp")), in_srgb(stored, matrix), atol=2)


def test_an_animation_keeps_its_colours():
    first, second = Image.fromarray(BLOCKS), Image.fromarray(BLOCKS[::-1])
    first.save("a.png", save_all=True, append_images=[second], icc_profile=rgb_profile(P3))
    for out in ("o.png", "o.gif"):
        stylize("a.png", out, strength=0)
        np.testing.assert_allclose(middles(read_image(out, srgb=True)), in_srgb(COLOURS, P3), atol=2)


def test_a_grey_profile_is_applied_and_alpha_stays():
    values = np.dstack([BLOCKS[..., 0], BLOCKS[..., 1]])
    Image.fromarray(values).save("a.png", icc_profile=icc(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": curve(1.0)}))
    stylize("a.png", "o.png", strength=0)
    for pixels in (read_image("a.png", srgb=True, alpha="keep"), read_image("o.png", alpha="keep")):
        np.testing.assert_allclose(pixels[..., :3], encoded(values[..., :1] / 255).repeat(3, 2), atol=2)
        np.testing.assert_array_equal(pixels[..., 3], values[..., 1])


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_cmyk_profile_is_applied(name):
    inks, exif = np.dstack([BLOCKS, BLOCKS[..., 2]]), Image.Exif()
    exif[0x0112] = 6
    Image.frombytes("CMYK", (96, 64), inks.tobytes()).save(name, icc_profile=grey_inks_profile(), exif=exif)
    lightness = 100 * (1 - np.rot90(COLOURS, -1)[..., 2:] / 255)
    expected = encoded(((lightness + 16) / 116) ** 3).repeat(3, 2)
    stylize(name, "o.png", strength=0)
    for pixels in (read_image(name, srgb=True), read_image("o.png")):
        np.testing.assert_allclose(middles(pixels), expected, atol=3)


@pytest.mark.parametrize("profile", [b"not a profile", grey_inks_profile()], ids=["damaged", "of inks"])
def test_a_profile_that_cannot_be_used_is_a_note(profile):
    Image.fromarray(BLOCKS).save("a.png", icc_profile=profile)
    with pytest.warns(MelbookWarning, match=r"a.png has a colour profile"):
        np.testing.assert_array_equal(read_image("a.png", srgb=True), BLOCKS)
    with pytest.raises(MelbookError, match="cannot hold a colour profile"):
        write_image("a.bmp", BLOCKS, profile=profile)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_heic_is_turned_once_and_keeps_its_alpha(orientation):
    image, exif, png = Image.fromarray(np.dstack([BLOCKS, BLOCKS[..., 0]])), Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    save_heic(image, "a.heic", exif=exif.tobytes())
    image.save(png, "PNG", exif=exif)
    expected, pixels = np.array(ImageOps.exif_transpose(Image.open(png))), read_image("a.heic", alpha="keep")
    assert pixels.shape == expected.shape
    np.testing.assert_allclose(middles(pixels), middles(expected), atol=4)


def test_a_folder_of_heics_is_stylised_and_a_cut_one_is_reported():
    Path("in").mkdir()
    save_heic(Image.fromarray(BLOCKS), "in/IMG_1.HEIC")
    Path("in/cut.heic").write_bytes(Path("in/IMG_1.HEIC").read_bytes()[:-40])
    with pytest.warns(MelbookWarning, match=r"cut.heic is .*damaged"):
        assert stylize("in", "out", strength=0).written == (Path("out/IMG_1.HEIC.png"),)
    np.testing.assert_allclose(middles(read_image("out/IMG_1.HEIC.png")), COLOURS, atol=3)


def test_a_heic_in_hdr_is_mapped_to_srgb():
    grey = Image.new("RGB", (16, 16), (130, 130, 130))  # 0.508 of PQ's range is 100 nits
    save_heic(grey, "a.heic", color_primaries=9, transfer_characteristics=16)
    np.testing.assert_allclose(read_image("a.heic", srgb=True), 186, atol=3)  # sRGB's value for 100 / 203 of white


def as_video(name, **options):
    Image.fromarray(BLOCKS).save(name, **options)
    with av.open(name) as picture, av.open("a.mov", "w") as video:
        packet = next(picture.demux())
        packet.stream, packet.pts, packet.dts = video.add_stream_from_template(picture.streams[0]), 0, 0
        video.mux(packet)
    return "a.mov"


def test_a_videos_profile_is_applied():
    frame = read_frames(as_video("a.jpg", icc_profile=rgb_profile(P3), quality=100), 1)[0]
    np.testing.assert_allclose(middles(frame), middles(read_image("a.jpg", srgb=True)), atol=4)
    assert np.abs(middles(frame).astype(int) - COLOURS).max() > 10


def test_side_data_that_pyav_cannot_give_does_not_stop_a_video():
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    for name in ("a.png", "a.jpg"):
        assert read_frames(as_video(name, icc_profile=rgb_profile(P3), exif=exif), 2).shape == (2, *BLOCKS.shape)
