import io
import json
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageFile, ImageOps

from helpers import SHARED
from melbook import MelbookError
from melbook.media import list_images, read_frames, read_image, read_image_tensor
from videos import write_video

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8).repeat(16, axis=0).repeat(16, axis=1)


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.fromarray(PIXELS), kind, exif=exif)
    image = read_image(content)
    np.testing.assert_allclose(
        image, np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")), atol=8
    )
    assert image.flags.c_contiguous and image.shape[:2] == ((64, 48) if orientation > 4 else (48, 64))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("1", "PNG"), ("L", "JPEG"), ("P", "PNG"), ("P", "GIF"), ("CMYK", "TIFF"), ("CMYK", "JPEG"), ("RGB", "BMP")],
)
def test_modes(mode, kind):
    image = Image.fromarray(PIXELS).convert(mode)
    np.testing.assert_allclose(
        read_image(encoded(image, kind, quality=100) if kind == "JPEG" else encoded(image, kind)),
        np.array(image.convert("RGB")),
        atol=3,
    )


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_scaled_not_clipped(name):
    cv2.imwrite(name, np.array([[0, 257 * 100, 65_535]], np.uint16))
    assert read_image(name)[0].tolist() == [[0] * 3, [100] * 3, [255] * 3]


def test_alpha_and_tensors():
    content = encoded(Image.new("RGBA", (2, 1), (0, 100, 200, 51)), "PNG")
    found = [read_image(content, alpha=alpha)[0, 0].tolist() for alpha in ("white", "keep", "drop")]
    assert found == [[204, 224, 244], [0, 100, 200, 51], [0, 100, 200]]
    assert read_image(encoded(Image.new("L", (1, 1), 7), "PNG", transparency=7)).tolist() == [[[255] * 3]]
    tensor = read_image_tensor(content)
    assert (tensor.shape, tensor.dtype) == ((1, 3, 1, 2), torch.uint8)


def test_half_an_image_and_too_many_pixels(monkeypatch):
    settings = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, list(warnings.filters)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    for kind in ("PNG", "WEBP", "JPEG"):
        content = encoded(noise, kind)
        with pytest.raises(MelbookError, match=r"cut off|broken"):
            read_image(content[: len(content) // 2])
    assert np.array_equal(read_image(content[: len(content) // 2], allow_truncated=True)[:8], read_image(content)[:8])
    with pytest.raises(MelbookError, match="limit of 170,000,000 pixels"):
        read_image(b"P5 20000 20000 255 ")
    with pytest.raises(MelbookError, match="13100x13100, over the limit"):
        read_image(b"P5 13100 13100 255 ")
    assert settings == (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, warnings.filters)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as some other libraries do
    with pytest.raises(MelbookError, match="cut off"):
        read_image(content[:-100])


def test_a_png_is_checked_against_its_checksums():
    content = bytearray(encoded(Image.fromarray(PIXELS), "PNG", compress_level=0))
    content[500] ^= 1
    with pytest.raises(MelbookError, match="damaged"):
        read_image(content)


def test_listing():
    for name in ("b.JPG", "._b.JPG", "a.png", "a.txt"):
        Path(name).touch()
    assert [path.name for path in list_images(".")] == ["a.png", "b.JPG"]


def numbers(frames):
    return np.round(frames[:, -4, -4, 1] / 8).astype(int).tolist()


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_even_and_random_frames(name, codec):
    write_video(name, codec=codec, sound=None)
    assert numbers(read_frames(name, 5)) == [3, 9, 15, 21, 27]
    assert numbers(read_frames(name, 60)) == sorted([*range(30)] * 2)
    chosen = numbers(read_frames(name, 3, seed=1))
    assert [number // 10 for number in chosen] == [0, 1, 2] and chosen == numbers(read_frames(name, 3, seed=1)) != [
        5,
        15,
        25,
    ]


def test_frames_are_upright_and_a_cut_video_is_named():
    frame = read_frames(write_video("a.mp4", rotation=-90, movflags="faststart"), 1)[0]
    assert frame.shape == (48, 32, 3) and frame[2, -2, 0] > 200 > 60 > frame[2, -2, 1]
    with pytest.raises(MelbookError, match="cut off"):
        read_frames(Path("a.mp4").read_bytes()[:-12_000])


@pytest.mark.shared
def test_public_files():
    index = json.loads((SHARED / "formats/index.json").read_text())
    for name, answer in ((name, entry["answer"]) for name, entry in index.items() if name.startswith("images/")):
        image = read_image(SHARED / "formats" / name, alpha="keep")
        assert image.shape == (answer["height"], answer["width"], 3 + answer["has_alpha"]), name
        on_white = read_image(SHARED / "formats" / name).mean(axis=(0, 1))
        assert on_white == pytest.approx(answer.get("mean_rgb_on_white", answer["mean_rgb"]), abs=0.6), name
        corner = image[answer["height"] // 2 :, answer["width"] // 2 :, :3].mean(axis=(0, 1))
        assert corner == pytest.approx(answer["quadrant_mean_rgb_tl_tr_bl_br"][3], abs=0.6), name
