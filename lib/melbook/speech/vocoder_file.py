"""A vocoder as it is stored: in a file of its own, or inside a voice's."""

from pathlib import Path

import torch

from melbook.checkpoint.native import Fields, at_most_parameters, load_native, write_native
from melbook.errors import MelbookError, check_choice, missing, suggestion
from melbook.files.places import bundled
from melbook.files.sources import local_file
from melbook.files.writing import PathLike
from melbook.speech.vocoders import VOCODERS, GriffinLim, Vocoder

CREDITS = (
    "melbook's bundled base and vocoder, from which these weights may derive, were trained on excerpts of LibriSpeech, "
    "by Vassil Panayotov, Guoguo Chen, Daniel Povey and Sanjeev Khudanpur (https://www.openslr.org/12), under "
    "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/). melbook's file NOTICE has the details."
)
"""It goes into every voice, vocoder and export, so that no chain of trainings can lose it."""


def pack(vocoder: Vocoder) -> Fields:
    """The weights are kept in half precision, which halves a file and changes nothing that can be heard."""
    weights = {name: value.half() for name, value in vocoder.state_dict().items()}
    return {"name": vocoder.name, "options": vocoder.options, "weights": weights}


def unpack(stored: Fields) -> Vocoder:
    check_choice("The vocoder", stored["name"], VOCODERS)
    size = sum(value.numel() for value in stored["weights"].values())
    with torch.random.fork_rng(devices=[]), at_most_parameters(size):
        vocoder = VOCODERS[stored["name"]](**stored["options"])
    vocoder.load_state_dict(stored["weights"])
    return vocoder.eval()


def save_vocoder(path: PathLike, vocoder: Vocoder) -> Path:
    """Write a versioned, checksummed file for `load_vocoder`, and return its path."""
    fields: Fields = {**pack(vocoder), "credits": CREDITS}
    write_native(path, "vocoder", fields.pop("weights"), fields)
    return Path(path)


def load_vocoder(source: PathLike = "bundled") -> Vocoder:
    """Open a vocoder. `source` is `bundled`, `griffin-lim`, a vocoder's file, or a run folder of `train_vocoder`.

    >>> from melbook.features import mel_spectrogram
    >>> mel = mel_spectrogram(torch.randn(3999) / 20)
    >>> load_vocoder().render(mel).shape
    (4000,)
    """
    if source == GriffinLim.name:
        return GriffinLim()
    path = bundled("data/vocoder.safetensors") if source == "bundled" else local_file(source)
    if not path.exists():
        hint = suggestion(source, ("bundled", GriffinLim.name))
        raise MelbookError(f"{missing(source)} Nor is it one of the names bundled and griffin-lim.{hint}")
    path = path / "vocoder.safetensors" if path.is_dir() else path
    fields, weights = load_native(path, "vocoder", (), {"other": "`train_vocoder` makes one."})
    try:
        return unpack(fields | {"weights": weights})
    except (MelbookError, KeyError, TypeError, RuntimeError) as error:
        raise MelbookError(f"{path} does not fit the vocoder that it describes: {str(error)[:300]}") from error
