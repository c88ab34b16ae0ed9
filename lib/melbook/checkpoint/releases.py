"""Weights by name."""

import os
from pathlib import Path

from melbook.errors import MelbookError, missing, suggestion
from melbook.files.sources import is_url, local_file
from melbook.files.writing import PathLike

_RELEASE_PAGE = "https://github.com/ptran1203/pytorch-animeGAN/releases/download"
RELEASES = {
    "hayao": "v1.0/generator_hayao.pth",
    "hayao:v1": "v1.0/generator_hayao.pth",
    "shinkai": "v1.0/generator_shinkai.pth",
    "shinkai:v1": "v1.0/generator_shinkai.pth",
    "hayao:v2": "v1.1/GeneratorV2_gldv2_Hayao.pt",
    "hayao:v2.1": "v1.2/GeneratorV2_gldv2_Hayao.pt",
    "shinkai:v2": "v1.2/GeneratorV2_gldv2_Shinkai.pt",
    "arcane:v2": "v1.2/GeneratorV2_ffhq_Arcane_210624_e350.pt",
}


def weights_source(name: PathLike) -> PathLike:
    """The path or URL that `name` stands for."""
    text = str(name)
    if is_url(text) or Path(text).expanduser().is_file():
        return name
    if text.lower() in RELEASES:
        return f"{os.environ.get('MELBOOK_RELEASES', _RELEASE_PAGE).rstrip('/')}/{RELEASES[text.lower()]}"
    if not Path(text).expanduser().is_dir():
        raise MelbookError(f"{missing(text)} Nor is it the name of a release.{suggestion(text.lower(), RELEASES)}")
    return name


def fetch_weights(name: PathLike, *, sha256: str | None = None, progress: bool = True) -> Path:
    """Return the path of a local file of weights, downloading it first if need be.

    `name` is a path, a URL, or the name of one of AnimeGAN's released files in any letter case. An existing file wins
    over a release of that name. `sha256` is the checksum that a download must have. The environment variable
    `MELBOOK_RELEASES` names a mirror of the release page.
    """
    return local_file(weights_source(name), sha256=sha256, progress=progress)
