"""ICC profiles and video's colour tags, which say what colours an image's numbers stand for."""

import io

import numpy as np
from PIL import Image, ImageCms

from melbook.errors import warn

HOLD_PROFILES = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")
_PQ, _HLG = 16, 18  # the codes of ITU-T H.273, by which video and HEIC name their curves and primaries
_FROM_P3 = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983))
_FROM_BT2020 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
_WIDE_GAMUTS = {9: _FROM_BT2020, 11: _FROM_P3, 12: _FROM_P3}
_WHITE_NITS = 203  # a white page in HDR (ITU-R BT.2408)
_KNEE = 0.75  # light above this share of white is compressed, so that highlights keep their detail


def is_hdr_or_wide(primaries: int, curve: int) -> bool:
    return primaries in _WIDE_GAMUTS or curve in (_PQ, _HLG)


def _light(signal: np.ndarray, curve: int) -> np.ndarray:
    """Linear RGB, in which white is 1. The HDR curves are those of ITU-R BT.2100."""
    if curve == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)
        return ratio ** (1 / 0.1593017578125) * (10_000 / _WHITE_NITS)
    if curve == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        luminance = scene @ np.array([[0.2627], [0.678], [0.0593]], np.float32)
        return scene * luminance**0.2 * (1000 / _WHITE_NITS)
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def tagged_to_srgb(pixels: np.ndarray, primaries: int, curve: int) -> np.ndarray:
    """RGB of 8 or 16 bits, with the given codes, as sRGB `uint8`."""
    light = _light(pixels.astype(np.float32) / np.iinfo(pixels.dtype).max, curve)
    light = (light @ np.array(_WIDE_GAMUTS.get(primaries, np.eye(3)), np.float32).T).clip(min=0)
    if curve in (_PQ, _HLG):  # by the strongest channel, so that hues stay
        over = (light.max(axis=2, keepdims=True) - _KNEE).clip(min=0)
        light *= (_KNEE + (1 - _KNEE) * over / (over + 1 - _KNEE)) / (_KNEE + over)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * signal.clip(max=1)).round().astype(np.uint8)


def _space(profile: bytes) -> bytes:
    return profile[16:20].strip()


def rgb_profile(image: Image.Image) -> bytes | None:
    """The profile that still describes the image once it is decoded to RGB, if it has one."""
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and _space(profile) == b"RGB" and image.mode != "CMYK" else None


def _as_profiled(pixels: np.ndarray, image: Image.Image, profile: bytes) -> Image.Image:
    """The values that the profile is about: inks, one grey channel or RGB."""
    if image.mode == "CMYK":
        return image
    is_grey = _space(profile) == b"GRAY" and (pixels[..., :3] == pixels[..., :1]).all()
    return Image.fromarray(np.ascontiguousarray(pixels[..., 0] if is_grey else pixels[..., :3]))


def to_srgb(pixels: np.ndarray, image: Image.Image, name: str) -> np.ndarray:
    """`image`'s RGB or RGBA `pixels` in sRGB. Colours that sRGB lacks are clipped, and alpha stays."""
    profile, codes = image.info.get("icc_profile"), image.info.get("nclx_profile")
    if not isinstance(profile, bytes) or not profile or image.mode == "LAB":  # Pillow gave Lab as sRGB already
        if codes and is_hdr_or_wide(*(tags := (codes["color_primaries"], codes["transfer_characteristics"]))):
            return np.dstack([tagged_to_srgb(pixels[..., :3], *tags), pixels[..., 3:]])
        return pixels
    try:
        stored, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(_as_profiled(pixels, image, profile), stored, srgb, outputMode="RGB")
    except (ImageCms.PyCMSError, OSError):
        warn(f"{name} has a colour profile that is damaged or does not fit it, so its colours are taken for sRGB.")
        return pixels
    return np.dstack([np.asarray(converted), pixels[..., 3:]])
