"""How a model that feeds on its own frames comes to predict pitch: as two more channels of each frame."""

import torch
from torch import Tensor, nn

from melbook.features.harmonics import harmonic_ripples, nearest_candidate
from melbook.features.mel import MelSettings
from melbook.features.pitch import to_hertz, to_units
from melbook.speech.models.intonation import TuneRange

CHANNELS = 2
_RIPPLE_DEPTH = 0.8  # of a clean voice's, which is about what real recordings have
_EMPHASIS = 3.0  # so that a loss over all channels does not overlook these two


class PitchChannels(nn.Module):
    """Swaps the stripes of the harmonics in a mel for the pitch and voicing that made them, and back.

    The model is left with a smooth envelope to predict, and the stripes come back sharp, where its pitch puts them.
    """

    ripples: Tensor

    def __init__(self, settings: MelSettings) -> None:
        super().__init__()
        self.register_buffer("ripples", _RIPPLE_DEPTH * harmonic_ripples(settings), persistent=False)
        self.tune_range = TuneRange()

    def _stripes(self, hertz: Tensor, voicing: Tensor) -> Tensor:
        return voicing[..., None] * self.ripples[nearest_candidate(hertz)]

    def join(self, mels: Tensor, pitch: Tensor) -> Tensor:
        """`(batch, frames, n_mels)` and `(batch, frames, 2)` to `(batch, frames, n_mels + 2)`."""
        hertz, voicing = pitch.unbind(-1)
        channels = _EMPHASIS * torch.stack([to_units(hertz), voicing - 0.5], dim=-1)
        return torch.cat([mels - self._stripes(hertz, voicing), channels], dim=-1)

    def observe(self, real: Tensor, predicted: Tensor, voicing: Tensor) -> None:
        """Note how much flatter the tunes of predicted frames are than those of the real ones."""
        self.tune_range.observe(real[..., -CHANNELS], predicted[..., -CHANNELS].float(), voicing)

    def widened(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` with their tunes brought to the range of the real ones."""
        envelope, tune, voicing = frames.split([frames.shape[-1] - CHANNELS, 1, 1], dim=-1)
        return torch.cat([envelope, self.tune_range(tune[..., 0], mask)[..., None], voicing], dim=-1)

    def split(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The inverse of `join`."""
        units, voicing = (frames[..., -CHANNELS:].float() / _EMPHASIS).unbind(-1)
        hertz, voicing = to_hertz(units), (voicing + 0.5).clamp(0, 1)
        return frames[..., :-CHANNELS] + self._stripes(hertz, voicing), torch.stack([hertz, voicing], dim=-1)
