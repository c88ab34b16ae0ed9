"""From a source to the fbanks that a public audio model expects, in one call."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from melbook.errors import check_choice
from melbook.features.fbank import kaldi_fbank
from melbook.features.fbank_options import FbankOptions
from melbook.files.sources import Source
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio

_BINS = {"internvideo2": 64, "beats": 128}
_RATE, _MEAN, _DEVIATION = 16_000, 15.41663, 6.55582


@dataclass(frozen=True, eq=False)
class Fbank:
    """`values` is `(frames, bins)`. The first `length` frames are real sound, and the rest padding."""

    values: Tensor
    length: int
    preset: str


def fbank_features(
    source: Source | Audio,
    preset: str = "internvideo2",
    *,
    seconds: float | None = 10.0,
    seed: int | None = None,
    **reading: Any,
) -> Fbank:
    """Read, downmix, resample to 16 kHz, crop or pad to `seconds`, and normalise as `internvideo2` or `beats` does.

    The crop is from the start, or at random if `seed` is given. `reading` goes to `read_audio`.
    """
    check_choice("The fbank preset", preset.lower(), _BINS)
    audio = source if isinstance(source, Audio) else read_audio(source, **reading)
    audio = Audio(audio.mono(), audio.sample_rate).resample(_RATE)
    audio, real = (audio, audio.samples.shape[1]) if seconds is None else audio.crop_or_pad(seconds, seed=seed)
    values = kaldi_fbank(audio.mono(), _RATE, _BINS[preset.lower()])
    return Fbank((values - _MEAN) / (2 * _DEVIATION), FbankOptions().frames(real), preset.lower())
