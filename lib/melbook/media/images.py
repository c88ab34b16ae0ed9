"""Read and write images."""

import io
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from melbook.errors import MelbookError, check_choice, warn
from melbook.files.places import list_files
from melbook.files.sources import Source, open_source, source_name
from melbook.files.writing import PathLike, atomic_path
from melbook.media.colour_profiles import HOLD_PROFILES, rgb_profile, to_srgb
from melbook.media.kinds import IMAGE_SUFFIXES

if TYPE_CHECKING:
    from torch import Tensor

MARK = "Made by melbook"
MAX_PIXELS = 170_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")  # not EPS, which Pillow hands to Ghostscript
_HEIF = rb"....ftyp(avi[fs]|hei[cxms]|mif1)"
_ORIENTATION, _SOFTWARE = 0x0112, 0x0131
_LONGEST_SIDES = {"WEBP": 16_383, "JPEG": 65_500, "GIF": 65_535}
_END_OF_JPEG = b"\xff\xd9"


def _jpeg_is_cut_off(content: bytes) -> bool:
    """Walks past the header's segments, since a thumbnail among them has an end marker of its own."""
    at = 2
    while content[at : at + 1] == b"\xff" and content[at + 1 : at + 2] != b"\xda":
        at += 1 if content[at + 1 : at + 2] == b"\xff" else 2 + int.from_bytes(content[at + 2 : at + 4])
    return content.find(_END_OF_JPEG, at) < 0


