"""Stylise whatever a user points at: a photo, URL, animation, video or folder."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from tqdm.auto import tqdm

from melbook.anime.generators import Generator
from melbook.anime.stylizing import check_options, stylize_image
from melbook.anime.weights import load_generator, weights_file
from melbook.errors import MelbookError, warn
from melbook.files.places import list_files
from melbook.files.reading import open_file
from melbook.files.sources import is_url, open_source, source_name
from melbook.files.writing import PathLike, protect_inputs, write_text
from melbook.media.images import MARK, looks_like_image, open_image, profile_to_keep, read_image, write_image
from melbook.media.kinds import HEIF_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES
from melbook.media.transcoding import ANIMATIONS, CONTAINERS, Change, map_animation, map_video

_RESULTS = ".melbook-stylised"
_NEAR = 1 << 20


@dataclass(frozen=True)
class Stylized:
    written: tuple[Path, ...]
    failed: dict[Path, str]
    """The files of a folder that could not be done, with the reason."""


def _stylize_one(source: PathLike, out: Path, change: Change, start: float, end: float) -> None:
    name = source_name(source)
    with open_source(source) as stream:
        head = stream.read(32)
        stream.seek(0)
        if head and not looks_like_image(head):
            return map_video(stream, name, out, change, start, end)
        content = stream.read()
    image = open_image(content, name)
    if image.format in ANIMATIONS.values() and getattr(image, "is_animated", False):
        return map_animation(image, name, out, change, start, end)
    profile = profile_to_keep(image, out)
    if image.format in ("TIFF", "HEIF") and getattr(image, "n_frames", 1) > 1:
        warn(f"{name} has several pages, and only the first is stylised.")
    write_image(out, change(read_image(content, alpha="keep", srgb=profile is None, name=name)), profile=profile)


def _output_name(name: PathLike) -> str:
    """The input's name, with another ending added if its own format is not written."""
    suffix = Path(name).suffix.lower()
    if suffix in HEIF_SUFFIXES:
        return f"{name}.png"  # a JPEG could not hold its alpha
    return f"{name}.mp4" if suffix in VIDEO_SUFFIXES - set(CONTAINERS) else str(name)


def _protect_others_work(target: Path) -> None:
    """Refuse to replace a file that lacks melbook's mark, which lies near one end or the other."""
    if target.is_file() and (size := target.stat().st_size):
        with open_file(target) as file:
            head = file.read(_NEAR)
            file.seek(max(0, size - _NEAR))
            if MARK.encode() not in head + file.read():
                raise MelbookError(
                    f"{target} exists, and has no mark that melbook made it. Name another output, or replace it: "
                    "`melbook stylize` takes --force, and stylize takes force=True."
                )


def _claim(out: Path, folder: Path) -> None:
    """Mark an output folder inside the input, so that a second run can tell results from originals."""
    if not (out / _RESULTS).exists() and out.is_dir() and list_files(out, IMAGE_SUFFIXES | VIDEO_SUFFIXES):
        raise MelbookError(f"{out} holds pictures that are part of the input {folder}. Name another folder.")
    write_text(out / _RESULTS, "")


def _folder_plan(folder: Path, out: Path) -> dict[Path, Path]:
    """Each input's output. An output folder inside the input is not read as more input."""
    protect_inputs(out, folder)
    inside = out.resolve().is_relative_to(folder.resolve())
    plan = {}
    for path in list_files(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES):
        if not (inside and path.resolve().is_relative_to(out.resolve())):
            plan[path] = out / _output_name(path.relative_to(folder))
    if not plan:
        raise MelbookError(f"{folder} holds no images or videos.")
    clashes = Counter(path.resolve() for path in plan.values()) + Counter({path.resolve() for path in plan})
    if clash := next((path for path in plan.values() if clashes[path.resolve()] > 1), None):
        raise MelbookError(f"The output {clash} would overwrite an input or another output. Name another folder.")
    if inside:
        _claim(out, folder)
    return plan


def stylize(
    source: PathLike,
    out: PathLike,
    weights: PathLike | Generator = "demo",
    *,
    strength: float = 1.0,
    keep_colours: bool = False,
    longest_side: int | None = None,
    start: float | None = None,
    end: float | None = None,
    device: str | torch.device = "auto",
    zero_padding: bool = False,
    force: bool = False,
) -> Stylized:
    """Write `source` in the style of `weights` to `out`: a file, or for a folder, a folder of the same shape.

    `start` and `end`, in seconds, pick part of a video. The other options are those of `stylize_image` and
    `load_generator`. In a folder, a bad file is a warning and the rest go on. Only `force` replaces a file that melbook
    did not make.

    >>> stylize("photo.png", "drawn.png", "demo", strength=0.8).written[0].name
    'drawn.png'
    """
    check_options(strength, longest_side)
    out, start, end = Path(out), start or 0.0, math.inf if end is None else end
    if not 0 <= start < end:
        raise MelbookError(f"start ({start}) must be at least 0 and before end ({end}).")
    is_folder = not is_url(source) and not str(source).startswith("data:") and Path(source).is_dir()
    if not is_folder and (out.is_dir() or not out.suffix):
        out = out / _output_name(Path(source_name(source)).name)
    plan = _folder_plan(Path(source), out) if is_folder else {}
    protect_inputs(out, source)
    if not isinstance(weights, Generator):
        path = weights_file(weights)
        protect_inputs(out, path)
        weights = load_generator(path, device=device, zero_padding=zero_padding)
    for target in () if force else plan.values() or [out]:
        _protect_others_work(target)
    change = partial(
        stylize_image, generator=weights, strength=strength, keep_colours=keep_colours, longest_side=longest_side
    )
    if not is_folder:
        _stylize_one(source, out, change, start, end)
        return Stylized((out,), {})
    failed = {}
    for path, target in tqdm(plan.items(), unit="file"):
        try:
            _stylize_one(path, target, change, start, end)
        except MelbookError as error:
            failed[path] = str(error)
            warn(str(error))
    return Stylized(tuple(target for path, target in plan.items() if path not in failed), failed)
