"""Stylise one image in memory."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.anime.generators import Generator
from melbook.anime.tiling import Tiler
from melbook.errors import MelbookError, check_positive, check_range
from melbook.media.images import at_most, resized

LUMA = (0.299, 0.587, 0.114)
_KEPT_BYTES, _KEPT_BYTES_PER_PIXEL = 2_350_000_000, 195  # with less per pixel, most maps would be computed many times
_CPU_TILE, _GPU_TILE = 128, 1024
_SMALLEST_SIDE = 8  # two pixels at a quarter size, the least that can be reflected


def to_tensor(pixels: np.ndarray) -> Tensor:
    """RGB `uint8` `(..., height, width, 3)` to -1..1 `(..., 3, height, width)`."""
    return torch.from_numpy(np.array(pixels, np.float32)).div_(127.5).sub_(1).movedim(-1, -3)


def to_pixels(image: Tensor) -> np.ndarray:
    return (image.movedim(-3, -1) + 1).mul_(127.5).round_().clamp_(0, 255).byte().cpu().contiguous().numpy()


def _tiler(image: Tensor, tile: int | None = None) -> Tiler:
    memory = max(_KEPT_BYTES, _KEPT_BYTES_PER_PIXEL * image[0, 0].numel())
    return Tiler(tile or (_CPU_TILE if image.is_cpu else _GPU_TILE), memory)


def run_generator(generator: Generator, image: Tensor, *, tile: int | None = None) -> Tensor:
    """`generator(image)` for one image, in less time and bounded memory."""
    return _tiler(image, tile).run(generator.whole(), image)


def _padded(pixels: np.ndarray, generator: Generator) -> Tensor:
    """A batch of one on the generator's device, grown at the right and bottom to a size that it takes."""
    margins = [(0, max(_SMALLEST_SIDE - side, -side % 4)) for side in pixels.shape[:2]]
    return to_tensor(np.pad(pixels[..., :3], [*margins, (0, 0)], "edge"))[None].to(next(generator.parameters()).device)


def _drawn_small(pixels: np.ndarray, generator: Generator, side: int) -> Tensor:
    """Draw a shrunken copy with a U-Net. Its maps are enlarged before the last layer, so that the lines stay sharp."""
    small = at_most(pixels[..., :3], side)
    image, layers = _padded(small, generator), generator.whole()
    maps = _tiler(image).run(nn.Sequential(layers[0]), image)[..., : small.shape[0], : small.shape[1]]
    maps = functional.interpolate(maps, pixels.shape[:2], mode="bicubic")
    zoom = pixels.shape[0] / small.shape[0]
    return torch.cat([layers[1](strip, zoom) for strip in maps.split(_CPU_TILE, dim=2)], dim=2)


def check_pixels(pixels: np.ndarray, *channels: int) -> None:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in channels or not pixels.size:
        allowed = " or ".join(map(str, channels))
        raise MelbookError(f"An image is uint8 (height, width, {allowed}), not {pixels.dtype} {pixels.shape}.")


def check_options(strength: float, longest_side: int | None) -> None:
    check_range("strength", strength, 0, 1)
    check_positive(longest_side=1 if longest_side is None else longest_side)


def stylize_image(
    pixels: np.ndarray,
    generator: Generator,
    *,
    strength: float = 1.0,
    keep_colours: bool = False,
    longest_side: int | None = None,
) -> np.ndarray:
    """`uint8` `(height, width, 3 or 4)`, RGB or RGBA of any size, to the same, with its alpha.

    `strength` blends from the original, at 0, to the full style, at 1. `keep_colours` takes only the brightness from
    the generator. `longest_side`, in pixels, shrinks a larger image for good.

    >>> from melbook.media import read_image
    >>> stylize_image(read_image("photo.png"), load_generator("demo"), longest_side=32).shape
    (24, 32, 3)
    """
    check_options(strength, longest_side)
    check_pixels(pixels, 3, 4)
    if longest_side is not None and longest_side < max(pixels.shape[:2]):
        pixels = resized(pixels, longest_side / max(pixels.shape[:2]))
    height, width = pixels.shape[:2]
    image = _padded(pixels, generator)
    if generator.drawing_side is not None and min(height, width) > generator.drawing_side:
        image = image[..., :height, :width]
        change = _drawn_small(pixels, generator, generator.drawing_side).sub_(image)
    else:
        change = run_generator(generator, image) - image
    if keep_colours:
        change = (change * change.new_tensor(LUMA).view(3, 1, 1)).sum(dim=1, keepdim=True)
    return np.dstack([to_pixels(image.add_(change, alpha=strength)[0, :, :height, :width]), pixels[..., 3:]])
