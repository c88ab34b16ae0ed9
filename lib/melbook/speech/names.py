"""What other programs call a voice and its language."""

from pathlib import Path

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
