"""The pictures that a style is trained on: frames in that style, or pairs of a photo and a filter's drawing."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
import xxhash
from torch import Tensor

from melbook.anime.blocks import TO_YUV
from melbook.anime.stylizing import to_tensor
from melbook.errors import MelbookError, check_choice, check_positive, counted, warn
from melbook.files.sources import source_name
from melbook.files.writing import PathLike
from melbook.media.images import at_most, list_images, read_image, resized
from melbook.media.kinds import kind_of
from melbook.media.video import read_frames
from melbook.training.random_batches import RandomBatches

_DISTINCT_CROPS = 1_000_000
_PAIRS = 4000  # the filter costs as much as the training, so each pair is drawn once and then kept


def edge_smooth(pixels: np.ndarray) -> np.ndarray:
    """Blur only along the edges. Shown as fakes, such frames teach the discriminator that crisp lines matter."""
    edges = cv2.Canny(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 100, 200)
    near_edge = cv2.dilate(edges, np.ones((5, 5), np.uint8)) > 0
    return np.where(near_edge[..., None], cv2.GaussianBlur(pixels, (5, 5), 0), pixels)


def _cartoon(pixels: np.ndarray) -> np.ndarray:
    """Flat, bright patches of colour inside dark outlines."""
    flat = cv2.medianBlur(cv2.pyrMeanShiftFiltering(cv2.medianBlur(pixels, 5), 10, 35), 5)
    lines = cv2.dilate(cv2.Canny(cv2.GaussianBlur(flat, (3, 3), 0), 50, 110), np.ones((2, 2), np.uint8)) > 0
    shades = cv2.cvtColor(flat, cv2.COLOR_RGB2HSV).astype(float)
    shades[..., 1] *= 1.25
    shades[..., 2] = 75 + 45 * np.round(shades[..., 2] / 56)
    painted = cv2.medianBlur(cv2.cvtColor(shades.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB), 5)
    return np.where(lines[..., None], np.uint8(20), painted)


def demo_pictures(kind: str, *, side: int = 512) -> list[np.ndarray]:
    """scikit-image's sample photos in three sets that share none: `photos`, `unseen`, and `style`.

    The style is not drawn by anyone: it is a rough cartoon filter over its photos. A fourth set, `varied`, is
    `photos` and three more for training on pairs. Each of its photos is CC0 or has no known copyright restrictions.
    The shorter side is at most `side` pixels.
    """
    from skimage import data

    sets = {
        "photos": (data.astronaut, data.immunohistochemistry, data.camera, data.coins, data.retina),
        "unseen": (data.chelsea, data.rocket),
        "style": (data.coffee, lambda: data.stereo_motorcycle()[0]),
    }
    # The two richest scenes stand twice, so that they are drawn from more often.
    sets["varied"] = (*sets["photos"], data.coffee, data.grass, data.brick, data.astronaut, data.coffee)
    check_choice("kind", kind, sets)
    pictures = [at_most(each if (each := load()).ndim == 3 else np.dstack([each] * 3), side) for load in sets[kind]]
    if kind != "style":
        return pictures
    # With the channels in other orders too, or the style would be little but red and brown.
    return [
        _cartoon(np.ascontiguousarray(each[..., order]))
        for each in pictures
        for order in ([0, 1, 2], [1, 0, 2], [2, 1, 0])
    ]


def load_named_pictures(source: PathLike, *, limit: int = 500, side: int = 512) -> dict[str, np.ndarray]:
    """As `load_pictures`, by name: each file's path in its folder, without its ending unless two would clash."""
    check_positive(limit=limit, side=side)
    if not Path(source).is_dir():
        name = re.sub(r'[<>:"|?*]', "_", Path(source_name(source)).stem)
        if kind_of(str(source)) != "video" and not str(source).lower().endswith(".gif"):
            return {name: at_most(read_image(source, srgb=True), side)}
        frames = read_frames(source, limit, side=side)
        new = [each for index, each in enumerate(frames) if not index or not np.array_equal(each, frames[index - 1])]
        return {f"{name}_{number:02d}": frame for number, frame in enumerate(new, 1)}
    paths, pictures = list_images(source), {}
    if len(paths) > limit:
        warn(f"{source} holds {len(paths)} images, of which {counted(limit, 'is', 'are')} used.")
    stems = Counter(str(path.with_suffix("")).lower() for path in paths)
    for path in (paths[index * len(paths) // min(limit, len(paths))] for index in range(min(limit, len(paths)))):
        short = path.with_suffix("") if stems[str(path.with_suffix("")).lower()] == 1 else path
        try:
            pictures[short.relative_to(source).as_posix()] = at_most(read_image(path, srgb=True), side)
        except MelbookError as error:
            warn(f"{error} It is left out.")
    if not pictures:
        raise MelbookError(f"{source} holds no images that can be read.")
    return pictures


def load_pictures(source: PathLike, *, limit: int = 500, side: int = 512) -> list[np.ndarray]:
    """Up to `limit` pictures, spread evenly over a folder or a video, with the shorter side at most `side`."""
    return list(load_named_pictures(source, limit=limit, side=side).values())


@dataclass(frozen=True, eq=False)
class StyleBatch:
    """Each is `(batch, 3, size, size)` in -1..1. `smoothed` is `style` with its edges blurred.

    `drawn` is `photos` in the style, where that is known.
    """

    photos: Tensor
    style: Tensor
    smoothed: Tensor
    drawn: Tensor | None = None

    def to(self, device: torch.device, non_blocking: bool = False) -> "StyleBatch":
        parts = {name: each for name, each in vars(self).items() if each is not None}
        return StyleBatch(**{name: each.to(device, non_blocking=non_blocking) for name, each in parts.items()})


class StyleBatches(RandomBatches):
    """Random square crops of photos and of style frames, which need not show the same things."""

    unit = "crops"

    def __init__(
        self, photos: Sequence[np.ndarray], style: Sequence[np.ndarray], *, crop: int = 64, size: int = 8, seed: int = 0
    ) -> None:
        if crop < 16 or crop % 4 or not len(photos) or not len(style):
            raise MelbookError("There must be photos and style frames, and crop must be a multiple of 4, from 16 up.")
        digest = xxhash.xxh3_64()
        for picture in (*photos, *style):
            digest.update(np.ascontiguousarray(picture))
        super().__init__(_DISTINCT_CROPS, size, seed=seed, fingerprint=digest.hexdigest())
        self.crop = crop
        self.photos, frames = (
            [resized(each, crop / min(each.shape[:2])) if min(each.shape[:2]) < crop else each for each in group]
            for group in (photos, style)
        )
        self.style = [np.dstack([frame, edge_smooth(frame)]) for frame in frames]

    def _cut(self, pictures: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
        picture = pictures[random.integers(len(pictures))]
        top, left = (random.integers(side - self.crop + 1) for side in picture.shape[:2])
        return picture[top : top + self.crop, left : left + self.crop][:, :: random.choice([1, -1])]

    def load(self, indices: list[int]) -> StyleBatch:
        randoms = [np.random.default_rng([self.seed, index]) for index in indices]
        # Shuffled channels show the generator hues that a few photos lack, so that it learns to keep any colour.
        photos = [
            self._cut(self.photos, each)[..., each.permutation(3) if each.random() < 0.5 else slice(None)]
            for each in randoms
        ]
        style = np.stack([self._cut(self.style, each) for each in randoms])
        return StyleBatch(to_tensor(np.stack(photos)), to_tensor(style[..., :3]), to_tensor(style[..., 3:]))


def _any_view(photo: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """A square from any place, at any angle, and at half to twice its size."""
    height, width = photo.shape[:2]
    centre = np.array([random.uniform(0, width), random.uniform(0, height)])
    matrix = cv2.getRotationMatrix2D(tuple(centre), random.uniform(0, 360), 2 ** random.uniform(-1, 1))
    matrix[:, 2] += side / 2 - centre
    return cv2.warpAffine(photo, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)


def _in_any_light(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With other hues, exposure and grain, so that a few photos stand in for skies, leaves and nights."""
    y, u, v = np.moveaxis((pixels / 255) ** (2 ** random.uniform(-0.8, 0.6)) @ np.transpose(TO_YUV), 2, 0)
    hue = (u + 1j * v) * random.uniform(0.3, 1.5) * np.exp(1j * random.uniform(0, 2 * np.pi))
    hue += complex(*random.normal(0, 0.1, 2)) * np.sqrt(y)
    rgb = np.dstack([y, hue.real, hue.imag]) @ np.linalg.inv(TO_YUV).T * random.uniform(0.5, 1.3)
    rgb += random.normal(0, 0.02 * random.random() ** 2, (*y.shape, 1))
    return (255 * rgb.clip(0, 1)).round().astype(np.uint8)


def _one_before_another(front: np.ndarray, back: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`front` cut to a random shape and laid on `back`, which makes outlines between any two colours."""
    bumps = random.normal(size=random.integers(2, 6, 2)).astype(np.float32)
    shape = cv2.resize(bumps, front.shape[:2], interpolation=cv2.INTER_CUBIC) > 0
    share = cv2.GaussianBlur(shape.astype(np.float32), (0, 0), random.uniform(0.5, 1.5))[..., None]
    return (share * front + (1 - share) * back).round().astype(np.uint8)


class PairedBatches(StyleBatches):
    """`StyleBatches` in which each crop of a photo is varied, and comes with `draw(crop)` as `drawn`.

    `draw` takes RGB `uint8` to the same, as `cartoon_filter` does. It should treat a mirrored picture alike.
    """

    def __init__(
        self,
        photos: Sequence[np.ndarray],
        style: Sequence[np.ndarray],
        draw: Callable[[np.ndarray], np.ndarray],
        *,
        crop: int = 64,
        size: int = 8,
        seed: int = 0,
    ) -> None:
        super().__init__(photos, style, crop=crop, size=size, seed=seed)
        self.draw = draw
        self._pairs: dict[int, np.ndarray] = {}
        # A run must not be resumed with another filter.
        self.fingerprint += f":{xxhash.xxh3_64_hexdigest(self._pair(0))}"

    def _varied(self, random: np.random.Generator) -> np.ndarray:
        return _in_any_light(_any_view(self.photos[random.integers(len(self.photos))], self.crop, random), random)

    def _pair(self, number: int) -> np.ndarray:
        """`(crop, crop, 6)`: the photo's channels, and then the drawing's."""
        if number not in self._pairs:
            random = np.random.default_rng([self.seed, number])
            photo = self._varied(random)
            if random.random() < 0.35:
                photo = _one_before_another(self._varied(random), photo, random)
            self._pairs[number] = np.dstack([photo, self.draw(photo)])
        return self._pairs[number]

    def _turned_pair(self, index: int) -> np.ndarray:
        pose, number = divmod(index, _PAIRS)
        pair = np.rot90(self._pair(number), pose % 4)
        return pair[::-1] if pose % 8 >= 4 else pair

    def load(self, indices: list[int]) -> StyleBatch:
        pairs = np.stack([self._turned_pair(index) for index in indices])
        return replace(super().load(indices), photos=to_tensor(pairs[..., :3]), drawn=to_tensor(pairs[..., 3:]))