def _to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    return ((pixels.clip(0, 65535).astype(np.uint32) + 128) // 257).astype(np.uint8)


def _scaled_to_fit(values: np.ndarray, name: str) -> np.ndarray:
    """Floats and 32-bit integers have no fixed white. It is 1 or 255 where that fits, and else the largest value."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    peak = float(values.max())
    white = 1.0 if peak <= 1.5 else max(peak, 255.0)
    if peak > 1.5:
        warn(f"{name} does not say which value is white. Its largest is {peak:g}, and {white:g} was taken.")
    return np.round(values * (255 / white)).clip(0, 255).astype(np.uint8)


def _pixels(image: Image.Image, name: str) -> np.ndarray:
    if image.mode[0] not in "IF":
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    deep = np.array(image)  # convert() would clip these to 255
    opacity = [(deep != image.info["transparency"]).astype(np.uint8) * 255] if "transparency" in image.info else []
    has_no_white = image.mode == "F" or (image.mode, image.format) == ("I", "TIFF")
    return np.dstack([_scaled_to_fit(deep, name) if has_no_white else _to_eight_bits(deep)] * 3 + opacity)


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    mirrored = pixels[:, ::-1] if orientation in (2, 4, 5, 7) else pixels
    return np.rot90(mirrored, {3: 2, 4: 2, 5: 1, 6: -1, 7: -1, 8: 1}.get(orientation, 0))  # type: ignore[call-overload]


def open_image(content: bytes, name: str) -> Image.Image:
    """The header alone, with the size checked."""
    Image.init()
    if re.match(_HEIF, content, re.S):
        import pillow_heif  # slow to import, and most pictures never need it

        pillow_heif.register_heif_opener()
    formats = [each for each in (*_FORMATS, "HEIF") if each in Image.OPEN]
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content), formats=formats)
    except Image.DecompressionBombError:
        raise MelbookError(f"{name} is over the limit of {MAX_PIXELS:,} pixels.") from None
    except (OSError, ValueError, SyntaxError) as error:
        if re.match(_HEIF, content, re.S):
            raise MelbookError(
                f"{name} is a HEIC or AVIF that is damaged, or cannot be read here. Export it as JPEG."
            ) from error
        raise MelbookError(
            f"{name} is {'broken, or not an image in a known format' if content else 'empty'}."
        ) from error
    if image.width * image.height > MAX_PIXELS:
        raise MelbookError(f"{name} is {image.width}x{image.height}, over the limit of {MAX_PIXELS:,} pixels.")
    return image


def _decode(content: bytes, name: str, allow_truncated: bool, srgb: bool) -> np.ndarray:
    if content.startswith(b"\xff\xd8") and _jpeg_is_cut_off(content):
        if not allow_truncated:
            raise MelbookError(
                f"{name} is cut off. Copy it again. "
                "In Python, read_image takes what is there with allow_truncated=True."
            )
        content += _END_OF_JPEG
    image = open_image(content, name)
    try:
        open_image(content, name).verify()  # a PNG's checksums, which decoding passes over
        pixels = _pixels(image, name)
        pixels = to_srgb(pixels, image, name) if srgb else pixels
        return _upright(pixels, image.getexif().get(_ORIENTATION))  # a TIFF or HEIC was turned as it loaded
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError) as error:
        raise MelbookError(f"{name} is cut off or damaged: {str(error).strip()}.") from error


def on_white(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 3:
        return pixels
    opacity = pixels[..., 3:].astype(np.uint16)
    return ((pixels[..., :3] * opacity + 255 * (255 - opacity) + 127) // 255).astype(np.uint8)


def read_image(
    source: Source,
    *,
    alpha: Literal["white", "keep", "drop"] = "white",
    srgb: bool = False,
    allow_truncated: bool = False,
    name: str | None = None,
    timeout: float = 30.0,
    storage_options: dict[str, Any] | None = None,
) -> np.ndarray:
    """Read an image as a contiguous RGB `uint8` array of `(height, width, 3)`, turned upright as its camera noted.

    - `source`, `timeout` and `storage_options` are as in `read_audio`. An animation gives its first frame.
    - `alpha` says what happens to transparency: it goes on `white`, or you `drop` it, or `keep` it as a fourth channel
      if the file has any.
    - `allow_truncated` accepts part of a JPEG.
    - `srgb` converts the values to sRGB by the file's colour profile, so that they look right in a plot. By default
      they are the file's own.
    - `name` is what error messages call the source.

    >>> read_image("photo.png").shape
    (48, 64, 3)
    """
    check_choice("alpha", alpha, ("white", "keep", "drop"))
    with open_source(source, timeout=timeout, storage_options=storage_options) as stream:
        pixels = _decode(stream.read(), name or source_name(source), allow_truncated, srgb)
    pixels = on_white(pixels) if alpha == "white" else pixels[..., :3] if alpha == "drop" else pixels
    return pixels if pixels.flags.c_contiguous and min(pixels.strides) > 0 else pixels.copy()


def read_image_tensor(source: Source, **options: Any) -> "Tensor":
    """Read an image as `read_image` does, but return a `uint8` tensor of `(1, channels, height, width)`."""
    import torch

    return torch.from_numpy(read_image(source, **options)).permute(2, 0, 1)[None].contiguous()


def looks_like_image(head: bytes) -> bool:
    return re.match(rb"\xff\xd8|\x89PNG|GIF8|BM|II\*|MM\0|P[1-6]\s|RIFF....WEBP|" + _HEIF, head, re.S) is not None


def check_image_name(path: PathLike) -> str:
    """The format that a name's ending asks for."""
    kinds = {ending: kind for ending, kind in Image.registered_extensions().items() if kind in _FORMATS}
    if Path(path).suffix.lower() not in kinds:
        raise MelbookError(f"{path} must end in one of: {', '.join(sorted(IMAGE_SUFFIXES & set(kinds)))}.")
    return kinds[Path(path).suffix.lower()]


def profile_to_keep(image: Image.Image, out: PathLike) -> bytes | None:
    """The image's RGB profile, if `out` can hold it. Keeping it saves the colours that sRGB lacks."""
    return rgb_profile(image) if check_image_name(out) in HOLD_PROFILES else None


def metadata(kind: str, profile: bytes | None) -> dict[str, Any]:
    """Pillow's options for storing a colour profile, and the mark by which melbook knows its own pictures."""
    exif, text = Image.Exif(), PngInfo()
    exif[_SOFTWARE] = MARK
    text.add_text("Software", MARK)
    mark = {"PNG": {"pnginfo": text}, "GIF": {"comment": MARK}}.get(kind, {"exif": exif})
    return {**mark, "icc_profile": profile}  # type: ignore[dict-item]


def write_image(path: PathLike, pixels: np.ndarray, *, profile: bytes | None = None) -> None:
    """Write `uint8` `(height, width, 3 or 4)` pixels, RGB or RGBA, in the format that the name's ending chooses.

    `profile` is their ICC colour profile, if they are not sRGB.
    """
    kind = check_image_name(path)
    if profile and kind not in HOLD_PROFILES:
        raise MelbookError(f"{path} cannot hold a colour profile. Name a .png or .jpg file.")
    if pixels.shape[2:] == (4,) and kind in ("JPEG", "PPM", "BMP"):
        if pixels[..., 3].min() < 255:
            raise MelbookError(f"{path} cannot hold this image's transparency. Name a .png or .webp file.")
        pixels = pixels[..., :3]
    if max(pixels.shape[:2]) > _LONGEST_SIDES.get(kind, np.inf):
        raise MelbookError(f"{path} cannot hold a side over {_LONGEST_SIDES[kind]:,} pixels. Name a .png file.")
    options: dict[str, Any] = {"quality": 95} if kind in ("JPEG", "WEBP", "AVIF") else {}
    with atomic_path(path) as partial:
        Image.fromarray(pixels).save(partial, kind, **options, **metadata(kind, profile))


def list_images(folder: PathLike) -> list[Path]:
    """List the images under `folder`, `2.png` before `10.png`. Hidden files and macOS's `._` copies are skipped."""
    return list_files(folder, IMAGE_SUFFIXES)


def resized(pixels: np.ndarray, scale: float) -> np.ndarray:
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return np.array(Image.fromarray(pixels).resize((size[0], size[1]), Image.Resampling.LANCZOS))


def at_most(pixels: np.ndarray, side: int | None) -> np.ndarray:
    """Shrunk, if need be, until the shorter side is `side`."""
    return resized(pixels, side / min(pixels.shape[:2])) if side and min(pixels.shape[:2]) > side else pixels
