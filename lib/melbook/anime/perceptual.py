"""Compare images by their colours, and by what a trained network sees in them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from melbook.anime.stylizing import LUMA, to_tensor
from melbook.errors import MelbookError

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
_VGG19_CONV4_4 = 26


def grey(images: Tensor) -> Tensor:
    return (images * images.new_tensor(LUMA).view(3, 1, 1)).sum(dim=1, keepdim=True).expand_as(images)


def gram(features: Tensor) -> Tensor:
    """Which channels fire together in each image: `(batch, channels, channels)` over the map's element count."""
    flat = features.float().flatten(2)
    with torch.autocast(features.device.type, enabled=False):
        return flat @ flat.mT / flat[0].numel()


def colour_shift(drawings: Sequence[np.ndarray], photos: Sequence[np.ndarray]) -> dict[str, float]:
    """How far a pixel's colour moves on average, along CIELAB's `a` (green to red) and `b` (blue to yellow).

    Both arguments hold RGB `uint8` `(height, width, 3)`, in pairs of one size. Each pair counts alike, and moves in
    opposite directions do not cancel. A shift of about 2 can just be seen.
    """
    shifts = []
    for drawing, photo in zip(drawings, photos, strict=True):
        after, before = (cv2.cvtColor(each.astype(np.float32) / 255, cv2.COLOR_RGB2Lab) for each in (drawing, photo))
        shifts.append(np.abs(after - before).mean(axis=(0, 1), dtype=np.float64))
    _, a, b = np.mean(shifts, axis=0).tolist()
    return {"a": a, "b": b}


def _from_timm(name: str, pretrained: bool) -> nn.Module:
    try:
        import timm
        from huggingface_hub import try_to_load_from_cache
    except (ImportError, RuntimeError, OSError) as error:
        raise MelbookError(
            f"timm does not load ({error}). Install it, with a torchvision that matches your torch."
        ) from error
    name = name.removeprefix("timm/")
    try:
        cached = try_to_load_from_cache(f"timm/{name}", "model.safetensors")  # timm would ask the hub at every use
        overlay = {"file": cached} if isinstance(cached, str) else {}
        build: Any = partial(timm.create_model, name, pretrained=pretrained, pretrained_cfg_overlay=overlay)
        if "vgg19" in name and "_bn" not in name:
            return build().features[:_VGG19_CONV4_4]
        return build(features_only=True, out_indices=(2,))
    except Exception as error:  # timm, the hub and its HTTP client each have their own
        raise MelbookError(
            f"The perceptual network {name} could not be downloaded or built: {str(error)[:200]}"
        ) from error


class Perceptual:
    """A frozen timm network: VGG19 at conv4_4 before its ReLU, and any other at an eighth of the image's size.

    `random` is three untrained layers, for trying things with no download. This is not an `nn.Module`, so that its
    weights stay out of checkpoints.
    """

    def __init__(self, name: str = "timm/resnet18.a1_in1k", *, pretrained: bool = True) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            if name == "random":
                layers = [layer for width in (3, 32, 32) for layer in (nn.Conv2d(width, 32, 3, 2, 1), nn.ReLU())]
            network = nn.Sequential(*layers[:-1]) if name == "random" else _from_timm(name, pretrained)
        self.network = network.eval().requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, images: Tensor) -> Tensor:
        """The features of `(batch, 3, height, width)` in -1..1."""
        if next(self.network.parameters()).device != images.device:
            self.network.to(images.device)
        mean, deviation = (images.new_tensor(each).view(3, 1, 1) for each in (_MEAN, _DEVIATION))
        features = self.network(((images + 1) / 2 - mean) / deviation)
        return features[0] if isinstance(features, list) else features

    @torch.no_grad()
    def distances(
        self, results: Sequence[np.ndarray], photos: Sequence[np.ndarray], style: Sequence[np.ndarray]
    ) -> dict[str, float]:
        """`content`: how far each result's features are from its photo's. `style`: how far the results' mean Gram
        matrix is from the style frames', in grey. Both are L1 distances over the size of what they are compared with.
        """

        def texture(pictures: Sequence[np.ndarray]) -> Tensor:
            return torch.cat([gram(self(grey(to_tensor(picture)[None]))) for picture in pictures]).mean(dim=0)

        def apart(found: Tensor, wanted: Tensor) -> float:
            return float((found - wanted).abs().mean() / wanted.abs().mean())

        pairs = zip(results, photos, strict=True)
        content = [apart(self(to_tensor(result)[None]), self(to_tensor(photo)[None])) for result, photo in pairs]
        return {
            "style": apart(texture(results), texture(style[:: max(1, len(style) // 24)])),
            "content": float(np.mean(content)),
        }
