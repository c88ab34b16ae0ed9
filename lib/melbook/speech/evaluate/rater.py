"""How natural speech sounds, as estimated by Distill-MOS (Stahl and Gamper, 2025)."""

import contextlib
import io
import statistics
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from melbook.errors import MelbookError, warn
from melbook.files.commands import pip_install
from melbook.media.audio import Audio

_RATE, _SECONDS = 16_000, 7  # the model hears no more at once
_STEP, _REACH = 320, 5  # the samples in a step of its convolutions, and the steps that they see to either side


class _SkippingPadding(nn.Module):
    """The rater pads each sound with zeros to 7.68 s. What its convolutions make of those is worked out only once."""

    def __init__(self, convolutions: nn.Module) -> None:
        super().__init__()
        self.convolutions = convolutions
        self.silence: Tensor | None = None

    def forward(self, samples: Tensor) -> Tensor:
        if self.silence is None:
            self.silence = self.convolutions(torch.zeros_like(samples))  # (1, features, steps)
        steps = len(np.trim_zeros(samples[0].numpy(), "b")) // _STEP + 1 + _REACH
        heard = self.convolutions(samples[:, : (steps + _REACH) * _STEP])
        return torch.cat([heard[..., :steps], self.silence[..., steps:]], dim=2)


class Rater:
    """Estimates how good speech sounds, with the Distill-MOS model.

    It gives a mean opinion score (MOS), from 1 for bad to 5 for excellent. That is a model's estimate of what listeners
    would say, and not the result of a listening test.
    """

    def __init__(self) -> None:
        try:
            import distillmos
        except (ImportError, OSError) as error:  # OSError is a torchaudio that was built for another torch
            raise MelbookError(
                f"The rater cannot be loaded ({str(error).splitlines()[0][:100]}). "
                f"It needs `{pip_install('distillmos')}`, and a torchaudio that matches your torch."
            ) from error
        with contextlib.redirect_stdout(io.StringIO()), torch.random.fork_rng(devices=[]):
            self.model = distillmos.ConvTransformerSQAModel().eval()
        self.model.cnn = _SkippingPadding(self.model.cnn)

    @torch.inference_mode()
    def score(self, recordings: Sequence[Audio]) -> float:
        """Return the mean score of `recordings`. Only the first seven seconds of each are heard."""
        if not recordings:
            raise MelbookError("There are no recordings to rate.")
        clips = (torch.from_numpy(audio.mono(_RATE)[: _SECONDS * _RATE]) for audio in recordings)
        return statistics.fmean(self.model(clip[None]).item() for clip in clips)


def load_rater() -> Rater | None:
    """Return a `Rater`. If it is not installed, return None, with a warning that says how to install it."""
    try:
        return Rater()
    except MelbookError as error:
        warn(f"{error} Going on without opinion scores.")
        return None
