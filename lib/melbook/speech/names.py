"""What other programs call a voice and its language."""

import re
from pathlib import Path

from anyascii import anyascii
from babel.core import get_global

from melbook.errors import MelbookError
from melbook.files.sources import source_name
from melbook.files.writing import PathLike

_LOCALES = {"": "en_US", "en": "en_GB", "cmn": "zh_CN"}  # where eSpeak's code does not give it away


def locale_of(language: str) -> str:
    """`pt-br` as `pt_BR`, which is how Home Assistant matches a voice to a language."""
    family, region, *_ = *language.split("-"), ""
    is_country = len(region) == 2 or region.isdigit()
    return _LOCALES.get(language, f"{family}_{region.upper()}" if is_country else family)


def short_name(source: PathLike) -> str:
    """`mine` for `mine.safetensors`, for the run `runs/mine`, and for that run's `voice.safetensors`."""
    path = Path(source_name(source)).resolve()
    return (path.parent if path.name == "voice.safetensors" else path).name.removesuffix(".safetensors")


def piper_name(name: str, language: str) -> str:
    """A voice's name in Piper's pattern, as in `nl_NL-mine-medium`."""
    plain = re.sub(r"[^a-z0-9]+", "_", anyascii(name).lower()).strip("_")[:100]
    if not plain:
        raise MelbookError(f"The voice's name is {name!r}, but needs a letter or a digit. Give a name such as anna.")
    family, _, region = locale_of(language).partition("_")
    region = region or get_global("likely_subtags").get(family, family).rpartition("_")[2]
    return f"{family}_{region.upper()}-{plain}-medium"
